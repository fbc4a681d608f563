"""A bit times a ring element, from one OT. All share arithmetic is built on this.

Correlated OT as in Asharov, Lindell, Schneider and Zohner (CCS 2013). Bits have shape (n,) and
values (..., n): one OT carries a whole column, however long.
"""

import math

import numpy as np
from numpy.typing import NDArray

from hushfit.actors import Message, Party, Simulator, Tape, functionality
from hushfit.protocols.blocks import ot
from hushfit.protocols.blocks.chunks import in_chunks
from hushfit.protocols.blocks.ring import BIT, Bits, Ring, Shape, Words

Shares = tuple[Words, Words]


class Correction(Message, frozen=True):
    words: NDArray[np.uint8]


def _correction(values: Words, ring: Ring) -> Correction:
    return Correction(np.packbits(BIT.reduce(values)) if ring == BIT else ring.pack(values))


async def _receive(me: Party, shape: Shape, ring: Ring) -> Words:
    if ring != BIT:
        return ring.unpack((await me.recv(Correction, words=ring.layout(shape))).words)
    packed = (await me.recv(Correction, words=(np.uint8, (-(-math.prod(shape) // 8),)))).words
    return np.unpackbits(packed, count=math.prod(shape)).reshape(shape)


@functionality
def correlated_ot(tape: Tape, bits: Bits, values: Words, shape: Shape, ring: Ring) -> Shares:
    """Shares of Alice's bits times Bob's values."""
    return ring.share(tape, values * ring.reduce(bits))


@correlated_ot.alice
async def choose_multiple(me: Party, bits: Bits, shape: Shape, ring: Ring) -> Words:
    pads = await ot.choose(me, bits, shape, ring)
    return ring.reduce(pads + await _receive(me, shape, ring) * ring.reduce(bits))


@correlated_ot.bob
async def offer_multiple(me: Party, values: Words, shape: Shape, ring: Ring) -> Words:
    if_zero, if_one = await ot.offer(me, None, shape, ring)
    await me.send(_correction(if_zero - if_one + values, ring))
    return ring.reduce(-if_zero)


@correlated_ot.simulator_for_alice
async def fake_offer(sim: Simulator, bits: Bits, share: Words, shape: Shape, ring: Ring) -> None:
    """The pad that Alice did not choose masks each correction."""
    await sim.send(_correction(ring.random(sim.tape, shape), ring))


@correlated_ot.simulator_for_bob
async def fake_choice(sim: Simulator, _: Words, share: Words, shape: Shape, ring: Ring) -> None:
    await sim.recv(Correction)


correlated_ot.blind_for_alice(lambda tape, bits, shape, ring: ring.random(tape, shape))
correlated_ot.blind_for_bob(lambda tape, values, shape, ring: ring.random(tape, shape))


async def bit_times(me: Party, chooser: int, bits: Bits, values: Words, ring: Ring) -> Words:
    """Shares of one party's bits times the other's values. `chooser` is the index of the first."""

    async def step(me: Party, part: slice) -> Words:
        shape = values[..., part].shape
        if me.index == chooser:
            return await choose_multiple(me, bits[part], shape, ring)
        return await offer_multiple(me, values[..., part], shape, ring)

    return await in_chunks(me, step, len(bits), ring.weight * math.prod(values.shape[:-1]))


async def cross_terms(me: Party, bits: Bits, values: Words, ring: Ring) -> Words:
    """Shares of Alice's bits times Bob's values, plus Bob's bits times Alice's values."""
    one, other = await me.each(lambda me, who: bit_times(me, who, bits, values, ring), (0, 1))
    return one + other


async def pick(me: Party, table: Words, index: Words, holder: int, ring: Ring) -> Words:
    """Shares of the entries of the holder's table, (..., entries, n), at the other's indices.

    Each bit of an index keeps one half of what is left. The other party gives a table of zeros.
    """
    for place in reversed(range(table.shape[-2].bit_length() - 1)):
        lower, upper = np.split(table, 2, axis=-2)
        gap, bits = upper - lower, ring.bit(index, place)
        table = lower + await bit_times(me, 1 - holder, bits, gap, ring)
        if me.index != holder:
            table += gap * bits
    return table[..., 0, :]


@functionality
def selection(tape: Tape, a: tuple[Bits, Words], b: tuple[Bits, Words], ring: Ring) -> Shares:
    """Shares of shared values where a shared bit is 1, and of zeros elsewhere."""
    return ring.share(tape, (a[1] + b[1]) * ring.reduce(a[0] ^ b[0]))


@selection.both
async def select(me: Party, shares: tuple[Bits, Words], ring: Ring) -> Words:
    bits, values = shares
    kept = values * ring.reduce(bits)  # (a ^ b)·v = b·v + a·(v - 2·b·v)
    return ring.reduce(kept + await cross_terms(me, bits, values - 2 * kept, ring))


selection.simulate_by_composition()
selection.blind(lambda tape, shares, ring: ring.random(tape, shares[1].shape))


@functionality
def bit_conversion(tape: Tape, a: Bits, b: Bits, ring: Ring) -> Shares:
    """Shared bits, as shares of 0 or 1 in a larger ring."""
    return ring.share(tape, a ^ b)


@bit_conversion.both
async def to_ring(me: Party, bits: Bits, ring: Ring) -> Words:
    own = ring.reduce(bits.ravel())  # a ^ b = a + b - 2ab
    shares = own + await bit_times(me, 0, bits.ravel(), -(2 * own), ring)
    return ring.reduce(shares).reshape(bits.shape)


bit_conversion.simulate_by_composition()
bit_conversion.blind(lambda tape, bits, ring: ring.random(tape, bits.shape))
