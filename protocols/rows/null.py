"""The means of a model's columns and of its response, and from them the model with no terms."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hushfit.actors import Party
from hushfit.actors.errors import Refusal
from hushfit.protocols.disclosure.noise import Amounts, Noise
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.disclosure.solvable import most_sums
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.basis import Basis
from hushfit.protocols.rows.exposure import Protection
from hushfit.protocols.rows.newton import Start, maximise
from hushfit.protocols.rows.pooling import pooled_numbers
from hushfit.protocols.rows.sample import Objective, Sample
from hushfit.protocols.statistics.design import Design
from hushfit.protocols.statistics.likelihoods.base import Likelihood
from hushfit.protocols.statistics.model import Errors
from hushfit.protocols.statistics.table import Numbers

_COEFFICIENTS_A_CASE = 4  # times the rule coefficient_share
_ROWS_A_MEAN = 3  # sharp sums could be solved for so many rows each


@dataclass(frozen=True)
class Null:
    start: Start
    constant: Numbers
    """The coefficients that make the linear predictor 1, or as near to that as the terms come."""
    intercept: float
    """Rough, if there is an offset."""
    mean_weight: float
    means: Numbers
    gram: Numbers
    """Blurred, but sharp where the columns of `poly` and `scale` depend on it."""
    room: float
    """The most coefficients that the outcome allows."""


async def open_null(
    me: Party, sample: Sample, basis: Basis, protection: Protection, noise: Noise, errors: Errors
) -> Null:
    likelihood, units, formula = sample.likelihood, sample.units, sample.design.parsed
    own = await me.compute(_noisy_sums, sample, basis, protection, noise)
    grid = np.ones(len(own))
    grid[:4] = units.weight * np.array([1, units.scale, units.scale, 1])
    pooled = await pooled_numbers(me, releases.MEANS, own, grid)
    (weight, response, offset, rate), sums, rest = np.split(pooled, [4, 4 + len(basis.gram)])
    gram = basis.gram.copy()
    for block in sample.polynomial_blocks:
        entries, rest = np.split(rest, [block.size**2])
        gram[block.span, block.span] = entries.reshape(block.size, block.size)

    mean = np.array([units.centre + response / weight])
    if likelihood.counts:  # noise may have taken the mean of a rare outcome past its limit
        margin = units.scale / units.n
        mean = mean.clip(margin, 1 - margin if likelihood.takes_classes else None)
    if sample.design.size > (room := _room(sample, float(mean[0]), weight, errors, len(me.names))):
        raise _too_few_events(sample)
    with np.errstate(all="ignore"):
        level = likelihood.link.of_mean(mean)
    intercept = float(level[0])
    if formula.offsets:
        is_log = likelihood.link.name == "log" and rate > 0
        intercept -= math.log(rate / weight) if is_log else offset / weight
    constant = sums * basis.seen * (not likelihood.compares_rows)
    if formula.intercept and not likelihood.compares_rows:
        constant = np.linalg.solve(basis.transform, np.eye(len(sums))[0])

    variance = float(likelihood.variance(mean)[0]) * units.n / weight
    curvature = float(likelihood.link.slope(level)[0]) ** 2 / variance
    scale = units.scale**2 / variance if likelihood.estimates_scale else 1.0
    if not math.isfinite(intercept + curvature):
        raise Refusal(
            f"the {likelihood.link.name} link cannot take the mean of {formula.response.label}."
        )
    start = Start(intercept * constant, variance, curvature * basis.seen, scale)
    means = np.linalg.solve(basis.transform.T, sums) / units.n
    if formula.intercept and not likelihood.compares_rows:
        gram[0] = gram[:, 0] = units.n * np.r_[1, means[1:]]
    return Null(start, constant, intercept, weight / units.n, means, gram, room)


def _room(sample: Sample, mean: float, weight: float, errors: Errors, sites: int) -> float:
    """The most coefficients for these events.

    A coefficient says about as much as it takes to name one case, so with more coefficients than
    cases the fit would name them all to someone who knows the predictors.
    """
    likelihood, is_grouped = sample.likelihood, sample.response.formula.response_form == "cbind"
    if not (likelihood.counts and likelihood.has_distribution):
        return math.inf
    rarer = min(mean, 1 - mean) if likelihood.takes_classes else mean
    # Weights count people, unless robust errors show them to be a survey's.
    people = weight if errors == "model" else weight / sample.heft
    trials = people if is_grouped else max(people, sample.units.n)
    rules, cases = sample.site.rules, rarer * trials
    room = _COEFFICIENTS_A_CASE * rules.coefficient_share * cases
    if rules.blur and errors != "model":
        # Each pair of coefficients adds an equation, though in a large table a faint one.
        room = max(math.sqrt(2 * room), room / 8)
    if rules.blur and rarer < 1 and rules.coefficient_share <= Rules().coefficient_share:
        outside = trials * (1 - 1 / sites)
        room = min(room, most_sums(outside, outside * min(rarer, 0.5)))
    return room


def _too_few_events(sample: Sample) -> Refusal:
    return Refusal(
        f"refused by the rule coefficient_share: the model {sample.design.formula} has too many "
        "coefficients for the cases of the rarer outcome, which could then be worked out. Robust "
        "errors and a small table leave room for fewer. Use fewer terms, levels or knots."
    )


def _noisy_sums(sample: Sample, basis: Basis, protection: Protection, noise: Noise) -> Numbers:
    own, units, (amounts, shields, _) = basis.own, sample.units, protection
    weight, response, offset, rate = own.null
    spread = units.scale * max(
        1, math.sqrt(own.other_variation.total[-1] / sample.site.inspection.rows)
    )
    persons = amounts.bins * (_would_name_rows(sample, amounts) and not amounts.is_exact)
    in_means = max(amounts.estimate, persons / math.sqrt(units.n))
    size = units.weight * max(amounts.for_spread(spread).person / 2, persons)
    first = np.array([weight, response - units.centre * weight])
    in_weight = max(size * sample.response.is_weighted, units.weight * sample.site.aim.in_rows)
    first += noise.part(np.array([in_weight, size * spread]))
    rough = np.array([offset, rate]) * (1 + 0.02 * noise.normal(2))  # they serve only as a start
    sums = own.sums @ basis.transform + noise.part(np.where(basis.seen, in_means, 0))
    sums += shields @ noise.normal(shields.shape[1])
    parts, rest = [first, rough, sums], own.polynomials
    for block in sample.polynomial_blocks:
        entries, rest = np.split(rest, [block.size**2])
        products = entries.reshape(block.size, block.size)
        parts.append(entries + noise.matrix(products, 2 * in_means / math.sqrt(units.n)).ravel())
    return np.concatenate(parts)


def _would_name_rows(sample: Sample, amounts: Amounts) -> bool:
    """Sharp means could be solved for which of a few known rows meet a condition.

    The few may be those that it leaves out, those that it decides on, or those in which this run
    differs from an earlier one.
    """
    outside, aim = sample.site.inspection.outside, sample.site.aim
    fewest = min(outside, aim.in_doubt / 3 or outside)  # a rare row takes some three bits to name
    is_few = fewest <= _ROWS_A_MEAN * sample.design.size or amounts.earlier > 0
    return is_few and outside > 0


async def null_deviance(
    me: Party,
    objective: Objective,
    null: Null,
    likelihood: Likelihood,
    amounts: Amounts,
    noise: Noise,
) -> float:
    """This site's part of it. With an offset, the intercept has to be fitted first."""
    sample, start = objective.sample, null.start
    formula, intercept = sample.design.parsed, null.intercept
    if not formula.intercept or likelihood.compares_rows:
        intercept = 0.0
    elif formula.offsets:
        root = math.sqrt(sample.units.n)
        alone = replace(sample, design=Design(formula.text, {}), likelihood=likelihood)
        constant = Objective(alone, np.array([[1 / root]]))
        first = start._replace(coefficients=np.array([intercept * root]), shape=start.shape[:1])
        coarser = replace(amounts, estimate=min(2 * amounts.estimate, 1), jump=0)
        found = await maximise(me, constant, first, coarser, noise, finds_theta=False)
        intercept = found.coefficients[0] / root
    deviance = (await me.compute(objective.at, intercept * null.constant, likelihood)).deviance
    return deviance if math.isfinite(deviance) else 0.0
