"""The checks of shared residuals. Only the statistics are opened, and none of the sums in them."""

import math
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.blocks.permutation import permute
from hushfit.protocols.blocks.ring import WORD32, WORD64, Words
from hushfit.protocols.columns.estimate import Admitted
from hushfit.protocols.columns.releases import CHECKS
from hushfit.protocols.columns.trends import Trends, design_effects
from hushfit.protocols.crypto.benes import Permutation
from hushfit.protocols.residual.fixed_point import SPREAD_BITS, Scaled
from hushfit.protocols.residual.tiers import count_edges
from hushfit.protocols.shares import Shared, concatenate, inverse_root, reciprocal, stack

Z_POINT = SPREAD_BITS + 1
SQUARED_POINT, LINEAR_POINT = 14, 6  # of z and of η, before they are squared
POINT, COLUMN_POINT = 40, 28  # of means, and of the columns that the checks regress on
FLAT = 2.0**-16
"""A mean square under this has no shape to test."""
LIGHTEST = 2.0**-24
"""Of the mean squares of weighted values, since weights are scaled only roughly."""


class Statistic(Enum):
    JARQUE_BERA = auto()
    BREUSCH_PAGAN = auto()
    BREUSCH_GODFREY = auto()
    DURBIN_WATSON = auto()
    CURVATURE = auto()
    """The χ² for the square of the linear predictor as a further term."""


OF_SQUARES = frozenset({Statistic.JARQUE_BERA, Statistic.BREUSCH_PAGAN})


def statistics_for(has_shape: bool, columns: int) -> list[Statistic]:
    """Those that a model reports. No other is opened."""
    without = set() if has_shape else set(OF_SQUARES)
    if columns < 2:
        without.add(Statistic.BREUSCH_PAGAN)
    return [each for each in Statistic if each not in without]


class Checks(NamedTuple):
    edges: list[int]
    """In the given order, and in a random one, if they are scored."""
    statistics: dict[Statistic, float]
    """Without any that would divide by zero."""
    trends: list[float]
    """χ² for the mean residual in each predictor's bins."""


async def check(
    model: Admitted,
    residuals: Shared,
    linear: Shared,
    trends: Trends,
    bits: int,
    furthest: float,
    is_bounded: bool,
    has_shape: bool,
) -> Checks:
    """Residuals and η are in the slots, scaled to a mean square within 2^±4 of 1.

    Except in the edges, both count as at most `furthest` standard deviations. Residuals of a
    yes-or-no outcome are bounded already. With `has_shape`, they should look like normal noise.
    """
    slots, order = model.columns.slots.in_any_order(), model.columns.slots.only_sorting()
    me, n = slots.me, slots.n
    wanted = statistics_for(has_shape, len(model.columns))

    async def standard_residuals(me: Party) -> Shared:
        rough = residuals.on(me).within(min(residuals.bound, 4 * math.sqrt(n)))
        rough = await slots.on(me).gather(await rough.round(Z_POINT + 2))
        return await _standardised(rough, Z_POINT, n - 1, 2.0**-8)

    async def squared_predictor(me: Party) -> Shared:
        eta = await slots.on(me).gather(await linear.on(me).round(LINEAR_POINT + 6))
        centre = await (await eta.total()).times(1 / n)
        eta = await _standardised(eta - centre, LINEAR_POINT, n, 2.0**-20)
        eta = await eta.clip(-furthest, furthest)
        return await eta.times(eta, point=2 * LINEAR_POINT, bound=4 * n)

    z, curvature = await me.together(standard_residuals, squared_predictor)
    ordered = await order.gather(z.on(me))

    async def ratios_and_trends(me: Party) -> Shared:
        tame, in_order = z.on(me), ordered.on(me)
        if furthest < z.bound and not is_bounded:
            tame = await _capped(await tame.round(SQUARED_POINT), furthest)
            in_order = await order.on(me).gather(tame)
        swings = [await _swing(tame, bits)] if OF_SQUARES.intersection(wanted) else []
        lag = await order.on(me).scatter(in_order.rearranged(_lagged))
        vectors = stack([tame, lag, curvature, *swings])
        in_slots = await slots.on(me).scatter(vectors)
        return concatenate(
            await me.together(
                lambda me: _ratios(model, vectors.on(me), in_slots, in_order[0], wanted),
                lambda me: trends.of_standard(slots.on(me), in_slots[0].on(me)),
            )
        )

    async def edge_counts(me: Party) -> Shared:
        return await _count_edges(ordered.on(me)) if has_shape else Shared.constant(me, [], point=0)

    counts, figures = await me.together(edge_counts, ratios_and_trends)
    edges = await counts.on(me).open(CHECKS)
    opened = (await figures.on(me).open_digits(CHECKS, bits)).tolist()
    factors = dict(zip(Statistic, (n, n, n * n / (n - 1), 1, n - len(model.columns)), strict=True))
    statistics = {
        each: x * factors[each] for each, x in zip(wanted, opened, strict=False) if x >= 0
    }
    return Checks([int(each) for each in edges], statistics, opened[len(wanted) :])


async def weighted_trends(
    model: Admitted, residuals: Shared, trends: Trends, bits: int, furthest: float
) -> list[float]:
    """Like `check`'s trends, for rows that may stand for several. The residuals are Pearson's.

    The weights are taken for a survey's, which errs on the safe side for those that count rows.
    Residuals come unweighted, and are capped apart from the weights: a cap on their product would
    cut the heavy rows' long tail.
    """
    slots, weights = model.columns.slots.in_any_order(), model.prior.weights
    assert weights is not None
    n, fine = slots.n, Z_POINT + 8
    z = await _standardised(await slots.gather(await residuals.round(fine)), fine, n - 1, LIGHTEST)
    z, spreads = await z.round(SQUARED_POINT), await weights.round(fine)
    spreads = await _standardised(spreads, Z_POINT, n, LIGHTEST)
    if furthest < math.sqrt(n):
        z = await _capped(z, furthest)
        spreads = await _standardised(await spreads.clip(0, furthest), Z_POINT, n, LIGHTEST)
    z = await (await slots.scatter(z)).times(spreads, point=fine)
    z = await _standardised(z, Z_POINT, n - 1, LIGHTEST)
    effects = await design_effects(spreads, n)
    variances = await spreads.times(effects, point=SQUARED_POINT, bound=2 * n)
    figures = await trends.of_standard(slots, z, variances)
    return list((await figures.open_digits(CHECKS, bits)).tolist())


async def _swing(z: Shared, bits: int) -> Shared:
    """z² less its mean."""
    short, n = await z.round(min(bits + 2, SQUARED_POINT)), len(z)
    squares = await short.times(short, point=min(2 * short.point, Z_POINT + 1), bound=2 * n)
    return squares - (n - 1) / n


async def _capped(z: Shared, furthest: float) -> Shared:
    """The others are centred and scaled afresh, or they would tell how far out a capped one was."""
    n, point = len(z), z.point
    high, low = await (stack([z, -z]) > furthest)
    is_inside = (1 - high - low).within(1)
    inside = await is_inside.select(z)
    shift = await (await (inside - z).total()).times(1 / n, point=point)
    others = await _standardised(await is_inside.select(inside - shift), point, n - 1, 2.0**-8)
    ends = await (high - low).times(furthest, point=point)
    capped = await (others + ends).clip(-furthest, furthest)  # one outlier can hide another
    return await _standardised(capped, point, n - 1, 2.0**-8)


def _lagged(x: Words) -> Words:
    return np.asarray(np.r_[x[:1] * 0, x[:-1]])


async def _ratios(
    model: Admitted, vectors: Shared, in_slots: Shared, first: Shared, wanted: Sequence[Statistic]
) -> Shared:
    """From z, its lag, the curvature and any swing. -1 means a denominator of mere rounding."""
    me, n = vectors.me, vectors.shape[1]

    async def moments_and_shape(me: Party) -> list[Shared]:
        exact = await vectors.on(me).gram(point=2 * vectors.point, bound=16 * n**2)
        sums = await vectors[0].on(me).total(), await first.on(me).times(first, point=POINT)
        means = await concatenate([exact.reshape(-1), stack(sums)]).times(1 / n, point=POINT)
        moments = means[:-2].reshape(*exact.shape)
        if Statistic.JARQUE_BERA not in wanted:
            return [moments, means[-1]]
        return [moments, means[-1], *await _jarque_bera(moments, means[-2].within(1), n)]

    async def projections(me: Party) -> list[Shared]:
        return [await _explained(model, in_slots.on(me))]

    (moments, edge, *shape), [explained] = await me.together(moments_and_shape, projections)
    left = (moments - explained).on(me)
    added = await (left[0, 1:3] * left[0, 1:3])  # what one more vector would explain of z
    steps = moments[0, 0] - 2 * moments[0, 1] + moments[1, 1] - edge
    fractions = {
        Statistic.JARQUE_BERA: shape,
        Statistic.BREUSCH_PAGAN: [explained[-1, -1], moments[-1, -1]],
        Statistic.BREUSCH_GODFREY: [added[0], left[1, 1]],
        Statistic.DURBIN_WATSON: [steps, moments[0, 0]],
        Statistic.CURVATURE: [added[1], left[2, 2]],
    }
    pairs = [fractions[each] for each in wanted]
    tops, bottoms = (stack(each).on(me) for each in zip(*pairs, strict=True))
    ratios = await tops.times(await reciprocal(bottoms, FLAT), bound=n**2)
    flags = await (stack([ratios, bottoms - FLAT]) > 0)
    return await flags[1].select(await flags[0].select(ratios), -1)


async def _standardised(x: Shared, point: int, squares: int, least: float) -> Shared:
    """Scaled so that its squares add up to so much, if its mean square is at least `least`."""
    mean_square = await (await x.gram(point=POINT)).times(1 / squares)
    factor = await (await inverse_root(mean_square, least, bits=point + 8)).round(point + 3)
    return await x.times(factor, point=point, bound=math.sqrt(len(x)) + 1)


async def _count_edges(z: Shared) -> Shared:
    """In the given order, and after each party has shuffled the rows."""
    me = z.me
    ordered = shuffled = z.to_words(WORD32)
    for who in 0, 1:
        shuffle = Permutation(me.tape.permutation(len(z))) if me.index == who else None
        shuffled = await permute(me, shuffle, shuffled, WORD32)

    bar = WORD64.reduce([me.first << 2 * SPREAD_BITS])
    counts = np.concatenate(
        await me.each(lambda me, r: count_edges(me, Scaled(r, bar)), [ordered, shuffled])
    )
    return Shared.from_words(me, counts, WORD32.bits, bound=2.0**29, point=0)


async def _explained(model: Admitted, vectors: Shared) -> Shared:
    """The mean products of the vectors' projections on the model's columns."""
    n, columns = model.columns.slots.n, await model.columns.on(vectors.me).coarse(COLUMN_POINT)
    if model.prior.roots is not None:
        vectors = await vectors.times(model.prior.roots, point=vectors.point)
    sums = await columns.project(vectors, 4 * n * math.sqrt(model.gram.rest.bound))
    projections = await (await model.whitening.whiten(sums, 8 * n)).round(POINT)
    return await (await projections.gram(bound=16 * n**2)).times(1 / n)


async def _jarque_bera(moments: Shared, mean: Shared, n: int) -> tuple[Shared, Shared]:
    """Over n, from the means of z·swing and of swing², where swing is z² less its mean."""
    raw2 = (n - 1) / n
    raw3, raw4 = moments[0, -1] + mean * raw2, moments[-1, -1] + raw2 * raw2
    square, cross = await mean.times(stack([mean, raw3]), point=POINT)
    m2 = raw2 - square
    third, fourth = await (
        stack([mean, square]) * stack([3 * raw2 - 2 * square, 6 * raw2 - 3 * square])
    )
    inverse = await reciprocal(await m2.within(2).round(COLUMN_POINT), FLAT)
    over = await stack([raw3 - third, raw4 - 4 * cross + fourth]).times(
        inverse, point=POINT, bound=2 * n
    )
    twice_over = await over.times(inverse, bound=2 * n)
    excess = twice_over[1] - 3
    parts = await stack([over[0], excess]).times(stack([twice_over[0], excess]))
    return await (4 * parts[0] + parts[1]).times(m2), 24 * m2
