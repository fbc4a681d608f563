"""Tests of whether the residuals' mean changes along a predictor. The bins stay shared."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.columns.bins import codes_of, most_bins, values_of
from hushfit.protocols.columns.releases import CHECKS
from hushfit.protocols.columns.site import Site
from hushfit.protocols.columns.slots import Codes, Slots
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.shares import Shared, concatenate, inverse_root, stack
from hushfit.protocols.statistics.expressions import Name
from hushfit.protocols.statistics.table import Numbers

TREND_BINS, POINT, ROW_POINT = 8, 12, 9
ROOT_POINT, ROOT_BITS = 19, 10
TESTS_A_PERSON = 8
"""Noise of one person's size in each bin covers a row in so many tests together."""


def _freedom(codes: Codes, fitted: Numbers) -> float:
    """Of the bins' mean residuals, once the residuals lie across these orthonormal columns."""
    sizes = np.bincount(codes)
    taken = sum(np.bincount(codes, column) ** 2 for column in fitted)
    return round(float(np.sum(1 - taken / sizes)), 1)


async def design_effects(weights: Shared, n: int) -> Shared:
    """A weighted residual's variance over its weight, for weights with a mean square of 1.

    A light row's residual also holds the error in the estimates, which the heavy rows set. So each
    gains as much as the weights are uneven, which errs on the safe side.
    """
    mean = await (await weights.total()).times(1 / n, point=weights.point)
    return await weights.plus(1 - mean.within(1))


class Trends(NamedTuple):
    """The bins along every continuous predictor of a model that leaves them some freedom."""

    columns: list[str]
    members: list[Shared]
    bins: int
    """For each column."""
    freedoms: list[float]
    noise: Shared | None = None
    """For each slot's residual."""
    variance: float = 0.0
    """Of that noise in a bin's sum."""

    @classmethod
    async def of(cls, slots: Slots, site: Site, names: Sequence[str], fitted: Numbers) -> "Trends":
        """`fitted` is an orthonormal basis of own columns that the residuals lie across."""
        me, count = slots.me, min(TREND_BINS, most_bins(slots.n, site))
        by_party = [
            [c for c in names if site.settings.holders[c] == who and count] for who in (0, 1)
        ]
        codes = np.empty((len(by_party[me.index]), len(site.table_rows)), np.intp)
        for own, column in zip(codes, by_party[me.index], strict=True):
            own[:] = await me.compute(
                codes_of, values_of(column, site), count, site.like_used(Name(column))
            )
        freedoms = [_freedom(own, fitted) for own in codes]
        told = await CHECKS.open(me, announcement, freedoms, list[float])
        if [len(each) for each in told] != [len(each) for each in by_party]:
            raise me.blame("the wrong number of predictors")
        tested = [
            {c: df for c, df in zip(*each, strict=True) if df >= 1}
            for each in zip(by_party, told, strict=True)
        ]
        codes = codes[[c in tested[me.index] for c in by_party[me.index]]]
        members = [await slots.members(who, codes, len(tested[who]), count) for who in (0, 1)]
        every = tested[0] | tested[1]
        return cls([*every], members, count, [*every.values()])

    async def blurred(
        self, slots: Slots, drawers: list[int], rows: int, noise: Noise, persons: float
    ) -> "Trends":
        """With noise of so many persons in each bin, from each of these parties."""
        if not (self.columns and drawers):
            return self
        variance = persons**2 * max(len(self.columns) / TESTS_A_PERSON, 1)
        size = math.sqrt(variance * self.bins / slots.n)
        drawn = noise.part(np.full(rows, size))
        parts = [await slots.input(who, drawn, bound=9 * size, point=POINT) for who in drawers]
        blur = await stack(parts).total(0)
        blur = blur if slots.used is None else await slots.used.select(blur)
        return self._replace(noise=blur, variance=variance * len(drawers))

    async def of_standard(self, slots: Slots, z: Shared, variances: Shared | None = None) -> Shared:
        """Each column's χ², for residuals that have a mean square of 1, though not all alike."""
        if not self.columns:
            return Shared.constant(z.me, [], point=0)
        n, z, parts = slots.n, await self._with_noise(z), []
        for members in filter(len, self.members):
            sums = await z.dot(members.T, point=POINT, bound=2 * n)
            if variances is None:
                rows = (await slots.total(members.on(z.me))).within(n)
            else:
                rows = await variances.dot(members.T, bound=2 * n)
            rows = await rows.round(ROOT_POINT)
            parts.append(await _squared_over(sums, rows + self.variance, 1))
        return await self._by_column(parts)

    async def of_events(
        self, excess: Shared, variances: Shared, weights: Shared | None, unit: int, n: int
    ) -> Shared:
        """The same, from each slot's weighted events less those expected, and their variances.

        Both are in units of 2^unit events.
        """
        if weights is not None:  # they need not count rows, so their unit must not matter
            scale = await inverse_root(await (await weights.gram()).times(1 / n), 2.0**-16)
            scale = await scale.round(2 * POINT)
            excess = await (excess * scale)
            effects = await design_effects(await (weights * scale), n)
            variances = await (await (variances * scale)).times(effects)
        point = ROW_POINT - unit
        excess = await (await self._with_noise(excess.scaled(unit))).round(point)
        variances = await variances.scaled(unit).round(point)
        # One number holds both, which halves the traffic.
        shift = point + 1 + math.frexp(excess.bound * len(excess))[1]
        both, parts = await excess.plus(variances.scaled(shift)), []
        for members in filter(len, self.members):
            totals = await both.dot(members.T)
            expected = await totals.scaled(-shift).round(point)
            sums = (await totals.plus(-expected.scaled(shift))).within(excess.bound * len(excess))
            # Half an event more keeps a bin that expects none from failing by its first.
            expected = await expected.round(ROOT_POINT) + self.variance + 0.5
            parts.append(await _squared_over(sums, expected, 0.25))
        return await self._by_column(parts)

    async def _with_noise(self, residuals: Shared) -> Shared:
        return residuals if self.noise is None else await residuals.plus(self.noise)

    async def _by_column(self, parts: list[Shared]) -> Shared:
        return await concatenate(parts).reshape(-1, self.bins).total(1)


async def _squared_over(sums: Shared, variances: Shared, least: float) -> Shared:
    roots = await inverse_root(variances, least, bits=ROOT_BITS)
    standard = await sums.times(roots, point=POINT)
    return await standard.times(standard, point=16)
