"""How many of a party's unused rows it could not tell from the used ones.

A partner may hold just one stratum, such as the women over 65. The rows outside it are then no
cover for the few inside that went unused. So each party sorts its table by each of its columns,
alone and within the levels of another. In a stratum's order the used rows are one run with a few
holes, and the variance of their ranks tells about how many.
"""

import itertools
from collections.abc import Iterator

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
MOST_ORDERS, MOST_LEVELS, PADDING = 64, 12, 4

Ranks = NDArray[np.intp]


async def doubt_of(me: Party, link: Link, table: Batch, rules: Rules) -> tuple[Doubt, bool]:
    """This party's, and whether a stratum has lessened either's. `table` has the link's rows."""
    rows = link.rows[link.present]
    unused = len(rows) - link.n if rules.blur and rules.exposure < 1 else 0
    if not (link.hidden and rules.blur and rules.exposure < 1):
        return Doubt(unused, rules.exposure), False
    keys = table if unused > LONE else {}
    ranks = await me.compute(_ranks, keys, rows, link.n)
    widths = await STRATA.open(me, announcement, len(ranks), int)
    if not all(0 <= width <= MOST_ORDERS for width in widths):
        raise me.blame("an impossible number of columns")
    is_less = False
    for who in np.flatnonzero(widths).tolist():
        holes = await _holes(me, link, who, ranks, widths[who])
        # Rows that went unused by chance seldom count as under a third of their number.
        most = np.minimum(HOLES, max(unused / 3, ONE_HOLE))[:, None]
        limits = Shared.input(me, who, most, most.shape, bound=HOLES[-1], point=4)
        are_few = await (await (await (holes < limits)).any(axis=1)).open(STRATA, to=who)
        if who == me.index and are_few.any():
            unused, is_less = SURELY[are_few.argmax()], True
    return Doubt(unused, rules.exposure), any(await STRATA.open(me, announcement, is_less, bool))


async def _holes(me: Party, link: Link, holder: int, ranks: Ranks, width: int) -> Shared:
    n, size, own = link.n, link.sizes[holder], None
    if me.index == holder:
        own = np.zeros((width, len(link.rows)))
        own[:, link.present] = ranks
    x = await in_slots(me, link, holder, own, width, bound=size, point=0)
    if link.has_gaps:
        used = Shared.from_words(me, await weights(me, link, WORD64), 64, bound=1, point=0)
        sums, squares = await x.dot(used), await (await (x * x)).dot(used)
    else:
        sums, squares = await x.total(), (await x[:, None].gram())[:, 0, 0]
    excess = await (await squares.times(n)).plus(-await (sums * sums))
    return await excess.times(6 / n**3, point=4 + n.bit_length()) - (n - 1 / n) / 2


def _ranks(table: Batch, rows: NDArray[np.intp], n: int) -> Ranks:
    """In each order in which some stratum has about n rows."""
    found = []
    for key in _keys([_codes(column, rows) for column in table.values()]):
        ends = np.cumsum(np.r_[0, np.unique(key, return_counts=True)[1]])
        if (ends.searchsorted(ends + n) < ends.searchsorted(ends + n + HOLES[-1])).any():
            found.append(np.argsort(np.argsort(key, kind="stable")))
        if len(found) == MOST_ORDERS:
            break
    return np.array(found + found[:1] * (-len(found) % PADDING), np.intp).reshape(-1, len(rows))


def _codes(column: Column, rows: NDArray[np.intp]) -> Ranks:
    values = column.codes if isinstance(column, Text) else column
    return np.unique(values[rows], return_inverse=True)[1]


def _keys(columns: list[Ranks]) -> Iterator[Ranks]:
    columns = [each for each in columns if each.any()]
    yield from columns
    for outer, inner in itertools.permutations(columns, 2):
        if outer.max() < MOST_LEVELS:
            yield outer * (inner.max() + 1) + inner
