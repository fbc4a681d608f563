"""The exact edge count in near-linear time.

An edge of length d >= w has an end with |z| > w/2, and fewer than 4n/w² rows are that large. So
beyond the distances that `levels` tests for every row, each tier obliviously gathers its large
rows, padded to that bound, with their neighbours at its distances. A left neighbour counts only if
it is not large itself, since it would count the same edge.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hushfit.actors import Party, Tape, functionality
from hushfit.protocols.blocks.ring import BIT, WORD32, Bits, Words
from hushfit.protocols.blocks.routing import route, route_back
from hushfit.protocols.blocks.selection import Shares, select, to_ring
from hushfit.protocols.blocks.windows import Reads, read_windows
from hushfit.protocols.residual import fixed_point, levels
from hushfit.protocols.residual.band import count_band, find_edges, join, tally
from hushfit.protocols.residual.fixed_point import Scaled
from hushfit.protocols.residual.plan import Plan, Tier, cheapest


class Large(NamedTuple):
    """One tier's large rows, in order, after padding whose residuals and positions are zero."""

    residuals: Words
    positions: Words


async def count_edges(me: Party, scaled: Scaled) -> Words:
    """Shares in 32-bit words of the edge count, by whichever method is faster for this n."""
    n = len(scaled.residuals)
    if plan := cheapest(n):
        return await count_in_tiers(me, scaled, plan)
    return await count_band(me, scaled, fixed_point.reach(n))


def edges_of(scaled: Scaled, plan: Plan | None) -> int:
    """In the clear: the integer function that the fast engine equals."""
    near = levels.near_edges(scaled, plan.band) if plan else 0
    return near + fixed_point.count_edges(scaled, nearest=plan.band + 1 if plan else 1)


@functionality
def tiers(tape: Tape, a: Scaled, b: Scaled, plan: Plan) -> Shares:
    """Shares of the number of edges among all pairs."""
    return WORD32.share(tape, [edges_of(join(a, b), plan)])


@tiers.both
async def count_in_tiers(me: Party, scaled: Scaled, plan: Plan) -> Words:
    n, logs = len(scaled.residuals), await levels.take_levels(me, scaled)

    async def beyond_the_band(me: Party) -> Words:
        everyone = Large(scaled.residuals, np.arange(n, dtype=np.uint32) * me.first)
        large = await levels.find_large(me, logs, plan.tiers[0].near)
        gathered, flags = await _sieve(me, everyone, large, plan.tiers, scaled.bar, n)
        counts = await me.each(
            lambda me, i: _count_tier(me, scaled, plan.tiers[i], gathered[i], flags[i]),
            range(len(plan.tiers)),
        )
        return np.asarray(np.sum(counts, axis=0, dtype=np.uint32))

    near, far = await me.together(
        lambda me: levels.count_near(me, logs, plan.band), beyond_the_band
    )
    return np.asarray(near + far)


async def _sieve(
    me: Party, rows: Large, large: Bits, remaining: Sequence[Tier], bar: Words, n: int
) -> tuple[list[Large], Bits]:
    """Each tier's large rows, and for each tier a flag on each of `rows` that is one of them.

    A tier's large rows are among the last tier's, so the work shrinks geometrically.
    """
    tier, count = remaining[0], len(rows.residuals)
    flags, kept = await me.together(
        lambda me: to_ring(me, large, WORD32),
        lambda me: select(me, (large, np.stack(rows)), WORD32),
    )
    # Large rows go to the end in order, and the others to the front in reverse.
    places = np.arange(count, dtype=np.uint32)
    later = flags.sum(dtype=np.uint32) - np.cumsum(flags, dtype=np.uint32)
    destinations = (count - 1 - places) * me.first + flags * places - later
    moved, leg = await route(me, np.vstack([destinations, kept]), WORD32)
    cut = count - tier.capacity(n)
    gathered = Large(*moved[:, cut:])
    if len(remaining) == 1:
        return [gathered], large[None]
    # A row is large exactly if it would have an edge to a copy of itself.
    own = gathered.residuals
    [larger] = await find_edges(me, Scaled(own, bar), own[None], [remaining[1].near], n)
    deeper, deeper_flags = await _sieve(me, gathered, larger, remaining[1:], bar, n)
    deeper_flags = await route_back(me, leg, np.pad(deeper_flags, ((0, 0), (cut, 0))), BIT)
    return [gathered, *deeper], np.vstack([large, deeper_flags])


async def _count_tier(me: Party, scaled: Scaled, tier: Tier, large: Large, bits: Bits) -> Words:
    residuals, n, width = scaled.residuals, len(bits), tier.far - tier.near
    flags, kept = await me.together(
        lambda me: to_ring(me, bits, WORD32), lambda me: select(me, (bits, residuals), WORD32)
    )
    small = residuals - kept
    # Shifted so that both windows start at the large row's own position.
    behind = np.pad(small, (tier.far - 1, 0))[: n + width]
    ahead = np.pad(residuals, (0, tier.near + width))[tier.near :]
    readers = np.pad(flags, (0, width))
    readers[:1] += len(large.positions) * me.first - flags.sum(dtype=np.uint32, keepdims=True)
    reads = Reads(np.stack([behind, ahead]), large.positions, readers)
    neighbours = (await read_windows(me, reads, tier.block))[:, :width].reshape(2 * width, -1)
    distances = [*range(tier.far - 1, tier.near - 1, -1), *range(tier.near, tier.far)]
    edges = await find_edges(me, Scaled(large.residuals, scaled.bar), neighbours, distances, n)
    return await tally(me, edges)


tiers.simulate_by_composition()
tiers.blind(lambda tape, scaled, plan: WORD32.random(tape, (1,)))
