"""Sorting shared keys, with neither party learning their order.

The radix sort of Hamada, Ikarashi, Chida and Takahashi ("Oblivious Radix Sort", 2014). For each
digit, prefix sums give every item its place, and `routing` takes it there.
"""

import numpy as np

from hushfit.actors import Party, Tape, functionality
from hushfit.protocols.blocks.equality import are_equal
from hushfit.protocols.blocks.ring import WORD32, Bits, Words
from hushfit.protocols.blocks.routing import route
from hushfit.protocols.blocks.selection import select, to_ring
from hushfit.protocols.crypto.benes import Permutation

DIGIT_BITS = 4
DIGITS = np.arange(1 << DIGIT_BITS, dtype=np.uint32)[:, None]


async def one_hot(me: Party, x: Words, bits: int) -> Bits:
    """For each value that so many low bits can have, along a new first axis: whether they do."""
    values = np.arange(1 << bits, dtype=x.dtype)[:, None]
    own = np.tile(x, len(values)) if me.first else np.ravel(values - x)
    return (await are_equal(me, own, bits)).reshape(len(values), len(x))


@functionality
def sorting(tape: Tape, a: Words, b: Words, bits: int) -> tuple[Permutation, Permutation]:
    """Two random moves. Bob's and then Alice's sort the keys, which are under 2^bits, stably."""
    first = Permutation(tape.permutation(len(a)))
    places = Permutation.sorting(a + b).destinations
    return Permutation(first.apply(places)), first


@sorting.both
async def sort(me: Party, keys: Words, bits: int) -> Permutation:
    sources = np.arange(len(keys), dtype=np.uint32) * me.first
    for _ in range(0, bits, DIGIT_BITS):
        flags = np.ravel(await one_hot(me, keys, DIGIT_BITS))
        ones = await to_ring(me, flags, WORD32)
        places = await select(me, (flags, np.cumsum(ones, dtype=np.uint32) - ones), WORD32)
        # What is left is a multiple of the base, so one share rounds up if the other rounds down.
        left = keys - (DIGITS * ones.reshape(len(DIGITS), -1)).sum(axis=0, dtype=np.uint32)
        higher = left + DIGITS[-1] * me.first >> DIGIT_BITS
        places = places.reshape(len(DIGITS), -1).sum(axis=0, dtype=np.uint32)
        (keys, sources), _ = await route(me, np.stack([places, higher, sources]), WORD32)
    _, way_back = await route(me, np.stack([sources, sources]), WORD32)
    return Permutation(np.argsort(way_back.destinations))


sorting.simulate_by_composition()
sorting.blind(lambda tape, keys, bits: Permutation(tape.permutation(len(keys))))
