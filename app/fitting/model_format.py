"""Version 2 of the model file, and the migrations that lead to it.

Users keep these files, so this schema is apart from `Model`, which may change freely. To store a
new field, add it here with a default. To rename one or change its meaning, add a version.
"""

import re
from collections.abc import Callable
from typing import Any, Literal

import msgspec
from msgspec import Struct

FORMAT = "hushfit-model"
VERSION = 2

Document = dict[str, Any]


class Numeric(Struct, tag="numeric"):
    centre: float
    scale: float
    span: list[float] | None = None
    two_valued: bool = False


class Factor(Struct, tag="factor"):
    levels: list[str]


class Polynomial(Struct, tag="polynomial"):
    centre: float
    scale: float
    weights: list[list[float]]
    unit: float = 1.0
    span: list[float] | None = None


class Spline(Struct, tag="spline"):
    centre: float
    scale: float
    knots: list[float]
    natural: bool
    extent: list[float] = []
    means: list[float] = []
    limits: list[float] | None = None
    anchors: list[float] = []


class Gaps(Struct):
    cells: list[int]
    columns: list[int]


class Design(Struct):
    formula: str
    encodings: dict[str, Numeric | Factor | Polynomial | Spline]
    shifts: dict[str, list[float]] = {}
    gaps: dict[str, Gaps] = {}


class TermTest(Struct):
    term: str
    edf: float
    df: float
    statistic: float | None
    p_value: float | None


class Bin(Struct):
    position: float
    rows: int
    mean_residual: float
    std_error: float
    low: float | None = None
    high: float | None = None


class BinnedResiduals(Struct):
    column: str
    bins: list[Bin]
    absorbed: float = 1.0


class Drift(Struct):
    term: str
    statistic: float
    df: int
    p_value: float


class Trend(Struct):
    column: str
    statistic: float
    df: float
    p_value: float


class Diagnostics(Struct):
    n: int
    order_by: str | None = None
    edges: int | None = None
    connectedness: float | None = None
    p_value: float | None = None
    verdict: str | None = None
    shuffled_edges: int | None = None
    structure_p_value: float | None = None
    jarque_bera: float | None = None
    jarque_bera_p_value: float | None = None
    breusch_pagan: float | None = None
    breusch_pagan_p_value: float | None = None
    breusch_godfrey: float | None = None
    breusch_godfrey_p_value: float | None = None
    durbin_watson: float | None = None
    skewness: float | None = None
    kurtosis: float | None = None
    autocorrelation: float | None = None
    dispersion: float | None = None
    binned_residuals: BinnedResiduals | None = None
    other_bins: list[BinnedResiduals] = []
    trends: list[Trend] = []
    proportional_hazards: list[Drift] = []


class Model(Struct, kw_only=True):
    design: Design
    family: str = "gaussian"
    link: str | None = None
    theta: float | None = None
    weights: list[float]
    covariance_root: list[list[float]]
    joint_covariance: bool = True
    basis_means: list[float]
    n: int
    dropped: int = 0
    match_rate: float | None = None
    edf: float
    deviance: float
    null_deviance: float
    saturated_log_likelihood: float = 0.0
    mean_weight: float = 1.0
    repeats_rows: bool = False
    tests: list[TermTest] = []
    diagnostics: Diagnostics
    response_levels: list[str] = []
    errors: str = "model"
    contrasts: list[str] = []
    noise: float = 0.0
    warnings: list[str] = []


class Header(Struct):
    format: str
    version: int


class File(Header):
    split: Literal["rows", "columns"]
    parties: list[str]
    models: list[Model]
    disclosures: list[str] = []
    rules: dict[str, int | float] | None = None
    warnings: list[str] = []
    noise: float = 0.0
    options: dict[str, str] = {}


def _from_version_1(document: Document) -> Document:
    """Its formulas had no constants, so `pi` or `NA` was a column.

    Version 2 kept its keys, except `constant_elsewhere`, which was always false.
    """
    word = r"(?<![\w.])(?:pi|Inf|NA|TRUE|FALSE)(?![\w.])"

    def quoted(text: str) -> str:
        return re.sub(rf"`[^`]+`|({word})", lambda m: f"`{m[0]}`" if m[1] else m[0], text)

    file = msgspec.convert(document, File)
    for model in file.models:
        design = model.design
        # A lone column's label is its name, which the formula may have held in backticks.
        calls = (label for label in design.encodings if f"`{label}`" not in design.formula)
        labels = {label: quoted(label) for label in calls if label.endswith(")")}
        design.formula = quoted(design.formula)
        design.encodings = {labels.get(label, label): e for label, e in design.encodings.items()}
        for test in model.tests:
            test.term = ":".join(labels.get(label, label) for label in test.term.split(":"))
    return dict(msgspec.to_builtins(file))


MIGRATIONS: dict[int, Callable[[Document], Document]] = {1: _from_version_1}
"""Each takes a file of that version to the next."""
