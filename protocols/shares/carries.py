"""The carry out of the sum of two parties' long integers, in few rounds if they are few.

As in CrypTFlow2 (Rathee et al., CCS 2020), each digit either makes a carry, passes one on, or
neither, and a tree joins the digits. Here a lookup joins three at a time. That takes a quarter more
OTs than the ripple of `blocks/comparison.py`, but 4 rounds for 54 bits where that takes 12.
"""

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.blocks.comparison import long_carry
from hushfit.protocols.blocks.lookup import WIDEST, Tables, look_up, offer_tables
from hushfit.protocols.blocks.ring import Bits
from hushfit.protocols.crypto import longs
from hushfit.protocols.crypto.longs import Longs

MANY = 2048  # numbers, whose OTs cost more than a round does
JOINED = WIDEST // 2

_INDEX = np.arange(1 << WIDEST, dtype=np.uint64)


def _tables(makes: np.ndarray, passes: np.ndarray) -> Tables:
    """For each index of one party, two tables over the other's."""
    return np.asarray(np.bitwise_or.reduce(np.array([makes, passes], np.uint64) << _INDEX, axis=-1))


def _joining() -> Tables:
    """An index has shares of each of three digits' two bits, lowest digit first."""
    bits = [(_INDEX[:, None] ^ _INDEX) >> place & 1 for place in range(WIDEST)]
    (low, middle, high), passes = bits[::2], bits[1::2]
    return _tables(high | passes[2] & (middle | passes[1] & low), np.min(passes, axis=0))


OF_DIGITS = _tables(_INDEX[:, None] + _INDEX > _INDEX[-1], _INDEX[:, None] + _INDEX == _INDEX[-1])
OF_JOINS = _joining()


async def carry(me: Party, x: Longs, bits: int) -> Bits:
    """Shares of the carry out of the lowest `bits` bits. The first party has its share sooner."""
    count, digits = x.shape[1], -(-bits // WIDEST)
    if count > MANY or not bits:
        return await long_carry(me, x, bits)
    levels = next(level for level in range(bits) if JOINED**level >= digits)
    padded = np.zeros((WIDEST * digits, count), np.uint8)  # at the low end, where zeros do nothing
    padded[-bits:] = longs.bits_of(x, bits)
    flags, tables = padded, OF_DIGITS
    for level in reversed(range(1 + levels)):
        grouped = np.concatenate([0 * padded[: -len(flags) % WIDEST], flags])
        index = np.packbits(grouped.reshape(-1, WIDEST, count), axis=1, bitorder="little").ravel()
        if me.index == level % 2:  # by turns, so that a reply travels with the next question
            found = await offer_tables(me, tables.take(index, axis=1), WIDEST, (2,))
        else:
            found = await look_up(me, index, WIDEST, (2,))
        flags, tables = found.reshape(2, -1, count).swapaxes(0, 1).reshape(-1, count), OF_JOINS
    return np.asarray(flags[0])
