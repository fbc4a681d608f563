"""The least noise that hides whether each row is part of some sums. No I/O.

A row f is hidden while f'M⁻¹f is under a limit, where M is the variance that the sums have anyway:
that of their noise, and that of the other rows, about which a viewer is in the same doubt. At 10,
the sums explain 0.83 of the variance of a yes or no, to someone who knows all of f.

Each array has a row for each sum. A variance is held as a root: noise is the root times Gaussians.
"""

import numpy as np
import scipy

from hushfit.protocols.statistics.table import Numbers

_RIDGE = 1e-6  # of a sum's largest entry
_LEVERAGES = 0.2, 0.45
_ROUNDS = 30


def whitened(rows: Numbers, others: Numbers, noise: Numbers) -> tuple[Numbers, Numbers]:
    """L⁻¹·rows, and the lower triangle L whose square is M.

    A few far rows do not cover each other, since their sum can be taken apart. So each of the
    `others` counts only up to a leverage that is usual among them.
    """
    others = others[:, others.any(axis=0)]
    largest = abs(np.hstack([rows, others, noise])).max(axis=1)
    noise = _root(noise, np.diag(_RIDGE * np.where(largest > 0, largest, 1)))
    most = 0.0
    for _ in range(2 * _ROUNDS * bool(others.size)):
        leverages = np.sum(_solved(_root(noise, others), others) ** 2, axis=0)
        most = most or float(np.clip(3 * leverages.mean(), *_LEVERAGES))
        if leverages.max() < 1.1 * most:
            break
        odds = leverages / np.maximum(1 - leverages, 1e-9)
        others = others * np.sqrt(most / (1 - most) / np.maximum(odds, most / (1 - most)))
    root = _root(noise, others * np.sqrt(1 - most))  # a row is no cover for itself
    return _solved(root, rows), root


def shield(rows: Numbers, others: Numbers, noise: Numbers, limit: float, given: int = 0) -> Numbers:
    """The noise that is lacking. The first sums may be `given`: they are open, and can get none."""
    seen, root = whitened(rows, others, noise)
    room = np.maximum(limit - np.sum(seen[:given] ** 2, axis=0), limit / 4)
    exposed = seen[given:] / np.sqrt(room)
    exposed = exposed[:, np.sum(exposed**2, axis=0) > 1]
    found = np.zeros((len(rows), min(exposed.shape)))
    if exposed.size:
        found[given:] = root[given:, given:] @ _root(exposed * np.sqrt(_weights(exposed)))
    return found


def _weights(rows: Numbers) -> Numbers:
    """Of the smallest ellipsoid that holds these rows and the unit ball (Titterington 1976)."""
    weights, ball = np.ones(rows.shape[1]), np.eye(len(rows))
    for _ in range(_ROUNDS):
        reach = np.sum(_solved(_root(ball, rows * np.sqrt(weights)), rows) ** 2, axis=0)
        weights *= reach
    return np.asarray(weights * max(1, reach.max()))


def _root(*parts: Numbers) -> Numbers:
    return np.asarray(np.linalg.qr(np.hstack(parts).T, mode="r")).T


def _solved(root: Numbers, rows: Numbers) -> Numbers:
    return np.asarray(scipy.linalg.solve_triangular(root, rows, lower=True, check_finite=False))
