"""An oblivious key-value store: a table that gives chosen values at chosen keys, and is uniformly
random if those values are (Garimella, Pinkas, Rosulek, Trieu and Yanai, CRYPTO 2021).

A key is random bytes. It names one row in each third of the table and a subset of 40 more, and its
value is their XOR. Storing fails only if some keys' rows cancel. Fewer than one set of keys is
expected to cancel in the thirds, and each does so in the last 40 rows with chance 2^-40.
"""

import math

import numpy as np
from numpy.typing import NDArray

from hushfit.actors import Tape

Keys = NDArray[np.uint8]  # (count, KEY_BYTES)
Rows = NDArray[np.uint32]  # (count, words)
Indices = NDArray[np.intp]

SPARSE_BYTES, DENSE_BYTES = 12, 5
KEY_BYTES, DENSE = SPARSE_BYTES + DENSE_BYTES, 8 * DENSE_BYTES


def height(count: int) -> int:
    """Peeling needs 1.23 rows a key in a large table, and more in a small one."""
    return 3 * (count * 5 // 12 + 2 * math.isqrt(count) + 1) + DENSE


def decode(table: Rows, keys: Keys) -> Rows:
    return _sparse_sums(table, _cells(keys, len(table))) ^ _dense_sums(table, keys)


def encode(tape: Tape, keys: Keys, values: Rows) -> Rows:
    """A random one of the tables that decode to these values."""
    table = tape.words((height(len(keys)), values.shape[1]), np.uint32)
    cells = _cells(keys, len(table))
    layers, core = _peel(cells, (len(table) - DENSE) // 3)
    _eliminate(table, keys[core], values[core])
    wanted = values ^ _dense_sums(table, keys)
    for third, layer in reversed(layers):
        named = cells.take(layer, axis=1)
        errors = wanted.take(layer, axis=0) ^ _sparse_sums(table, named)
        table[named[third]] = table.take(named[third], axis=0) ^ errors
    return table


def _cells(keys: Keys, rows: int) -> Indices:
    third = (rows - DENSE) // 3
    words = np.ascontiguousarray(keys[:, :SPARSE_BYTES]).view(np.uint32)
    return np.asarray((words.T.astype(np.intp, "C") * third >> 32) + third * np.arange(3)[:, None])


def _sparse_sums(table: Rows, cells: Indices) -> Rows:
    first, second, third = (table.take(each, axis=0) for each in cells)
    return np.asarray(first ^ second ^ third)


def _dense_sums(table: Rows, keys: Keys) -> Rows:
    sums = np.zeros((len(keys), table.shape[1]), np.uint32)
    for place, eight in enumerate(np.split(table[-DENSE:], DENSE_BYTES)):
        subsets = np.zeros((1, table.shape[1]), np.uint32)
        for row in eight:
            subsets = np.concatenate([subsets, subsets ^ row])
        sums ^= subsets.take(keys[:, SPARSE_BYTES + place], axis=0)
    return sums


def _peel(cells: Indices, size: int) -> tuple[list[tuple[int, Indices]], Indices]:
    """Layers of keys that are alone in a row once earlier layers are gone, and the keys left."""
    numbers = np.arange(cells.shape[1])
    # A row's tally counts its keys in the high bits, and adds up their numbers in the low ones.
    one = 1 << 40
    tallies = np.zeros(3 * size, np.int64)
    np.add.at(tallies, cells.ravel(), np.tile(numbers + one, 3))
    layers: list[tuple[int, Indices]] = []
    left = np.ones(len(numbers), np.bool)
    while len(layers) < 3 or any(len(layer) for _, layer in layers[-3:]):
        third = len(layers) % 3
        own = tallies[third * size : (third + 1) * size]
        layer = own[own >> 40 == 1] - one
        np.subtract.at(tallies, cells.take(layer, axis=1).ravel(), np.tile(layer + one, 3))
        left[layer] = False
        layers.append((third, layer))
    return layers, numbers[left]


def _eliminate(table: Rows, keys: Keys, values: Rows) -> None:
    """Mend the table at the few keys that do not peel, by Gaussian elimination."""
    named, columns = np.unique(_cells(keys, len(table)), return_inverse=True)
    rows = np.concatenate([np.arange(len(table) - DENSE, len(table)), named])
    pivots: dict[int, tuple[int, Rows]] = {}
    for key, own, error in zip(keys, columns.T, values ^ decode(table, keys), strict=True):
        equation = int.from_bytes(key[SPARSE_BYTES:].tobytes(), "little")
        equation += sum(1 << DENSE + column for column in own.tolist())
        while pivot := pivots.get(equation.bit_length() - 1):
            equation, error = equation ^ pivot[0], error ^ pivot[1]
        if not equation:
            raise ArithmeticError("the keys are dependent, which has a chance of 2^-40: run again")
        pivots[equation.bit_length() - 1] = equation, error
    changes = np.zeros((len(rows), table.shape[1]), np.uint32)
    for column, (equation, error) in sorted(pivots.items()):
        lower = [place for place in range(column) if equation >> place & 1]
        changes[column] = error ^ np.bitwise_xor.reduce(changes[lower])
    table[rows] ^= changes
