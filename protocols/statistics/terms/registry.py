"""Which call in a formula makes which kind of term."""

from hushfit.protocols.statistics import constants
from hushfit.protocols.statistics.syntax import Node
from hushfit.protocols.statistics.terms import (
    cyclic,
    isotropic,
    polynomial,
    random_effect,
    regression_spline,
    smooth,
    tensor,
)
from hushfit.protocols.statistics.terms.base import TermType

TERM_TYPES: list[tuple[str, tuple[str, ...], type[TermType]]] = [
    ("poly", ("",), polynomial.Poly),
    ("scale", ("",), polynomial.Scale),
    ("bs", ("",), regression_spline.CubicSpline),
    ("ns", ("",), regression_spline.NaturalSpline),
    ("truncated_power", ("",), regression_spline.TruncatedPower),
    ("s", ("", "tp"), isotropic.Isotropic),
    ("s", ("", "cr", "tp"), smooth.Smooth),
    ("s", ("cc",), cyclic.Cyclic),
    ("s", ("re",), random_effect.RandomEffect),
    ("te", ("", "cr", "tp"), tensor.Margin),
    ("ti", ("", "cr", "tp"), tensor.InteractionMargin),
]
"""A function's name, the values of its argument `bs` ("" if it is left out), and the kind."""


def term_type(call: Node) -> type[TermType] | None:
    """None if this is a column or an ordinary expression."""
    entries = [(bases, kind) for name, bases, kind in TERM_TYPES if call.calls(name)]
    if not entries:
        return None
    basis = dict(zip(call.names, call.arguments, strict=True)).get("bs")
    named = set(constants.values(basis)) if basis else {""}
    for bases, kind in entries:
        if named and named <= set(bases) and kind.suits(call):
            return kind
    known = dict.fromkeys(f'bs="{name}"' for bases, _ in entries for name in bases if name)
    raise (basis or call).error(f"{call.head}() takes {', '.join(known) or 'no bs='}")
