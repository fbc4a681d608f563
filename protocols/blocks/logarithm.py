"""The sign of a shared integer, and the base-2 logarithm of its size, to within ERROR.

The bits are shifted until the leading 1 is first. The next 7 pick a quadratic, and the 19 after
those are its argument. Nothing is rounded on shares, so the result is exactly `logarithms`.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev, polynomial
from numpy.typing import NDArray

from hushfit.actors import Party, Tape, functionality
from hushfit.protocols.blocks.chunks import in_chunks
from hushfit.protocols.blocks.decomposition import decompose, function_of, number_of
from hushfit.protocols.blocks.lookup import WIDEST
from hushfit.protocols.blocks.rescaling import rescale
from hushfit.protocols.blocks.ring import BIT, WORD32, WORD64, Bits, Ring, Words
from hushfit.protocols.blocks.selection import pick, select, to_ring

Integers = NDArray[np.int64]

PIECE_BITS, COARSE_BITS, FINE_BITS = 7, 6, 13
FRACTION_BITS = PIECE_BITS + COARSE_BITS + FINE_BITS
CONSTANT_POINT, SLOPE_POINT = 29, 31
POINT = SLOPE_POINT + COARSE_BITS + FINE_BITS
ERROR = 4e-8  # unless the integer is 0 or -1, whose logarithms come out from 0 to 1


class Logs(NamedTuple):
    signs: Bits
    sizes: Words  # in 64-bit words, with POINT bits after the point


@cache
def quadratics() -> Integers:
    """Each piece's constant, slope and curvature, for an argument in [0, 1)."""
    nodes, pieces = (chebyshev.chebpts1(3) + 1) / 2, 1 << PIECE_BITS
    middles = nodes[:, None] + 0.5 ** (COARSE_BITS + FINE_BITS + 1)  # of the bits that are cut off
    terms = polynomial.polyfit(nodes, np.log2(1 + (np.arange(pieces) + middles) / pieces), 2)
    terms[0] += terms[2] / 2 / 4**COARSE_BITS  # the mean of the fine part's square
    points = np.array([CONSTANT_POINT, SLOPE_POINT, SLOPE_POINT - COARSE_BITS])[:, None]
    return np.asarray(np.rint(np.ldexp(terms, points)), np.int64)


def logarithms(values: Integers) -> Integers:
    """In the clear. A negative value's size is its complement, followed by ones."""
    signs = values >> 63
    exponents = np.frexp((values ^ signs) | 1)[1].astype(np.int64) - 1
    sizes = (values << 61 - exponents) ^ signs
    fraction = (sizes >> 61 - FRACTION_BITS) % (1 << FRACTION_BITS)
    piece, rest = np.divmod(fraction, 1 << COARSE_BITS + FINE_BITS)
    (coarse, fine), (constant, slope, curve) = (
        np.divmod(rest, 1 << FINE_BITS),
        quadratics()[:, piece],
    )
    rise = ((slope + curve * coarse) * coarse << FINE_BITS) + (slope + 2 * curve * coarse) * fine
    return np.asarray((exponents << POINT) + (constant << POINT - CONSTANT_POINT) + rise)


@functionality
def logarithm(tape: Tape, a: Words, b: Words, ring: Ring) -> tuple[Logs, Logs]:
    """The values fit `ring`, which has from 8 to 43 bits. Shares in a larger ring will do."""
    values = ring.join(a, b).astype(np.int64)
    alice, bob = map(Logs, BIT.share(tape, values < 0), WORD64.share(tape, logarithms(values)))
    return alice, bob


@logarithm.both
async def take_logs(me: Party, x: Words, ring: Ring) -> Logs:
    bits = (await decompose(me, x, 0, ring.bits))[::-1]
    signs, groups = bits[0], -(-(ring.bits - 1) // WIDEST)
    above = np.zeros((WIDEST * groups + 1 - ring.bits, len(x)), np.uint8)
    sizes = np.vstack([above, bits[1:] ^ signs, *[signs] * FRACTION_BITS])
    fraction, shift_bits, strides = await _normalise(me, sizes, groups)
    shifts, rise = await me.together(
        lambda me: to_ring(me, shift_bits, WORD64), lambda me: _of_fraction(me, fraction)
    )
    return Logs(signs, ((WIDEST * groups - 1) * me.first - strides @ shifts << POINT) + rise)


async def _normalise(me: Party, bits: Bits, groups: int) -> tuple[Bits, Bits, Words]:
    """The bits after the leading 1, highest first, and the shift's bits with what each is worth."""
    leading = bits[: WIDEST * (groups - 1)].reshape(groups - 1, WIDEST, -1).swapaxes(0, 1)
    flags = await function_of(me, leading.reshape(WIDEST, -1), bool, 1)
    # The last group and the last bit are taken if all before them are zero.
    by_groups, bits = await _shift(me, flags.reshape(groups - 1, -1), bits, WIDEST)
    by_bits, bits = await _shift(me, bits[: WIDEST - 1], bits, 1)
    strides = [WIDEST << np.arange(len(by_groups)), 1 << np.arange(len(by_bits))]
    return bits[1:], np.vstack([by_groups, by_bits]), np.concatenate(strides).astype(np.uint64)


async def _shift(me: Party, flags: Bits, bits: Bits, stride: int) -> tuple[Bits, Bits]:
    """Drop a stride of bits for each flag before the first that is set."""
    most = len(flags)
    amounts = await function_of(me, flags, _first_set(most), most.bit_length())
    kept = len(bits) - stride * most
    for place in reversed(range(len(amounts))):
        step = stride << place
        needed = kept + step - stride
        padded = np.pad(bits, ((0, step), (0, 0)))
        bits = bits[:needed] ^ await select(
            me, (amounts[place], bits[:needed] ^ padded[step : step + needed]), BIT
        )
    return amounts, bits


@cache
def _first_set(most: int) -> Callable[[int], int]:
    return lambda flags: (flags & -flags or 1 << most).bit_length() - 1


@cache
def _turned(terms: range, ring: Ring) -> Words:
    """By term, Bob's share of the piece, and Alice's."""
    pieces = np.arange(1 << PIECE_BITS)
    return ring.reduce(quadratics()[terms][:, pieces[:, None] ^ pieces])


async def _terms(me: Party, index: Bits, terms: range, ring: Ring) -> Words:
    """Only Alice needs the table, so the parties need not agree on a float's last bit."""
    shape = len(terms), 1 << PIECE_BITS

    async def step(me: Party, rows: slice) -> Words:
        own = index[rows]
        table = _turned(terms, ring).take(own, 2) if me.first else ring.zeros((*shape, len(own)))
        return await pick(me, table, own, 0, ring)

    picked = await in_chunks(me, step, len(index), len(terms) << PIECE_BITS - 2)
    return await rescale(me, picked, ring, WORD64)


async def _of_fraction(me: Party, fraction: Bits) -> Words:
    """The fine part's square is too small to matter, so the slope need not depend on that part."""
    fine, coarse, piece = np.split(fraction[::-1], [FINE_BITS, FINE_BITS + COARSE_BITS])
    (constant, slope), [curve] = await me.together(
        lambda me: _terms(me, number_of(piece), range(2), WORD32),
        lambda me: _terms(me, number_of(piece), range(2, 3), Ring(16)),
    )
    bend = await _times(me, coarse, curve)
    large, small = await me.together(
        lambda me: _times(me, coarse, slope + bend), lambda me: _times(me, fine, slope + 2 * bend)
    )
    return np.asarray((constant << POINT - CONSTANT_POINT) + (large << FINE_BITS) + small)


async def _times(me: Party, bits: Bits, values: Words) -> Words:
    multiples = values << np.arange(len(bits), dtype=np.uint64)[:, None]
    terms = await select(me, (bits.ravel(), multiples.ravel()), WORD64)
    return np.asarray(terms.reshape(bits.shape).sum(axis=0))


logarithm.simulate_by_composition()
logarithm.blind(lambda tape, x, ring: Logs(tape.bits(len(x)), WORD64.random(tape, x.shape)))
