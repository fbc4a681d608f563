"""Choosing each smooth's penalty by REML, with the other terms left free.

Without a penalty, a smooth's coefficients γ have some covariance φV. A penalty Λ says that their
true values have the covariance φΛ⁻¹, so REML minimises log|K| + γ'K⁻¹γ/φ, where K = V + Λ⁻¹. The
parties bisect on the sign of its slope. Those signs spell out the penalty's place in its range,
which the degrees of freedom show anyway.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.columns.basis import Smooth
from hushfit.protocols.columns.releases import SMOOTHNESS, holds
from hushfit.protocols.columns.whitening import Whitening
from hushfit.protocols.shares import Shared, concatenate, whitener
from hushfit.protocols.statistics.table import Numbers

BISECTIONS = 7
PILOT = 0.4
"""The place of the light penalty with which a generalised fit first finds its weights."""
MARGIN = 1e3
"""At the ends of the range, the data outweigh the penalty by this much, or it them."""
LIGHTEST, HEAVIEST = 2.0**-20, 2.0**20
POINT = 30
FARTHEST = 2.0**24
"""Standard errors, between a coefficient and 0."""


def penalty_at(stiffness: Numbers, place: float) -> Numbers:
    """The place runs from 0 to 1."""
    strength = (MARGIN**2 / stiffness.min()) ** place / MARGIN
    return np.asarray(np.clip(strength * stiffness, LIGHTEST, HEAVIEST))


@dataclass(frozen=True)
class Penalties:
    me: Party
    smooths: Sequence[Smooth]
    stiffness: Sequence[Numbers]
    """Of this party's own smooths."""
    size: int
    point: int

    def _own(self, index: int, place: float) -> Numbers:
        columns = self.smooths[index].columns
        if self.smooths[index].holder != self.me.index:
            return np.zeros(columns.stop - columns.start)
        earlier = sum(each.holder == self.me.index for each in self.smooths[:index])
        return penalty_at(self.stiffness[earlier], place)

    def at(self, places: Sequence[float]) -> Shared:
        """The penalty on each of the model's columns."""
        own = np.zeros(self.size)
        for index, place in enumerate(places):
            own[self.smooths[index].columns] = self._own(index, place)
        return Shared.sum_of(self.me, own, bound=HEAVIEST * bool(places), point=self.point)

    def lightest(self) -> Shared:
        """Just enough to keep a direction that the rows cannot show from counting as collinear."""
        own = np.zeros(self.size)
        for each in self.smooths:
            own[each.columns] = LIGHTEST
        return Shared.constant(self.me, own, point=self.point)

    async def choose(self, whitening: Whitening, estimates: Shared) -> list[float]:
        """From the fit with the lightest penalties, and its coefficients over sqrt(φ)."""

        async def bisect(me: Party, index: int) -> float:
            smooth, place = self.smooths[index], 0.5
            root = whitening.rest[smooth.columns].on(me)
            covariance = await root.gram(point=POINT, bound=2 / LIGHTEST)
            gamma = await estimates[smooth.columns].on(me).within(FARTHEST).round(POINT // 2)
            for step in range(BISECTIONS):
                rising = (await _slope(smooth, self._own(index, place), covariance, gamma)) > 0
                place += 2.0 ** -(step + 2) * (-1 if await holds(await rising, SMOOTHNESS) else 1)
            return place

        return await self.me.each(bisect, range(len(self.smooths)))

    async def lost_freedom(self, penalty: Shared, whitening: Whitening) -> Shared:
        """For each smooth, the degrees of freedom that its penalty takes away."""
        lost = []
        for each in self.smooths:
            root = whitening.rest[each.columns]
            shrunk = await root.times(penalty[each.columns, None], bound=math.sqrt(HEAVIEST) * 2)
            lost.append(await shrunk.reshape(-1).dot(root.reshape(-1), bound=2 * len(root)))
        return concatenate([each[None] for each in lost])


async def _slope(smooth: Smooth, own: Numbers, covariance: Shared, gamma: Shared) -> Shared:
    """In log Λ. With T = Λ/(1 + Λ) and A = √T·K·√T, every factor is of moderate size."""
    me, size, kept = covariance.me, len(gamma), 1 / (1 + own)
    root = np.sqrt(own * kept)

    def private(values: Numbers) -> Shared:
        return Shared.input(me, smooth.holder, values, values.shape, bound=1, point=POINT)

    a = await (covariance * private(np.outer(root, root))) + private(np.diag(kept))
    w = await whitener(a, 1 / HEAVIEST)
    halfway = await w.T.dot(await gamma.times(private(root)), bound=FARTHEST * size)
    scaled = await w.times(private(np.sqrt(kept))[:, None], bound=2)
    misfit, flat = await scaled.dot(halfway, point=POINT // 2), scaled.reshape(-1)
    misfit = misfit.within(FARTHEST * size)
    return await misfit.gram(point=POINT) - await flat.gram(bound=2 * size)
