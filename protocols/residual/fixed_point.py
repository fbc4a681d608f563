"""The integers on which the score is defined. The engines equal these functions exactly.

The edge test (j - i)²·SSE < 4(n - 1)·r_i·r_j holds at any scale, so the residuals need no division:
a power of two brings their spread σ = sqrt(SSE / (n - 1)) into [2^18, 2^19). An edge is then

    R_i · R_j > (j - i)² · bar,    where bar is σ²/4, rounded up.

R is within 1 of the true residual, which moves a circle by less than 2^-18 standard deviations.
"""

import math
from fractions import Fraction
from statistics import median_low
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushfit.actors.errors import BadInput
from hushfit.protocols.blocks.ring import WORD32, Ring, Words
from hushfit.protocols.statistics.table import Numbers

Rows = slice | NDArray[np.bool]

FEWEST_ROWS = 10
MOST_ROWS = 4_000_000  # keeps |R| under 2^30, so that residuals are shared in 32-bit words

SPREAD_BITS = 18
ENCODING_BITS = 75  # below a party's largest value: σ keeps 35 bits at 1e-12 of it
LOWEST_EXPONENT = -1074
DROPPED_BITS = 30  # of the variance, before the two parties' terms are aligned
RIDGE = 2 << (2 * SPREAD_BITS)  # added to σ², so that a perfect fit has a scale too
MANTISSA_BITS = 8  # of a magnitude
LEAST_MAGNITUDE = 1 << 12  # in octaves. It keeps every magnitude but zero's positive
GROUPS = 9  # of rows. The median among them sets a cap
LEAST_BAR = 4  # once residuals are capped, so that their rounding makes no edges


class Scaled(NamedTuple):
    """Residuals and their bar, in the clear or as shares in 32-bit and 64-bit words.

    Whoever makes one promises that bar < 2^36·(1 + 2^-15) and ΣR² <= 4·bar·budget(n).
    """

    residuals: Words
    bar: Words  # of shape (1,)


def budget(n: int) -> int:
    """A bound on Σz², which is n - 1 but for rounding."""
    return n + (n >> 15)


def reach(n: int) -> int:
    """The longest possible edge: z_i·z_j is at most half of Σz²."""
    return min(n - 1, math.isqrt(2 * budget(n) - 1))


def residual_ring(n: int) -> Ring:
    """Holds any R, with a spare bit."""
    return Ring(math.isqrt(budget(n + 1) << 2 * (SPREAD_BITS + 1)).bit_length() + 2)


def margin_ring(n: int) -> Ring:
    """Holds d²·bar - R_i·R_j for any d within reach, even for i = j."""
    return Ring(budget(n + 1).bit_length() + 2 * (SPREAD_BITS + 1) + 1)


class Encoded(NamedTuple):
    """One party's column, as integers·2^(exponent - ENCODING_BITS). The exponent stays private."""

    integers: Numbers  # whole numbers, which floats hold exactly
    exponent: int

    @classmethod
    def of(cls, values: Numbers) -> "Encoded":
        if len(values) < 2 or not np.isfinite(values).all():
            raise BadInput("a score needs at least 2 values, all finite")
        exponent = math.frexp(np.abs(values).max())[1] if values.any() else LOWEST_EXPONENT
        return cls(np.rint(np.ldexp(values, ENCODING_BITS - exponent)), exponent)

    def exact(self) -> Words:
        return np.array([int(each) for each in self.integers.tolist()], object)


def shifted(integers: Numbers, shift: int | NDArray[np.int64]) -> NDArray[np.uint32]:
    """integers / 2^shift, rounded, modulo 2^32. Every step is exact."""
    rounded = np.rint(integers * np.ldexp(1.0, -shift))
    return np.asarray(rounded - np.floor(rounded * 2.0**-32) * 2.0**32).astype(np.uint32)


def reciprocal(n: int) -> tuple[int, int]:
    """(c, k) for which x·c >> k is x / (n - 1), to 40 bits, without its DROPPED_BITS."""
    places = 40 + n.bit_length()
    return -(-(1 << places) // (n - 1)), places + DROPPED_BITS


def scale(
    predicted: Numbers, observed: Numbers, used: Rows = slice(None), rounds_once: bool = False
) -> Scaled:
    """The residuals of all rows, and the bar of those that are used.

    Private columns are each rounded. Of shared ones, only the difference is.
    """
    f, y = Encoded.of(predicted), Encoded.of(observed)
    larger, smaller = (y, f) if f.exponent < y.exponent else (f, y)
    first, second = larger.exact()[used], smaller.exact()[used]
    (factor, places), ridge = reciprocal(len(first)), RIDGE * (len(first) - 1)
    # Both terms get the ridge, as neither party knows whose scale counts.
    sums = first @ first + ridge, second @ second + ridge, -2 * (first @ second)
    large, small, cross = (total * factor >> places for total in sums)
    gap = larger.exponent - smaller.exponent
    variance = (large + ((cross + (small >> gap)) >> gap)) << DROPPED_BITS
    shift = (variance.bit_length() - 1) // 2 - SPREAD_BITS
    shifts = [(e, shift + larger.exponent - e.exponent) for e in (f, y)]
    if rounds_once:
        f_part, y_part = (e.exact() * (1 << ENCODING_BITS >> by) for e, by in shifts)
        residuals = WORD32.reduce((y_part - f_part >> ENCODING_BITS - 1) + 1 >> 1)
    else:
        f_part, y_part = (shifted(e.integers, by) for e, by in shifts)
        residuals = y_part - f_part
    bar = (variance >> 2 * shift + 2) + 1
    return Scaled(residuals.view(np.int32).astype(np.int64), np.array([bar]))


class CapFactors(NamedTuple):
    """What sums are multiplied by. They have 24 bits, so that products are exact."""

    centre: float
    reach: float
    shift: float
    bar: float
    least_bar: float


def cap_factors(n: int, most: float) -> CapFactors:
    rows = n // GROUPS
    exact = 1 / rows, most**2 / rows, n / most, 1 / (4 * (n - 1)), 1 / (4 * budget(n))
    return CapFactors(*np.nextafter(np.array(exact, np.float32), np.float32("inf")).tolist())


def capped(scaled: Scaled, most: float) -> tuple[Scaled, bool]:
    """Within `most` standard deviations of their centre, and whether that is over n of them from 0.

    Both are those of the median group. No residual grows, and the bar loses what they do.
    """

    def times(total: int, factor: float) -> int:
        return math.floor(total * Fraction(factor) + Fraction(1, 2))

    r, factors = scaled.residuals.astype(np.int64), cap_factors(len(scaled.residuals), most)
    groups = [r[first : len(r) - len(r) % GROUPS : GROUPS] for first in range(GROUPS)]
    centre = times(median_low(int(group.sum()) for group in groups), factors.centre)
    usual = median_low(int(np.sum((group - centre) ** 2)) for group in groups)
    reach = math.isqrt(max(times(usual, factors.reach), 1))
    kept = r.clip(min(centre - reach, 0), max(centre + reach, 0))
    bar = int(scaled.bar[0]) - times(int(r @ r - kept @ kept), factors.bar)
    least = times(int(kept @ kept), factors.least_bar) + LEAST_BAR
    return Scaled(kept, np.array([max(bar, least)])), abs(centre) > times(reach, factors.shift)


def magnitude(variation: int, exponent: int) -> int:
    """About 256·log2 of variation·4^exponent, above a floor. It is within 23 of that."""
    if not variation:
        return 0
    length = variation.bit_length()
    mantissa = (variation << MANTISSA_BITS + 1 >> length) - (1 << MANTISSA_BITS)
    return (LEAST_MAGNITUDE + length + 2 * exponent << MANTISSA_BITS) + mantissa


def least_gap(share: float) -> int:
    """Between the magnitudes of two columns, if one's deviation is this share of the other's."""
    return round(math.log2(share) * (2 << MANTISSA_BITS)) if share else -(1 << 24)


def is_overspread(predicted: Numbers, observed: Numbers, used: Rows, gap: int) -> bool:
    """Whether the observations vary too little beside the predictions."""

    def of(column: Encoded) -> int:
        x = column.exact()[used]
        return magnitude(len(x) * (x @ x) - x.sum() ** 2, column.exponent)

    return of(Encoded.of(observed)) - of(Encoded.of(predicted)) < gap


def count_edges(scaled: Scaled, farthest: int | None = None, nearest: int = 1) -> int:
    """Tests all pairs, or those within the given distances."""
    r, bar = scaled.residuals.astype(np.int64), int(scaled.bar[0])
    distances = range(nearest, len(r) if farthest is None else farthest + 1)
    return sum(int(np.count_nonzero(r[:-d] * r[d:] > d * d * bar)) for d in distances)
