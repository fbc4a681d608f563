"""What a trusted party would report of two linked columns: the ideal of `score`."""

import math

import numpy as np
import scipy

from hushfit.protocols.linkage.link import on_common_slots
from hushfit.protocols.residual import fixed_point
from hushfit.protocols.residual.plan import cheapest
from hushfit.protocols.residual.tiers import edges_of
from hushfit.protocols.scoring import repeats
from hushfit.protocols.scoring.outliers import largest_residual
from hushfit.protocols.scoring.refusals import (
    few_apart,
    few_events,
    separation,
    shifted,
    singled_out,
)
from hushfit.protocols.scoring.terms import (
    EVENTS_A_GROUP,
    HIGHEST_AUC,
    LEAST_RISK,
    LEAST_SCALE,
    LEAST_VARIANCE,
    MOST_CONCENTRATION,
    MOST_GROUPS,
    RIDGE,
    Calibration,
    Found,
    Risks,
    Side,
    Terms,
    fewest_rows,
    heavy_leverage,
)
from hushfit.protocols.statistics import residual_graph
from hushfit.protocols.statistics.table import Numbers
from hushfit.protocols.statistics.ties import order_with_ties_mixed


def score(sides: list[Side], terms: Terms) -> Found:
    """Of risks, it gives a first run's figures, before they are rounded."""
    is_picked = sides[0].link.picks is not None
    links = on_common_slots(*(side.link for side in sides))
    alice, bob = sides = [side._replace(link=x) for side, x in zip(sides, links, strict=True)]
    used = alice.link.present & bob.link.present
    order = np.flatnonzero(used)
    if terms.orderer is not None:
        link, _, keys, *_ = sides[terms.orderer]
        order = order[
            np.lexsort([link.rows[order], *([] if keys is None else [keys[link.rows[order]]])])
        ]
    if (noise := repeats.edge_noise(len(order), terms.persons)) > terms.rules.blur:
        raise repeats.too_many_scores()
    f, y, risks = alice.link.spread(alice.values), bob.link.spread(bob.values), None
    if alice.uniforms is None:
        if fixed_point.is_overspread(
            f, y, used, fixed_point.least_gap(terms.rules.observed_spread)
        ):
            raise terms.rules.refusal("observed_spread")
        residuals, bar = fixed_point.scale(f, y, used, is_picked)
        plan = None if terms.paillier else cheapest(len(order))
        scaled = fixed_point.Scaled(residuals[order], bar)
        if most := largest_residual(alice.link, terms.rules):
            scaled, is_shifted = fixed_point.capped(scaled, most)
            if is_shifted:
                raise shifted()
        edges = edges_of(scaled, plan)
    else:
        places = order_with_ties_mixed(alice.values).argsort()
        by_risk = np.flatnonzero(used)[np.argsort(places[alice.link.rows[used]])]
        risks = _validate(
            f[by_risk],
            y[by_risk],
            f[alice.link.present],
            alice.noise + bob.noise,
            terms.cover * bob.covers,
            terms,
        )
        p, u = f.clip(LEAST_RISK, 1 - LEAST_RISK), alice.link.spread(alice.uniforms)
        quantiles = np.where(y == 1, 1 - p * u, (1 - p) * u)[order]
        edges = residual_graph.count_edges(scipy.special.ndtri(quantiles))
    size = terms.persons * repeats.edges_a_person(len(order))
    return Found(max(0, edges + sum(round(side.noise[0] * size) for side in sides)), noise, risks)


def _validate(
    risks: Numbers, y: Numbers, every: Numbers, noise: Numbers, cover: Numbers, terms: Terms
) -> Risks:
    """The risks are in ascending order. `every` has those of all Alice's complete rows."""
    n, events = len(y), int(y.sum())
    rarest = min(events, n - events)
    if rarest < fewest_rows(terms.rules):
        raise few_events(terms.rules)
    ranks = (np.searchsorted(risks, risks) + np.searchsorted(risks, risks, "right") + 1) / 2
    auc = (ranks @ y - events * (events + 1) / 2) / (events * (n - events))
    p = risks.clip(LEAST_RISK, 1 - LEAST_RISK)
    x = np.column_stack([np.ones(n), scipy.special.logit(p)])
    every = every.clip(LEAST_RISK, 1 - LEAST_RISK)
    odds = scipy.special.logit(every)
    t = (x[:, 1] - odds.mean()) / max(odds.std(), LEAST_SCALE)
    standardised = (p - every.mean()) / max(every.std(), LEAST_RISK)
    span = np.array([x[:, 0], t, standardised, (2 * ranks - n - 1) / 2 ** n.bit_length()])
    leverage = (span * np.linalg.solve(span @ span.T + RIDGE * np.eye(4), span)).sum(axis=0)
    if leverage.max() > terms.rules.leverage:
        raise singled_out(terms.rules)
    is_heavy = leverage > heavy_leverage(n, terms.rules)
    heavy, light = span[:, is_heavy], span[:, ~is_heavy]
    concentration = np.sum(heavy * np.linalg.solve(light @ light.T + RIDGE * np.eye(4), heavy))
    if terms.rules.leverage < 1 and concentration > MOST_CONCENTRATION:
        raise few_apart()
    if terms.rules.leverage < 1 and abs(auc - 0.5) > HIGHEST_AUC - 0.5:
        raise separation()
    count = min(max(rarest // EVENTS_A_GROUP, 2), MOST_GROUPS)
    groups = np.split(np.arange(n), n * np.arange(1, count) // count)
    blur = noise[-MOST_GROUPS:] * terms.rules.blur
    rates = [(y[g].sum() + each) / len(g) for g, each in zip(groups, blur, strict=False)]
    means = [(risks[g].sum() + each) / len(g) for g, each in zip(groups, cover[3:], strict=False)]
    return Risks(
        events,
        max(risks.sum() + cover[0], LEAST_RISK),
        float(auc),
        float(np.mean((risks - y) ** 2) + cover[1] / n),
        _calibrate(x, p, y, np.array([1, odds.mean()]) * cover[2])
        if t.var() >= LEAST_VARIANCE
        else None,
        tuple(np.clip(means, 0, 1)),
        tuple(np.clip(rates, 0, 1)),
    )


def _calibrate(x: Numbers, risks: Numbers, y: Numbers, cover: Numbers) -> Calibration:
    """`cover` is the noise in the two sums over the events."""

    def step(mean: Numbers) -> Numbers:
        return np.asarray(
            np.linalg.solve((x.T * mean * (1 - mean)) @ x, x.T @ (y - mean) + cover), float
        )

    beta = np.array([math.log(y.mean() / (1 - y.mean())), 0])
    for _ in range(25):
        beta += step(scipy.special.expit(x @ beta))
    return Calibration(beta[0], beta[1], float(step(risks) @ (x.T @ (y - risks) + cover)))
