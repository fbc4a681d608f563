"""Values computed from columns, as a small tree that is walked and never run as code."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from hushfit.actors.errors import BadInput
from hushfit.protocols.statistics.functions import FUNCTIONS, Kind, is_missing, looked_up
from hushfit.protocols.statistics.levels import as_text
from hushfit.protocols.statistics.table import Batch, Column, Numbers, Text

ColumnKind = Literal["number", "text", "either"]
"""How a table is asked to read a column."""

PARTY = ".party"
"""The column that names the site of each row. A row split supplies it."""

_TRUTHS = {"TRUE": 1.0, "T": 1.0, "FALSE": 0.0, "F": 0.0}


@dataclass(frozen=True)
class Name:
    """A column of the table."""

    label: str


@dataclass(frozen=True)
class Constant:
    value: float | bool | str | None
    """None is NA."""
    label: str = field(compare=False)


@dataclass(frozen=True)
class Apply:
    """`ifelse`, or one of FUNCTIONS. The label is the text that the user wrote."""

    function: str
    arguments: tuple["Expression", ...]
    label: str = field(compare=False)
    options: tuple[Any, ...] = ()
    """Constants such as the breaks of `cut`. Where they name levels in order, those come last."""
    is_checked: bool = field(default=True, repr=False)
    """If not, a value that is undefined is NA, and no error."""


Expression = Name | Constant | Apply


def columns_of(expression: Expression) -> list[str]:
    """The columns that an expression reads, left to right."""
    match expression:
        case Name(name):
            return [name]
        case Apply(_, arguments):
            return [name for argument in arguments for name in columns_of(argument)]
    return []


def is_mixed(expression: Expression) -> bool:
    return len({*columns_of(expression)}) > 1


def steps_of(expression: Expression) -> Iterator[Apply]:
    """All that it computes from columns, itself first."""
    if isinstance(expression, Apply) and columns_of(expression):
        yield expression
        for argument in expression.arguments:
            yield from steps_of(argument)


def split(expression: Expression | None, *joints: str) -> list[Expression]:
    """The parts that these functions join."""
    if isinstance(expression, Apply) and expression.function in joints:
        return [part for argument in expression.arguments for part in split(argument, *joints)]
    return [expression] if expression else []


def unchecked(expression: Expression) -> Expression:
    if not isinstance(expression, Apply):
        return expression
    arguments = tuple(map(unchecked, expression.arguments))
    return replace(expression, arguments=arguments, is_checked=False)


def kind_of(expression: Expression) -> Kind:
    match expression:
        case Name(name) if name == PARTY:
            return "text"
        case Constant(bool()):
            return "logical"
        case Constant(str()):
            return "text"
        case Constant(float()):
            return "number"
        case Apply("ifelse", (_, *branches)):
            return _common(map(kind_of, branches))
        case Apply(function) if function in FUNCTIONS:
            return FUNCTIONS[function].gives
    return "either"


def _common(kinds: Iterable[Kind]) -> Kind:
    """What R turns values of these kinds into when they meet."""
    return min(kinds, key=["text", "number", "logical", "either"].index)


def argument_kinds(expression: Apply, wanted: Kind = "either") -> list[Kind]:
    """What each argument is read as, if the whole is read as `wanted`."""
    if expression.function == "ifelse":
        own = kind_of(expression)
        return ["logical", *[wanted if own == "either" else own] * 2]
    takes = FUNCTIONS[expression.function].takes if expression.function in FUNCTIONS else "number"
    if takes == "either":
        members = expression.options[0] if expression.options else ()
        operands = [*expression.arguments, *(Constant(member, "") for member in members)]
        takes = _common(map(kind_of, operands))
    return [takes] * len(expression.arguments)


def column_needs(expression: Expression, wanted: Kind = "number") -> dict[str, ColumnKind]:
    """The columns that an expression reads, and what each must hold."""
    match expression:
        case Name(name):
            return {name: "text" if name == PARTY else "either" if wanted == "logical" else wanted}
        case Apply(_, arguments):
            return merge_needs(map(column_needs, arguments, argument_kinds(expression, wanted)))
    return {}


def merge_needs(needs: Iterable[dict[str, ColumnKind]]) -> dict[str, ColumnKind]:
    """One way to read each column that serves all its uses. Numbers can serve as levels."""
    precedence = ["text", "either", "number"]
    merged: dict[str, ColumnKind] = {}
    for each in needs:
        for name, need in each.items():
            merged[name] = max(need, merged.get(name, need), key=precedence.index)
    return merged


def keeps_gaps(expression: Expression) -> bool:
    """Whether it is missing exactly where one of its columns is."""
    match expression:
        case Constant(None) | Apply("ifelse"):
            return False
        case Apply(function, arguments):
            return FUNCTIONS[function].keeps_gaps and all(map(keeps_gaps, arguments))
    return True


def evaluate(expression: Expression, batch: Batch) -> Numbers:
    """The number in each row: NaN if it is missing, and otherwise finite. TRUE is 1."""
    column = value(expression, batch)
    if not isinstance(column, Text):
        return column
    numbers = looked_up(column, _TRUTHS)
    if (np.isnan(numbers) & (column.codes >= 0)).any():
        what = f"column {expression.label!r}" if isinstance(expression, Name) else expression.label
        raise BadInput(
            f"{what} holds text, but the model needs numbers there. To make text a condition, "
            'compare it, as in x == "yes"'
        )
    return numbers


def holds(condition: Expression, batch: Batch) -> NDArray[np.bool_]:
    """The rows where a condition is TRUE, and so not those where it is missing."""
    truth = evaluate(condition, batch)
    if ((truth != 0) & (truth != 1) & ~np.isnan(truth)).any():
        raise BadInput(f"{condition.label} is not TRUE or FALSE. Compare it, as in x > 0")
    return np.asarray(truth == 1)


def value(expression: Expression, batch: Batch) -> Column:
    """Numbers, or a Text for a factor. A constant has one row."""
    match expression:
        case Name(name):
            return batch[name]
        case Constant(str(text)):
            return Text(np.zeros(1, np.int32), (text,))
        case Constant(number):
            return np.array([number], np.float64)
        case Apply("ifelse", (test, yes, no)):
            return _defined(expression, _choose(evaluate(test, batch), yes, no, batch), [])
    if expression.function not in FUNCTIONS:
        raise BadInput(f"{expression.label} has two parts, which this family does not take")
    function = FUNCTIONS[expression.function]
    inputs = [
        evaluate(argument, batch) if kind in ("number", "logical") else value(argument, batch)
        for argument, kind in zip(expression.arguments, argument_kinds(expression), strict=True)
    ]
    with np.errstate(all="ignore"):
        result = function.apply(*inputs, *expression.options)
    return _defined(expression, result, inputs) if function.gives == "number" else result


def _choose(test: Numbers, yes: Expression, no: Expression, batch: Batch) -> Column:
    """A branch sees only its own rows, so ifelse(x > 0, log(x), 0) is defined everywhere."""
    if len(test) == 1:  # as a constant is
        test = np.repeat(test, max((len(is_missing(each)) for each in batch.values()), default=1))
    rows = [np.flatnonzero(abs(test) > 0), np.flatnonzero(test == 0)]
    branches = [
        value(branch, {name: take_rows(batch[name], own) for name in columns_of(branch)})
        for branch, own in zip((yes, no), rows, strict=True)
    ]
    first, second = branches
    if isinstance(first, Text) or isinstance(second, Text):
        first, second = as_text(first), as_text(second)
        codes = np.full(len(test), -1, np.int32)
        codes[rows[0]] = first.codes
        codes[rows[1]] = np.where(second.codes < 0, -1, second.codes + len(first.levels))
        return Text(codes, first.levels + second.levels)
    numbers = np.full(len(test), np.nan)
    numbers[rows[0]], numbers[rows[1]] = first, second
    return numbers


def take_rows(column: Column, rows: slice | NDArray[np.bool_] | NDArray[np.intp]) -> Column:
    return replace(column, codes=column.codes[rows]) if isinstance(column, Text) else column[rows]


def _defined(expression: Apply, result: Column, inputs: list[Any]) -> Column:
    if isinstance(result, Text) or np.isfinite(result).all():
        return result
    if not expression.is_checked:
        return np.where(np.isfinite(result), result, np.nan)
    undefined = ~np.isfinite(result) if inputs else np.isinf(result)
    for values in inputs:
        undefined &= ~is_missing(values)
    if undefined.any():
        culprit = np.broadcast_to((inputs or [result])[-1], result.shape)[undefined.argmax()]
        raise BadInput(f"{expression.label} is undefined: {_why(expression, float(culprit))}")
    return result


def _why(expression: Apply, value: float) -> str:
    function, argument = expression.function, expression.arguments[-1].label
    match function:
        case "log" | "log2" | "log10":
            return f"{function} needs positive values, and {argument} takes the value {value:g}"
        case "sqrt":
            return f"sqrt needs values of 0 or more, and {argument} takes the value {value:g}"
        case "/" | "%%" | "%/%" if value == 0:
            return f"it divides by zero where {argument} is 0"
        case "ifelse":
            return "it is infinite"
    return f"it is infinite or not a real number where {argument} is {value:g}"
