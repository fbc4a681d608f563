"""From additive shares of numbers to XOR shares of their bits, and small functions of such bits."""

from collections.abc import Callable
from functools import cache

import numpy as np

from hushfit.actors import Party, Tape, functionality
from hushfit.protocols.blocks.lookup import WIDEST, Tables, look_up, offer_tables
from hushfit.protocols.blocks.products import bits_of
from hushfit.protocols.blocks.ring import BIT, Bits, Ring, Words


def number_of(bits: Bits) -> Bits:
    """From up to eight bits, lowest first along the first axis."""
    places = np.arange(len(bits), dtype=np.uint8).reshape(-1, *[1] * (bits.ndim - 1))
    return np.asarray(np.bitwise_or.reduce(bits << places))


def _packed(answers: Words) -> Tables:
    """From [output, Bob's index, Alice's index] to Bob's tables."""
    places = np.arange(answers.shape[-1], dtype=np.uint64)
    return np.asarray(np.bitwise_or.reduce(answers.astype(np.uint64) << places, axis=-1))


async def _consult(me: Party, bits: Bits, tables: Tables, asking: bool) -> Bits:
    index, column = number_of(bits), (len(tables),)
    if asking:
        return await look_up(me, index, len(bits), column)
    return await offer_tables(me, tables.take(index, axis=1), len(bits), column)


@cache
def _function_tables(function: Callable[[int], int], width: int, outputs: int) -> Tables:
    values, index = np.array([function(x) for x in range(1 << width)]), np.arange(1 << width)
    return _packed(values[index[:, None] ^ index] >> np.arange(outputs)[:, None, None] & 1)


async def function_of(me: Party, bits: Bits, function: Callable[[int], int], outputs: int) -> Bits:
    """Shares of the low bits of a function of numbers that have at most six shared bits."""
    return await _consult(me, bits, _function_tables(function, len(bits), outputs), me.first)


@cache
def _carry_tables(digit_bits: int, has_carry: bool) -> Tables:
    """The carry out of each place. An index is a digit, under a share of the carry in."""
    carry_in, digit = np.divmod(np.arange(1 << digit_bits + has_carry), 1 << digit_bits)
    ends = 2 << np.arange(digit_bits)[:, None, None]
    return _packed(digit[:, None] % ends + digit % ends + (carry_in[:, None] ^ carry_in) >= ends)


@functionality
def decomposition(tape: Tape, a: Words, b: Words, low: int, high: int) -> tuple[Bits, Bits]:
    """Shares of the bits of shared values from place `low` up to `high`, along a first axis."""
    return BIT.share(tape, bits_of(a + b, Ring(high))[low:])


@decomposition.both
async def decompose(me: Party, x: Words, low: int, high: int) -> Bits:
    """As in `comparison`, the carry ripples through lookups. These also give the inner carries."""
    own = bits_of(x, Ring(high))
    carries = np.zeros_like(own)
    start, asking = 0, me.first
    while start < high - 1:
        stop = min(start + WIDEST - (start > 0), high - 1)
        index = np.vstack([own[start:stop], carries[start : start + (start > 0)]])
        wanted = max(start + 1, min(low, stop))
        tables = _carry_tables(stop - start, start > 0)[wanted - start - 1 :]
        carries[wanted : stop + 1] = await _consult(me, index, tables, asking)
        start, asking = stop, not asking
    shares: Bits = (own ^ carries)[low:]
    if not low:  # no carry reaches the lowest bit, and its shares must be fresh too
        shares[:1] = await function_of(me, shares[:1], int, 1)
    return shares


decomposition.simulate_by_composition()
decomposition.blind(lambda tape, x, low, high: tape.bits((high - low, len(x))))
