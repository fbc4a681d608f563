"""Products by Gilboa's method (CRYPTO 1999): one correlated OT for each bit of one factor."""

import math

import numpy as np

from hushfit.actors import Party, Tape, functionality
from hushfit.protocols.blocks.chunks import in_chunks
from hushfit.protocols.blocks.ring import Bits, Ring, Words
from hushfit.protocols.blocks.selection import Shares, cross_terms


def bits_of(values: Words, ring: Ring) -> Bits:
    """The bits of each element, lowest first, along a new first axis."""
    planes = np.ascontiguousarray(np.moveaxis(ring.pack(values), -1, 0))
    places = np.arange(8, dtype=np.uint8).reshape(8, *[1] * values.ndim)
    bits = (planes[:, None] >> places) & np.uint8(1)
    return bits.reshape(8 * len(planes), *values.shape)[: ring.bits]


def place_values(bits: int, ring: Ring) -> Words:
    """What each bit of a two's complement number is worth."""
    return ring.reduce([1 << bit for bit in range(bits - 1)] + [-1 << (bits - 1)])


@functionality
def multiplication(tape: Tape, a: Shares, b: Shares, narrow: Ring, ring: Ring) -> Shares:
    """Shares in `ring` of x·y, for x of shape (n,) and y of shape (..., n).

    x is shared in `narrow`, whose size sets the cost. Unless that is `ring` itself, x must leave
    a spare bit, as for rescaling.
    """
    return ring.share(tape, narrow.join(a[0], b[0]) * ring.join(a[1], b[1]))


@multiplication.both
async def multiply(me: Party, factors: Shares, narrow: Ring, ring: Ring) -> Words:
    # With x raised so that its top bit is 0, the carry into that bit is the XOR of the shares' top
    # bits. So x is the sum of both shares' lower bits, less that XOR at the top bit's place.
    offset = 1 << (narrow.bits - 2)
    x, y = narrow.reduce(factors[0] + offset * me.first), factors[1]
    places = place_values(narrow.bits, ring)[:, None]

    async def step(me: Party, part: slice) -> Words:
        bits = bits_of(x[part], narrow)
        top = ring.reduce(bits[-1])
        multiples = y[..., None, part] * places
        multiples[..., -1, :] *= 1 - 2 * top
        flat = multiples.reshape(*y.shape[:-1], bits.size)
        crossed = (await cross_terms(me, bits.ravel(), flat, ring)).reshape(multiples.shape)
        own = ring.reduce(x[part]) + 2 * top * places[-1] - offset
        shares: Words = own * y[..., part] + crossed.sum(axis=-2, dtype=ring.dtype)
        return shares

    words_each = ring.weight * narrow.bits * math.prod(y.shape[:-1])
    return ring.reduce(await in_chunks(me, step, len(x), words_each))


multiplication.simulate_by_composition()
multiplication.blind(lambda tape, factors, narrow, ring: ring.random(tape, factors[1].shape))
