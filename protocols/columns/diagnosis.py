"""Choosing the checks that hold for a model, and gathering their results."""

import math
from dataclasses import dataclass

import msgspec
import numpy as np
from scipy.special import chdtrc

from hushfit.protocols.columns import bins
from hushfit.protocols.columns.basis import Layout, OwnBasis
from hushfit.protocols.columns.checks import Statistic, check, weighted_trends
from hushfit.protocols.columns.estimate import Estimate, Residuals
from hushfit.protocols.columns.figures import Blur, Deviances
from hushfit.protocols.columns.generalised import Generalised
from hushfit.protocols.columns.least_squares import LeastSquares
from hushfit.protocols.columns.releases import CHECKS
from hushfit.protocols.columns.response import Response
from hushfit.protocols.columns.run import Run
from hushfit.protocols.columns.trends import Trends
from hushfit.protocols.disclosure.noise import persons
from hushfit.protocols.linkage.history import orthonormal
from hushfit.protocols.shares import Shared
from hushfit.protocols.statistics.diagnostics import Diagnostics, Trend, furthest_residual
from hushfit.protocols.statistics.expressions import columns_of

LINEAR_PREDICTOR = "the linear predictor"


@dataclass(frozen=True)
class Diagnosis:
    run: Run
    layout: Layout
    response: Response
    own: OwnBasis
    fitted: LeastSquares | Generalised
    checked: Shared | None
    """1 in each slot whose residual the checks may see, unless they may see all."""
    blur: Blur
    persons: float
    """The size of the noise in a bin."""

    async def added_to(
        self, found: Diagnostics, deviances: Deviances, scale: float, spread: float
    ) -> Diagnostics:
        """`spread` is the scale that the standard errors rest on."""
        run, model, residuals = self.run, self.fitted.model, await self._residuals(scale)
        found = await self._check(await self._trends(), residuals, deviances, found)
        if not run.binned:
            return found
        noises = bins.Noises(self.blur.noise, self.persons, run.noise, persons(run.earlier.models))
        heft = model.prior.typical if self.response.repeats_rows else None
        shown = self.fitted.estimate, residuals, spread, heft, noises
        binned = await bins.open_bins(model, run.site, run.binned, *shown)
        return msgspec.structs.replace(found, binned_residuals=binned)

    async def _residuals(self, scale: float) -> Residuals:
        found, checked = await self.fitted.residuals(scale), self.checked
        if checked is None:
            return found
        normal, raw = [await checked.select(each) for each in (found.normal, found.raw)]
        return found._replace(normal=normal, raw=raw)

    async def _trends(self) -> Trends:
        run = self.run
        slots, formula = self.fitted.model.columns.slots, self.response.formula
        rows = len(run.site.table_rows)
        absorbing = np.zeros((0, rows))
        if self.response.likelihood.is_least_squares:
            own = self.own.columns[self.layout.unpenalised(run.site.index)]
            absorbing = orthonormal(np.vstack([np.ones((int(formula.intercept), rows)), own]))
        used = {name for each in formula.variables for name in columns_of(each.expression)}
        names = [name for name in run.continuous if name in used]
        trends = await Trends.of(slots, run.site, names, absorbing)
        # The response's holder could work out the tests without each of its rows, and compare.
        holder, rules = self.response.holder, run.site.rules
        drawers = [1 - holder] * (slots.link.hidden and rules.hides_use)
        # To the other party, each would be one more equation in who had the event.
        drawers += [holder] * (self.response.has_events and bool(rules.blur))
        return await trends.blurred(
            slots, drawers, rows, self.blur.noise.fork("trends"), self.persons
        )

    async def _of_events(self, trends: Trends, residuals: Residuals) -> list[float]:
        assert residuals.variances is not None
        model, unit = self.fitted.model, self.fitted.estimate.response_exponent
        statistics = await trends.of_events(
            residuals.raw, residuals.variances, model.prior.weights, unit, model.columns.slots.n
        )
        return list((await statistics.open_digits(CHECKS, self.blur.bits(9))).tolist())

    async def _check(
        self, trends: Trends, residuals: Residuals, deviances: Deviances, found: Diagnostics
    ) -> Diagnostics:
        response, blur = self.response, self.blur
        if response.has_events and trends.columns:
            chis = await self._of_events(trends, residuals)
            found = _with_trends(found, trends.columns, chis, trends.freedoms)
            trends = Trends([], [], 0, [])
        if response.has_only_trends and not trends.columns:
            return found
        model, estimate, n = self.fitted.model, self.fitted.estimate, found.n
        normal, linear = residuals.normal, residuals.linear
        if not residuals.is_standard:
            normal = normal.scaled(_to_one(deviances.pearson or deviances.residual, n, estimate))
        if self.response.likelihood.is_least_squares:
            linear = linear.scaled(_to_one(deviances.null, n, estimate))
        furthest = furthest_residual(n) if blur.estimates else math.inf
        if response.has_only_trends:
            chis = await weighted_trends(model, normal, trends, blur.bits(9), furthest)
            return _with_trends(found, trends.columns, chis, trends.freedoms)
        has_shape = response.likelihood.has_distribution
        limits = blur.bits(9), furthest, response.is_binary, has_shape
        checks = await check(model, normal, linear, trends, *limits)

        jarque_bera, pagan, godfrey, durbin_watson, curvature = map(
            checks.statistics.get, Statistic
        )
        found = _with_trends(found, trends.columns, checks.trends, trends.freedoms)
        if curvature is not None:
            found = _with_trends(found, [LINEAR_PREDICTOR], [curvature], [1.0])
        found = msgspec.structs.replace(found, durbin_watson=durbin_watson)
        found = found.with_tests(jarque_bera, pagan, godfrey, len(model.columns))
        return found.with_edges(*checks.edges) if checks.edges else found


def _with_trends(
    found: Diagnostics, columns: list[str], chis: list[float], freedoms: list[float]
) -> Diagnostics:
    looks = zip(columns, chis, freedoms, strict=True)
    along = (Trend(x, chi, df, float(chdtrc(df, chi))) for x, chi, df in looks)
    return msgspec.structs.replace(found, trends=(*found.trends, *along))


def _to_one(squares: float, n: int, estimate: Estimate) -> int:
    """The power of two that brings values with this sum of squares to a mean square near 1."""
    return (estimate.unit - math.frexp(squares / n)[1]) // 2
