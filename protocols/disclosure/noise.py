"""The noise that a party adds to what it helps to open."""

import math

import numpy as np
from scipy import special

from hushfit.actors.tape import Shape, Tape
from hushfit.protocols.statistics.table import Numbers

LIGHT = 0.0015
"""The noise in an ordinary estimate, in standard errors."""

FAINT = 1e-9
"""With `blur=0`. It is enough to cover rounding errors, which depend on a site's own counts."""


class Noise:
    """One site's part of the noise in pooled sums.

    The tape must be the same whenever the same analysis meets the same data, or the noise would
    average out over runs, and must be another whenever anything differs, or it would cancel.
    """

    def __init__(self, tape: Tape, sites: int) -> None:
        self._tape, self._sites = tape, sites

    def fork(self, label: str) -> "Noise":
        return Noise(self._tape.fork(label), self._sites)

    def uniform(self, shape: Shape) -> Numbers:
        return ((self._tape.words(shape, np.uint64) >> np.uint64(12)) + 0.5) / 2.0**52

    def normal(self, shape: Shape) -> Numbers:
        return np.asarray(special.ndtri(self.uniform(shape)))

    def part(self, sizes: Numbers | float) -> Numbers:
        """The other sites' parts add up to these standard deviations, whoever looks."""
        return self.normal(np.shape(sizes)) * sizes / math.sqrt(self._sites - 1)

    def matrix(self, shape: Numbers, size: float) -> Numbers:
        """L·E·L' for a symmetric Gaussian E with entries of this size, where LL' is `shape`."""
        lengths = np.sqrt(np.maximum(np.diag(shape), 0))
        safe = np.where(lengths > 0, lengths, 1)
        variances, axes = np.linalg.eigh(shape / np.outer(safe, safe))
        # The symmetric root does not depend on which axes the solver picks.
        root = lengths[:, None] * (axes * np.sqrt(np.maximum(variances, 0)) @ axes.T)
        entries = self.normal(shape.shape)
        return np.asarray(root @ ((entries + entries.T) * size / math.sqrt(2)) @ root.T)


def blur(size: int) -> float:
    """The relative noise in each entry of a matrix. It keeps the matrix positive definite."""
    return min(0.04, 0.2 / math.sqrt(size))


def persons(earlier: int) -> float:
    """Noise in units of one person's spread, after so many earlier results on the same people.

    It grows so that all the results together, however many, give a precision under 6.
    """
    return 1 + earlier / 5
