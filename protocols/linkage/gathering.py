"""Moving shared values between a link's slots and its n usable rows, whose slots nobody knows.

One party brings her own slots to the front, in her order. There a prefix sum numbers the usable
ones. She shuffles those numbers and the other party sees them, as in `routing`. Her moves and then
his make a way from the slots to the rows, which serves any number of times, in both directions.
"""

from typing import NamedTuple

import numpy as np

from hushfit.actors import Party, Simulator, Tape, functionality
from hushfit.protocols.blocks.opening import give_share, opening_to_bob, take_share
from hushfit.protocols.blocks.permutation import follow, permute, steer
from hushfit.protocols.blocks.ring import BIT, WORD32, Bits, Ring, Words
from hushfit.protocols.blocks.selection import bit_times, to_ring
from hushfit.protocols.crypto.benes import Permutation
from hushfit.protocols.linkage.link import Link
from hushfit.protocols.linkage.private_id import seeker_of
from hushfit.protocols.statistics.table import Numbers


class Leg(NamedTuple):
    order: Permutation | None  # at the party that knows it
    items: int
    kept: int  # the first so many go on


Way = tuple[Leg, ...]


async def weights(me: Party, link: Link, ring: Ring) -> Words:
    """Shares of 1 in each slot where both parties have a row, and of 0 elsewhere."""
    if not link.hidden:
        return ring.reduce(np.full(link.slots, int(me.first)))
    present = link.present.view(np.uint8)
    return await bit_times(me, 0, present, ring.reduce(present), ring)


async def arrange(
    me: Party, link: Link, holder: int | None = None, keys: Numbers | None = None
) -> Way:
    """The way to the usable rows, sorted by the keys of the party with index `holder`, if any.

    There is a key for each row of that party's table. Ties stay in the table's order.
    """
    if holder is None and not link.hidden:
        return ()
    holder = seeker_of(link.sizes) if holder is None else holder
    first = None
    if me.index == holder:
        by_key = [] if keys is None else [link.spread(keys)]
        first = Permutation.sorting(~link.present, *by_key, link.rows)
    if not link.hidden:
        return (Leg(first, link.n, link.n),)
    kept = min(link.slots, link.sizes[holder])
    flags = (await permute(me, first, await weights(me, link, BIT), BIT))[:kept]
    if first is None:
        last = await finish_compaction(me, flags)
        return Leg(None, link.slots, kept), Leg(last, kept, link.n)
    shuffle = (await start_compaction(me, flags)).destinations
    both = np.concatenate([shuffle, np.arange(kept, link.slots)])[first.destinations]
    return Leg(Permutation(both), link.slots, kept), Leg(None, kept, link.n)


async def gather(me: Party, way: Way, x: Words, ring: Ring) -> Words:
    """From shares with a slot to each place of the last axis, to shares with a row to each."""
    for leg in way:
        x = (await permute(me, leg.order, x, ring))[..., : leg.kept]
    return x


async def scatter(me: Party, way: Way, x: Words, ring: Ring) -> Words:
    """The reverse of `gather`, with zeros in the slots that hold no usable row."""
    for leg in reversed(way):
        padded = np.concatenate([x, ring.zeros((*x.shape[:-1], leg.items - leg.kept))], axis=-1)
        x = await permute(me, leg.order, padded, ring, inverse=True)
    return x


@functionality
def compaction(tape: Tape, a: Bits, b: Bits) -> tuple[Permutation, Permutation]:
    """Two random moves. Alice's and then Bob's bring the flagged items to the front, in order."""
    flagged, others = np.flatnonzero(a ^ b), np.flatnonzero(a == b)
    first = Permutation(tape.permutation(len(a)))
    return first, Permutation(first.apply(np.argsort(np.concatenate([flagged, others[::-1]]))))


async def _destinations(me: Party, flags: Bits) -> Words:
    """Flagged items go to the front in order, and the others to the end in reverse."""
    ones, places = await to_ring(me, flags, WORD32), np.arange(len(flags), dtype=np.uint32)
    from_the_end = places[::-1]
    return np.asarray(np.cumsum(ones, dtype=np.uint32) - ones + (me.first - ones) * from_the_end)


@compaction.alice
async def start_compaction(me: Party, flags: Bits) -> Permutation:
    shuffle = Permutation(me.tape.permutation(len(flags)))
    await give_share(me, await steer(me, (shuffle, await _destinations(me, flags)), WORD32), WORD32)
    return shuffle


@compaction.bob
async def finish_compaction(me: Party, flags: Bits) -> Permutation:
    shuffled = await follow(me, await _destinations(me, flags), WORD32)
    destinations = (await take_share(me, shuffled, WORD32)).astype(np.intp)
    if not np.array_equal(np.sort(destinations), np.arange(len(flags))):
        raise me.blame("shares of something that is not a permutation")
    return Permutation(destinations)


@compaction.simulator_for_alice
async def fake_finish(sim: Simulator, flags: Bits, move: Permutation) -> None:
    await sim.answer(opening_to_bob, None)


@compaction.simulator_for_bob
async def fake_start(sim: Simulator, flags: Bits, move: Permutation) -> None:
    """What Bob is shown is his own move."""
    await sim.answer(opening_to_bob, WORD32.reduce(move.destinations))


compaction.blind(lambda tape, flags: Permutation(tape.permutation(len(flags))))
