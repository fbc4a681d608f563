"""What a term must know of the pooled data. Each split has its own way to answer."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from hushfit.protocols.statistics.encodings import Encoding
from hushfit.protocols.statistics.expressions import Expression

if TYPE_CHECKING:
    from hushfit.protocols.statistics.formula import Formula


@dataclass(frozen=True)
class Summary:
    """Answered by `factor_of` its levels if it holds text, or by a Numeric of its mean and sd."""

    expression: Expression


@dataclass(frozen=True)
class Knots:
    """Answered by a Spline."""

    expression: Expression
    label: str = field(compare=False)
    count: int
    """How many interior knots to place."""
    given: tuple[float, ...] = ()
    """Interior knots that the formula gives. Like its boundary, they never move."""
    boundary: tuple[float, ...] = ()
    natural: bool = False
    """The answer's first and last knots are its boundary."""
    penalised: bool = False
    """A penalty sets the flexibility, so any knots will do, and fewer than asked for."""
    prunable: bool = False
    """The fit may keep only some of the knots."""
    elastic: bool = False
    """The formula sets no count, so sparse stretches may get more, and a small table fewer."""


Need = Summary | Knots
Answers = Mapping[Need, Encoding]


def needs_of(formulas: Iterable["Formula"]) -> list[Need]:
    """Of the terms, in the order written and without repeats."""
    variables = (variable for formula in formulas for variable in formula.variables)
    return list(dict.fromkeys(need for variable in variables for need in variable.needs()))
