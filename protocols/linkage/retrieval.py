"""Shares of a few entries of Bob's long table, at places that only Alice knows.

A batch code, as in Angel, Chen, Laine and Setty, "PIR with Compressed Queries and Amortized Query
Processing" (S&P 2018). Three random copies of the table are cut into bins. By cuckoo hashing, Alice
finds a bin of its own for each place that she wants, and takes one entry from every bin by OT. So
the cost is three times the table's, however many places she wants.
"""

import math

import numpy as np
from numpy.typing import NDArray

from hushfit.actors import Message, Party, Simulator, Tape, functionality
from hushfit.protocols.blocks.chunks import in_chunks
from hushfit.protocols.blocks.permutation import follow, steer
from hushfit.protocols.blocks.ring import Ring, Shape, Words
from hushfit.protocols.blocks.selection import Shares, pick
from hushfit.protocols.crypto import cuckoo
from hushfit.protocols.crypto.benes import Permutation

Places = NDArray[np.intp]

SEED_WORDS = 4
SHALLOWEST = 4  # with shorter bins, it costs less to permute the whole table


class CodeSeed(Message, frozen=True):
    words: NDArray[np.uint64]


@functionality
def retrieval(
    tape: Tape, places: Places, table: Words, shape: Shape, count: int, ring: Ring
) -> Shares:
    """The table has this shape, and Alice wants `count` distinct places along its last axis."""
    return ring.share(tape, table[..., places])


@retrieval.alice
async def retrieve(me: Party, places: Places, shape: Shape, count: int, ring: Ring) -> Words:
    *column, length = shape
    if depth := _depth(length, count):
        await me.send(seed := CodeSeed(me.tape.words(SEED_WORDS, np.uint64)))
        places, levels = await me.compute(_seat, me.tape, _code(seed, length, depth), places)

        async def step(me: Party, part: slice) -> Words:
            nothing = ring.zeros((*column, depth, part.stop - part.start))
            return await pick(me, nothing, levels[part], 1 - me.index, ring)

        shares = await in_chunks(me, step, len(levels), depth * math.prod(column))
    else:
        shares = ring.zeros(shape)
    others = np.setdiff1d(np.arange(shares.shape[-1]), places, assume_unique=True)
    order = Permutation(np.argsort(np.concatenate([places, others])))
    return (await steer(me, (order, shares), ring))[..., :count]


@retrieval.bob
async def supply(me: Party, table: Words, shape: Shape, count: int, ring: Ring) -> Words:
    *column, length = shape
    if depth := _depth(length, count):
        code = _code(await me.recv(CodeSeed, words=(np.uint64, (SEED_WORDS,))), length, depth)

        async def step(me: Party, part: slice) -> Words:
            entries = table.take(code[:, part], axis=-1, mode="clip")
            return await pick(me, entries, np.zeros(entries.shape[-1], np.intp), me.index, ring)

        table = await in_chunks(me, step, code.shape[1], depth * math.prod(column))
    return (await follow(me, table, ring))[..., :count]


def _depth(length: int, count: int) -> int:
    """Of a bin: the largest power of two that leaves enough bins, or 0 if that is too small."""
    depth = 1 << (3 * length // cuckoo.bins_for(count)).bit_length() >> 1
    return depth if depth >= SHALLOWEST else 0


def _code(seed: CodeSeed, length: int, depth: int) -> Places:
    """The place whose entry lies at each level of each bin. Those past the end are padding.

    It is public, and need only be independent of the places, so any good generator will do.
    """
    random, padded = np.random.default_rng(seed.words), length + -length % depth
    return np.hstack([random.permutation(padded).reshape(depth, -1) for _ in range(3)])


def _seat(tape: Tape, code: Places, places: Places) -> tuple[Places, Places]:
    """The bin of each place, and the level to take from each bin."""
    bins, wanted = code.shape[1], np.full(code.size // 3, -1)
    wanted[places] = np.arange(len(places))
    levels, holders = np.nonzero(wanted[code] >= 0)
    allowed = np.empty((3, len(places)), np.intp)
    allowed[3 * holders // bins, wanted[code[levels, holders]]] = holders
    tenants = cuckoo.place(tape, allowed, bins)
    return np.argsort(tenants)[bins - len(places) :], (code == places[tenants]).argmax(axis=0)


@retrieval.simulator_for_alice
async def fake_supply(
    sim: Simulator, places: Places, share: Words, shape: Shape, count: int, ring: Ring
) -> None:
    if _depth(shape[-1], count):
        await sim.recv(CodeSeed)


@retrieval.simulator_for_bob
async def fake_retrieve(
    sim: Simulator, table: Words, share: Words, shape: Shape, count: int, ring: Ring
) -> None:
    if _depth(shape[-1], count):
        await sim.send(CodeSeed(sim.tape.words(SEED_WORDS, np.uint64)))


retrieval.blind(lambda tape, own, shape, count, ring: ring.random(tape, (*shape[:-1], count)))
