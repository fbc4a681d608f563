"""The public options of a fit, which every party holds alike."""

from typing import Literal

import msgspec

from hushfit.actors.errors import BadInput
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.statistics.families import FAMILIES, FamilyName
from hushfit.protocols.statistics.formula import Formula, Need, merge_needs
from hushfit.protocols.statistics.parser import parse
from hushfit.protocols.statistics.solve import Smoothing

Split = Literal["rows", "columns"]

MAX_MODELS = 20


class FitSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    split: Split
    models: tuple[str, ...]
    family: FamilyName = "gaussian"
    id: str | None = None
    order_by: str | None = None
    """A column, or "rows". None is the raw column of each model's first numeric predictor."""
    smoothing: Smoothing = "reml"
    rules: Rules = Rules()

    def __post_init__(self) -> None:
        for name, value, choices in (
            ("split", self.split, ["rows", "columns"]),
            ("family", self.family, list(FAMILIES)),
            ("smoothing", self.smoothing, ["reml", "gcv"]),
        ):
            if value not in choices:
                raise BadInput(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        if not 1 <= len(self.models) <= MAX_MODELS:
            raise BadInput(f"give from 1 to {MAX_MODELS} models")
        self.needs()  # parses every formula, so that a bad one stops the run before it starts

    @property
    def formulas(self) -> list[Formula]:
        return [parse(model) for model in self.models]

    def needs(self) -> dict[str, Need]:
        """Every column that the models or the order use, and what it must hold."""
        needs = [formula.needs(self.family) for formula in self.formulas]
        if self.order_by not in (None, "rows"):
            needs.append({str(self.order_by): "number"})
        return merge_needs(needs)
