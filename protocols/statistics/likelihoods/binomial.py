"""Yes or no, or the share of successes in a number of trials."""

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


class Binomial(Glm):
    title = "Binomial"
    links = "logit", "probit", "cloglog", "cauchit", "log", "identity"
    ratios: ClassVar[Mapping[str, str]] = {"logit": "odds ratio", "log": "risk ratio"}
    response_forms = "single", "cbind"
    mean_range = 0.0, 1.0
    counts = takes_classes = True

    def observe(self, label: str, parts: Sequence[Numbers], weights: Numbers) -> Observed:
        if len(parts) == 2:
            for part in parts:
                rule = "successes and failures are counts, so no count may pass its total"
                fraction = (part != np.rint(part)) & self.has_distribution
                refuse_if((part < 0) | fraction, part, rule, label)
            trials = parts[0] + parts[1]
            return Observed(parts[0] / np.where(trials > 0, trials, 1), weights * trials, trials)
        (y,) = parts
        if (share := (y != 0) & (y != 1)).any():
            uneven = (abs(y * weights - np.rint(y * weights)) > 1e-3) & self.has_distribution
            rule = "a binomial response is 0 or 1, two words, or a share of its weight in trials"
            refuse_if((y < 0) | (y > 1) | (share & uneven), y, rule, label)
        are_trials = (weights != 1).any() and (weights == np.rint(weights)).all()
        return Observed(y, weights, weights if are_trials else None)

    def variance(self, mean: Numbers) -> Numbers:
        return mean * (1 - mean)

    def deviances(self, y: Numbers, mean: Numbers) -> Numbers:
        if ((y == 0) | (y == 1)).all():
            return -2 * np.log(abs(1 - y - mean))
        return 2 * (y * log_or_zero(y / mean) + (1 - y) * log_or_zero((1 - y) / (1 - mean)))

    def saturated(self, seen: Observed) -> float:
        if seen.size is None:
            return 0.0
        y, trials = seen.y, seen.size
        ways = -special.betaln(trials * y + 1, trials * (1 - y) + 1) - np.log1p(trials)
        best = trials * (y * log_or_zero(y) + (1 - y) * log_or_zero(1 - y))
        return float(seen.weights / trials @ (ways + best))

    def chances(self, seen: Observed, mean: Numbers, scale: float) -> tuple[Numbers, Numbers]:
        if seen.size is None:
            return seen.y * (1 - mean), 1 - (1 - seen.y) * mean
        hits, trials = np.rint(seen.y * seen.size), np.rint(seen.size)
        upto = np.asarray(special.bdtr(hits, trials.astype(np.int64), mean), np.float64)
        ways = log_factorial(trials) - log_factorial(hits) - log_factorial(trials - hits)
        return upto - np.exp(ways + hits * np.log(mean) + (trials - hits) * np.log1p(-mean)), upto


class QuasiBinomial(Binomial):
    title = "Quasi-binomial"
    estimates_scale = True
    has_distribution = False
