"""The rows on which use is regressed. Each feature costs products with every one of them.

A long, wide table has no room for the products of all its columns. They matter more than its
length, so a sample of its rows is taken. The partner must not see which places those have.
"""

import math
from typing import NamedTuple

import numpy as np

from hushfit.protocols.blocks.permutation import permute
from hushfit.protocols.blocks.ring import BIT, WORD64
from hushfit.protocols.blocks.selection import to_ring
from hushfit.protocols.columns.seating import Integers, Seating
from hushfit.protocols.crypto.benes import Permutation
from hushfit.protocols.shares import Shared

FEWEST_FEATURES, MOST_FEATURES = 32, 2048
ROOMS = 2_500_000, 25_000
"""For features times the places, or times their root."""
LENGTH = ROOMS[0] // MOST_FEATURES
FEWEST = 100
"""Of the used rows, and of the unused, that a sample can be expected to hold."""


class Sample(NamedTuple):
    """A table's holder's."""

    chosen: Integers
    """Among the complete rows. A repeat chooses the same."""
    places: Integers
    """Of the whole list, in the order of the sample's. Some have no row."""
    seating: Seating
    share: float

    @classmethod
    def of(cls, whole: Seating, length: int, size: int) -> "Sample":
        """The `size` of the table counts its incomplete rows too, and so is no secret."""
        rows, share = len(whole.rows), min(length / size, 1)
        if length == whole.length:
            return cls(np.arange(rows), np.arange(length), whole, 1)
        chosen = np.sort(np.argsort(whole.scattered)[: math.ceil(rows * share)])
        empty = np.setdiff1d(np.arange(whole.length), whole.places)
        places = np.r_[whole.places[chosen], empty][:length]
        seating = Seating(whole.rows[chosen], np.arange(len(chosen)), length)
        return cls(chosen, places, seating, share)


def room_for(places: int) -> int:
    """In features."""
    room = max(ROOMS[0] // places, ROOMS[1] // math.isqrt(places), FEWEST_FEATURES)
    return min(room, MOST_FEATURES)


def length_for(whole: Seating, features: int, n: int, size: int) -> int:
    """Of the sample, if so many features are wanted. It may be the whole list."""
    has_enough = size <= LENGTH or min(n, len(whole.rows) - n) * LENGTH >= FEWEST * size
    is_taken = has_enough and features > room_for(whole.length)
    return min(LENGTH, whole.length) if is_taken else whole.length


async def sampled(flags: Shared, own: Sample | None, length: int) -> Shared:
    """Those in the sample, along the last axis. Each is 0 or 1."""
    me, places, order = flags.me, flags.shape[-1], None
    if length == places:
        return flags
    if own is not None:
        turns = np.full(places, length)
        turns[own.places] = np.arange(length)
        order = Permutation.sorting(turns)
    bits = (await permute(me, order, flags.to_words(BIT), BIT))[..., :length]
    return Shared.from_words(me, await to_ring(me, bits, WORD64), WORD64.bits, bound=1, point=0)
