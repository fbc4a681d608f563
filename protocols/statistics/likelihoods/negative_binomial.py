"""Counts with variance μ + μ²/θ, as in `MASS::glm.nb`."""

import numpy as np
from scipy import special

from hushfit.protocols.statistics.likelihoods.base import Observed, by_count, log_or_zero
from hushfit.protocols.statistics.likelihoods.poisson import Poisson
from hushfit.protocols.statistics.table import Numbers


class NegativeBinomial(Poisson):
    title = "Negative binomial"
    first_theta = 1.0
    theta: float

    def variance(self, mean: Numbers) -> Numbers:
        return mean + mean**2 / self.theta

    def deviances(self, y: Numbers, mean: Numbers) -> Numbers:
        shortfall = np.log((y + self.theta) / (mean + self.theta))
        return 2 * (y * log_or_zero(y / mean) - (y + self.theta) * shortfall)

    def saturated(self, seen: Observed) -> float:
        theta = self.theta

        def of(y: Numbers) -> Numbers:
            ways = self._ways(y)
            return ways - theta * np.log1p(y / theta) + y * log_or_zero(y / (y + theta))

        return float(seen.weights @ by_count(of, seen.y))

    def theta_terms(self, seen: Observed, eta: Numbers) -> tuple[float, float]:
        y, mean, theta = seen.y, self.link.mean(eta), self.theta
        first = by_count(lambda k: special.digamma(k + theta) - special.digamma(theta), y)
        second = by_count(lambda k: special.zeta(2, theta) - special.zeta(2, k + theta), y)
        pull = (mean - y) / (mean + theta)
        slope = theta * seen.weights @ (first - np.log1p(mean / theta) + pull)
        bend = seen.weights @ (second + (pull - mean / theta) / (mean + theta))
        return float(slope), float(theta**2 * bend - slope)

    def chances(self, seen: Observed, mean: Numbers, scale: float) -> tuple[Numbers, Numbers]:
        y, theta = seen.y, self.theta
        share = theta / (theta + mean)
        upto = np.asarray(special.betainc(theta, y + 1, share), np.float64)
        ways = by_count(self._ways, y)
        return upto - np.exp(ways + theta * np.log(share) + y * np.log1p(-share)), upto

    def _ways(self, y: Numbers) -> Numbers:
        """log Γ(y + θ) / (Γ(θ) y!), with no loss of digits when θ is huge."""
        return np.asarray(-special.betaln(y + 1, self.theta) - np.log(y + self.theta))
