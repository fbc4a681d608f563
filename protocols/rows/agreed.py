"""What the sites must agree on before a fit, and the designs that follow from it. No I/O."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from hushfit.actors.errors import Refusal
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.statistics import pruning, tails
from hushfit.protocols.statistics.design import Design, design_from
from hushfit.protocols.statistics.encodings import Encoding, Factor, Numeric, Spline, is_discrete
from hushfit.protocols.statistics.expressions import Expression, Name, column_needs, kind_of
from hushfit.protocols.statistics.formula import Formula, Term
from hushfit.protocols.statistics.needs import Knots, Need, Summary, needs_of
from hushfit.protocols.statistics.outline import Binning, Outline
from hushfit.protocols.statistics.solve import collinearity


@dataclass(frozen=True)
class Wanted:
    """The columns that a run uses."""

    formulas: Sequence[Formula]
    response_is_class: bool = False
    order_by: str | None = None
    others: Sequence[Expression] = ()
    """Numbers, such as weights, of which only a rough centre and scale are needed."""

    @property
    def predictors(self) -> list[Expression]:
        return list(
            dict.fromkeys([*self._in_terms, *(x for x in self._order if x in self.columns)])
        )

    @property
    def columns(self) -> list[Expression]:
        """Those that every used row has."""
        responses = [part for formula in self.formulas for part in formula.response_parts]
        return list(dict.fromkeys([*responses, *self._in_terms, *self.others]))

    @property
    def optional(self) -> list[Expression]:
        """Those that only the checks read. A used row may lack them."""
        return [x for x in self._order if x not in self.columns]

    @property
    def ingredients(self) -> list[Expression]:
        """A column with a rare second value is no safer for being multiplied by another."""
        offsets = [offset for formula in self.formulas for offset in formula.offsets]
        sums = [x for x in self.predictors if kind_of(x) == "number"] + offsets
        names = (Name(n) for x in sums for n, kind in column_needs(x).items() if kind == "number")
        columns = self.columns
        return [name for name in dict.fromkeys(names) if name not in columns]

    @property
    def interactions(self) -> list[Term]:
        every = dict.fromkeys(term for formula in self.formulas for term in formula.terms)
        return [term for term in every if len(term.variables) > 1]

    def knots(self, x: Expression | None = None) -> list[Knots]:
        """The needs of all splines, or of those on one column."""
        every = (need for need in self._needs if isinstance(need, Knots))
        return [need for need in every if x in (None, need.expression)]

    @property
    def _order(self) -> list[Expression]:
        return [Name(self.order_by)] if self.order_by and self.order_by != "rows" else []

    @property
    def _in_terms(self) -> list[Expression]:
        return [need.expression for need in self._needs]

    @cached_property
    def _needs(self) -> list[Need]:
        return needs_of(self.formulas)


@dataclass(frozen=True)
class Agreed:
    n: int
    dropped: int
    most_coefficients: float
    encodings: Mapping[Expression, Factor | Numeric]
    """Of each column. Centres and scales are rough."""
    edges: Mapping[Expression, tuple[float, ...]]
    """Of the bins (a, b] of each continuous or optional column that has rows for two bins."""
    splines: Mapping[Knots, Spline]
    shortfalls: Mapping[Knots, str]
    shoulders: Mapping[Expression, tuple[float, float]]
    is_level: bool = False
    """Whether curves are held level beyond their shoulders."""

    def design(self, formula: Formula) -> Design:
        design = pruning.within(self._with_all_knots(formula), self.most_coefficients)
        return tails.held_level(design, self.shoulders) if self.is_level else design

    def _with_all_knots(self, formula: Formula) -> Design:
        answers: dict[Need, Encoding] = {Summary(x): each for x, each in self.encodings.items()}
        for need in Wanted([formula]).knots():
            if not self.splines[need].scale:
                raise collinearity(need.label)
            answers[need] = self.splines[need]
        return design_from(formula, answers)

    def warnings(self, formula: Formula) -> list[str]:
        """What its splines lost."""
        needs = Wanted([formula]).knots()
        lost = [self.shortfalls[need] for need in needs if need in self.shortfalls]
        return lost + pruning.shortfalls(self._with_all_knots(formula), self.most_coefficients)

    def is_discrete(self, x: Expression) -> bool:
        return is_discrete(self.encodings[x])

    def with_splines(self, outlines: Collection[Outline]) -> "Agreed":
        splines = {need: s for each in outlines for need, s in each.splines.items()}
        lost = {need: why for each in outlines for need, why in each.shortfalls.items()}
        shoulders = {need.expression: each.shoulders for each in outlines for need in each.splines}
        return replace(
            self,
            splines={**self.splines, **splines},
            shortfalls={**self.shortfalls, **lost},
            shoulders={**self.shoulders, **shoulders},
        )


def assemble(
    wanted: Wanted,
    counts: tuple[int, int],
    factors: Mapping[Expression, Factor],
    pairs: Mapping[Expression, Collection[float]],
    outlines: Mapping[Expression, Outline],
    binnings: Mapping[Expression, Binning],
    rules: Rules,
) -> Agreed:
    """`pairs` holds the values of each numeric column that has one or two."""
    encodings: dict[Expression, Factor | Numeric] = {**factors}
    for x, outline in outlines.items():
        encodings[x] = outline.numeric
    for x, values in pairs.items():
        low, high = min(values), max(values)
        encodings[x] = Numeric(low / 2 + high / 2, high / 2 - low / 2, (low, high), True)
    for formula in wanted.formulas if wanted.response_is_class else ():
        y = formula.response
        classes = len(factors[y].levels) if y in factors else len(pairs[y]) if y in pairs else 2
        if classes > 2:
            raise Refusal(f"a binomial response has two classes, and {y.label} has {classes}.")
        if classes < 2:
            raise rules.refusal("level_rows", y.label)
    edges = {x: each.edges for x, each in outlines.items() if each.edges and x not in pairs}
    edges |= {x: each.edges for x, each in binnings.items() if each.edges}
    most = rules.coefficient_share * counts[0]
    return Agreed(*counts, most, encodings, edges, {}, {}, {}).with_splines(outlines.values())
