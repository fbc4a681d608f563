"""Roots and reciprocals of shared numbers, by a garbled circuit."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from hushfit.actors import Party, Tape, functionality
from hushfit.protocols.blocks.garbling import run_circuit
from hushfit.protocols.blocks.long_product import join_longs, random_longs, share_longs
from hushfit.protocols.blocks.ring import Words
from hushfit.protocols.crypto import arithmetic, longs
from hushfit.protocols.crypto import circuits as c
from hushfit.protocols.crypto.longs import Longs
from hushfit.protocols.shares import kernels


class Power(NamedTuple):
    bits: int  # of a value, with its sign
    point: int  # of a value and of its result
    least: int  # a value under 2^this, as an integer, counts as that
    root: bool
    invert: bool
    dropped: int = 0  # further low bits of a value, which count for nothing
    digits: int = 52  # of an inverse root, in bits


def in_the_clear(values: Words, power: Power) -> Words:
    results = []
    for value in values:
        value = max(value >> power.dropped, 1 << power.least)
        if not power.invert:
            results.append(math.isqrt(value << power.point))
        elif not power.root:
            results.append((1 << 2 * power.point) // value)
        else:
            results.append(_plain_inverse_root(value, power.point, power.digits // 2))
    return np.array(results, object)


def _plain_inverse_root(value: int, point: int, half: int) -> int:
    """If m = s² + r, then 1/√m is s/(m - r/2), to twice the digits of s."""
    exponent = -((point - value.bit_length()) // 2)
    m = value << 2 * half >> point + 2 * exponent
    s = math.isqrt(m)
    quotient = (s << 3 * half) // (2 * m - (m - s * s))
    return quotient << 2 * point >> point + exponent + 2 * half - 1


@functionality
def long_power(tape: Tape, a: Longs, b: Longs, power: Power, into: int) -> kernels.Shares:
    """Shares of each value's root, its reciprocal, or the root's reciprocal, to the last place."""
    return share_longs(tape, in_the_clear(join_longs(a, b, power.bits), power), into)


@long_power.both
async def raise_to(me: Party, x: Longs, power: Power, into: int) -> Longs:
    outputs = await run_circuit(me, longs.bits_of(x, power.bits), _circuit(power))
    return longs.low(await kernels.from_bits(me, outputs, into), into)


long_power.simulate_by_composition()
long_power.blind(lambda tape, x, power, into: random_longs(tape, x.shape[1:], into))


@cache
def _circuit(power: Power) -> c.Circuit:
    bits, point, least, root, invert, dropped, digits = power

    def function(alice: c.Number, bob: c.Number) -> c.Number:
        *x, negative, _ = c.add(alice, bob)[dropped:]
        usable = c.any_set(x[least:]) & (negative ^ True)
        x = c.choose(usable, x, c.constant(1 << least, len(x)))
        if not invert:
            scaled = c.widen(c.constant(0, point) + x, _even(point + len(x)))
            return arithmetic.root_and_remainder(scaled)[0]
        if not root:
            return arithmetic.divide(c.constant(1 << least, len(x)), x, 2 * point - least)
        return _inverse_root(x, point, least, digits // 2)

    return c.Circuit(function, bits, bits)


def _inverse_root(x: c.Number, point: int, least: int, half: int) -> c.Number:
    """As a float, whose division is shorter than that of a fixed point with all its range."""
    above = _even(max(len(x) - point, 0))
    m, shift = c.normalise(c.constant(0, 2 * half) + c.widen(x, point + above), 2 * half, unit=2)
    s, r = arithmetic.root_and_remainder(m)
    divisor, _ = c.subtract([False, *m], c.widen(r, len(m) + 1))
    quotient = arithmetic.divide(c.constant(0, half) + s, divisor, 2 * half)
    farthest = (point + above - least - 1) // 2
    wide = c.constant(0, point) + quotient + c.constant(0, farthest)
    return c.shift_right(wide[::-1], shift[: farthest.bit_length()])[::-1][
        above // 2 + 2 * half - 1 :
    ]


def _even(count: int) -> int:
    return count + count % 2
