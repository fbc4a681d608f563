"""Scoring how eligible each row looks, by a regression of use on its holder's features.

Only the columns that show some link to use take part, or a wide table's others would drown them.
A row's own part is taken out of its score. Otherwise an unused row would score low for that alone.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hushfit.protocols.columns.boxes import at_least
from hushfit.protocols.columns.features import features_of
from hushfit.protocols.columns.seating import Column, Integers, Seating
from hushfit.protocols.disclosure.exposure import Flags
from hushfit.protocols.shares import Shared, stack
from hushfit.protocols.statistics.table import Numbers

FEWEST_FEATURES, MOST_FEATURES, FEATURES_A_COLUMN = 32, 2048, 48
ROOMS = 2_500_000, 25_000
"""For features times a table's length, or times its root. Each costs products with every row."""
GATES = 128
"""Each lets in one column, or several if a table has more."""
STEPS = 8
"""Of a feature, in one of its deviations."""
RATE_BITS, BAR_POINT = 8, 6
UNIT = 2**9
"""A score is about a row's chance of use, less the rate, times a scale that is just under this."""
SHRINKAGE = 0.5
"""Deviations that are taken off each coefficient."""
BY_CHANCE, IN_A_PRODUCT = 2, 3.5
"""Deviations of a coefficient past these are evidence for its columns. One more opens a gate."""
MANY_SLOPES = 8
"""If so many pass chance, all the slopes take part, since a total of many items shows in each."""
ROOTS = np.unique(np.rint(STEPS * 2 ** np.arange(0, 10, 1 / 12)))
"""The residuals' length, times `STEPS`, is rounded down to one of these."""


class Learner(NamedTuple):
    """A table's holder's."""

    features: Integers
    """By feature and place, with 0 where there is no row."""
    bars: Numbers
    """The shrinkages, and where evidence begins. By feature, for residuals of length 1."""
    gates: Flags
    """By feature and gate, whether it needs that one open."""
    is_slope: Flags

    @classmethod
    def of(cls, columns: Sequence[Column], seating: Seating, named: int, n: int) -> "Learner":
        """The partner learns how many features there are, so that turns on no value."""
        rows, length = len(seating.rows), seating.length
        room = max(ROOMS[0] // length, ROOMS[1] // math.isqrt(length), FEWEST_FEATURES)
        width = min(room, FEATURES_A_COLUMN * (named + 1), MOST_FEATURES)
        values, sources, is_slope = features_of(columns, width, n / rows)
        padding = [(0, width - len(values)), (0, 0)]
        own = np.pad(np.rint(values * (STEPS * rows**0.5)).astype(np.intp), padding)
        first, last = np.pad(sources, padding).T
        deviations = np.sqrt(np.einsum("ij,ij->i", own, own) / rows)
        chances = np.where(first == last, BY_CHANCE, IN_A_PRODUCT)
        bars = np.array([SHRINKAGE * deviations, chances * deviations]) / STEPS
        one_hot = np.eye(GATES, dtype=np.bool_)
        gates = one_hot[first % GATES] | one_hot[last % GATES]
        bars = np.rint(bars * 2**BAR_POINT) / 2**BAR_POINT
        return cls(seating.laid(own), bars, gates, np.pad(is_slope, padding[0]))


def dropped_bits(places: int) -> int:
    return (STEPS**2 * places // UNIT).bit_length()


async def scores_of(
    holder: int, own: Learner | None, width: int, partners: Shared, rows: Shared, counts: Shared
) -> Shared:
    """Fitted to these rows, given how many are used and unused. Any other place gets -UNIT."""
    me, places = partners.me, len(partners)
    # Whitening leaves no feature longer than 1. The rest is room for their rounding.
    top_feature, top_sum = STEPS * math.sqrt(places) + 1, 2 * STEPS * places

    def private(values: ArrayLike | None, bound: float, *shape: int, point: int = 0) -> Shared:
        return Shared.input(me, holder, values, shape, bound=bound, point=point)

    rate, root = await _rate_and_root(counts)
    residuals = await rows.select(partners - rate)
    features = await me.compute(private, own and own.features, top_feature, width, places)
    sums = await (await features.dot(residuals, bound=top_sum, point=0)).widen(4)
    bars = private(own and own.bars, 2 * IN_A_PRODUCT, 2, width, point=BAR_POINT)
    gates = private(own and own.gates, 1, width, GATES)
    is_slope = private(own and own.is_slope, 1, width)
    coefficients, is_kept = await _shrunk(
        sums, await bars.times(root, point=0), root, gates, is_slope
    )
    fitted = await coefficients.within(top_sum).dot(features)

    squares = await me.compute(
        lambda: private(own and own.features**2, top_feature**2, width, places)
    )
    leverages = await is_kept.dot(squares)
    usual = await leverages.times(rate, point=0)
    scores = await fitted.plus(await usual.plus(-await partners.select(leverages)))
    scores = await scores.scaled(-dropped_bits(places)).floor(0)
    return await rows.select(await scores.clip(-UNIT, UNIT), -UNIT)


async def _shrunk(
    sums: Shared, bars: Shared, root: Shared, gates: Shared, is_slope: Shared
) -> tuple[Shared, Shared]:
    """The coefficients, and which are not 0."""
    surplus = await stack([sums, -sums]).plus(-bars[:, None])
    is_over = await (surplus > 0)
    (above, below), past_chance = await is_over.select(surplus)
    is_shut = await at_least(root, await (await past_chance.total(0)).dot(gates))
    are_many = await (await is_over[1].sum(0).dot(is_slope) >= MANY_SLOPES)
    is_let_in = await (await gates.dot(is_shut, bound=2) <= await are_many.select(is_slope))
    coefficients = await is_let_in.select(await above.plus(-below))
    return coefficients, await is_let_in.select(is_over[0].sum(0).within(1))


async def _rate_and_root(counts: Shared) -> tuple[Shared, Shared]:
    """The share that is used, and the length of the residuals about that."""
    middles = (np.arange(2**RATE_BITS) + 0.5) / 2**RATE_BITS
    at_middles = await counts.widen(2 ** (RATE_BITS + 3)) @ np.array([1 - middles, -middles])
    is_past = await (at_middles >= 0)
    squares = await (await counts[0].times(counts[1])).times(STEPS**2)
    is_longer = await at_least(squares, await (await counts.total()).times(ROOTS**2))
    root = is_longer @ np.diff(ROOTS, prepend=0)
    return is_past.sum().scaled(-RATE_BITS), root.within(ROOTS[-1])
