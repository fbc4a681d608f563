"""A site's part of Pearson's χ², which one row can make up where it cannot make up the deviance."""

import math
from dataclasses import dataclass

import numpy as np

from hushfit.protocols.statistics.diagnostics import furthest_residual
from hushfit.protocols.statistics.likelihoods.base import Glm, Observed, Terms
from hushfit.protocols.statistics.table import Numbers

_DEVIATIONS = 4


@dataclass(frozen=True)
class Pearson:
    n: int
    heft: float
    """As in `Sample`."""
    shake: float
    """In the largest residual. One draw serves all the sums of a fit, or it would average out."""

    def of(self, likelihood: Glm, seen: Observed, eta: Numbers, terms: Terms) -> float:
        parts = terms.score**2 / np.maximum(terms.weight, 1e-300)
        largest = float(parts.max())
        usual = (terms.pearson - largest) / max(len(parts) - 1, 1)
        if not 0 < furthest_residual(self.n) ** 2 * usual < largest:
            return terms.pearson
        mean = likelihood.link.mean(eta)
        if likelihood.counts:
            parts = self._floored(likelihood, seen, mean)
        # Most rows add about as much to the deviance, so the gap between the two sums is sharp.
        gaps = parts - seen.weights * likelihood.deviances(seen.y, mean)
        doubt = gaps @ gaps - gaps[parts.argmax()] ** 2
        lacking = math.sqrt(max(parts.max() * usual - doubt, 0))
        return max(float(parts.sum()) + 2 * lacking * self.shake, 0)

    def _floored(self, likelihood: Glm, seen: Observed, mean: Numbers) -> Numbers:
        """An event that was very unlikely adds one over its chance, which would name its row.

        So no row's variance counts as less than lets it add a few deviations of the whole sum.
        """
        variances = likelihood.variance(mean) * seen.weights
        least = self.heft / (_DEVIATIONS * math.sqrt(self.n * (2 + self.heft / variances.mean())))
        return np.asarray(((seen.y - mean) * seen.weights) ** 2 / np.maximum(variances, least))
