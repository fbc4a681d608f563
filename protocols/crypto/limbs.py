"""Long integers as 16-bit limbs along a first axis, lowest first, modulo 2^(16·limbs).

Limbs are signed, so sums of their products stay small enough for floats to hold exactly. That lets
BLAS and the FFT do exact arithmetic on numbers of any width.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Limbs = NDArray[np.int16]
LIMB = 16


def count_for(bits: int) -> int:
    return -(-bits // LIMB)


def carry(sums: NDArray[Any], digit: type[np.int16 | np.uint16] = np.int16) -> NDArray[Any]:
    """The same number, from oversized limbs."""
    limbs, carried = np.empty(sums.shape, digit), np.zeros(sums.shape[1:], np.int64)
    for place, limb in enumerate(sums):
        carried += limb
        limbs[place] = carried
        carried -= limbs[place]
        carried >>= LIMB
    return limbs


def matmul(x: Limbs, y: Limbs) -> NDArray[np.int64]:
    """The product, in as many oversized limbs as x has. Exact up to an inner length of 2^23."""
    (count, rows, inner), columns = x.shape, y.shape[2]
    sums, left = np.zeros((count, rows, columns), np.int64), x.astype(np.float64)
    for place, limb in enumerate(y[:count]):
        part = left[: count - place].reshape((count - place) * rows, inner) @ limb.astype(float)
        sums[place:] += part.astype(np.int64).reshape(count - place, rows, columns)
    return sums
