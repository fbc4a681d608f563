"""Arrays of long integers, as 64-bit words along a first axis, lowest first.

Arithmetic is modulo 2^(64·words), and so also modulo any lower power of two. Bits above a ring's
size are left to hold anything: `low` clears them, and `signed` fills them with the sign.
"""

from collections.abc import Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hushfit.protocols.crypto import limbs

Longs = NDArray[np.uint64]

WORD = 64
HALF, LOW_HALF = np.uint64(32), np.uint64(0xFFFF_FFFF)


def count_for(bits: int) -> int:
    return -(-bits // WORD)


def zeros(shape: Sequence[int], bits: int) -> Longs:
    return np.zeros((count_for(bits), *shape), np.uint64)


def from_integers(values: ArrayLike, bits: int) -> Longs:
    """From Python integers, or from machine integers of any sign."""
    array = values if isinstance(values, np.ndarray) else np.array(values, object)
    if array.dtype != object:
        return resize(array.astype(np.uint64)[None], bits, is_signed=array.dtype.kind == "i")
    flat = array.ravel()
    words = [(flat >> WORD * place) & (1 << WORD) - 1 for place in range(count_for(bits))]
    return np.array(words, np.uint64).reshape(len(words), *array.shape)


def to_integers(x: Longs, bits: int) -> NDArray[Any]:
    """Python integers in [-2^(bits-1), 2^(bits-1))."""
    words = signed(x, bits).reshape(count_for(bits), -1)
    values = words[-1].view(np.int64).astype(object)
    for word in words[-2::-1]:
        values = (values << WORD) + word.astype(object)
    return np.asarray(values.reshape(x.shape[1:]))


def from_floats(values: NDArray[np.float64], point: int, bits: int) -> Longs:
    """values·2^point, rounded."""
    whole = np.rint(np.ldexp(values, point))
    if bits <= WORD:
        return np.asarray(whole).astype(np.int64).view(np.uint64)[None]
    places = WORD * np.arange(count_for(bits)).reshape(-1, *[1] * values.ndim)
    size = np.fmod(np.floor(np.ldexp(np.abs(whole), -places)), 2.0**WORD).astype(np.uint64)
    return np.where(whole < 0, negate(size), size)


def resize(x: Longs, bits: int, is_signed: bool = False) -> Longs:
    """As many words as `bits` need."""
    missing = count_for(bits) - len(x)
    if missing <= 0:
        return x[: count_for(bits)]
    fill = (x[-1:].view(np.int64) >> 63).view(np.uint64) if is_signed else np.zeros_like(x[:1])
    return np.concatenate([x, *[fill] * missing])


def low(x: Longs, bits: int) -> Longs:
    kept = x[: count_for(bits)].copy()
    kept[-1:] &= np.uint64((1 << (bits - 1) % WORD + 1) - 1)
    return kept


def signed(x: Longs, bits: int) -> Longs:
    kept, spare = x[: count_for(bits)].copy(), -bits % WORD
    top = kept[-1:].view(np.int64)
    top <<= spare
    top >>= spare
    return kept


def field(x: Longs, start: int, bits: int) -> NDArray[np.uint8]:
    """Up to 8 bits of each number."""
    word, place = divmod(start, WORD)
    part = x[word] >> np.uint64(place)
    if place + bits > WORD:
        part |= x[word + 1] << np.uint64(WORD - place)
    return np.asarray(part.astype(np.uint8) & np.uint8((1 << bits) - 1))


def bits_of(x: Longs, bits: int) -> NDArray[np.uint8]:
    """The lowest bits of a vector's numbers, one row for each place."""
    planes = _pieces(x, np.uint8, -(-bits // 8))[:, None]
    places = np.arange(8, dtype=np.uint8)[:, None]
    spread: NDArray[np.uint8] = (planes >> places) & np.uint8(1)
    return spread.reshape(8 * len(planes), x.shape[1])[:bits]


def add(x: Longs, y: Longs) -> Longs:
    total = x + y
    if len(total) > 1:
        carry = total[:1] < x[:1]
        for place in range(1, len(total)):
            word = total[place : place + 1]
            overflowed = word < x[place : place + 1]
            word += carry
            carry = overflowed | (carry & (word == 0))
    return total


def subtract(x: Longs, y: Longs) -> Longs:
    return x - y if len(x) == 1 else ~add(~x, y)


def negate(x: Longs) -> Longs:
    return subtract(np.zeros_like(x), x)


def shift_left(x: Longs, amount: int) -> Longs:
    words, places = divmod(amount, WORD)
    shifted = np.zeros_like(x)
    shifted[words:] = _within_a_word(x[: max(0, len(x) - words)], np.uint64(places))
    return shifted


def _within_a_word(x: Longs, places: Any) -> Longs:
    shifted: Longs = x << places
    shifted[1:] |= x[:-1] >> np.uint64(1) >> (np.uint64(WORD - 1) - places)
    return shifted


def shift_right(x: Longs, amount: int) -> Longs:
    """Zeros come in at the top."""
    words, places = divmod(amount, WORD)
    shifted = np.zeros_like(x)
    shifted[: len(x) - words] = x[words:] >> np.uint64(places)
    if places:
        shifted[: len(x) - words - 1] |= x[words + 1 :] << np.uint64(WORD - places)
    return shifted


def total(x: Longs, axis: int) -> Longs:
    """The sum of up to 2^32 numbers along an axis other than the first."""
    sums: Longs = x.sum(axis=axis)
    if len(x) == 1:
        return sums
    lows, highs = (x[:-1] & LOW_HALF).sum(axis=axis), (x[:-1] >> HALF).sum(axis=axis)
    carries = np.zeros_like(sums)
    carries[1:] = (highs + (lows >> HALF)) >> HALF
    return add(sums, carries)


def by_place(x: Longs) -> Longs:
    """The sum of 2^i·x[..., i, :]."""
    sums = np.zeros_like(x[..., 0, :])
    for word in range(min(len(x), count_for(x.shape[-2]))):
        part = x[: len(x) - word, ..., WORD * word : WORD * (word + 1), :]
        places = np.arange(part.shape[-2], dtype=np.uint64)[:, None]
        sums[word:] = add(sums[word:], total(_within_a_word(part, places), -2))
    return sums


def multiply(x: Longs, y: Longs) -> Longs:
    product: Longs = x * y[:1]
    for place in range(len(x)):
        left, right = x[: len(x) - place], y[place : place + 1]
        if place:
            product[place:] = add(product[place:], left * right)
        if len(left) > 1:
            product[place + 1 :] = add(product[place + 1 :], _high_word(left[:-1], right))
    return product


def _high_word(x: Longs, y: Longs) -> Longs:
    x0, x1, y0, y1 = x & LOW_HALF, x >> HALF, y & LOW_HALF, y >> HALF
    middle = x1 * y0 + (x0 * y0 >> HALF)
    return np.asarray(x1 * y1 + (middle >> HALF) + ((x0 * y1 + (middle & LOW_HALF)) >> HALF))


def _pieces(x: Longs, piece: type[np.unsignedinteger[Any]], count: int) -> NDArray[Any]:
    """The same numbers' lowest few narrower words, along the first axis."""
    split = np.moveaxis(x[..., None].view(piece), -1, 1)
    return np.array([*islice(chain.from_iterable(split), count)], piece).reshape(
        count, *x.shape[1:]
    )


def to_limbs(x: Longs, count: int) -> limbs.Limbs:
    return limbs.carry(_pieces(x, np.uint16, count))


def from_limbs(sums: NDArray[Any]) -> Longs:
    """From limbs that may be oversized."""
    digits, per_word = limbs.carry(sums, np.uint16), WORD // limbs.LIMB
    x = zeros(sums.shape[1:], limbs.LIMB * len(sums))
    for place, digit in enumerate(digits):
        x[place // per_word, ..., None].view(np.uint16)[..., place % per_word] = digit
    return x
