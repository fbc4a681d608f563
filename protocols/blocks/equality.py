"""Whether two private numbers are equal, as a shared bit.

Short numbers go through one OT lookup. For long ones, one OT a bit gives shares of how many bits
differ. That count is zero just if Alice's share is the opposite of Bob's, which is the same
question about a number only as long as the largest count.
"""

import numpy as np

from hushfit.actors import Party, Tape, functionality
from hushfit.protocols.blocks.chunks import in_chunks
from hushfit.protocols.blocks.lookup import WIDEST, look_up, offer_tables
from hushfit.protocols.blocks.ring import BIT, Bits, Ring, Words
from hushfit.protocols.blocks.selection import to_ring

BYTE = Ring(8)


@functionality
def equality(tape: Tape, a: Words, b: Words, bits: int) -> tuple[Bits, Bits]:
    """Shares of whether the low `bits` bits of Alice's and Bob's words agree, place by place."""
    return BIT.share(tape, Ring(bits).reduce(a) == Ring(bits).reduce(b))


@equality.both
async def are_equal(me: Party, own: Words, bits: int) -> Bits:
    key_words = 2 * bits  # each bit takes an OT, whose 128-bit key is what fills the cache
    return await in_chunks(me, lambda me, part: _agree(me, own[part], bits), len(own), key_words)


async def _agree(me: Party, own: Words, bits: int) -> Bits:
    numbers = Ring(bits).reduce(own)
    if bits > WIDEST:
        differences = await to_ring(me, _bits_of(numbers, bits), BYTE)
        distance = differences.sum(axis=0, dtype=np.uint8)
        return await _agree(me, distance if me.first else -distance, bits.bit_length())
    if me.first:
        return await look_up(me, numbers, bits)
    return await offer_tables(me, np.uint64(1) << numbers, bits)


def _bits_of(numbers: Words, bits: int) -> Bits:
    """Along a new first axis. Shifting bytes moves an eighth as much memory as shifting words."""
    octets = np.ascontiguousarray(Ring(bits).pack(numbers).T)
    spread = octets[:, None] >> np.arange(8, dtype=np.uint8)[:, None]
    return BIT.reduce(spread.reshape(8 * len(octets), len(numbers))[:bits])


equality.simulate_by_composition()
equality.blind(lambda tape, own, bits: tape.bits(len(own)))
