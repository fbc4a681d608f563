"""How many of a party's unused rows it could not tell from the used ones.

A partner may hold just one stratum, such as the women over 65. The rows outside it are then no
cover for the few inside that went unused, which are its holes. A stratum may be a range of one
column or of the IDs (`orders.py`), or meet criteria on several columns (`boxes.py`).
"""

from collections.abc import Iterator
from itertools import chain, permutations
from typing import NamedTuple

import numpy as np

from hushfit.actors import Party
from hushfit.actors.release import Release
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.blocks.ring import Bits
from hushfit.protocols.columns.boxes import MOST_EXCEPTIONS, weights_of
from hushfit.protocols.columns.few_holes import Sizes, Strata, few_holes
from hushfit.protocols.columns.orders import MOST_ORDERS, Orders
from hushfit.protocols.columns.splits import MOST_LEVELS, MOST_SPLITS, splits_of
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.linkage.link import Link
from hushfit.protocols.linkage.matching import Ids, RowNumbers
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


class Known(NamedTuple):
    """All that a party's table says of its rows."""

    columns: Batch
    ids: Ids | None = None


async def doubt_of(me: Party, link: Link, known: Known | None, rules: Rules) -> tuple[Doubt, bool]:
    """This party's, and whether a stratum has lessened either's. Without `known` it seeks none."""
    unused = int(link.present.sum()) - link.n if rules.hides_use else 0
    if not (link.hidden and rules.hides_use):
        return Doubt(unused, rules.exposure), False
    own = await me.compute(strata_of, known, link) if known and unused > LONE else None
    counts = (len(own.orders.ranks), len(own.splits.is_below)) if own else (0, 0)
    told = await STRATA.open(me, announcement, counts, Counts)
    if not all(0 <= orders <= MOST_ORDERS and 0 <= count <= MOST_SPLITS for orders, count in told):
        raise me.blame("an impossible number of columns")

    async def search(me: Party, who: int) -> Bits | None:
        if not told[who][0]:
            return None
        given = own if who == me.index else link.partners
        are_few: Bits | None = await STRATA.open(
            me, few_holes, given, Sizes(who, link.n, link.places(who), *told[who])
        )
        return are_few

    are_few, is_less = (await me.each(search, (0, 1)))[me.index], False
    if are_few is not None and are_few.any():
        unused, is_less = SURELY[are_few.argmax()], True
    return Doubt(unused, rules.exposure), any(await STRATA.open(me, announcement, is_less, bool))


def strata_of(known: Known, link: Link) -> Strata:
    rows, n = link.rows[link.present], link.n
    columns = [_values(each)[rows] for each in known.columns.values()]
    are_text = [isinstance(each, Text) for each in known.columns.values()]
    lists = [rows] if known.ids is None else [rows, _ranks_of([known.ids[i] for i in rows])]
    # Rows that went unused by chance seldom count as under a third of their number.
    most = np.maximum([[(len(rows) - n) / 3], [n / MOST_EXCEPTIONS]], ONE_HOLE)
    return Strata(
        Orders.of(lists, chain(columns, _within_levels(columns)), link.rows, n, HOLES[-1]),
        splits_of(columns, are_text, link.present, n),
        weights_of(link.rows),
        np.ceil(8 * np.minimum(HOLES, most)).astype(np.intp),
    )


def _ranks_of(ids: Ids) -> RowNumbers:
    """Shorter ones come first, so that numbers are in order."""
    texts = np.array(ids, np.dtypes.StringDType())
    return np.argsort(np.lexsort([texts, np.strings.str_len(texts)]))


def _within_levels(columns: list[Numbers]) -> Iterator[Numbers]:
    """Each column within each one's levels. A box has these too, but only to the nearest split."""
    codes = [np.unique(each, return_inverse=True)[1] for each in columns]
    for outer, inner in permutations(codes, 2):
        if 0 < outer.max() < MOST_LEVELS and inner.any():
            yield outer * (inner.max() + 1.0) + inner


def _values(column: Numbers | Text) -> Numbers:
    """A missing value is the greatest."""
    if isinstance(column, Text):
        return column.codes.astype(np.float64)
    return np.nan_to_num(column, nan=np.finfo(np.float64).max)
