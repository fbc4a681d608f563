"""The least noise that hides whether each row is part of some sums. No I/O.

A row f is hidden while f'M⁻¹f is under a limit, where M is the variance that the sums have anyway:
that of their noise, and that of the other rows, about which a viewer is in the same doubt. At 10,
the sums explain 0.83 of the variance of a yes or no, to someone who knows all of f.

Each array has a row for each sum. A variance is held as a root: noise is the root times Gaussians.
"""

import numpy as np
import scipy

from hushfit.protocols.statistics.table import Numbers

_RIDGE = 1e-11  # of each sum's variance, which is enough for Cholesky
_LEVERAGES = 0.2, 0.45
_ROUNDS = 30
_SETTLED = 0.01


def exposures(rows: Numbers, others: Numbers, noise: Numbers) -> Numbers:
    """f'M⁻¹f for each row."""
    return _lengths(_solved(_cover(rows, others, noise), rows))


def shield(rows: Numbers, others: Numbers, noise: Numbers, limit: float, given: int = 0) -> Numbers:
    """The noise that is lacking. The first sums may be `given`: they are open, and can get none."""
    seen = _solved(root := _cover(rows, others, noise), rows)
    room = np.maximum(limit - _lengths(seen[:given]), limit / 4)
    is_exposed = _lengths(seen[given:]) > room
    exposed = seen[given:, is_exposed] / np.sqrt(room[is_exposed])
    found = np.zeros((len(rows), min(exposed.shape)))
    if exposed.size:
        lacking = _triangle((exposed * np.sqrt(_weights(exposed))).T).T
        found[given:] = root[given:, given:] @ lacking
    return found


def _cover(rows: Numbers, others: Numbers, noise: Numbers) -> Numbers:
    """The lower triangle whose square is M.

    A few far rows do not cover each other, since their sum can be taken apart. So each of the
    `others` counts only up to a leverage that is usual among them.
    """
    if not (is_used := others.any(axis=0)).all():
        others = others[:, is_used]
    largest = np.maximum(rows.max(axis=1, initial=0), -rows.min(axis=1, initial=0))
    floor = noise @ noise.T + np.diag(_RIDGE * np.where(largest > 0, largest, 1) ** 2)
    cover, most = others @ others.T, 0.0
    for _ in range(_ROUNDS * bool(others.size)):
        leverages = _lengths(_solved(_root(floor + cover), others))
        most = most or float(np.clip(3 * leverages.mean(), *_LEVERAGES))
        if leverages.max() < 1.1 * most:
            break
        # The rows near the top settle among themselves, which is far cheaper than among all.
        is_high = leverages > most / 2
        high, low = others[:, is_high], others[:, ~is_high]
        cover = low @ low.T
        high = high * _shrinkage(_solved(_root(floor + cover), high), most)
        others, cover = np.hstack([low, high]), cover + high @ high.T
    return _root(floor + cover * (1 - most))  # a row is no cover for itself


def _shrinkage(rows: Numbers, most: float) -> Numbers:
    """Factors that bring these rows' leverages down to the most, beside the unit ball."""
    rows, weights = _in_their_span(rows), np.ones(rows.shape[1])
    for _ in range(2 * _ROUNDS):
        leverages = weights * _reach(rows, weights)
        if leverages.max() < 1.05 * most:
            break
        odds = leverages / np.maximum(1 - leverages, 1e-9)
        weights *= most / (1 - most) / np.maximum(odds, most / (1 - most))
    return np.sqrt(weights)


def _weights(rows: Numbers) -> Numbers:
    """Of the smallest ellipsoid that holds these rows and the unit ball (Titterington 1976)."""
    rows, weights = _in_their_span(rows), np.ones(rows.shape[1])
    for _ in range(_ROUNDS):
        weights *= (reach := _reach(rows, weights))
        if weights @ abs(reach - 1) < _SETTLED * weights.sum() and reach.max() < 1 + _SETTLED:
            break
    return np.asarray(weights * max(1, reach.max()))


def _reach(rows: Numbers, weights: Numbers) -> Numbers:
    weighted = rows * np.sqrt(weights)
    return _lengths(_solved(_root(np.eye(len(rows)) + weighted @ weighted.T), rows))


def _in_their_span(rows: Numbers) -> Numbers:
    """A few rows need only as many coordinates."""
    return _triangle(rows) if rows.shape[1] < len(rows) else rows


def _triangle(matrix: Numbers) -> Numbers:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def _root(variance: Numbers) -> Numbers:
    return np.asarray(np.linalg.cholesky(variance + np.diag(_RIDGE * variance.diagonal())))


def _solved(root: Numbers, rows: Numbers) -> Numbers:
    """From the right, as the transposes lie in memory the way that BLAS wants them."""
    return np.asarray(scipy.linalg.blas.dtrsm(1.0, root.T, rows.T, side=1)).T


def _lengths(rows: Numbers) -> Numbers:
    """Squared."""
    return np.asarray(np.einsum("ij,ij->j", rows, rows))
