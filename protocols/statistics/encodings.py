"""What fixes a variable's columns in a basis. An encoding holds declared values only."""

import math
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

import msgspec
import numpy as np
from numpy.typing import NDArray

from hushfit.actors.errors import BadInput
from hushfit.protocols.statistics.expressions import Apply, Expression, evaluate, value
from hushfit.protocols.statistics.levels import NUMERAL, as_text, dictionary_order
from hushfit.protocols.statistics.spelling import level_key
from hushfit.protocols.statistics.splines import SplineBasis
from hushfit.protocols.statistics.table import Batch, Text

MAX_KNOTS = 100


class Numeric(msgspec.Struct, frozen=True, tag="numeric"):
    """Any centre and scale give the same fit. The mean and standard deviation condition it best."""

    centre: float
    scale: float
    span: tuple[float, float] | None = None
    """Two declared values among the data, between which most rows lie."""
    two_valued: bool = False
    """Then `span` holds both values."""

    def bounds(self, n: int) -> tuple[float, float]:
        """No n values with this mean and standard deviation reach these (Samuelson 1968)."""
        return self.centre - self.scale * math.sqrt(n), self.centre + self.scale * math.sqrt(n)

    def is_sound(self) -> bool:
        return _are_finite(self.centre, self.scale, *self.span or ()) and self.scale >= 0


class Factor(msgspec.Struct, frozen=True, tag="factor"):
    """The first level is the reference."""

    levels: tuple[str, ...]

    def codes(self, expression: Expression, batch: Batch) -> NDArray[np.intp]:
        """Each row's position in `levels`, or -1 if it is missing."""
        text = as_levels(expression, batch)
        codes = _positions(self.levels, text.levels).take(text.codes)
        if (codes == -2).any():
            level = text.levels[text.codes[codes.argmin()]]
            raise BadInput(f"{expression.label} has the level {level!r}, which the fit never saw")
        return codes

    def is_sound(self) -> bool:
        return len(set(self.levels)) == len(self.levels) > 0


class Polynomial(msgspec.Struct, frozen=True, tag="polynomial"):
    centre: float
    scale: float
    weights: tuple[tuple[float, ...], ...]
    """Each column's weights on 1, z, z² and so on, where z = (x - centre) / scale."""
    unit: float = 1.0
    """A column as it is reported is this many times the one computed."""
    span: tuple[float, float] | None = None

    def is_sound(self) -> bool:
        return (
            all(len(row) == len(self.weights) + 1 and _are_finite(*row) for row in self.weights)
            and _are_finite(self.centre, self.scale, self.unit, *self.span or ())
            and min(self.scale, self.unit, len(self.weights)) > 0
        )


class Spline(msgspec.Struct, frozen=True, tag="spline"):
    centre: float
    scale: float
    knots: tuple[float, ...]
    """Rising. The first and last of a natural spline are its boundary knots."""
    natural: bool
    extent: tuple[float, ...] = ()
    """Two values between which nearly all the fitted rows lie, if any were opened."""
    means: tuple[float, ...] = ()
    """What is taken from each basis function of a centred smooth."""
    limits: tuple[float, float] | None = None
    """The curve is level beyond these."""
    anchors: tuple[float, ...] = ()
    """Ends so far beyond a cubic spline's knots that its basis must allow for them."""

    @property
    def interior_knots(self) -> tuple[float, ...]:
        return self.knots[1:-1] if self.natural else self.knots

    @property
    def basis(self) -> SplineBasis:
        return _basis(
            self.knots, self.natural, self.centre, self.scale or 1.0, self.limits, self.anchors
        )

    def on(self, knots: Iterable[float]) -> "Spline":
        """With other knots. Its means follow by interpolation, which is exact for fewer knots."""
        kept = tuple(knots)
        other = msgspec.structs.replace(self, knots=kept, anchors=self.anchors if kept else ())
        if not self.means:
            return other
        shares = np.array([1 - sum(self.means), *self.means])
        means = other.basis(np.array(self.knots)) @ shares
        return msgspec.structs.replace(other, means=tuple(means.tolist()))

    def _is_beyond_knots(self, x: float) -> bool:
        knots = () if self.natural else self.knots
        return bool(knots) and math.isfinite(x) and not knots[0] <= x <= knots[-1]

    def is_sound(self) -> bool:
        return (
            _are_finite(self.centre, self.scale, *self.knots, *self.extent, *self.means)
            and (self.limits is None or self.limits[0] < self.limits[1])
            and all(self._is_beyond_knots(anchor) for anchor in self.anchors)
            and self.scale > 0
            and len(self.knots) <= MAX_KNOTS + 2
            and len(self.extent) in (0, 2)
            and all(low < high for low, high in pairwise(self.knots))
        )


Encoding = Numeric | Factor | Polynomial | Spline

_basis = lru_cache(maxsize=256)(SplineBasis)


@lru_cache(maxsize=16)
def _positions(levels: tuple[str, ...], names: tuple[str, ...]) -> NDArray[np.intp]:
    """Of each name among the levels, or -2. The last entry is for a missing value."""
    exact = {level: index for index, level in enumerate(levels)}
    alike = {level_key(level): index for level, index in exact.items()}
    return np.array([*(exact.get(name, alike.get(level_key(name), -2)) for name in names), -1])


def _are_finite(*numbers: float) -> bool:
    return all(map(math.isfinite, numbers))


def is_discrete(encoding: Encoding) -> bool:
    return isinstance(encoding, Factor) or (isinstance(encoding, Numeric) and encoding.two_valued)


def level_count(discrete: Encoding) -> int:
    return len(discrete.levels) if isinstance(discrete, Factor) else 2


def level_codes(discrete: Encoding, expression: Expression, batch: Batch) -> NDArray[np.intp]:
    if isinstance(discrete, Factor):
        return discrete.codes(expression, batch)
    return (evaluate(expression, batch) > discrete.centre).astype(np.intp)


def as_levels(expression: Expression, batch: Batch) -> Text:
    """An expression's values as a factor, whose names may repeat."""
    return as_text(value(expression, batch))


def factor_of(expression: Expression, levels: Iterable[str], declared: bool = False) -> Factor:
    """The levels that occur, in R's order. If `declared`, they come in the order of the table."""
    match expression:
        case Apply("factor", (inner,)):
            return factor_of(inner, levels, declared)
        case Apply("cut" | "factor with levels", options=(*_, in_order)):
            places = {level_key(name): i for i, name in enumerate(dict.fromkeys(in_order))}
            ranked = sorted((places.get(level_key(name), -1), name) for name in set(levels))
            return Factor(tuple(name for _, name in ranked))
        case Apply("relevel", (inner,), options=(reference,)):
            names = factor_of(inner, levels, declared).levels
            if isinstance(reference, int):  # a position, as in R
                first = list(names[reference - 1 : reference])
            else:
                first = [name for name in names if level_key(name) == level_key(reference)]
            if not first:
                listed = ", ".join(map(repr, names[:12]))
                raise BadInput(f"{expression.label}: no row has that level. Choose from {listed}")
            return Factor(tuple(dict.fromkeys([first[0], *names])))
    return Factor(tuple(dict.fromkeys(levels)) if declared else sorted_levels(levels))


def sorted_levels(levels: Iterable[str]) -> tuple[str, ...]:
    """As R sorts them in English: by value if every level is a number, or else as a dictionary."""
    names = sorted(set(levels), key=dictionary_order)
    if all(NUMERAL.fullmatch(name) for name in names):
        names.sort(key=float)
    return tuple(names)
