"""Opening a shared number as a float.

The low bits of an exact sum could show its terms. So a garbled circuit rounds first, and only a
sign, an exponent and a mantissa are opened.
"""

import math
from functools import cache

import numpy as np

from hushfit.actors import Party, Simulator, functionality
from hushfit.protocols.blocks.garbling import run_circuit
from hushfit.protocols.blocks.opening import opening, reveal
from hushfit.protocols.blocks.products import bits_of
from hushfit.protocols.blocks.ring import BIT, Bits, Ring, Words
from hushfit.protocols.crypto import circuits as c
from hushfit.protocols.statistics.table import Numbers

MANTISSA = 52
EXPONENTS = Ring(13)

Scaled = tuple[Words, Words]
"""Shares of numbers x, and shares of exponents e, which stand for x·2^e."""


def _leading(value: int, bits: int) -> tuple[int, int]:
    """The first bits of a positive number, and the exponent of the last of them."""
    extra = value.bit_length() - bits
    return value << bits >> value.bit_length(), extra


@functionality
def float_opening(
    a: Scaled, b: Scaled, ring: Ring, keep: int = MANTISSA
) -> tuple[Numbers, Numbers]:
    """Both learn the first `keep` bits of each x·2^e, which must be in a float's range.

    A negative x is first raised by 1.
    """
    values = []
    for x, exponent in zip(ring.join(a[0], b[0]), a[1] + b[1], strict=True):
        mantissa, extra = _leading(max(x, ~x), keep)
        values.append(math.ldexp(mantissa if x > 0 else -mantissa, extra + int(exponent)))
    return np.array(values), np.array(values)


@float_opening.both
async def reveal_floats(me: Party, own: Scaled, ring: Ring, keep: int = MANTISSA) -> Numbers:
    bits = np.vstack([bits_of(own[0], ring), bits_of(own[1], EXPONENTS)])
    shares = await run_circuit(me, bits, _rounding(ring, keep))
    return _decode(await reveal(me, shares, BIT))


@float_opening.simulator
async def fake_floats(
    sim: Simulator, own: Scaled, values: Numbers, ring: Ring, keep: int = MANTISSA
) -> None:
    await sim.answer(opening, _encode(values, keep))


def _float(negative: c.Bit, magnitude: c.Number, exponent: c.Number, keep: int) -> c.Number:
    """A sign, then an exponent and a mantissa as in `frexp`. Zero has no bit set."""
    mantissa, shift = c.normalise(magnitude, keep)
    exponent = c.add(exponent, c.constant(len(magnitude), len(exponent)))[:-1]
    exponent, _ = c.subtract(exponent, c.widen(shift, len(exponent)))
    return [*(bit & mantissa[-1] for bit in (negative, *exponent)), *mantissa]


@cache
def _rounding(ring: Ring, keep: int) -> c.Circuit:
    widths = ring.bits, EXPONENTS.bits

    def round_sum(alice: c.Number, bob: c.Number) -> c.Number:
        pairs = zip(c.cut(alice, *widths), c.cut(bob, *widths), strict=True)
        (*x, negative), exponent = (c.add(*pair)[:-1] for pair in pairs)
        return _float(negative, [bit ^ negative for bit in x], exponent, keep)

    return c.Circuit(round_sum, sum(widths), sum(widths))


def _encode(values: Numbers, keep: int) -> Bits:
    fractions, exponents = np.frexp(np.abs(values))
    mantissas = np.ldexp(fractions, keep).astype(np.int64)
    fields = [values < 0], bits_of(exponents, EXPONENTS), bits_of(mantissas, Ring(keep))
    return np.vstack(fields).astype(np.uint8)


def _decode(bits: Bits) -> Numbers:
    [negative], exponent, mantissa = np.split(bits.astype(np.int64), [1, 1 + EXPONENTS.bits])
    exponents = (1 << np.arange(len(exponent))) @ exponent - (exponent[-1] << len(exponent))
    fractions = np.ldexp(1.0, np.arange(-len(mantissa), 0)) @ mantissa
    return np.asarray(np.ldexp(np.where(negative, -fractions, fractions), exponents))
