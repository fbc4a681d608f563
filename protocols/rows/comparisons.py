"""What two sites work out from their shares of pooled values. Only the answer is opened."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hushfit.actors import Party, Simulator, functionality
from hushfit.protocols.blocks.comparison import is_negative
from hushfit.protocols.blocks.opening import opening, reveal
from hushfit.protocols.blocks.ring import BIT, WORD32, WORD64, Ring, Words
from hushfit.protocols.blocks.selection import to_ring
from hushfit.protocols.statistics.quantiles import Bisection, bisect

Answers = tuple[Words, Words]

MOST_SITES = 2**16 - 1


def _to_both(answer: ArrayLike) -> Answers:
    words = WORD64.reduce(np.asarray(answer))
    return words, words


def ring_for(largest: int) -> Ring:
    """The smallest that holds values of this size and either sign."""
    return Ring(max(2, largest.bit_length() + 1))


async def _below(me: Party, x: Words, bounds: ArrayLike, largest: int) -> Words:
    """Shares in WORD32 of x < bound, where both lie between 0 and `largest`."""
    ring = ring_for(largest)
    difference = ring.reduce(x) - ring.reduce(np.asarray(bounds)) * ring.dtype.type(me.first)
    return await to_ring(me, await is_negative(me, difference, ring), WORD32)


async def _open_if_positive(me: Party, x: Words, largest: int) -> Words:
    """A small ring takes fewer rounds."""
    ring = ring_for(largest)
    return WORD64.reduce(await reveal(me, await is_negative(me, ring.reduce(-x), ring), BIT))


async def _fake_bits(sim: Simulator, _: Words, bits: Words, /, *public: Any, **named: Any) -> None:
    await sim.answer(opening, BIT.reduce(bits))


@functionality
def any_positive(a: Words, b: Words) -> Answers:
    """For each pooled count of sites: is it above zero?"""
    return _to_both(WORD32.join(a, b) > 0)


@any_positive.both
async def open_any_positive(me: Party, counts: Words) -> Words:
    return await _open_if_positive(me, counts, MOST_SITES)


any_positive.simulator(_fake_bits)


@functionality
def signs(a: Words, b: Words, ring: Ring) -> Answers:
    """For each pooled value: is it negative?"""
    return _to_both(ring.join(a, b) < 0)


@signs.both
async def open_signs(me: Party, x: Words, ring: Ring) -> Words:
    return WORD64.reduce(await reveal(me, await is_negative(me, x, ring), BIT))


signs.simulator(_fake_bits)


@functionality
def bisection(a: Words, b: Words, ring: Ring) -> Answers:
    """One stage of a search for quantiles: the place that each window reaches.

    The pooled value at [0, window, point] is negative if the point lies below the window, and that
    at [1, window, point] if it lies above.
    """
    too_low, too_high = ring.join(a, b) < 0
    return _to_both(bisect(too_low, too_high))


@bisection.both
async def open_bisection(me: Party, margins: Words, ring: Ring) -> Words:
    """All points are compared at once. Only the verdicts on the way to the answer are opened."""
    verdicts, walk = await is_negative(me, margins, ring), Bisection(margins.shape[1])
    while walk.open.any():
        windows, points = walk.tried
        too_low, too_high = await reveal(me, verdicts[:, windows, points], BIT) == 1
        if (too_low & too_high).any():
            raise me.blame("an impossible share")
        walk.step(too_low, too_high)
    return WORD64.reduce(walk.places)


@bisection.simulator
async def fake_bisection(sim: Simulator, _: Words, places: Words, ring: Ring) -> None:
    walk = Bisection(len(places))
    while walk.open.any():
        windows, points = walk.tried
        beyond = places[windows].astype(np.int64) - 2 * (points + 1)
        await sim.answer(opening, BIT.reduce(np.array([beyond > 0, beyond < 0])))
        walk.step(beyond > 0, beyond < 0)


@functionality
def any_crowded(a: Words, b: Words, limit: int, sites: int) -> Answers:
    """For each group of hash tables: has any table more than `limit` buckets in use?

    The pooled values, by [group, table, bucket], count the sites that use a bucket.
    """
    return _to_both(((WORD32.join(a, b) > 0).sum(axis=2) > limit).any(axis=1))


@any_crowded.both
async def open_any_crowded(me: Party, users: Words, limit: int, sites: int) -> Words:
    buckets = users.shape[2]
    empty = (await _below(me, users, 1, sites)).sum(axis=2, dtype=np.uint32)
    crowded = await _below(me, empty, buckets - limit, buckets)
    return await _open_if_positive(me, crowded.sum(axis=1, dtype=np.uint32), users.shape[1])


any_crowded.simulator(_fake_bits)


@functionality
def any_thin(a: Words, b: Words, groups: Words, may_be_empty: Words, sites: int) -> Answers:
    """For each group of cells: has any too few rows, in all or outside one site?

    Pooled entry [cell, j] counts the sites with more than j rows in the cell, for each j below the
    least number of rows allowed. It does not say which sites. `groups` holds where each starts.
    """
    holders = WORD32.join(a, b).astype(np.int64)
    least = holders.shape[1]
    capped = (holders[:, :, None] > np.arange(sites)).sum(axis=1)  # each site's, largest first
    total = capped.sum(axis=1)
    outside = total[:, None] - capped
    thin = ((outside > 0) & (outside < least)).any(axis=1)
    thin |= (total < least) & ((total > 0) | ~may_be_empty)
    return _to_both(np.logical_or.reduceat(thin, groups))


@any_thin.both
async def open_any_thin(
    me: Party, holders: Words, groups: Words, may_be_empty: Words, sites: int
) -> Words:
    """Leaving out the largest holder is the hardest test, so one comparison serves every site."""
    least = holders.shape[1]
    total = holders.sum(axis=1, dtype=np.uint32)
    unreached = (await _below(me, holders, 1, sites)).sum(axis=1, dtype=np.uint32)
    rest = total + unreached - least * me.first
    bounds = np.array([[least], [least], [1], [1]])
    few, few_outside, none, none_outside = await _below(
        me, np.array([total, rest, total, rest]), bounds, sites * least
    )
    faults = few - none * may_be_empty + few_outside - none_outside
    by_group = np.add.reduceat(faults, groups, dtype=np.uint32)
    return await _open_if_positive(me, by_group, 2 * len(faults))


any_thin.simulator(_fake_bits)
