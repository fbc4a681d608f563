"""Circuit gadgets for quotients and roots of unsigned numbers.

Both are non-restoring: a remainder that went negative is mended by adding in the next step.
"""

from hushfit.protocols.crypto import circuits as c
from hushfit.protocols.crypto.circuits import Bit, Number


def _towards_zero(remainder: Number, negative: Bit, step: Number) -> Number:
    """Add the step to a remainder that was negative, and subtract it from any other."""
    subtracting = negative ^ True
    return c.add(remainder, [bit ^ subtracting for bit in step], subtracting)[:-1]


def divide(x: Number, y: Number, places: int) -> Number:
    """floor(x·2^places / y), for x < 2y. One AND for each bit of y and bit of the quotient."""
    remainder, divisor = c.widen(x, len(y) + 2), c.widen(y, len(y) + 2)
    negative: Bit = False
    quotient: Number = []
    for _ in range(places + 1):
        *remainder, negative = _towards_zero(remainder, negative, divisor)
        remainder.insert(0, False)
        quotient.insert(0, negative ^ True)
    return quotient


def root_and_remainder(x: Number) -> tuple[Number, Number]:
    """Rounded down, for an even number of bits. An eighth of that number squared, in ANDs."""
    root: Number = []
    remainder: Number = [False]
    negative: Bit = False
    for place in reversed(range(0, len(x), 2)):
        shifted = [*x[place : place + 2], *remainder]
        *remainder, negative = _towards_zero(shifted, negative, [True, negative, *root, False])
        root.insert(0, negative ^ True)
    mended = c.add(
        remainder, c.widen([negative, *(bit & negative for bit in root)], len(remainder))
    )
    return root, mended[: len(root) + 1]
