"""The Gaussian fit: one solution of the normal equations, or two if there are penalties."""

import math
from dataclasses import dataclass

import numpy as np

from hushfit.actors.errors import Refusal
from hushfit.protocols.columns.estimate import Admitted, Estimate, Residuals, magnitudes
from hushfit.protocols.columns.gram import Precision
from hushfit.protocols.columns.releases import EXPLAINED, holds
from hushfit.protocols.columns.response import Response
from hushfit.protocols.columns.slots import Slots
from hushfit.protocols.shares import Shared, inverse_root, reciprocal

PRECISION = Precision(columns=53, matrices=58)
RESPONSE_POINT = 60
RESIDUAL_POINT = 40
OFFSET_BITS = 2
SAMPLE = 128


@dataclass(frozen=True)
class LeastSquares:
    model: Admitted
    estimate: Estimate
    found: Residuals

    @property
    def scores(self) -> Shared:
        return self.found.raw

    @property
    def information_weights(self) -> Shared | None:
        return self.model.prior.weights

    async def residuals(self, scale: float) -> Residuals:
        return self.found

    async def null_among(self, kept: Shared) -> Shared:
        """The null deviance, if the fit explained only the rows that keep their weights."""
        slots, null = self.model.columns.slots, self.estimate.null_deviance
        weights = slots.used if self.information_weights is None else self.information_weights
        if weights is None:
            weights = Shared.constant(slots.me, np.ones(slots.size), point=0)
        return await null.plus(await self._explained(kept) - await self._explained(weights))

    async def _explained(self, weights: Shared) -> Shared:
        """About these rows' own mean, since that of all would hold the others' part."""
        null, fitted = self.estimate.null_deviance, self.found.linear
        if self.model.has_intercept:
            share = await reciprocal(await (await weights.total()).round(RESIDUAL_POINT), 2.0**-16)
            total = await fitted.dot(weights)
            fitted -= await total.times(share, point=RESIDUAL_POINT, bound=fitted.bound)
        weighted = await fitted.times(weights, point=RESIDUAL_POINT)
        return await weighted.dot(fitted, point=null.point, bound=null.bound)


async def _residuals(model: Admitted, y: Shared, beta: Shared) -> Residuals:
    y, beta = await y.round(RESIDUAL_POINT), await beta.round(RESIDUAL_POINT)
    columns = await model.columns.coarse(RESIDUAL_POINT - 6)
    longest = y.bound * (1 if model.prior.weights is None else 2**16)
    linear = await (await columns.combine(beta, longest)).round(RESIDUAL_POINT)
    normal = raw = await y.plus(-linear)
    if model.prior.roots is not None:
        normal = await raw.times(model.prior.roots, bound=64 * y.bound)
        raw = await normal.times(model.prior.roots)
    return Residuals(normal, False, raw, None, linear)


async def is_mostly_exact(slots: Slots, residuals: Shared, null: Shared, share: float) -> bool:
    """Whether most squared residuals are under this share of the response's variance.

    A few far rows can hold down R² in a fit that gives all the others away. A sample will show it.
    """
    sample = (await slots.in_any_order().gather(residuals))[:: -(-slots.n // SAMPLE)]
    small = await (await (sample * sample) < await null.times(share / slots.n))
    return await holds(await (small.sum() > len(sample) // 2), EXPLAINED)


async def least_squares(model: Admitted, response: Response, guards: bool) -> LeastSquares:
    """If it `guards`, the other party's offset may not dwarf the response."""
    columns, whitening, weights = model.columns, model.whitening, model.prior.weights
    y, shift, exponent = await _share(model, response, guards)
    n, point = columns.slots.n, columns.point
    length = y.bound * math.sqrt(1 if weights is None else weights.bound)

    weighted = await columns.weighted(y, weights)
    moments = await columns.project(weighted, length * math.sqrt(model.gram.rest.bound))
    total = await weighted.dot(y, point=point, bound=length**2)
    null = total - await _between(model, weighted, length) if model.has_intercept else total

    async def solve(penalty: Shared) -> tuple[Shared, Shared]:
        whitened = await whitening.whiten(moments, 2 * length)
        beta = await whitening.colour(whitened, 2 * length * whitening.bound)
        explained = await whitened.gram(bound=2 * length**2)
        if model.penalties.smooths:
            explained += await (await beta.times(penalty)).dot(beta, bound=2 * length**2)
        return beta, (total - explained).within(2 * length**2)

    beta, deviance = await solve(model.penalties.lightest())
    places = []
    if model.penalties.smooths:
        scale = await deviance.times(1 / (n - len(columns)))
        per_error = await inverse_root(scale, 2.0**-point, bits=12)
        places = await model.penalties.choose(model.gram, whitening, await beta.times(per_error))
        penalty = model.penalties.at(places)
        whitening = await model.gram.plus(penalty).whitening()
        beta, deviance = await solve(penalty)
    unit = 2 * exponent + model.prior.exponent
    found = beta, whitening, places, shift, exponent, exponent, unit, deviance, null, None
    return LeastSquares(model, Estimate(*found), await _residuals(model, y, beta))


async def _share(model: Admitted, response: Response, guards: bool) -> tuple[Shared, float, int]:
    """The response, centred and in units of 2^exponent; this party's centre; and that exponent."""
    own, holder, responders = response.less_offsets, response.holder, response.responders
    slots, centre, sizes = model.columns.slots, 0.0, []
    if own is not None:
        for _ in range(2 * model.has_intercept):  # the second takes out the first's rounding
            step = float(own.mean() if np.ptp(own) else own[0])
            own, centre = own - step, centre + step
        sizes = [float(np.linalg.norm(own)) * math.sqrt(slots.n / len(own))]
    me, step = slots.me, 4 if len(responders) == 1 else 1
    told = {who: (await magnitudes(me, sizes, who, 1, step))[0] for who in responders}
    exponent = max(told.values())
    if guards and exponent > told[holder] + OFFSET_BITS:
        raise Refusal(
            "refused by the rule dominance: an offset varies far more than the response, so the "
            "checks would answer questions about single rows. Check the offset's units."
        )
    scaled = None if own is None else np.ldexp(own, -exponent)
    first, *second = [
        await slots.input(who, scaled, bound=slots.reach, point=RESPONSE_POINT)
        for who in responders
    ]
    return sum(second, first), centre, exponent


async def _between(model: Admitted, weighted: Shared, length: float) -> Shared:
    """The part of the sum of squares that the mean accounts for."""
    n, weights, point = model.columns.slots.n, model.prior.weights, model.columns.point
    total = await (await weighted.total()).round(point + n.bit_length())
    if weights is None:
        mean = await total.times(1 / n)
    else:
        weight = await (await weights.total()).round(total.point)
        mean = await total.times(await reciprocal(weight, 2.0**-16))
    return await mean.times(total, point=point, bound=length**2)
