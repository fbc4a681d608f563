"""A first look at a party's own coefficients, with which it finds the rows that weigh most.

A row's fitted count, and its part in the explained deviance, follow from the coefficients. Its
holder will learn those, so the guards must know them too. Noise of a standard error does no harm
there, and keeps this look far blunter than any result.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import linalg

from hushfit.protocols.columns.basis import Layout, OwnBasis
from hushfit.protocols.columns.generalised import Generalised
from hushfit.protocols.columns.least_squares import LeastSquares
from hushfit.protocols.columns.own_residuals import within_range
from hushfit.protocols.columns.releases import ROUGH_FIT
from hushfit.protocols.columns.response import Response
from hushfit.protocols.columns.rough_look import Form, Look, Own, Sizes, rough_look
from hushfit.protocols.columns.smoothing import LIGHTEST
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.shares import Shared
from hushfit.protocols.statistics.likelihoods.base import Glm
from hushfit.protocols.statistics.table import Numbers


class RoughFit(NamedTuple):
    """Of a party's rows, as if the other's columns were at their means."""

    family: Glm
    means: Numbers
    null_means: Numbers
    prior: Numbers
    information: Numbers
    deviance: float
    scale: float

    @classmethod
    async def of(
        cls,
        fitted: LeastSquares | Generalised,
        deviance: Shared,
        layout: Layout,
        own: OwnBasis,
        response: Response,
        noise: Noise,
    ) -> "RoughFit":
        """`deviance` has the noise with which it will be shown."""
        estimate, slots, family = fitted.estimate, fitted.model.columns.slots, response.likelihood
        assert isinstance(family, Glm)
        me, whitening, linear = slots.me, estimate.whitening, None
        if isinstance(fitted, Generalised):
            linear = await slots.total(fitted.linear)
        parts = deviance, estimate.weights, whitening.roots, whitening.rest, linear
        columns = [layout.columns_of(who) for who in (0, 1)]
        sizes = Sizes(slots.n, [(x.start, x.stop) for x in columns], [Form.of(x) for x in parts])
        draws = noise.part(np.ones(len(estimate.weights))), noise.fork("wobble").uniform(2)
        given = Own([None if x is None else x.words for x in parts], *draws)
        look: Look = await ROUGH_FIT.open(me, rough_look, given, sizes)
        square, level = max(look.deviance, 0) / slots.n, look.level
        if isinstance(fitted, Generalised):
            level += fitted.newton.link.origin

        def in_rows() -> "RoughFit":
            eta = np.ldexp(look.weights @ own.columns, estimate.exponent)
            null = np.full(len(eta), level)
            if response.offset is not None and not family.is_least_squares:
                null += response.offset - response.offset.mean()
            eta += null - eta.mean()
            if not family.is_least_squares:
                eta, null = within_range(family, eta), within_range(family, null)
            prior = np.ones(len(eta)) if response.weights is None else response.weights
            means, slopes = family.link.mean_and_slope(eta)
            information = prior * slopes**2 / family.variance(means)
            total = math.ldexp(square * slots.n, estimate.unit)
            scale = total / slots.n if family.estimates_scale else fitted.model.prior.lightness
            return cls(family, means, family.link.mean(null), prior, information, total, scale)

        return await me.compute(in_rows)

    def explained(self) -> Numbers:
        """Each row's part in the explained deviance."""
        means, null, prior = self.means, self.null_means, self.prior
        if self.family.is_least_squares or self.family.takes_classes:
            null = np.full(len(means), prior @ means / prior.sum()) if not np.ptp(null) else null
        else:
            null = null * (prior @ means) / (prior @ null)
        return np.asarray(prior * self.family.deviances(means, null))


def reweighed(own: OwnBasis, weights: Numbers, penalty: Numbers, n: int, centre: bool) -> OwnBasis:
    """Whitened as a fit with these weights and this penalty whitens them."""
    columns = own.columns - (own.columns @ weights / weights.sum())[:, None] * centre
    gram = (columns * weights) @ columns.T * n / len(weights) + np.diag(penalty + LIGHTEST)
    change = linalg.inv(np.linalg.cholesky(gram))
    return own._replace(columns=change @ columns, to_model=own.to_model @ change.T)
