"""A response with the same variance at every mean."""

import math
from collections.abc import Sequence

import numpy as np

from hushfit.protocols.statistics.likelihoods.base import Glm, Observed
from hushfit.protocols.statistics.table import Numbers


class Gaussian(Glm):
    title = "Gaussian"
    links = "identity", "log", "inverse"
    mean_range = -math.inf, math.inf
    estimates_scale = True

    @property
    def is_least_squares(self) -> bool:
        return self.link.name == "identity"

    def observe(self, label: str, parts: Sequence[Numbers], weights: Numbers) -> Observed:
        return Observed(parts[0], weights)

    def variance(self, mean: Numbers) -> Numbers:
        return np.ones_like(mean)

    def deviances(self, y: Numbers, mean: Numbers) -> Numbers:
        return (y - mean) ** 2

    def saturated(self, seen: Observed) -> float:
        return float(np.log(seen.weights).sum() / 2)

    def aic(self, deviance: float, saturated: float, n: int, weight: float, edf: float) -> float:
        if deviance == 0:
            return -math.inf
        return n * (math.log(2 * math.pi * deviance / n) + 1) - 2 * saturated + 2 * (edf + 1)
