"""The inverse root of a Hessian, from that of the last one, by products alone.

If W'GW = I - E, the new root is W(I - E)^-½, which is a binomial series. It takes a few products
where Cholesky's steps take some for each column. The parties open about how small E is, since that
says how many terms they need.
"""

import math

import numpy as np

from hushfit.protocols.columns.releases import PROGRESS
from hushfit.protocols.shares import Shared

FEWEST_COLUMNS = 7  # below this, Cholesky's steps are as quick
GUESS_POINT, POINT = 16, 24
SIZES = np.array([0.02, 0.1, 0.25, 0.5, 0.8])
"""Bounds on E's largest eigenvalue. Past the last, the series is too slow."""
MOST_TERMS = 13


async def refined(gram: Shared, guess: Shared, error: float) -> Shared | None:
    """With about this relative error in any direction, or None if the guess is too poor."""
    if (size := len(gram)) < FEWEST_COLUMNS:
        return None
    guess = await guess.round(GUESS_POINT)
    whitened = await guess.T.dot(await (gram @ guess), point=POINT)
    gap = await (np.eye(size) - whitened).clip(-1, 1)  # one that is clipped is too large anyway
    square = await gap.gram()
    fourth_powers = await square.reshape(-1).gram(point=2 * POINT)
    if (passed := int(await (await (fourth_powers > SIZES**4)).sum().open(PROGRESS))) == len(SIZES):
        return None
    if (terms := math.log(4 * error) / math.log(SIZES[passed])) > MOST_TERMS:
        return None
    series = await _series(gap, square.within(1), max(1, math.ceil((terms - 1) / 2)))
    return await guess.dot(series, point=gram.point, bound=4 * guess.bound * size)


async def _series(gap: Shared, square: Shared, pairs: int) -> Shared:
    """Up to E^(2·pairs), by Horner's rule in E²."""
    weights = [math.comb(2 * power, power) / 4**power for power in range(2 * pairs + 1)]
    gap, square = await gap.widen(2**32), await square.widen(2**32)
    total: Shared = square * weights[-1]
    for pair in reversed(range(pairs)):
        total = total + gap * weights[2 * pair + 1] + weights[2 * pair] * np.eye(len(gap))
        total = await total.within(4).round(POINT)
        if pair:
            total = await total.dot(square, point=2 * POINT, bound=8)
    return total
