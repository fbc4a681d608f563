"""A wide ring for sums of floats, without Python's integers.

An element is a row of 32-bit digits in 64-bit words, lowest first. Adding is then numpy's own, and
`reduce` does all the carrying at once. It can add and subtract, which is all that a sum needs.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hushfit.actors import Tape
from hushfit.actors.messages import Layout
from hushfit.protocols.blocks.ring import Ring, Shape, Words

_DIGIT = 32


@dataclass(frozen=True)
class DigitRing(Ring):
    """`bits` is a multiple of 32. A shape includes the last axis, of digits."""

    def from_floats(self, whole: NDArray[np.float64]) -> Words:
        digits = np.empty((*whole.shape, self.bits // _DIGIT), np.int64)
        for place in range(digits.shape[-1]):
            higher = np.trunc(whole * 2.0**-_DIGIT)
            digits[..., place], whole = whole - higher * 2.0**_DIGIT, higher
        return self.reduce(digits)

    def to_floats(self, values: Words) -> NDArray[np.float64]:
        """Signed, and to within the last bit."""
        signs = 1 - 2 * (self.reduce(values)[..., -1] >> _DIGIT - 1)
        digits, sizes = self.reduce(values * signs[..., None]), np.zeros(signs.shape)
        for place in reversed(range(digits.shape[-1])):
            sizes = sizes * 2.0**_DIGIT + digits[..., place]
        return np.asarray(signs * sizes)

    def reduce(self, values: ArrayLike) -> Words:
        digits = np.array(values, np.int64)
        for place in range(1, digits.shape[-1]):
            digits[..., place] += digits[..., place - 1] >> _DIGIT
        digits &= (1 << _DIGIT) - 1
        return digits

    def zeros(self, shape: Shape) -> Words:
        return np.zeros(shape, np.int64)

    def random(self, tape: Tape, shape: Shape) -> Words:
        return np.frombuffer(tape.read(4 * math.prod(shape)), "<u4").astype(np.int64).reshape(shape)

    def layout(self, shape: Shape) -> Layout:
        return super().layout(shape[:-1])

    def pack(self, values: Words) -> NDArray[np.uint8]:
        return self.reduce(values).astype("<u4").view(np.uint8)

    def unpack(self, data: NDArray[np.uint8]) -> Words:
        return np.ascontiguousarray(data).view("<u4").astype(np.int64)
