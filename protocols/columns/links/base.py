"""What Newton's steps ask of a family and its link, row by row and on shares.

Means and weights are in a public unit that is near the variance of a response, so that they are
near 1 however rare or large it is. `x` is the linear predictor less the link's `origin`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from hushfit.protocols.shares import Shared
from hushfit.protocols.shares.functions import Curves
from hushfit.protocols.statistics.likelihoods.base import Likelihood, Observed
from hushfit.protocols.statistics.table import Numbers

REACH = 16
WEIGHT_POINT = 14
LARGEST_COUNT = 2.0**16  # in the unit
USUAL_INFORMATION = 2.0**15


class Grade(NamedTuple):
    """Of a curve: the bits after the point of its argument and of its value, and its degree."""

    argument: int
    value: int
    degree: int


class Rows(NamedTuple):
    """The used rows, at some coefficients and before their prior weights."""

    x: Shared
    mean: Shared
    raw: Shared
    """Observed less expected."""
    score: Shared
    """The slope of the log-likelihood in x."""


@dataclass(frozen=True)
class SharedLink(ABC):
    likelihood: Likelihood
    unit: int
    """As an exponent of two."""
    fine: Grade
    """For the last steps, and for the deviance."""
    steepest: float
    """Of the slopes in `standardisation`."""

    rough: ClassVar[Grade] = Grade(12, 14, 2)
    """Good enough for a step that is far from the last."""
    grades: ClassVar[tuple[Grade, Grade]]
    """One whose errors are lost in the blur of a study of usual size, and the finest."""
    is_canonical: ClassVar[bool] = True
    """The score is the raw residual, and the weight is the variance."""
    is_steady: ClassVar[bool] = False
    """The expected curvature is 1 in every row, so the errors come from X'X itself."""
    null_takes_offsets: ClassVar[bool] = False
    residual_degree: ClassVar[int] = 1
    """Of the pieces of a row's quantile residual."""

    @classmethod
    def of(
        cls, likelihood: Likelihood, unit: int, information: float, is_blurred: bool, binary: bool
    ) -> Self:
        """`information` is about the sum of the responses' variances."""
        is_usual = is_blurred and information <= USUAL_INFORMATION
        return cls(likelihood, unit, cls.grades[not is_usual], 1 if binary else 2.0**16)

    @staticmethod
    def size(variance: float, y: Numbers) -> float:
        """The unit is the power of two above this."""
        return max(variance / math.sqrt(2), y.max() / LARGEST_COUNT)

    @property
    def origin(self) -> float:
        return 0.0

    def encoded(self, y: Numbers) -> Numbers:
        """The responses as the other methods take them."""
        return np.ldexp(y, -self.unit)

    @property
    @abstractmethod
    def largest(self) -> float:
        """Of those."""

    @abstractmethod
    async def at(self, x: Shared, y: Shared, grade: Grade) -> Rows: ...

    @abstractmethod
    async def weight(self, rows: Rows) -> Shared:
        """Each row's curvature."""

    async def variance(self, rows: Rows) -> Shared | None:
        """Of a raw residual, at scale 1. None stands for 1 in every row."""
        return await self.weight(rows)

    @abstractmethod
    async def misfit(self, x: Shared, y: Shared) -> tuple[Shared, Shared | None]:
        """Half a row's deviance is the first, less y times the second, plus `saturated`."""

    @abstractmethod
    def saturated(self, y: Numbers) -> Numbers: ...

    @abstractmethod
    async def pearson(self, rows: Rows) -> Shared:
        """The raw residuals over the roots of their variances."""

    @abstractmethod
    def standardisation(self, seen: Observed, scale: float) -> tuple[Numbers, Numbers]:
        """A centre and a slope for each row's η, after which its quantile residual is smooth."""

    async def null(self, observed: Shared, expected: Shared) -> Shared:
        """For a count: the mean misfit at the best intercept, from the mean response.

        If the link takes offsets here, `expected` is the mean at the offset, and y·x leaves it out.
        """
        raise NotImplementedError


async def curves(
    functions: Callable[[Numbers], list[Numbers]], x: Shared, bound: float, grade: Grade
) -> Shared:
    """One row for each function."""

    def tabulate(points: Numbers, _: slice) -> Numbers:
        return np.array(functions(points))[..., None]

    count = len(functions(np.zeros(1)))
    return await Curves(tabulate, count, REACH, grade.degree, bound).at(x, grade.value)


async def curve(
    function: Callable[[Numbers], Numbers], x: Shared, bound: float, grade: Grade
) -> Shared:
    return (await curves(lambda points: [function(points)], x, bound, grade))[0]
