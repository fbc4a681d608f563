"""How many of a party's unused rows it could not tell from the used ones.

A partner may hold just one stratum, such as the women over 65. The rows outside it are then no
cover for the few inside that went unused, which are its holes. A stratum may be a range of one
column (`orders.py`), or meet criteria on several (`boxes.py`).
"""

from collections.abc import Iterator
from itertools import chain, permutations

import numpy as np

from hushfit.actors import Party
from hushfit.actors.release import Release
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.blocks.ring import Bits
from hushfit.protocols.columns.boxes import weights_of
from hushfit.protocols.columns.cuts import MOST_BINS, MOST_LEVELS, bins_of
from hushfit.protocols.columns.few_holes import Sizes, Strata, few_holes
from hushfit.protocols.columns.orders import MOST_ORDERS, Orders
from hushfit.protocols.disclosure.exposure import Flags
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.linkage.link import Link
from hushfit.protocols.linkage.spread import LONE, Doubt
from hushfit.protocols.statistics.table import Batch, Numbers, Text

STRATA = Release(
    "strata", "whether the used rows are nearly all of one stratum of a table", "verdict"
)
HOLES = np.array([6, 12, 24, 48, 96])
"""As they are counted, which is roughly."""
SURELY = 1, 5, 9, 17, 33
"""The fewest true holes in each case. Under 5 are taken for one."""
ONE_HOLE = 1.6

Counts = tuple[int, int]


async def doubt_of(me: Party, link: Link, table: Batch, rules: Rules) -> tuple[Doubt, bool]:
    """This party's, and whether a stratum has lessened either's. `table` has the link's rows."""
    unused = int(link.present.sum()) - link.n if rules.hides_use else 0
    if not (link.hidden and rules.hides_use):
        return Doubt(unused, rules.exposure), False
    own = await me.compute(strata_of, table, link) if table and unused > LONE else None
    counts = (len(own.orders.ranks), len(own.bins.columns)) if own else (0, 0)
    told = await STRATA.open(me, announcement, counts, Counts)
    if not all(0 <= orders <= MOST_ORDERS and 0 <= bins <= MOST_BINS for orders, bins in told):
        raise me.blame("an impossible number of columns")

    async def search(me: Party, who: int) -> Bits | None:
        if not any(told[who]):
            return None
        places = link.slots if link.picks is None else link.sizes[who]
        given = own if who == me.index else _partners(link)
        are_few: Bits | None = await STRATA.open(
            me, few_holes, given, Sizes(who, link.n, places, *told[who])
        )
        return are_few

    are_few, is_less = (await me.each(search, (0, 1)))[me.index], False
    if are_few is not None and are_few.any():
        unused, is_less = SURELY[are_few.argmax()], True
    return Doubt(unused, rules.exposure), any(await STRATA.open(me, announcement, is_less, bool))


def strata_of(table: Batch, link: Link) -> Strata:
    rows, n = link.rows[link.present], link.n
    columns = [_values(each)[rows] for each in table.values()]
    are_text = [isinstance(each, Text) for each in table.values()]
    # Rows that went unused by chance seldom count as under a third of their number.
    limits = np.minimum(HOLES, max((len(rows) - n) / 3, ONE_HOLE))
    return Strata(
        Orders.of(chain(columns, _within_levels(columns)), link.rows, n, HOLES[-1]),
        bins_of(columns, are_text, link.present, n),
        weights_of(link.rows),
        np.ceil(8 * limits).astype(np.intp),
    )


def _within_levels(columns: list[Numbers]) -> Iterator[Numbers]:
    """Each column within each one's levels. A box has these too, but bears no exception."""
    codes = [np.unique(each, return_inverse=True)[1] for each in columns]
    for outer, inner in permutations(codes, 2):
        if 0 < outer.max() < MOST_LEVELS and inner.any():
            yield outer * (inner.max() + 1.0) + inner


def _values(column: Numbers | Text) -> Numbers:
    """A missing value is the greatest."""
    if isinstance(column, Text):
        return column.codes.astype(np.float64)
    return np.nan_to_num(column, nan=np.finfo(np.float64).max)


def _partners(link: Link) -> Flags:
    """For each of the other party's places, whether this one has a row for it."""
    if link.picks is None:
        return link.present
    return np.isin(np.arange(sum(link.sizes) - len(link.rows)), link.picks)
