"""The constant arguments of a call, such as knots, breaks and levels."""

import math

import numpy as np

from hushfit.protocols.statistics.functions import ARITHMETIC, OF_ONE_NUMBER
from hushfit.protocols.statistics.syntax import MAX_OPERATIONS, Node

MAX_VALUES = 1024

Value = float | bool | str | None

WORDS: dict[str, Value] = {"pi": math.pi, "Inf": math.inf, "TRUE": True, "FALSE": False, "NA": None}
_IN_OPTIONS = WORDS | {"T": True, "F": False, "True": True, "False": False}


def values(node: Node, depth: int = 0) -> list[Value]:
    """A constant vector: `c(1, 2)`, `[1, 2]`, `1:5`, `seq(0, 10, by=2)`, `2*pi` or `"text"`."""
    if depth > MAX_OPERATIONS:
        raise node.error(f"a term may have at most {MAX_OPERATIONS} operations")
    if node.kind == "number":
        return [numeral(node)]
    if node.kind == "text":
        return [node.head]
    if node.is_word(*_IN_OPTIONS):
        return [_IN_OPTIONS[node.head]]
    if node.calls("c") or node.head == "(":
        found: list[Value] = []
        for argument in node.arguments:
            found += values(argument, depth + 1)
            _check_length(node, len(found))
        return found
    return [*_computed(node, depth + 1)]


def _computed(node: Node, depth: int) -> list[float]:
    if node.calls("seq"):
        return _sequence(node, node.match("from", "to", "by", "length.out"), depth)
    if node.kind == "operator" and node.head == ":":
        return _sequence(node, dict(zip(("from", "to"), node.arguments, strict=True)), depth)
    is_function = node.calls(*OF_ONE_NUMBER) and len(node.arguments) == 1
    if not is_function and not (node.kind == "operator" and node.head in ARITHMETIC):
        raise node.error('write the values out, as in 4, c(25, 40) or "text"')
    inputs = [np.array(numbers(argument, depth)) for argument in node.arguments]
    if len({len(each) for each in inputs} - {1}) > 1:
        raise node.error("these vectors differ in length")
    with np.errstate(all="ignore"):
        if is_function:
            result = OF_ONE_NUMBER[node.head](inputs[0])
        else:
            result = ARITHMETIC[node.head](*[0.0, *inputs][-2:])
    if np.isnan(result).any():
        raise node.error("this is not a number")
    return [float(each) for each in result]


def _sequence(node: Node, arguments: dict[str, Node], depth: int) -> list[float]:
    given = {name: number(argument, depth) for name, argument in arguments.items()}
    if "to" not in given or len(given) > 3:
        raise node.error("write seq(from, to, by=) or seq(from, to, length.out=)")
    start, span = given["from"], given["to"] - given["from"]
    if "length.out" in given:
        count = given["length.out"]
        step = span / max(count - 1, 1)
    else:
        step = given.get("by", math.copysign(1, span))
        count = span / step + 1 + 1e-10 if step else 0
    _check_length(node, count)
    return [start + index * step for index in range(int(count))]


def _check_length(node: Node, count: float) -> None:
    if not 1 <= count < MAX_VALUES + 1:
        raise node.error(f"a vector has from 1 to {MAX_VALUES:,} values")


def numeral(node: Node) -> float:
    if not math.isfinite(float(node.head)):
        raise node.error("expected a finite number")
    return float(node.head)


def numbers(node: Node, depth: int = 0) -> list[float]:
    found = values(node, depth)
    if not found or not all(isinstance(each, float) for each in found):
        raise node.error("expected numbers")
    return [each for each in found if isinstance(each, float)]


def number(node: Node, depth: int = 0) -> float:
    first, *others = numbers(node, depth)
    if others or not math.isfinite(first):
        raise node.error("expected one finite number")
    return first


def whole_number(node: Node, name: str, least: int, most: int) -> int:
    found = number(node)
    if found != int(found) or not least <= found <= most:
        raise node.error(f"{name} must be a whole number from {least} to {most}")
    return int(found)


def flag(node: Node | None, default: bool) -> bool:
    if node is None:
        return default
    match values(node):
        case [bool(truth)]:
            return truth
    raise node.error("expected TRUE or FALSE")
