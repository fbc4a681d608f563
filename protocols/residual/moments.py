"""Exact sums of two parties' encoded columns, over the rows where both are present.

Sums come in pairs, Alice's and then Bob's, as shares in Python integers. If no row is hidden, each
party knows its own, and its share of the other's is zero.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from hushfit.actors import Party
from hushfit.protocols.blocks.chunks import chunks
from hushfit.protocols.blocks.comparison import is_negative
from hushfit.protocols.blocks.garbling import run_circuit
from hushfit.protocols.blocks.products import bits_of, multiply
from hushfit.protocols.blocks.ring import WORD32, Bits, Ring, Words
from hushfit.protocols.blocks.selection import to_ring
from hushfit.protocols.crypto import circuits as c
from hushfit.protocols.crypto import longs
from hushfit.protocols.residual.fixed_point import (
    ENCODING_BITS,
    LEAST_MAGNITUDE,
    MANTISSA_BITS,
    magnitude,
)
from hushfit.protocols.shares import Shared
from hushfit.protocols.shares.kernels import bits_times
from hushfit.protocols.statistics.table import Numbers

LIMBS, LIMB_BITS = 3, ENCODING_BITS // 3
OCTAVES = Ring(LEAST_MAGNITUDE.bit_length())
MAGNITUDES = Ring(26)


async def own_sums(
    me: Party, integers: Numbers, present: NDArray[np.bool] | None, ring: Ring
) -> Words:
    """Of the values and of their squares. `present` is None if every row counts."""

    def powers(rows: slice) -> longs.Longs:
        values = longs.from_floats(integers[rows], 0, ring.bits)
        return np.stack([values, longs.multiply(values, values)], axis=1)

    async def step(me: Party, rows: slice) -> Words:
        own, sums = await me.compute(powers, rows), ring.zeros((2, 2))
        if present is None:
            sums[:, me.index] = longs.to_integers(longs.total(own, 2), ring.bits)
            return sums
        flags = present[None, rows].view(np.uint8)
        for holder, terms in enumerate(
            await me.each(
                lambda me, c: bits_times(me, c, flags, own[:, :, None], ring.bits), (1, 0)
            )
        ):
            sums[:, holder] = longs.to_integers(longs.total(terms, 2), ring.bits)
        return sums

    return np.asarray(sum(await me.each(step, chunks(len(integers), 32))))


async def cross_product(me: Party, integers: Numbers, ring: Ring) -> Words:
    """An absent value is zero, so no row needs leaving out. Limbs keep the encryption small."""
    tops = np.trunc(np.ldexp(integers, -LIMB_BITS * np.arange(LIMBS + 1)[:, None]))
    limbs = tops[:-1] - np.ldexp(tops[1:], LIMB_BITS)
    alice, bob = (
        Shared.input(me, party, limbs, limbs.shape, bound=2.0**LIMB_BITS, point=0)
        for party in (0, 1)
    )
    products = await alice.dot(bob.T)
    words, places = await _in_ring(products, ring), np.ndindex(LIMBS, LIMBS)
    return ring.reduce([sum(words[i, j] << LIMB_BITS * (i + j) for i, j in places)])


async def of_shares(columns: Shared, ring: Ring) -> tuple[Words, Words, Words]:
    """All three, from both columns in shares."""
    products = await _in_ring(await columns.gram(), ring)
    return await _in_ring(await columns.total(), ring), products.diagonal(), products[0, 1:]


async def _in_ring(x: Shared, ring: Ring) -> Words:
    return (await x.widen(2.0 ** (ring.bits - x.width))).to_words(ring)


async def is_overspread(
    me: Party, sums: Words, squares: Words, exponent: int, n: int, hidden: bool, gap: int
) -> Bits:
    """Shares of whether Bob's magnitude is less than `gap` above Alice's."""
    own = np.arange(2) == me.index
    if hidden:
        narrow = Ring(ENCODING_BITS + n.bit_length() + 2)
        ring = Ring(2 * (narrow.bits - 2))
        variations = n * squares - await multiply(me, (sums, sums), narrow, ring)
        magnitudes = await _magnitudes(me, variations, own * (LEAST_MAGNITUDE + 2 * exponent), ring)
    else:
        variation = n * squares[me.index] - sums[me.index] ** 2
        magnitudes = WORD32.reduce(own * magnitude(variation, exponent))
    return await is_negative(me, np.diff(magnitudes) - WORD32.reduce([gap * me.first]), MAGNITUDES)


async def _magnitudes(me: Party, variations: Words, octaves: Words, ring: Ring) -> Words:
    bits = np.vstack([bits_of(variations, ring), bits_of(octaves, OCTAVES)])
    circuit = _magnitude_circuit(ring.bits)
    lanes = await me.each(lambda me, lane: run_circuit(me, lane, circuit), np.hsplit(bits, 2))
    digits = await to_ring(me, np.hstack(lanes).T, WORD32)
    return np.asarray(digits @ (np.uint32(1) << np.arange(digits.shape[1], dtype=np.uint32)))


@cache
def _magnitude_circuit(bits: int) -> c.Circuit:
    def function(alice: c.Number, bob: c.Number) -> c.Number:
        (*mantissa, positive), zeros = c.normalise(
            c.add(alice[:bits], bob[:bits])[:-1], MANTISSA_BITS + 1
        )
        # Only the column's holder gives any octaves.
        octaves = [a ^ b for a, b in zip(alice[bits:], bob[bits:], strict=True)]
        highest = c.add(octaves, c.constant(bits, OCTAVES.bits))[:-1]
        length, _ = c.subtract(highest, c.widen(zeros, OCTAVES.bits))
        return [positive & bit for bit in (*mantissa, *length)]

    return c.Circuit(function, bits + OCTAVES.bits, bits + OCTAVES.bits)
