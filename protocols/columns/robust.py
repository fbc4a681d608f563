"""The middle of the sandwich (HC0), from the rows' scores.

Its entries are sums of squared scores against products of columns, which come nearer to one row
than the coefficients do. So the score of a row of some leverage gets noise of half a
residual, and every entry gets noise of one person's size.
"""

import math
from dataclasses import dataclass

import numpy as np

from hushfit.protocols.columns import outliers
from hushfit.protocols.columns.estimate import Admitted, Estimate
from hushfit.protocols.columns.figures import Blur
from hushfit.protocols.columns.leverage import leverages, may_pass
from hushfit.protocols.columns.needs import Need
from hushfit.protocols.columns.releases import LEVERAGE, holds
from hushfit.protocols.columns.sum_noise import LARGEST
from hushfit.protocols.disclosure.noise import Noise, persons
from hushfit.protocols.shares import Shared, reciprocal
from hushfit.protocols.statistics.table import Numbers

POINT = 20
ROW_NOISE, PACE = 0.5, 3
"""It grows so much faster than other noise, so that any number of models leave a third."""
LOW_LEVERAGE, HIGH_LEVERAGE = 0.08, 0.28
"""A row's noise rises from none to all between these. With `blur=0`, the second is refused."""
FARTHEST = 9  # standard deviations of a noise
NOISY = (
    "Some rows have high leverage, so their residuals carry noise in the robust errors. Those of a "
    "small table, a rare level or a curve's tail may be off by a tenth or more, mostly upwards."
)


@dataclass(frozen=True)
class Sandwich:
    model: Admitted
    own: Numbers
    """This party's columns."""
    estimate: Estimate
    scale: float
    spread: float
    """Pearson's dispersion, or else the scale."""
    need: Need

    async def middle(
        self, scores: Shared, is_count: bool, blur: Blur, earlier: int
    ) -> tuple[Shared, list[str]]:
        """Over the spread, and between the whitenings: near I if the family's variance is right."""
        columns, whitening = self.model.columns, self.estimate.whitening
        variance = math.ldexp(self.spread, -self.estimate.unit)
        scores = await scores.times(1 / math.sqrt(variance), point=POINT)
        # One person moves a count by a whole step, however small its variance is.
        step = max(1, is_count * 2.0**-self.estimate.response_exponent / math.sqrt(variance))
        size = step * persons(PACE * earlier)
        cover = await self._cover(blur.noise.fork("scores"), size) if blur.estimates else None
        is_notable = cover is not None and await self._has_long_rows()
        if cover is not None:
            scores = await scores.plus(cover)
        squares = await scores.times(scores, point=POINT)
        meat = await columns.gram(squares)
        if self.model.penalties.smooths:
            penalty = self.model.penalties.at(self.estimate.places)
            meat = meat.plus(await penalty.times(self.scale / self.spread))
        bound = squares.bound * 2.0**POINT
        half = await whitening.whiten(meat.whole(), bound * math.sqrt(meat.rest.bound))
        middle = await (await whitening.whiten(half.T, bound)).round(2 * POINT)
        size = bool(blur.estimates) * persons(earlier) / columns.slots.n
        own = blur.noise.fork("meat").matrix(np.eye(len(middle)), size)
        noise = Shared.sum_of(middle.me, own, bound=2 * FARTHEST * size, point=2 * POINT)
        middle, warnings = await middle.plus(noise), [NOISY] * is_notable
        is_secret = self.need.has_outlier
        if blur.estimates and (lone := await outliers.cover_for(squares, is_secret)) is not None:
            # Weights and unequal variances take the mean square far from 1.
            share = await lone.times(await reciprocal(await squares.total(), 2.0**-16), point=POINT)
            middle = await _stretched(middle, share.within(1), blur.noise.fork("outlier"))
            warnings.append(outliers.warning("the robust variances carry", is_secret))
        if asked := min(self.need.robust * (1 + earlier), LARGEST):
            share = Shared.constant(middle.me, asked, point=POINT)
            middle = await _stretched(middle, share, blur.noise.fork(f"use {asked}"))
        return middle, warnings

    async def _cover(self, noise: Noise, size: float) -> Shared | None:
        """Each party's noise goes with its own rows, so that a repeated run gets the same."""
        columns, whitening, prior = self.model.columns, self.model.whitening, self.model.prior
        if not await may_pass(columns, self.own, whitening, prior.weights, LOW_LEVERAGE, LEVERAGE):
            return None
        rise = await leverages(columns, whitening, prior.weights) - LOW_LEVERAGE
        rise = await (await rise.times(1 / (HIGH_LEVERAGE - LOW_LEVERAGE), point=10)).clip(0, 1)
        rise = await columns.slots.in_any_order().scatter(rise)
        if prior.roots is not None:
            rise = await rise.times(prior.roots, point=POINT)
        drawn = noise.normal(self.own.shape[1]) * ROW_NOISE * size
        first, second = [
            await columns.slots.input(who, drawn, bound=FARTHEST * size, point=10) for who in (0, 1)
        ]
        return await rise.times(first + second, point=POINT)

    async def _has_long_rows(self) -> bool:
        """In the parties' whole tables. Among the used rows, it would tell if a far one is used."""
        slots, prior = self.model.columns.slots, self.model.prior
        longest = np.max(np.sum(self.own**2, axis=0), initial=0)
        length = Shared.sum_of(slots.me, min(longest, 1), bound=1, point=POINT)
        return prior.weights is not None or await holds(await (length > LOW_LEVERAGE), LEVERAGE)


async def _stretched(middle: Shared, size: Shared, noise: Noise) -> Shared:
    """(I + size·E/2)·middle·(I + size·E/2), which unlike a sum keeps every variance above 0."""
    own = noise.matrix(np.eye(len(middle)), 1 / 2)
    drawn = Shared.sum_of(middle.me, own, bound=FARTHEST, point=POINT)
    stretch = await drawn.times(size, point=POINT) + np.eye(len(middle))
    half = await stretch.dot(middle, point=middle.point)
    return await half.dot(stretch, point=middle.point)
