"""What a fit asks of a family, and the answers that all generalised linear models share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from hushfit.actors.errors import BadInput
from hushfit.protocols.statistics.gram import gram_of
from hushfit.protocols.statistics.likelihoods.links import Link
from hushfit.protocols.statistics.table import Numbers

_FAR_TAIL = 1e-15


class Observed(NamedTuple):
    """The responses of some rows."""

    y: Numbers
    weights: Numbers
    size: Numbers | None = None
    """What `y` was seen within: a number of trials, or a time."""


class Terms(NamedTuple):
    """What some rows add to a fit, at given values of the linear predictor η."""

    deviance: float
    """Infinite if a mean is out of range."""
    pearson: float
    score: Numbers
    """Each row's slope of the log-likelihood in η, at scale 1."""
    weight: Numbers
    """Each row's expected curvature."""


@dataclass(frozen=True)
class Likelihood(ABC):
    link: Link
    theta: float | None = None
    """A shape that the fit estimates, if the family has one."""

    title: ClassVar[str]
    links: ClassVar[tuple[str, ...]]
    """The first is the default."""
    ratios: ClassVar[Mapping[str, str]] = {}
    """By link: what exp(coefficient) is called."""
    response_forms: ClassVar[tuple[str, ...]] = ("single",)
    first_theta: ClassVar[float | None] = None
    estimates_scale: ClassVar[bool] = False
    has_distribution: ClassVar[bool] = True
    """A quasi family has none, and so no AIC."""
    weighs_saturated: ClassVar[bool] = False
    """`saturated` goes with the size of the weights, which the scale otherwise cancels."""
    counts: ClassVar[bool] = False
    """One person moves the response by whole steps, however rare those are."""
    takes_classes: ClassVar[bool] = False
    """The response may be a factor of two levels."""
    compares_rows: ClassVar[bool] = False
    """Rows do not add up one by one, so a site gives all of a stratum at once."""

    @property
    def ratio(self) -> str | None:
        return self.ratios.get(self.link.name)

    @property
    def is_least_squares(self) -> bool:
        return False

    def reads_as_events(self, values: ArrayLike) -> bool:
        """Whether a count is just a yes or no.

        Only an unweighted binomial fit then knows its distribution: time at risk ends with the
        event, and weights may not count rows. Sums of observed less expected events hold for all.
        """
        return self.counts and bool(np.isin(values, (0, 1)).all())

    @abstractmethod
    def observe(self, label: str, parts: Sequence[Numbers], weights: Numbers) -> Observed:
        """Check the parts of the response `label`."""

    @abstractmethod
    def variance(self, mean: Numbers) -> Numbers: ...

    @abstractmethod
    def saturated(self, seen: Observed) -> float:
        """The part of the log-likelihood that `aic` needs beside the deviance."""

    def chances(
        self, seen: Observed, mean: Numbers, scale: float
    ) -> tuple[Numbers, Numbers] | None:
        """Each row's chance of a response under its own, and of one up to its own."""
        return None

    def aic(self, deviance: float, saturated: float, n: int, weight: float, edf: float) -> float:
        """`weight` is the sum of the weights of the n rows."""
        if not self.has_distribution:
            return math.nan
        return deviance - 2 * saturated + 2 * (edf + (self.theta is not None))

    def theta_terms(self, seen: Observed, eta: Numbers) -> tuple[float, float]:
        """The slope and the curvature of the log-likelihood in log θ."""
        return 0.0, 0.0

    @abstractmethod
    def terms(self, seen: Observed, eta: Numbers) -> Terms: ...

    def information(self, seen: Observed, eta: Numbers, terms: Terms, basis: Numbers) -> Numbers:
        """`basis` has one row for each coefficient."""
        return gram_of(basis * np.sqrt(terms.weight))

    def scores(self, seen: Observed, eta: Numbers, terms: Terms, basis: Numbers) -> Numbers:
        """Each row's own part of the gradient, for robust errors."""
        return basis * terms.score

    def raw_residuals(self, seen: Observed, eta: Numbers) -> tuple[Numbers, Numbers]:
        """Observed less expected, and the variance of that at scale 1 and weight 1."""
        mean = self.link.mean(eta)
        return seen.y - mean, self.variance(mean)

    def normal_residuals(
        self, seen: Observed, eta: Numbers, scale: float, coins: Numbers
    ) -> Numbers:
        """Randomised quantile residuals (Dunn and Smyth 1996), from uniform `coins`.

        They are standard normal if the model is right. With no distribution they are Pearson's.
        """
        if self.has_distribution and (ends := self.chances(seen, self.link.mean(eta), scale)):
            chance = np.clip(ends[0] + coins * (ends[1] - ends[0]), _FAR_TAIL, 1 - _FAR_TAIL)
            return np.asarray(special.ndtri(chance))
        residuals, variances = self.raw_residuals(seen, eta)
        return residuals * np.sqrt(seen.weights / (scale * variances))


class Glm(Likelihood):
    """A generalised linear model: each row adds a term of its own."""

    mean_range: ClassVar[tuple[float, float]] = 0.0, math.inf

    @abstractmethod
    def deviances(self, y: Numbers, mean: Numbers) -> Numbers:
        """Each row's, at weight 1."""

    def terms(self, seen: Observed, eta: Numbers) -> Terms:
        mean, slope = self.link.mean_and_slope(eta)
        low, high = self.mean_range
        if not (low < mean.min() and mean.max() < high):
            return Terms(math.inf, math.inf, np.zeros(len(eta)), np.zeros(len(eta)))
        precision, residuals = seen.weights / self.variance(mean), seen.y - mean
        deviance = float(seen.weights @ self.deviances(seen.y, mean))
        gain = precision * slope
        return Terms(deviance, float(precision @ residuals**2), gain * residuals, gain * slope)


def refuse_if(bad: NDArray[np.bool_], values: Numbers, rule: str, label: str) -> None:
    if bad.any():
        raise BadInput(f"{rule}; {label} holds {values[bad][0]:g}")


def log_or_zero(y: Numbers) -> Numbers:
    return np.log(np.maximum(y, y <= 0))


def by_count(function: Callable[[Numbers], Numbers], y: Numbers) -> Numbers:
    """Special functions are slow, and counts repeat."""
    if y.max() >= len(y):
        return function(y)
    return function(np.arange(y.max() + 1))[y.astype(np.intp)]


def log_factorial(y: Numbers) -> Numbers:
    return by_count(lambda k: special.gammaln(k + 1), y)
