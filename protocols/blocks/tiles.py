"""Encrypted products of any size, cut into tiles so that messages and memory stay bounded."""

from collections.abc import Iterator

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.blocks.chunks import chunks
from hushfit.protocols.blocks.encrypted_product import (
    Dimensions,
    apply,
    factor_limbs,
    factor_of,
    lend,
    packing,
)
from hushfit.protocols.crypto import limbs, longs
from hushfit.protocols.crypto.longs import Longs

TILE_BYTES = 10 << 20

Tile = tuple[slice, slice, slice]


def plain_product(x: Longs, y: Longs, bits: int, ring: int) -> Longs:
    """x·y in the clear, where y's entries fit `bits`."""
    count = limbs.count_for(ring)
    sums = np.zeros((count, x.shape[1], y.shape[2]), np.int64)
    for part in chunks(y.shape[1], x.shape[1] + y.shape[2] * factor_limbs(bits, ring) // count):
        left = longs.to_limbs(x[:, :, part], count)
        sums += limbs.matmul(left, factor_of(y[:, part], bits, ring))
    return longs.from_limbs(sums)


async def tiled_product(
    me: Party, lender: int, own: Longs, dimensions: Dimensions, bits: int, ring: int
) -> Longs:
    """Shares of the lender's x times the other party's y, whose entries fit `bits`."""
    whole = longs.zeros(dimensions[::2], ring)

    async def step(me: Party, tile: Tile) -> Longs:
        if me.index == lender:
            return await lend(me, own[:, tile[0], tile[1]], lengths(tile), bits, ring)
        return await apply(me, own[:, tile[1], tile[2]], lengths(tile), bits, ring)

    async def add(tile: Tile, part: Longs) -> None:
        whole[:, tile[0], tile[2]] = longs.add(whole[:, tile[0], tile[2]], part)

    await me.stream(step, tiles(dimensions, bits, ring), add, window=2)
    return longs.low(whole, ring)


def tiles(dimensions: Dimensions, bits: int, ring: int) -> list[Tile]:
    """Halve the longest side until every message is short, and takes little memory to work on."""

    def cut(tile: Tile) -> Iterator[Tile]:
        sides = lengths(tile)
        plan = packing(sides, bits, ring)
        if plan.largest_array <= TILE_BYTES or plan.grid == (1, 1, 1):
            yield tile
            return
        axis = sides.index(max(sides))
        start, stop = tile[axis].start, tile[axis].stop
        for half in slice(start, (start + stop) // 2), slice((start + stop) // 2, stop):
            rows, inner, columns = (half if i == axis else side for i, side in enumerate(tile))
            yield from cut((rows, inner, columns))

    rows, inner, columns = (slice(0, length) for length in dimensions)
    return list(cut((rows, inner, columns)))


def lengths(tile: Tile) -> Dimensions:
    rows, inner, columns = (side.stop - side.start for side in tile)
    return rows, inner, columns
