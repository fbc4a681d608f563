"""Alice's bits times Bob's long integers: Gilboa's product (CRYPTO 1999), in a ring of any size.

Each bit is one correlated OT, which carries a whole column of Bob's. The term of bit i is worth
2^i, so its top i bits cannot matter, and whole bytes of them are not sent.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hushfit.actors import Party, Simulator, Tape, functionality
from hushfit.protocols.blocks import ot
from hushfit.protocols.blocks.ring import WORD64, Bits
from hushfit.protocols.blocks.selection import Correction
from hushfit.protocols.crypto import longs
from hushfit.protocols.crypto.longs import Longs


class Terms(NamedTuple):
    """Alice's bits have shape (places, length), and Bob's values (column, places, length)."""

    column: int
    places: int
    length: int
    ring: int  # in bits

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return longs.count_for(self.ring), self.column, self.places, self.length

    @property
    def pads(self) -> tuple[int, int]:
        return longs.count_for(self.ring) * self.column, self.places * self.length

    @property
    def planes(self) -> list[int]:
        """For each byte of a term, how many places need it."""
        return [min(self.places, self.ring - start) for start in range(0, self.ring, 8)]

    @property
    def message_bytes(self) -> int:
        return self.column * self.length * sum(self.planes)


def random_longs(tape: Tape, shape: tuple[int, ...], ring: int) -> Longs:
    return longs.low(tape.words((longs.count_for(ring), *shape), np.uint64), ring)


def share_longs(tape: Tape, values: np.ndarray, ring: int) -> tuple[Longs, Longs]:
    """A fresh sharing of integers, for ideal functionalities and tests."""
    mask = random_longs(tape, values.shape, ring)
    return mask, longs.low(longs.subtract(longs.from_integers(values, ring), mask), ring)


def join_longs(a: Longs, b: Longs, ring: int) -> np.ndarray:
    """The signed integers behind two shares, likewise."""
    return longs.to_integers(longs.add(a, b), ring)


@functionality
def long_product(tape: Tape, bits: Bits, values: Longs, terms: Terms) -> tuple[Longs, Longs]:
    """Shares of the sum over i of 2^i·bits[i]·values[:, i]."""
    weights = bits.astype(object) << np.arange(terms.places).astype(object)[:, None]
    products = longs.to_integers(values, terms.ring) * weights
    return share_longs(tape, products.sum(axis=1), terms.ring)


@long_product.alice
async def choose_terms(me: Party, bits: Bits, terms: Terms) -> Longs:
    pads = (await ot.choose(me, bits.ravel(), terms.pads, WORD64)).reshape(terms.shape)
    data = (await me.recv(Correction, words=(np.uint8, (terms.message_bytes,)))).words
    corrections, start = np.zeros(terms.shape, np.uint64), 0
    for plane in _byte_planes(corrections, terms):
        plane[:] = data[start : (start := start + plane.size)].reshape(plane.shape)
    corrections *= bits
    return longs.low(longs.by_place(longs.add(pads, corrections)), terms.ring)


@long_product.bob
async def offer_terms(me: Party, values: Longs, terms: Terms) -> Longs:
    if_zero, if_one = (await ot.offer(me, None, terms.pads, WORD64)).reshape(2, *terms.shape)
    corrections = np.ascontiguousarray(longs.add(longs.subtract(if_zero, if_one), values))
    await me.send(Correction(np.concatenate([*_byte_planes(corrections, terms)], axis=None)))
    return longs.low(longs.negate(longs.by_place(if_zero)), terms.ring)


def _byte_planes(x: Longs, terms: Terms) -> Iterator[Bits]:
    by_byte = x[..., None].view(np.uint8)
    for index, places in enumerate(terms.planes):
        yield by_byte[index // 8, :, :places, :, index % 8]


@long_product.simulator_for_alice
async def fake_offer(sim: Simulator, bits: Bits, share: Longs, terms: Terms) -> None:
    """The pad that Alice did not choose masks each correction."""
    await sim.send(Correction(sim.tape.words(terms.message_bytes, np.uint8)))


@long_product.simulator_for_bob
async def fake_choice(sim: Simulator, values: Longs, share: Longs, terms: Terms) -> None:
    await sim.recv(Correction)


long_product.blind(
    lambda tape, own, terms: random_longs(tape, (terms.column, terms.length), terms.ring)
)
