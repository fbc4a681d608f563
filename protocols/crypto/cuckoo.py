"""Cuckoo hashing with three choices and no stash: each item gets one of its bins to itself."""

import math

import numpy as np
from numpy.typing import NDArray

from hushfit.actors import Tape
from hushfit.protocols.crypto.aes import Blocks, Pi, Salt

Indices = NDArray[np.intp]

EMPTY = -1
MOST_STEPS = 100_000  # a few hundred are enough whenever there is a way


def bins_for(count: int) -> int:
    """Enough that the items fit, except with chance 2^-40.

    For large tables that is 1.27 bins an item (Pinkas, Schneider and Zohner, ACM TOPS 2018), to
    which this adds a margin. Small ones fail mostly by four items having the same three bins.
    """
    usual = (127 * count // 100 + 8 * math.isqrt(count)) // 3 + 1
    least = 1
    while least**9 < math.comb(count, 4) << 42:
        least += 1 + least // 64
    return 3 * max(usual, least)


def choices(items: Blocks, salt: Salt, bins: int) -> Indices:
    """For each item, along the last axis, one bin in each third of the table."""
    words = Pi(salt, "bins")(items).view(np.uint32)[:, :3].T.astype(np.intp, "C")
    return np.asarray((words * (bins // 3) >> 32) + bins // 3 * np.arange(3)[:, None])


def place(tape: Tape, allowed: Indices, bins: int) -> Indices:
    """The item in each bin. All homeless items move at once, evicting others where they must."""
    tenants, homeless = np.full(bins, EMPTY), np.arange(allowed.shape[1])
    for _ in range(MOST_STEPS):
        if not len(homeless):
            return tenants
        own = allowed.take(homeless, axis=1)
        wishes = tape.words(own.shape, np.uint8) + 256 * (tenants[own] == EMPTY)
        targets = own[wishes.argmax(axis=0), np.arange(len(homeless))]
        evicted = tenants[targets]
        tenants[targets] = homeless
        housed = tenants[targets] == homeless
        homeless = np.concatenate([homeless[~housed], evicted[housed & (evicted != EMPTY)]])
    raise ArithmeticError("the IDs do not fit their bins, which has a chance of 2^-40: run again")
