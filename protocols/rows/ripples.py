"""Waves too fine for a smooth's knots, found in its residuals as by mgcv's `k.check`.

Each site cuts the curve into many short bins, and adds up the products of residuals that share one.
They cancel unless the residuals' mean changes between the knots. Only that sum is opened.
"""

import math

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.pooling import pooled_numbers
from hushfit.protocols.rows.stages import Fit
from hushfit.protocols.statistics import growth
from hushfit.protocols.statistics.expressions import evaluate
from hushfit.protocols.statistics.splines import interval_of
from hushfit.protocols.statistics.table import Numbers

ENOUGH_ROWS = 1 << 12
"""At each site."""


async def with_ripples(me: Party, fit: Fit, noise: Noise) -> growth.Evidence:
    """What a fit says of its knots, with the smooths along which its residuals ripple."""
    smooths, n, sites = growth.smooths(fit.design), fit.agreed.n, len(me.names)
    if not (smooths and fit.estimate.scale):
        return fit.evidence
    rows = min(n, sites * ENOUGH_ROWS)
    bins = growth.ripple_bins(rows // sites)

    def own_sums() -> Numbers:
        columns, scores = [], []
        for chunk in fit.objective.sample.chunks():
            columns.append([evaluate(each.variable.expression, chunk.batch) for each in smooths])
            scores.append(fit.estimate.likelihood.terms(chunk.seen, chunk.eta(fit.weights)).score)
            if sum(map(len, scores)) >= ENOUGH_ROWS:
                break
        residuals = np.concatenate(scores)
        step = -(-len(residuals) // ENOUGH_ROWS)
        residuals = np.clip(residuals / (residuals.std() or 1), -3, 3)[::step]
        along = zip(smooths, np.hstack(columns)[:, ::step], strict=True)
        sums = [_products(x, growth.knots_of(each), residuals, bins) for each, x in along]
        return sums + noise.part(np.full(len(sums), 2 * fit.estimate.amounts.bins))

    pooled = await pooled_numbers(me, releases.CHECKS, await me.compute(own_sums), 1.0)
    limit = growth.ripple_limit(rows, math.sqrt(2 * bins * sites))
    rippled = [each.variable.label for each, x in zip(smooths, pooled, strict=True) if x > limit]
    return fit.evidence._replace(rippled=rippled)


def _products(x: Numbers, knots: tuple[float, ...], residuals: Numbers, bins: int) -> float:
    """About the sum of squares that the bins explain. Rows with one x may be one person's."""
    intervals = interval_of(x, knots[1:-1])
    means = np.bincount(intervals, residuals) / np.maximum(np.bincount(intervals), 1)
    values, places, rows = np.unique(x, return_inverse=True, return_counts=True)
    sums = np.bincount(places, residuals - means[intervals])  # a site may have a curve of its own
    codes = np.interp(values, knots, np.linspace(0, bins - 1e-9, len(knots))).astype(np.intp)
    pairs = np.bincount(codes, sums) ** 2 - np.bincount(codes, sums**2)
    return float(np.sum(pairs / np.maximum(np.bincount(codes, rows), 1)))
