"""Whether the used rows are nearly all of those that meet several criteria.

The table is peeled, as in learning a decision list (Rivest 1987). First the sides with hardly any
used row go, which leaves a box such as "aged 40 to 65 and a smoker". Then those with hardly any
unused row go, as in "diabetic or obese", and so on in turn. Once few rows of the kind that is being
peeled off are left, criteria explain the rest.
"""

import numpy as np
from numpy.typing import NDArray

from hushfit.protocols.columns.orders import Finding, scattered
from hushfit.protocols.columns.sides import Sides
from hushfit.protocols.shares import Shared, concatenate, stack

PEELINGS = 3
LOOSEST = 4
"""A peeling must leave one in so many of its kept rows as a core to judge by. A box with no core
counts if one in so many of its rows is used."""
MOST_EXCEPTIONS = 16
"""In a side that is peeled off. Nor may they pass one in so many of the rows of their kind."""
EXPECTED = 6
"""Such a side would have so many rows of that kind by chance, and as many more an exception."""
HEAVIEST = 11
"""The weight of a hole, in eighths."""


def weights_of(rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """A hole counts as 5 to 11 eighths, and a place with no row as 0.

    The holder may know the number of holes. An even count that came out one short would show that
    the row at the edge is one of them.
    """
    return np.where(rows < 0, 0, 5 + (7 * scattered(rows)).astype(np.intp))


async def box(sides: Sides, weights: Shared, partners: Shared, n: int, limits: Shared) -> Finding:
    """`weights` and `limits` are the holder's, in eighths. Those on unused rows come first."""
    present = await (weights > 0)
    used = await partners.select(present)
    unused = (present - used).within(1)
    counts = stack([await sides.counts(used), await sides.counts(present)])
    is_empty = await (counts[0] < sides.is_large)
    holes, is_whole, is_sharp = await _empty_sides_off(sides, is_empty, unused)

    is_cut = await (is_empty + await _are_sparse(*counts) > 0)
    strays, has_cores, is_exact = await _peel(sides, is_cut, used, unused, weights)
    is_tight = await (has_cores[:1] + await (holes <= (LOOSEST - 1) * n) > 0)
    are_valid = concatenate([is_tight, (await (has_cores > is_exact))[1:]])
    are_few = await (strays[:, None] < limits[np.arange(PEELINGS) % 2])
    are_found = await (await are_valid[:, None].select(are_few)).any(axis=0)
    # A box whose edges are rough cannot overrule a range of one column.
    return Finding(await (are_found > is_whole), await is_whole.select(is_sharp))


async def _peel(
    sides: Sides, is_cut: Shared, kept: Shared, others: Shared, weights: Shared
) -> tuple[Shared, Shared, Shared]:
    """For each peeling: the weight of the others that are left, whether every peeling so far had a
    core, and whether they have sorted every row rightly. Rows at a rough edge go too."""
    totals, strays = [], []
    for peeling in range(PEELINGS):
        if peeling:
            kept, others = others, kept
            is_cut = await _are_sparse(*await sides.counts(stack([kept, kept + others])))
        stays = await (await sides.times_in(await sides.widened(is_cut)) < 1)
        left, others = await stays.select(stack([kept, others]))
        totals.append(await stack([kept, left]).total())
        strays.append(await weights.dot(others))
        kept = left

    (before, after), so_far = stack(totals, axis=1), np.tri(PEELINGS)
    lacks_core = await (await (await after.times(LOOSEST)).plus(-before) < 0)
    is_exact = await (so_far @ (before - after) + stack(strays) < 1)
    return stack(strays), await (so_far @ lacks_core < 1), is_exact


async def _are_sparse(kept: Shared, every: Shared) -> Shared:
    """Which sides hold far fewer of the kept rows than their share, given their counts."""
    all_kept, all_rows = [await each[:, 0].total() for each in (kept, every)]
    expected = await every.times(all_kept)
    needed = await (await (await kept.widen(2) + 1).times(all_rows)).times(EXPECTED)
    is_rare = await (await expected.plus(-needed) >= 0)
    is_few = await (await kept.widen(2) <= MOST_EXCEPTIONS)
    is_slight = await (await (await kept.times(MOST_EXCEPTIONS)).plus(-all_kept) <= 0)
    return await (is_rare + is_few + is_slight > 2)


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
