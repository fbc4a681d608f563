"""Whether two private numbers are equal, as a shared bit.

Each digit goes through an OT lookup. The digits all agree just if Alice's shares of the answers
are the opposite of Bob's, which is the same question about a number one sixth as long.
"""

import numpy as np

from hushfit.actors import Party, Tape, functionality
from hushfit.protocols.blocks.chunks import in_chunks
from hushfit.protocols.blocks.lookup import WIDEST, look_up, offer_tables
from hushfit.protocols.blocks.ring import BIT, Bits, Ring, Words


@functionality
def equality(tape: Tape, a: Words, b: Words, bits: int) -> tuple[Bits, Bits]:
    """Shares of whether the low `bits` bits of Alice's and Bob's words agree, place by place."""
    return BIT.share(tape, Ring(bits).reduce(a) == Ring(bits).reduce(b))


@equality.both
async def are_equal(me: Party, own: Words, bits: int) -> Bits:
    numbers = Ring(bits).reduce(own).astype(np.uint64)
    return await in_chunks(me, lambda me, part: _agree(me, numbers[part], bits), len(own), bits)


async def _agree(me: Party, numbers: Words, bits: int) -> Bits:
    count = -(-bits // WIDEST)
    width, places = -(-bits // count), np.arange(count, dtype=np.uint64)[:, None]
    digits = Ring(width).reduce(numbers >> places * width).ravel()
    if me.first:
        same = await look_up(me, digits, width)
    else:
        same = await offer_tables(me, np.uint64(1) << digits, width)
    if count == 1:
        return same
    answers = (same ^ me.first).reshape(count, len(numbers))
    return await _agree(me, np.bitwise_or.reduce(answers << places), count)


equality.simulate_by_composition()
equality.blind(lambda tape, own, bits: tape.bits(len(own)))
