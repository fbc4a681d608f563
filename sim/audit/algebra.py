"""Affine relations among the columns of a matrix, by Gaussian elimination."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

WORD = 1 << 64


def ring_relations(columns: NDArray[Any], modulus: int) -> Iterator[tuple[list[int], int]]:
    """Coefficients, and the divisor of `modulus` modulo which their sum is the same in all rows.

    Columns are uint64 for a modulus of 2^64, and Python integers otherwise. One pass modulo 2^64
    finds the relations among bits, in every ring of machine words, and over the integers.
    """
    rows, count = len(columns) - 1, columns.shape[1]
    work = np.hstack([(columns[1:] - columns[0]).T, np.eye(count, dtype=columns.dtype)])
    for index in range(count):
        if columns.dtype == object:
            work[index] %= modulus
        line, later = work[index], work[index + 1 :]
        residuals = line[:rows].tolist()
        if (divisor := math.gcd(modulus, *residuals)) > 1:
            yield [coefficient % divisor for coefficient in line[rows:].tolist()], divisor
            continue
        pivot = next((i for i, x in enumerate(residuals) if math.gcd(x, modulus) == 1), None)
        if pivot is not None:
            factors = later[:, pivot] * pow(residuals[pivot], -1, modulus)
            factors = factors % modulus if columns.dtype == object else factors
            end = rows + index + 1  # no later column has a part in this line
            later[:, :end] -= factors[:, None] * line[:end]


def xor_relations(vectors: Sequence[int]) -> Iterator[list[int]]:
    """Sets of the bit vectors whose XOR is zero."""
    count = len(vectors)
    basis: dict[int, int] = {}
    for index, vector in enumerate(vectors):
        line = vector << count | 1 << index  # the low bits record which vectors went in
        while pivot := basis.get(line.bit_length()):
            line ^= pivot
        if line >> count:
            basis[line.bit_length()] = line
        else:
            yield _places_of_ones(line)


def _places_of_ones(bits: int) -> list[int]:
    places = []
    while bits:
        places.append(place := bits.bit_length() - 1)
        bits ^= 1 << place
    return places[::-1]
