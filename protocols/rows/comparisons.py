"""The questions that the judges answer about pooled values, each in the clear and on shares."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, takewhile

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hushfit.protocols.blocks.opening import reveal
from hushfit.protocols.blocks.ring import BIT, Bits
from hushfit.protocols.crypto import longs
from hushfit.protocols.rows.judges import Integers, Question
from hushfit.protocols.shares import Shared, stack
from hushfit.protocols.shares.carries import carry
from hushfit.protocols.statistics.quantiles import STEPS, Bisection, bisect

FEW_WINDOWS = 100
"""With more, it is worth a few rounds to make under a quarter of the comparisons."""


async def _sign_bits(x: Shared) -> Bits:
    """Shares of the signs as bits, which can be opened sooner than `await (x < 0)`."""
    flat, top = x.words.reshape(len(x.words), x.size), max(1, x.width - 2)
    return (longs.field(flat, top, 1) ^ await carry(x.me, flat, top)).reshape(x.shape)


async def _open_signs(x: Shared) -> Bits:
    return await reveal(x.me, await _sign_bits(x), BIT)


async def _open_any(faults: Shared, starts: tuple[int, ...]) -> Bits:
    """For each run of counts, given where it starts: is any above zero?"""
    runs = pairwise([*starts, len(faults)])
    return await _open_signs(-stack([faults[start:stop].sum() for start, stop in runs]))


@dataclass(frozen=True)
class Signs(Question):
    """For each pooled value: is it negative?"""

    def ideal(self, pooled: Integers) -> ArrayLike:
        return pooled < 0

    async def decide(self, pooled: Shared) -> ArrayLike:
        return await _open_signs(pooled)


@dataclass(frozen=True)
class Places(Question):
    """One stage of a search for quantiles: the place that each window reaches.

    The pooled value at [0, window, point] is negative if the point lies below the window, and that
    at [1, window, point] if it lies above.
    """

    def ideal(self, pooled: Integers) -> ArrayLike:
        return bisect(pooled[0] < 0, pooled[1] < 0)

    async def decide(self, pooled: Shared) -> ArrayLike:
        """Several steps' points are compared at once. Only the signs on the way are opened."""
        signs, walk = np.zeros(pooled.shape, np.uint8), Bisection(self.answers)
        ahead = STEPS if self.answers <= FEW_WINDOWS else STEPS // 2
        for step in takewhile(lambda _: walk.open.any(), range(STEPS)):
            if step % ahead == 0:
                windows, points = walk.within(ahead)
                signs[:, windows, points] = await _sign_bits(pooled[:, windows, points])
            windows, points = walk.tried
            too_low, too_high = await reveal(pooled.me, signs[:, windows, points], BIT) == 1
            if (too_low & too_high).any():
                raise pooled.me.blame("an impossible share")
            walk.step(too_low, too_high)
        return walk.places

    def openings(self, answers: Integers) -> Iterator[ArrayLike]:
        walk = Bisection(self.answers)
        while walk.open.any():
            windows, points = walk.tried
            beyond = answers[windows] - 2 * (points + 1)
            yield [beyond > 0, beyond < 0]
            walk.step(beyond > 0, beyond < 0)


@dataclass(frozen=True)
class AnyCrowded(Question):
    """For each group of hash tables: has any table more than `limit` buckets in use?

    The pooled values, by [group, table, bucket], count the sites that use a bucket.
    """

    limit: int

    def ideal(self, pooled: Integers) -> ArrayLike:
        in_use: Integers = (pooled > 0).sum(axis=2)
        return np.asarray(np.any(in_use > self.limit, axis=1))

    async def decide(self, pooled: Shared) -> ArrayLike:
        in_use = (await (pooled > 0)).sum(2)
        return await _open_signs(-(await (in_use > self.limit)).sum(1))


@dataclass(frozen=True)
class AnyThin(Question):
    """For each run of cells: has any too few rows, in all or outside one site?

    Pooled entry [cell, j] counts the sites with more than j rows in the cell, for each j below the
    least number of rows allowed. It does not say which sites.
    """

    starts: tuple[int, ...]
    may_be_empty: NDArray[np.bool_]

    def ideal(self, pooled: Integers) -> ArrayLike:
        least = pooled.shape[1]
        capped = (pooled[:, :, None] > np.arange(self.bound)).sum(axis=1)  # each site's
        total = capped.sum(axis=1)
        outside = total[:, None] - capped
        thin = ((outside > 0) & (outside < least)).any(axis=1)
        thin |= (total < least) & ((total > 0) | ~self.may_be_empty)
        return np.logical_or.reduceat(thin, self.starts)

    async def decide(self, pooled: Shared) -> ArrayLike:
        """Leaving out the largest holder is the hardest test, so it serves for every site."""
        total, least = pooled.sum(1), pooled.shape[1]
        rows = stack([total, total - (await (pooled > 0)).sum(1)]).within(total.bound)
        under = await (stack([rows - least, rows - 1]) < 0)
        few, none = under[0], under[1]
        faults = few[0] - none[0] * self.may_be_empty.astype(float) + few[1] - none[1]
        return await _open_any(faults.within(2), self.starts)


@dataclass(frozen=True)
class AnyUnmet(Question):
    """For each run of rows: is there a place where some site asks, and the offers fall short?

    Pooled entry [0, row, place] counts the sites that ask, and [1, row, place] adds up the offers.
    """

    starts: tuple[int, ...]
    enough: int

    def ideal(self, pooled: Integers) -> ArrayLike:
        unmet = (pooled[0] > 0) & (pooled[1] < self.enough)
        return np.logical_or.reduceat(unmet.any(axis=1), self.starts)

    async def decide(self, pooled: Shared) -> ArrayLike:
        is_asked_and_short = await (stack([-pooled[0], pooled[1] - self.enough]) < 0)
        return await _open_any(await (is_asked_and_short.sum(0) > 1), self.starts)


@dataclass(frozen=True)
class ProductBelow(Question):
    """Is x·y under a limit? The pooled values are x, y and the limit, laid end to end."""

    largest: tuple[int, int]
    """Of x and of y."""
    shift: int
    """The limit counts in units of 2^shift."""

    def ideal(self, pooled: Integers) -> ArrayLike:
        x, y = pooled[:-1].astype(object).reshape(2, -1)
        return [x @ y < int(pooled[-1]) << self.shift]

    async def decide(self, pooled: Shared) -> ArrayLike:
        x, y = (pooled[:-1].reshape(2, -1)[k].within(self.largest[k]) for k in (0, 1))
        product = (await (x @ y)).scaled(-self.shift)
        return await _open_signs(await product.plus(-pooled[-1:]))
