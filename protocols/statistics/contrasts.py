"""A contrast is a sum of coefficients with weights, such as `arm[b] - arm[c]` or `10*age`.

It may also be written as two settings of some columns, such as `age = 70 vs age = 50`.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np

from hushfit.actors.errors import BadInput
from hushfit.protocols.statistics import constants, syntax
from hushfit.protocols.statistics.design import Design
from hushfit.protocols.statistics.encodings import Factor
from hushfit.protocols.statistics.levels import level_name
from hushfit.protocols.statistics.syntax import MAX_CHARACTERS, MAX_OPERATIONS, Node
from hushfit.protocols.statistics.table import Batch, Column, Numbers, Text

_VERSUS = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|(?P<versus>\svs\.?\s)""", re.IGNORECASE)


def weights(text: str, design: Design) -> Numbers:
    """On the design's own basis: the contrast's value is `weights(...) @ model.weights`."""
    marks = [m for m in _VERSUS.finditer(text[: MAX_CHARACTERS + 1]) if m["versus"]]
    if len(marks) != 1 or "=" not in text:
        return np.asarray(_linear_combination(text, design) @ design.to_user_units())
    one, other = (_row(side, design) for side in (text[: marks[0].start()], text[marks[0].end() :]))
    if one.keys() != other.keys():
        raise BadInput(f"the two sides of the contrast {text[:80]!r} must set the same columns")
    found = np.zeros(design.size)
    for block in design.blocks:
        if one.keys() & (columns := block.term.columns):
            if unset := [name for name in columns if name not in one]:
                raise BadInput(
                    f"through {block.label}, the contrast {text[:80]!r} depends on {unset[0]}. "
                    "Set that too, on both sides"
                )
            found[block.span] = (block.rows(one) - block.rows(other))[:, 0]
    if not np.isfinite(found).all() or not found.any():
        raise BadInput(f"the model cannot tell the two sides of the contrast {text[:80]!r} apart")
    return found


def applicable(texts: Sequence[str], designs: Sequence[Design]) -> list[tuple[str, ...]]:
    """For each model, the contrasts that it has the terms for. Each must suit some model."""
    found: list[list[str]] = [[] for _ in designs]
    for text in dict.fromkeys(texts):
        errors = []
        for own, design in zip(found, designs, strict=True):
            try:
                weights(text, design)
                own.append(text)
            except BadInput as error:
                errors.append((design.size, str(error)))
        if len(errors) == len(designs):
            raise BadInput(max(errors)[1])
    return list(map(tuple, found))


def _row(text: str, design: Design) -> Batch:
    """A table of one row, from `age = 70, sex = "male"`."""
    call, kinds = syntax.read(f"at({text})", "contrast"), design.column_needs()
    if not call.calls("at") or not all(call.names) or len(set(call.names)) != len(call.names):
        raise call.error('set each column once, as in age = 70, sex = "male"')
    row: dict[str, Column] = {}
    for name, node in zip(call.names, call.arguments, strict=True):
        if name not in kinds:
            raise node.error(f"the model has no column {name}. It has {', '.join(kinds)}")
        if node.kind == "text" and kinds[name] != "number":
            row[name] = Text(np.zeros(1, np.int32), (node.head,))
        elif kinds[name] == "text":
            level = node.head if node.kind == "name" else level_name(constants.number(node))
            row[name] = Text(np.zeros(1, np.int32), (level,))
        else:
            row[name] = np.array([constants.number(node)])
    return row


def _linear_combination(text: str, design: Design) -> Numbers:
    """The weight of each coefficient. As in multcomp, the text may end in `= 0`."""
    names, places = design.names, _places(design)
    longest_first = "|".join(map(re.escape, sorted(places, key=len, reverse=True)))
    pattern = rf"`[^`]*`|(?<![\w.])(?P<name>{longest_first})(?![\w.\[:])"
    bare = _unspaced(text[: MAX_CHARACTERS + 1])
    quoted = re.sub(pattern, lambda m: f"`{m[0]}`" if m["name"] else m[0], bare)
    quoted = re.sub(r"==?0$", "", quoted)
    try:
        tree = syntax.read(quoted, "contrast")
    except BadInput as error:
        raise BadInput(
            f"{error}. {_choices(names)}" if "[" not in text else _unknown(text, names)
        ) from None
    if sum(node.kind == "operator" for node in tree.walk()) > MAX_OPERATIONS:
        raise tree.error(f"a contrast may have at most {MAX_OPERATIONS} operations")
    with np.errstate(all="ignore"):
        weights = _weights(tree, places, names)
    if not np.isfinite(weights).all() or not weights.any():
        raise tree.error("its weights must be finite, and not all 0")
    return weights


def _places(design: Design) -> dict[str, int]:
    """Of each coefficient, by its name here or in R. A reference level's lies past the end."""
    places = {name: place for place, name in enumerate(design.names)}
    for variable in design.parsed.variables:
        if isinstance(factor := design.encodings.get(variable.label), Factor):
            places.setdefault(f"{variable.label}[{factor.levels[0]}]", design.size)
    in_r = [(re.sub(r"\[(.*?)](?=:|$)", r"\1", name), place) for name, place in places.items()]
    times = Counter(name for name, _ in in_r)
    clear = [(name, place) for name, place in in_r if times[name] == 1]
    return {_unspaced(name): place for name, place in [*clear, *places.items()]}


def _unspaced(text: str) -> str:
    return "".join(text.split())


def _weights(node: Node, places: dict[str, int], names: Sequence[str]) -> Numbers:
    of = partial(_weights, places=places, names=names)
    if node.kind in ("name", "quoted", "call"):
        if node.head not in places or node.kind == "call":
            raise BadInput(_unknown(node.label.replace("`", ""), names))
        return np.eye(1, len(names), places[node.head]).ravel()
    match node.head, node.arguments:
        case "(" | "+" | "-", (only,):
            return of(only) * (-1 if node.head == "-" else 1)
        case "+" | "-", (left, right):
            return of(left) + of(right) * (-1 if node.head == "-" else 1)
        case "*", (left, right) if _is_constant(left):
            return constants.number(left) * of(right)
        case "*" | "/", (left, right) if _is_constant(right):
            operation = np.multiply if node.head == "*" else np.divide
            return np.asarray(operation(of(left), constants.number(right)))
    raise node.error(
        "a contrast adds up coefficients, each times a number, as in 10*age - sex[male]"
    )


def _is_constant(node: Node) -> bool:
    return not any(each.kind == "quoted" for each in node.walk())


def _unknown(text: str, names: Sequence[str]) -> str:
    return f"the contrast {text[:80]!r} names no coefficient, or misspells one. {_choices(names)}"


def _choices(names: Sequence[str]) -> str:
    return "The coefficients are " + ", ".join(names[:40]) + ", ..." * (len(names) > 40)
