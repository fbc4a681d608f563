"""Pooled means and standard deviations, before any scale is known.

The last bits of an exact sum of floats would show the exponent of the smallest. So the sites first
find the exponent of a column's pooled root mean square, and round its values as a float of that
size is rounded. The sums of those and of their squares are exact: they do not depend on how the
rows are dealt to the sites, and a large offset costs no accuracy.
"""

import math
from collections.abc import Sequence

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.blocks.ring import WORD64, Words
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.judges import Question
from hushfit.protocols.rows.pooling import ask_judges, pooled_integers
from hushfit.protocols.rows.questions import PLACES, first_reaching
from hushfit.protocols.rows.site import Site
from hushfit.protocols.statistics.encodings import Numeric
from hushfit.protocols.statistics.expressions import Expression, evaluate
from hushfit.protocols.statistics.table import Batch, Numbers

_EXPONENTS = 1023 - np.arange(PLACES)  # of every float, and more, from the largest down
_ONE = 1 << 20
_ENOUGH = _ONE + (_ONE >> 10)  # a little over, to spare values that crowd round a power of two
_DIGIT_BITS, _ROWS = 19, 1 << 14  # so that a sum of products of digits is exact in a float


def length(x: Numbers) -> float:
    """The root of the sum of squares, even where the squares would overflow."""
    largest = float(max(x.max(), -x.min()))
    return largest and largest * float(np.linalg.norm(x / largest))


async def pooled_spreads(
    me: Party, site: Site, columns: Sequence[Expression], lengths: list[float], n: int
) -> list[Numeric]:
    """`lengths` holds the `length` of each column at each site."""
    count = len(columns)
    public = np.arange(count), np.full(count, _ENOUGH), _ENOUGH * len(me.names)
    question = Question(first_reaching, WORD64, count, public)
    places = await ask_judges(me, releases.MAGNITUDES, _mean_squares(lengths, n), question)
    last_bits = np.maximum(_EXPONENTS[places] - 52, -1074).tolist()

    def exact_sums(batch: Batch) -> list[int]:
        scaled = (_shifted(evaluate(x, batch), -b) for x, b in zip(columns, last_bits, strict=True))
        return [total for x in scaled for total in _sums_of_powers(np.rint(x))]

    own = list(await me.compute(site.total, exact_sums, _ROWS))
    sums = await pooled_integers(me, releases.MOMENTS, own, 192)
    spreads = []
    for first, second, last_bit in zip(sums[::2], sums[1::2], last_bits, strict=True):
        variance = (n * second - first**2) / (n * max(n - 1, 1))
        spreads.append(Numeric(*np.ldexp([first / n, math.sqrt(variance)], last_bit).tolist()))
    return spreads


def _mean_squares(lengths: list[float], n: int) -> Words:
    """A site's part of each column's mean square, in units that shrink until it is enough."""
    with np.errstate(over="ignore"):
        parts = _ONE * np.ldexp(np.c_[lengths] / math.sqrt(n), -_EXPONENTS) ** 2
    parts[:, -1] = _ENOUGH  # for a column of zeros
    return np.asarray(np.minimum(parts, _ENOUGH), np.uint64)


def _sums_of_powers(whole: Numbers) -> tuple[int, int]:
    """Σx and Σx², from short digits whose products add up without rounding (Ozaki et al.)."""
    digits: list[tuple[Numbers, int]] = []
    while largest := max(whole.max(), -whole.min()):
        place = max(math.frexp(largest)[1] - _DIGIT_BITS, 0)
        digit = np.trunc(_shifted(whole, -place))
        digits.append((digit, place))
        whole = whole - _shifted(digit, place)
    first = sum(int(digit.sum()) << place for digit, place in digits)
    return first, sum(int(a @ b) << i + j for a, i in digits for b, j in digits)


def _shifted(x: Numbers, exponent: int) -> Numbers:
    return x * 2.0**exponent if abs(exponent) < 1000 else np.ldexp(x, exponent)
