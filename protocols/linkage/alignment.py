"""Agreeing on the rows that two parties will use, and on one order for them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushfit.actors import Party, Simulator, Tape, functionality
from hushfit.protocols.blocks.announcement import announce, announcement
from hushfit.protocols.linkage.matching import (
    MOST_IDS,
    Ids,
    RowNumbers,
    find_matches,
    matching,
    offer_matches,
)
from hushfit.protocols.linkage.row_order import UnusedIds

Mask = NDArray[np.bool]


class Records(NamedTuple):
    complete: Mask  # for each of this party's rows
    ids: Ids | None = None  # without them, rows are paired by position
    empty_rows: tuple[int, ...] = ()  # where its file had rows of empty cells, which were skipped
    note: str = ""  # on how its rows were counted; shown to this party alone
    unused_ids: UnusedIds | None = None  # if it has an ID column, but is paired by position
    presumed: int = 0  # incomplete rows that count as matched, although their IDs are withheld


class Pairing(NamedTuple):
    """All that a party learns from lining up."""

    their_size: int
    rows: RowNumbers  # its own rows that have a partner, in the common order
    partner_complete: Mask  # for each of those


@functionality
def alignment(tape: Tape, a: Records, b: Records) -> tuple[Pairing, Pairing]:
    """Pair rows by ID, or by position if there are no IDs and the tables are equally long.

    Each party learns the other's size, which of its own rows have a partner, and which of those
    partners are complete.
    """
    sizes = len(a.complete), len(b.complete)
    if a.ids is None or b.ids is None:
        rows_a = rows_b = _by_position(*sizes)
    else:
        rows_a, rows_b = matching.ideal(tape, [a.ids, b.ids], sizes)
    return (
        Pairing(sizes[1], rows_a, b.complete[rows_b]),
        Pairing(sizes[0], rows_b, a.complete[rows_a]),
    )


@alignment.both
async def pair_rows(me: Party, records: Records) -> Pairing:
    size = len(records.complete)
    their_size = (await announce(me, size, int))[1 - me.index]
    if their_size < 0 or (records.ids is not None and their_size > MOST_IDS):
        raise me.blame("an impossible number of rows")
    if records.ids is None:
        rows = _by_position(size, their_size)
    elif (size, me.index) < (their_size, 1 - me.index):  # Alice's size sets most of the traffic
        rows = await find_matches(me, records.ids, (size, their_size))
    else:
        rows = await offer_matches(me, records.ids, (their_size, size))
    own = _pack(records.complete[rows])
    theirs = (await announce(me, own, bytes))[1 - me.index]
    if len(theirs) != len(own):
        raise me.blame("the wrong number of marks for complete rows")
    complete = np.unpackbits(np.frombuffer(theirs, np.uint8), count=len(rows)).view(np.bool)
    return Pairing(their_size, rows, complete)


def _by_position(size: int, their_size: int) -> RowNumbers:
    return np.arange(size if size == their_size else 0)


def _pack(mask: Mask) -> bytes:
    return np.packbits(mask).tobytes()


def _in_party_order(me: Party, own: object, theirs: object) -> list[object]:
    return [own, theirs] if me.first else [theirs, own]


@alignment.simulator
async def fake_pairing(sim: Simulator, records: Records, pairing: Pairing) -> None:
    size, rows = len(records.complete), pairing.rows
    await sim.answer(announcement, _in_party_order(sim, pairing.their_size, size))
    if records.ids is not None:
        await sim.answer(matching, rows)
    masks = _pack(pairing.partner_complete), _pack(records.complete[rows])
    await sim.answer(announcement, _in_party_order(sim, *masks))
