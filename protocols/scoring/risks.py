"""Validating Alice's risks against Bob's outcomes, each 0 or 1.

Nearly every figure is a sum of some function of a risk, over all rows or over those with the event.
So it is one product of Alice's private columns with Bob's two. Only ranks need the rows in order.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy

from hushfit.actors import Party
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.blocks.chunks import chunks
from hushfit.protocols.blocks.ring import BIT, WORD32, WORD64, Words
from hushfit.protocols.blocks.selection import select
from hushfit.protocols.disclosure.turns import before_results
from hushfit.protocols.linkage.gathering import arrange, gather, in_slots, scatter, words_in_slots
from hushfit.protocols.linkage.link import Link
from hushfit.protocols.residual.fixed_point import Scaled
from hushfit.protocols.scoring import calibration, refusals, repeats
from hushfit.protocols.scoring.calibration import NODES, POINT, Nodes
from hushfit.protocols.scoring.terms import (
    COVERS,
    EVENTS,
    EVENTS_A_GROUP,
    FIGURES,
    GROUPS,
    HIGHEST_AUC,
    LEAST_RISK,
    LEAST_SCALE,
    MOST_CONCENTRATION,
    MOST_GROUPS,
    RANGE,
    RIDGE,
    SAFE,
    Calibration,
    Risks,
    Side,
    Terms,
    brier_point,
    fewest_rows,
    heavy_leverage,
)
from hushfit.protocols.shares import Shared, concatenate, inverse, stack, whitener
from hushfit.protocols.statistics.table import Numbers
from hushfit.protocols.statistics.ties import mixed_ranks

RESIDUAL_POINT = POINT // 2  # residuals are under 8, so the bar is within its bound
ROW_POINT, FINE_POINT, GRAM_POINT = 16, 26, 40
ALL, WITH_EVENT = 0, 1
ONE, RISK, RISK_SQUARED, T, RISK_T, WEIGHT, WEIGHT_T, WEIGHT_TT, SQUARE_0, SQUARE_1 = range(10)
FIRST_NODE = 10


class Prepared(NamedTuple):
    """Alice's columns, in her places. Bob has their shapes, and makes no use of their values."""

    risks: Numbers
    t: Numbers  # log odds, less the centre, over the scale
    centre: float
    scale: float
    residuals: Numbers  # without the event and with it, in units of 2^-RESIDUAL_POINT

    @classmethod
    def of(cls, side: Side) -> "Prepared":
        """Quantile residuals are those of Dunn and Smyth (1996): normal if the risks are right."""
        link = side.link
        risks = link.spread(side.values).clip(LEAST_RISK, 1 - LEAST_RISK)
        odds = scipy.special.logit(risks)
        centre, scale = odds[link.present].mean(), max(odds[link.present].std(), LEAST_SCALE)
        uniforms = np.full(len(risks), 0.5) if side.uniforms is None else side.uniforms[link.rows]
        normal = scipy.special.ndtri(np.stack([1 - risks, risks]) * uniforms).clip(-7.9, 7.9)
        residuals = np.rint(np.ldexp(normal, RESIDUAL_POINT)) * [[1], [-1]]
        return cls(risks, (odds - centre) / scale * link.present, centre, scale, residuals)


async def validate(me: Party, side: Side, terms: Terms) -> tuple[Scaled, Risks, float]:
    """Shares of the residuals on the slots, the figures, and their noise in standard errors."""
    link, own, n = side.link, Prepared.of(side), side.link.n
    outcomes = None if me.first else WORD64.reduce(link.spread(side.values))
    y = await words_in_slots(me, link, 1, outcomes, (), WORD64)
    sums = await _sums(me, link, own, y)
    rows = await _in_order(me, side, own, y)
    ranked = await rows.ranks.dot(rows.outcomes)
    await _check(sums[ONE, WITH_EVENT], ranked, rows, terms)
    await before_results(me)

    noise = Shared.sum_of(me, side.noise[1:].clip(-8, 8), bound=8, point=ROW_POINT)
    extra = await noise.times(terms.persons)
    rounded = await (sums[ONE, WITH_EVENT] + extra[0]).round(0)
    events = int(np.clip(await rounded.open(EVENTS), 1, n - 1))
    t_noise = terms.persons and terms.persons * await _range_of(me, own.t)
    size = math.hypot(math.sqrt(2) * t_noise, terms.cover) / math.sqrt(events * (n - events) / n)
    if size > 1:
        raise repeats.too_many_scores()

    drawn, largest = side.covers * terms.cover, 8 * terms.cover
    cover = Shared.input(me, 1, drawn, (COVERS,), bound=largest, point=ROW_POINT)
    errors = cover[1] + sums[RISK_SQUARED, ALL] - 2 * sums[RISK, WITH_EVENT] + sums[ONE, WITH_EVENT]
    brier = await (errors + 2 * extra[1]).times(1 / n, point=brier_point(n))
    pairs, rarest = events * (n - events), min(events, n - events)
    concordance = ranked + await extra[2].times(2 * n)
    auc = await concordance.times(0.5 / pairs, point=max(10, rarest.bit_length() - 1)) + 0.5
    figures = (await stack([auc, brier]).open(FIGURES)).clip(0, 1).tolist()
    bits = max(10, n.bit_length() // 2 + 3)
    expected = max(float(await (sums[RISK, ALL] + cover[0]).open_digits(FIGURES, bits)), LEAST_RISK)
    targets = stack([rounded + cover[2], sums[T, WITH_EVENT] + await noise[3].times(t_noise)])
    variances = 2 * np.array([terms.persons, 0, t_noise]) ** 2 + [terms.cover**2, 0, 0]
    fitted = await _calibrate(me, own, sums, targets, variances, events, n)
    groups = await _groups(rows, noise[-MOST_GROUPS:], cover[3:], rarest, terms)
    risks = Risks(events, expected, figures[0], figures[1], fitted, *groups)
    return await _residuals(me, link, own, y, sums), risks, size


def _rows(link: Link) -> int:
    """Over which Alice standardises, at most."""
    return link.sizes[0] if link.hidden else link.n


def _largest(link: Link) -> float:
    """No standardised value is larger, nor any node."""
    return 2 * math.sqrt(_rows(link))


async def _sums(me: Party, link: Link, own: Prepared, y: Words) -> Shared:
    """By Alice's column, and then over ALL rows or those WITH_EVENT."""
    nodes, present, height = Nodes.covering(own.t), link.present, FIRST_NODE + NODES
    largest, bound = 64 + _largest(link) ** 2, 64 * _rows(link)

    def columns(part: slice) -> Numbers:
        p, t = own.risks[part], own.t[part]
        weight, squares = p * (1 - p), np.ldexp(own.residuals[:, part] ** 2, -POINT)
        plain = [np.ones(len(p)), p, p * p, t, p * t, weight, weight * t, weight * t * t]
        return np.asarray(np.vstack([*plain, squares, nodes.weights(t)]) * present[part])

    async def step(me: Party, part: slice) -> Shared:
        count = part.stop - part.start
        values = await me.compute(columns, part) if me.first else None
        hers = Shared.input(me, 0, values, (height, count), bound=largest, point=POINT)
        his = Shared.input(me, 1, np.c_[present[part], y[part]], (count, 2), bound=1, point=0)
        return await hers.dot(his, bound=bound)

    if link.picks is not None:
        values = await me.compute(columns, slice(None)) if me.first else None
        hers = await in_slots(me, link, 0, values, height, bound=largest, point=POINT)
        events = await Shared.from_words(me, y, 64, bound=1, point=0).select(hers)
        return await (await stack([hers, events], 1).total()).within(bound).widen(4)
    parts = stack(await me.each(step, chunks(link.slots, NODES // 2), window=2)).on(me)
    return await parts.within(bound / len(parts)).sum(0).widen(4)


class Rows(NamedTuple):
    """The n rows that are used, by ascending risk."""

    standardised: Shared  # t and the risks
    risks: Shared
    outcomes: Shared
    ranks: Shared  # doubled and centred. Tied rows have their mean rank


async def _in_order(me: Party, side: Side, own: Prepared, y: Words) -> Rows:
    """Ties are mixed alike both ways, so a row's two places average to its mean rank."""
    link, places = side.link, np.arange(side.link.n, dtype=np.uint64) * me.first
    up, down = await me.each(
        lambda me, sign: arrange(
            me, link, 0, mixed_ranks(sign * side.values) if me.first else None
        ),
        (1, -1),
    )
    spread = own.risks[link.present]
    risks = (own.risks - spread.mean()) / max(spread.std(), LEAST_RISK) * link.present
    points = np.array([ROW_POINT, ROW_POINT, FINE_POINT])[:, None]
    hers = np.rint(np.ldexp([own.t, risks, own.risks], points)).astype(np.int64)
    shares = await words_in_slots(me, link, 0, WORD64.reduce(hers), (3,), WORD64)
    columns = np.vstack([shares, y, await scatter(me, down, places, WORD64)])
    words = await gather(me, up, columns, WORD64)
    return Rows(
        Shared.from_words(me, words[:2], 64, bound=_largest(link), point=ROW_POINT),
        Shared.from_words(me, words[2], 64, bound=1, point=FINE_POINT),
        Shared.from_words(me, words[3], 64, bound=1, point=0),
        Shared.from_words(me, places - words[4], 64, bound=link.n, point=0),
    )


async def _check(events: Shared, ranked: Shared, rows: Rows, terms: Terms) -> None:
    n, rules = len(rows.ranks), terms.rules
    fewest = fewest_rows(rules)
    events = await events.within(n).round(0)
    if await (await (await (stack([events, n - events]) < fewest)).any()).open(SAFE):
        raise refusals.few_events(rules)
    if rules.leverage == 1:
        return
    x = _span(rows)
    gram = await x.dot(x.T, point=GRAM_POINT, bound=x.bound**2)
    leverage = await _leverage(x, gram)
    if await (await (await (leverage > rules.leverage)).any()).open(SAFE):
        raise refusals.singled_out(rules)
    concentration = await _concentration(x, gram, await (leverage > heavy_leverage(n, rules)))
    if await (await (concentration > MOST_CONCENTRATION)).open(SAFE):
        raise refusals.few_apart()
    most = await (await events.times(n - events)).times(2 * HIGHEST_AUC - 1, point=8)
    if await (await (await (stack([ranked, -ranked]) > most)).any()).open(SAFE):
        raise refusals.separation()


def _span(rows: Rows) -> Shared:
    """The columns whose sums over the events the figures give."""
    n = len(rows.ranks)
    ones = Shared.constant(rows.ranks.me, np.ones((1, n)), point=0)
    return concatenate([ones, rows.standardised, rows.ranks.scaled(-n.bit_length())[None]])


async def _leverage(x: Shared, gram: Shared) -> Shared:
    root = await whitener(gram + RIDGE * np.eye(len(x)), RIDGE / 2)
    whitened = await (await root.round(28)).T.dot(x, point=11, bound=2)
    return (await whitened.times(whitened, point=22)).sum(0).within(2)


async def _concentration(x: Shared, gram: Shared, is_heavy: Shared) -> Shared:
    """The heavy rows' total leverage among the others.

    It is huge if some figure is a sum over heavy rows alone, which a search could take apart.
    """
    heavy = await (await is_heavy.select(x)).dot(x.T, point=GRAM_POINT, bound=gram.bound)
    light = (gram - heavy).within(gram.bound) + RIDGE * np.eye(len(x))
    return await (await inverse(light, RIDGE / 2)).reshape(-1).dot(heavy.reshape(-1))


async def _range_of(me: Party, t: Numbers) -> float:
    """Rounded up, to a power of the root of 2."""
    steps = math.ceil(2 * math.log2(max(np.ptp(t), 1))) if me.first else 0
    if not 0 <= (steps := (await RANGE.open(me, announcement, steps, int))[0]) < 64:
        raise me.blame("an impossible range of risks")
    return float(2 ** (steps / 2))


async def _calibrate(
    me: Party, own: Prepared, sums: Shared, targets: Shared, noise: Numbers, events: int, n: int
) -> Calibration | None:
    largest = math.sqrt(sums.bound)
    t = Shared.input(me, 0, Nodes.covering(own.t).values, (NODES,), bound=largest, point=POINT)
    means = (await concatenate([sums[:, ALL], targets]).times(1 / n)).within(largest**2)
    shares, observed = means[FIRST_NODE:-2].within(4), means[-2:].within(largest)
    if (beta := await calibration.fit(me, t, shares, observed, events, n)) is None:
        return None
    units = np.array([-own.centre, 1]) / own.scale
    per_t = Shared.input(me, 0, units, (2,), bound=32 / LEAST_SCALE, point=POINT)
    # To a hundredth of a standard error if the log odds vary by 1, and to no more digits if less.
    places = math.ceil(math.log2(100 * math.sqrt(events * (n - events) / n)))
    line = await (beta * np.array([1, 0]) + await beta[1:].times(per_t)).round(places)
    intercept, slope = await line.open_digits(FIGURES, places + 2)
    # Rao's score test. Noise in the sums adds to their variance.
    misses = (observed - means[[RISK, RISK_T]]).within(2 * largest)
    _, gain = await calibration.newton_step(misses, means[WEIGHT : WEIGHT + 3] + noise / n)
    [chi_squared] = await (await gain[None].times(n, point=5)).open_digits(FIGURES, 7)
    return Calibration(float(intercept), float(slope), max(float(chi_squared), 0.0))


async def _groups(
    rows: Rows, noise: Shared, cover: Shared, rarest: int, terms: Terms
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Each group's events get a person of noise from each party, so none is known to be 0."""
    n, count = len(rows.ranks), min(max(rarest // EVENTS_A_GROUP, 2), MOST_GROUPS)
    edges = n * np.arange(count + 1) // count
    risks, events = (
        stack([x[start:stop].sum() for start, stop in pairwise(edges)])
        for x in (rows.risks, rows.outcomes)
    )
    blur = await noise[:count].times(math.hypot(1, terms.persons) * terms.rules.blur)
    counts = await (await (events + blur).round(3)).open(GROUPS)
    totals = await (risks + cover[:count]).open_digits(GROUPS, 6)
    sizes = np.diff(edges)
    return tuple((totals / sizes).clip(0, 1).tolist()), tuple((counts / sizes).clip(0, 1).tolist())


async def _residuals(me: Party, link: Link, own: Prepared, y: Words, sums: Shared) -> Scaled:
    """The outcome selects one of Alice's two candidates."""
    candidates = WORD32.reduce(own.residuals.astype(np.int64))
    without, with_event = await words_in_slots(me, link, 0, candidates, (2,), WORD32)
    residuals = without + await select(me, (BIT.reduce(y), with_event - without), WORD32)
    squares = sums[SQUARE_0, ALL] - sums[SQUARE_0, WITH_EVENT] + sums[SQUARE_1, WITH_EVENT]
    bar = await squares.times(1 / (4 * (link.n - 1))) + 2.0**-POINT
    return Scaled(residuals, WORD64.reduce(bar[None].to_words()))
