"""Shares of the product of two private matrices, by homomorphic encryption.

As in Cheetah (Huang, Lu, Hong and Ding, USENIX Security 2022), blocks are packed so that one
product of polynomials holds a product of blocks among its coefficients. Alice encrypts under a
fresh key. Bob multiplies, re-randomises, and returns just those coefficients, each under a uniform
mask. Both drop the low limbs, where the error is. That is exact unless an error crosses a multiple
of the scale (Boyle, Kohl and Scholl, EUROCRYPT 2019), which has probability below 2^-48 a call.

The error depends on Bob's matrix, yet needs no flooding: the mask is uniform over the whole
modulus, so it hides the error along with the product.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushfit.actors import Message, Party, Simulator, Tape, functionality
from hushfit.protocols.blocks.long_product import random_longs, share_longs
from hushfit.protocols.blocks.ring import Words
from hushfit.protocols.crypto import limbs, longs, rlwe
from hushfit.protocols.crypto.limbs import Limbs
from hushfit.protocols.crypto.longs import Longs

Dimensions = tuple[int, int, int]
"""Rows, inner length and columns."""

MARGIN_BITS = 40 + 8  # a fit makes many calls
TILE_MARGIN_BITS = 40 + 24  # a fit over millions of rows is hundreds of thousands of tiles
FEWEST_TERMS_IN_A_TILE = 1 << 14


class Ciphertexts(Message, frozen=True):
    """The first encrypts zero, and serves as a public key."""

    seed: NDArray[np.uint8]  # of the parts a
    b: NDArray[np.uint16]


class MaskedProducts(Message, frozen=True):
    a: NDArray[np.uint16]
    b: NDArray[np.uint16]


class Packing(NamedTuple):
    block: Dimensions
    grid: Dimensions  # how many blocks
    degree: int
    limbs: int  # of the modulus
    factor_limbs: int  # of Bob's entries
    dropped_limbs: int  # low ones that hold only error, so the reply leaves them out

    @property
    def query(self) -> tuple[int, ...]:
        return self.limbs, 1 + self.grid[0] * self.grid[1], self.degree

    @property
    def reply(self) -> tuple[int, ...]:
        return self.limbs - self.dropped_limbs, self.grid[0], self.grid[2], self.degree

    @property
    def price(self) -> int:
        """Roughly, the coefficients that go through an FFT."""
        down, along, across = self.grid
        ciphertexts, factors = 1 + down * (along + across), along * across
        return self.degree * (4 * self.limbs * ciphertexts + self.factor_limbs * factors)

    @property
    def largest_array(self) -> int:
        """In bytes: the query, Bob's polynomials or the products. Spectra take four times more."""
        factors = self.factor_limbs * self.grid[1] * self.grid[2] * self.degree
        products = self.limbs * math.prod(self.reply[1:])
        return 2 * max(math.prod(self.query), products, factors)

    def left(self, x: Limbs) -> Limbs:
        """Entry (i, j) of a block is the coefficient i·inner·columns + inner - 1 - j."""
        (rows, inner, columns), (down, along, _) = self.block, self.grid
        spread = np.zeros((len(x), down, along, rows, columns, inner), np.int16)
        spread[..., 0, ::-1] = _blocks(x, down, rows, along, inner).transpose(0, 1, 3, 2, 4)
        return self._polynomials(spread.reshape(len(x), down * along, -1))

    def right(self, y: Limbs) -> Limbs:
        """Entry (j, k) of a block is the coefficient k·inner + j."""
        (_, inner, columns), (_, along, across) = self.block, self.grid
        blocks = _blocks(y, along, inner, across, columns).transpose(0, 1, 3, 4, 2)
        return self._polynomials(blocks.reshape(len(y), along, across, -1))

    def entries(self, products: Words, dimensions: Dimensions) -> Words:
        """Entry (i, k) of a block is the coefficient (i·columns + k)·inner + inner - 1."""
        (rows, inner, columns), (down, _, across) = self.block, self.grid
        picked = products[..., inner - 1 : rows * inner * columns : inner]
        blocks = picked.reshape(-1, down, across, rows, columns).transpose(0, 1, 3, 2, 4)
        whole = blocks.reshape(-1, down * rows, across * columns)
        return whole[:, : dimensions[0], : dimensions[2]]

    def _polynomials(self, coefficients: Limbs) -> Limbs:
        padded = np.zeros((*coefficients.shape[:-1], self.degree), np.int16)
        padded[..., : coefficients.shape[-1]] = coefficients
        return padded


def _blocks(x: Limbs, down: int, height: int, across: int, width: int) -> Limbs:
    padded = np.zeros((len(x), down * height, across * width), np.int16)
    padded[:, : x.shape[1], : x.shape[2]] = x
    return padded.reshape(len(x), down, height, across, width)


def factor_limbs(bits: int, ring: int) -> int:
    return min(limbs.count_for(bits + 1), limbs.count_for(ring))


def factor_of(y: Longs, bits: int, ring: int) -> Limbs:
    count = factor_limbs(bits, ring)
    return longs.to_limbs(longs.resize(longs.signed(y, bits), limbs.LIMB * count, True), count)


@cache
def packing(dimensions: Dimensions, bits: int, ring: int) -> Packing:
    """The least modulus that keeps the margin, and the blocks that need the fewest polynomials."""
    rows, inner, columns = dimensions
    factor = factor_limbs(bits, ring)
    # An entry's error sums fresh errors, of deviation 3.25, times at most all of Bob's entries.
    # Re-randomising adds less than 2^10. Dropping limbs adds less than 2^6 of what is then the
    # last place, which is kept to an eighth of this bound.
    largest = 2 ** (min(bits, limbs.LIMB * factor) - 1)
    error = 4 * (math.isqrt(inner * columns) + 1) * largest + 2**11
    dropped = (error.bit_length() - 10) // limbs.LIMB
    spare = MARGIN_BITS if math.prod(dimensions) < FEWEST_TERMS_IN_A_TILE else TILE_MARGIN_BITS
    margin = (error * rows * columns).bit_length() + spare
    count = limbs.count_for(ring) + limbs.count_for(margin)
    degree = rlwe.degree_for(count)

    def packed(height: int, width: int) -> Packing:
        length = min(inner, degree // (height * width))
        grid = -(-rows // height), -(-inner // length), -(-columns // width)
        return Packing((height, length, width), grid, degree, count, factor, dropped)

    choices = ((h, w) for h in _sides(rows) for w in _sides(columns) if h * w <= degree)
    return min((packed(*choice) for choice in choices), key=lambda each: each.price)


def _sides(length: int) -> list[int]:
    pieces = [*range(1, 33), *(1 << power for power in range(6, length.bit_length() + 1))]
    return sorted({-(-length // each) for each in pieces})


@functionality
def encrypted_product(
    tape: Tape, x: Longs, y: Longs, dimensions: Dimensions, bits: int, ring: int
) -> tuple[Longs, Longs]:
    """Shares of Alice's x times Bob's y, in a ring of so many bits. The entries of y fit `bits`."""
    return share_longs(tape, longs.to_integers(x, ring) @ longs.to_integers(y, bits), ring)


@encrypted_product.alice
async def lend(me: Party, x: Longs, dimensions: Dimensions, bits: int, ring: int) -> Longs:
    plan = packing(dimensions, bits, ring)
    secret, seed = rlwe.ternary(me.tape, (plan.degree,)), me.tape.words(32, np.uint8)

    def encrypt() -> Limbs:
        messages = plan.left(longs.to_limbs(x, limbs.count_for(ring)))
        messages = np.pad(messages, ((0, 0), (1, 0), (0, 0)))
        return rlwe.encrypt(me.tape, secret, _expand(seed, plan), messages)

    await me.send(Ciphertexts(seed, (await me.compute(encrypt)).view(np.uint16)))
    entries = plan.reply[0], dimensions[0], dimensions[2]
    reply = await me.recv(MaskedProducts, a=(np.uint16, plan.reply), b=(np.uint16, entries))

    def decrypt() -> Longs:
        phases = plan.entries(rlwe.unmasking(secret, reply.a.view(np.int16)), dimensions) + reply.b
        return _top(phases, ring)

    return await me.compute(decrypt)


@encrypted_product.bob
async def apply(me: Party, y: Longs, dimensions: Dimensions, bits: int, ring: int) -> Longs:
    plan = packing(dimensions, bits, ring)
    query = await me.recv(Ciphertexts, seed=(np.uint8, (32,)), b=(np.uint16, plan.query))

    def multiply() -> tuple[MaskedProducts, Longs]:
        pairs = np.stack([_expand(query.seed, plan), query.b.view(np.int16)], axis=1)
        blocks = pairs[:, :, 1:].reshape(plan.limbs, 2, *plan.grid[:2], plan.degree)
        factors = plan.right(factor_of(y, bits, ring))
        products = rlwe.transform(me.tape, pairs[:, :, 0], blocks, factors)
        entries = plan.entries(products[:, 1], dimensions)
        mask = me.tape.words(entries.shape, np.uint16)
        a, b = limbs.carry(products[:, 0]).view(np.uint16), limbs.carry(entries + mask, np.uint16)
        kept = slice(plan.dropped_limbs, None)
        return MaskedProducts(a[kept], b[kept]), longs.low(longs.negate(_top(mask, ring)), ring)

    reply, share = await me.compute(multiply)
    await me.send(reply)
    return share


def _expand(seed: NDArray[np.uint8], plan: Packing) -> Limbs:
    return rlwe.uniform(Tape(seed.tobytes()), plan.query)


def _top(phases: Words, ring: int) -> Longs:
    top = limbs.carry(phases, np.uint16)[-limbs.count_for(ring) :]
    return longs.low(longs.from_limbs(top), ring)


@encrypted_product.simulator_for_alice
async def fake_apply(
    sim: Simulator, x: Longs, share: Longs, dimensions: Dimensions, bits: int, ring: int
) -> None:
    """A part a is a ring-LWE sample under Bob's fresh secret, and a part b is masked."""
    plan = packing(dimensions, bits, ring)
    await sim.recv(Ciphertexts)
    shapes = plan.reply, (plan.reply[0], *dimensions[::2])
    await sim.send(MaskedProducts(*(sim.tape.words(shape, np.uint16) for shape in shapes)))


@encrypted_product.simulator_for_bob
async def fake_lend(
    sim: Simulator, y: Longs, share: Longs, dimensions: Dimensions, bits: int, ring: int
) -> None:
    b = sim.tape.words(packing(dimensions, bits, ring).query, np.uint16)
    await sim.send(Ciphertexts(sim.tape.words(32, np.uint8), b))
    await sim.recv(MaskedProducts)


encrypted_product.blind(
    lambda tape, own, dimensions, bits, ring: random_longs(tape, dimensions[::2], ring)
)
