"""Functions of shared values.

Roots and reciprocals are garbled circuits: right to the last place, and meant for short arrays.
Smooth functions are polynomials on 64 pieces, which cost a few hundred OTs a value.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

from hushfit.actors import Party
from hushfit.protocols.blocks.chunks import in_chunks
from hushfit.protocols.blocks.ring import WORD32, WORD64, Ring, Words
from hushfit.protocols.blocks.selection import pick
from hushfit.protocols.crypto import longs
from hushfit.protocols.shares.local import roomy, width_for
from hushfit.protocols.shares.powers import Power, in_the_clear, raise_to
from hushfit.protocols.shares.shared import Shared, stack
from hushfit.protocols.statistics.table import Numbers

PIECE_BITS = 6
PIECES = 1 << PIECE_BITS
GUARD_BITS = 2
MOST_CURVE_POINT = 26


async def sqrt(x: Shared) -> Shared:
    """A negative value counts as the smallest positive one."""
    return await _by_circuit(x, Power(x.width - 1, x.point, 0, True, False), math.sqrt(x.bound))


async def reciprocal(x: Shared, smallest: float) -> Shared:
    """Values under `smallest`, rounded down to a power of two, count as that."""
    power = Power(x.width - 1, x.point, least := _least_place(x, smallest, x.point), False, True)
    return await _by_circuit(x, power, 2.0 ** (x.point - least))


async def inverse_root(
    x: Shared, smallest: float, point: int | None = None, bits: int = 50
) -> Shared:
    """1/sqrt(x), likewise, to so many leading bits. x is first cut to a lower `point`, for free."""
    point = x.point if point is None else min(point, x.point)
    least, digits = _least_place(x, smallest, point), min(point, bits) + 3
    power = Power(x.width - 1, point, least, True, True, x.point - point, digits)
    return await _by_circuit(x, power, 2.0 ** -((least - point) // 2))


def _least_place(x: Shared, smallest: float, point: int) -> int:
    least = math.frexp(smallest)[1] - 1 + point
    if not 0 <= least < width_for(x.bound, point) - 2:
        raise ValueError(f"{smallest} is not between a value's last place and its bound")
    return least


async def _by_circuit(x: Shared, power: Power, bound: float) -> Shared:
    point, flat = power.point, x.words.reshape(len(x.words), x.size)
    ring = roomy(width_for(bound, point), x.size)
    if x.holder is None and x.size:
        words = await raise_to(x.me, longs.low(flat, power.bits), power, ring)
    else:
        results = in_the_clear(longs.to_integers(flat, power.bits), power)
        words = longs.from_integers(results * (x.me.index == x.holder), ring)
    return Shared(x.me, words.reshape(len(words), *x.shape), ring, point, bound, x.holder)


@dataclass(frozen=True)
class Curves:
    """Smooth functions on [-reach, reach], which one party tabulates. Beyond, they stay level.

    The other party needs no table, so the two need not agree on a float's last bit.
    """

    tabulate: Callable[[Numbers, slice], Numbers]
    """From points and a run of rows to the values, by [function, point, row]. One row serves for
    all, unless each has functions of its own."""
    count: int
    reach: int  # a power of two
    degree: int
    bound: float
    holder: int = 0

    async def at(self, x: Shared, point: int, tables: Words | None = None) -> Shared:
        """One row for each function, with `point` bits after the point. x is a vector.

        If the holder does not know which row is where, both give shares of each value's `table`.
        """
        index, offset = await self._locate(x)
        fine = point + GUARD_BITS
        coefficients = await self._coefficients(index, point, tables)
        value = coefficients[self.degree]
        for power in reversed(range(self.degree)):
            product = await value.times(offset, point=fine if power else point + 1)
            value = (product + coefficients[power]).within(2 * self.bound)
        return (await value.round(point)).within(self.bound)

    async def _locate(self, x: Shared) -> tuple[Shared, Shared]:
        """Each value's piece, and its place from the middle of that piece, from -1/2 to 1/2."""
        place = (x + self.reach).scaled(PIECE_BITS - self.reach.bit_length())
        index = await place.floor(0)
        offset = (place - index - 0.5).within(0.5)
        if x.bound < self.reach:
            return index, offset
        excess = stack([-index, index - (PIECES - 1)])  # cheaper to compare than the values
        outside = await (excess > 0)
        pulls = [excess, stack([-offset - 0.5, offset - 0.5]).scaled(offset.point)]
        inwards = await outside.select(stack(pulls))
        pull = inwards[:, 0] - inwards[:, 1]
        return index + pull[0], (offset + pull[1].scaled(-offset.point)).within(0.5)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.degree + 1, self.count, PIECES

    def ring(self, point: int) -> Ring:
        if (width := width_for(2 * self.bound, point + GUARD_BITS)) > WORD64.bits:
            raise OverflowError("a function's values need more than 64 bits. Use a lower point")
        return WORD32 if width <= WORD32.bits else WORD64

    def table(self, rows: slice, point: int) -> Words:
        """By [power, function, piece, row]."""
        nodes = chebyshev.chebpts1(self.degree + 1) / 2
        points = (np.arange(PIECES)[:, None] + 0.5 + nodes) * 2 * self.reach / PIECES - self.reach
        values = self.tabulate(points.ravel(), rows).reshape(self.count, PIECES, len(nodes), -1)
        powers = np.tensordot(np.linalg.inv(np.vander(nodes, increasing=True)), values, (1, 2))
        whole = np.rint(np.ldexp(powers, point + GUARD_BITS))
        return self.ring(point).reduce(whole.astype(np.int64))

    async def _coefficients(self, index: Shared, point: int, tables: Words | None) -> Shared:
        ring, shares = self.ring(point), index.words[0] % PIECES

        def turned(rows: slice) -> Words:
            """Each row's pieces start from this party's share of its index."""
            table = self.table(rows, point) if tables is None else tables[..., rows]
            pieces = (np.arange(PIECES)[:, None] + shares[rows].astype(np.intp)) % PIECES
            if table.shape[-1] == 1:
                return np.asarray(table[..., 0].take(pieces, axis=2))
            return np.take_along_axis(table, pieces[None, None], axis=2)

        async def step(me: Party, rows: slice) -> Words:
            async def from_holder(me: Party, holder: int) -> Words:
                table = ring.zeros((*self.shape, rows.stop - rows.start))
                if me.index == holder:
                    table = await me.compute(turned, rows)
                return await pick(me, table, shares[rows], holder, ring)

            holders = [self.holder] if tables is None else [0, 1]
            return np.asarray(sum(await me.each(from_holder, holders)))

        picked = await in_chunks(index.me, step, len(shares), math.prod(self.shape))
        found = Shared.from_words(
            index.me, picked, ring.bits, bound=2 * self.bound, point=point + GUARD_BITS
        )
        return await found.widen(2.0 ** (longs.WORD - 1 - found.width))


def curves(*functions: Callable[[Numbers], Numbers], reach: int, bound: float) -> Curves:
    """The same functions for every row, as quartics."""

    def tabulate(points: Numbers, _: slice) -> Numbers:
        return np.array([function(points) for function in functions])[..., None]

    return Curves(tabulate, len(functions), reach, 4, bound)


async def _everywhere(function: Curves, x: Shared) -> Shared:
    point = min(x.point, MOST_CURVE_POINT)
    return (await function.at(await x.reshape(x.size).round(point), point)).reshape(*x.shape)


async def logistic(x: Shared) -> Shared:
    """1 / (1 + e^-x), to 2e-7."""
    return await _everywhere(curves(lambda x: 1 / (1 + np.exp(-x)), reach=16, bound=1), x)


async def log(x: Shared) -> Shared:
    """To 1e-9, for values from 2^-30 to 2^30. Five roots bring them near 1, so keep x short."""
    root = await x.reshape(x.size).round(70)
    for _ in range(5):
        root = await sqrt(root)
    near_one = Curves(lambda t, _: np.log(1.25 + t)[None, :, None], 1, 1, 6, 2)
    return (await near_one.at(await (root - 1.25).round(40), 40)).scaled(5).reshape(*x.shape)


async def exp(x: Shared) -> Shared:
    """To a relative 1e-6, plus the last place. Values beyond ±16 count as ±16."""
    return await _everywhere(curves(np.exp, reach=16, bound=2.0**24), x)
