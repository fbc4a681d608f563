"""The families that a column split fits beyond the Gaussian, each with its canonical link.

Means and weights are in a public unit that is near the variance of a response, so that they are
near 1 however rare or large it is. `x` is the linear predictor less the link's `origin`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy import special

from hushfit.protocols.shares import Shared, log, stack
from hushfit.protocols.shares.functions import Curves
from hushfit.protocols.statistics.likelihoods.base import Likelihood, Observed
from hushfit.protocols.statistics.likelihoods.binomial import Binomial
from hushfit.protocols.statistics.likelihoods.poisson import Poisson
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


@dataclass(frozen=True)
class SharedLink(ABC):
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
    null_takes_offsets: ClassVar[bool]

    @classmethod
    def of(cls, unit: int, information: float, is_blurred: bool, is_binary: bool) -> Self:
        """`information` is about the sum of the responses' variances."""
        is_usual = is_blurred and information <= USUAL_INFORMATION
        return cls(unit, cls.grades[not is_usual], 1 if is_binary else 2.0**16)

    @property
    @abstractmethod
    def origin(self) -> float: ...

    @property
    @abstractmethod
    def largest(self) -> float:
        """Response, in the unit."""

    @abstractmethod
    async def mean(self, x: Shared, grade: Grade) -> Shared: ...

    @abstractmethod
    async def weight(self, mean: Shared) -> Shared: ...

    @abstractmethod
    async def cumulant(self, x: Shared) -> Shared:
        """Half a row's deviance is this, less y·x, plus `saturated`."""

    @abstractmethod
    def saturated(self, y: Numbers) -> Numbers: ...

    @abstractmethod
    async def precision_root(self, x: Shared) -> Shared:
        """One over the root of the weight."""

    @abstractmethod
    def standardisation(self, seen: Observed) -> tuple[Numbers, Numbers]:
        """A centre and a slope for each row's η, after which its quantile residual is smooth."""

    @abstractmethod
    async def null(self, observed: Shared, expected: Shared) -> Shared:
        """The mean of cumulant - y·x at the best intercept, from the mean response.

        If the link takes offsets here, `expected` is the mean at the offset, and y·x leaves it out.
        """

    async def _curve(
        self, function: Callable[[Numbers], Numbers], x: Shared, bound: float, grade: Grade
    ) -> Shared:
        curve = Curves(lambda at, _: function(at)[None, :, None], 1, REACH, grade.degree, bound)
        return (await curve.at(x, grade.value))[0]


class Logit(SharedLink):
    grades = Grade(16, 21, 3), Grade(20, 26, 4)
    null_takes_offsets = False

    @property
    def origin(self) -> float:
        return 0.0

    @property
    def largest(self) -> float:
        return 2.0**-self.unit

    def _for_rare_outcomes(self, grade: Grade) -> Grade:
        return grade._replace(value=max(grade.value, grade.value - self.unit - 6))

    async def mean(self, x: Shared, grade: Grade) -> Shared:
        return (await self._curve(special.expit, x, 1, self._for_rare_outcomes(grade))).scaled(
            -self.unit
        )

    async def weight(self, mean: Shared) -> Shared:
        mean = await mean.round(min(mean.point, WEIGHT_POINT + 4))
        rest = (1 - mean.scaled(self.unit)).within(1)
        return await mean.times(rest, point=WEIGHT_POINT, bound=self.largest / 3)

    async def cumulant(self, x: Shared) -> Shared:
        grade = self.fine if self.fine == self.grades[-1] else Grade(x.point, 22, 4)
        softplus = await self._curve(partial(np.logaddexp, 0), x, REACH + 1, grade)
        beyond = await (await (x > REACH)).select(x - REACH)
        return (softplus + beyond).scaled(-self.unit)

    def saturated(self, y: Numbers) -> Numbers:
        return np.asarray(special.xlogy(y, y) + special.xlogy(1 - y, 1 - y)) * self.largest

    async def precision_root(self, x: Shared) -> Shared:
        root = math.sqrt(2.0**self.unit)
        grade = Grade(x.point, 20 - self.unit // 2, 3)
        return await self._curve(lambda at: 2 * root * np.cosh(at / 2), x, 4000 * root, grade)

    def standardisation(self, seen: Observed) -> tuple[Numbers, Numbers]:
        trials = np.ones(len(seen.y)) if seen.size is None else seen.size
        successes, failures = trials * seen.y + 0.5, trials * (1 - seen.y) + 0.5
        return np.log(successes / failures), np.sqrt(successes * failures / (trials + 1))

    async def null(self, observed: Shared, expected: Shared) -> Shared:
        chance = observed.scaled(self.unit).within(1)
        both = stack([chance, 1 - chance])
        return -(await both.dot(await log(both))).scaled(-self.unit)


class Log(SharedLink):
    grades = Grade(17, 24, 4), Grade(24, 30, 5)
    null_takes_offsets = True
    _BELOW = 4
    """x = 0 is a mean of e^-this in the unit, since means fall further than they rise."""

    @property
    def origin(self) -> float:
        return self.unit * math.log(2) - self._BELOW

    @property
    def largest(self) -> float:
        return LARGEST_COUNT

    async def mean(self, x: Shared, grade: Grade) -> Shared:
        return await self._curve(lambda at: np.exp(at - self._BELOW), x, 4 * LARGEST_COUNT, grade)

    async def weight(self, mean: Shared) -> Shared:
        return await mean.round(WEIGHT_POINT)

    async def cumulant(self, x: Shared) -> Shared:
        """Large counts magnify its error."""
        return await self.mean(x, self.grades[-1] if self.unit < 6 else Grade(x.point, 38, 7))

    def saturated(self, y: Numbers) -> Numbers:
        return np.ldexp(special.xlogy(y, y) - y * (1 + self.origin), -self.unit)

    async def precision_root(self, x: Shared) -> Shared:
        grade = Grade(x.point, 24, 3)
        return await self._curve(lambda at: np.exp((self._BELOW - at) / 2), x, 2.0**15, grade)

    def standardisation(self, seen: Observed) -> tuple[Numbers, Numbers]:
        return np.log(seen.y + 0.5), np.sqrt(seen.y + 0.5)

    async def null(self, observed: Shared, expected: Shared) -> Shared:
        logs = await log(stack([observed, expected]))
        return observed - await (observed * (logs[0] - logs[1]))


LINKS: dict[tuple[type[Likelihood], str], type[SharedLink]] = {
    (Binomial, "logit"): Logit,
    (Poisson, "log"): Log,
}


def shared_link(likelihood: Likelihood) -> type[SharedLink] | None:
    for (family, name), link in LINKS.items():
        if isinstance(likelihood, family) and likelihood.link.name == name:
            return link
    return None
