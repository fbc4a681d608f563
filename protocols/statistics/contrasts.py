"""A contrast: a sum of coefficients with weights, such as `arm[b] - arm[c]` or `10*age`."""

import re
from collections.abc import Sequence

import numpy as np

from hushfit.actors.errors import BadInput
from hushfit.protocols.statistics import constants, syntax
from hushfit.protocols.statistics.syntax import MAX_CHARACTERS, MAX_OPERATIONS, Node
from hushfit.protocols.statistics.table import Numbers


def linear_combination(text: str, names: Sequence[str]) -> Numbers:
    """The weight of each coefficient. Names are written as the results print them."""
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    pattern = rf"`[^`]*`|(?<![\w.])(?P<name>{longest_first})(?![\w.\[:])"
    quoted = re.sub(
        pattern, lambda m: f"`{m[0]}`" if m["name"] else m[0], text[: MAX_CHARACTERS + 1]
    )
    try:
        tree = syntax.read(quoted, "contrast")
    except BadInput as error:
        raise BadInput(
            f"{error}. {_choices(names)}" if "[" not in text else _unknown(text, names)
        ) from None
    if sum(node.kind == "operator" for node in tree.walk()) > MAX_OPERATIONS:
        raise tree.error(f"a contrast may have at most {MAX_OPERATIONS} operations")
    with np.errstate(all="ignore"):
        weights = _weights(tree, list(names))
    if not np.isfinite(weights).all() or not weights.any():
        raise tree.error("its weights must be finite, and not all 0")
    return weights


def _weights(node: Node, names: list[str]) -> Numbers:
    if node.kind in ("name", "quoted", "call"):
        if node.head not in names or node.kind == "call":
            raise BadInput(_unknown(node.label.replace("`", ""), names))
        return np.eye(1, len(names), names.index(node.head)).ravel()
    match node.head, node.arguments:
        case "(" | "+" | "-", (only,):
            return _weights(only, names) * (-1 if node.head == "-" else 1)
        case "+" | "-", (left, right):
            return _weights(left, names) + _weights(right, names) * (-1 if node.head == "-" else 1)
        case "*", (left, right) if _is_constant(left):
            return constants.number(left) * _weights(right, names)
        case "*" | "/", (left, right) if _is_constant(right):
            operation = np.multiply if node.head == "*" else np.divide
            return np.asarray(operation(_weights(left, names), constants.number(right)))
    raise node.error(
        "a contrast adds up coefficients, each times a number, as in 10*age - sex[male]"
    )


def _is_constant(node: Node) -> bool:
    return not any(each.kind == "quoted" for each in node.walk())


def _unknown(text: str, names: Sequence[str]) -> str:
    return f"the contrast {text[:80]!r} names no coefficient, or misspells one. {_choices(names)}"


def _choices(names: Sequence[str]) -> str:
    return "The coefficients are " + ", ".join(names[:40]) + ", ..." * (len(names) > 40)
