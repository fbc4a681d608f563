"""Which call in a formula makes which kind of term."""

from hushfit.protocols.statistics import constants
from hushfit.protocols.statistics.syntax import Node
from hushfit.protocols.statistics.terms import (
    cyclic,
    polynomial,
    random_effect,
    regression_spline,
    smooth,
    tensor,
)
from hushfit.protocols.statistics.terms.base import TermType

TERM_TYPES: dict[tuple[str, str], type[TermType]] = {
    ("poly", ""): polynomial.Poly,
    ("scale", ""): polynomial.Scale,
    ("bs", ""): regression_spline.CubicSpline,
    ("ns", ""): regression_spline.NaturalSpline,
    ("truncated_power", ""): regression_spline.TruncatedPower,
    ("s", ""): smooth.Smooth,
    ("s", "cr"): smooth.Smooth,
    ("s", "tp"): smooth.Smooth,
    ("s", "cc"): cyclic.Cyclic,
    ("s", "re"): random_effect.RandomEffect,
    ("te", ""): tensor.Margin,
    ("te", "cr"): tensor.Margin,
    ("te", "tp"): tensor.Margin,
}
"""By the function's name and its argument `bs`, the basis."""


def term_type(call: Node) -> type[TermType] | None:
    """None if this is a column or an ordinary expression."""
    if call.kind != "call" or (call.head, "") not in TERM_TYPES:
        return None
    basis = dict(zip(call.names, call.arguments, strict=True)).get("bs")
    if basis is None:
        return TERM_TYPES[call.head, ""]
    kinds = {TERM_TYPES.get((call.head, str(name))) for name in constants.values(basis)}
    if len(kinds) != 1 or None in kinds:
        known = [f'bs="{name}"' for function, name in TERM_TYPES if function == call.head and name]
        raise basis.error(f"{call.head}() takes {', '.join(known) or 'no bs='}")
    return kinds.pop()
