"""Opening a fit: its deviances, coefficients and covariances, each no sharper than it need be."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.columns.basis import Layout
from hushfit.protocols.columns.estimate import FLAT, Admitted, Estimate, magnitudes
from hushfit.protocols.columns.releases import (
    COEFFICIENTS,
    COVARIANCES,
    DEVIANCES,
    EXPLAINED,
    SMOOTHNESS,
)
from hushfit.protocols.columns.whitening import STRETCH, Whitening
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.shares import Shared, stack
from hushfit.protocols.statistics.table import Numbers

EXACT_BITS = 44
"""A fit is exact if it leaves under 2^-this of the null deviance."""
RAISED_BITS, EXACT_FIGURE_BITS, NOISY_BITS = 6, 36, 48
MAP_POINT = 54
ROOT_POINT = 38
DIAGONAL_POINT = 30


class Blur(NamedTuple):
    """What each party adds. With `blur=0`, nothing."""

    noise: Noise
    estimates: float
    """In standard errors."""
    deviances: float
    """In units of the model's scale."""
    is_raised: bool = False
    """Another result differs from this one in just a few people."""
    cover: float = 0.0
    """More in the estimates, against the response's holder. So only the other party adds it."""

    @property
    def variance(self) -> float:
        """Of all the noise in an estimate."""
        return 2 * self.estimates**2 + self.cover**2

    def bits(self, blurred: int) -> int:
        """How many leading bits of a figure to open."""
        return RAISED_BITS if self.is_raised else blurred if self.estimates else EXACT_FIGURE_BITS


class Deviances(NamedTuple):
    null: float
    residual: float
    pearson: float | None


async def open_deviances(estimate: Estimate, n: int, known_scale: bool, blur: Blur) -> Deviances:
    null, deviance = estimate.null_deviance, estimate.deviance
    is_exact = await (await (deviance < FLAT + await null.times(2.0**-EXACT_BITS))).open(EXPLAINED)
    values = stack([null, deviance, *([] if estimate.pearson is None else [estimate.pearson])])
    if blur.deviances:
        size = blur.deviances * (2.0**-estimate.unit if known_scale else 1 / n)
        own = blur.noise.fork("deviances").part(np.full(len(values), size))
        noise = _shared(values.me, own, size, values.point + 8)
        values += noise if known_scale else await (noise * values[-1])
    opened = await values.open_digits(DEVIANCES, NOISY_BITS, estimate.unit * values.me.first)
    pearson = None if estimate.pearson is None else max(float(opened[2]), 0)
    residual = 0 if is_exact else max(float(opened[1]), 0)
    return Deviances(max(float(opened[0]), residual), residual, pearson)


async def open_freedom(model: Admitted, estimate: Estimate) -> Numbers:
    """The degrees of freedom that each smooth's penalty takes away."""
    if not model.penalties.smooths:
        return np.zeros(0)
    lost = await model.penalties.lost_freedom(
        model.penalties.at(estimate.places), estimate.whitening
    )
    return await (await lost.round(8)).open(SMOOTHNESS)


def _shared(me: Party, own: Numbers, deviation: float, point: int) -> Shared:
    return Shared.sum_of(me, own, bound=9 * deviation, point=point)


@dataclass(frozen=True)
class Units:
    """From weights on the parties' own columns to the model's coefficients."""

    layout: Layout
    lead: Shared
    other: Shared
    """Row i of each is in units of 2^exponents[i]."""
    exponents: np.ndarray

    @classmethod
    async def of(cls, me: Party, layout: Layout, to_model: Numbers) -> "Units":
        size, own = len(to_model), np.linalg.norm(to_model, axis=1).tolist()
        told = [await magnitudes(me, own * (who == me.index), who, size) for who in (0, 1)]
        exponents = np.max(told, axis=0)
        scaled = np.ldexp(to_model, -exponents[:, None])
        lead, other = (
            Shared.input(me, who, scaled, (size, layout.width(who)), bound=1, point=MAP_POINT)
            for who in (layout.lead, 1 - layout.lead)
        )
        return cls(layout, lead, other, exponents)

    async def _apply(self, x: Shared, point: int) -> Shared:
        x, lead, other = [await each.round(point) for each in (x, self.lead, self.other)]
        split, bound = lead.shape[1], x.bound * math.sqrt(len(x))
        first = await lead.dot(x[:split], point=2 * point, bound=bound)
        second = await other.dot(x[split:], point=2 * point, bound=bound)
        return await (first + second).round(point)

    async def open_coefficients(
        self, estimate: Estimate, scale: float, blur: Blur, responder: int
    ) -> Numbers:
        weights, me = estimate.weights, estimate.weights.me
        error = math.sqrt(math.ldexp(scale, -estimate.unit))
        if deviation := math.hypot(blur.estimates, blur.cover) * error:
            size = blur.estimates * error if me.index == responder else deviation
            own = blur.noise.fork("coefficients").part(np.full(len(weights), size))
            noise = _shared(me, own, deviation, estimate.whitening.rest.point)
            length = noise.bound * math.sqrt(len(noise)) * estimate.whitening.bound
            weights = await weights.plus(await estimate.whitening.colour(noise, length))
        exponents = self.exponents + estimate.exponent
        shifts = np.zeros(len(exponents))
        shifts[0] = math.ldexp(estimate.shift, -int(exponents[0]))
        shift = Shared.sum_of(me, shifts, bound=2.0**90, point=MAP_POINT)
        coefficients = await (await self._apply(weights, MAP_POINT)).plus(shift)
        return await coefficients.open_digits(COEFFICIENTS, 52, exponents * me.first)

    async def _from_diagonal(self, roots: Shared) -> Shared:
        """Nothing cancels in these sums, so fewer bits do, which matters with many levels."""
        variances = await roots.times(roots, point=min(roots.point, DIAGONAL_POINT))
        levels = await self.lead[:, : len(roots)].round(DIAGONAL_POINT)
        exact, bound = 2 * levels.point + variances.point, 2 * variances.bound
        # Each level of a wide factor, but for the first, moves one coefficient only.
        dense = 1 if self.layout.wide_factor and roots.holder is None else len(roots)
        stretched = await levels[:, :dense].times(variances[:dense], point=exact - levels.point)
        whole = await stretched.dot(levels[:, :dense].T, point=exact, bound=bound)
        squares = await levels[:, dense:].times(levels[:, dense:], point=2 * levels.point)
        own = await squares.dot(variances[dense:], point=exact, bound=bound)
        return whole + own.rearranged(np.diag)

    async def covariances(self, whitening: Whitening, middle: Shared | None) -> Shared:
        """At scale 1: of WW', or of a sandwich with this `middle` between the two."""
        if middle is None:
            root = await self._apply(whitening.rest, ROOT_POINT)
            whole = await root.gram(point=2 * ROOT_POINT, bound=(STRETCH * len(root)) ** 2)
            return await whole.plus(await self._from_diagonal(whitening.roots))
        root = await self._apply(whitening.whole(), ROOT_POINT)
        return await (await (root @ middle)).dot(root.T, point=2 * ROOT_POINT)

    async def open_covariances(
        self, whole: Shared, estimate: Estimate, scale: float, blur: Blur
    ) -> Numbers:
        """Each term's own block. The blocks between terms would show X'X itself."""
        sizes = [block.size for block in self.layout.blocks]
        terms = np.repeat(np.arange(len(sizes)), sizes)
        rows, columns = np.nonzero(np.triu(terms[:, None] == terms))
        rough = await whole.diagonal().open_digits(COVARIANCES, 1)
        bits = np.where(np.repeat(sizes, sizes) > 1, blur.bits(18), blur.bits(12))
        halves = np.frexp(rough)[1] // 2 - bits // 2
        places = halves[rows] + halves[columns]
        units = await whole[rows, columns].times(np.ldexp(1.0, -places), point=0, bound=2.0**40)
        entries = np.ldexp(await units.open(COVARIANCES), places)

        covariance = np.zeros(whole.shape)
        exponents = self.exponents[rows] + self.exponents[columns] + 2 * estimate.exponent
        spread = math.ldexp(scale, -estimate.unit) * (1 + blur.variance)
        entries = np.ldexp(entries * spread, exponents)
        covariance[rows, columns] = covariance[columns, rows] = entries
        return covariance
