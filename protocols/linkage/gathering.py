"""Moving shared values between a link's slots and its n usable rows, whose slots nobody knows.

One party brings her own slots to the front, in her order. There a prefix sum numbers the usable
ones. She shuffles those numbers and the other party sees them, as in `routing`. Her moves and then
his make a way from the slots to the rows, which serves any number of times, in both directions.
If the slots are picked from lists, they are all usable, and are sorted by their shared ranks.
"""

from typing import NamedTuple

import numpy as np

from hushfit.actors import Party, Simulator, Tape, functionality
from hushfit.protocols.blocks.opening import give_share, opening_to_bob, take_share
from hushfit.protocols.blocks.permutation import follow, permute, steer
from hushfit.protocols.blocks.ring import BIT, WORD32, WORD64, Bits, Ring, Shape, Words
from hushfit.protocols.blocks.selection import bit_times, to_ring
from hushfit.protocols.crypto.benes import Permutation
from hushfit.protocols.linkage.link import Link
from hushfit.protocols.linkage.private_id import seeker_of
from hushfit.protocols.linkage.retrieval import retrieve, supply
from hushfit.protocols.linkage.sorting import sort
from hushfit.protocols.shares import Shared
from hushfit.protocols.shares.local import HEADROOM, encode, width_for
from hushfit.protocols.statistics.table import Numbers


class Leg(NamedTuple):
    order: Permutation | None  # at the party that knows it
    items: int
    kept: int  # the first so many go on


Way = tuple[Leg, ...]


async def words_in_slots(
    me: Party, link: Link, holder: int, own: Words | None, column: Shape, ring: Ring
) -> Words:
    """Shares of one party's words, which lie in its places along the last axis."""
    if link.picks is None:
        return own if own is not None and me.index == holder else ring.zeros((*column, link.slots))
    shape = *column, link.sizes[holder]
    if own is not None and me.index == holder:
        return await supply(me, own, shape, link.n, ring)
    return await retrieve(me, link.picks, shape, link.n, ring)


async def in_slots(
    me: Party, link: Link, holder: int, own: Numbers | None, *column: int, bound: float, point: int
) -> Shared:
    """The same for numbers. They stay private unless they are picked, and then go word by word."""
    if link.picks is None or 0 in column:
        own = own if link.picks is None else np.zeros((*column, link.slots))
        return Shared.input(me, holder, own, (*column, link.slots), bound=bound, point=point)
    if (width := width_for(bound, point)) > WORD64.bits:
        coarse = point - WORD32.bits
        high = None if own is None else np.ldexp(np.rint(np.ldexp(own, coarse)), -coarse)
        low = None if own is None or high is None else own - high
        first = await in_slots(me, link, holder, high, *column, bound=2 * bound, point=coarse)
        second = await in_slots(me, link, holder, low, *column, bound=2.0**-coarse, point=point)
        return (await first.plus(second)).within(bound)
    ring, words = Ring(width), None
    if me.index == holder:
        shape = *column, link.sizes[holder]
        words = ring.reduce((await me.compute(encode, own, shape, bound, point, width))[0])
    words = await words_in_slots(me, link, holder, words, column, ring)
    return await Shared.from_words(me, words, width, bound=bound, point=point).widen(2**HEADROOM)


async def weights(me: Party, link: Link, ring: Ring) -> Words:
    """Shares of 1 in each slot where both parties have a row, and of 0 elsewhere."""
    if not link.has_gaps:
        return ring.reduce(np.full(link.slots, int(me.first)))
    present = link.present.view(np.uint8)
    return await bit_times(me, 0, present, ring.reduce(present), ring)


async def arrange(
    me: Party, link: Link, holder: int | None = None, keys: Numbers | None = None
) -> Way:
    """The way to the usable rows, sorted by the keys of the party with index `holder`, if any.

    There is a key for each row of that party's table. Ties stay in the table's order.
    """
    if holder is None and not link.has_gaps:
        return ()
    holder = seeker_of(link.sizes) if holder is None else holder
    first = None
    if me.index == holder:
        by_key = [] if keys is None else [link.spread(keys)]
        first = Permutation.sorting(~link.present, *by_key, link.rows)
    if link.picks is not None:
        ranks = None if first is None else WORD32.reduce(first.destinations)
        shares = await words_in_slots(me, link, holder, ranks, (), WORD32)
        own = await sort(me, shares, link.sizes[holder].bit_length())
        return tuple(Leg(own if who == me.index else None, link.n, link.n) for who in (1, 0))
    if not link.has_gaps:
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
