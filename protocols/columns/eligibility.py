"""Scoring how eligible each row looks, by a regression of use on its holder's features.

A row's own part is taken out of its score. Otherwise an unused row would score low for that alone.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hushfit.protocols.columns.features import features_of
from hushfit.protocols.columns.splits import PADDING
from hushfit.protocols.shares import Shared, stack
from hushfit.protocols.statistics.table import Numbers

FEWEST_FEATURES, MOST_FEATURES, MOST_CELLS = 32, 512, 2**23
"""A cell is a feature times a row."""
STEPS = 8
"""Of a feature, in one of its deviations."""
RATE_BITS, UNIT = 8, 2**9
"""A score is about a row's chance of use less the rate, in units of which 1 has up to so many."""
SHRINKAGE = 0.75
"""Deviations that are taken off each coefficient, or idle columns would drown the rest."""
ROOTS = np.unique(np.rint(2 ** np.arange(0, 12, 0.25)))
"""A count's root is rounded down to one of these."""

Integers = NDArray[np.intp]


class Learner(NamedTuple):
    """A table's holder's."""

    features: Integers
    """By feature and place, with 0 where there is no row."""
    shrinkages: Numbers
    """By feature, for a sum over one row."""

    @classmethod
    def of(cls, columns: Sequence[Numbers], are_text: Sequence[bool], rows: Integers) -> "Learner":
        """`rows` has the row at each place, or -1. The columns leave out the latter places."""
        [present], places = np.nonzero(rows >= 0), len(rows)
        # The slots are in a new order each time, and a repeat must round in the same way.
        order, count = np.argsort(rows[present]), len(present)
        room = min(max(MOST_CELLS // places, FEWEST_FEATURES), MOST_FEATURES) // PADDING * PADDING
        own = features_of([each[order] for each in columns], are_text, room) * STEPS * count**0.5
        features = np.zeros((len(own) + -len(own) % PADDING, places), np.intp)
        features[: len(own), present[order]] = np.rint(own)
        deviations = np.sqrt(np.einsum("ij,ij->i", features, features) / count)
        return cls(features, np.rint(SHRINKAGE * deviations * STEPS) / STEPS)


def dropped_bits(places: int) -> int:
    return (STEPS**2 * places // UNIT).bit_length()


async def scores_of(
    holder: int, own: Learner | None, width: int, partners: Shared, rows: Shared, counts: Shared
) -> Shared:
    """Fitted to these rows, given how many are used and unused. Any other place gets -UNIT."""
    me, places = partners.me, len(partners)
    # A hat matrix lengthens no vector. The rest is room for the features' rounding.
    longest, largest = STEPS * math.sqrt(places) + 1, 2 * STEPS * places
    farthest = 2 * STEPS**2 * (places + 16) ** 1.5

    def private(values: ArrayLike | None, bound: float, *shape: int, point: int = 0) -> Shared:
        return Shared.input(me, holder, values, shape, bound=bound, point=point)

    rate, root = await _rate_and_root(counts)
    residuals = await rows.select(partners - rate)
    features = await me.compute(private, own and own.features, longest, width, places)
    sums = await (await features.dot(residuals, bound=largest, point=0)).widen(4)
    idle = await private(own and own.shrinkages, STEPS, width, point=3).times(root, point=0)
    surplus = await stack([sums, -sums]).plus(-idle)
    is_kept = await (surplus > 0)
    above, below = await is_kept.select(surplus)
    fitted = await (await above.plus(-below)).within(largest).dot(features, bound=farthest)

    squares = await me.compute(lambda: private(own and own.features**2, longest**2, width, places))
    leverages = await is_kept.sum(0).within(1).dot(squares, bound=2 * (longest + 16) ** 2)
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
