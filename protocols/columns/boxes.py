"""Whether the used rows are nearly all of a box, such as "aged 40 to 65 and a smoker".

The sides with hardly any used row are peeled off, and the unused rows that are left are the holes.
This sees a box that is too small, or that shuts out too few, for a regression to learn.
"""

import numpy as np

from hushfit.protocols.columns.orders import Finding
from hushfit.protocols.columns.seating import Integers, Seating
from hushfit.protocols.columns.sides import Sides
from hushfit.protocols.shares import Shared, stack

LOOSEST = 4
"""Peeling must leave one in so many of the used rows to judge by. If not, the box counts if one
in so many of its rows is used."""
MOST_EXCEPTIONS = 16
"""In a side that is peeled off. Nor may they pass one in so many of the used rows."""
EXPECTED = 6
"""Such a side would have so many used rows by chance, and as many more an exception."""
HEAVIEST = 11
"""The weight of a hole, in eighths."""


def weights_of(seating: Seating) -> Integers:
    """A hole counts as 5 to 11 eighths, and a place with no row as 0.

    The holder may know the number of holes. An even count that came out one short would show that
    the row at the edge is one of them.
    """
    return seating.laid(5 + (7 * seating.scattered).astype(np.intp))


async def box(
    sides: Sides, weights: Shared, partners: Shared, n: int, limits: Shared
) -> tuple[Finding, Shared]:
    """Also which rows are in it. `weights` and `limits` are the holder's, in eighths."""
    present = await (weights > 0)
    used = await partners.select(present)
    unused = (present - used).within(1)
    counts, sizes = await sides.counts(used), await sides.sizes(present)
    is_empty = await (counts < sides.is_large)
    holes, is_whole, is_sharp = await _empty_sides_off(sides, is_empty, unused)

    is_cut = await (is_empty + await _are_sparse(counts, sizes, n) > 0)
    # The rows at a rough edge may be on either side of a criterion, so they are not counted.
    boxed, stays = await (await sides.times_in(stack([is_cut, await sides.widened(is_cut)])) < 1)
    left, strays = await stays.select(stack([used, unused]))
    has_enough = await (await left.total() >= -(-n // LOOSEST))
    is_tight = await (has_enough + await (holes <= (LOOSEST - 1) * n) > 0)
    are_few = await (await weights.dot(strays) < limits)
    # A box whose edges are rough cannot overrule a range of one column.
    found = Finding(await is_tight.select(are_few), is_whole, await is_whole.select(is_sharp))
    return found, await present.select(boxed)


async def at_least(x: Shared, y: Shared) -> Shared:
    """`>=`, with room made for the difference."""
    return await (await x.plus(-y) >= 0)


async def _are_sparse(used: Shared, every: Shared, n: int) -> Shared:
    """Which sides hold far fewer of the used rows than their share, given their counts."""
    rows = await every[:, 0].total()
    needed = await (await (await used.widen(2) + 1).times(rows)).times(EXPECTED)
    is_rare = await at_least(await every.times(n), needed)
    is_few = await (await used.widen(2) <= min(MOST_EXCEPTIONS, n // MOST_EXCEPTIONS))
    return await is_rare.select(is_few)


async def _empty_sides_off(
    sides: Sides, is_empty: Shared, unused: Shared
) -> tuple[Shared, Shared, Shared]:
    """The unused rows that no empty side holds, whether that makes a whole box, and if it is sharp.

    If moving an edge would let in just one row, that could be the one hole of a larger box.
    """
    is_edge = await (is_empty > await sides.of_wider(is_empty))
    failed = await sides.times_in(is_edge)
    is_inside, is_near = await unused.select(await (failed < np.array([[1], [2]])))
    shut_out = await sides.counts(is_near)
    let_in = await shut_out.plus(-await sides.of_narrower(shut_out))
    is_lone = await (is_edge + await (shut_out > 0) + await (let_in < 2) > 2)
    holes = await is_inside.total()
    is_whole = await (await holes.plus(is_lone.sum()) < 1)
    return holes, is_whole, await ((await is_edge.select(sides.is_rough)).sum() < 1)
