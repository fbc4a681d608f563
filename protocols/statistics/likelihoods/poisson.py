"""Counts whose variance is their mean."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
from scipy import special

from hushfit.protocols.statistics.likelihoods.base import (
    Glm,
    Observed,
    log_factorial,
    log_or_zero,
    refuse_if,
)
from hushfit.protocols.statistics.table import Numbers


class Poisson(Glm):
    title = "Poisson"
    links = "log", "identity", "sqrt"
    ratios: ClassVar[Mapping[str, str]] = {"log": "rate ratio"}
    counts = True

    def observe(self, label: str, parts: Sequence[Numbers], weights: Numbers) -> Observed:
        (y,) = parts
        fraction = (y != np.rint(y)) & self.has_distribution
        rule = f"a {self.title} response is a count, 0 or more"
        refuse_if(y < 0, y, rule, label)
        refuse_if(fraction, y, f"{rule}, and only quasipoisson takes fractions", label)
        return Observed(y, weights)

    def variance(self, mean: Numbers) -> Numbers:
        return mean

    def deviances(self, y: Numbers, mean: Numbers) -> Numbers:
        excess = log_or_zero(y / mean)  # in this form, a huge count loses no digits
        return np.asarray(2 * (y * (np.expm1(-excess) + excess) + (y == 0) * mean))

    def saturated(self, seen: Observed) -> float:
        y = seen.y
        return float(seen.weights @ (y * log_or_zero(y) - y - special.gammaln(y + 1)))

    def chances(self, seen: Observed, mean: Numbers, scale: float) -> tuple[Numbers, Numbers]:
        y = seen.y
        upto = special.pdtr(y, mean)
        return upto - np.exp(y * np.log(mean) - mean - log_factorial(y)), upto


class QuasiPoisson(Poisson):
    title = "Quasi-Poisson"
    estimates_scale = True
    has_distribution = False
