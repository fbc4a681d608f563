"""A common list of slots for two tables, on which neither party can tell which rows are paired.

The functionality is Private-ID (Buddhavarapu et al. 2020). The construction follows Garimella,
Mohassel, Rosulek, Sadeghian and Singh, "Private Set Operations from Oblivious Switching" (PKC
2021), where one party sees which of the other's items match, but only in a shuffled order.

The *holder* has the larger table. He gives his rows random places, and offers those as payloads.
The *seeker* shuffles her rows and looks them up. He is shown which of them found a complete row,
and gives each of the others a spare place. She is shown each row's place, but not where it came
from. Last, he names the spare places that are left, and both close those gaps.

If few rows are paired, most slots would be wasted. Then each party keeps a shuffled list of its own
rows, and learns only where the pairs are in the other's. He has seen where they are in hers. He
takes the payloads from there, in an order of his own, and shows them to her.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushfit.actors import Message, Party, Simulator, Tape, functionality
from hushfit.protocols.blocks.lookup import look_up, offer_tables
from hushfit.protocols.blocks.opening import give_share, opening_to_bob, take_share
from hushfit.protocols.blocks.ring import BIT, WORD32, WORD64, Bits, Words
from hushfit.protocols.blocks.selection import bit_times, to_ring
from hushfit.protocols.crypto.aes import Blocks
from hushfit.protocols.linkage.alignment import Records
from hushfit.protocols.linkage.circuit_psi import Found, Offer, hold, seek
from hushfit.protocols.linkage.counts import counts_if_enough, open_counts
from hushfit.protocols.linkage.matching import RowNumbers, hash_ids
from hushfit.protocols.linkage.oprf import Sizes
from hushfit.protocols.linkage.retrieval import retrieve, supply

SPARSE = 6  # from so many slots a pair, it costs less to hold the pairs' values in shares


class Placed(NamedTuple):
    places: RowNumbers  # of each of this party's rows: among sum(sizes) - n slots, or in its list
    n: int  # pairs that are complete at both parties. Only these share a slot
    matched: int
    picks: RowNumbers | None = None  # if there are lists: each pair's place in the other's


class Unused(Message, frozen=True):
    packed: NDArray[np.uint8]


@functionality
def private_id(
    tape: Tape, a: Records, b: Records, sizes: Sizes, fewest: int
) -> tuple[Placed | None, Placed | None]:
    """Each party gets random places for its rows. With under `fewest` pairs, both get None."""
    rows = [{id: row for row, id in enumerate(t.ids or ()) if id is not None} for t in (a, b)]
    matches = [(rows[0][id], rows[1][id]) for id in rows[0] if id in rows[1]]
    partners = {j: i for i, j in matches if a.complete[i] and b.complete[j]}
    if len(partners) < fewest:
        return None, None
    counts = len(partners), len(matches) + a.presumed + b.presumed
    if is_sparse(sizes, len(partners)):
        first, other = map(tape.permutation, sizes)
        j, i = np.array(list(partners.items()))[tape.permutation(len(partners))].T
        return Placed(first, *counts, other[j]), Placed(other, *counts, first[i])
    slots = tape.permutation(sum(sizes) - len(partners))
    spare = iter(slots[sizes[0] :])
    second = [slots[partners[j]] if j in partners else next(spare) for j in range(sizes[1])]
    return Placed(slots[: sizes[0]], *counts), Placed(np.array(second, np.intp), *counts)


def is_sparse(sizes: Sizes, n: int) -> bool:
    return sum(sizes) - n >= SPARSE * n


def seeker_of(sizes: Sizes) -> int:
    return int(sizes[1] < sizes[0])


@private_id.both
async def place_rows(me: Party, records: Records, sizes: Sizes, fewest: int) -> Placed | None:
    hashes = await me.compute(hash_ids, records.ids or (), me.tape)
    items = np.ascontiguousarray(hashes.view(np.uint64).reshape(-1, 4)[:, :2])
    side = _seek if me.index == seeker_of(sizes) else _hold
    return await side(me, items, records, (min(sizes), max(sizes)), fewest)


async def _seek(
    me: Party, items: Blocks, records: Records, sizes: Sizes, fewest: int
) -> Placed | None:
    order = me.tape.permutation(len(items))
    found = await seek(me, items[order], sizes)
    # He looks up his shares. Only those that make both bits 1 find whether her row is complete.
    tables = WORD64.reduce(records.complete[order] << (_found_and_complete(found) ^ 0b11))
    usable = await offer_tables(me, tables, 2)
    if not (counts := await _count(me, usable, found, records.presumed, fewest)):
        return None
    await give_share(me, usable, BIT)
    if sparse := is_sparse(sizes, n := counts[0]):
        shares = await supply(me, found.payloads, sizes[:1], n, WORD32)
    else:
        shares = await bit_times(me, 1 - me.index, usable, found.payloads, WORD32)
    places = (await take_share(me, shares, WORD32) >> 1).astype(np.intp)
    packed = (await me.recv(Unused, packed=(np.uint8, (-(-sum(sizes) // 8),)))).packed
    unused = np.unpackbits(packed, count=sum(sizes)).view(np.bool)
    taken = np.concatenate([places, np.flatnonzero(unused)])
    is_clash = taken.max() >= len(unused) or np.bincount(taken).max() > 1
    if is_clash or unused.sum() != _unused_count(sizes, n):
        raise me.blame("slots that are repeated or out of range")
    places, listed = _close_gaps(places, unused), np.argsort(order)
    return Placed(listed, *counts, places) if sparse else Placed(places[listed], *counts)


async def _hold(
    me: Party, items: Blocks, records: Records, sizes: Sizes, fewest: int
) -> Placed | None:
    spare, places = np.split(me.tape.permutation(sum(sizes)), [sizes[0]])
    found = await hold(me, Offer(items, WORD32.reduce(2 * places + records.complete)), sizes)
    shares = await look_up(me, _found_and_complete(found), 2)
    if not (counts := await _count(me, shares, found, records.presumed, fewest)):
        return None
    usable, own, picks = await take_share(me, shares, BIT), found.payloads.copy(), None
    if usable.sum() != (n := counts[0]):
        raise me.blame("shares that do not agree with the number of matches")
    left, given = np.split(spare, [_unused_count(sizes, n)])
    if is_sparse(sizes, n):
        picks = np.flatnonzero(usable)[me.tape.permutation(n)]
        own = own[picks] + await retrieve(me, picks, sizes[:1], n, WORD32)
    else:
        own[usable == 0] = 2 * given + 1  # a usable payload is odd too
        own += await bit_times(me, me.index, usable, own, WORD32)
    await give_share(me, own, WORD32)
    unused = np.zeros(sum(sizes), np.bool)
    unused[left] = True
    await me.send(Unused(np.packbits(unused)))
    return Placed(_close_gaps(places, unused), *counts, picks)


def _unused_count(sizes: Sizes, n: int) -> int:
    return min(sizes) if is_sparse(sizes, n) else n


def _found_and_complete(found: Found) -> NDArray[np.uint8]:
    """Shares of two bits: whether the holder has the ID, and whether his row is complete."""
    return np.asarray(found.flags | BIT.reduce(found.payloads) << 1)


async def _count(
    me: Party, usable: Bits, found: Found, presumed: int, fewest: int
) -> tuple[int, int] | None:
    flags: Words = await to_ring(me, np.stack([usable, found.flags]), WORD32)
    totals = flags.sum(axis=1, dtype=np.uint32) + WORD32.reduce([0, presumed])
    if not (counts := await open_counts(me, totals, fewest)):
        return None
    n, matched = counts
    if n > min(matched, len(usable)):
        raise me.blame("shares of more matches than there can be")
    return n, matched


def _close_gaps(places: RowNumbers, unused: NDArray[np.bool]) -> RowNumbers:
    return np.asarray(places - np.cumsum(unused)[places])


@private_id.simulator
async def fake_places(
    sim: Simulator, records: Records, placed: Placed | None, sizes: Sizes, fewest: int
) -> None:
    """The holder sees n flags in a random order, and the seeker sees random places."""
    await sim.answer(counts_if_enough, placed and (placed.n, placed.matched))
    if placed is None:
        return
    if sim.index == seeker_of(sizes):
        picks = (
            sim.tape.permutation(min(sizes))[: placed.n] if placed.picks is None else placed.picks
        )
        await sim.answer(opening_to_bob, BIT.reduce(np.isin(np.arange(min(sizes)), picks)))
        await sim.answer(opening_to_bob, None)
        await sim.recv(Unused)
        return
    unused = sim.tape.permutation(sum(sizes)) < _unused_count(sizes, placed.n)
    places = placed.places if placed.picks is None else placed.picks
    await sim.answer(opening_to_bob, None)
    await sim.answer(opening_to_bob, WORD32.reduce(2 * np.flatnonzero(~unused)[places] + 1))
    await sim.send(Unused(np.packbits(unused)))
