"""A fit by Newton's steps: its start, its penalties, and its residuals."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hushfit.actors.errors import BadInput
from hushfit.protocols.columns.deviance import POINT, deviances, explained_among, pearson_residuals
from hushfit.protocols.columns.estimate import Admitted, Estimate, Residuals, magnitudes
from hushfit.protocols.columns.gram import Precision
from hushfit.protocols.columns.links import shared_link
from hushfit.protocols.columns.newton import LARGEST_WEIGHT, WEIGHTS_POINT, Newton, Optimum
from hushfit.protocols.columns.response import Response
from hushfit.protocols.columns.smoothing import Places
from hushfit.protocols.shares import Shared, inverse_root
from hushfit.protocols.shares.functions import Curves
from hushfit.protocols.statistics.likelihoods.base import Observed
from hushfit.protocols.statistics.table import Numbers

PRECISION = Precision(columns=30, matrices=46)
LARGEST_OFFSET = 500
FARTHEST_RESIDUAL = 8
BLURRED_TOLERANCE, EXACT_TOLERANCE = 1e-4, 1e-9
"""The χ² of a last step."""


@dataclass(frozen=True)
class Generalised:
    model: Admitted
    response: Response
    newton: Newton
    optimum: Optimum
    linear: Shared
    pearson_residuals: Shared | None
    coins: Numbers
    estimate: Estimate

    @property
    def scores(self) -> Shared:
        """Each slot's part of the gradient."""
        return self.optimum.last.residuals

    @property
    def information_weights(self) -> Shared | None:
        return self.model.prior.weights if self.newton.link.is_steady else self.optimum.row_weights

    async def null_among(self, kept: Shared) -> Shared:
        """The null deviance, if the fit explained only the rows that keep their weights."""
        explained = await explained_among(self.newton, self.response, self.linear, kept)
        return await self.estimate.deviance.plus(explained)

    async def residuals(self, scale: float) -> Residuals:
        newton, last = self.newton, self.optimum.last
        response = self.response
        is_standard = response.likelihood.has_distribution
        if response.has_only_trends and response.has_events:
            normal = last.residuals
        elif response.repeats_rows:
            unweighted = await pearson_residuals(newton, self.optimum, None)
            normal = await newton.columns.slots.scatter(unweighted.scaled(newton.link.unit // 2))
        elif is_standard or self.pearson_residuals is None:
            normal = await self._quantile_residuals(scale)
        else:
            normal = await newton.columns.slots.scatter(self.pearson_residuals)
        variances: Shared | None
        raw, variances = last.residuals, self.optimum.row_weights
        if not newton.link.is_canonical:
            raw, own = await newton.in_slots(last.rows.raw), await newton.link.variance(last.rows)
            variances = None if own is None else await newton.in_slots(own)
        return Residuals(normal, is_standard, raw, variances, self.linear)

    async def _quantile_residuals(self, scale: float) -> Shared:
        """To the response's holder, a row's residual is a known function of its η."""
        slots, link, holder = self.model.columns.slots, self.newton.link, self.response.holder
        nothing = np.zeros(len(self.coins))
        y, weights, size = self.response.seen or Observed(nothing + 1, nothing + 1)
        centres, slopes = link.standardisation(Observed(y, weights, size), scale)
        slopes = np.minimum(slopes, link.steepest)

        def tabulate(points: Numbers, part: slice) -> Numbers:
            rows = slots.link.rows[part]  # an absent slot repeats the last row, to no effect
            seen = Observed(y[rows], weights[rows], None if size is None else size[rows])
            eta = centres[rows] + points[:, None] / slopes[rows]
            return self.response.likelihood.normal_residuals(seen, eta, scale, self.coins[rows])[
                None
            ]

        gaps = self.linear - await slots.input(holder, centres - link.origin, bound=2**8, point=16)
        place = await gaps.times(
            await slots.input(holder, slopes, bound=link.steepest, point=10), point=8
        )
        curves = Curves(
            tabulate, 1, FARTHEST_RESIDUAL, link.residual_degree, 2 * FARTHEST_RESIDUAL, holder
        )
        return (await slots.along(curves, place, 14))[0]


async def generalised(
    model: Admitted, response: Response, coins: Numbers, is_blurred: bool
) -> Generalised:
    newton, shift = await _set_up(model, response, is_blurred)
    start = await _start(model, newton, shift)
    if model.penalties.smooths:
        (start, places), metric = await _choose_penalty(model, newton, response, start), None
    else:
        places = []
        metric = model.whitening if newton.link.is_canonical or newton.link.is_steady else None
    penalty = model.penalties.at(places)
    best = await newton.maximise(start, penalty, metric, newton.tolerance)
    whitening = best.whitening
    if newton.link.is_steady:
        whitening = await model.gram.plus(penalty).whitening() if penalty.bound else model.whitening

    linear = await newton.linear(best.weights, newton.link.fine.argument)
    x, residuals, pearson = await newton.columns.slots.gather(linear), None, None
    deviance, null = await deviances(newton, response, x)
    if response.opens_pearson:
        residuals = await pearson_residuals(newton, best, model.prior.roots)
        pearson = await residuals.gram(point=POINT)
    estimate = Estimate(
        weights=best.weights,
        whitening=whitening,
        places=places,
        shift=shift * model.has_intercept,
        exponent=0,
        response_exponent=newton.link.unit,
        unit=_unit_of(model, newton),
        deviance=deviance,
        null_deviance=null,
        pearson=pearson,
    )
    return Generalised(model, response, newton, best, linear, residuals, coins, estimate)


def _unit_of(model: Admitted, newton: Newton) -> int:
    """Of the log-likelihood, as an exponent of two."""
    return newton.link.unit + model.prior.exponent


async def _set_up(model: Admitted, response: Response, is_blurred: bool) -> tuple[Newton, float]:
    """Also this party's shift. The two add up to a null model's η, judged by their own tables."""
    slots, likelihood, seen = model.columns.slots.in_any_order(), response.likelihood, response.seen
    me, sizes, shift, kind = slots.me, [], 0.0, shared_link(likelihood)
    assert kind
    if seen is not None:
        one = seen.weights.min() * likelihood.counts  # half a case more keeps the mean in range
        mean = np.array((seen.weights @ seen.y + one / 2) / (seen.weights.sum() + one))
        sizes = [kind.size(float(likelihood.variance(mean)), seen.y)]
        shift = float(likelihood.link.of_mean(mean))
    [link_unit] = await magnitudes(me, sizes, response.holder, 1, step=1)
    unit = link_unit + max(model.prior.exponent, 0)  # light weights must not end the steps early
    link = kind.of(likelihood, link_unit, math.ldexp(slots.n, unit), is_blurred, response.is_binary)

    offset = np.zeros(1) if response.offset is None else response.offset
    if abs(offset).max() > LARGEST_OFFSET:
        raise BadInput(f"an offset is beyond ±{LARGEST_OFFSET}. Did you mean offset(log(...))?")
    shift -= float(np.log(np.mean(np.exp(offset))) if link.null_takes_offsets else offset.mean())
    level = np.full(slots.size, shift * model.has_intercept - link.origin * me.first)
    offsets = Shared.sum_of(me, level, bound=2 * LARGEST_OFFSET, point=POINT)
    for who in response.offset_holders:
        offsets += await slots.input(who, offset, bound=LARGEST_OFFSET, point=POINT)
    y = None if seen is None else link.encoded(seen.y)
    y_in_slots = await slots.input(response.holder, y, bound=link.largest, point=link.fine.value)
    # It is a χ² at scale 1, and a Gamma response's scale may be far smaller.
    tolerance = BLURRED_TOLERANCE if is_blurred and not link.is_steady else EXACT_TOLERANCE
    newton = Newton(
        formula=response.formula.text,
        link=link,
        columns=replace(model.columns, slots=slots),
        offset=offsets,
        is_level=not response.offset_holders,
        y=await slots.gather(y_in_slots),
        prior=None if model.prior.weights is None else await slots.gather(model.prior.weights),
        unit=unit,
        tolerance=max(tolerance, 2.0 ** (unit - 40)),
    )
    return newton, shift


async def _start(model: Admitted, newton: Newton, shift: float) -> Shared:
    """Without an intercept to take the shifts, the columns come as near to them as they can.

    Where y is on the scale of η, they come as near to that, but for its mean.
    """
    columns, whitening = model.columns, model.whitening
    if newton.link.is_steady:
        slots = newton.columns.slots
        gaps = await (newton.y - await slots.gather(newton.offset)).round(16)
        level = await slots.scatter(gaps - await (await gaps.total()).times(1 / slots.n))
    elif model.has_intercept:
        return Shared.constant(columns.me, np.zeros(len(columns)), point=WEIGHTS_POINT)
    else:
        shifts = np.full(columns.slots.size, shift)
        level = Shared.sum_of(columns.me, shifts, bound=2 * LARGEST_OFFSET, point=16)
    sums = await columns.project(await columns.weighted(level, model.prior.weights), LARGEST_WEIGHT)
    start = await whitening.solve(sums, LARGEST_WEIGHT)
    return await start.round(WEIGHTS_POINT)


async def _choose_penalty(
    model: Admitted, newton: Newton, response: Response, start: Shared
) -> tuple[Shared, list[Places]]:
    """By REML on the working model of a lightly penalised fit, which is also the next start."""
    penalties, slots = model.penalties, newton.columns.slots
    pilot = await newton.maximise(start, penalties.pilot(), None, newton.near)
    free = await newton.whitening(pilot.hessian, lightest := penalties.lightest())
    step, _ = await newton.step(pilot.last, lightest, free)
    unit = 2.0 ** _unit_of(model, newton)
    estimates = await (pilot.last.weights + step).times(math.sqrt(unit))
    if response.likelihood.estimates_scale:
        residuals = await pearson_residuals(newton, pilot, model.prior.roots)
        scale = await (await residuals.gram(point=POINT)).times(unit / slots.n)
        estimates = await (estimates * await inverse_root(scale, 2.0**-20))
    return pilot.weights, await penalties.choose(pilot.hessian, free, estimates)
