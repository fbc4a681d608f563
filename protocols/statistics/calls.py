"""From a syntax tree to an expression: each call is checked against a list, or refused."""

import math
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from itertools import pairwise

from hushfit.protocols.statistics import constants
from hushfit.protocols.statistics.advice import INSTEAD
from hushfit.protocols.statistics.expressions import (
    Apply,
    Constant,
    Expression,
    Name,
    argument_kinds,
    columns_of,
    kind_of,
)
from hushfit.protocols.statistics.functions import FUNCTIONS, OF_ONE_NUMBER, ORDERS, Kind
from hushfit.protocols.statistics.levels import level_name
from hushfit.protocols.statistics.spelling import level_key
from hushfit.protocols.statistics.syntax import MAX_OPERATIONS, Node

_PARAMETERS = {
    **dict.fromkeys([*OF_ONE_NUMBER, "is.na", "is.finite", "as.logical"], ("x",)),
    "xor": ("x", "y"),
}
"""Of the functions that take columns alone."""
_COMPARISONS = "==", "!=", *ORDERS


def expression_of(node: Node, wanted: Kind = "either") -> Expression:
    """A whole expression, which must use a column and be of the kind that is wanted."""
    if node.is_word("pi"):
        return Name(node.head)
    expression = _Reader().read(node)
    if not columns_of(expression):
        raise node.error(
            "this uses no column. A column with a name such as pi or NA goes in `backticks`"
        )
    _check_kind(node, expression, wanted)
    return expression


def as_factor(x: Expression, label: str) -> Expression:
    return Apply("factor of truth" if kind_of(x) == "logical" else "factor", (x,), label)


def as_variable(x: Expression) -> Expression:
    """As a term takes it: a condition is a factor of FALSE and TRUE."""
    return as_factor(x, x.label) if kind_of(x) == "logical" else x


def _check_kind(node: Node, expression: Expression, wanted: Kind) -> None:
    if wanted in ("number", "logical") and kind_of(expression) == "text":
        raise node.error(
            f"{expression.label} is text or a factor, where a {_NOUNS[wanted]} is needed"
        )


_NOUNS = {"number": "number", "logical": 'condition such as x == "yes"'}


class _Reader:
    def __init__(self) -> None:
        self.operations = 0

    def read(self, node: Node) -> Expression:
        if node.kind == "number":
            return Constant(constants.numeral(node), node.label)
        if node.kind == "text":
            return Constant(node.head, node.label)
        if node.calls("as.Date"):
            return _ordered(node, self.read(node.match("x")["x"]))
        if node.is_word(*constants.WORDS):
            return Constant(constants.WORDS[node.head], node.label)
        if node.is_word("."):
            raise node.error(
                "the dot stands for the other columns, and only among a formula's terms"
            )
        if node.kind in ("name", "quoted"):
            return Name(node.head)
        self.operations += node.head != "("
        if self.operations > MAX_OPERATIONS:
            raise node.error(f"a term may have at most {MAX_OPERATIONS} operations")
        if node.head in INSTEAD:
            raise node.error(INSTEAD[node.head])
        found = self.operator(node) if node.kind == "operator" else self.call(node)
        if isinstance(found, Apply):
            for argument, kind in zip(found.arguments, argument_kinds(found), strict=True):
                if kind != "text" and found.function != "ifelse":
                    _check_kind(node, argument, kind)
        return found

    def operator(self, node: Node) -> Expression:
        first = self.read(node.arguments[0])
        if node.head == "(":
            return first
        if node.head == "%in%":
            members = constants.values(node.arguments[1])
            known = [level_name(m) if isinstance(m, str) else m for m in members if m is not None]
            if any(isinstance(member, str) for member in known):
                known = [*map(_level, known)]
            return Apply("%in%", (first,), node.label, (tuple(known), None in members))
        if len(node.arguments) == 1:
            if node.head == "-" and first == Constant(math.inf, ""):
                return Constant(-math.inf, node.label)
            return Apply({"-": "negate", "+": "I", "!": "!"}[node.head], (first,), node.label)
        if node.head in _COMPARISONS and node.arguments[0].operates(*_COMPARISONS):
            raise node.error("comparisons do not chain. Write 40 < x & x < 70")
        found = Apply(node.head, (first, self.read(node.arguments[1])), node.label)
        if FUNCTIONS[node.head].gives == "logical" and Constant(None, "") in found.arguments:
            raise node.error("a comparison with NA is always missing. Write is.na(x)")
        if node.head in ORDERS:
            sides = map(_ordered, node.arguments, found.arguments)
            return Apply(node.head, tuple(sides), node.label)
        return found

    def call(self, node: Node) -> Expression:
        if node.head in _CALLS:
            return _CALLS[node.head](self, node)
        if not (parameters := _PARAMETERS.get(node.head)):
            known = ", ".join(sorted({*_PARAMETERS, *_CALLS}, key=str.casefold))
            raise node.error(f"add {node.head}() of the data to the table, or use one of {known}")
        return Apply(node.head, self.arguments(node, *parameters), node.label)

    def arguments(self, node: Node, *parameters: str) -> tuple[Expression, ...]:
        given = node.match(*parameters)
        if len(given) < len(parameters):
            raise node.error(f"write {node.head}({', '.join(parameters)})")
        return tuple(self.read(given[name]) for name in parameters)

    def as_number(self, node: Node) -> Expression:
        (x,) = self.arguments(node, "x")
        if kind_of(x) != "text":
            return Apply(node.head, (x,), node.label)
        if not (isinstance(x, Apply) and x.function in ("cut", "factor with levels")):
            raise node.error("to number a factor's levels, list them: factor(x, levels=c(...))")
        return Apply("position of level", (x,), node.label)

    def between(self, node: Node) -> Expression:
        x, left, right = (_ordered(node, a) for a in self.arguments(node, "x", "left", "right"))
        ends = Apply(">=", (x, left), node.label), Apply("<=", (x, right), node.label)
        return Apply("&", ends, node.label)

    def complete_cases(self, node: Node) -> Expression:
        if node.named() or not node.arguments:
            raise node.error("list the columns, as in complete.cases(age, bmi)")
        return Apply(node.head, tuple(map(self.read, node.arguments)), node.label)

    def find_interval(self, node: Node) -> Expression:
        given = node.match("x", "vec")
        breaks = constants.numbers(given["vec"]) if "vec" in given else []
        if not breaks or breaks != sorted(breaks):
            raise node.error("give rising breaks, as in findInterval(x, c(30, 60))")
        return Apply(node.head, (self.read(given["x"]),), node.label, (tuple(breaks),))

    def identity(self, node: Node) -> Expression:
        x = self.read(node.match("x")["x"])
        if isinstance(x, Apply) and kind_of(x) in ("logical", "text", "either"):
            return replace(x, label=node.label)
        return Apply("I", (x,), node.label)

    def log(self, node: Node) -> Expression:
        given = node.match("x", "base")
        logs = [Apply("log", (self.read(given[name]),), node.label) for name in sorted(given)[::-1]]
        return logs[0] if len(logs) == 1 else Apply("/", tuple(logs), node.label)

    def round(self, node: Node) -> Expression:
        given = node.match("x", "digits")
        digits = (
            constants.whole_number(given["digits"], "digits", -15, 15) if given.get("digits") else 0
        )
        return Apply("round", (self.read(given["x"]), Constant(float(digits), "")), node.label)

    def extreme(self, node: Node) -> Expression:
        skips_gaps = constants.flag(node.named("na.rm").get("na.rm"), False)
        if not node.positional:
            raise node.error(f"write {node.head}(x, z)")
        function = node.head + " of those present" * skips_gaps
        return Apply(function, tuple(map(self.read, node.positional)), node.label)

    def ifelse(self, node: Node) -> Expression:
        test, yes, no = self.arguments(node, "test", "yes", "no")
        _check_kind(node, test, "logical")
        return Apply("ifelse", (test, yes, no), node.label)

    def factor(self, node: Node) -> Expression:
        if node.head == "C" and len(node.arguments) > 1:
            raise node.error("choose the reference with relevel(), or give --contrast")
        given = node.match("x", *(["levels", "labels"] if node.head == "factor" else []))
        x = as_factor(self.read(given["x"]), node.label)
        if "levels" not in given:
            if "labels" in given:
                raise node.error("give levels= too, to say which level each label names")
            return x
        levels, labels = (
            _levels(given.get(name, given["levels"])) for name in ("levels", "labels")
        )
        if len(set(map(level_key, levels))) < len(levels) or len(labels) != len(levels):
            raise node.error("the levels must all differ, and each have one label")
        return Apply("factor with levels", (x,), node.label, (levels, labels))

    def relevel(self, node: Node) -> Expression:
        given = node.match("x", "ref")
        match constants.values(given["ref"]) if "ref" in given else []:
            case [str(name)]:
                reference: str | int = level_name(name)
            case [float(position)] if position >= 1 and position.is_integer():
                reference = int(position)
            case _:
                raise node.error('name the reference level in quotation marks, as in ref="placebo"')
        x = as_factor(self.read(given["x"]), given["x"].label)
        return Apply("relevel", (x,), node.label, (reference,))

    def cut(self, node: Node) -> Expression:
        given = node.match("x", "breaks", "labels", "include.lowest", "right", "dig.lab")
        breaks = sorted(constants.numbers(given["breaks"])) if "breaks" in given else []
        if len(breaks) < 2 or len(set(breaks)) < len(breaks):
            raise node.error("give two or more different breaks, as in breaks=c(0, 30, 60, Inf)")
        right = constants.flag(given.get("right"), True)
        closed = constants.flag(given.get("include.lowest"), False)
        digits = (
            constants.whole_number(given["dig.lab"], "dig.lab", 1, 17) if "dig.lab" in given else 3
        )
        labels = _intervals(breaks, right, closed, digits)
        is_numbered = "labels" in given and given["labels"].is_word("FALSE", "F")
        if "labels" in given and not is_numbered:
            labels = _levels(given["labels"])
            if len(labels) != len(breaks) - 1:
                raise given["labels"].error(
                    "give one label for each interval, or leave labels= out"
                )
        options = tuple(breaks), right, closed, labels
        factor = Apply("cut", (self.read(given["x"]),), node.label, options)
        return Apply("position of level", (factor,), node.label) if is_numbered else factor


_CALLS: dict[str, Callable[[_Reader, Node], Expression]] = {
    "I": _Reader.identity,
    "log": _Reader.log,
    "round": _Reader.round,
    "pmin": _Reader.extreme,
    "pmax": _Reader.extreme,
    "ifelse": _Reader.ifelse,
    "if_else": _Reader.ifelse,
    "between": _Reader.between,
    "complete.cases": _Reader.complete_cases,
    "findInterval": _Reader.find_interval,
    "as.numeric": _Reader.as_number,
    "as.integer": _Reader.as_number,
    "droplevels": _Reader.factor,
    "C": _Reader.factor,
    "factor": _Reader.factor,
    "as.factor": _Reader.factor,
    "relevel": _Reader.relevel,
    "cut": _Reader.cut,
}


def _ordered(node: Node, side: Expression) -> Expression:
    """Tables give a date as its days since 1970. Other text has no order that sites would share."""
    if kind_of(side) != "text":
        return side
    try:
        days = date.fromisoformat(str(getattr(side, "value", ""))) - date(1970, 1, 1)
    except ValueError:
        raise node.error(
            'only numbers and dates such as "2020-01-31" have an order. For text, use %in%'
        ) from None
    return Constant(float(days.days), node.label)


def _levels(node: Node) -> tuple[str, ...]:
    found = constants.values(node)
    if not found or None in found:
        raise node.error("give the names of the levels, without NA")
    return tuple(map(_level, found))


def _level(value: constants.Value) -> str:
    return level_name(value) if isinstance(value, str | float) else str(value).upper()


def _intervals(breaks: list[float], right: bool, closed: bool, digits: int) -> tuple[str, ...]:
    """R's names, such as (30,45], with more digits if that is what tells the breaks apart."""
    spellings = (
        [f"{each + 0.0:.{d}g}".replace("inf", "Inf") for each in breaks] for d in range(digits, 18)
    )
    ends = next(each for each in spellings if len(set(each)) == len(breaks))
    names = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(ends)]
    if closed:
        end = 0 if right else -1
        names[end] = f"[{names[end][1:-1]}]"
    return tuple(names)
