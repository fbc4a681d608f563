"""Scoring how eligible each row looks, by a regression of use on its holder's features.

Only the columns that show some link to use take part, or a wide table's others would drown them.
A row's own part is taken out of its score. Otherwise an unused row would score low for that alone.

No regression learns every formula. But it is far easier to see that use bends with the columns
than to learn how, so that is found too.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hushfit.protocols.columns.boxes import at_least
from hushfit.protocols.columns.features import features_of
from hushfit.protocols.columns.sampling import room_for
from hushfit.protocols.columns.seating import Column, Integers, Seating
from hushfit.protocols.disclosure.exposure import Flags
from hushfit.protocols.shares import Shared, stack
from hushfit.protocols.shares.tallies import tally
from hushfit.protocols.statistics.table import Numbers

FEATURES_A_COLUMN = 48
GATES = 128
"""Each lets in one column, or several if a table has more."""
STEPS = 8
"""Of a feature, in one of its deviations."""
RATE_BITS, LENGTH_BITS, LEVERAGE_BITS = 8, 4, 4
UNIT = 2**9
"""A score is about a row's chance of use, less the rate, times a scale that is just under this."""
MOST_LEVERAGE = 2**14 - 1
"""A row's parts are scaled down to add up to no more. That is a leverage of 2 or over."""
BY_CHANCE, IN_A_SLOPE, IN_A_PRODUCT = 3, 2, 3.5
"""Deviations of a coefficient past these are evidence for its columns. One more opens a gate."""
BENT, DISCOUNT = 2, 8
"""Use bends if the evidence in the bends, less the rest over the discount, passes the first."""
AMPLE_ROWS, AMPLE_FEATURES = 8, 2
"""With so many for the square of the columns, the regression can follow a bend, so none counts."""
MANY_SLOPES = 8
"""If so many pass chance, all the slopes take part, since a total of many items shows in each."""
ROOTS = np.unique(np.rint(STEPS * 2 ** np.arange(0, 10, 1 / 12)))
"""The residuals' length, times `STEPS`, is rounded down to one of these."""


class Learner(NamedTuple):
    """A table's holder's."""

    features: NDArray[np.int16]
    """By feature and place, with 0 where there is no row. Each has a deviation of `STEPS`."""
    lengths: Integers
    """Their weights in a score. Whitening shortens those that are rough, or much like others."""
    leverages: NDArray[np.int16]
    """By feature and place, a row's part in its own score."""
    bars: Numbers
    """By feature, where evidence begins."""
    gates: Flags
    """By feature and gate, whether it needs that one open."""
    is_slope: Flags
    bends: Integers
    """By feature, what its evidence counts towards a bend."""

    @classmethod
    def of(cls, columns: Sequence[Column], seating: Seating, named: int, rate: float) -> "Learner":
        """The partner learns how many features there are, so that turns on no value."""
        rows, length = len(seating.rows), seating.length
        width = min(room_for(length), FEATURES_A_COLUMN * (named + 1))
        found = features_of(columns, width, rate)
        values, sources, is_slope, is_bend = (_padded(each, width) for each in found)
        first, last = sources.T
        norms = np.sqrt(np.einsum("ij,ij->i", values, values))
        lengths = np.rint(norms * 2**LENGTH_BITS)
        steps = STEPS * rows**0.5 / np.where(lengths, norms, np.inf)
        own = np.rint(values * steps[:, None])
        unit = 2.0 ** (LEVERAGE_BITS - LENGTH_BITS - dropped_bits(length))
        is_ample = named**2 <= min(rows / AMPLE_ROWS, width / AMPLE_FEATURES)
        # Use often comes and goes along the rows or the IDs, and the regression can follow that.
        may_mislead = (last < named) & (not is_ample)
        parts = np.rint(own**2 * (unit * lengths[:, None]))
        parts *= MOST_LEVERAGE / parts.sum(axis=0).clip(MOST_LEVERAGE)
        one_hot = np.eye(GATES, dtype=np.bool_)
        return cls(
            seating.laid(own.astype(np.int16)),
            lengths.astype(np.intp),
            seating.laid(parts.astype(np.int16)),
            np.select([is_slope, first != last], [IN_A_SLOPE, IN_A_PRODUCT], BY_CHANCE),
            one_hot[first % GATES] | one_hot[last % GATES],
            is_slope,
            np.where(is_bend, DISCOUNT, -1) * may_mislead,
        )


def _padded(values: NDArray[Any], length: int) -> NDArray[Any]:
    return np.pad(values, [(0, length - len(values))] + [(0, 0)] * (values.ndim - 1))


def dropped_bits(places: int) -> int:
    return (STEPS**2 * places // UNIT).bit_length()


async def scores_of(
    holder: int, own: Learner | None, width: int, partners: Shared, rows: Shared, counts: Shared
) -> tuple[Shared, Shared]:
    """Fitted to these rows, given how many are used and unused. Any other place gets -UNIT.

    Also whether use bends.
    """
    me, places, dropped = partners.me, len(partners), dropped_bits(len(partners))
    # These leave room for the features' rounding.
    top_feature, top_sum = STEPS * math.sqrt(places) + 1, 2 * STEPS * places

    def private(values: ArrayLike | None, bound: float, *shape: int, point: int = 0) -> Shared:
        return Shared.input(me, holder, values, (width, *shape), bound=bound, point=point)

    rate, root = await _rate_and_root(counts)
    residuals = await rows.select(partners - rate)
    features = await me.compute(private, own and own.features, top_feature, places)
    sums = await (await features.dot(residuals, bound=top_sum, point=0)).widen(4)
    bars = await private(own and own.bars, IN_A_PRODUCT, point=1).times(root, point=0)
    gates, is_slope = private(own and own.gates, 1, GATES), private(own and own.is_slope, 1)
    shrunk, is_kept, evidence = await _shrunk(sums, bars, root, gates, is_slope)

    lengths = private(own and own.lengths, 2**LENGTH_BITS).scaled(-LENGTH_BITS)
    fitted = await (await shrunk.within(top_sum).times(lengths, point=0)).dot(features)
    leverages = await tally(is_kept, holder, own and own.leverages.T, places, MOST_LEVERAGE)
    usual = await leverages.times(rate, point=0)
    own_parts = await (await partners.select(leverages)).plus(-usual)
    scores = await fitted.scaled(-dropped).plus(-own_parts.scaled(-LEVERAGE_BITS))
    scores = await rows.select(await (await scores.floor(0)).clip(-UNIT, UNIT), -UNIT)
    bend = await evidence.dot(private(own and own.bends, DISCOUNT))
    return scores, 1 - await at_least(await root.times(BENT * DISCOUNT), bend)


async def _shrunk(
    sums: Shared, bars: Shared, root: Shared, gates: Shared, is_slope: Shared
) -> tuple[Shared, Shared, Shared]:
    """The coefficients with a deviation taken off, which are not 0, and the evidence in each."""
    signed = stack([sums, -sums])
    surplus = stack([await signed.plus(-root), await signed.plus(-bars)])
    is_over = await (surplus > 0)
    (above, below), past_chance = await is_over.select(surplus)
    is_large, is_evident = is_over.sum(1).within(1)
    evidence = await past_chance.total(0)
    is_shut = await at_least(root, await evidence.dot(gates))
    are_many = await (await is_evident.dot(is_slope) >= MANY_SLOPES)
    is_let_in = await (await gates.dot(is_shut, bound=2) <= await are_many.select(is_slope))
    shrunk, is_kept = await is_let_in.select(stack([await above.plus(-below), is_large]))
    return shrunk, is_kept, evidence


async def _rate_and_root(counts: Shared) -> tuple[Shared, Shared]:
    """The share that is used, and the length of the residuals about that."""
    middles = (np.arange(2**RATE_BITS) + 0.5) / 2**RATE_BITS
    at_middles = await counts.widen(2 ** (RATE_BITS + 3)) @ np.array([1 - middles, -middles])
    is_past = await (at_middles >= 0)
    squares = await (await counts[0].times(counts[1])).times(STEPS**2)
    # A public factor keeps too few bits for their squares.
    is_longer = await at_least(
        squares, await (await (await counts.total()).times(ROOTS)).times(ROOTS)
    )
    root = is_longer @ np.diff(ROOTS, prepend=0)
    return is_past.sum().scaled(-RATE_BITS), root.within(ROOTS[-1])
