"""The functions and operators that expressions may use, on whole columns and with R's NA logic.

A logical value is the number 0 or 1. NA is NaN, or in a text column the code -1.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any, Literal, NamedTuple

import numpy as np
import scipy  # its slow parts load on first use
from numpy.typing import NDArray

from hushfit.protocols.statistics.levels import as_text, level_name
from hushfit.protocols.statistics.spelling import level_key
from hushfit.protocols.statistics.table import Column, Numbers, Text

Kind = Literal["number", "logical", "text", "either"]
"""What a value is. "either" is a number or text, whichever the table holds."""


class Function(NamedTuple):
    apply: Callable[..., Column]
    """Takes the arguments, and then any constant options."""
    takes: Kind = "number"
    gives: Kind = "number"
    keeps_gaps: bool = True
    """The result is missing exactly where an argument is."""


def is_missing(column: Column) -> NDArray[np.bool_]:
    return column.codes < 0 if isinstance(column, Text) else np.isnan(column)


def looked_up(text: Text, values: Mapping[str, float], otherwise: float = np.nan) -> Numbers:
    """A number for each row, by its level however that is spelled."""
    keyed = {level_key(level): value for level, value in values.items()}
    table = np.array([*(keyed.get(level_key(level), otherwise) for level in text.levels), np.nan])
    return np.asarray(table[text.codes], np.float64)


def _logical(truth: NDArray[np.bool_], *inputs: Numbers) -> Numbers:
    result = truth.astype(np.float64)
    result[reduce(np.logical_or, map(np.isnan, inputs))] = np.nan
    return result


def _compare(relation: np.ufunc, left: Column, right: Column) -> Numbers:
    if isinstance(left, Text) or isinstance(right, Text):
        texts = as_text(left), as_text(right)
        numbers = {name: index for index, name in enumerate(texts[0].levels + texts[1].levels)}
        left, right = (looked_up(text, numbers) for text in texts)
    return _logical(relation(left, right), left, right)


def _decided_by(decisive: bool, left: Numbers, right: Numbers) -> Numbers:
    """FALSE decides `&`, and TRUE decides `|`, even if the other side is missing."""
    decided = (abs(left) > 0) | (abs(right) > 0) if decisive else (left == 0) | (right == 0)
    return np.where(decided, decisive, np.where(np.isnan(left + right), np.nan, not decisive))


def _among(x: Column, members: Sequence[Any], with_missing: bool) -> Numbers:
    if isinstance(x, Text) or any(isinstance(member, str) for member in members):
        found = looked_up(as_text(x), dict.fromkeys(map(level_name, members), 1.0), 0.0)
    else:
        found = np.isin(x, members).astype(np.float64)
    return np.where(is_missing(x), with_missing, found)


def _round(x: Numbers, digits: Numbers) -> Numbers:
    """To the nearer of the two decimals as floats, and to the even one in a tie, as R does."""
    power = 10.0 ** np.rint(digits)
    low = np.floor(x * power)
    down, up = low / power, np.ceil(x * power) / power
    return np.where((x - down < up - x) | ((x - down == up - x) & (low % 2 == 0)), down, up)


def _extreme(choose: np.ufunc, *columns: Numbers) -> Numbers:
    return reduce(choose, columns)


def _recode(x: Column, levels: Sequence[str], labels: Sequence[str]) -> Text:
    names = tuple(dict.fromkeys(labels))
    places = {level: names.index(label) for level, label in zip(levels, labels, strict=True)}
    return Text(np.nan_to_num(looked_up(as_text(x), places), nan=-1).astype(np.int32), names)


def _cut(x: Numbers, breaks: Sequence[float], right: bool, closed: bool, labels: Any) -> Text:
    codes = np.searchsorted(breaks, x, "left" if right else "right").astype(np.int32) - 1
    if closed:
        codes[x == breaks[0 if right else -1]] = 0 if right else len(labels) - 1
    codes[codes == len(labels)] = -1  # beyond the last break, where NaN sorts too
    return Text(codes, labels)


def _position(factor: Text) -> Numbers:
    return np.where(factor.codes < 0, np.nan, factor.codes + 1.0)


def _find_interval(x: Numbers, breaks: Sequence[float]) -> Numbers:
    return np.where(np.isnan(x), np.nan, np.searchsorted(breaks, x, "right"))


def _complete(*columns: Column) -> Numbers:
    return np.where(reduce(np.logical_or, map(is_missing, columns)), 0.0, 1.0)


def _truth_as_text(x: Numbers) -> Text:
    return Text(np.nan_to_num(x, nan=-1).astype(np.int32), ("FALSE", "TRUE"))


OF_ONE_NUMBER: dict[str, Callable[[Numbers], Numbers]] = {
    "abs": np.abs,
    "sign": np.sign,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "tanh": np.tanh,
    "asinh": np.arcsinh,
    "atanh": np.arctanh,
    "qlogis": lambda p: scipy.special.logit(p),
    "plogis": lambda x: scipy.special.expit(x),
    "qnorm": lambda p: scipy.special.ndtri(p),
    "pnorm": lambda x: scipy.special.ndtr(x),
    "floor": np.floor,
    "ceiling": np.ceil,
    "trunc": np.trunc,
    "as.integer": np.trunc,
    "as.numeric": np.positive,
}
ARITHMETIC: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
ORDERS: dict[str, np.ufunc] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
FUNCTIONS: dict[str, Function] = {
    **{name: Function(apply) for name, apply in (OF_ONE_NUMBER | ARITHMETIC).items()},
    **{name: Function(partial(_compare, r), "number", "logical") for name, r in ORDERS.items()},
    "==": Function(partial(_compare, np.equal), "either", "logical"),
    "!=": Function(partial(_compare, np.not_equal), "either", "logical"),
    "I": Function(np.positive),
    "negate": Function(np.negative),
    "round": Function(_round),
    "pmin": Function(partial(_extreme, np.minimum)),
    "pmax": Function(partial(_extreme, np.maximum)),
    "pmin of those present": Function(partial(_extreme, np.fmin), keeps_gaps=False),
    "pmax of those present": Function(partial(_extreme, np.fmax), keeps_gaps=False),
    "findInterval": Function(_find_interval),
    "position of level": Function(_position, "text"),
    "as.logical": Function(lambda x: _logical(x != 0, x), "logical", "logical"),
    "xor": Function(lambda x, y: _logical((x == 0) != (y == 0), x, y), "logical", "logical"),
    "!": Function(lambda x: _logical(x == 0, x), "logical", "logical"),
    "&": Function(partial(_decided_by, False), "logical", "logical", keeps_gaps=False),
    "|": Function(partial(_decided_by, True), "logical", "logical", keeps_gaps=False),
    "%in%": Function(_among, "either", "logical", keeps_gaps=False),
    "is.na": Function(lambda x: is_missing(x).astype(float), "either", "logical", keeps_gaps=False),
    "is.finite": Function(_complete, "number", "logical", keeps_gaps=False),
    "complete.cases": Function(_complete, "either", "logical", keeps_gaps=False),
    "factor": Function(as_text, "text", "text"),
    "factor of truth": Function(_truth_as_text, "logical", "text"),
    "factor with levels": Function(_recode, "text", "text", keeps_gaps=False),
    "relevel": Function(lambda x, reference: as_text(x), "text", "text"),
    "cut": Function(_cut, "number", "text", keeps_gaps=False),
}
