"""The sums at a fit's final coefficients: deviances, the information and a sandwich's meat."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hushfit.actors import Party
from hushfit.actors.errors import Refusal
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.covariance import Sandwich
from hushfit.protocols.rows.matrices import Blurred, open_blurred
from hushfit.protocols.rows.meat import Filling, Outline, open_meat, outline_meat
from hushfit.protocols.rows.null import null_deviance
from hushfit.protocols.rows.pooling import at_any_site, pooled_numbers
from hushfit.protocols.rows.sample import Point
from hushfit.protocols.rows.scores import Scores, scores_of
from hushfit.protocols.rows.settings import RowSettings
from hushfit.protocols.rows.stages import Fit
from hushfit.protocols.statistics.solve import Solution
from hushfit.protocols.statistics.table import Numbers

FEWEST_CLUSTERS = 10


@dataclass(frozen=True)
class Totals:
    deviance: float
    null_deviance: float
    saturated: float
    edf: float
    dispersion: float
    scale: float
    shielded: float
    """The most variance that the shields add to any estimate, as a share of its own."""
    has_heavy_rows: bool
    """Robust errors carry noise for them."""
    solution: Solution
    sandwich: Sandwich


async def open_totals(me: Party, fit: Fit, settings: RowSettings, noise: Noise) -> Totals:
    objective, estimate = fit.objective, fit.estimate
    likelihood, amounts = estimate.likelihood, estimate.amounts
    null = await null_deviance(me, objective, fit.null, likelihood, amounts, noise.fork("null"))
    own = await me.compute(objective.at, estimate.coefficients, likelihood, True)
    scores = None
    if settings.errors != "model" and estimate.scale:
        scores = await me.compute(scores_of, fit, own, settings.clusters, noise)
    sums, units = await me.compute(_noisy_sums, fit, own, null, scores, noise)
    assert own.information is not None
    filling = scores and Filling(scores.products, own.information)

    async def open_bread(me: Party) -> Blurred | None:
        """That of least squares does not depend on the coefficients, and is open already."""
        if likelihood.is_least_squares:
            return None
        blur = await me.compute(objective.blurring, noise.fork("bread"))
        return await open_blurred(me, own.information, estimate.information, amounts, blur)

    async def outline(me: Party) -> Outline | None:
        return await outline_meat(me, fit, filling, noise.fork("outline")) if filling else None

    found: list[Any] = await me.together(
        lambda me: pooled_numbers(me, releases.DEVIANCE, sums, units),
        open_bread,
        outline,
        lambda me: at_any_site(me, releases.HEAVY, [scores.has_heavy_rows] if scores else []),
    )
    pooled, information, rough, any_heavy = found
    deviance, pearson, null, saturated, clusters, shielded = pooled.tolist()
    if scores and settings.cluster and round(clusters) < FEWEST_CLUSTERS:
        raise Refusal(
            f"{settings.cluster} has fewer than {FEWEST_CLUSTERS} clusters, too few for clustered "
            "errors. Make it a term of the model instead."
        )

    solution = await me.compute(fit.solved, information) if information else estimate.solution
    edf = float(np.trace(solution.influence) if objective.penalties else fit.design.size)
    deviance = max(deviance, 0.0) if estimate.scale else 0.0
    pearson = deviance if likelihood.is_least_squares else max(pearson, 0.0)
    dispersion = pearson / (fit.agreed.n - edf)
    scale = dispersion if likelihood.estimates_scale else 1.0

    sandwich = Sandwich(solution.root, information or estimate.information)
    if filling and scale:
        meat = await open_meat(me, fit, filling, sandwich.information, rough, noise.fork("meat"))
        few_clusters = clusters / (clusters - 1) if settings.cluster else 1
        penalty = objective.penalties.root(solution.log_penalties)
        factor = few_clusters * estimate.scale / scale
        sandwich = replace(sandwich, meat=meat, meat_factor=factor, prior=penalty.T @ penalty)
    else:
        sandwich = replace(sandwich, shields=objective.shields)
    null = max(null, 0.0)
    figures = deviance, null, saturated, edf, dispersion, scale, shielded
    return Totals(*figures, any(any_heavy), solution, sandwich)


def _noisy_sums(
    fit: Fit, own: Point, null: float, scores: Scores | None, noise: Noise
) -> tuple[Numbers, Numbers]:
    """With their units."""
    objective, estimate, null_scale = fit.objective, fit.estimate, fit.null.start.scale
    likelihood, amounts = estimate.likelihood, estimate.amounts
    (saturated,) = objective.sample.total(lambda rows: [likelihood.saturated(rows.seen)], True)
    # The size of the shields describes their rows, so it is opened only roughly.
    reach = np.linalg.svdvals(estimate.solution.root.T @ objective.shields).max(initial=0)
    shielded = reach**2 * 1.2 ** noise.normal(1)[0]

    clusters = scores.clusters if scores else 0
    weight = fit.null.mean_weight if likelihood.weighs_saturated else 1
    units = np.array([estimate.scale or null_scale] * 3 + [weight, 1, 1])
    sizes = amounts.person * units * [1, 1, 1, bool(saturated), 0, 0]
    # Beside the count of rows, this one can tell whether a certain person is in a subset.
    sizes[4] = objective.sample.site.aim.in_rows * bool(clusters)
    if clusters > FEWEST_CLUSTERS and not amounts.is_exact:
        sizes[4] += amounts.bins
    sizes[2] += amounts.person * null_scale * (amounts.jump > 0)
    sums = np.array([own.deviance, own.pearson, null, saturated, clusters, shielded])
    sums += noise.part(sizes)
    if likelihood.is_least_squares:
        sums[1] = 0  # it is the deviance, and to open it twice would halve its noise
    return sums, units
