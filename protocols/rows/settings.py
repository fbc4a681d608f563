"""The public options of a fit over rows."""

from dataclasses import dataclass

from hushfit.actors.errors import BadInput
from hushfit.protocols.rows.agreed import Wanted
from hushfit.protocols.statistics.expressions import (
    PARTY,
    Apply,
    ColumnKind,
    Expression,
    Name,
    column_needs,
    merge_needs,
)
from hushfit.protocols.statistics.parser import parse_expression
from hushfit.protocols.statistics.settings import ModelSettings
from hushfit.protocols.statistics.solve import Smoothing


@dataclass(frozen=True, kw_only=True)
class RowSettings(ModelSettings):
    smoothing: Smoothing = "reml"
    subset: str | None = None
    cluster: str | None = None

    def __post_init__(self) -> None:
        for formula in self.formulas if self.likelihood.compares_rows else ():
            if Name(PARTY) not in formula.strata:
                raise BadInput(
                    "a Cox model over sites needs + strata(.party). Without it, each event would "
                    "be compared with the other sites' patients, and its time would have to leave "
                    "its site"
                )

    @property
    def condition(self) -> Expression | None:
        return parse_expression(self.subset) if self.subset else None

    @property
    def clusters(self) -> Expression | None:
        return Name(self.cluster) if self.cluster else None

    @property
    def wanted(self) -> Wanted:
        formulas = self.formulas
        # A share of successes has its trials for weights, and any number of values.
        is_class = self.likelihood.takes_classes and self.likelihood.has_distribution
        is_class &= not self.weights and all(f.response_form == "single" for f in formulas)
        return Wanted(formulas, is_class, self.order_by, [*filter(None, [self.weight])])

    @property
    def expressions(self) -> tuple[Expression, ...]:
        """All that a row must have. The models of a run share their rows."""
        own = (each for formula in self.formulas for each in formula.expressions)
        return *own, *self.wanted.columns, *filter(None, [self.clusters])

    @property
    def expressions_but_strata(self) -> list[Expression]:
        offsets = (offset for formula in self.formulas for offset in formula.offsets)
        return [*self.wanted.columns, *offsets, *filter(None, [self.condition])]

    @property
    def all_weights(self) -> tuple[Expression, ...]:
        """A row where one of these is 0 takes no part."""
        pairs = (f for f in self.formulas if f.response_form == "cbind")
        totals = (Apply("+", f.response_parts, f.response.label) for f in pairs)
        return *filter(None, [self.weight]), *totals

    def needs(self) -> dict[str, ColumnKind]:
        """The columns of a site's table that the fit reads, and what each must hold."""
        needs = [formula.needs(self.family) for formula in self.formulas]
        needs += [column_needs(each) for each in self.wanted.others]
        needs += [column_needs(self.condition, "logical")] if self.condition else []
        needs += [{self.order_by: "number"}] if self.order_by and self.order_by != "rows" else []
        needs += [{self.cluster: "text"}] if self.cluster else []
        return {name: need for name, need in merge_needs(needs).items() if name != PARTY}
