"""What a model formula says. `parser.parse` makes one from text."""

from dataclasses import dataclass, field
from typing import Literal

from hushfit.actors.errors import BadInput
from hushfit.protocols.statistics.encodings import Encoding
from hushfit.protocols.statistics.expressions import (
    Apply,
    ColumnKind,
    Expression,
    column_needs,
    columns_of,
    merge_needs,
)
from hushfit.protocols.statistics.needs import Answers, Knots, Need
from hushfit.protocols.statistics.terms.base import TermType
from hushfit.protocols.statistics.terms.plain import Plain

ResponseForm = Literal["single", "cbind", "Surv"]


@dataclass(frozen=True)
class Variable:
    """One operand of a term: `age`, `log(x)`, `factor(year)` or `bs(age, df=6)`."""

    label: str = field(compare=False)
    expression: Expression
    kind: TermType = field(default_factory=Plain)

    def needs(self) -> list[Need]:
        return self.kind.needs(self.expression, self.label)

    def encode(self, answers: Answers) -> Encoding:
        return self.kind.encode(self.label, *(answers[need] for need in self.needs()))

    def admits(self, encoding: Encoding) -> bool:
        """Whether an encoding from a file or a peer could be this variable's."""
        return encoding.is_sound() and self.kind.admits(encoding)

    @property
    def knots(self) -> Knots | None:
        return next((need for need in self.needs() if isinstance(need, Knots)), None)

    @property
    def is_curve(self) -> bool:
        return self.knots is not None


@dataclass(frozen=True)
class Term:
    """A main effect, or the product of several variables' columns."""

    variables: tuple[Variable, ...]
    call: str = field(default="", compare=False)
    """The text of the term, if one call such as `te(x, z)` made all its variables."""

    @property
    def label(self) -> str:
        return self.call or ":".join(variable.label for variable in self.variables)

    @property
    def columns(self) -> list[str]:
        names = (name for each in self.variables for name in columns_of(each.expression))
        return list(dict.fromkeys(names))

    @property
    def is_penalised(self) -> bool:
        return any(variable.kind.penalised for variable in self.variables)

    @property
    def is_surface(self) -> bool:
        """A tensor product of smooths."""
        return bool(self.call) and all(variable.is_curve for variable in self.variables)

    @property
    def repeats_constant(self) -> bool:
        return any(variable.kind.repeats_constant for variable in self.variables)

    @property
    def is_read_whole(self) -> bool:
        """One of its coefficients alone means little, as in a spline."""
        return any(variable.kind.is_read_whole for variable in self.variables)


@dataclass(frozen=True)
class Formula:
    text: str
    response: Expression
    terms: tuple[Term, ...]
    """In R's order: main effects first, then interactions by degree."""
    offsets: tuple[Expression, ...]
    intercept: bool
    variables: tuple[Variable, ...]
    """Every variable of a term, in the order written."""
    strata: tuple[Expression, ...] = ()
    has_dot: bool = False
    """The terms lack the table's other columns, until `parser.spell_out` writes them in."""
    absorbed: tuple[Term, ...] = ()
    """Terms that the strata stand in for. They have no columns, but count as margins."""

    @property
    def response_form(self) -> ResponseForm:
        match self.response:
            case Apply("cbind" | "Surv" as form):
                return form
        return "single"

    @property
    def response_parts(self) -> tuple[Expression, ...]:
        """The response alone, or the successes and the failures, or the time and the event."""
        if isinstance(self.response, Apply) and self.response_form != "single":
            return self.response.arguments
        return (self.response,)

    @property
    def expressions(self) -> tuple[Expression, ...]:
        """All that a fit computes from a row. It drops the row if one of them is missing."""
        variables = (variable.expression for variable in self.variables)
        return *self.response_parts, *variables, *self.offsets, *self.strata

    def predictor_needs(self) -> dict[str, ColumnKind]:
        """The columns that a prediction reads, in the order written, and what each must hold."""
        return merge_needs(
            [column_needs(each.expression, each.kind.reads) for each in self.variables]
            + [column_needs(offset) for offset in self.offsets]
        )

    def needs(self, family: str = "gaussian") -> dict[str, ColumnKind]:
        """Every column that a fit reads. A binomial response may be text."""
        if (self.strata or self.response_form == "Surv") and family != "cox":
            raise BadInput("Surv() and strata() belong to a Cox model. Give --family cox")
        first, *second = self.response_parts
        classes = family.endswith("binomial") and not second
        event = self.response_form == "Surv"
        return merge_needs(
            [
                column_needs(first, "either" if classes else "number"),
                *(column_needs(part, "logical" if event else "number") for part in second),
                self.predictor_needs(),
                *(column_needs(stratum, "text") for stratum in self.strata),
            ]
        )
