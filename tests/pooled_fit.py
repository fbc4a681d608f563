"""A made-up table, R's answers on it, and a plain Gaussian fit with evenly spaced knots."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from hushfit.actors.errors import BadInput
from hushfit.protocols.statistics.batches import complete_rows, row_count
from hushfit.protocols.statistics.design import Design, design_from
from hushfit.protocols.statistics.encodings import Numeric, Spline, as_levels, factor_of
from hushfit.protocols.statistics.expressions import Name, evaluate, value
from hushfit.protocols.statistics.growth import Evidence
from hushfit.protocols.statistics.needs import Knots, needs_of
from hushfit.protocols.statistics.solve import LeastSquares
from hushfit.protocols.statistics.table import Text

FROM_R = json.loads(
    (Path(__file__).parent / "statistics" / "from_r.json").read_text(encoding="utf-8")
)
SOME = slice(0, 400, 57)


def _table():
    i = np.arange(1, 401)

    def even(root):
        return i * np.sqrt(root) % 1

    def text(codes, levels):
        return Text(codes.astype(np.int32), tuple(levels))

    x, z, age, f = even(2), even(3), np.floor(20 + 60 * even(5)), text(3 * even(11), "bac")
    y = np.sin(2 * np.pi * x) * (1 + (f.codes == 2)) + 3 * x * z**2 + (f.codes == 0) + age / 40
    return {
        "x": x,
        "z": z,
        "age": age,
        "dose": np.round(4 * even(7), 2),
        "f": f,
        "g": text(2 * even(13), "uv"),
        "ward": text(i % 12, [f"w{ward:02}" for ward in range(12)]),
        "treated": 1.0 * (i % 12 < 5),
        "gap": np.where(even(17) < 0.2, np.nan, even(19)),
        "y": y + np.cos(i % 12) + ndtri(even(23)) / 2,
    }


TABLE = _table()


def answer(need, batch):
    x = value(need.expression, batch)
    if isinstance(x, Text):
        text = as_levels(need.expression, batch)
        return factor_of(need.expression, {text.levels[code] for code in text.codes})
    if isinstance(need, Knots):
        ends = (0.0, 1.0) if x.max() <= 1 else (x.min(), x.max())
        knots = np.linspace(*ends, need.count + 2)[slice(None) if need.natural else slice(1, -1)]
        return Spline(x.mean(), x.std(), tuple(knots.tolist()), need.natural, ends)
    return Numeric(np.median(x), 1.1 * x.std(), (x.min(), x.max()))  # as rough as in a row split


class Fit(NamedTuple):
    design: Design
    basis: np.ndarray
    weights: np.ndarray
    root: np.ndarray
    influence: np.ndarray
    deviance: float

    @property
    def evidence(self):
        return Evidence(self.design, len(self.basis), self.influence, self.weights, self.root)


def fit(formula, table=TABLE, smoothing="reml"):
    readers = {"number": evaluate, "text": value, "either": value}
    read = {name: readers[kind](Name(name), table) for name, kind in formula.needs().items()}
    batch = complete_rows(read, formula.expressions)
    if row_count(batch) < 10:
        raise BadInput("too few rows are complete")
    design = design_from(formula, {need: answer(need, batch) for need in needs_of([formula])})
    first, y = design.matrix(batch), evaluate(formula.response, batch)
    design.whitener(first.T @ first)
    design, change = design.centred(first.T @ first, first.mean(axis=0), len(y))
    basis = design.matrix(batch)
    np.testing.assert_allclose(basis, first @ change, atol=1e-9)
    transform, seen = design.whitener(basis.T @ basis)
    moment = y @ basis @ transform
    penalties = design.penalties() @ transform
    problem = LeastSquares(np.diag(seen), moment, penalties, len(y), y @ y - moment @ moment)
    found = problem.solve(smoothing)
    weights, influence = transform @ found.coefficients, found.influence
    deviance = np.sum((y - basis @ weights) ** 2)
    root = transform @ found.root * np.sqrt(deviance / max(len(y) - np.trace(influence), 1))
    influence = transform @ influence @ np.linalg.inv(transform)
    return Fit(design, basis, weights, root, influence, deviance)
