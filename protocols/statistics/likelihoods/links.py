"""Links between a mean and the linear predictor η, under R's names."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from hushfit.protocols.statistics.table import Numbers

Function = Callable[[Numbers], Numbers]

_TINY = float(np.finfo(np.float64).eps)
_LARGEST_LOG = 200.0  # a trial step past this is rejected anyway; the cap keeps sums finite


@dataclass(frozen=True)
class Link:
    name: str
    words: str
    """The scale of η, with {} for the mean."""
    of_mean: Function
    mean: Function
    slope: Function
    """Of the mean, in η."""
    slope_at_mean: Function | None = None
    """The same from the mean, where that is quicker."""

    def mean_and_slope(self, eta: Numbers) -> tuple[Numbers, Numbers]:
        mean = self.mean(eta)
        return mean, self.slope_at_mean(mean) if self.slope_at_mean else self.slope(eta)


def _exp(eta: Numbers) -> Numbers:
    return np.exp(np.clip(eta, -_LARGEST_LOG, _LARGEST_LOG))


def _of_chances(name: str, words: str, link: Function, cdf: Function, density: Function) -> Link:
    """As in R, a chance stays a rounding error away from 0 and 1."""
    return Link(
        name,
        words,
        link,
        lambda eta: np.clip(cdf(eta), _TINY, 1 - _TINY),
        lambda eta: np.maximum(density(eta), _TINY),
    )


def _logistic(eta: Numbers) -> Numbers:
    odds_against: Numbers = np.exp(np.clip(-eta, math.log(_TINY), -math.log(_TINY)))
    return 1 / (1 + odds_against)


def _logistic_slope(eta: Numbers) -> Numbers:
    return _logistic(eta) * _logistic(-eta)


_EVERY = (
    Link("identity", "{}", np.positive, np.positive, np.ones_like),
    Link("log", "log {}", np.log, _exp, _exp, lambda mean: mean),
    Link("inverse", "1 / {}", np.reciprocal, np.reciprocal, lambda eta: -1 / eta**2),
    Link("sqrt", "√{}", np.sqrt, lambda eta: eta * abs(eta), lambda eta: 2 * abs(eta)),
    Link(
        "logit", "log odds of {}", special.logit, _logistic, _logistic_slope, lambda p: p * (1 - p)
    ),
    _of_chances(
        "probit",
        "probit of {}",
        special.ndtri,
        special.ndtr,
        lambda eta: _exp(-(eta**2) / 2) / math.sqrt(2 * math.pi),
    ),
    _of_chances(
        "cloglog",
        "complementary log-log of {}",
        lambda mean: np.log(-np.log1p(-mean)),
        lambda eta: -np.expm1(-_exp(eta)),
        lambda eta: _exp(eta - _exp(eta)),
    ),
    _of_chances(
        "cauchit",
        "cauchit of {}",
        lambda mean: np.tan(math.pi * (mean - 0.5)),
        lambda eta: 0.5 + np.arctan(eta) / math.pi,
        lambda eta: 1 / (math.pi * (1 + eta**2)),
    ),
)
LINKS = {link.name: link for link in _EVERY}
