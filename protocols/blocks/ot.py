"""OT extension: any number of random OTs, in either direction, from 128 base OTs.

Semi-honest SoftSpokenOT (Roy, CRYPTO 2022); the local steps are in `crypto/softspoken.py`. The
set-up runs on first use. Each later call has its own π, so calls can run concurrently. Each
direction's chooser draws the salt of them all.

Here and in the blocks above, the last axis of an array runs over the OTs.
"""

import math
from collections.abc import Callable, Iterable
from typing import TypeVar, TypeVarTuple

import numpy as np
from numpy.typing import NDArray

from hushfit.actors import Message, Party, Simulator, Tape, functionality
from hushfit.protocols.blocks.base_ot import choose_keys, offer_keys
from hushfit.protocols.blocks.ring import WORD64, Bits, Ring, Shape, Words
from hushfit.protocols.crypto import softspoken
from hushfit.protocols.crypto.aes import SALT_BYTES, Blocks, Pi, Salt, counters
from hushfit.protocols.crypto.softspoken import DIGITS, TILE, K, OffererSeeds, Seeds, padded, tiles

T = TypeVar("T")
Args = TypeVarTuple("Args")

Keys = tuple[Seeds, OffererSeeds]
SUMS_SHAPE = (2, K, DIGITS, 2)
THREAD_BLOCKS = (
    1 << 19
)  # below this, passing the interpreter lock to and fro costs more than it saves
TWEAKS = counters(0, TILE)


class TreeSums(Message, frozen=True):
    masked: Blocks
    salt: Salt


class Query(Message, frozen=True):
    columns: NDArray[np.uint64]


@functionality
def ot_set_up(tape: Tape, _: None, __: None) -> tuple[Keys, Keys]:
    """Each party gets random seeds, and all but one in every 2^K of the other's."""
    seeds = [_random_seeds(tape) for _ in range(2)]
    first, second = (
        (own, _punctured(other, tape.bits((K, DIGITS)))) for own, other in (seeds, seeds[::-1])
    )
    return first, second


def _random_seeds(tape: Tape) -> Seeds:
    return Seeds(tape.words((1 << K, DIGITS, 2), np.uint64), tape.words(SALT_BYTES, np.uint8))


def _punctured(seeds: Seeds, delta: Bits) -> OffererSeeds:
    leaves = softspoken.from_hole(seeds.leaves, delta)
    leaves[0] = 0
    return OffererSeeds(leaves, seeds.salt, delta)


@ot_set_up.both
async def set_up(me: Party, _: None) -> Keys:
    """One direction rests on base OTs, and the other on 128 OTs extended from the first."""
    delta = me.tape.bits((K, DIGITS))
    if me.first:
        chooser = await _plant(me, await offer_keys(me, None, 128))
        keys = await _choose(me, chooser, 1 - delta.ravel(), (2,), WORD64)
        return chooser, await _replant(me, delta, keys.T)
    offerer = await _replant(me, delta, await choose_keys(me, 1 - delta.ravel(), 128))
    pairs = await _offer(me, offerer, (2, 128), WORD64)
    return await _plant(me, pairs.swapaxes(1, 2)), offerer


async def _plant(me: Party, keys: Blocks) -> Seeds:
    salt = me.tape.words(SALT_BYTES, np.uint8)
    leaves, sums = softspoken.plant(me.tape.words((DIGITS, 2), np.uint64), salt)
    await me.send(TreeSums(sums ^ keys.reshape(SUMS_SHAPE), salt))
    return Seeds(leaves, salt)


async def _replant(me: Party, delta: Bits, keys: Blocks) -> OffererSeeds:
    tree = await me.recv(TreeSums, masked=(np.uint64, SUMS_SHAPE), salt=(np.uint8, (SALT_BYTES,)))
    sums = np.where(delta[..., None], tree.masked[0], tree.masked[1])
    sums ^= keys.reshape(SUMS_SHAPE[1:])
    return _punctured(Seeds(softspoken.replant(delta, sums, tree.salt), tree.salt), delta)


def _random_sums(tape: Tape) -> TreeSums:
    return TreeSums(tape.words(SUMS_SHAPE, np.uint64), tape.words(SALT_BYTES, np.uint8))


@ot_set_up.simulator_for_alice
async def fake_second(sim: Simulator, _: None, keys: Keys) -> None:
    await sim.recv(TreeSums)
    await sim.recv(Query)
    await sim.send(_random_sums(sim.tape))


@ot_set_up.simulator_for_bob
async def fake_first(sim: Simulator, _: None, keys: Keys) -> None:
    await sim.send(_random_sums(sim.tape))
    await sim.send(Query(sim.tape.words(_query_shape(128), np.uint64)))
    await sim.recv(TreeSums)


ot_set_up.blind(lambda tape, _: ot_set_up.ideal(tape, [None, None])[0])


async def ot_keys(me: Party) -> Keys:
    # Page faults would make OT three times slower. Freeing one large block teaches glibc to keep
    # freed memory, so the second lies in its heap, for which numpy then asks for huge pages.
    for _ in range(2):
        np.empty(31 << 20, np.uint8)
    return await set_up(me, None)


@functionality
def random_ot(tape: Tape, choices: Bits, _: None, shape: Shape, ring: Ring) -> tuple[Words, Words]:
    """Bob gets two arrays of random pads. In each column, Alice gets the one that she chooses."""
    pads = ring.random(tape, (2, *shape))
    return np.where(choices, pads[1], pads[0]), pads


@random_ot.alice
async def choose(me: Party, choices: Bits, shape: Shape, ring: Ring) -> Words:
    seeds, _ = await me.once(ot_keys)
    return await _choose(me, seeds, choices, shape[:-1], ring)


@random_ot.bob
async def offer(me: Party, _: None, shape: Shape, ring: Ring) -> Words:
    __, seeds = await me.once(ot_keys)
    return await _offer(me, seeds, shape, ring)


# Each side does all it can before it needs the other, so that the two work at the same time.
async def _choose(me: Party, seeds: Seeds, choices: Bits, column: Shape, ring: Ring) -> Words:
    count = len(choices)
    sums = await _work(me, count, _stream_sums, me.path, seeds, count)
    bits, query = np.zeros(padded(count), np.uint8), np.empty(_query_shape(count), np.uint64)
    bits[:count] = choices
    for tile, own in zip(tiles(count), sums, strict=True):
        query[:, _words_of(tile)] = softspoken.query(own, bits[tile])
    await me.send(Query(query))
    keys = map(softspoken.chooser_keys, sums)
    pads = await _hash(me, seeds.salt, keys, (1, *column, count), ring)
    return pads.reshape(*column, count)


async def _offer(me: Party, seeds: OffererSeeds, shape: Shape, ring: Ring) -> Words:
    count = shape[-1]
    sums = await _work(me, count, _stream_sums, me.path, seeds, count)
    query = (await me.recv(Query, columns=(np.uint64, _query_shape(count)))).columns
    keys = map(seeds.keys, sums, [query[:, _words_of(tile)] for tile in tiles(count)])
    return await _hash(me, seeds.salt, keys, (2, *shape), ring)


def _query_shape(count: int) -> Shape:
    return DIGITS, padded(count) // 64


def _words_of(tile: slice) -> slice:
    return slice(tile.start // 64, tile.stop // 64)


def _stream_sums(path: str, seeds: Seeds, count: int) -> list[Words]:
    return [
        seeds.sums(Pi(seeds.salt, f"{path} seeds {tile.start}"), tile.stop - tile.start)
        for tile in tiles(count)
    ]


async def _hash(
    me: Party, salt: Salt, keys_by_tile: Iterable[Blocks], shape: Shape, ring: Ring
) -> Words:
    """Hash the keys, to break their correlation and to stretch them to pads."""
    sides, *column, count = shape
    unit = np.dtype(np.uint8) if ring.wide else ring.dtype
    per_block, length = 16 // unit.itemsize, math.prod(column) * ring.item_bytes // unit.itemsize
    used, blocks = min(length, per_block), -(-length // per_block)
    at_once = max(128, 2 * TILE // max(1, blocks))  # keys, so that their hashes stay in cache

    def pads() -> Words:
        units = np.empty((sides, blocks, used, count), unit)
        for tile, keys in zip(tiles(count), keys_by_tile, strict=True):
            pi, into = Pi(salt, f"{me.path} pads {tile.start}"), units[..., tile]
            for first in range(0, into.shape[-1], at_once):
                part = slice(first, min(first + at_once, into.shape[-1]))
                hashes = pi.hash(keys[:, part], TWEAKS[part], blocks)
                into[..., part] = hashes.view(unit).transpose(1, 0, 3, 2)[:, :, :used]
        flat = units.reshape(sides, blocks * used, count)[:, :length]
        if ring.wide:
            by_byte = flat.reshape(sides, *column, ring.item_bytes, count)
            return ring.unpack(by_byte.swapaxes(-1, -2))
        return ring.reduce(flat.reshape(shape))

    return await _work(me, blocks * count, pads)


async def _work(me: Party, blocks: int, function: Callable[[*Args], T], *args: *Args) -> T:
    def unbuffered() -> T:
        with np.errstate():  # puts the buffer size back
            np.setbufsize(256)  # or numpy copies the rows of every strided operand before it works
            return function(*args)

    return await me.compute(unbuffered) if blocks >= THREAD_BLOCKS else unbuffered()


@random_ot.simulator_for_alice
async def fake_offer(sim: Simulator, choices: Bits, pads: Words, shape: Shape, ring: Ring) -> None:
    await sim.recv(Query)


@random_ot.simulator_for_bob
async def fake_choice(sim: Simulator, _: None, pads: Words, shape: Shape, ring: Ring) -> None:
    """Each row of a query is masked by the stream of a seed that Bob lacks."""
    await sim.send(Query(sim.tape.words(_query_shape(shape[-1]), np.uint64)))


random_ot.blind_for_alice(lambda tape, choices, shape, ring: ring.random(tape, shape))
random_ot.blind_for_bob(lambda tape, _, shape, ring: ring.random(tape, (2, *shape)))
