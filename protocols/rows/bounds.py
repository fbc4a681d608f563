"""Two verdicts that the judges reach on shares, for the rules dominance and exposure."""

from typing import Any

import numpy as np

from hushfit.actors import Party, Simulator, functionality
from hushfit.protocols.blocks.comparison import is_negative
from hushfit.protocols.blocks.opening import opening, reveal
from hushfit.protocols.blocks.products import multiply
from hushfit.protocols.blocks.ring import BIT, WORD32, WORD64, Ring, Words
from hushfit.protocols.blocks.selection import to_ring

Answers = tuple[Words, Words]


async def _fake_bits(sim: Simulator, _: Words, bits: Words, /, *public: Any, **named: Any) -> None:
    await sim.answer(opening, BIT.reduce(bits))


@functionality
def any_both_negative(a: Words, b: Words, ring: Ring) -> Answers:
    """For each row of two tables: is there a place where both hold a negative number?"""
    first, second = ring.signed(ring.join(a, b)) < 0
    found = np.any(first & second, axis=1)
    return WORD64.reduce(found), WORD64.reduce(found)


@any_both_negative.both
async def open_any_both_negative(me: Party, tables: Words, ring: Ring) -> Words:
    first, second = await to_ring(me, await is_negative(me, tables, ring), WORD32)
    pair = Ring(2)
    both = await is_negative(me, pair.reduce(first + second), pair)  # 2 has its top bit set
    places = (await to_ring(me, both, WORD32)).sum(axis=1, dtype=np.uint32)
    count = Ring(tables.shape[2].bit_length() + 1)
    return WORD64.reduce(await reveal(me, await is_negative(me, count.reduce(-places), count), BIT))


any_both_negative.simulator(_fake_bits)


@functionality
def product_within(a: Words, b: Words, limit: int) -> Answers:
    """Does the inner product of two rows lie from 0 up to the limit, or 2^63 beyond that?

    A product that has wrapped round the ring is as unlikely to lie there as any other number.
    """
    x, y = WORD64.join(a, b)
    found = WORD64.reduce(np.array([int((x * y).sum()) % 2**63 < limit]))
    return found, found


@product_within.both
async def open_product_within(me: Party, rows: Words, limit: int) -> Words:
    product = (await multiply(me, (rows[0], rows[1]), WORD64, WORD64)).sum(keepdims=True)
    signs = await is_negative(me, np.r_[product, product - np.uint64(limit * me.first)], WORD64)
    return WORD64.reduce(await reveal(me, signs[:1] ^ signs[1:], BIT))


product_within.simulator(_fake_bits)
