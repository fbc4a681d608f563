"""Lining two tables up on one list of slots, by ID or by position.

A slot is *usable* if both parties have a complete row there. By default neither learns which those
are. `gathering` then moves shared values between the slots and the usable rows.

Usually each party lays its own values on the slots. If few rows are paired, the slots are just
the pairs. Each party then lays its values on a list of its own, and the other *picks* shares there.
"""

import hashlib
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushfit.actors import Party
from hushfit.actors.errors import Refusal
from hushfit.actors.release import Release
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.blocks.equality import are_equal
from hushfit.protocols.blocks.opening import opening
from hushfit.protocols.blocks.ring import BIT, WORD32
from hushfit.protocols.blocks.selection import bit_times
from hushfit.protocols.linkage.alignment import Mask, Records, alignment
from hushfit.protocols.linkage.counts import counts_if_enough
from hushfit.protocols.linkage.matching import MOST_IDS, RowNumbers
from hushfit.protocols.linkage.oprf import Sizes
from hushfit.protocols.linkage.private_id import private_id
from hushfit.protocols.linkage.row_order import ROW_ORDER, check_row_order

ABSENT = -1

SIZES = Release("sizes", "the sizes of both tables", "verdict")
LAYOUT = Release("layout", "whether the files' empty rows agree", "verdict")
# Two such counts can differ by one person, so the ledger must see them.
MATCHED = Release("matched", "how many IDs match, and how many of those are complete", "statistic")
COMPLETE = Release("complete", "how many rows are complete at both", "statistic")
MATCHES = Release(
    "matches", "the IDs that both hold, and which of their rows are complete", "verdict"
)
NEAR_COUNTS = Release("near-counts", "whether an earlier run had nearly the same rows", "verdict")
GAPS = Release("gaps", "which rows are incomplete", "verdict")


def link_releases(by_id: bool, hide: bool) -> tuple[Release, ...]:
    """All that `cover.covered_link` opens."""
    if hide:
        return NEAR_COUNTS, SIZES, *([MATCHED] if by_id else [ROW_ORDER, LAYOUT, COMPLETE])
    return SIZES, *([MATCHES] if by_id else [ROW_ORDER, LAYOUT, GAPS])


class Link(NamedTuple):
    rows: RowNumbers  # at each place, this party's row, or ABSENT if it has no complete one there
    n: int  # usable slots
    matched: int  # pairs of rows, complete or not
    sizes: Sizes  # of the tables, in the parties' order
    picks: RowNumbers | None = (
        None  # for each slot, a place in the other's list, if there are lists
    )
    thinned: float = 0.0  # about how many pairs were left out, so that n gives nobody away

    @property
    def slots(self) -> int:
        return len(self.rows if self.picks is None else self.picks)

    @property
    def has_gaps(self) -> bool:
        return self.slots > self.n

    @property
    def hidden(self) -> bool:
        """Whether either party is left unsure which of its rows are used."""
        return self.has_gaps or self.picks is not None

    @property
    def present(self) -> Mask:
        return self.rows > ABSENT

    @property
    def dropped(self) -> int:
        return self.matched - self.n

    @property
    def match_rate(self) -> float:
        """The share of the smaller table's rows that have a partner."""
        return self.matched / min(self.sizes)

    @property
    def noise(self) -> float:
        """What thinning does to an estimate, in standard errors."""
        return math.sqrt(self.thinned / self.n)

    @property
    def warnings(self) -> tuple[str, ...]:
        return (
            f"About {self.thinned:.0f} rows were dropped at random. An earlier run had nearly the "
            "same rows, and two exact counts would show whether the few others have a partner.",
        ) * bool(self.thinned)

    def places(self, party: int) -> int:
        """The length of the list on which that party lays its values."""
        return self.slots if self.picks is None else self.sizes[party]

    @property
    def partners(self) -> Mask:
        """For each of the other party's places, whether this one has a row for it."""
        if self.picks is None:
            return self.present
        return np.isin(np.arange(sum(self.sizes) - len(self.rows)), self.picks)

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """From this party's rows to their places, along the last axis, with zeros if absent."""
        spread = values[..., self.rows]
        spread[..., ~self.present] = 0
        return spread


def on_common_slots(a: Link, b: Link) -> tuple[Link, Link]:
    """For ideals: the same pairs on the same slots, and any other listed rows on later ones."""
    if a.picks is None or b.picks is None:
        return a, b
    hers, his = np.delete(a.rows, b.picks), np.delete(b.rows, a.picks)
    first = np.concatenate([a.rows[b.picks], hers, np.full(len(his), ABSENT)])
    second = np.concatenate([b.rows[a.picks], np.full(len(hers), ABSENT), his])
    return a._replace(rows=first, picks=None), b._replace(rows=second, picks=None)


async def link_rows(me: Party, records: Records, hide: bool, fewest: int) -> Link:
    """Both refuse if under `fewest` slots are usable. With `hide`, they do not learn how many."""
    by_id, fewest = records.ids is not None, max(1, fewest)
    first, second = await SIZES.open(me, announcement, len(records.complete), int)
    sizes = first, second
    if min(sizes) < 0 or (by_id and max(sizes) > MOST_IDS):
        raise me.blame("an impossible number of rows")
    lengths = f"{me.names[0]} has {first} rows and {me.names[1]} has {second}"
    if not by_id:
        await _check_lengths(me, records, sizes, lengths)
        await check_row_order(me, records.unused_ids)
        await _check_empty_rows(me, records.empty_rows)
    pair = _openly if not hide else _by_id if by_id else _by_position
    if min(sizes) >= fewest and (link := await pair(me, records, sizes, fewest)):
        return link
    needed = f"The rule party_rows and the method need at least {fewest}"
    if not by_id:
        raise Refusal(f"too few rows are complete at both parties. {needed}")
    raise Refusal(
        f"too few IDs match, among the rows with no missing value: {lengths}. {needed}. "
        "Check that both tables hold the same kind of ID, with the same prefix"
    )


async def _by_id(me: Party, records: Records, sizes: Sizes, fewest: int) -> Link | None:
    if not (placed := await MATCHED.open(me, private_id, records, sizes, fewest)):
        return None
    rows = np.full(sum(sizes) - placed.n if placed.picks is None else sizes[me.index], ABSENT)
    rows[placed.places] = _complete_rows(records)
    return Link(rows, placed.n, min(placed.matched, *sizes), sizes, placed.picks)


async def _by_position(me: Party, records: Records, sizes: Sizes, fewest: int) -> Link | None:
    own = records.complete.view(np.uint8)
    both = await bit_times(me, 0, own, WORD32.reduce(own), WORD32)
    total = both.sum(dtype=np.uint32, keepdims=True)
    counts = await COMPLETE.open(me, counts_if_enough, total, fewest)
    if counts and counts[0] > own.sum():
        raise me.blame("shares of more complete rows than there are")
    return Link(_complete_rows(records), counts[0], sizes[0], sizes) if counts else None


async def _openly(me: Party, records: Records, sizes: Sizes, fewest: int) -> Link | None:
    release = GAPS if records.ids is None else MATCHES
    _, rows, partner_complete = await release.open(me, alignment, records)
    usable = rows[records.complete[rows] & partner_complete]
    return Link(usable, len(usable), len(rows), sizes) if len(usable) >= fewest else None


def _complete_rows(records: Records) -> RowNumbers:
    return np.where(records.complete, np.arange(len(records.complete)), ABSENT)


async def _check_lengths(me: Party, records: Records, sizes: Sizes, lengths: str) -> None:
    if sizes[0] != sizes[1]:
        noted = any(await LAYOUT.open(me, announcement, bool(records.note), bool))
        note = records.note or "In a table of one column, a blank row is a missing value." * noted
        raise Refusal(
            f"{lengths}: the tables must have the same rows in the same order, "
            f"or be matched with --id. {note}".rstrip()
        )


async def _check_empty_rows(me: Party, own: tuple[int, ...]) -> None:
    """If each party skipped as many, they may be records, and equal lengths prove nothing."""
    if await LAYOUT.open(me, announcement, len(own), int) != [len(own)] * 2 or not own:
        return
    digest = hashlib.blake2s(np.array(own, "<i8").tobytes(), digest_size=8).digest()
    same = await are_equal(me, np.frombuffer(digest, "<u8"), 64)
    if not await LAYOUT.open(me, opening, same, BIT):
        raise Refusal(
            "both tables have rows of empty cells, in different places, so their rows could be "
            "paired in two ways. Delete those that are spacers, and write NA in the others"
        )
