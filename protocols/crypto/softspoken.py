"""The local steps of semi-honest SoftSpokenOT (Roy, CRYPTO 2022), with the repetition code.

The offerer's 128-bit secret Δ is cut into digits of K bits. For each digit the chooser has 2^K
seeds, and the offerer has all but the one that the digit names. From these, OT number i gets a key
t_i for the chooser and q_i = t_i ^ c_i·Δ for the offerer, at 128 / K bits of traffic.

As in Roy's own implementation, a seed s is stretched by π(s ^ i) ^ s ^ i for i = 0, 1, ..., so that
one AES call serves all seeds. Each tile of OTs must use a π of its own.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hushfit.protocols.crypto.aes import Blocks, Pi, Salt, counters

K = 4
DIGITS = 128 // K
TILE = 1 << 14  # OTs in a batch, whose seeds' streams then fit the processor's cache

Words = NDArray[np.uint64]
Bits = NDArray[np.uint8]


def grow(nodes: Blocks, level: int, salt: Salt) -> Blocks:
    """The next level of each digit's GGM tree, indexed by the new bit and then by the parent."""
    tweaks = counters(0, nodes.size // 2).reshape(nodes.shape)
    return Pi(salt, f"tree level {level}").hash(nodes, tweaks, 2)


def plant(roots: Blocks, salt: Salt) -> tuple[Blocks, Blocks]:
    """All leaves, and for each level the sums of its left and of its right nodes."""
    nodes, sums = roots[None], []
    for level in range(K):
        children = grow(nodes, level, salt)
        sums.append(np.bitwise_xor.reduce(children, axis=1))
        nodes = children.reshape(-1, DIGITS, 2)
    return nodes, np.stack(sums, axis=1)


def replant(delta: Bits, sums: Blocks, salt: Salt) -> Blocks:
    """All leaves but the one at Δ, from the sum at each level of the side that Δ does not take."""
    nodes = np.zeros((1, DIGITS, 2), np.uint64)
    digit, hole = np.arange(DIGITS), np.zeros(DIGITS, np.intp)
    for level, (taken, total) in enumerate(zip(delta.astype(np.intp), sums, strict=True)):
        children = grow(nodes, level, salt)
        children[:, hole, digit] = 0
        known = np.bitwise_xor.reduce(children[1 - taken, :, digit], axis=1)
        children[1 - taken, hole, digit] = total ^ known
        nodes, hole = children.reshape(-1, DIGITS, 2), hole + (taken << level)
    return nodes


def from_hole(leaves: Blocks, delta: Bits) -> Blocks:
    """Renumber leaf x as x ^ Δ, which puts the missing one first."""
    hole = (delta.astype(np.intp) << np.arange(K)[:, None]).sum(axis=0)
    return np.take_along_axis(leaves, (np.arange(1 << K)[:, None] ^ hole)[..., None], axis=0)


def fold(streams: Words) -> Words:
    """Row j < K is the sum of the streams whose number has bit j set. Row K is the sum of all."""
    sums = np.empty((K + 1, *streams.shape[1:]), np.uint64)
    for bit in reversed(range(K)):
        low, streams = streams[: 1 << bit], streams[1 << bit :]
        np.bitwise_xor.reduce(streams, axis=0, out=sums[bit], initial=None)  # or it adds zeros
        streams = np.bitwise_xor(low, streams, out=low)
    sums[K] = streams[0]
    return sums


_SWAPS = [
    (span, np.uint64(span), np.uint64(sum(1 << i for i in range(64) if not i & span)))
    for span in (32, 16, 8, 4, 2, 1)
]


def transpose(matrix: Words) -> Words:
    """Turn 64·h rows of w words, which it spoils, into 64·w rows of h words.

    Bit b of word i goes to row b·w + i.
    """
    width = matrix.shape[-1]
    moved = np.empty(matrix.size // 2, np.uint64)
    for span, shift, mask in _SWAPS:
        halves = matrix.reshape(32 // span, 2, -1)
        upper, lower = halves[:, 0], halves[:, 1]
        moved = np.right_shift(upper, shift, out=moved.reshape(upper.shape))
        moved ^= lower
        moved &= mask
        lower ^= moved
        moved <<= shift
        upper ^= moved
    squares = matrix.reshape(64, -1, width)
    rows = np.empty((64, width, squares.shape[1]), np.uint64)
    for word in range(squares.shape[1]):  # numpy is slow to copy along so short an axis
        rows[..., word] = squares[:, word]
    return rows.reshape(64 * width, -1)


def padded(count: int) -> int:
    return -(-count // 128) * 128


def tiles(count: int) -> list[slice]:
    end = padded(count)
    return [slice(start, min(start + TILE, end)) for start in range(0, end, TILE)]


@dataclass(frozen=True)
class Seeds:
    leaves: Blocks
    salt: Salt  # of every π in this direction

    @cached_property
    def _inputs(self) -> tuple[Words, Words]:
        """What π is applied to in every tile, and its fold."""
        inputs = np.tile(self.leaves, TILE // 128)
        inputs ^= counters(0, TILE // 128).ravel()
        return inputs, fold(inputs.copy())

    def sums(self, pi: Pi, count: int) -> Words:
        """The fold of `count` bits from each seed. It is linear, so half of it is done once."""
        inputs, folded_inputs = (each[..., : count // 64] for each in self._inputs)
        sums = fold(pi(inputs))
        sums ^= folded_inputs
        return sums


def query(sums: Words, choices: Bits) -> Words:
    """What the chooser sends for one tile."""
    packed = np.packbits(np.ascontiguousarray(choices.reshape(64, -1).T), bitorder="little")
    return np.asarray(sums[K] ^ packed.view(np.uint64))


def chooser_keys(sums: Words) -> Blocks:
    """The keys t, along a first axis of length 1."""
    return transpose(sums[:K])[None]


@dataclass(frozen=True)
class OffererSeeds(Seeds):
    delta: Bits

    @cached_property
    def _delta_masks(self) -> Words:
        return -self.delta.astype(np.uint64)[..., None]

    @cached_property
    def _delta_blocks(self) -> Blocks:
        return transpose(np.tile(self._delta_masks, 2))  # 128 copies, since numpy likes long rows

    def keys(self, sums: Words, query: Words) -> Blocks:
        """For one tile: the keys q and q ^ Δ."""
        sums[:K] ^= query & self._delta_masks
        keys = np.empty((2, query.shape[1] // 2, 128, 2), np.uint64)
        keys[0] = transpose(sums[:K]).reshape(keys.shape[1:])
        np.bitwise_xor(keys[0], self._delta_blocks, out=keys[1])
        return keys.reshape(2, -1, 2)
