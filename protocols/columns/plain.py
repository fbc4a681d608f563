"""The column fit as a trusted party would do it: join the tables, and fit in floating point.

It takes its knots and levels as the protocol does, and shares none of its arithmetic. It adds no
noise, knows no earlier run, takes the used rows to be like their tables, never changes its first
knots, and makes only those checks of the residuals that are not random.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize

from hushfit.actors import Tape
from hushfit.actors.errors import Refusal
from hushfit.protocols.columns import designs
from hushfit.protocols.columns.fit_rules import COMMON, LEVELS_COVER, pulls_a_level
from hushfit.protocols.columns.levels import too_many_sums
from hushfit.protocols.columns.newton import SEPARATION
from hushfit.protocols.columns.site import ColumnSettings, OwnTable, Site
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.disclosure.solvable import BITS_A_SUM, OUT_OF_REACH
from hushfit.protocols.statistics import residual_graph
from hushfit.protocols.statistics.batches import take
from hushfit.protocols.statistics.design import Design
from hushfit.protocols.statistics.diagnostics import Diagnostics
from hushfit.protocols.statistics.encodings import Factor, Polynomial, Spline, as_levels
from hushfit.protocols.statistics.expressions import Expression, Name, evaluate, value
from hushfit.protocols.statistics.likelihoods.base import Likelihood, Observed
from hushfit.protocols.statistics.model import Model, root_of
from hushfit.protocols.statistics.penalties import Penalties
from hushfit.protocols.statistics.solve import collinearity
from hushfit.protocols.statistics.table import Batch, Numbers, Text

Rows = NDArray[np.intp]


def column_fit(
    own_tables: Sequence[OwnTable], settings: ColumnSettings, _least_growths: int = 0
) -> list[Model]:
    rules, (pairs, dropped) = settings.rules, _join(own_tables)
    if (n := len(pairs[0])) < max(rules.party_rows, 10):
        raise rules.refusal("party_rows")
    tables = [take(own.batch, rows) for own, rows in zip(own_tables, pairs, strict=True)]
    pooled: Batch = {name: tables[who][name] for name, who in settings.holders.items()}
    for x in _values(settings):
        own = own_tables[settings.holder(x)]
        whole = _level_rows(x, take(own.batch, own.records.complete)) if rules.hide_matches else []
        if (rows := _level_rows(x, pooled) + whole) and min(rows) < rules.level_rows:
            raise rules.refusal("level_rows", x.label)

    sites = [_site(who, own_tables[who], pairs[who], settings) for who in (0, 1)]
    first, second = map(_declare, sites, pairs)
    declared = first | second
    order_by, _ = designs.order_of(settings, declared)
    order = np.argsort(pairs[0])
    if order_by != "rows":
        holder = settings.holders[order_by]
        lowest = np.nanmin(evaluate(Name(order_by), sites[holder].batch))
        order = np.lexsort([pairs[holder], np.fmax(evaluate(Name(order_by), pooled), lowest)])
    pooled = take(pooled, order)

    every = [declared.design(each, rules.coefficient_share * n) for each in settings.formulas]
    for design in every:
        rules.check_coefficient_share(design.size, n, design.formula)
        for site in sites:
            _admit_own(design, site)
        _admit(design, pooled, _observe(design, pooled, settings, declared), settings)
    _check_equations(every, pooled, settings)
    for who in {1 - settings.holder(f.response) for f in settings.formulas}:
        _check_sums(who, every, pooled, settings)
    return [_fit(design, pooled, settings, declared, order_by, dropped) for design in every]


def _join(own_tables: Sequence[OwnTable]) -> tuple[Rows, int]:
    """Each party's rows that are used, and how many pairs are incomplete."""
    a, b = (own.records for own in own_tables)
    pairs = list(zip(range(len(a.complete)), range(len(b.complete)), strict=False))
    if a.ids is not None and b.ids is not None:
        places = {id: row for row, id in enumerate(b.ids) if id}
        pairs = [(row, places[id]) for row, id in enumerate(a.ids) if id in places]
    used = [pair for pair in pairs if a.complete[pair[0]] and b.complete[pair[1]]]
    return np.array(used, np.intp).reshape(-1, 2).T, len(pairs) - len(used)


def _values(settings: ColumnSettings) -> list[Expression]:
    sides = ((*f.response_parts, *(v.expression for v in f.variables)) for f in settings.formulas)
    return list(dict.fromkeys(itertools.chain(*sides)))


def _level_rows(x: Expression, batch: Batch) -> list[int]:
    values = value(x, batch)
    counts = np.unique(values.codes if isinstance(values, Text) else values, return_counts=True)[1]
    return counts.tolist() if isinstance(values, Text) or len(counts) <= 2 else []


def _site(who: int, own: OwnTable, used: Rows, settings: ColumnSettings) -> Site:
    """If the used rows are hidden, knots come from all of a party's rows in the used levels."""
    rows = np.flatnonzero(own.records.complete) if settings.rules.hide_matches else np.sort(used)
    site = Site(who, take(own.batch, rows), rows, settings, settings.formulas)
    for x in filter(site.holds, _values(settings)):
        if _level_rows(x, site.batch):
            codes = as_levels(x, site.batch).codes
            site = site.only(np.isin(codes, codes[np.isin(site.table_rows, used)]))
    return site


def _declare(site: Site, used: Rows) -> designs.Declaration:
    """Knots rest on a party's table, but units and centres on its used rows."""
    in_use = site.only(np.isin(site.table_rows, used))
    whole, exact = (
        designs.declare(each, len(used), Noise(Tape(bytes(32)), 2), 0) for each in (site, in_use)
    )
    for variable in {v for formula in site.formulas for v in formula.variables}:
        match whole.encodings.get(label := variable.label):
            case Polynomial():
                whole.encodings[label] = exact.encodings[label]
            case Spline() as spline if variable.kind.is_centred:
                x = evaluate(variable.expression, in_use.batch)
                means = designs.functions_of(variable, spline, x)[1:].mean(axis=1).tolist()
                whole.encodings[label] = msgspec.structs.replace(spline, means=tuple(means))
    return whole


def _observe(
    design: Design, pooled: Batch, settings: ColumnSettings, declared: designs.Declaration
) -> Observed:
    formula, weight = design.parsed, settings.weight
    if classes := declared.classes.get(formula.response.label):
        parts = [Factor(classes).codes(formula.response, pooled).astype(np.float64)]
    else:
        parts = [evaluate(part, pooled) for part in formula.response_parts]
    weights = evaluate(weight, pooled) if weight else np.ones(len(parts[0]))
    return settings.likelihood.observe(formula.response.label, parts, weights)


def _admit_own(design: Design, site: Site) -> None:
    """A row that stands out in a party's own table is refused, used or not."""
    rules, formula = site.rules, design.parsed
    if formula.response_form == "single" and site.holds(formula.response):
        y = value(formula.response, site.batch)
        if (
            not isinstance(y, Text)
            and np.max((y - y.mean()) ** 2) > rules.dominance * len(y) * y.var()
        ):
            raise rules.refusal("dominance", formula.response.label)
    own = [b for b in design.blocks if not b.parts or site.holds(b.term.variables[0].expression)]
    for count in range(len(own) * (rules.leverage < 1 and not site.settings.weights)):
        x = design.matrix(site.batch, own[: count + 1])
        q = linalg.orth(x / np.maximum(np.linalg.norm(x, axis=0), 1e-300))
        if np.sum(q**2, axis=1).max() > rules.leverage:
            raise rules.refusal("leverage", own[count].label)


def _admit(design: Design, pooled: Batch, seen: Observed, settings: ColumnSettings) -> None:
    rules, squares = settings.rules, (seen.y - seen.y.mean()) ** 2
    if squares.max() > rules.dominance * squares.sum():
        raise rules.refusal("dominance", design.parsed.response.label)
    x = _scaled(design, pooled)[0] * np.sqrt(seen.weights)[:, None]
    q, r = np.linalg.qr(x)
    lost = abs(np.diag(r)) < 2.0**-16 * np.linalg.norm(x, axis=0)
    for block in design.blocks:
        if lost[block.span].any() and not block.term.is_penalised:
            raise collinearity(block.label)
    leverages = np.cumsum((q * ~lost) ** 2, axis=1).max(axis=0)
    for block in design.blocks:
        if rules.leverage < 1 and leverages[block.span.stop - 1] > rules.leverage:
            raise rules.refusal("leverage", block.label)


def _check_equations(every: Sequence[Design], pooled: Batch, settings: ColumnSettings) -> None:
    for who in 0, 1:
        names = {
            name
            for design in every
            for block in design.blocks
            if block.parts and settings.holders[block.term.columns[0]] != who
            for name in block.names
        }
        names |= {f.response.label for f in settings.formulas if settings.holder(f.response) != who}
        for x in _values(settings):
            rows = _level_rows(x, pooled) if settings.holder(x) == who else []
            sums = len(names) * settings.sums_a_column(0) / settings.rules.equations
            ways = math.comb(sum(rows), min(*rows, OUT_OF_REACH)) if len(rows) > 1 else math.inf
            if rows and (
                min(rows) < sums or math.log2(ways) < min(OUT_OF_REACH, BITS_A_SUM * sums)
            ):
                raise settings.rules.refusal("equations", x.label)


def _check_sums(who: int, every: Sequence[Design], pooled: Batch, settings: ColumnSettings) -> None:
    """A level's own coefficients are the dimensions that the columns lose without its rows."""
    owned = [
        (d, b)
        for d in every
        for b in d.blocks
        if b.parts and settings.holders[b.term.columns[0]] == who
    ]
    if not (owned and settings.likelihood.counts):
        return
    x = np.hstack([_scaled(design, pooled)[0][:, block.span] for design, block in owned])
    x = linalg.orth(np.c_[np.ones(len(x)), x])
    for each in _values(settings):
        if settings.holder(each) == who and _level_rows(each, pooled):
            codes = as_levels(each, pooled).codes
            for level in np.unique(codes)[:, None] == codes:
                own = len(x.T) - np.linalg.matrix_rank(x[~level], tol=0.001**0.5)
                if own > 1 and level.sum() * settings.rules.equations < BITS_A_SUM * own:
                    raise too_many_sums(each.label)


def _scaled(design: Design, pooled: Batch) -> tuple[Numbers, Numbers]:
    """Centred columns of length 1, and the matrix that takes the model's columns to them."""
    x, change = design.matrix(pooled), np.eye(design.size)
    if design.parsed.intercept:
        change[0, 1:] = -x[:, 1:].mean(axis=0)
    centred = x + (change[0] - np.eye(design.size)[0])
    lengths = np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    return centred / lengths, change / lengths


class Optimum(NamedTuple):
    beta: Numbers
    eta: Numbers
    information: Numbers
    score: Numbers


def _maximise(
    x: Numbers, offset: Numbers, seen: Observed, likelihood: Likelihood, penalty: Numbers
) -> Optimum | None:
    """None if a coefficient runs off to infinity."""
    half = likelihood.counts / 2
    start = seen.y if likelihood.is_least_squares else (seen.y + np.mean(seen.y) + half) / 3
    beta = np.linalg.lstsq(x, likelihood.link.of_mean(start) - offset)[0]
    for _ in range(100):
        eta = x @ beta + offset
        terms = likelihood.terms(seen, eta)
        information, score = x.T @ (x * terms.weight[:, None]), x.T @ terms.score
        step = np.linalg.lstsq(information + penalty, score - penalty @ beta, rcond=1e-30)[0]
        if (longest := abs(x @ step).max(initial=0)) < 1e-7 * (1 + abs(eta).max()):
            return Optimum(beta + step, eta + x @ step, information, score)
        beta = beta + step / (1 if likelihood.is_least_squares else max(1, longest / 3))
    return None


def _reml(penalties: Penalties, estimates: Numbers, covariance: Numbers) -> Numbers:
    """The penalty under which these free estimates, in units of sqrt(φ), are likeliest."""
    gamma = penalties.directions @ estimates
    covariance = penalties.directions @ covariance @ penalties.directions.T

    def criterion(log_penalties: Numbers) -> float:
        spread = covariance + np.diag(1 / (np.exp(log_penalties) @ penalties.weights))
        return float(np.linalg.slogdet(spread)[1] + gamma @ np.linalg.solve(spread, gamma))

    typical = np.median(np.linalg.eigvalsh(covariance))
    usual = -np.log([typical * np.median(each[each > 0]) for each in penalties.weights])
    trials = usual + list(itertools.product(range(-12, 15), repeat=len(usual)))
    start, box = min(trials, key=criterion), optimize.Bounds(usual - 12, usual + 14)
    root = penalties.root(optimize.minimize(criterion, start, bounds=box).x)
    return np.asarray(root.T @ root)


def _smooths(design: Design) -> Iterator[Penalties]:
    """A surface's penalties are chosen together, and any other alone."""
    for block in design.blocks:
        whole = block.penalties() @ np.eye(design.size)[block.span]
        if block.term.is_surface and len(whole):
            yield whole
        else:
            yield from (Penalties(root, np.ones((1, len(root)))) for root in whole)


def _fit(
    design: Design,
    pooled: Batch,
    settings: ColumnSettings,
    declared: designs.Declaration,
    order_by: str,
    dropped: int,
) -> Model:
    likelihood, formula = settings.likelihood, design.parsed
    surfaces = (b for b in design.blocks if b.term.repeats_constant and formula.intercept)
    shifts = {b.label: tuple(b.rows(pooled).mean(axis=1).tolist()) for b in surfaces}
    design = msgspec.structs.replace(design, shifts=shifts)
    seen, offset = _observe(design, pooled, settings, declared), design.offset(pooled)
    (x, change), n = _scaled(design, pooled), len(seen.y)
    roots = [root @ change for root in design.penalties()]

    def fit(columns: Numbers, penalty: Numbers) -> Optimum:
        if not (found := _maximise(columns, offset, seen, likelihood, penalty)):
            raise Refusal(SEPARATION.format(formula.text))
        return found

    def scale_at(eta: Numbers, edf: float) -> float:
        return likelihood.terms(seen, eta).pearson / (n - edf) if likelihood.estimates_scale else 1

    penalty = np.zeros((design.size, design.size))
    slight = 1e-6 * sum((r.T @ r / np.sum(r**2) for r in roots), penalty)
    for _ in range(3 * bool(roots)):
        working = fit(x, penalty + 1e3 * slight)
        free = np.asarray(np.linalg.inv(working.information + slight), np.float64)
        gamma = working.beta + free @ (working.score - slight @ working.beta)
        gamma /= np.sqrt(scale_at(x @ gamma + offset, design.size))
        penalty = np.sum([_reml(each @ change, gamma, free) for each in _smooths(design)], axis=0)
    best = fit(x, penalty)
    constant = np.ones((n, int(formula.intercept)))
    null = likelihood.terms(seen, fit(constant, np.zeros((constant.shape[1],) * 2)).eta).deviance
    deviance = likelihood.terms(seen, best.eta).deviance
    others = {settings.holder(v.expression) for v in formula.variables} - {
        settings.holder(formula.response)
    }
    if not np.ptp(seen.y - offset) and formula.intercept:
        raise Refusal(
            f"the response {formula.response.label} is constant, so there is nothing to fit."
        )
    if others and deviance < (1 - settings.rules.explained) * null:
        raise settings.rules.refusal("explained", formula.response.label)

    squares, least = seen.weights * (seen.y - best.eta) ** 2, (1 - settings.rules.explained) * null
    if others and likelihood.is_least_squares and np.median(squares) < least / n / 10:
        raise settings.rules.refusal("explained", f"{formula.response.label}, in most rows")

    if others and settings.rules.dominance < 1 and not likelihood.counts:
        _check_pulls(design, pooled, likelihood.terms(seen, best.eta).score ** 2, settings)

    inverse = np.linalg.inv(best.information + penalty)
    edf = float(np.trace(inverse @ best.information))
    middle = (best.information + penalty) * (scale := scale_at(best.eta, edf))
    if settings.errors == "robust":
        scores = x.T * likelihood.terms(seen, best.eta).score
        middle = scores @ scores.T + scale * penalty
    covariance = change @ inverse @ middle @ inverse @ change.T
    diagnostics = Diagnostics(n, order_by)
    if not likelihood.is_least_squares:
        diagnostics = Diagnostics(
            n, order_by, dispersion=scale if likelihood.estimates_scale else None
        )
    elif settings.checks:
        weights = np.sqrt(seen.weights)
        diagnostics = _checks((seen.y - best.eta) * weights, x * weights[:, None], order_by)
    return Model(
        design=design,
        family=settings.family,
        link=settings.link,
        errors=settings.errors,
        weights=(change @ best.beta).tolist(),
        covariance_root=linalg.block_diag(
            *(root_of(covariance[b.span, b.span]) for b in design.blocks)
        ).tolist(),
        joint_covariance=False,
        basis_means=[0.0] * design.size,
        n=n,
        dropped=dropped,
        edf=edf,
        deviance=deviance,
        null_deviance=null,
        saturated_log_likelihood=likelihood.saturated(seen) * likelihood.has_distribution,
        mean_weight=float(seen.weights.mean()) if likelihood.weighs_saturated else 1.0,
        diagnostics=diagnostics,
    )


def _check_pulls(design: Design, pooled: Batch, squares: Numbers, settings: ColumnSettings) -> None:
    response, n, share = design.parsed.response, len(squares), settings.rules.dominance
    others = (x for x in _values(settings) if settings.holder(x) != settings.holder(response))
    levels = [
        LEVELS_COVER * min(rows, COMMON * n) for x in others for rows in _level_rows(x, pooled)
    ]
    most = share / (1 - share) * min([n, *levels])
    if squares.max() > most * (squares.sum() - squares.max()) / n:
        raise pulls_a_level(response.label)


def _checks(residuals: Numbers, x: Numbers, order_by: str) -> Diagnostics:
    z, q, n = residual_graph.standardise(residuals), np.linalg.qr(x)[0], len(x)
    m2, m3, m4 = (np.mean((z - z.mean()) ** power) for power in (2, 3, 4))
    swing, lag = z**2 - np.mean(z**2), np.r_[0, z[:-1]]
    lag -= q @ (lag @ q)
    return Diagnostics(
        n,
        order_by,
        edges=residual_graph.count_standardised_edges(z),
        jarque_bera=float(n * (m3**2 / m2**3 / 6 + (m4 / m2**2 - 3) ** 2 / 24)),
        breusch_pagan=float(n * np.sum((swing @ q) ** 2) / (swing @ swing))
        if len(x.T) > 1
        else None,
        breusch_godfrey=float(n * (z @ lag) ** 2 / (z @ z) / (lag @ lag)),
        durbin_watson=float(np.sum(np.diff(z) ** 2) / (z @ z)),
    )
