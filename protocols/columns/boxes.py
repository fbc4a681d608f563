"""Whether the used rows are nearly all of those that meet several criteria at once.

Their box is what is left of a table after every cut that takes no used row. The unused rows in it
are holes, which no criteria could rule out. A criterion may run through a bin at the box's edge,
so only the holes further in are counted.
"""

import numpy as np
from numpy.typing import NDArray

from hushfit.protocols.columns.cuts import Bins
from hushfit.protocols.columns.orders import Finding, scattered
from hushfit.protocols.shares import Shared, stack

LOOSEST = 4
"""A box with over so many rows for each used one is no stratum, even if it is all edge."""
HEAVIEST = 11
"""The weight of a hole, in eighths."""


def weights_of(rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """A hole counts as 5 to 11 eighths, and a place with no row as 0.

    The holder may know the number of holes. An even count that came out one short would show that
    the row at the edge is one of them.
    """
    return np.where(rows < 0, 0, 5 + (7 * scattered(rows)).astype(np.intp))


async def box(
    holder: int, own: Bins | None, count: int, weights: Shared, used: Shared, n: int, limits: Shared
) -> Finding:
    """`weights` and `limits` are the holder's, in eighths."""
    me, places = used.me, len(used)
    own_members = own_tails = are_next = is_bin = None
    if own is not None:
        own_members, own_tails = await me.compute(own.members), own.tails()
        is_beside = abs(np.arange(count)[:, None] - np.arange(count)) == 1
        are_next = is_beside & (own_tails | own_tails.T) & own.is_mixed[:, None]
        is_bin = own.columns >= 0

    def private(flags: NDArray[np.bool_] | None, *shape: int) -> Shared:
        return Shared.input(me, holder, flags, shape, bound=1, point=0)

    members, tails = private(own_members, count, places), private(own_tails, count, count)
    sides, counts = [tails, tails.T], await members.dot(used, bound=n)
    in_tails = await stack([await side.dot(counts, bound=n) for side in sides]).widen(2)
    is_cut = await (in_tails < private(is_bin, count))
    is_out = await is_cut.any(axis=0)
    beside_cuts = await private(are_next, count, count).dot(is_out, bound=2)
    is_edge = await (beside_cuts - 2 * is_out > 0)

    # One number holds both of a row's counts: its bins that are cut, and those at an edge.
    # A row is near if at most one of its bins is cut.
    step = count + 1
    marks = await members.T.dot(step * is_out + is_edge, bound=step * count)
    marks = await marks.plus(2 * step * await (weights < 1))
    is_inside, is_near = await (stack([marks, marks - (2 * step - 1)]) < 1)
    holes = await weights.dot((is_inside - await used.select(is_inside)).within(1))
    near = await members.dot(is_near, bound=places)
    in_box = await (await is_near.total()).plus(-await is_out.dot(near, bound=places))
    is_tight = await (in_box <= LOOSEST * n)
    are_few = await (is_tight + await (await holes.plus(-limits) < 0) > 1)

    # If moving an edge would let in just one row, that could be the one hole of a larger stratum.
    shut_out = await is_cut.select(near)
    let_in = stack(
        [await side.T.dot(x, bound=places) for side, x in zip(sides, shut_out, strict=True)]
    )
    is_lone = (await (let_in < 2) - await (let_in < 1)).within(1)
    doubts = await in_box.plus(await is_lone.reshape(-1).dot(is_cut.reshape(-1)))
    is_whole = await (doubts <= n)
    # A box whose edges are rough cannot overrule a range of one column.
    return Finding(await (are_few > is_whole), await (is_whole > await is_edge.any()))
