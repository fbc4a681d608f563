"""Exact matrix products on shares, in any ring: small ones by OT, and others encrypted."""

import math

import numpy as np

from hushfit.actors import Party, Tape, functionality
from hushfit.protocols.blocks.encrypted_product import Dimensions
from hushfit.protocols.blocks.products import bits_of, multiply, place_values
from hushfit.protocols.blocks.ring import Ring, Words
from hushfit.protocols.blocks.selection import Shares, choose_multiple, offer_multiple
from hushfit.protocols.blocks.tiles import plain_product, tiled_product
from hushfit.protocols.crypto import longs

MOST_OT_WORDS = 40_000  # about where encryption gets faster


def product(x: Words, y: Words, bits: int, ring: Ring) -> Words:
    """x·y in the clear, where y's entries are in `ring` or fit `bits` with a sign."""
    left, right = longs.from_integers(x, ring.bits), longs.from_integers(y, bits)
    return ring.reduce(longs.to_integers(plain_product(left, right, bits, ring.bits), ring.bits))


@functionality
def matrix_product(
    tape: Tape, x: Words, y: Words, dimensions: Dimensions, bits: int, ring: Ring
) -> Shares:
    """Shares of Alice's x times Bob's y, whose entries are in `ring` or fit `bits` with a sign."""
    return ring.share(tape, product(x, y, bits, ring))


@matrix_product.alice
async def left_factor(me: Party, x: Words, dimensions: Dimensions, bits: int, ring: Ring) -> Words:
    if math.prod(dimensions) * bits <= MOST_OT_WORDS:
        multiples = ring.reduce(x)[:, None, :, None] * place_values(bits, ring)[:, None, None]
        flat = np.repeat(multiples, dimensions[2], axis=3).reshape(len(x), -1)
        return _sum_terms(await offer_multiple(me, flat, flat.shape, ring), dimensions, ring)
    return await _encrypted(me, True, x, dimensions, bits, ring)


@matrix_product.bob
async def right_factor(me: Party, y: Words, dimensions: Dimensions, bits: int, ring: Ring) -> Words:
    if math.prod(dimensions) * bits <= MOST_OT_WORDS:
        choices = bits_of(y, Ring(bits)).ravel()
        terms = await choose_multiple(me, choices, (dimensions[0], len(choices)), ring)
        return _sum_terms(terms, dimensions, ring)
    return await _encrypted(me, False, y, dimensions, bits, ring)


matrix_product.simulate_by_composition()
matrix_product.blind(lambda tape, own, dimensions, bits, ring: ring.random(tape, dimensions[::2]))


def _sum_terms(terms: Words, dimensions: Dimensions, ring: Ring) -> Words:
    by_entry = terms.reshape(dimensions[0], -1, dimensions[2])
    return ring.reduce(by_entry.sum(axis=1, dtype=ring.dtype))


async def _encrypted(
    me: Party, lends: bool, own: Words, dimensions: Dimensions, bits: int, ring: Ring
) -> Words:
    words = longs.from_integers(own, ring.bits if lends else bits)
    lender = me.index if lends else 1 - me.index
    share = await tiled_product(me, lender, words, dimensions, bits, ring.bits)
    return ring.reduce(longs.to_integers(share, ring.bits) if ring.wide else share[0])


async def times_private(
    me: Party, x: Words, owner: int, y: Words, columns: int, bits: int, ring: Ring
) -> Words:
    """Shares of a shared x times the y of the party with index `owner`. The other's y is unused."""
    dimensions = len(x), x.shape[1], columns
    if not math.prod(dimensions):
        return ring.zeros(dimensions[::2])
    if me.index != owner:
        return await left_factor(me, x, dimensions, bits, ring)
    crossed = await right_factor(me, y, dimensions, bits, ring)
    return await me.compute(lambda: ring.reduce(crossed + product(x, y, bits, ring)))


async def matmul(me: Party, x: Words, y: Words, narrow: Ring, ring: Ring) -> Words:
    """Shares of the product of shared matrices. The values of y fit `narrow`, with a spare bit."""
    dimensions = len(x), len(y), y.shape[1]
    if 0 < math.prod(dimensions) * narrow.bits <= MOST_OT_WORDS:
        terms = await multiply(me, (y.ravel(), np.repeat(x, y.shape[1], axis=1)), narrow, ring)
        return _sum_terms(terms, dimensions, ring)
    one, other = await me.each(
        lambda me, who: times_private(me, x, who, y, y.shape[1], ring.bits, ring), (0, 1)
    )
    return ring.reduce(one + other)


async def self_products(me: Party, x: Words, ring: Ring) -> Words:
    """Shares of x·x', for a shared x. Symmetry saves one of the two cross terms."""
    dimensions = len(x), x.shape[1], len(x)
    if not x.size:
        return ring.zeros(dimensions[::2])
    side, own = (left_factor, x) if me.first else (right_factor, x.T)
    crossed = await side(me, own, dimensions, ring.bits, ring)
    return ring.reduce(crossed + crossed.T + await me.compute(product, x, x.T, ring.bits, ring))
