"""From the coefficients to a model: its covariance, its checks and its warnings."""

import math
from typing import Any

import msgspec
import numpy as np

from hushfit.actors import Party
from hushfit.protocols.disclosure.noise import Noise, rounded_bound
from hushfit.protocols.rows.bins import Look, look_along_fit, looks_along_predictors, order_of
from hushfit.protocols.rows.covariance import sharpen
from hushfit.protocols.rows.hazards import check_hazards
from hushfit.protocols.rows.residuals import Fitted, check_residuals
from hushfit.protocols.rows.ripples import with_ripples
from hushfit.protocols.rows.settings import RowSettings
from hushfit.protocols.rows.stages import Fit
from hushfit.protocols.rows.totals import Totals, open_totals
from hushfit.protocols.statistics import contrasts, growth, tails
from hushfit.protocols.statistics.design import Design
from hushfit.protocols.statistics.diagnostics import Diagnostics, dispersion_of_repeats
from hushfit.protocols.statistics.encodings import Factor
from hushfit.protocols.statistics.expressions import PARTY, Expression, columns_of
from hushfit.protocols.statistics.model import Model, term_tests
from hushfit.protocols.statistics.table import Numbers


async def finish(
    me: Party, fit: Fit, settings: RowSettings, declared: tuple[str, ...], noise: Noise
) -> Model:
    n, response = fit.agreed.n, fit.objective.sample.response
    likelihood, amounts = fit.estimate.likelihood, fit.estimate.amounts
    totals = await open_totals(me, fit, settings, noise)

    # From here on the basis is R's own: smooths are centred, and `poly` is orthogonal.
    design, change = await me.compute(fit.design.centred, fit.null.gram, fit.null.means, n)
    to_design = np.linalg.solve(change, fit.basis.transform)
    weights = to_design @ fit.estimate.coefficients
    weights[0] += response.shift
    rough_root = to_design @ totals.solution.root
    sharp = await me.compute(_contrasts, design, weights, rough_root, declared) @ to_design

    found: list[Any] = await me.together(
        lambda me: sharpen(
            me, totals.sandwich, sharp, len(declared), amounts, noise.fork("errors")
        ),
        lambda me: _check(me, fit, totals, settings, noise),
        lambda me: with_ripples(me, fit, noise.fork("ripples")),
    )
    (root, doubt), diagnostics, evidence = found
    spread = amounts.pooled(len(me.names))
    root = to_design @ root * math.sqrt(totals.scale * (1 + spread**2))
    influence = to_design @ totals.solution.influence @ np.linalg.inv(to_design)
    centred = change.T @ fit.basis.gram @ change
    if not design.blocks[0].parts:
        centred = centred - np.outer(centred[0], centred[0]) / centred[0, 0]
    residual_df = n - totals.edf if likelihood.estimates_scale else None
    formula = fit.candidate.formula
    stiff = *fit.agreed.warnings(formula), *growth.warnings(formula, evidence)
    widest = math.sqrt(spread**2 + min(totals.shielded, 1))
    model = Model(
        design=design,
        family=settings.family,
        link=settings.link,
        theta=likelihood.theta,
        weights=weights.tolist(),
        covariance_root=root.tolist(),
        basis_means=(fit.null.means @ change).tolist(),
        n=n,
        dropped=fit.agreed.dropped,
        edf=totals.edf,
        deviance=totals.deviance,
        null_deviance=totals.null_deviance,
        saturated_log_likelihood=totals.saturated,
        mean_weight=float(fit.null.mean_weight),
        repeats_rows=settings.repeats_rows(fit.design.parsed, _has_events(fit)),
        tests=term_tests(design, weights, root, residual_df, (influence, centred)),
        diagnostics=diagnostics,
        response_levels=response.classes.levels if response.classes else (),
        errors=settings.errors,
        contrasts=declared,
        noise=0.0 if amounts.is_exact else rounded_bound(widest),
        warnings=(
            *stiff,
            *_warnings(fit, settings, totals.shielded),
            *_about_robust_errors(formula.text, totals, doubt),
        ),
    )
    return tails.with_warnings(model)


def _contrasts(
    design: Design, weights: Numbers, root: Numbers, declared: tuple[str, ...]
) -> Numbers:
    """Along which the covariance must be sharp."""
    rows = [*design.to_user_units()]
    # To first order, a term's Wald test depends on its covariance along this contrast alone.
    for block in design.blocks:
        if block.size > 1 and not block.term.is_penalised:
            rows.append(np.zeros(design.size))
            spread = root[block.span]
            rows[-1][block.span] = np.linalg.lstsq(spread @ spread.T, weights[block.span])[0]
    return np.array([*rows, *(contrasts.weights(text, design) for text in declared)])


def _has_events(fit: Fit) -> bool:
    y, likelihood = fit.agreed.encodings.get(fit.design.parsed.response), fit.estimate.likelihood
    return isinstance(y, Factor) or (
        y is not None and y.two_valued and likelihood.reads_as_events(y.span or ())
    )


async def _check(
    me: Party, fit: Fit, totals: Totals, settings: RowSettings, noise: Noise
) -> Diagnostics:
    n, likelihood, amounts = fit.agreed.n, fit.estimate.likelihood, fit.estimate.amounts
    order = order_of(fit.agreed, settings)
    if not totals.scale:
        return Diagnostics(n, order.label if order else "rows", edges=0, connectedness=0.0)
    formula, has_events = fit.design.parsed, _has_events(fit)
    is_scored = likelihood.has_distribution and not settings.has_only_trends(formula, has_events)
    has_dispersion = settings.has_dispersion(formula, has_events)
    sample = fit.objective.sample
    scale = totals.deviance / n if likelihood.is_least_squares else totals.scale * sample.heft
    variances = [scale, totals.dispersion * has_dispersion]
    if settings.weights and settings.errors == "robust":
        # A survey's weights widen a bin's error as they do the estimates' (Rao and Scott).
        variances.append(totals.scale * float(np.diag(totals.sandwich.middle()).mean()))
    half_a_case = likelihood.counts / (2 * max(1, sample.units.trials))
    fitted = Fitted(
        objective=fit.objective,
        likelihood=likelihood,
        n=n,
        weights=fit.weights,
        information=totals.sandwich.information,
        scale=scale,
        unit=max(math.sqrt(scale * fit.null.start.variance), half_a_case),
        mean_weight=fit.null.mean_weight,
        dispersion=max(variances) / scale,
        is_scored=is_scored and not likelihood.compares_rows,
    )
    looks = _looks(fit, order)
    found: list[Any] = await me.together(
        lambda me: check_residuals(me, fitted, looks, order, amounts, noise.fork("checks")),
        lambda me: check_hazards(me, fitted, amounts, noise.fork("hazards")),
    )
    checks: Diagnostics = found[0]
    is_shown = settings.shows_dispersion(formula, has_events, knows_mean_weight=True)
    dispersion = totals.dispersion if is_shown else None
    if dispersion and settings.repeats_rows(formula, has_events):
        dispersion = dispersion_of_repeats(dispersion, n, totals.edf, float(fit.null.mean_weight))
    return msgspec.structs.replace(checks, dispersion=dispersion, proportional_hazards=found[1])


def _looks(fit: Fit, order: Expression | None) -> list[Look]:
    design, null, n = fit.design, fit.null, fit.agreed.n
    looks = looks_along_predictors(fit.agreed, design, order, np.diag(fit.influence))
    if not looks or len(design.parsed.terms) < 2 or design.parsed.offsets:
        return looks
    # The blur spoils a variance that is the small difference of two squares, but not this form.
    mean, sample = float(null.means @ fit.weights), fit.objective.sample
    mean *= not sample.likelihood.compares_rows
    spread = np.linalg.norm((fit.estimate.coefficients - mean * null.constant) * fit.basis.seen)
    return looks + look_along_fit(n, mean, float(spread) / math.sqrt(n), sample.response.shift)


def _about_robust_errors(formula: str, totals: Totals, doubt: float) -> list[str]:
    found = []
    if totals.has_heavy_rows:
        found.append(
            f"One row or a few make up much of a robust error of {formula}, which would have given "
            "their residuals away. Noise hides them, and tends to make that error too large."
        )
    if doubt > 0.02:
        found.append(
            f"The residuals of {formula} vary far less in some places than in others, so the blur "
            f"may move its smallest robust errors by {min(doubt, 1):.0%}. Large moves tend upwards."
        )
    return found


def _warnings(fit: Fit, settings: RowSettings, shielded: float) -> tuple[str, ...]:
    formula, found = fit.candidate.formula, []
    aim = fit.objective.sample.site.aim
    if shielded:
        found.append(
            f"A few rows lie so far out in {formula.text} that the fit would have given their "
            "responses away. Noise hides them, and moves only what rests on them, such as the far "
            "end of a curve."
        )
    if not (amounts := fit.estimate.amounts).is_light:
        cause = "differs from earlier results by few people" if amounts.jump else "has such rows"
        cause = "has a subset that turns on one person" if aim.in_rows else cause
        found.append(
            f"Since {formula.text} {cause}, all its estimates carry more noise than usual. "
            "The standard errors include the noise."
        )
    if size := aim.in_dropped:
        counts = (
            "numbers of rows used and dropped carry" if aim.in_rows else "number dropped carries"
        )
        found.append(
            f"The {counts} noise of about {size:.0f}. Exact counts would show whether one "
            "particular person meets a condition of this analysis."
        )
    if any(PARTY in columns_of(each) for each in settings.expressions_but_strata):
        found.append(
            f"With {PARTY} in the analysis, every site may learn how the others differ, "
            "and how many rows it has."
        )
    return tuple(found)
