"""Exact products of shared arrays. Each takes the cheapest way that its operands allow."""

import math
from collections.abc import Awaitable, Callable
from typing import NamedTuple

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.blocks.encrypted_product import packing
from hushfit.protocols.blocks.tiles import plain_product, tiled_product
from hushfit.protocols.crypto import longs
from hushfit.protocols.crypto.longs import Longs
from hushfit.protocols.shares import kernels
from hushfit.protocols.shares.local import Local, same_dimensions

QUERY_BYTES = 4
COEFFICIENTS_AN_OT_WORD = 6  # where the two ways to multiply matrices cost the same


class Operand(NamedTuple):
    words: Longs
    ring: int
    width: int
    holder: int | None

    @classmethod
    def of(cls, x: Local) -> "Operand":
        """A private value needs no spare bit."""
        return cls(x.words, x.ring, x.width - (x.holder is not None), x.holder)

    @property
    def T(self) -> "Operand":
        return self._replace(words=self.words.swapaxes(1, 2))

    def layer(self, index: int) -> "Operand":
        return self._replace(words=self.words[:, index])

    async def in_ring(self, me: Party, ring: int) -> Longs:
        if self.holder is not None or self.ring >= ring:
            return longs.resize(self.words, ring, is_signed=True)
        flat = self.words.reshape(len(self.words), -1)
        widened = await kernels.rescale(me, longs.low(flat, self.width), self.width, ring, 0)
        return widened.reshape(len(widened), *self.words.shape[1:])


Way = Callable[[Party, Operand, Operand, int], Awaitable[Longs]]


def _directions(x: Operand, y: Operand) -> list[int]:
    """The parties whose part of x meets a part of y that the other party has."""
    return [who for who in (0, 1) if x.holder in (None, who) and y.holder != who]


async def elementwise(me: Party, x: Operand, y: Operand, ring: int) -> Longs:
    """With numpy's broadcasting. One OT for each bit of x carries all of y that meets it."""
    left, right = same_dimensions(x.words, y.words)
    shape = np.broadcast_shapes(left.shape[1:], right.shape[1:])
    if not math.prod(shape):
        return longs.zeros(shape, ring)
    if x.width > 1 and _bytes_by_bits(y, shape, ring) < _bytes_by_bits(x, shape, ring):
        x, y, left, right = y, x, right, left
    right = await y._replace(words=right).in_ring(me, ring)
    if not _directions(x, y) and x.width > 1:
        return longs.multiply(*np.broadcast_arrays(longs.resize(left, ring, True), right))
    order = sorted(range(1, left.ndim), key=lambda axis: left.shape[axis] > 1)
    moved = np.broadcast_to(right, (len(right), *shape)).transpose(0, *order)
    count, width = left[0].size, min(x.width, ring)
    own = left.reshape(len(left), count), moved.reshape(len(moved), -1, count)
    own = longs.low(own[0], width), longs.low(own[1], ring)
    product = await kernels.multiply(me, own, kernels.Factors(width, ring, x.holder, y.holder))
    return product.reshape(moved.shape).transpose(np.argsort([0, *order]))


def _bytes_by_bits(x: Operand, shape: tuple[int, ...], ring: int) -> float:
    """If x's bits are the choices: a query for each, and corrections that shorten as they rise."""
    width = min(x.width, ring)
    return width * (
        QUERY_BYTES * math.prod(x.words.shape[1:]) + math.prod(shape) * (ring - width / 2) / 8
    )


async def matrix(me: Party, x: Operand, y: Operand, ring: int) -> Longs:
    """Of two matrices, or of two stacks of them."""
    if x.words.ndim == y.words.ndim and x.words.size and y.words.size:
        if x.words.ndim == 3 and (way := _encrypted_way(x, y, ring)):
            return await way(me, x, y, ring)
        if x.words.ndim == 4 and x.words.shape[1] == y.words.shape[1]:
            pairs = [(x.layer(i), y.layer(i)) for i in range(x.words.shape[1])]
            if way := _encrypted_way(*pairs[0], ring):
                return np.stack(await me.each(lambda me, pair: way(me, *pair, ring), pairs), 1)
    x, y = x._replace(words=x.words[..., None]), y._replace(words=y.words[..., None, :, :])
    return longs.total(await elementwise(me, x, y, ring), -2)


def _encrypted_way(x: Operand, y: Operand, ring: int) -> Way | None:
    """For two matrices, unless OTs are cheaper."""
    direct, turned = _encrypted_price(x, y, ring), _encrypted_price(y.T, x.T, ring)
    narrowest = min(x.width, y.width)
    words = x.words[0].size * y.words.shape[2] * narrowest * longs.count_for(ring)
    ots = min(each.words[0].size * each.width for each in (x, y) if each.width == narrowest)
    if _directions(x, y) and min(direct, turned) >= COEFFICIENTS_AN_OT_WORD * (words + ots):
        return None
    return _encrypted if direct <= turned else _encrypted_turned


async def _encrypted_turned(me: Party, x: Operand, y: Operand, ring: int) -> Longs:
    return (await _encrypted(me, y.T, x.T, ring)).swapaxes(1, 2)


async def symmetric(me: Party, x: Operand, transposed: Operand, ring: int) -> Longs:
    """x·x'. One cross term is the other's transpose, but its factors fill the ring."""
    if x.holder is not None or x.words.ndim != 3 or not x.words.size:
        return await matrix(me, x, transposed, ring)
    words = longs.signed(await x.in_ring(me, ring), ring)
    first, second = (Operand(words * np.uint64(me.index == i), ring, ring, i) for i in (0, 1))
    crossed = await matrix(me, first, second.T, ring)
    own = await me.compute(plain_product, words, words.swapaxes(1, 2), ring, ring)
    return longs.add(own, longs.add(crossed, crossed.swapaxes(1, 2)))


def _factor_bits(y: Operand, ring: int) -> int:
    return ring if y.holder is None else min(ring, y.width)


def _encrypted_price(x: Operand, y: Operand, ring: int) -> int:
    dimensions = x.words.shape[1], x.words.shape[2], y.words.shape[2]
    return packing(dimensions, _factor_bits(y, ring), ring).price


async def _encrypted(me: Party, x: Operand, y: Operand, ring: int) -> Longs:
    left, bits = await x.in_ring(me, ring), _factor_bits(y, ring)
    right = y.words if y.holder is not None else await y.in_ring(me, ring)
    dimensions = left.shape[1], left.shape[2], right.shape[2]

    async def crossed(me: Party, lender: int) -> Longs:
        own = left if me.index == lender else right
        return await tiled_product(me, lender, own, dimensions, bits, ring)

    product = longs.zeros(dimensions[::2], ring)
    if {x.holder, y.holder} <= {None, me.index}:
        product = await me.compute(plain_product, left, right, bits, ring)
    for part in await me.each(crossed, _directions(x, y)):
        product = longs.add(product, part)
    return product


def with_public(x: Local, factor: Longs, is_matrix: bool) -> Longs:
    """x times public machine words, or x @ them, in x's own ring."""
    if not is_matrix:
        pair = same_dimensions(x.words, longs.resize(factor, x.ring, is_signed=True))
        return longs.multiply(*np.broadcast_arrays(*pair))
    rows = x.words.reshape(len(x.words), math.prod(x.shape[:-1]), x.shape[-1])
    product = plain_product(rows, factor, longs.WORD, longs.WORD * len(x.words))
    return product.reshape(len(product), *x.shape[:-1], factor.shape[-1])
