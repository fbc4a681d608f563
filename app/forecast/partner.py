"""The other party's columns, made up from what the study says of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushfit.forecast.samples import level_names
from hushfit.protocols.statistics.expressions import Apply, Constant, Expression, Name, columns_of
from hushfit.protocols.statistics.formula import Formula
from hushfit.tables import Kind
from hushfit.tables.columns import spell

LEVELS = "a", "b", "c"


class Span(NamedTuple):
    low: float
    high: float


Values = Span | list[float] | list[str]
"""Any number in a span, or one of a list."""

ANY = Span(1.0, 9.0)  # positive, so that logarithms and roots are defined
UNTYPED = Span(1.0, 8.0)  # for a column that may as well be a factor
RISKS = Span(0.1, 0.9)
OUTCOMES = [0.0, 1.0]
COUNTS = [0.0, 0.0, 0.0, 1.0, 1.0, 2.0, 3.0, 7.0]


class Partner(NamedTuple):
    """The table whose rows are paired with this party's."""

    id: str | None
    columns: Mapping[str, Values]

    @property
    def factors(self) -> list[str]:
        """The columns that may have any number of levels, for all that the study says."""
        return [
            name
            for name, values in self.columns.items()
            if values == UNTYPED or isinstance(values[0], str)
        ]

    def made_up(
        self, rows: int, random: np.random.Generator, levels: Mapping[str, int]
    ) -> dict[str, NDArray[Any]]:
        def column(values: Values, count: int) -> NDArray[Any]:
            if count:
                named = [] if isinstance(values, Span) else list(map(spell, values))
                values = named + level_names(range(count - len(named)))
            if isinstance(values, Span):
                return random.uniform(*values, rows)
            return random.permutation(np.resize(values, rows))

        return {name: column(values, levels.get(name, 0)) for name, values in self.columns.items()}


def plausible(
    needs: Mapping[str, Kind],
    formulas: Sequence[Formula],
    family: str,
    conditions: Iterable[Expression] = (),
) -> dict[str, Values]:
    """Values that suit each column's uses, such as its knots or the levels it is compared with."""
    responses = {each.response.label for each in formulas if isinstance(each.response, Name)}
    expressions = [*(each for formula in formulas for each in formula.expressions), *conditions]
    mentions = [mention for expression in expressions for mention in _mentions(expression)]
    for variable in (each for formula in formulas for each in formula.variables):
        if (knots := variable.knots) and isinstance(variable.expression, Name):
            places = *knots.given, *knots.boundary
            mentions += [(variable.expression.label, "knot", float(place)) for place in places]

    def values(column: str) -> Values:
        if column in responses and family.endswith("binomial"):
            return OUTCOMES
        if column in responses and (family.endswith("poisson") or family == "nb"):
            return COUNTS
        named = [(use, value) for name, use, value in mentions if name == column]
        words = [value for _, value in named if isinstance(value, str)]
        if words and needs[column] != "number":
            return list(dict.fromkeys([*words, *LEVELS]))[: len(set(words)) + 1]
        if needs[column] == "text":
            return list(LEVELS)
        numbers = [value for _, value in named if isinstance(value, float) and np.isfinite(value)]
        if not numbers:
            return ANY if needs[column] == "number" or column in responses else UNTYPED
        if all(use in ("==", "!=", "%in%") for use, _ in named):
            return [*numbers, max(numbers) + 1]
        low, high = min(numbers), max(numbers)
        margin = (high - low or abs(high) or 2) / 2
        return Span(max(low - margin, low / 2) if low > 0 else low - margin, high + margin)

    return {column: values(column) for column in needs}


def _mentions(expression: Expression) -> Iterator[tuple[str, str, Any]]:
    """Each column, function and constant that meet in a comparison or a list of levels."""
    if not isinstance(expression, Apply):
        return
    if expression.function in ("<", "<=", ">", ">=", "==", "!=") or expression.options:
        constants = [each.value for each in expression.arguments if isinstance(each, Constant)]
        for value in _flat([constants, expression.options]):
            if isinstance(value, str | float) and expression.function != "round":
                yield from ((name, expression.function, value) for name in columns_of(expression))
    for argument in expression.arguments:
        yield from _mentions(argument)


def _flat(values: Any) -> Iterator[Any]:
    if isinstance(values, list | tuple):
        yield from (each for value in values for each in _flat(value))
    else:
        yield values
