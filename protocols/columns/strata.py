"""How many of a party's unused rows it could not tell from the used ones.

A partner may hold just one stratum, such as the women over 65. The rows outside it are then no
cover for the few inside that went unused. So each party sorts its table by each of its columns,
alone and within the levels of another. In a stratum's order the used rows are one run with a few
holes, and the variance of their ranks tells about how many. A few rows that went unused by chance
can give the same variance, but they seldom lie at the very ends of an order.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushfit.actors import Party
from hushfit.actors.release import Release
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.blocks.ring import WORD64
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.linkage.gathering import in_slots, weights
from hushfit.protocols.linkage.link import Link
from hushfit.protocols.linkage.spread import LONE, Doubt
from hushfit.protocols.shares import Shared
from hushfit.protocols.statistics.table import Batch, Column, Text

STRATA = Release(
    "strata", "whether the used rows are nearly all of one stratum of a table", "verdict"
)
HOLES = np.array([6, 12, 24, 48, 96])
"""As the ranks count them: a hole is 1.5 in the middle of a run, and less towards its ends."""
SURELY = 1, 5, 9, 17, 33
"""The fewest true holes in each case. Under 5 are taken for one."""
ONE_HOLE = 1.6
NEIGHBOURS = 5
"""Rows in the next value past each end of a whole stratum. Fewer could be holes in a larger one."""
MOST_ORDERS, MOST_STARTS, MOST_LEVELS, PADDING = 64, 32, 12, 4

Ranks = NDArray[np.intp]


class Orders(NamedTuple):
    """Those of a party's table in which some stratum has about n rows."""

    ranks: Ranks
    starts: Ranks
    """By order, the first ranks of its strata of just n rows, and then the table's length."""


async def doubt_of(me: Party, link: Link, table: Batch, rules: Rules) -> tuple[Doubt, bool]:
    """This party's, and whether a stratum has lessened either's. `table` has the link's rows."""
    rows = link.rows[link.present]
    unused = len(rows) - link.n if rules.blur and rules.exposure < 1 else 0
    if not (link.hidden and rules.blur and rules.exposure < 1):
        return Doubt(unused, rules.exposure), False
    orders = await me.compute(_orders, table if unused > LONE else {}, rows, link.n)
    widths = await STRATA.open(me, announcement, len(orders.starts), int)
    if not all(0 <= width <= MOST_ORDERS for width in widths):
        raise me.blame("an impossible number of columns")
    is_less = False
    for who in np.flatnonzero(widths).tolist():
        found = await _has_few_holes(me, link, who, orders, widths[who])
        are_few = await found.open(STRATA, to=who)
        if who == me.index and are_few.any():
            unused, is_less = SURELY[are_few.argmax()], True
    return Doubt(unused, rules.exposure), any(await STRATA.open(me, announcement, is_less, bool))


async def _has_few_holes(me: Party, link: Link, holder: int, orders: Orders, width: int) -> Shared:
    """For each of `HOLES`, whether some order has fewer."""
    n, size, rows = link.n, link.sizes[holder], int(link.present.sum())
    unused, ranks, is_end = rows - n, None, None
    if me.index == holder:
        ranks, is_end = np.zeros((2, width, len(link.rows)))
        ranks[:, link.present] = orders.ranks
        is_end[:, link.present] = (orders.ranks < unused) | (orders.ranks >= n)
    x = await in_slots(me, link, holder, ranks, width, bound=size, point=0)
    ends = await in_slots(me, link, holder, is_end, width, bound=1, point=0)
    if link.has_gaps:
        used = Shared.from_words(me, await weights(me, link, WORD64), 64, bound=1, point=0)
        sums, squares, ends = [await each.dot(used) for each in (x, await (x * x), ends)]
    else:
        sums, squares = await x.total(), (await x[:, None].gram())[:, 0, 0]
        ends = await ends.total()
    excess, point = await (await squares.times(n)).plus(-await (sums * sums)), 4 + n.bit_length()
    holes = await excess.times(6 / n**3, point=point) - (n - 1 / n) / 2

    # Rows that went unused by chance seldom count as under a third of their number.
    most = np.minimum(HOLES, max(unused / 3, ONE_HOLE))[:, None]
    are_few = await (holes < Shared.input(me, holder, most, most.shape, bound=HOLES[-1], point=4))
    most_at_ends = min(2 * unused, rows) - (unused + 1) // 2
    are_outside = await (ends <= Shared.input(me, holder, most_at_ends, (), bound=size, point=0))

    # If all of a stratum is used, the count has said so, and noise would hide nothing.
    own, shape = n * orders.starts + n * (n - 1) // 2, (width, MOST_STARTS)
    whole = Shared.input(me, holder, own, shape, bound=2 * n * size, point=0)
    shift = await sums[:, None].plus(-whole)
    misfit = await holes[:, None].plus(await (await (shift * shift)).times(6 / n**3, point=point))
    is_whole = await (await (misfit < 3 / n)).any()
    found = await (await (are_outside * are_few)).widen(width)
    return await (await found.any(axis=1)).times(1 - is_whole)


def _orders(table: Batch, rows: NDArray[np.intp], n: int) -> Orders:
    ranks, starts = [], []
    for key in _keys([_codes(column, rows) for column in table.values()]):
        counts = np.bincount(key)
        edges = np.cumsum(np.r_[0, counts[counts > 0]])
        if (edges.searchsorted(edges + n) < edges.searchsorted(edges + n + HOLES[-1])).any():
            # The slots are in a new order each time, and a repeat must get the same noise.
            ranks.append(np.argsort(np.lexsort([rows, key])))
            is_large = np.diff(edges) >= NEIGHBOURS
            firsts, lasts = edges[np.r_[True, is_large]], edges[np.r_[is_large, True]]
            found = np.intersect1d(firsts, lasts - n)
            starts.append(np.r_[found, np.full(MOST_STARTS, len(rows))][:MOST_STARTS])
        if len(ranks) == MOST_ORDERS:
            break
    padded = [*range(len(ranks)), *[0] * (-len(ranks) % PADDING)]
    return Orders(
        np.array(ranks, np.intp).reshape(-1, len(rows))[padded],
        np.array(starts, np.intp).reshape(-1, MOST_STARTS)[padded],
    )


def _codes(column: Column, rows: NDArray[np.intp]) -> Ranks:
    values = column.codes if isinstance(column, Text) else column
    return np.unique(values[rows], return_inverse=True)[1]


def _keys(columns: list[Ranks]) -> Iterator[Ranks]:
    columns = [each for each in columns if each.any()]
    yield from columns
    for outer, inner in itertools.permutations(columns, 2):
        if outer.max() < MOST_LEVELS:
            yield outer * (inner.max() + 1) + inner
