"""The ideal functionality of the row fit: textbook numpy on the pooled table, with no noise.

It shares the formula's meaning with the protocol, and nothing else.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from hushfit.protocols.disclosure.rules import Rules, strictest
from hushfit.protocols.rows.plain_agreement import names, numbers, plain_agreement
from hushfit.protocols.rows.settings import RowSettings
from hushfit.protocols.rows.site import Site
from hushfit.protocols.rows.start import dates_beside_numbers
from hushfit.protocols.statistics import empty_cells
from hushfit.protocols.statistics.batches import row_count
from hushfit.protocols.statistics.design import Design
from hushfit.protocols.statistics.encodings import Factor
from hushfit.protocols.statistics.expressions import PARTY, Name
from hushfit.protocols.statistics.likelihoods.base import Likelihood, Observed
from hushfit.protocols.statistics.likelihoods.cox import with_plain_events
from hushfit.protocols.statistics.model import Model
from hushfit.protocols.statistics.table import Batch, Numbers


class Figures(NamedTuple):
    """What a table prints of a model. The coefficients are in standard errors."""

    n: int
    ratios: list[float]
    std_errors: list[float]
    deviance: float

    @classmethod
    def of(cls, model: Model) -> "Figures":
        table = model.coefficients()
        ratios, errors = [row.statistic for row in table], [row.std_error for row in table]
        return cls(model.n, ratios, errors, model.deviance)


def plain_fit(sites: Sequence[Site], settings: RowSettings) -> list[Figures]:
    rules = strictest(site.rules for site in sites).under(settings.subset)
    if len(sites) < rules.sites:
        raise rules.refusal("sites")
    for column in sorted(sites[0].inspection.senses):
        if {"dates", "numbers"} <= {site.inspection.senses[column] for site in sites}:
            raise dates_beside_numbers(column)
    tables = [[b for b in site.rows.map(dict) if row_count(b)] for site in sites]
    agreed = plain_agreement(tables, settings.wanted, rules)
    pooled = [batch for table in tables for batch in table]
    found = []
    for formula in settings.formulas:
        classes = agreed.encodings.get(formula.response)
        if isinstance(classes, Factor):
            parts = [np.concatenate([classes.codes(formula.response, b) for b in pooled]) * 1.0]
        else:
            plain = with_plain_events(formula, agreed.encodings)
            parts = [numbers(pooled, part) for part in plain.response_parts]
        weights = numbers(pooled, settings.weight) if settings.weight else np.ones(agreed.n)
        seen = settings.likelihood.observe(formula.response.label, parts, weights)
        found.append(_fit(agreed.design(formula), pooled, seen, settings, rules))
    return found


class _Working(NamedTuple):
    deviance: float
    pearson: float
    scores: Numbers
    information: Numbers


def _fit(
    design: Design, pooled: Sequence[Batch], seen: Observed, settings: RowSettings, rules: Rules
) -> Figures:
    likelihood, (n, size) = settings.likelihood, (len(seen.y), design.size)
    rules.check_coefficient_share(size, n, design.formula)
    x = np.vstack([design.matrix(batch) for batch in pooled])
    if cells := empty_cells.empty(design, empty_cells.filled(design, x.sum(axis=0))):
        return _fit(empty_cells.without(design, cells), pooled, seen, settings, rules)
    design.whitener(x.T @ x, n / 16)  # refuses a collinear term
    design, _ = design.centred(x.T @ x, x.mean(axis=0), n)
    x, offset = (
        np.vstack([design.matrix(b) for b in pooled]),
        np.concatenate([design.offset(b) for b in pooled]),
    )
    for block in design.blocks:
        left, sizes, _ = np.linalg.svd(x[:, : block.span.stop], full_matrices=False)
        if np.sum(left[:, sizes > 1e-9] ** 2, axis=1).max() > rules.leverage:
            raise rules.refusal("leverage", block.label)

    beta, penalty = np.zeros(size), np.zeros((size, size))
    if likelihood.compares_rows:
        strata = list(zip(*(names(pooled, each) for each in design.parsed.strata), strict=True))
        same = np.array([[a == b for b in strata] for a in strata])
    else:
        level = likelihood.link.of_mean(np.array([np.average(seen.y, weights=seen.weights)]))
        beta = np.linalg.lstsq(x, np.full(n, level[0] - offset.mean()))[0]
    for _ in range(60):
        eta = x @ beta + offset
        if likelihood.theta:
            likelihood = _with_best_theta(likelihood, seen, eta)
        at = (
            _cox(x, eta, seen, same) if likelihood.compares_rows else _glm(x, eta, seen, likelihood)
        )
        target = at.information @ beta + at.scores.sum(axis=0)
        if design.penalties():
            loss = at.pearson + beta @ (2 * target - at.information @ beta)
            penalty = _reml(
                at.information,
                target,
                list(design.penalties()),
                loss if likelihood.estimates_scale else None,
                n,
            )
        before, beta = beta, np.linalg.solve(at.information + penalty, target)
        if (beta - before) @ at.information @ (beta - before) < 1e-10 * at.deviance / n:
            break

    bread = np.linalg.inv(at.information + penalty)
    scale = at.pearson / (n - np.trace(bread @ at.information)) if likelihood.estimates_scale else 1
    covariance, scores, factor = scale * bread, at.scores, 1.0
    if settings.clusters:
        labels = list(
            zip(names(pooled, settings.clusters), names(pooled, Name(PARTY)), strict=True)
        )
        members = np.array([[label == each for each in labels] for label in set(labels)])
        scores, factor = members @ scores, len(members) / (len(members) - 1)
    if settings.errors != "model":
        covariance = bread @ (factor * scores.T @ scores + scale * penalty) @ bread
    units = design.to_user_units()
    errors = np.sqrt(np.diag(units @ covariance @ units.T))
    return Figures(n, (units @ beta / errors).tolist(), errors.tolist(), at.deviance)


def _glm(x: Numbers, eta: Numbers, seen: Observed, likelihood: Likelihood) -> _Working:
    mean, slope = likelihood.link.mean(eta), likelihood.link.slope(eta)
    precision = seen.weights / likelihood.variance(mean)
    # The deviance is twice the integral of (y - t) / V(t) from the mean to y.
    nodes, heights = np.polynomial.legendre.leggauss(64)
    steps = ((1 + nodes) / 2) ** 3
    gaps = (mean - seen.y)[:, None]
    integrand = gaps**2 * steps / likelihood.variance(seen.y[:, None] + gaps * steps + 1e-300)
    deviance = 3 * seen.weights @ integrand @ (heights * ((1 + nodes) / 2) ** 2)
    scores = x * (precision * slope * (seen.y - mean))[:, None]
    return _Working(
        float(deviance),
        float(precision @ (seen.y - mean) ** 2),
        scores,
        x.T * (precision * slope**2) @ x,
    )


def _cox(x: Numbers, eta: Numbers, seen: Observed, same_stratum: Numbers) -> _Working:
    """One event at a time, by Efron's rule."""
    assert seen.size is not None
    risk, deviance = seen.weights * np.exp(eta), 0.0
    scores, information = np.zeros(x.shape), np.zeros((x.shape[1],) * 2)
    for event in np.flatnonzero(seen.y):
        tied = same_stratum[event] * (seen.size == seen.size[event]) * seen.y
        at_risk = same_stratum[event] * (seen.size >= seen.size[event])
        shares = risk * (at_risk - tied * tied[:event].sum() / tied.sum())
        weight, total = seen.weights @ tied / tied.sum(), shares.sum()
        apart = x - shares @ x / total
        deviance -= 2 * (seen.weights[event] * eta[event] - weight * np.log(total))
        scores += apart * (seen.weights * tied / tied.sum() - weight * shares / total)[:, None]
        information += weight * apart.T * (shares / total) @ apart
    return _Working(deviance, 0.0, scores, information)


def _with_best_theta(likelihood: Likelihood, seen: Observed, eta: Numbers) -> Likelihood:
    from scipy import stats

    mean = likelihood.link.mean(eta)

    def loss(logs: Numbers) -> float:
        theta = np.exp(logs[0])
        return float(-seen.weights @ stats.nbinom.logpmf(seen.y, theta, theta / (theta + mean)))

    return type(likelihood)(likelihood.link, float(np.exp(_least(loss, 1)[0])))


def _reml(
    information: Numbers, target: Numbers, roots: list[Numbers], squares: float | None, n: int
) -> Numbers:
    """The penalty matrix for a working model. `squares` is its y'Wy, or None at scale 1."""
    each = np.array([root.T @ root * np.trace(information) / np.sum(root**2) for root in roots])
    sizes, axes = np.linalg.eigh(each.sum(axis=0))
    rough = axes[:, sizes > 1e-11 * sizes[-1]]

    def loss(logs: Numbers) -> float:
        penalty = np.tensordot(np.exp(logs), each, 1)
        explained = target @ np.linalg.solve(information + penalty, target)
        free = n - len(target) + rough.shape[1]
        misfit = -explained if squares is None else free * np.log(squares - explained)
        return float(
            misfit
            + np.linalg.slogdet(information + penalty)[1]
            - np.linalg.slogdet(rough.T @ penalty @ rough)[1]
        )

    return np.tensordot(np.exp(_least(loss, len(roots))), each, 1)


def _least(loss: Callable[[Numbers], float], size: int) -> Numbers:
    from scipy import optimize

    bounds = [(-16.0, 16.0)] * size
    return np.asarray(
        optimize.minimize(loss, np.zeros(size), method="Powell", bounds=bounds, tol=1e-9).x
    )
