"""Scoring how eligible each row looks, by a regression of use on its holder's features.

A row's own part is taken out of its score. Otherwise an unused row would score low for that alone.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hushfit.protocols.columns.features import features_of
from hushfit.protocols.columns.seating import Column, Integers, Seating
from hushfit.protocols.shares import Shared, stack
from hushfit.protocols.statistics.table import Numbers

FEWEST_FEATURES, MOST_FEATURES, FEATURES_A_COLUMN = 32, 512, 48
ROOM = 25_000
"""For features, times the root of a table's length. Each costs a product with every row."""
STEPS = 8
"""Of a feature, in one of its deviations."""
RATE_BITS = 8
UNIT = 2**9
"""A score is about a row's chance of use, less the rate, times a scale that is just under this."""
SHRINKAGE = 0.75
"""Deviations that are taken off each coefficient, or idle columns would drown the rest."""
ROOTS = np.unique(np.rint(2 ** np.arange(0, 12, 0.25)))
"""A count's root is rounded down to one of these."""


class Learner(NamedTuple):
    """A table's holder's."""

    features: Integers
    """By feature and place, with 0 where there is no row."""
    shrinkages: Numbers
    """By feature, for a sum over one row."""

    @classmethod
    def of(cls, columns: Sequence[Column], seating: Seating, named: int) -> "Learner":
        """The partner learns how many features there are, so that turns on no value."""
        rows, room = len(seating.rows), max(ROOM // math.isqrt(seating.length), FEWEST_FEATURES)
        width = min(room, FEATURES_A_COLUMN * (named + 1), MOST_FEATURES)
        own = np.rint(features_of(columns, width) * (STEPS * rows**0.5)).astype(np.intp)
        own = np.pad(own, [(0, width - len(own)), (0, 0)])
        deviations = np.sqrt(np.einsum("ij,ij->i", own, own) / rows)
        return cls(seating.laid(own), np.rint(SHRINKAGE * deviations * STEPS) / STEPS)


def dropped_bits(places: int) -> int:
    return (STEPS**2 * places // UNIT).bit_length()


async def scores_of(
    holder: int, own: Learner | None, width: int, partners: Shared, rows: Shared, counts: Shared
) -> Shared:
    """Fitted to these rows, given how many are used and unused. Any other place gets -UNIT."""
    me, places = partners.me, len(partners)
    # A hat matrix lengthens no vector. The rest is room for the features' rounding.
    top_feature, top_sum = STEPS * math.sqrt(places) + 1, 2 * STEPS * places
    top_score = 2 * STEPS**2 * (places + 16) ** 1.5

    def private(values: ArrayLike | None, bound: float, *shape: int, point: int = 0) -> Shared:
        return Shared.input(me, holder, values, shape, bound=bound, point=point)

    rate, root = await _rate_and_root(counts)
    residuals = await rows.select(partners - rate)
    features = await me.compute(private, own and own.features, top_feature, width, places)
    sums = await (await features.dot(residuals, bound=top_sum, point=0)).widen(4)
    idle = await private(own and own.shrinkages, STEPS, width, point=3).times(root, point=0)
    surplus = await stack([sums, -sums]).plus(-idle)
    is_kept = await (surplus > 0)
    above, below = await is_kept.select(surplus)
    fitted = await (await above.plus(-below)).within(top_sum).dot(features, bound=top_score)

    squares = await me.compute(
        lambda: private(own and own.features**2, top_feature**2, width, places)
    )
    leverages = await is_kept.sum(0).within(1).dot(squares, bound=2 * (top_feature + 16) ** 2)
    usual = await leverages.times(rate, point=0)
    scores = await fitted.plus(await usual.plus(-await partners.select(leverages)))
    scores = await scores.scaled(-dropped_bits(places)).floor(0)
    return await rows.select(await scores.clip(-UNIT, UNIT), -UNIT)


async def _rate_and_root(counts: Shared) -> tuple[Shared, Shared]:
    """The share that is used, and the root of the fewer of the used and the unused."""
    middles = (np.arange(2**RATE_BITS) + 0.5) / 2**RATE_BITS
    at_middles = await counts.widen(2 ** (RATE_BITS + 3)) @ np.array([1 - middles, -middles])
    is_past, has_enough = await (at_middles >= 0), await (counts[:, None] >= ROOTS**2)
    root = await has_enough[0].select(has_enough[1]) @ np.diff(ROOTS, prepend=0)
    return is_past.sum().scaled(-RATE_BITS), root.within(ROOTS[-1])
