"""From the coefficients to a model: its deviance, its covariance and its checks."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np

from hushfit.actors import Party
from hushfit.actors.errors import Refusal
from hushfit.protocols.disclosure.noise import Noise, rounded_bound
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.agreed import Agreed
from hushfit.protocols.rows.basis import Basis
from hushfit.protocols.rows.bins import Look, look_along_fit, looks_along_predictors, order_of
from hushfit.protocols.rows.covariance import Sandwich, own_meat, sharpen
from hushfit.protocols.rows.hazards import check_hazards
from hushfit.protocols.rows.matrices import Blurred, open_blurred
from hushfit.protocols.rows.newton import Estimate
from hushfit.protocols.rows.null import Null, null_deviance
from hushfit.protocols.rows.pooling import pooled_numbers
from hushfit.protocols.rows.residuals import Fitted, check_residuals
from hushfit.protocols.rows.sample import Objective, Sample
from hushfit.protocols.rows.settings import RowSettings
from hushfit.protocols.statistics import contrasts, growth
from hushfit.protocols.statistics.design import Design
from hushfit.protocols.statistics.diagnostics import Diagnostics
from hushfit.protocols.statistics.expressions import PARTY, Expression, columns_of
from hushfit.protocols.statistics.formula import Formula
from hushfit.protocols.statistics.model import Model, term_tests
from hushfit.protocols.statistics.solve import LeastSquares, Solution
from hushfit.protocols.statistics.table import Numbers

FEWEST_CLUSTERS = 10


class Candidate(NamedTuple):
    """A model that has passed the rules on outlying rows."""

    agreed: Agreed
    formula: Formula
    sample: Sample
    basis: Basis


@dataclass(frozen=True)
class Fit:
    candidate: Candidate
    objective: Objective
    null: Null
    estimate: Estimate

    @property
    def agreed(self) -> Agreed:
        return self.candidate.agreed

    @property
    def basis(self) -> Basis:
        return self.candidate.basis

    @property
    def design(self) -> Design:
        return self.objective.sample.design

    @property
    def weights(self) -> Numbers:
        return self.basis.transform @ self.estimate.coefficients

    @property
    def influence(self) -> Numbers:
        transform = self.basis.transform
        return np.asarray(transform @ self.estimate.solution.influence @ np.linalg.inv(transform))

    @property
    def rough_root(self) -> Numbers:
        variance = self.estimate.scale * (1 + self.estimate.amounts.estimate**2)
        return math.sqrt(variance) * self.basis.transform @ self.estimate.solution.root

    @property
    def evidence(self) -> growth.Evidence:
        return growth.Evidence(
            self.design, self.influence, self.weights, self.rough_root, self.agreed.n
        )

    def solved(self, information: Blurred) -> Solution:
        penalties, logs = self.objective.penalties, self.estimate.solution.log_penalties
        return LeastSquares(information.pooled, np.zeros(self.design.size), penalties).at(logs)


@dataclass(frozen=True)
class _Totals:
    deviance: float
    pearson: float
    null_deviance: float
    saturated: float
    clusters: int
    shielded: float
    """The most variance that the shields add to any estimate, as a share of its own."""
    information: Blurred
    meat: Blurred | None


async def finish(
    me: Party,
    fit: Fit,
    settings: RowSettings,
    declared: tuple[str, ...],
    noise: Noise,
) -> Model:
    sample, estimate, n, transform = (
        fit.objective.sample,
        fit.estimate,
        fit.agreed.n,
        fit.basis.transform,
    )
    likelihood, amounts = estimate.likelihood, estimate.amounts
    totals = await _open_totals(me, fit, settings, noise)
    solution = (
        estimate.solution
        if likelihood.is_least_squares
        else await me.compute(fit.solved, totals.information)
    )
    edf = float(np.trace(solution.influence)) if fit.objective.penalties else float(fit.design.size)
    dispersion = totals.pearson / (n - edf)
    scale = dispersion if likelihood.estimates_scale else 1.0

    # From here on the basis is R's own: smooths are centred, and `poly` is orthogonal.
    design, change = await me.compute(fit.design.centred, fit.null.gram, fit.null.means, n)
    to_design = np.linalg.solve(change, transform)
    weights = to_design @ estimate.coefficients
    weights[0] += sample.response.shift
    sharp = await me.compute(_contrasts, design, weights, to_design @ solution.root, declared)

    (root, diagnostics) = await _errors_and_checks(
        me, fit, settings, totals, solution, scale, dispersion, sharp @ to_design, noise
    )
    widening = 1 + amounts.pooled(len(me.names)) ** 2
    spread = math.sqrt(widening - 1 + min(totals.shielded, 1))
    root = to_design @ root * math.sqrt(scale * widening)
    means = fit.null.means @ change
    influence = to_design @ solution.influence @ np.linalg.inv(to_design)
    centred = change.T @ fit.basis.gram @ change
    if not design.blocks[0].parts:
        centred = centred - np.outer(centred[0], centred[0]) / centred[0, 0]
    residual_df = n - edf if likelihood.estimates_scale else None
    return Model(
        design=design,
        family=settings.family,
        link=settings.link,
        theta=likelihood.theta,
        weights=weights.tolist(),
        covariance_root=root.tolist(),
        basis_means=means.tolist(),
        n=n,
        dropped=fit.agreed.dropped,
        edf=edf,
        deviance=totals.deviance,
        null_deviance=totals.null_deviance,
        saturated_log_likelihood=totals.saturated,
        tests=term_tests(design, weights, root, residual_df, (influence, centred)),
        diagnostics=diagnostics,
        response_levels=sample.response.classes.levels if sample.response.classes else (),
        errors=settings.errors,
        contrasts=declared,
        noise=0.0 if amounts.is_exact else rounded_bound(spread),
        warnings=_warnings(fit, settings, amounts.pooled(len(me.names)), totals.shielded),
    )


async def _open_totals(me: Party, fit: Fit, settings: RowSettings, noise: Noise) -> _Totals:
    objective, estimate, transform = fit.objective, fit.estimate, fit.basis.transform
    sample, likelihood, amounts = objective.sample, estimate.likelihood, estimate.amounts
    null = await null_deviance(me, objective, fit.null, likelihood, amounts, noise.fork("null"))
    own = await me.compute(objective.at, estimate.coefficients, likelihood, True)
    (saturated,) = await me.compute(
        sample.total, lambda rows: [likelihood.saturated(rows.seen)], True
    )
    meat, clusters = None, 0
    if settings.errors != "model" and estimate.scale:
        meat, clusters = await me.compute(
            own_meat, sample, likelihood, transform, fit.weights, settings.clusters
        )
        noisy_rows = objective.shields * noise.normal(objective.shields.shape[1])
        meat += estimate.scale * noisy_rows @ noisy_rows.T
    shielded = (
        np.linalg.svdvals(estimate.solution.root.T @ objective.shields).max(initial=0) ** 2
        * 1.2 ** noise.normal(1)[0]
    )

    units = np.array([estimate.scale or fit.null.start.scale] * 3 + [1, 1, 1])
    sizes = amounts.person * units * [1, 1, 1, bool(saturated), 0, 0]
    sizes[2] += amounts.person * fit.null.start.scale * (amounts.jump > 0)
    sums = np.array([own.deviance, own.pearson, null, saturated, clusters, shielded]) + noise.part(
        sizes
    )
    if likelihood.is_least_squares:
        sums[1] = 0  # it is the deviance, and to open it twice would halve its noise

    async def blurred(
        branch: Party, matrix: Numbers | None, label: str, unit: float
    ) -> Blurred | None:
        if matrix is None:
            return None
        return await open_blurred(
            branch, matrix / unit, estimate.information, amounts, noise.fork(label)
        )

    found: list[Any] = await me.together(
        lambda branch: pooled_numbers(branch, releases.DEVIANCE, sums, units),
        lambda branch: blurred(
            branch, None if likelihood.is_least_squares else own.information, "bread", 1
        ),
        lambda branch: blurred(branch, meat, "meat", estimate.scale),
    )
    (deviance, pearson, null, saturated, clusters, shielded), information, opened_meat = found
    if settings.cluster and estimate.scale and clusters < FEWEST_CLUSTERS - 0.5:
        raise Refusal(
            f"{settings.cluster} has fewer than {FEWEST_CLUSTERS} clusters, too few for clustered "
            "errors. Make it a term of the model instead."
        )
    deviance = max(float(deviance), 0.0) if estimate.scale else 0.0
    pearson = deviance if likelihood.is_least_squares else max(float(pearson), 0.0)
    return _Totals(
        deviance,
        pearson,
        max(float(null), 0.0),
        float(saturated),
        round(clusters),
        float(shielded),
        information or estimate.information,
        opened_meat,
    )


def _contrasts(
    design: Design, weights: Numbers, root: Numbers, declared: tuple[str, ...]
) -> Numbers:
    """Along which the covariance must be sharp."""
    rows = [*design.to_user_units(), *(contrasts.weights(text, design) for text in declared)]
    # To first order, a term's Wald test depends on its covariance along this contrast alone.
    for block in design.blocks:
        if block.size > 1 and not block.term.is_penalised:
            rows.append(np.zeros(design.size))
            spread = root[block.span]
            rows[-1][block.span] = np.linalg.lstsq(spread @ spread.T, weights[block.span])[0]
    return np.array(rows)


async def _errors_and_checks(
    me: Party,
    fit: Fit,
    settings: RowSettings,
    totals: _Totals,
    solution: Solution,
    scale: float,
    dispersion: float,
    sharp: Numbers,
    noise: Noise,
) -> tuple[Numbers, Diagnostics]:
    estimate, n, sample = fit.estimate, fit.agreed.n, fit.objective.sample
    likelihood, amounts = estimate.likelihood, estimate.amounts
    order = order_of(fit.agreed, settings)
    looks = _looks(fit, order)
    if not scale:
        return solution.root, Diagnostics(
            n, order.label if order else "rows", edges=0, connectedness=0.0
        )

    factor = (
        estimate.scale / scale * totals.clusters / (totals.clusters - 1)
        if totals.clusters
        else estimate.scale / scale
    )
    penalty = fit.objective.penalties.root(solution.log_penalties)
    sandwich = Sandwich(
        solution.root,
        totals.information,
        totals.meat,
        factor,
        penalty.T @ penalty,
        None if totals.meat else fit.objective.shields,
    )
    is_yes_or_no = likelihood.takes_classes and not sample.response.is_weighted
    has_dispersion = not (likelihood.is_least_squares or likelihood.compares_rows)
    has_dispersion &= likelihood.estimates_scale or not is_yes_or_no
    spread = totals.deviance / n if likelihood.is_least_squares else scale
    fitted = Fitted(
        fit.objective, likelihood, n, fit.weights, totals.information, spread,
        unit=max(math.sqrt(spread * fit.null.start.variance), 0.5 * is_yes_or_no),
        mean_weight=fit.null.mean_weight,
        dispersion=max(dispersion / scale, 1) if has_dispersion else 1,
    )  # fmt: skip
    found: list[Any] = await me.together(
        lambda branch: sharpen(
            branch, sandwich, sharp, len(settings.contrasts), amounts, noise.fork("errors")
        ),
        lambda branch: check_residuals(branch, fitted, looks, order, amounts, noise.fork("checks")),
        lambda branch: check_hazards(branch, fitted, amounts, noise.fork("hazards")),
    )
    root, checks, drifts = found
    return root, msgspec.structs.replace(
        checks, dispersion=dispersion if has_dispersion else None, proportional_hazards=drifts
    )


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


def _warnings(fit: Fit, settings: RowSettings, noise: float, shielded: float) -> tuple[str, ...]:
    formula = fit.candidate.formula
    found = [*fit.agreed.warnings(formula), *growth.warnings(formula, fit.evidence)]
    if not fit.estimate.amounts.is_light:
        found.append(
            f"Sharp results for {formula.text} could have given a person away, alone or beside "
            f"earlier ones. So its estimates carry noise of about {noise:.1g} standard errors"
            + (", and more where they rest on a few outlying rows" if shielded else "")
            + ". The standard errors include it."
        )
    if any(PARTY in columns_of(each) for each in settings.expressions_but_strata):
        found.append(
            f"With {PARTY} in the analysis, every site may learn how the others differ, "
            "and how many rows it has."
        )
    return tuple(found)
