"""Least squares from pooled sums, with the smoothness chosen by REML or GCV.

The criteria and their derivatives follow Wood (2017), Generalized Additive Models, chapter 6.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from hushfit.actors.errors import Refusal
from hushfit.protocols.statistics.penalties import Penalties
from hushfit.protocols.statistics.table import Numbers

Smoothing = Literal["reml", "gcv"]

_ROUNDING = 1e-14  # of a Gram matrix's entries, relative to its diagonal
_SETTLED = 1e-10  # the least share of an unseen direction that a penalty must bear on
_LOG_PENALTY_LIMIT = 20.0


def orthonormaliser(gram: Numbers, floor: float = 0.0) -> tuple[Numbers, list[int]]:
    """An upper triangular T with T'GT = I, and the columns collinear with earlier ones (0 in T).

    `floor` is the diagonal entry below which G's rounding error stops shrinking. This avoids BLAS,
    so that parties on different processors get the same bits.
    """
    transform, collinear = _eliminate(gram, floor)
    transform[:, collinear] = 0
    return transform, collinear


def _eliminate(gram: Numbers, floor: float) -> tuple[Numbers, list[int]]:
    """As `orthonormaliser`, but a collinear column's place holds the combination that vanishes."""
    remainder, transform = gram.copy(), np.eye(len(gram))
    sizes = np.maximum(np.diag(gram), floor)
    collinear = []
    for j in range(len(gram)):
        pivot, size = remainder[j, j], (transform[:, j] ** 2 * sizes).sum()
        if pivot <= _ROUNDING * size:
            collinear.append(j)
            transform[:, j] /= np.sqrt(size) or 1
            continue
        shares = remainder[j, j + 1 :] / pivot
        transform[: j + 1, j + 1 :] -= transform[: j + 1, j, None] * shares
        remainder[j + 1 :, j + 1 :] -= remainder[j, j + 1 :, None] * shares
        transform[:, j] /= np.sqrt(pivot)
    return transform, collinear


def whitener(
    gram: Numbers, penalties: Penalties, floor: float = 0.0
) -> tuple[Numbers, Numbers, list[int]]:
    """T and `seen` with T'GT = diag(seen), and the collinear columns that no penalty settles."""
    transform, collinear = _eliminate(gram, floor)
    seen = np.ones(len(gram))
    seen[collinear] = 0
    if not collinear or not penalties:
        return transform, seen, collinear
    unseen = transform[:, collinear] / np.linalg.norm(transform[:, collinear], axis=0)
    penalised = np.linalg.qr(penalties.directions.T)[0].T @ unseen
    _, unsettled = _eliminate(penalised.T @ penalised, _SETTLED / _ROUNDING)
    return transform, seen, [collinear[index] for index in unsettled]


def collinearity(term: str) -> Refusal:
    remedy = "Remove it"
    if ":" in term:
        remedy += ", or if it has an empty cell, where no row has some pair of values, merge levels"
    elif term.startswith(("bs(", "truncated_power(")):
        remedy += ", or if its column has few values, use ns() or factor()"
    return Refusal(f"the term {term} is constant or collinear with earlier terms. {remedy}.")


@dataclass(frozen=True)
class Solution:
    coefficients: Numbers
    root: Numbers
    """root·root' is the inverse of the penalised Gram matrix: the covariance at scale 1."""
    influence: Numbers
    """That inverse times the Gram matrix. Its trace is the effective degrees of freedom."""
    log_penalties: Numbers
    roughness: float
    """The penalty that the coefficients incur."""


@dataclass(frozen=True)
class LeastSquares:
    """Minimise |y - Bβ|² plus the penalties, given B'B and B'y.

    B'B may be singular in directions that a penalty settles. It is best close to diag(0 or 1).
    """

    gram: Numbers
    moment: Numbers
    penalties: Penalties | None = None
    n: int = 0
    unexplained: float | None = None
    """The residual sum of squares without penalties. None says that the scale is known to be 1."""

    @cached_property
    def _small_problem(self) -> tuple[Numbers, Numbers]:
        """A square X and a vector z, with X'X = B'B and X'z = B'y."""
        sizes, axes = np.linalg.eigh(self.gram)
        seen = sizes > 1e-15 * sizes[-1]
        lengths = np.sqrt(np.where(seen, sizes, 1))
        return (seen * lengths * axes).T, seen * (self.moment @ axes) / lengths

    def at(self, log_penalties: Numbers) -> Solution:
        if not self.penalties:
            with suppress(np.linalg.LinAlgError):  # Cholesky is five times quicker, if it works
                root = np.linalg.inv(np.linalg.cholesky(self.gram).T)
                coefficients = root @ (self.moment @ root)
                return Solution(coefficients, root, np.eye(len(root)), log_penalties, 0.0)
        # QR of the stacked roots stays accurate when a penalty dwarfs the data.
        x, z = self._small_problem
        penalty = self.penalties.root(log_penalties) if self.penalties else x[:0]
        root = np.linalg.inv(np.linalg.qr(np.vstack([penalty, x]), mode="r"))
        data = x @ root
        coefficients = root @ (z @ data)
        roughness = float(np.sum((penalty @ coefficients) ** 2))
        return Solution(coefficients, root, root @ (data.T @ x), log_penalties, roughness)

    def excess(self, solution: Solution) -> float:
        """How much the penalties add to the residual sum of squares."""
        x, z = self._small_problem
        return float(np.sum((z - x @ solution.coefficients) ** 2))

    def solve(
        self, smoothing: Smoothing = "reml", start: Numbers | None = None, slope: float = 1e-6
    ) -> Solution:
        """Choose the penalties by Newton's method on their logs, until none has this slope."""
        if not self.penalties:
            return self.at(np.zeros(0))
        # At `balance`, a penalty halves its term's middle component.
        ridge = 1e-8 * self.gram.diagonal().max() * np.eye(len(self.gram))
        x, _ = self._small_problem
        whitened = self.penalties @ np.linalg.inv(np.linalg.cholesky(x.T @ x + ridge)).T
        balance = np.array([-2 * np.log(np.linalg.svdvals(root)).mean() for root in whitened])
        low, high = balance - 2 * _LOG_PENALTY_LIMIT, balance + _LOG_PENALTY_LIMIT
        if self.unexplained is not None and self.unexplained <= 0:  # exact, so penalise least
            return self.at(low)
        best = self.at(self._start(balance, smoothing) if start is None else start)
        value, gradient, hessian = self._criterion(best, smoothing)
        for _ in range(100):
            here = best.log_penalties
            free = (abs(gradient) > slope) & np.where(gradient > 0, here > low, here < high)
            if not free.any():
                break
            curvatures, axes = np.linalg.eigh(hessian[np.ix_(free, free)])
            step = np.zeros(len(here))
            step[free] = -axes @ (axes.T @ gradient[free] / np.maximum(abs(curvatures), 1e-9))
            step *= min(1, 4 / abs(step).max())
            for _ in range(12):
                trial = self.at(np.clip(here + step, low, high))
                outcome = self._criterion(trial, smoothing)
                if outcome[0] < value:
                    break
                step /= 2
            else:
                break
            best, (value, gradient, hessian) = trial, outcome
        return best

    def _start(self, balance: Numbers, smoothing: Smoothing) -> Numbers:
        def value(logs: Numbers) -> float:
            return self._criterion(self.at(logs), smoothing)[0]

        start = min((balance + shift for shift in range(-6, 13, 3)), key=value)
        # A straight line is a local minimum for a wave too, so each curve is tried alone.
        for own in np.eye(len(start), dtype=bool) if start[0] > balance[0] + 4 else ():
            start = min(
                (np.where(own, at, start) for at in (start, balance, balance + 3)), key=value
            )
        return start

    def _criterion(self, fit: Solution, smoothing: Smoothing) -> tuple[float, Numbers, Numbers]:
        """The value, gradient and Hessian, on the scale of a deviance.

        In coordinates where the penalised Gram matrix is I, the coefficients are b, and penalty j
        is P_j = A'·diag(shares[j])·A.
        """
        assert self.penalties
        x, z = self._small_problem
        shares = np.exp(fit.log_penalties)[:, None] * self.penalties.weights
        strengths = shares.sum(axis=0)
        shares /= strengths
        a, b = self.penalties.root(fit.log_penalties) @ fit.root, z @ x @ fit.root
        pb, overlaps = shares * (a @ b) @ a, a @ a.T
        misfit = self.excess(fit)
        if smoothing == "reml":
            count = self.n - len(b) + len(a)
            loss = self._loss(
                misfit + fit.roughness, pb @ b, np.diag(pb @ b) - 2 * pb @ pb.T, count
            )
            # log|B'B + S| - log|S|₊
            size = -2 * np.log(abs(np.diag(fit.root))).sum() - np.log(strengths).sum()
            slope = shares @ (np.diag(overlaps) - 1)
            bend = np.diag(slope) - shares @ (overlaps**2 - np.eye(len(a))) @ shares.T
            return loss[0] + size, loss[1] + slope, loss[2] + bend

        total = a.T @ a
        data = np.eye(len(b)) - total
        slope, cross = 2 * pb @ (total @ b), shares * (a @ total @ b) @ a @ pb.T
        bend = 2 * (pb @ data @ pb.T - cross - cross.T) + np.diag(slope)
        loss = self._loss(misfit, slope, bend, self.n)
        in_data = a @ data @ a.T
        edf, edf_slope = float(np.trace(data)), -shares @ np.diag(in_data)
        edf_bend = 2 * shares @ (overlaps * in_data) @ shares.T + np.diag(edf_slope)
        if self.unexplained is None:  # with a known scale, GCV's counterpart is UBRE
            return loss[0] + 2 * edf, loss[1] + 2 * edf_slope, loss[2] + 2 * edf_bend
        spare = max(self.n - edf, 1e-9)
        price = 2 * self.n / spare
        return (
            loss[0] - 2 * self.n * np.log(spare / self.n),
            loss[1] + price * edf_slope,
            loss[2] + price * (edf_bend + np.outer(edf_slope, edf_slope) / spare),
        )

    def _loss(
        self, excess: float, slope: Numbers, bend: Numbers, count: float
    ) -> tuple[float, Numbers, Numbers]:
        """A sum of squares as a deviance, with the scale profiled out if it is unknown."""
        if self.unexplained is None:
            return excess, slope, bend
        total = self.unexplained + excess
        return (
            count * float(np.log1p(excess / self.unexplained)),
            count * slope / total,
            count * (bend - np.outer(slope, slope) / total) / total,
        )
