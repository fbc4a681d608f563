"""How many of a party's unused rows it could not tell from the used ones.

A partner may hold just one stratum, such as the women over 65. The rows outside it are then no
cover for the few inside that went unused, which are its holes. A stratum may be a range of one
column or of the IDs (`orders.py`), a box (`boxes.py`), or whatever else a regression can learn
(`cores.py`).
"""

import math
from collections.abc import Iterator
from itertools import chain, permutations
from typing import NamedTuple

import numpy as np

from hushfit.actors import Party
from hushfit.actors.release import Release
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.blocks.ring import Bits
from hushfit.protocols.columns.boxes import weights_of
from hushfit.protocols.columns.cores import Standards
from hushfit.protocols.columns.eligibility import Learner
from hushfit.protocols.columns.features import gaps_between, room_for_pairs
from hushfit.protocols.columns.few_holes import Counts, Sizes, Strata, few_holes
from hushfit.protocols.columns.orders import MOST_ORDERS, Orders
from hushfit.protocols.columns.sampling import MOST_FEATURES, Sample, length_for
from hushfit.protocols.columns.seating import Column, Seating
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

MOST = MOST_ORDERS, MOST_SPLITS, MOST_FEATURES


class Known(NamedTuple):
    """All that a party's table says of its rows."""

    columns: Batch
    ids: Ids | None = None


async def doubt_of(me: Party, link: Link, known: Known | None, rules: Rules) -> tuple[Doubt, bool]:
    """This party's, and whether a stratum has lessened either's. Without `known` it seeks none."""
    unused = int(link.present.sum()) - link.n if rules.hides_use else 0
    if not (link.hidden and rules.hides_use):
        return Doubt(unused, rules.exposure), False
    own = await me.compute(strata_of, known, link, me.index) if known and unused > LONE else None
    told = await STRATA.open(me, announcement, own.counts if own else (0, 0, 0, 0, 0), Counts)
    most = [(*MOST, link.places(who), link.n) for who in (0, 1)]
    if np.any((np.array(told) < 0) | (np.array(told) > most)):
        raise me.blame("an impossible number of columns")

    async def search(me: Party, who: int) -> Bits | None:
        if not all(told[who]):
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


def strata_of(known: Known, link: Link, holder: int = 0, length: int | None = None) -> Strata:
    """The `length` of the sample is otherwise chosen to suit the table."""
    seating, n = Seating.of(link), link.n
    rows, unused = seating.rows, len(seating.rows) - n
    named = [Column.of(_values(x)[rows], isinstance(x, Text)) for x in known.columns.values()]
    lists = [rows] if known.ids is None else [rows, _ranks_of([known.ids[i] for i in rows])]
    columns = [*named, *_derived(named), *(Column.of(1.0 * each) for each in lists)]
    values = [each.values for each in named]
    # Rows that went unused by chance seldom count as under a third of their number.
    most = np.minimum(HOLES, max(unused / 3, ONE_HOLE))
    size = link.sizes[holder]
    sample = Sample.of(seating, length or length_for(seating, room_for_pairs(named), n, size), size)
    seats, share = sample.seating, sample.share
    return Strata(
        Orders.of(lists, chain(values, _within_levels(named)), seating, n, HOLES[-1]),
        splits_of(columns, seating, n),
        weights_of(seating),
        np.ceil(8 * most).astype(np.intp),
        sample,
        Learner.of([x.among(sample.chosen) for x in columns], seats, len(named), n / len(rows)),
        Standards.of(seats.present, math.ceil(n * share), most * share),
    )


def _derived(columns: list[Column]) -> Iterator[Column]:
    gaps = gaps_between([x.values for x in columns if not x.is_text])
    yield from (Column.of(each)._replace(is_gap=True) for each in gaps)
    # As numbers, the codes that begin alike are a range.
    coded = (x for x in columns if x.is_text and x.distinct[-1] > MOST_LEVELS)
    yield from (each._replace(is_text=False) for each in coded)


def _ranks_of(ids: Ids) -> RowNumbers:
    """Shorter ones come first, so that numbers are in order."""
    texts = np.array(ids, np.dtypes.StringDType())
    return np.argsort(np.lexsort([texts, np.strings.str_len(texts)]))


def _within_levels(columns: list[Column]) -> Iterator[Numbers]:
    """Each column within each one's levels. A box has these too, but only to the nearest split."""
    for outer, inner in permutations([each.codes for each in columns], 2):
        if 0 < outer.max() < MOST_LEVELS and inner.any():
            yield outer * (inner.max() + 1.0) + inner


def _values(column: Numbers | Text) -> Numbers:
    """Text goes by its own order or the alphabet. A missing value is the greatest."""
    if isinstance(column, Text):
        texts = np.strings.lower(np.array(column.levels, np.dtypes.StringDType()))
        order = np.arange(len(texts)) if column.declared else np.argsort(texts, kind="stable")
        return np.append(order.argsort(), len(texts)).astype(np.float64)[column.codes]
    return np.nan_to_num(column, nan=np.finfo(np.float64).max)
