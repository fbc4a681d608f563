"""The checks of shared residuals. Only the statistics are opened, and none of the sums in them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hushfit.protocols.blocks.opening import opening
from hushfit.protocols.blocks.permutation import permute
from hushfit.protocols.blocks.ring import WORD32, WORD64
from hushfit.protocols.columns.bins import Trends
from hushfit.protocols.columns.estimate import Admitted
from hushfit.protocols.columns.releases import CHECKS
from hushfit.protocols.columns.slots import Slots
from hushfit.protocols.crypto.benes import Permutation
from hushfit.protocols.residual.fixed_point import SPREAD_BITS, Scaled
from hushfit.protocols.residual.tiers import count_edges
from hushfit.protocols.shares import Shared, concatenate, inverse_root, reciprocal, stack
from hushfit.protocols.statistics.table import Numbers

Z_POINT = SPREAD_BITS + 1
SQUARED_POINT, LINEAR_POINT = 14, 6  # of z and of η, before they are squared
POINT, COLUMN_POINT = 40, 28  # of means, and of the columns that the checks regress on
FLAT = 2.0**-16
"""A mean square under this has no shape to test."""


class Checks(NamedTuple):
    edges: list[int]
    """In the given order, and in a random one."""
    statistics: list[float | None]
    """Jarque-Bera, Breusch-Pagan, Breusch-Godfrey, Durbin-Watson, and the χ² for the square of
    the linear predictor as a further term."""
    trends: list[float]
    """χ² for the mean residual in each predictor's bins."""


async def check(
    model: Admitted,
    residuals: Shared,
    linear: Shared,
    trends: Trends,
    bits: int,
) -> Checks:
    """Residuals and η are in the slots, scaled to a mean square within 2^±4 of 1."""
    slots, order = model.columns.slots.in_any_order(), model.columns.slots.only_sorting()
    n = slots.n
    rough = await residuals.within(min(residuals.bound, 4 * math.sqrt(n))).round(Z_POINT + 2)
    z = await _standardised(await slots.gather(rough), Z_POINT, n - 1, 2.0**-8)
    ordered = await order.gather(z)
    edges = await _count_edges(ordered)

    eta = await slots.gather(await linear.round(LINEAR_POINT + 6))
    centre = await (await eta.total()).times(1 / n)
    eta = await _standardised(eta - centre, LINEAR_POINT, n, 2.0**-20)
    short = await z.round(min(bits + 2, SQUARED_POINT))
    swing = (
        await short.times(short, point=min(2 * short.point, Z_POINT + 1), bound=2 * n) - (n - 1) / n
    )
    lag = await order.scatter(ordered.rearranged(lambda x: np.r_[x[:1] * 0, x[:-1]]))
    vectors = stack([z, swing, lag, await eta.times(eta, point=2 * LINEAR_POINT, bound=4 * n)])
    exact = await vectors.gram(point=2 * vectors.point, bound=16 * n**2)
    moments = await exact.times(1 / n, point=POINT)
    mean = await (await z.total()).times(1 / n, point=POINT, bound=1)

    in_slots = await slots.scatter(vectors)
    explained = await _explained(model, in_slots)
    left = moments - explained
    first = await ordered[0].times(await ordered[0].times(1 / n, point=POINT))
    ratios = [
        await _jarque_bera(moments, mean, n),
        (explained[1, 1], moments[1, 1]),
        await _added_term(left, 2),
        (moments[0, 0] - 2 * moments[0, 2] + moments[2, 2] - first, moments[0, 0]),
        await _added_term(left, 3),
    ]
    opened = await _open_ratios(ratios, n**2, bits)
    factors = n, n, n * n / (n - 1), 1, n - len(model.columns)
    statistics = [None if x < 0 else float(x * by) for x, by in zip(opened, factors, strict=True)]
    return Checks(edges, statistics, await _trends(slots, in_slots[0], trends, bits))


async def _standardised(x: Shared, point: int, squares: int, least: float) -> Shared:
    """Scaled so that its squares add up to so much, if its mean square is at least `least`."""
    mean_square = await (await x.gram(point=POINT)).times(1 / squares)
    factor = await (await inverse_root(mean_square, least)).round(point + 3)
    return await x.times(factor, point=point, bound=math.sqrt(len(x)) + 1)


async def _count_edges(z: Shared) -> list[int]:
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
    return list((await CHECKS.open(me, opening, counts, WORD32)).tolist())


async def _explained(model: Admitted, vectors: Shared) -> Shared:
    """The mean products of the vectors' projections on the model's columns."""
    n, columns = model.columns.slots.n, await model.columns.coarse(COLUMN_POINT)
    if model.prior.roots is not None:
        vectors = await vectors.times(model.prior.roots, point=vectors.point)
    sums = await columns.project(vectors, 4 * n * math.sqrt(model.gram.rest.bound))
    projections = await (await model.whitening.whiten(sums, 8 * n)).round(POINT)
    return await (await projections.gram(bound=16 * n**2)).times(1 / n)


async def _added_term(left: Shared, vector: int) -> tuple[Shared, Shared]:
    """The mean square that one more vector would explain of the residuals."""
    return await (left[0, vector] * left[0, vector]), left[vector, vector]


async def _jarque_bera(moments: Shared, mean: Shared, n: int) -> tuple[Shared, Shared]:
    """Over n, from the means of z·swing and of swing², where swing is z² less its mean."""
    raw2 = (n - 1) / n
    raw3, raw4 = moments[0, 1] + await mean.times(raw2), moments[1, 1] + raw2 * raw2
    square = await (mean * mean)
    m2 = raw2 - square
    m3 = raw3 - await (mean * (3 * raw2 - 2 * square))
    m4 = raw4 - 4 * await (mean * raw3) + await (square * (6 * raw2 - 3 * square))
    inverse = await reciprocal(m2, FLAT)
    skewed, peaked = [await each.times(inverse, bound=2 * n) for each in (m3, m4)]
    excess = await peaked.times(inverse, bound=2 * n) - 3
    skewness = await (await (skewed * skewed)).times(inverse, bound=2 * n)
    statistic = await (await (excess * excess) + 4 * skewness).times(1 / 24)
    return await (statistic * m2), m2


async def _open_ratios(pairs: Sequence[tuple[Shared, Shared]], bound: float, bits: int) -> Numbers:
    """-1 stands for a ratio whose denominator is mere rounding."""
    tops, bottoms = stack([top for top, _ in pairs]), stack([bottom for _, bottom in pairs])
    ratios = await tops.times(await reciprocal(bottoms, FLAT), bound=bound)
    ratios = await (await (ratios > 0)).select(ratios)
    return await (await (await (bottoms > FLAT)).select(ratios, -1)).open_digits(CHECKS, bits)


async def _trends(slots: Slots, z: Shared, trends: Trends, bits: int) -> list[float]:
    if not trends.columns:
        return []
    n, parts = slots.n, []
    for members in filter(len, trends.members):
        sums, rows = await z.dot(members.T, point=12, bound=n), await slots.total(members)
        shares = await reciprocal(await rows.within(n).round(n.bit_length() + 8), 1)
        parts.append(await (await sums.times(shares, bound=n)).times(sums, point=16, bound=2 * n))
    terms = await concatenate(parts).widen(trends.bins)
    return list((await terms.reshape(-1, trends.bins).sum(1).open_digits(CHECKS, bits)).tolist())
