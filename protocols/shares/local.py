"""The half of `Shared` that needs no messages: shapes, sums, and public constants."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from hushfit.actors import Party
from hushfit.protocols.blocks.ring import Ring, Shape, Words
from hushfit.protocols.crypto import longs
from hushfit.protocols.crypto.longs import Longs

HEADROOM = 16  # bits that a fresh value has for sums and small multiples
SHORT, SHORT_RING = 256, 256  # so few values get at least so many bits, which costs next to nothing


def width_for(bound: float, point: int) -> int:
    """Bits for any such value, with a sign and a spare one."""
    return math.ceil(math.ldexp(bound, point)).bit_length() + 2


def roomy(width: int, size: int = SHORT + 1) -> int:
    """A ring for so many values of this width."""
    bits = width + HEADROOM if size > SHORT else max(width + 4 * HEADROOM, SHORT_RING)
    return longs.WORD * longs.count_for(bits)


@dataclass(frozen=True, eq=False)
class Local:
    me: Party = field(repr=False)
    words: Longs = field(repr=False)
    """This party's shares of the values times 2^point, modulo 2^ring."""
    ring: int
    point: int
    bound: float
    """No value is larger in size."""
    holder: int | None = None
    """The party that knows the values, if one does. The other's shares are then zero."""

    __array_ufunc__ = None  # so that numpy leaves `array + shared` to this class

    def __post_init__(self) -> None:
        if self.width > self.ring:
            raise OverflowError(
                f"values up to {self.bound:.3g} with {self.point} bits after the point do not fit "
                f"a ring of {self.ring} bits. Make room with `await x.widen(factor)`, multiply "
                "with `await x.times(y)`, or promise less with `x.within(bound)`"
            )

    @classmethod
    def input(
        cls,
        me: Party,
        holder: int,
        values: ArrayLike | None,
        shape: Shape,
        *,
        bound: float,
        point: int,
    ) -> Self:
        """One party's private values. What the other passes is not looked at."""
        ring = roomy(width_for(bound, point))
        if me.index != holder:
            nothing = np.broadcast_to(np.uint64(0), (longs.count_for(ring), *shape))
            return cls(me, nothing, ring, point, bound, holder)
        return cls(me, encode(values, shape, bound, point, ring), ring, point, bound, holder)

    @classmethod
    def sum_of(cls, me: Party, values: ArrayLike, *, bound: float, point: int) -> Self:
        """The sum of both parties' values, each of which is within the bound."""
        ring = roomy(width_for(2 * bound, point), np.size(values))
        return cls(me, encode(values, np.shape(values), bound, point, ring), ring, point, 2 * bound)

    @classmethod
    def constant(cls, me: Party, values: ArrayLike, *, point: int, holder: int = 0) -> Self:
        bound = float(np.max(np.abs(values), initial=0))
        return cls.input(me, holder, values, np.shape(values), bound=bound, point=point)

    @classmethod
    def from_words(cls, me: Party, shares: Words, ring: int, *, bound: float, point: int) -> Self:
        """From the shares that the protocols of `blocks/` use."""
        return cls(me, longs.from_integers(shares, ring), ring, point, bound)

    def to_words(self, ring: Ring | None = None) -> Words:
        """This party's shares as those protocols take them, in this ring or a smaller one."""
        bits = ring.bits if ring else self.ring
        words = longs.resize(self.words, bits, is_signed=True)
        return Ring(bits).reduce(
            words[0, ...] if len(words) == 1 else longs.to_integers(words, bits)
        )

    @property
    def width(self) -> int:
        return width_for(self.bound, self.point)

    @property
    def shape(self) -> Shape:
        return self.words.shape[1:]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Self]:
        return (self[index] for index in range(len(self)))

    def __bool__(self) -> bool:
        raise TypeError("a shared value cannot steer the code. Use `select`, or open it")

    def on(self, me: Party) -> Self:
        """The same values, for use in a branch of `me.each` or `me.together`."""
        return replace(self, me=me)

    def within(self, bound: float) -> Self:
        """A promise that no value is larger. If it is broken, what follows is noise."""
        return self._like(self.words, self.ring, self.point, bound)

    def rearranged(self, move: Callable[[Words], Words]) -> Self:
        """Apply a numpy function that only moves, repeats or drops entries, or fills in zeros."""
        moved = [np.asarray(move(self.words[place, ...])) for place in range(len(self.words))]
        return replace(self, words=moved[0][None] if len(moved) == 1 else np.stack(moved))

    def __getitem__(self, index: Any) -> Self:
        return self.rearranged(lambda x: x[index])

    def reshape(self, *shape: int) -> Self:
        return self.rearranged(lambda x: x.reshape(shape))

    @property
    def T(self) -> Self:
        """The last two axes swapped, so that a stack of matrices stays one."""
        return replace(self, words=self.words.swapaxes(-1, -2)) if len(self.shape) > 1 else self

    def diagonal(self) -> Self:
        return self.rearranged(lambda x: np.diagonal(x, axis1=-2, axis2=-1))

    def sum(self, axis: int | None = None) -> Self:
        if axis is None:
            return self.reshape(self.size).sum(0)
        bound = self.bound * self.shape[axis]
        x = self._with_room(width_for(bound, self.point))
        return x._like(longs.total(x.words, 1 + axis % len(self.shape)), x.ring, x.point, bound)

    def __neg__(self) -> Self:
        return replace(self, words=longs.negate(self.words))

    def __add__(self, other: Self | ArrayLike) -> Self:
        if not isinstance(other, Local):
            return self + self.constant(self.me, other, point=self.point, holder=self.holder or 0)
        bound = self.bound + other.bound
        x, y = self.aligned([self, other], bound)
        words = longs.add(*same_dimensions(x.words, y.words))
        return type(self)(self.me, words, x.ring, x.point, bound, x.holder)

    def __radd__(self, other: ArrayLike) -> Self:
        return self + other

    def __sub__(self, other: Self | ArrayLike) -> Self:
        return -(-self + other)

    def __rsub__(self, other: ArrayLike) -> Self:
        return -self + other

    def scaled(self, exponent: int) -> Self:
        """The values times 2^exponent. Only the point moves."""
        return replace(self, point=self.point - exponent, bound=math.ldexp(self.bound, exponent))

    def refined(self, point: int) -> Self:
        """The same values, with more bits after the point."""
        extra = point - self.point
        if not extra:
            return self
        words = longs.resize(self.words, self.ring + extra, is_signed=True)
        return self._like(longs.shift_left(words, extra), self.ring + extra, point, self.bound)

    @classmethod
    def aligned(cls, parts: Sequence[Any], bound: float) -> list[Self]:
        """With one point, ring and holder. A private or empty value takes on any ring."""
        point, holders = max(x.point for x in parts), {x.holder for x in parts if x.size}
        refined = [x.refined(point) for x in parts]
        rings = [x.ring for x in refined if x.holder is None and x.size]
        ring = min(rings, default=roomy(width_for(bound, point), max(x.size for x in parts)))
        holder = holders.pop() if len(holders) == 1 else None
        return [
            cls(x.me, longs.resize(x.words, ring, is_signed=True), ring, point, bound, holder)
            for x in refined
        ]

    def _with_room(self, width: int) -> Self:
        if self.holder is None or width <= self.ring:
            return self
        ring = roomy(width)
        return replace(self, words=longs.resize(self.words, ring, is_signed=True), ring=ring)

    def _like(self, words: Longs, ring: int, point: int, bound: float) -> Self:
        if self.holder is not None:
            ring = max(ring, width_for(bound, point))
            words = longs.resize(words, ring, is_signed=True)
        return type(self)(self.me, words, ring, point, bound, self.holder)


def encode(values: ArrayLike | None, shape: Shape, bound: float, point: int, ring: int) -> Longs:
    numbers = np.asarray(values, np.float64)
    if numbers.shape != tuple(shape):
        raise ValueError(f"an input has the shape {numbers.shape}, not {tuple(shape)}")
    if not np.all(np.abs(numbers) <= bound):
        raise OverflowError(f"an input is missing, or beyond its bound of {bound:.3g}")
    return longs.from_floats(numbers, point, ring)


def same_dimensions(*arrays: Longs) -> list[Longs]:
    """Ready for numpy's broadcasting, which would otherwise misplace the axis of the words."""
    most = max(x.ndim for x in arrays)
    return [x.reshape(len(x), *[1] * (most - x.ndim), *x.shape[1:]) for x in arrays]


def exactly(values: ArrayLike, bits: int) -> tuple[Longs, int, float]:
    """A public factor to so many bits, or fewer if it has no more: its words, point and bound."""
    numbers = np.asarray(values, np.float64)
    point = bits - math.frexp(np.max(np.abs(numbers), initial=0))[1]
    whole = np.rint(np.ldexp(numbers, point)).astype(np.int64)
    common = int(np.bitwise_or.reduce(whole, axis=None)) or 1 << bits
    unused = (common & -common).bit_length() - 1
    bound = math.ldexp(np.max(np.abs(whole), initial=0), -point)
    return np.asarray(whole >> unused).view(np.uint64)[None], point - unused, bound
