"""The public options of a fit, which every party holds alike."""

from typing import Any, Literal

import msgspec

from hushfit.actors.errors import BadInput
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows.settings import RowSettings
from hushfit.protocols.statistics.expressions import ColumnKind
from hushfit.protocols.statistics.formula import Formula
from hushfit.protocols.statistics.likelihoods import FAMILIES, family_name, likelihood_of
from hushfit.protocols.statistics.parser import parse
from hushfit.protocols.statistics.solve import Smoothing

Split = Literal["rows", "columns"]

MAX_MODELS = 20
MAX_CONTRASTS = 20


class FitSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    split: Split
    models: tuple[str, ...]
    family: str = "gaussian"
    link: str | None = None
    weights: str | None = None
    subset: str | None = None
    errors: Literal["model", "robust"] | None = None
    """None is "model", but for a weighted Cox model, whose weights are seldom counts of rows."""
    cluster: str | None = None
    contrast: tuple[str, ...] = ()
    id: str | None = None
    order_by: str | None = None
    """A column, or "rows". None is the column of the first continuous predictor."""
    smoothing: Smoothing = "reml"
    rules: Rules = Rules()

    def __post_init__(self) -> None:
        msgspec.structs.force_setattr(self, "family", family_name(self.family))
        usual = "robust" if self.family == "cox" and self.weights else "model"
        msgspec.structs.force_setattr(self, "errors", self.errors or usual)
        for name, value, choices in (
            ("split", self.split, ["rows", "columns"]),
            ("errors", self.errors, ["model", "robust"]),
            ("smoothing", self.smoothing, ["reml", "gcv"]),
        ):
            if value not in choices:
                raise BadInput(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        if not 1 <= len(self.models) <= MAX_MODELS:
            raise BadInput(f"give from 1 to {MAX_MODELS} models")
        if len(self.contrast) > MAX_CONTRASTS:
            raise BadInput(f"give at most {MAX_CONTRASTS} contrasts")
        likelihood = likelihood_of(self.family, self.link)
        if self.split == "columns" and likelihood.compares_rows:
            raise BadInput(f"a column split cannot fit {self.family}, which compares rows in time")
        for formula in self.formulas:
            if formula.response_form not in likelihood.response_forms:
                raise _wrong_response(formula, self.family)
        self.needs()  # parses everything, so that a slip stops the run before it starts

    @property
    def formulas(self) -> list[Formula]:
        return [parse(model) for model in self.models]

    def row_options(self) -> dict[str, str]:
        """What a formula does not say of how the rows were used."""
        options = {"subset": self.subset, "weights": self.weights, "cluster": self.cluster}
        return {name: text for name, text in options.items() if text}

    def needs(self) -> dict[str, ColumnKind]:
        """Every column that the fit uses, and what it must hold."""
        return self.for_rows().needs()

    def for_rows(self) -> RowSettings:
        own = self.for_either_split()
        return RowSettings(
            **own, smoothing=self.smoothing, subset=self.subset, cluster=self.cluster
        )

    def for_either_split(self) -> dict[str, Any]:
        """The fields of `ModelSettings`."""
        same = {
            name: getattr(self, name)
            for name in ("models", "family", "link", "weights", "order_by")
        }
        errors = "cluster" if self.cluster else self.errors
        return same | {"errors": errors, "contrasts": self.contrast}


def _wrong_response(formula: Formula, family: str) -> BadInput:
    if formula.response_form == "single":
        return BadInput(f"the response of the family {family} is written Surv(time, event)")
    fitting = [
        name for name, kind in FAMILIES.items() if formula.response_form in kind.response_forms
    ]
    return BadInput(f"a {formula.response_form}() response needs --family {' or '.join(fitting)}")
