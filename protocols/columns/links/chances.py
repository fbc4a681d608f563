"""The links of a binomial response."""

import math
from abc import abstractmethod
from functools import partial

import numpy as np
from scipy import special

from hushfit.protocols.columns.links.base import (
    REACH,
    WEIGHT_POINT,
    Grade,
    Rows,
    SharedLink,
    curve,
    curves,
)
from hushfit.protocols.shares import Shared, log, stack
from hushfit.protocols.statistics.likelihoods.base import Observed
from hushfit.protocols.statistics.table import Numbers

LEAST_VARIANCE = 1e-8  # by which a Pearson residual is divided


class Chance(SharedLink):
    @property
    def largest(self) -> float:
        return 2.0**-self.unit

    def for_rare_outcomes(self, grade: Grade) -> Grade:
        return grade._replace(value=max(grade.value, grade.value - self.unit - 6))

    async def variance(self, rows: Rows) -> Shared:
        mean = await rows.mean.round(min(rows.mean.point, WEIGHT_POINT + 4))
        rest = (1 - mean.scaled(self.unit)).within(1)
        return await mean.times(rest, point=WEIGHT_POINT, bound=self.largest / 3)

    def saturated(self, y: Numbers) -> Numbers:
        return np.asarray(special.xlogy(y, y) + special.xlogy(1 - y, 1 - y)) * self.largest

    def standardisation(self, seen: Observed, scale: float) -> tuple[Numbers, Numbers]:
        trials, link = 1 if seen.size is None else seen.size, self.likelihood.link
        centres = link.of_mean(chance := (trials * seen.y + 0.5) / (trials + 1))
        return centres, link.slope(centres) * np.sqrt((trials + 1) / (chance * (1 - chance)))

    async def null(self, observed: Shared, expected: Shared) -> Shared:
        chance = observed.scaled(self.unit).within(1)
        both = stack([chance, 1 - chance])
        return -(await both.dot(await log(both))).scaled(-self.unit)


class Logit(Chance):
    grades = Grade(16, 21, 3), Grade(20, 26, 4)

    async def at(self, x: Shared, y: Shared, grade: Grade) -> Rows:
        mean = (await curve(special.expit, x, 1, self.for_rare_outcomes(grade))).scaled(-self.unit)
        return Rows(x, mean, y - mean, y - mean)

    async def weight(self, rows: Rows) -> Shared:
        return await self.variance(rows)

    async def misfit(self, x: Shared, y: Shared) -> tuple[Shared, Shared]:
        grade = self.fine if self.fine == self.grades[-1] else Grade(x.point, 22, 4)
        softplus = await curve(partial(np.logaddexp, 0), x, REACH + 1, grade)
        beyond = await (await (x > REACH)).select(x - REACH)
        return (softplus + beyond).scaled(-self.unit), x

    async def pearson(self, rows: Rows) -> Shared:
        root = math.sqrt(2.0**self.unit)
        grade = Grade(rows.x.point, 20 - self.unit // 2, 3)
        factors = await curve(lambda x: 2 * root * np.cosh(x / 2), rows.x, 4000 * root, grade)
        return await rows.raw.times(factors)


class OtherChance(Chance):
    """Any link, from three logarithms that stay exact where a chance is near 0 or 1."""

    grades = Grade(17, 22, 5), Grade(22, 28, 7)
    rough = Grade(12, 14, 3)
    is_canonical = False

    @staticmethod
    @abstractmethod
    def logs(x: Numbers) -> tuple[Numbers, Numbers, Numbers]:
        """Of the chance, of its complement, and of its slope."""

    async def at(self, x: Shared, y: Shared, grade: Grade) -> Rows:
        def chance_and_gain(x: Numbers) -> list[Numbers]:
            yes, no, slope = self.logs(x)
            return [np.exp(yes), np.exp(slope - yes - no)]

        chance, gain = await curves(chance_and_gain, x, 64, self.for_rare_outcomes(grade))
        mean = chance.within(1).scaled(-self.unit)
        return Rows(x, mean, y - mean, await gain.times(y - mean, point=mean.point))

    async def weight(self, rows: Rows) -> Shared:
        def information(x: Numbers) -> Numbers:
            yes, no, slope = self.logs(x)
            return np.exp(2 * slope - yes - no)

        grade = Grade(rows.x.point, WEIGHT_POINT - self.unit, self.fine.degree - 1)
        return (await curve(information, rows.x, 1, grade)).scaled(-self.unit)

    async def misfit(self, x: Shared, y: Shared) -> tuple[Shared, Shared]:
        def cumulant_and_odds(x: Numbers) -> list[Numbers]:
            yes, no, _ = self.logs(x)
            return [-no, yes - no]

        cumulant, log_odds = await curves(cumulant_and_odds, x, REACH**2, self.fine)
        return cumulant.scaled(-self.unit), log_odds

    async def pearson(self, rows: Rows) -> Shared:
        def factor(x: Numbers) -> Numbers:
            yes, no, _ = self.logs(x)
            return np.asarray(np.sqrt(2.0**self.unit / (np.exp(yes + no) + LEAST_VARIANCE)))

        grade = Grade(rows.x.point, 20 - self.unit // 2, 5)
        return await rows.raw.times(await curve(factor, rows.x, 16 / LEAST_VARIANCE**0.5, grade))


class Probit(OtherChance):
    @staticmethod
    def logs(x: Numbers) -> tuple[Numbers, Numbers, Numbers]:
        return special.log_ndtr(x), special.log_ndtr(-x), -(x**2 + math.log(2 * math.pi)) / 2


class Cloglog(OtherChance):
    @property
    def origin(self) -> float:
        """At η = 4 a chance is within 1e-23 of 1."""
        return 4 - REACH

    @staticmethod
    def logs(x: Numbers) -> tuple[Numbers, Numbers, Numbers]:
        hazard = np.exp(eta := x + 4 - REACH)
        return np.log(-np.expm1(-hazard)), -hazard, eta - hazard
