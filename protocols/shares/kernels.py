"""The protocols under `Shared`, on additive shares of long integers.

A value of `width` bits leaves a spare one: |x| < 2^(width - 2). Once it is made non-negative, its
top bit is 0, so the shares' top bits alone show whether they wrap round (Rathee et al., S&P 2021).
"""

import math
from typing import NamedTuple

import numpy as np

from hushfit.actors import Party, Simulator, Tape, functionality
from hushfit.protocols.blocks.chunks import in_chunks
from hushfit.protocols.blocks.long_product import (
    Terms,
    choose_terms,
    join_longs,
    offer_terms,
    random_longs,
    share_longs,
)
from hushfit.protocols.blocks.opening import give_share, opening_to_bob, take_share
from hushfit.protocols.blocks.ring import Bits, Ring, Words
from hushfit.protocols.crypto import longs
from hushfit.protocols.crypto.longs import Longs
from hushfit.protocols.shares.carries import carry

Shares = tuple[Longs, Longs]


def whole_number(value: int, ring: int, dimensions: int = 1) -> Longs:
    return longs.from_integers(np.full((1,) * dimensions, value, object), ring)


async def bits_times(me: Party, chooser: int, bits: Bits, values: Longs, ring: int) -> Longs:
    """Shares of the sum of 2^i·bits[i]·values[:, i], from the chooser's bits."""

    async def step(me: Party, part: slice) -> Longs:
        terms = Terms(values.shape[1], len(bits), part.stop - part.start, ring)
        if me.index == chooser:
            return await choose_terms(me, bits[:, part], terms)
        return await offer_terms(me, values[..., part], terms)

    return await in_chunks(me, step, bits.shape[1], math.prod(values.shape[:-1]))


async def _conjunctions(me: Party, bits: Bits, ring: int) -> Shares:
    """This party's numbers, from one row of bits for each place, and shares of the two's AND."""
    own = longs.resize(bits.astype(np.uint64)[None, None], ring)
    return longs.by_place(own)[:, 0], (await bits_times(me, 0, bits, own, ring))[:, 0]


async def from_bits(me: Party, bits: Bits, ring: int) -> Longs:
    """Shares of unsigned numbers, from XOR shares of their bits: a ^ b = a + b - 2ab."""
    own, both = await _conjunctions(me, bits, ring)
    return longs.subtract(own, longs.shift_left(both, 1))


@functionality
def long_comparison(tape: Tape, a: Longs, b: Longs, bits: int, into: int) -> Shares:
    """Shares of 1 for each negative value and 0 for the others. They fit `bits` with their sign."""
    return share_longs(tape, (join_longs(a, b, bits) < 0).astype(np.uint8), into)


@long_comparison.both
async def negatives(me: Party, x: Longs, bits: int, into: int) -> Longs:
    signs = longs.field(x, bits - 1, 1) ^ await carry(me, x, bits - 1)
    return longs.low(await from_bits(me, signs[None], into), into)


long_comparison.simulate_by_composition()
long_comparison.blind(lambda tape, x, bits, into: random_longs(tape, x.shape[1:], into))


@functionality
def long_rescaling(tape: Tape, a: Longs, b: Longs, width: int, into: int, shift: int) -> Shares:
    """Shares in a ring of `into` bits of floor(x / 2^shift), for shift <= width - 2."""
    return share_longs(tape, join_longs(a, b, width) >> shift, into)


@long_rescaling.both
async def rescale(me: Party, x: Longs, width: int, into: int, shift: int) -> Longs:
    count, offset = x.shape[1], (1 << width - 2) * me.first
    raised = longs.low(longs.add(longs.resize(x, width), whole_number(offset, width)), width)
    flags = [longs.field(raised, width - 1, 1)]
    if shift:
        flags.append(await carry(me, raised, shift))
    own, both = await _conjunctions(me, np.concatenate(flags)[None], into)
    either = longs.subtract(own, both)
    shares = longs.resize(longs.shift_right(raised, shift), into)
    shares = longs.subtract(shares, longs.shift_left(either[:, :count], width - shift))
    if shift:
        shares = longs.add(shares, longs.subtract(either, both)[:, count:])
    return longs.low(longs.subtract(shares, whole_number(offset >> shift, into)), into)


long_rescaling.simulate_by_composition()
long_rescaling.blind(lambda tape, x, width, into, shift: random_longs(tape, x.shape[1:], into))


class Factors(NamedTuple):
    """Of x·y. A factor's holder is the party that has all of it, if there is one."""

    width: int  # of x, which sets the cost. One bit stands for 0 or -1, and needs no spare
    ring: int  # of y and of the product
    x_holder: int | None = None
    y_holder: int | None = None


@functionality
def long_multiplication(tape: Tape, a: Shares, b: Shares, factors: Factors) -> Shares:
    """Shares of x·y, for x of shape (n,) and y of shape (column, n)."""
    x, y = join_longs(a[0], b[0], factors.width), join_longs(a[1], b[1], factors.ring)
    return share_longs(tape, x * y, factors.ring)


@long_multiplication.both
async def multiply(me: Party, own: Shares, factors: Factors) -> Longs:
    # With x raised so that its top bit is 0, the carry into that bit is the XOR of the shares' top
    # bits. So x is the sum of both shares' lower bits, less that XOR at the top bit's place.
    (x, y), (width, ring, x_holder, y_holder) = own, factors
    offset = (1 << width) >> 2 if x_holder is None else 0
    raised = longs.add(longs.resize(x, width), whole_number(offset * me.first, width))
    choosers = [who for who in (0, 1) if x_holder in (None, who) and y_holder != who]

    async def step(me: Party, part: slice) -> Longs:
        bits, mine = longs.bits_of(raised[:, part], width), y[..., part]
        values = np.repeat(mine[:, :, None], width, axis=2)
        values[:, :, -1] = np.where(bits[-1], mine, longs.negate(mine))
        known = longs.resize(longs.signed(raised[:, part], width), ring, is_signed=True)
        known = longs.subtract(known, whole_number(offset, ring))
        shares = longs.multiply(mine, known[:, None])
        for each in await me.each(lambda me, c: bits_times(me, c, bits, values, ring), choosers):
            shares = longs.add(shares, each)
        return shares

    return longs.low(await in_chunks(me, step, x.shape[1], width * math.prod(y.shape[:2])), ring)


long_multiplication.simulate_by_composition()
long_multiplication.blind(
    lambda tape, own, factors: random_longs(tape, own[1].shape[1:], factors.ring)
)


@functionality
def private_opening(a: Words, b: Words, ring: Ring, to: int) -> tuple[Words | None, Words | None]:
    """The party with index `to` learns the shared values, reduced."""
    values = ring.reduce(np.asarray(a + b))
    return (None, values) if to else (values, None)


@private_opening.both
async def reveal_to(me: Party, x: Words, ring: Ring, to: int) -> Words | None:
    return await (take_share if me.index == to else give_share)(me, x, ring)


@private_opening.simulator
async def fake_reveal_to(
    sim: Simulator, x: Words, values: Words | None, ring: Ring, to: int
) -> None:
    await sim.answer(opening_to_bob, values)
