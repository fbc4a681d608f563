"""The residual graph of Wallrabenstein and Clifton (2011), in the clear, and how to read it."""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

Verdict = Literal["below", "consistent", "above"]

# Of C(G), for independent normal residuals. The deviation is divided by the root of n.
REFERENCE_MEAN = 0.4308
REFERENCE_DEVIATION = 0.59
LEVEL = 0.01
# Of N - N', over N + N'. Simulation gives 0.4 to 0.7 for errors of any shape, before any noise.
SHUFFLE_VARIANCE = 0.75

_NEAR = 6  # under this distance, it is quicker to test every pair than to choose rows


def standardise(residuals: ArrayLike) -> NDArray[np.float64]:
    """Residuals over sqrt(SSE / (n - 1)). They are not centred."""
    r = np.asarray(residuals, np.float64)
    if not r.any():
        return r
    r = np.ldexp(r, -math.frexp(np.abs(r).max())[1])  # so that the squares cannot overflow
    return r / math.sqrt(r @ r / (len(r) - 1))


def drawn_edges(residuals: ArrayLike) -> list[tuple[int, int]]:
    """As in section 4.2: pairs whose circles, of radius |z| round the points (i, z), overlap."""
    z = standardise(residuals)
    edges: list[tuple[int, int]] = []
    for i in range(len(z)):
        j = np.arange(i + 1, len(z))
        overlap = np.hypot(j - i, z[j] - z[i]) < abs(z[i]) + abs(z[j])
        edges += [(i, int(other)) for other in j[overlap]]
    return edges


def count_edges(residuals: ArrayLike) -> int:
    """The same count in linear time, from the equivalent test (j - i)² < 4·z_i·z_j."""
    return count_standardised_edges(standardise(residuals))


def count_standardised_edges(z: NDArray[np.float64]) -> int:
    """An edge at distance d has an end with |z| > d / 2, so few rows need to look far."""
    edges = sum(int(np.count_nonzero(z[:-d] * z[d:] > d**2 / 4)) for d in range(1, _NEAR))
    size = np.abs(z)
    rows = np.flatnonzero(size > _NEAR / 2)
    for distance in range(_NEAR, len(z)):
        rows = rows[size[rows] > distance / 2]
        if not len(rows):
            break
        ahead, behind = rows[rows + distance < len(z)], rows[rows >= distance]
        behind = behind[size[behind - distance] <= distance / 2]  # or it counts this edge itself
        for ends, others in (ahead, ahead + distance), (behind, behind - distance):
            edges += int(np.count_nonzero(4 * z[ends] * z[others] > distance**2))
    return edges


def judge(edges: int, n: int, noise: float = 0) -> tuple[float, Verdict]:
    """The two-sided p-value against independent normal residuals, and the verdict at 1%.

    `noise` is any that was added to the count, in standard errors.
    """
    deviations = (edges / n - REFERENCE_MEAN) * math.sqrt(n) / REFERENCE_DEVIATION
    p_value = math.erfc(abs(deviations) / math.sqrt(2 + 2 * noise**2))
    if p_value >= LEVEL:
        return p_value, "consistent"
    return p_value, "above" if deviations > 0 else "below"


def structure_p_value(edges: int, shuffled_edges: int) -> float:
    """Two-sided, for the count in the true order against the count in a random order."""
    variance = SHUFFLE_VARIANCE * max(1, edges + shuffled_edges)
    return math.erfc(abs(edges - shuffled_edges) / math.sqrt(2 * variance))
