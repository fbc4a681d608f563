"""Cubic and natural cubic splines, in a basis that needs no minimum or maximum.

A spline is described by its values at the knots (Green and Silverman 1994, section 2.1), less the
value at the first, which the intercept carries. That is all of a natural spline. The full cubic
space, which R's `bs` and the truncated power basis also span, adds the curvature at the two outer
knots and a cubic in each tail.

To evaluate, each interval has a ramp u that climbs from 0 to 1 across it, and there a spline is a
cubic in u. So nothing cancels, however uneven the knots.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hushfit.protocols.statistics.table import Numbers


def interval_of(x: Numbers, knots: ArrayLike) -> NDArray[np.intp]:
    """How many of under 256 knots lie below each x. Comparing with all beats a binary search."""
    passed = x > np.reshape(knots, (-1, 1))
    return np.asarray(passed.sum(axis=0, dtype=np.uint8), np.intp)


class SplineBasis:
    """The splines on these knots, without the constant. A natural one's knots include its ends."""

    def __init__(
        self,
        knots: Sequence[float],
        natural: bool,
        centre: float,
        scale: float,
        limits: tuple[float, float] | None = None,
        anchors: Sequence[float] = (),
    ) -> None:
        self.limits = limits
        self.knots = np.array(knots or [centre], dtype=np.float64)
        gaps = np.diff(self.knots)
        tails = [min(gap, scale) / 2 for gap in gaps[[0, -1]]] if len(gaps) else [scale, scale]
        # Piece 0 is the left tail, which runs from the first knot down, and the last is the right.
        self._origins = np.concatenate([self.knots[:1], self.knots])
        self._widths = np.concatenate([tails[:1], gaps, tails[1:]])
        if len(gaps):
            pieces, self.roughness = self._pieces_on(self._widths / scale, natural)
        else:
            pieces = _pieces_about_one_knot(natural, has_knot=bool(knots))
            self.roughness = np.zeros((0, pieces.shape[-1]))
        for anchor in anchors:
            side = 0 if anchor < self.knots[0] else -1
            _anchor(pieces[:, side], (anchor - self.knots[side]) / self._widths[side], -2 - side)
        self._pieces = pieces
        self.size: int = pieces.shape[-1]
        climbed = np.cumsum(pieces[:, 1:-1].sum(axis=0), axis=0)
        starts = np.vstack([np.zeros((2, self.size)), climbed])
        self._cubics = np.concatenate([starts[None], pieces])

    def _pieces_on(self, widths: Numbers, natural: bool) -> tuple[Numbers, Numbers]:
        return _pieces(widths, natural)

    def __call__(self, x: Numbers) -> Numbers:
        """One row for each basis function, and one column for each x."""
        return self._evaluate(np.swapaxes(self._cubics, 1, 2).copy(), x)

    def combine(self, x: Numbers, weights: Numbers) -> Numbers:
        """`weights @ self(x)`, without the matrix."""
        return self._evaluate(self._cubics @ weights, x)

    def project(self, x: Numbers, values: Numbers) -> Numbers:
        """`self(x) @ values`, likewise."""
        piece, u = self._locate(x)
        terms = itertools.accumulate([values, u, u, u], np.multiply)
        sums = [np.bincount(piece, term, len(self._widths)) for term in terms]
        return np.asarray(np.ravel(sums) @ self._cubics.reshape(-1, self.size))

    def _evaluate(self, cubics: Numbers, x: Numbers) -> Numbers:
        """By Horner's rule, from weights by [power, ..., piece]."""
        piece, u = self._locate(x)
        values: Numbers = cubics[3].take(piece, axis=-1, mode="wrap")  # which skips a check
        for weights in cubics[2::-1]:
            values *= u
            values += weights.take(piece, axis=-1, mode="wrap")
        return values

    def _locate(self, x: Numbers) -> tuple[NDArray[np.intp], Numbers]:
        x = self._inside(x)
        piece = interval_of(x, self.knots)
        return piece, (x - self._origins.take(piece)) / self._widths.take(piece)

    def _inside(self, x: Numbers) -> Numbers:
        return np.clip(x, *self.limits) if self.limits else x

    def quadrature(self, order: int) -> tuple[Numbers, Numbers]:
        """Each function's derivative of this order at some points (rows), and their weights.

        A weighted sum of squares is then the exact integral between the outer knots.
        """
        nodes, weights = np.polynomial.legendre.leggauss(4)
        gaps = self._widths[1:-1, None]
        cubics = np.polynomial.polynomial.polyder(self._cubics[:, 1:-1], order) / gaps**order
        values = np.polynomial.polynomial.polyval((nodes + 1) / 2, cubics)
        return np.swapaxes(values, 1, 2).reshape(-1, self.size), (gaps * weights / 2).ravel()

    def in_truncated_powers(self) -> Numbers:
        """Each basis function (a column) in terms of 1, x, x², x³ and every (x - knot)³₊."""
        first, width = self.knots[0], self._widths[0]
        polynomial = np.zeros((4, self.size))
        for degree in (1, 2, 3):
            for power in range(degree + 1):
                binomial = math.comb(degree, power) * (-first) ** (degree - power)
                polynomial[power] += binomial * self._pieces[degree - 1, 0] / width**degree
        jumps = np.diff(self._pieces[2] / self._widths[:, None] ** 3, axis=0)
        return np.vstack([polynomial, jumps])[: self.size + 1]


class CyclicBasis(SplineBasis):
    """The cubic splines that repeat from the first knot to the last, without the constant."""

    def __init__(self, knots: Sequence[float], scale: float) -> None:
        super().__init__(knots, True, 0.0, scale)

    def _pieces_on(self, widths: Numbers, natural: bool) -> tuple[Numbers, Numbers]:
        h = widths[1:-1]
        here, after = np.eye(len(h)), np.roll(np.eye(len(h)), 1, axis=1)
        rises, link = (after - here)[:, 1:], h[:, None] * after / 6
        band = np.diag(h + np.roll(h, 1)) / 3 + link + link.T
        slopes = rises / h[:, None]
        curvature = np.linalg.solve(band, slopes - np.roll(slopes, 1, axis=0))
        pieces = _between_knots(rises, np.vstack([curvature, curvature[:1]]), h[:, None])
        return pieces, np.linalg.qr(np.linalg.cholesky(band).T @ curvature).R

    def _inside(self, x: Numbers) -> Numbers:
        start, end = self.knots[[0, -1]]
        return np.asarray(start + (x - start) % (end - start))


def _anchor(tail: Numbers, far: float, cubic: int) -> None:
    """Leave a far point to the tail's own cubic. There, all functions would be huge and alike."""
    tail[2] -= far ** np.array([-2.0, -1.0, 0.0]) @ tail
    tail[2, cubic] = far**-3


def _between_knots(rises: Numbers, curvature: Numbers, gaps: Numbers) -> Numbers:
    """Weights by [power, piece, function], from the values and curvatures. The tails are 0."""
    pieces = np.zeros((3, len(gaps) + 2, rises.shape[1]))
    pieces[1, 1:-1] = curvature[:-1] * gaps**2 / 2
    pieces[2, 1:-1] = np.diff(curvature, axis=0) * gaps**2 / 6
    pieces[0, 1:-1] = rises - pieces[1, 1:-1] - pieces[2, 1:-1]
    return pieces


def _pieces(widths: Numbers, natural: bool) -> tuple[Numbers, Numbers]:
    """Weights by [power, piece, function], and a matrix R such that |Rβ|² = ∫ f''²."""
    left, gaps, right = widths[0], widths[1:-1, None], widths[-1]
    count = len(gaps) + 1
    size = count - 1 if natural else count + 3
    rises = np.diff(np.eye(count, size, k=-1), axis=0)
    curvature = np.zeros((count, size))
    if not natural:
        curvature[0, -4], curvature[-1, -3] = 1 / gaps[0, 0] ** 2, 1 / gaps[-1, 0] ** 2
    # ∫ f''² is a quadratic form in the curvatures, and the same band makes the slopes meet.
    h = gaps[:, 0]
    band = np.diag(np.r_[h, 0] + np.r_[0, h]) / 3 + (np.diag(h, 1) + np.diag(h, -1)) / 6
    kinks = np.diff(rises / gaps, axis=0) - band[1:-1] @ curvature
    curvature[1:-1] = np.linalg.solve(band[1:-1, 1:-1], kinks)

    pieces = _between_knots(rises, curvature, gaps)
    pieces[0, 0] = pieces[0, 1] * left / h[0]
    pieces[0, -1] = np.array([1, 2, 3]) @ pieces[:, -2] * right / h[-1]
    pieces[1, 0], pieces[1, -1] = curvature[0] * left**2 / 2, curvature[-1] * right**2 / 2
    if not natural:
        pieces[2, 0, -2] = pieces[2, -1, -1] = 1
    return pieces, np.linalg.cholesky(band[1:-1, 1:-1]).T @ curvature[1:-1]


def _pieces_about_one_knot(natural: bool, has_knot: bool) -> Numbers:
    """A line, a cubic, or a cubic whose last coefficient changes at the knot."""
    size = 1 if natural else 3 + has_knot
    pieces = np.repeat(np.eye(3, size)[:, None, :], 2, axis=1)
    if size == 4:
        pieces[2, 1] = [0, 0, 0, 1]
    return pieces
