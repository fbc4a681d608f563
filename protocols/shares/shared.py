"""An array of fixed-point numbers in additive shares. Whatever sends a message is awaited."""

import math
from collections.abc import Awaitable, Sequence
from dataclasses import replace
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from hushfit.actors.release import Release
from hushfit.protocols.blocks.floats import float_opening
from hushfit.protocols.blocks.opening import opening
from hushfit.protocols.blocks.ring import Ring, Words
from hushfit.protocols.crypto import longs
from hushfit.protocols.shares import kernels, products
from hushfit.protocols.shares.local import SHORT, Local, exactly, roomy, width_for
from hushfit.protocols.shares.products import Operand
from hushfit.protocols.statistics.table import Numbers

FLOAT_BITS = 53
FEWEST_CONSTANT_BITS = 24
SPARE_BITS = 4  # of an exact product, for a few additions


class Shared(Local):
    """Its ring, point and bound are public, and travel with it. See docs/shared.md."""

    @overload
    def __mul__(self, other: "Shared") -> Awaitable["Shared"]: ...
    @overload
    def __mul__(self, other: float | Numbers) -> "Shared": ...
    def __mul__(self, other: "Shared | float | Numbers") -> "Awaitable[Shared] | Shared":
        return self.times(other) if isinstance(other, Shared) else self._by_public(other, False)

    def __rmul__(self, other: float | Numbers) -> "Shared":
        return self._by_public(other, False)

    @overload
    def __matmul__(self, other: "Shared") -> Awaitable["Shared"]: ...
    @overload
    def __matmul__(self, other: Numbers) -> "Shared": ...
    def __matmul__(self, other: "Shared | Numbers") -> "Awaitable[Shared] | Shared":
        if isinstance(other, Shared):
            return self.dot(other)
        if other.ndim == 1:
            return self._by_public(other[:, None], True)[..., 0]
        return self._by_public(other, True)

    def __rmatmul__(self, other: Numbers) -> "Shared":
        return (self.T @ other.T).T if other.ndim > 1 else self.T @ other

    def _by_public(self, factor: ArrayLike, is_matrix: bool) -> "Shared":
        words, point, bound = self._factor(factor)
        bound *= self.bound * (self.shape[-1] if is_matrix else 1)
        x = self._with_room(width_for(bound, self.point + point))
        return x._like(products.with_public(x, words, is_matrix), x.ring, x.point + point, bound)

    def _factor(self, values: ArrayLike) -> tuple[longs.Longs, int, float]:
        """A public factor keeps as many bits as these values have."""
        return exactly(values, min(max(self.width, FEWEST_CONSTANT_BITS), FLOAT_BITS))

    async def times(
        self,
        other: "Shared | float | Numbers",
        *,
        point: int | None = None,
        bound: float | None = None,
    ) -> "Shared":
        """Entry by entry, rounded to `point`, or else to the finer of the factors' points.

        A `bound` is a promise, as in `within`. A smaller one makes the product cheaper.
        """
        if not isinstance(other, Shared):
            _, places, largest = self._factor(other)
            product = await self.widen(math.ldexp(largest, places)) * other
            product = product.within(bound or product.bound)
            return await product.round(self.point if point is None else point)
        return await self._product(
            other, products.elementwise, point, bound or self.bound * other.bound
        )

    async def dot(
        self, other: "Shared", *, point: int | None = None, bound: float | None = None
    ) -> "Shared":
        """The matrix product, with the options of `times`. Vectors and stacks are as in numpy."""
        if len(self.shape) == 1:
            product = await self[None].dot(other, point=point, bound=bound)
            return product[..., 0, :] if len(other.shape) > 1 else product[0]
        if len(other.shape) == 1:
            return (await self.dot(other[:, None], point=point, bound=bound))[..., 0]
        if self.shape[-1] != other.shape[-2]:
            raise ValueError(f"the shapes {self.shape} and {other.shape} do not multiply")
        bound = bound or self.bound * other.bound * self.shape[-1]
        return await self._product(other, products.matrix, point, bound)

    async def gram(self, *, point: int | None = None, bound: float | None = None) -> "Shared":
        """x·x' for a vector or a matrix, at half the cost of `dot`."""
        if len(self.shape) == 1:
            return (await self[None].gram(point=point, bound=bound))[0, 0]
        bound = bound or self.bound**2 * self.shape[-1]
        return await self._product(self.T, products.symmetric, point, bound)

    async def _product(
        self, other: "Shared", way: products.Way, point: int | None, bound: float
    ) -> "Shared":
        exact = self.point + other.point
        point = max(self.point, other.point) if point is None else point
        product = await self.exact_product(other, way, bound, point)
        if point >= exact and product.size <= SHORT:
            product = await product._rescaled(roomy(product.ring, product.size), 0, bound)
        return await product.round(point)

    async def exact_product(
        self, other: "Shared", way: products.Way, bound: float, point: int
    ) -> "Shared":
        """With just the room to round it to `point` or, if that drops no bits, for a few sums."""
        exact = self.point + other.point
        ring = width_for(bound + 2.0**-point, exact) + SPARE_BITS * (point >= exact)
        holder = self.holder if self.holder == other.holder else None
        ring = roomy(ring) if holder is not None else ring + -ring % 8
        words = await way(self.me, Operand.of(self), Operand.of(other), ring)
        return Shared(self.me, words, ring, exact, bound, holder)

    async def round(self, point: int) -> "Shared":
        """To the nearest multiple of 2^-point, exactly, whatever the shares are."""
        if point >= self.point:
            return self.refined(point)
        half = 2.0 ** -(point + 1)
        return await (self + half).floor(point, self.bound + half)

    async def floor(self, point: int, bound: float | None = None) -> "Shared":
        if point >= self.point:
            return self.refined(point)
        bound = bound or self.bound + 2.0**-point
        return await self._rescaled(
            roomy(width_for(bound, point), self.size), self.point - point, bound
        )

    async def widen(self, factor: float) -> "Shared":
        """The same values, in a ring with room for them to grow by this factor."""
        return await self._with_room_for(self.bound * factor)

    async def _with_room_for(self, bound: float) -> "Shared":
        if (width := width_for(bound, self.point) + 1) <= self.ring:
            return self
        return await self._rescaled(roomy(width, self.size), 0, self.bound)

    async def plus(self, other: "Shared") -> "Shared":
        """`+`, with room made for it."""
        x, y = [await each._with_room_for(self.bound + other.bound) for each in (self, other)]
        return x + y

    async def total(self, axis: int = -1) -> "Shared":
        """`sum`, with room made before and after it."""
        total = (await self.widen(self.shape[axis])).sum(axis)
        return await total._rescaled(roomy(total.width, total.size), 0, total.bound)

    async def _rescaled(self, into: int, shift: int, bound: float) -> "Shared":
        flat, width = self.words.reshape(len(self.words), self.size), max(self.width, shift + 2)
        if self.holder is not None or not self.size:
            flat = longs.shift_right(longs.resize(flat, max(into, width) + shift + 64, True), shift)
            words = longs.resize(flat, into)
        elif width > self.ring:
            return await (await self._rescaled(roomy(width), 0, self.bound))._rescaled(
                into, shift, bound
            )
        else:
            words = await kernels.rescale(self.me, longs.low(flat, width), width, into, shift)
        words = words.reshape(len(words), *self.shape)
        return Shared(self.me, words, into, self.point - shift, bound, self.holder)

    async def is_negative(self) -> "Shared":
        """Shares of 1 or 0."""
        flat, bits = self.words.reshape(len(self.words), self.size), self.width - 1
        if self.holder is not None or not self.size:
            words = longs.field(flat, bits - 1, 1).astype(np.uint64)
        else:
            words = await kernels.negatives(self.me, longs.low(flat, bits), bits, longs.WORD)
        return Shared(self.me, words.reshape(1, *self.shape), longs.WORD, 0, 1, self.holder)

    def __lt__(self, other: "Shared | ArrayLike") -> Awaitable["Shared"]:
        return (self - other).is_negative()

    def __gt__(self, other: "Shared | ArrayLike") -> Awaitable["Shared"]:
        return (-self + other).is_negative()

    async def __le__(self, other: "Shared | ArrayLike") -> "Shared":
        return (1 - await (self > other)).within(1)

    async def __ge__(self, other: "Shared | ArrayLike") -> "Shared":
        return (1 - await (self < other)).within(1)

    async def any(self, axis: int | None = None) -> "Shared":
        """For values that are 0 or 1."""
        return await (self.sum(axis) > 0)

    async def select(self, chosen: "Shared", otherwise: "Shared | float" = 0) -> "Shared":
        """`chosen` where this is 1, and `otherwise` where it is 0. Each costs two OTs."""
        if self.point:
            raise ValueError("a condition is 0 or 1, with no bits after the point")
        other = otherwise.bound if isinstance(otherwise, Shared) else abs(otherwise)
        gap, condition = -chosen + otherwise, Operand(self.words, self.ring, 1, self.holder)
        words = await products.elementwise(self.me, condition, Operand.of(gap), gap.ring)
        moved = Shared(self.me, words, gap.ring, gap.point, 0)
        return (moved + otherwise).within(max(chosen.bound, other))

    async def clip(self, low: float, high: float) -> "Shared":
        if low <= -self.bound and self.bound <= high:
            return self
        return (await self.between(low, high)).within(max(-low, high))

    async def between(self, low: "Shared | float", high: "Shared | float") -> "Shared":
        """`clip`, for limits that may be shared. Its bound is not narrowed."""
        excess = stack([-self + low, self - high])
        pull = await (await (excess > 0)).select(excess)
        return self + (pull[0] - pull[1]).within(self.bound)

    async def open(self, release: Release, to: int | None = None) -> Numbers:
        """Both parties learn the values, or else only the party `to`, and the other gets NaN.

        Every bit is an output, so round first to what may be known.
        """
        ring, shares = self._opened_shares()
        if to is None:
            values = await release.open(self.me, opening, shares, ring)
        else:
            values = await release.open(self.me, kernels.private_opening, shares, ring, to)
        if values is None:
            return np.full(self.shape, np.nan)
        return np.ldexp(ring.signed(values).astype(np.float64), -self.point).reshape(self.shape)

    async def open_digits(self, release: Release, bits: int, exponents: ArrayLike = 0) -> Numbers:
        """Both learn only the leading bits of each value times 2^(both parties' `exponents`)."""
        ring, shares = self.refined(self.point + bits)._opened_shares()
        places = np.broadcast_to(exponents, self.shape) - (self.point + bits) * self.me.first
        own = shares, np.ravel(places).astype(np.int64)
        fractions, powers = np.frexp(await release.open(self.me, float_opening, own, ring, bits))
        middles = fractions + np.sign(fractions) * 2.0 ** -(bits + 1)
        return np.asarray(np.ldexp(middles, powers)).reshape(self.shape)

    def _opened_shares(self) -> tuple[Ring, Words]:
        ring = Ring(self.width)
        return ring, np.ravel(self.to_words(ring))


def concatenate(parts: Sequence[Shared], axis: int = 0) -> Shared:
    bound = max(x.bound for x in parts)
    aligned = Shared.aligned(parts, bound)
    words = np.concatenate([x.words for x in aligned], axis=axis + (axis >= 0))
    return replace(aligned[0], words=words, bound=bound)


def stack(parts: Sequence[Shared], axis: int = 0) -> Shared:
    def lifted(x: Any) -> Any:
        return np.expand_dims(x, axis)

    return concatenate([x.rearranged(lifted) for x in parts], axis)
