"""The log link, for counts and for Gamma responses."""

import math

import numpy as np
from scipy import special

from hushfit.protocols.columns.links.base import (
    LARGEST_COUNT,
    WEIGHT_POINT,
    Grade,
    Rows,
    SharedLink,
    curve,
)
from hushfit.protocols.shares import Shared, log, stack
from hushfit.protocols.statistics.likelihoods.base import Observed
from hushfit.protocols.statistics.table import Numbers

BELOW = 4
"""x = 0 is a mean of e^-this in the unit, since means fall further than they rise."""
USUAL, FINEST = Grade(17, 24, 4), Grade(24, 30, 5)


async def _exp(x: Shared, grade: Grade) -> Shared:
    return await curve(lambda at: np.exp(at - BELOW), x, 4 * LARGEST_COUNT, grade)


class Log(SharedLink):
    grades = USUAL, FINEST
    null_takes_offsets = True

    @property
    def origin(self) -> float:
        return self.unit * math.log(2) - BELOW

    @property
    def largest(self) -> float:
        return LARGEST_COUNT

    async def at(self, x: Shared, y: Shared, grade: Grade) -> Rows:
        mean = await _exp(x, grade)
        return Rows(x, mean, y - mean, y - mean)

    async def weight(self, rows: Rows) -> Shared:
        return await rows.mean.round(WEIGHT_POINT)

    async def misfit(self, x: Shared, y: Shared) -> tuple[Shared, Shared]:
        """Large counts magnify its error."""
        return await _exp(x, FINEST if self.unit < 6 else Grade(x.point, 38, 7)), x

    def saturated(self, y: Numbers) -> Numbers:
        return np.ldexp(special.xlogy(y, y) - y * (1 + self.origin), -self.unit)

    async def pearson(self, rows: Rows) -> Shared:
        grade = Grade(rows.x.point, 24, 3)
        factors = await curve(lambda x: np.exp((BELOW - x) / 2), rows.x, 2.0**15, grade)
        return await rows.raw.times(factors)

    def standardisation(self, seen: Observed, scale: float) -> tuple[Numbers, Numbers]:
        return np.log(seen.y + 0.5), np.sqrt(seen.y + 0.5)

    async def null(self, observed: Shared, expected: Shared) -> Shared:
        logs = await log(stack([observed, expected]))
        return observed - await (observed * (logs[0] - logs[1]))


class LogGamma(SharedLink):
    """Only a response's ratio to its mean counts. So `y` is its log, and residuals are relative."""

    grades = FINEST, FINEST
    is_canonical, is_steady = False, True
    residual_degree = 3

    @staticmethod
    def size(variance: float, y: Numbers) -> float:
        return 1 / 2

    def encoded(self, y: Numbers) -> Numbers:
        return np.log(y)

    @property
    def largest(self) -> float:
        return 2.0**10

    async def at(self, x: Shared, y: Shared, grade: Grade) -> Rows:
        ratio = await _exp(await (y - x + BELOW).round(grade.argument), grade)
        return Rows(x, ratio, ratio - 1, ratio - 1)

    async def weight(self, rows: Rows) -> Shared:
        """The observed curvature. Steps on the expected one can circle round an outlier."""
        return await rows.mean.round(WEIGHT_POINT)

    async def variance(self, rows: Rows) -> None:
        return None

    async def misfit(self, x: Shared, y: Shared) -> tuple[Shared, None]:
        """A tight fit leaves little of these terms, so both see the same rounded gap."""
        gap = await (y - x).round(x.point)
        return await _exp(gap + BELOW, Grade(x.point, 38, 7)) - 1 - gap, None

    def saturated(self, y: Numbers) -> Numbers:
        return np.zeros(len(y))

    async def pearson(self, rows: Rows) -> Shared:
        return rows.raw

    def standardisation(self, seen: Observed, scale: float) -> tuple[Numbers, Numbers]:
        """Under a small shape, the log of a response has a long lower tail."""
        shape = seen.weights / scale
        return np.log(seen.y), shape / (np.sqrt(shape) + 1)
