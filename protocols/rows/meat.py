"""Opening the middle of a sandwich: a sum of squared residuals for each pair of columns."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.matrices import Blur, Blurred, blur_for, open_blurred
from hushfit.protocols.rows.pooling import pooled_numbers, pooled_symmetric
from hushfit.protocols.rows.stages import Fit
from hushfit.protocols.statistics.encodings import Factor
from hushfit.protocols.statistics.table import Numbers

_ROUGH = 3  # times the usual noise
_USUAL_GAP = 0.08  # in each entry, between a meat and its bread


class Filling(NamedTuple):
    """A site's own parts of both matrices."""

    meat: Numbers
    information: Numbers


class Outline(NamedTuple):
    """A rough look, so that the blur can be small where the residuals are."""

    shape: Blurred
    ratio: float
    """Of the meat to the information."""


async def outline_meat(me: Party, fit: Fit, own: Filling, noise: Noise) -> Outline:
    information, amounts = fit.estimate.information, fit.estimate.amounts
    own_ratio = max(1, np.trace(own.meat) / np.trace(own.information))
    more = np.add(*await me.compute(_persons, fit, len(me.names), noise))
    blur = Blur(_ROUGH * noise.symmetric(len(more)), _ROUGH * own_ratio * more)
    total = np.trace(own.meat) * (1 + amounts.blur(1) * noise.normal(1))
    found: list[Any] = await me.together(
        lambda me: open_blurred(me, own.meat, information, amounts, blur),
        lambda me: pooled_numbers(me, releases.INFORMATION, total, information.sizes.max()),
    )
    rough, ratio = found[0], max(float(found[1][0]) / information.sizes.sum(), 1e-9)
    trust = _trust(_ROUGH * _needed(fit)) if rough else 0
    plain = information.pooled * ratio * (1 - trust + amounts.blur(len(more)))
    return Outline(Blurred.of(plain + (trust * rough.pooled if rough else 0)), ratio)


async def open_meat(
    me: Party, fit: Fit, own: Filling, bread: Blurred, outline: Outline, noise: Noise
) -> Blurred:
    in_cells, in_each = await me.compute(_persons, fit, len(me.names), noise)

    def error() -> Numbers:
        assert bread.blur
        # With the bread's noise E and the meat's F, a variance is off by 3E² - 2EF in products of
        # two sites' noise, which no site can correct. So F holds 3E/2, beside a part of its own.
        entries = 1.5 * bread.blur.entries + 1.25 * noise.symmetric(len(own.meat))
        drawn = blur_for(own.meat, outline.shape, fit.estimate.amounts, entries)
        drawn += outline.shape.times(in_cells + in_each)
        # If that is much, the bread is a better guess. The printed errors are corrected either way.
        guess, trust = outline.ratio * (own.information + bread.error), _trust(_needed(fit))
        return np.asarray(trust * drawn + (1 - trust) * (guess - own.meat))

    own_error, unit = await me.compute(error), outline.shape.sizes.max()
    pooled = await pooled_symmetric(me, releases.INFORMATION, own.meat + own_error, unit)
    found = await me.compute(Blurred.of, pooled, own_error)
    return replace(found, in_cells=outline.shape.times(in_cells))


def _trust(noise: float) -> float:
    return 1 / (1 + (noise / _USUAL_GAP) ** 2)


def _persons(fit: Fit, sites: int, noise: Noise) -> tuple[Numbers, Numbers]:
    """For lone cells, where a squared residual spreads twice as much as a weight, and for all."""
    in_cells = fit.basis.cells.noise(noise, 2 * fit.estimate.amounts.bins)
    return in_cells, noise.symmetric(len(in_cells)) * _needed(fit) / math.sqrt(sites - 1)


def _needed(fit: Fit) -> float:
    """In each entry, if there are enough of them to solve for the people's residuals.

    It keeps what all the entries together show of one person to about the size of their noise.
    """
    amounts, size, n = fit.estimate.amounts, fit.design.size, fit.agreed.n
    factors = (block.size for block in fit.design.blocks if block.is_factor)
    sums = math.comb(size + 1, 2) - sum(math.comb(levels, 2) for levels in factors)
    if (variance := _variance_of_a_case(fit)) < 0.3:
        turn = 1 + amounts.earlier
        jump, is_solvable = (1 / variance - 2) * turn, sums * turn > n * variance / 4
    else:
        jump, is_solvable = 0.7 * amounts.bins, sums > n / 3
    return jump * size / (math.sqrt(2) * n) if is_solvable and not amounts.is_exact else 0.0


def _variance_of_a_case(fit: Fit) -> float:
    """Of the response, in units of its smallest step. It is at most 1/4 for a yes or no."""
    sample, weight = fit.objective.sample, fit.null.mean_weight
    if sample.likelihood.counts:
        return fit.null.start.variance * weight * max(1, sample.units.trials)
    y = fit.agreed.encodings[sample.response.formula.response]
    if sample.likelihood.is_least_squares and not isinstance(y, Factor) and y.two_valued:
        return fit.estimate.scale / weight / (2 * y.scale) ** 2
    return math.inf
