"""The noise that a party adds to what it helps to open."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import scipy  # its slow parts load on first use, which a plain score never makes

from hushfit.actors.tape import Shape, Tape
from hushfit.protocols.statistics.table import Numbers

LIGHT = 0.0015
"""The noise in an ordinary estimate, in standard errors."""

FAINT = 1e-9
"""With `blur=0`. It is enough to cover rounding errors, which depend on a site's own counts."""

_RANK = 32
_BANDS = 0, 0.008, 0.018, math.inf


class Noise:
    """One site's part of the noise in pooled sums.

    The tape must be the same whenever the same analysis meets the same data, or the noise would
    average out over runs, and must be another whenever anything differs, or it would cancel.
    """

    def __init__(self, tape: Tape, sites: int) -> None:
        self._tape, self._sites = tape, sites

    def fork(self, label: str) -> "Noise":
        return Noise(self._tape.fork(label), self._sites)

    def seed(self) -> int:
        return self._tape.integer(256)

    def uniform(self, shape: Shape) -> Numbers:
        return ((self._tape.words(shape, np.uint64) >> np.uint64(12)) + 0.5) / 2.0**52

    def normal(self, shape: Shape) -> Numbers:
        return np.asarray(scipy.special.ndtri(self.uniform(shape)))

    def part(self, sizes: Numbers | float) -> Numbers:
        """The other sites' parts add up to these standard deviations, whoever looks."""
        return self.normal(np.shape(sizes)) * sizes / math.sqrt(self._sites - 1)

    def symmetric(self, width: int) -> Numbers:
        """Gaussian, with entries of size 1."""
        entries = self.normal((width, width))
        return (entries + entries.T) / math.sqrt(2)

    def matrix(self, shape: Numbers, size: float) -> Numbers:
        return shaped(self.symmetric(len(shape)) * size, shape)

    def products(self, rows: Numbers, size: float) -> Numbers:
        """X·W·X' for a random symmetric W. It is like `matrix` with the shape XX', but the same W
        gives two columns the same noise in whatever model they meet.

        A larger size adds new draws to those of a smaller one. Were it to scale them, two models of
        different sizes could be extrapolated to no noise.
        """
        total = np.zeros((len(rows), len(rows)))
        for band, (low, high) in enumerate(pairwise(_BANDS)):
            if size > low:
                signs = 1.0 - 2.0 * self._tape.fork(str(band)).bits((rows.shape[1], 2 * _RANK))
                left, right = np.hsplit(rows @ signs, 2)
                total += left @ right.T * math.sqrt(min(size, high) ** 2 - low**2)
        return (total + total.T) / math.sqrt(2 * _RANK)


def shaped(entries: Numbers, shape: Numbers) -> Numbers:
    """L·E·L' for these entries E, where LL' is `shape`."""
    lengths = np.sqrt(np.maximum(np.diag(shape), 0))
    safe = np.where(lengths > 0, lengths, 1)
    variances, axes = np.linalg.eigh(shape / np.outer(safe, safe))
    # The symmetric root does not depend on which axes the solver picks.
    root = lengths[:, None] * (axes * np.sqrt(np.maximum(variances, 0)) @ axes.T)
    return np.asarray(root @ entries @ root.T)


def blur(size: int) -> float:
    """The relative noise in each entry of a matrix.

    The second limit keeps the products of two sites' noise, which no site can correct, well under
    1% of a standard error. The third keeps the matrix positive definite.
    """
    return min(0.033, 0.061 / math.sqrt(math.sqrt(size)), 0.165 / math.sqrt(size))


def persons(earlier: int) -> float:
    """Noise in units of one person's spread, after so many earlier results on the same people.

    It grows so that all the results together, however many, give a precision under 6.
    """
    return 1 + earlier / 5


@dataclass(frozen=True)
class Amounts:
    """The sizes of the noise in one model's results, as the sites outside any one supply it."""

    estimate: float
    """In a coefficient, in standard errors."""
    person: float
    """In a sum to which each person adds about 1, such as the deviance at scale 1."""
    bins: float
    """In a bin's sum of residuals, in residual standard deviations."""
    jump: float = 0.0
    """`estimate` times the residual standard deviation must reach this, in the response's units."""

    @classmethod
    def light(cls, earlier: int, has_blur: bool = True) -> "Amounts":
        return (
            cls(LIGHT, 0.03, persons(earlier)) if has_blur else cls(FAINT, FAINT, persons(earlier))
        )

    @classmethod
    def heavy(cls, earlier: int, estimate: float, jump: float) -> "Amounts":
        """For results that differ from others by a person."""
        return cls(estimate, 2 * persons(earlier), persons(earlier), jump)

    @property
    def is_exact(self) -> bool:
        return self.estimate == FAINT

    @property
    def is_light(self) -> bool:
        return self.estimate <= LIGHT

    def rough(self) -> "Amounts":
        """For a trial that only chooses between models: about a person's worth, whoever it is."""
        if self.is_exact:
            return self
        estimate = min(max(self.estimate, self.bins / 2), 1)
        return replace(self, estimate=estimate, person=max(self.person, 4 * self.bins))

    def at_least(self, estimate: float) -> "Amounts":
        return replace(self, estimate=max(self.estimate, estimate))

    def for_spread(self, spread: float) -> "Amounts":
        """Once the residual standard deviation is known."""
        if self.jump <= self.estimate * spread or not spread:
            return self
        ratio = self.jump / (self.estimate * spread)
        person, bins = self.person * ratio**2, self.bins * ratio
        return replace(self, estimate=self.estimate * ratio, person=person, bins=bins)

    def blur(self, size: int) -> float:
        return FAINT if self.is_exact else blur(size)

    @property
    def earlier(self) -> float:
        """How many results there were before, as `persons` has it."""
        return 5 * (self.bins - 1)

    @property
    def in_outliers(self) -> float:
        """In a residual that stands out. A first result takes half of the precision allowed."""
        return 1.2 * self.bins if self.earlier else 0.5

    def pooled(self, sites: int) -> float:
        """The standard deviation of all the sites' noise in a coefficient."""
        return self.estimate * math.sqrt(sites / (sites - 1))


def rounded_bound(deviation: float) -> float:
    """Three standard deviations, rounded up to one digit."""
    unit = 10.0 ** math.floor(math.log10(3 * deviation))
    return float(f"{math.ceil(3 * deviation / unit) * unit:.1g}")
