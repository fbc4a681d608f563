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


def in_the_clear(values: Words, power: Power) -> Words:
    results = []
    for value in values:
        value = max(value >> power.dropped, 1 << power.least)
        value = math.isqrt(value << power.point) if power.root else value
        results.append((1 << 2 * power.point) // value if power.invert else value)
    return np.array(results, object)


@functionality
def long_power(tape: Tape, a: Longs, b: Longs, power: Power, into: int) -> kernels.Shares:
    """Shares of each value's root, its reciprocal, or the root's reciprocal, all rounded down."""
    return share_longs(tape, in_the_clear(join_longs(a, b, power.bits), power), into)


@long_power.both
async def raise_to(me: Party, x: Longs, power: Power, into: int) -> Longs:
    outputs = await run_circuit(me, longs.bits_of(x, power.bits), _circuit(power))
    return longs.low(await kernels.from_bits(me, outputs, into), into)


long_power.simulate_by_composition()
long_power.blind(lambda tape, x, power, into: random_longs(tape, x.shape[1:], into))


@cache
def _circuit(power: Power) -> c.Circuit:
    bits, point, least, root, invert, dropped = power

    def function(alice: c.Number, bob: c.Number) -> c.Number:
        *x, negative, _ = c.add(alice, bob)[dropped:]
        usable = c.any_set(x[least:]) & (negative ^ True)
        x, floor = c.choose(usable, x, c.constant(1 << least, len(x))), least
        if root:
            x = c.constant(0, point) + x
            x, floor = arithmetic.square_root(c.widen(x, len(x) + len(x) % 2)), (point + least) // 2
        if invert:
            x = arithmetic.divide(c.constant(1 << floor, len(x)), x, 2 * point - floor)
        return x

    return c.Circuit(function, bits, bits)
