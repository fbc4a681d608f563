"""Comparison of shared values, by finding the carry in the sum of their shares.

As in CrypTFlow2 (Rathee et al., CCS 2020), the shares are cut into digits that go through OT
lookups. Unlike there, the carry ripples: it is the sixth index bit of the next digit's lookup, in
place of a tree of AND gates. That takes 1.2 OTs a bit, and one round a digit, since the parties
take turns to ask.
"""

from functools import cache

import numpy as np

from hushfit.actors import Party, Tape, functionality
from hushfit.protocols.blocks.chunks import in_chunks
from hushfit.protocols.blocks.lookup import WIDEST, Tables, look_up, offer_tables
from hushfit.protocols.blocks.ring import BIT, Bits, Ring, Words
from hushfit.protocols.crypto import longs
from hushfit.protocols.crypto.longs import Longs

WORDS_A_COMPARISON = 2 * WIDEST  # the pads of one lookup


@cache
def carry_tables(digit_bits: int, width: int) -> Tables:
    """Does a digit carry out? Each side's index is its digit, under its share of the carry in."""
    index = np.arange(1 << width, dtype=np.uint64)
    carry_in, digit = np.divmod(index, np.uint64(1 << digit_bits))
    carries = (digit[:, None] + digit + (carry_in[:, None] ^ carry_in)) >> digit_bits
    tables: Tables = np.bitwise_or.reduce(carries << index, axis=1)
    return tables


async def carry_out(me: Party, x: Words, bits: int) -> Bits:
    """Shares of the carry when the low `bits` bits of the two parties' numbers are added."""
    return (await long_carry(me, longs.from_integers(x.ravel(), bits), bits)).reshape(x.shape)


async def long_carry(me: Party, x: Longs, bits: int) -> Bits:
    """The same, for a vector of long integers."""

    async def ripple(me: Party, part: slice) -> Bits:
        carry = np.zeros(part.stop - part.start, np.uint8)
        start, asking = 0, me.first
        while start < bits:
            digit_bits = min(WIDEST - (start > 0), bits - start)
            width = digit_bits + (start > 0)
            index = longs.field(x[:, part], start, digit_bits) | (carry << np.uint8(digit_bits))
            if asking:
                carry = await look_up(me, index, width)
            else:
                carry = await offer_tables(me, carry_tables(digit_bits, width).take(index), width)
            start, asking = start + digit_bits, not asking
        return carry

    return await in_chunks(me, ripple, x.shape[1], WORDS_A_COMPARISON)


@functionality
def comparison(tape: Tape, a: Words, b: Words, ring: Ring) -> tuple[Bits, Bits]:
    """Shares of whether each shared value is negative. The ring has at least 2 bits.

    The cost grows with the ring, and shares in a larger ring will do, so name the smallest ring
    that holds the values.
    """
    return BIT.share(tape, ring.join(a, b) < 0)


@comparison.both
async def is_negative(me: Party, x: Words, ring: Ring) -> Bits:
    top = ring.bits - 1
    return ring.bit(x, top) ^ await carry_out(me, x, top)


comparison.simulate_by_composition()
comparison.blind(lambda tape, x, ring: tape.bits(x.shape))
