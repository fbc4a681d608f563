"""A positive response whose standard deviation is in proportion to its mean."""

import math
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
from scipy import special

from hushfit.protocols.statistics.likelihoods.base import Glm, Observed, refuse_if
from hushfit.protocols.statistics.table import Numbers


class Gamma(Glm):
    title = "Gamma"
    links = "inverse", "log", "identity"
    ratios: ClassVar[Mapping[str, str]] = {"log": "ratio of means"}
    estimates_scale = weighs_saturated = True

    def observe(self, label: str, parts: Sequence[Numbers], weights: Numbers) -> Observed:
        refuse_if(parts[0] <= 0, parts[0], "a Gamma response is above 0", label)
        return Observed(parts[0], weights)

    def variance(self, mean: Numbers) -> Numbers:
        return mean**2

    def deviances(self, y: Numbers, mean: Numbers) -> Numbers:
        excess = np.log(y / mean)
        return np.asarray(2 * (np.expm1(excess) - excess))

    def saturated(self, seen: Observed) -> float:
        return float(-seen.weights @ np.log(seen.y))

    def aic(self, deviance: float, saturated: float, n: int, weight: float, edf: float) -> float:
        if deviance == 0:
            return -math.inf
        shape = weight / deviance  # as in R, and not from Pearson's χ²
        each = shape * math.log(shape) - shape - math.lgamma(shape) - 0.5
        return -2 * (weight * each + saturated) + 2 * (edf + 1)

    def chances(self, seen: Observed, mean: Numbers, scale: float) -> tuple[Numbers, Numbers]:
        shape = seen.weights / scale
        chance = special.gammainc(shape, shape * seen.y / mean)
        return chance, chance
