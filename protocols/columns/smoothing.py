"""Choosing each smooth's penalty by REML, with the other terms left free.

Without a penalty, a smooth's coefficients γ have some covariance φV. A penalty Λ says that their
true values have the covariance φΛ⁻¹, so REML minimises log|K| + γ'K⁻¹γ/φ, where K = V + Λ⁻¹. The
parties find where its slope changes sign. The signs that they open spell out the penalty's place in
its range, which the degrees of freedom show anyway. A surface's penalties take turns.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.columns.basis import Smooth
from hushfit.protocols.columns.releases import SMOOTHNESS, holds
from hushfit.protocols.columns.whitening import Gram, Whitening
from hushfit.protocols.shares import Shared, stack, whitener
from hushfit.protocols.statistics.table import Numbers

FINEST = 8
"""The search's last bracket is cut into so many parts."""
MARGIN = 1e3
"""At the ends of a curve's range, the data outweigh the penalty by this much, or it them."""
LIGHTEST, HEAVIEST = 2.0**-20, 2.0**20
POINT, PIVOT_BITS, REFIT_POINT = 30, 23, 40
FARTHEST = 2.0**24
"""Standard errors, between a coefficient and 0."""


Places = Sequence[float]
"""One for each of a smooth's penalties, from 0 to 1."""


class Range(NamedTuple):
    lightest: float
    pilot: float
    """The place of the light penalty with which a generalised fit first finds its weights."""
    passes: int
    """Each tries three places at once."""

    @classmethod
    def of(cls, smooth: Smooth) -> "Range":
        """However light a random effect's penalty is, it sets the intercept's standard error."""
        return cls(LIGHTEST, 0.6, 3) if smooth.is_random else cls(1 / MARGIN, 0.4, 2)

    def penalties(self, stiffness: Numbers, places: Places) -> Numbers:
        """By penalty and column."""
        heaviest = MARGIN / stiffness.min(axis=1, where=stiffness > 0, initial=1)
        strengths = self.lightest * (heaviest / self.lightest) ** places
        return np.asarray(stiffness * strengths[:, None])


def _total(penalties: Numbers) -> Numbers:
    return np.asarray(np.clip(penalties.sum(axis=-2), LIGHTEST, HEAVIEST))


@dataclass(frozen=True)
class Penalties:
    me: Party
    smooths: Sequence[Smooth]
    stiffness: Sequence[Numbers]
    """Of this party's own smooths."""
    size: int
    point: int

    def _own(self, index: int, places: Places) -> Numbers:
        smooth = self.smooths[index]
        if smooth.holder != self.me.index:
            return np.zeros((smooth.penalties, smooth.size))
        earlier = sum(each.holder == self.me.index for each in self.smooths[:index])
        return Range.of(smooth).penalties(self.stiffness[earlier], places)

    def own_part(self, places: Sequence[Places]) -> Numbers:
        own = np.zeros(self.size)
        for index, smooth in enumerate(self.smooths):
            if smooth.holder == self.me.index:
                own[smooth.columns] = _total(self._own(index, places[index]))
        return own

    def at(self, places: Sequence[Places]) -> Shared:
        """The penalty on each of the model's columns."""
        own = self.own_part(places)
        return Shared.sum_of(self.me, own, bound=HEAVIEST * bool(places), point=self.point)

    def pilot(self) -> Shared:
        return self.at([[Range.of(each).pilot] * each.penalties for each in self.smooths])

    def lightest(self) -> Shared:
        """Just enough to keep a direction that the rows cannot show from counting as collinear."""
        own = np.zeros(self.size)
        for each in self.smooths:
            own[each.columns] = LIGHTEST
        return Shared.constant(self.me, own, point=self.point)

    async def choose(self, gram: Gram, whitening: Whitening, estimates: Shared) -> list[Places]:
        """From the fit with the lightest penalties, and its coefficients over sqrt(φ)."""
        estimates = await estimates.within(FARTHEST).round(POINT // 2)

        async def search(me: Party, index: int) -> Places:
            smooth = self.smooths[index]
            if smooth.columns.stop <= len(gram.diagonal) and smooth.size > 3 * len(gram.rest.T):
                return [await _balance(smooth, partial(self._refitted, me, index, gram, estimates))]
            root, gamma = whitening.rows(smooth.columns).on(me), estimates[smooth.columns].on(me)
            covariance = await root.gram(point=POINT, bound=2 / LIGHTEST)
            places = [0.5] * smooth.penalties

            async def forces(which: int, trials: Numbers) -> Shared:
                tried = ([*places[:which], each, *places[which + 1 :]] for each in trials)
                own = np.array([self._own(index, each) for each in tried])
                return await _forces(smooth.holder, own, which, covariance, gamma)

            for which in [*range(smooth.penalties)] * min(smooth.penalties, 2):
                places[which] = await _balance(smooth, partial(forces, which))
            return places

        return await self.me.each(search, range(len(self.smooths)), len(self.smooths))

    async def _refitted(
        self, me: Party, index: int, gram: Gram, estimates: Shared, trials: Numbers
    ) -> Shared:
        """As `_forces`, but from the whole model, in which this smooth needs no pivots."""
        smooth = self.smooths[index]
        lightest = await gram.plus(self.lightest()).round(me, REFIT_POINT)

        async def forces(me: Party, place: float) -> Shared:
            own = np.zeros(self.size)
            own[smooth.columns] = _total(self._own(index, [place]))
            penalty, extra = (
                Shared.input(me, smooth.holder, each, own.shape, bound=HEAVIEST, point=POINT)
                for each in (own, np.maximum(own - LIGHTEST, 0))
            )
            whitening = await (await lightest.plus(extra).round(me, REFIT_POINT)).whitening()
            pull = await extra.times(estimates, point=REFIT_POINT)
            shrinkage = await (await whitening.solve(pull, pull.bound)).round(POINT)
            beta = (await shrinkage.plus(-estimates.on(me))).within(FARTHEST)
            misfit = await (await (penalty * beta)).dot(beta)
            return stack([misfit, smooth.size - await _lost(smooth, penalty, whitening)])

        return stack(await me.each(forces, trials.tolist())).on(me)

    async def lost_freedom(self, penalty: Shared, whitening: Whitening) -> Shared:
        """For each smooth, the degrees of freedom that its penalty takes away."""

        async def lost(me: Party, smooth: Smooth) -> Shared:
            return await _lost(smooth, penalty.on(me), whitening)

        return stack(await self.me.each(lost, self.smooths, len(self.smooths))).on(self.me)


async def _lost(smooth: Smooth, penalty: Shared, whitening: Whitening) -> Shared:
    variances = await whitening.on(penalty.me).variances(smooth.columns, REFIT_POINT)
    return await variances.dot(penalty[smooth.columns], point=POINT, bound=2 * smooth.size)


async def _balance(smooth: Smooth, forces_at: Callable[[Numbers], Awaitable[Shared]]) -> float:
    """The place where the two forces are equal. The log of their ratio is nearly straight in it."""
    low, high, seen = 0.0, 1.0, dict[float, Shared]()
    for _ in range(Range.of(smooth).passes):
        trials = np.linspace(low, high, 5)[1:-1]
        forces = await forces_at(trials)
        too_heavy = await (forces[:, 0] > forces[:, 1])
        for _ in range(2):
            [trial] = np.flatnonzero(trials == (middle := (low + high) / 2))
            is_too_heavy, seen[middle] = await holds(too_heavy[trial], SMOOTHNESS), forces[trial]
            low, high = (low, middle) if is_too_heavy else (middle, high)
    if low == 0 or high == 1:
        return round(low)
    ends = stack([seen[low], seen[high]])
    slopes = await (ends[:, 0] - ends[:, 1]).times(ends[::-1].sum(1))
    cuts = np.arange(1, FINEST) / FINEST
    too_light = await (slopes @ np.array([1 - cuts, cuts]) < 0)
    return low + (high - low) * (float(await too_light.sum().open(SMOOTHNESS)) + 0.5) / FINEST


async def _forces(
    holder: int, own: Numbers, which: int, covariance: Shared, gamma: Shared
) -> Shared:
    """For each trial, the misfit and the freedom. The slope in log λ is the one less the other.

    With T = Λ/(1 + Λ) and A = √T·K·√T, every factor is of moderate size.
    """
    me, size, kept = covariance.me, len(gamma), 1 / (1 + _total(own))
    root, share = np.sqrt(1 - kept), own[:, which] / np.maximum(own.sum(axis=1), 1e-300)

    def private(values: Numbers) -> Shared:
        return Shared.input(me, holder, values, values.shape, bound=1, point=POINT)

    spread, pulled = await me.together(
        lambda me: covariance.on(me) * private(root[:, None] * root[..., None]),
        lambda me: gamma.on(me).times(private(root), point=POINT // 2),
    )
    w = await whitener(
        spread.on(me) + private(kept[..., None] * np.eye(size)), 1 / HEAVIEST, PIVOT_BITS
    )
    halfway, scaled = await me.together(
        lambda me: w.T.on(me).dot(pulled[..., None], bound=FARTHEST * size),
        lambda me: w.on(me).times(private(np.sqrt(kept * share))[..., None], bound=2),
    )

    async def misfit(me: Party) -> Shared:
        each = await scaled.on(me).dot(halfway, point=POINT // 2, bound=FARTHEST * size)
        return await each.T.gram(point=POINT)

    async def freedom(me: Party) -> Shared:
        entries = scaled.on(me)[:, None, *np.triu_indices(size)]
        return await (await entries.round(2 * POINT // 3)).gram(point=POINT, bound=2 * size)

    return stack(await me.together(misfit, freedom), 1)[..., 0, 0].on(me)
