"""What a response's holder can work out alone: each row's residual beside its own columns.

If the partner's columns explain little, a fit's deviance and checks are sums of known functions of
those. It looks at its whole table, so that nothing depends on which rows are used.
"""

from typing import NamedTuple

import numpy as np

from hushfit.protocols.columns.basis import OwnBasis
from hushfit.protocols.columns.response import Response
from hushfit.protocols.disclosure.exposure import Flags
from hushfit.protocols.linkage.spread import LONE, Doubt, widest_step
from hushfit.protocols.statistics.diagnostics import furthest_residual
from hushfit.protocols.statistics.likelihoods.base import Glm, Observed
from hushfit.protocols.statistics.model import root_of
from hushfit.protocols.statistics.table import Numbers

STEPS, LONGEST_STEP = 6, 2
UNKNOWN = 1 / 4
"""Of the variance that the partner's columns add to the holder's own estimates."""
KURTOSIS_NOISE = 12
"""What a partner's column moves the sum behind Jarque-Bera by, even if it explains nothing."""


class OwnResiduals(NamedTuple):
    """Each row's part in a sum."""

    deviance: Numbers
    pearson: Numbers
    null: Numbers
    normal: Numbers
    """What the checks look at."""
    leverage: Numbers
    """Among the used rows, if it is one."""
    nearby: Numbers
    """The mean of the other rows' parts in Pearson's χ², among those that pull the same way."""
    pull_on_mean: Numbers
    """Its square, in the unit of `pearson`."""

    @classmethod
    def of(cls, response: Response, own: OwnBasis, penalty: Numbers, n: int) -> "OwnResiduals":
        family, seen = response.likelihood, response.seen
        assert seen is not None and isinstance(family, Glm)
        rows = len(seen.y)
        constant = np.full((int(response.formula.intercept), rows), n**-0.5)
        offset = np.zeros(rows) if response.offset is None else response.offset
        columns = np.vstack([constant, own.columns])
        null, _ = _fitted(family, seen, offset, constant, np.zeros(len(constant)))
        eta, whitened = _fitted(family, seen, offset, columns, np.r_[constant[:, 0] * 0, penalty])
        raw, variances = family.raw_residuals(seen, eta)
        pearson = seen.weights * raw**2 / variances
        leverage = np.sum(whitened**2, axis=0)
        along = np.sum(whitened * ((whitened * pearson) @ whitened.T @ whitened), axis=0)
        terms = family.terms(seen, eta)
        scale = (pearson.mean() or 1) if family.estimates_scale else 1
        return cls(
            seen.weights * family.deviances(seen.y, family.link.mean(eta)),
            pearson,
            seen.weights * family.deviances(seen.y, family.link.mean(null)),
            np.sign(raw) * np.sqrt(pearson)
            if family.is_least_squares
            else family.normal_residuals(seen, eta, scale, np.full(rows, 0.5)),
            leverage * rows / n,
            along / leverage.clip(1e-300) - pearson * leverage,
            terms.score**2 / terms.weight.mean(),
        )

    @property
    def pulls(self) -> Numbers:
        """The square of what each row moves the estimates by, in standard errors."""
        return np.asarray(self.pearson / (self.pearson.mean() or 1) * self.leverage)

    def noise_in_estimates(self, doubt: Doubt, n: int, deviance: float, null: float) -> float:
        """As a variance in the deviance's unit, once the fit has shown these deviances.

        The rows that went unused move the estimates too. So do the partner's columns, by what they
        explain, except along the mean. The errors may give away part of that.
        """
        rows, chance = len(self.pearson), doubt.unused / len(self.pearson)
        partners = max((self.deviance.sum() - self.deviance.max()) * n / rows - deviance, 0) / n
        others = chance * (doubt.unused > LONE)
        is_possible = self.null < 2 * null
        hidden = is_possible / widest_step(chance, doubt.limit) ** 2
        in_mean = np.max(hidden * self.pull_on_mean) / n - others * self.pull_on_mean.mean()
        pulls = hidden * self.pearson * self.leverage
        in_slopes = np.max(pulls - others * self.nearby) - UNKNOWN * partners
        return float(max(in_mean, in_slopes, 0))

    def far_in_checks(self, doubt: Doubt, n: int) -> Flags:
        z, furthest = self.normal - self.normal.mean(), furthest_residual(n)
        z = z / (z.std() or 1)
        inside = z[abs(z) < furthest]
        capped = ((z - inside.mean()) / (inside.std() or 1)).clip(-furthest, furthest)
        kurtosis = doubt.shown_by(capped**4 - 6 * capped**2, KURTOSIS_NOISE)
        return kurtosis | doubt.shown_by(z**2, KURTOSIS_NOISE / 3)


def _fitted(
    family: Glm, seen: Observed, offset: Numbers, columns: Numbers, penalty: Numbers
) -> tuple[Numbers, Numbers]:
    """η and the whitened columns. It need only be rough, and must survive separation."""
    half, is_exact = family.counts / 2, family.is_least_squares
    mean = (seen.weights @ seen.y + half) / (seen.weights.sum() + 2 * half)
    start = family.link.of_mean(np.array(mean)) + offset - offset.mean()
    eta, beta = start, np.zeros(len(columns))
    for _ in range(1 if is_exact else STEPS):
        terms = family.terms(seen, eta)
        weighted, ridge = columns * terms.weight, terms.weight.mean() * penalty
        inverse = np.linalg.pinv(weighted @ columns.T + np.diag(ridge), 1e-10, hermitian=True)
        step = inverse @ (columns @ terms.score - ridge * beta)
        beta = beta + step / (1 if is_exact else max(1, abs(step @ columns).max() / LONGEST_STEP))
        eta = start + beta @ columns
        eta = eta if is_exact else within_range(family, eta)
    return eta, root_of(inverse).T @ columns * np.sqrt(terms.weight)


def within_range(family: Glm, eta: Numbers) -> Numbers:
    """Away from a chance of 0 or 1, and from a count that would overflow."""
    if not family.takes_classes:
        return np.asarray(eta.clip(-200, 200))
    return np.asarray(eta.clip(*family.link.of_mean(np.array([1e-7, 1 - 1e-7]))))
