"""The covariance of the coefficients: blurred, but sharp along the figures that a table prints.

A site knows its own part of the noise in a matrix, so it can tell how much a figure would change
without it. The sum of those changes corrects the figure, but for products of different sites'
noise, which are a tenth of a percent of a standard error.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.disclosure.noise import Amounts, Noise
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.matrices import Blurred
from hushfit.protocols.rows.pooling import pooled_numbers
from hushfit.protocols.statistics.table import Numbers

_TOLERATED = 0.15
"""Of a variance. With more doubt than this, it is raised, so as not to be too small."""
_LEAST_RATIO, _STEP = 0.05, 0.25


@dataclass(frozen=True)
class Sandwich:
    """At scale 1, the covariance is root·root', or with a `meat` M, root·(root'·M·root)·root'."""

    root: Numbers
    information: Blurred
    meat: Blurred | None = None
    meat_factor: float = 1.0
    prior: Numbers | float = 0.0
    """The penalty's part of the meat."""
    shields: Numbers | None = None
    """This site's own."""

    def middle(self, without: Callable[[Blurred], Numbers | float] = lambda _: 0.0) -> Numbers:
        """The covariance in the coordinates of `root`, without some of this site's noise."""
        root, size = self.root, len(self.root)

        def noise_in(matrix: Blurred) -> Numbers:
            noise = without(matrix)
            return np.asarray(root.T @ noise @ root) if np.any(noise) else np.zeros((size, size))

        bread = np.linalg.inv(np.eye(size) - noise_in(self.information))
        if self.meat is None:
            return np.asarray(bread)
        meat = self.meat_factor * (root.T @ self.meat.pooled @ root - noise_in(self.meat))
        return np.asarray(
            bread @ (meat + root.T @ np.broadcast_to(self.prior, root.shape) @ root) @ bread
        )


async def sharpen(
    me: Party, sandwich: Sandwich, contrasts: Numbers, declared: int, amounts: Amounts, noise: Noise
) -> tuple[Numbers, float]:
    """A root of the covariance, changed as little as makes each contrast's variance right, and the
    largest share by which a standard error may still be off.

    The last ones are `declared`. Many would show the whole matrix, so the noise grows with their
    number, as it does with the number of earlier results. A single one could show a lone cell's
    entry, so they keep its noise.
    """
    middle = await me.compute(lambda: Blurred.of(sandwich.middle()))
    if amounts.is_exact:
        return sandwich.root @ middle.root, 0.0
    along = _unit_rows(contrasts) @ sandwich.root

    def own_changes() -> Numbers:
        def variances(matrix: Numbers) -> Numbers:
            return np.asarray(np.sum(along @ matrix * along, axis=1))

        blurred, clearer = variances(middle.pooled), variances(sandwich.middle(lambda m: m.error))
        if last := int(contrasts[len(contrasts) - declared :].any(axis=1).sum()):
            clearer[-last:] = variances(sandwich.middle(lambda m: m.error - m.in_cells))[-last:]
        if sandwich.shields is not None:
            clearer += np.sum((along @ sandwich.root.T @ sandwich.shields) ** 2, axis=1)
        sizes = np.full(
            len(along),
            max(0.0025 * amounts.bins, amounts.estimate**2 / 4) * math.sqrt(1 + declared / 3),
        )
        return np.asarray(clearer / blurred - 1 + noise.part(sizes))

    changes = await pooled_numbers(me, releases.ERRORS, await me.compute(own_changes), 1.0)

    ratios = np.maximum(1 + changes, _LEAST_RATIO)
    doubts = _doubts(middle.pooled, along, amounts)
    margins = np.maximum(2 * doubts - _TOLERATED * ratios, 0)
    # The ridge keeps two nearly equal contrasts from passing their noise on, magnified.
    ridge = 0.003 + amounts.estimate**4 * 60
    root = await me.compute(_corrected, middle.root, along, ratios + margins, ridge)
    return sandwich.root @ root, float(np.max((doubts + margins / 2) / ratios, initial=0))


def _doubts(middle: Numbers, along: Numbers, amounts: Amounts) -> Numbers:
    """The products of different sites' noise, as a share of each variance.

    They mix a little of every direction into each. That counts only for a robust error whose
    residuals vary far less than others do.
    """
    mixed, axes = amounts.blur(len(middle)) ** 2 * np.linalg.norm(middle), _unit_rows(along)
    return np.asarray(mixed / np.sum(axes @ middle * axes, axis=1))


def _corrected(root: Numbers, along: Numbers, ratios: Numbers, ridge: float) -> Numbers:
    """Large changes are made in several steps, since one could turn a direction inside out."""
    steps = math.ceil(abs(np.log(ratios)).max(initial=0) / _STEP)
    wanted = ratios * np.sum((along @ root) ** 2, axis=1)
    for left in range(steps, 0, -1):
        axes = _unit_rows(along @ root)
        step = (wanted / np.sum((along @ root) ** 2, axis=1)) ** (1 / left) - 1
        amounts = np.linalg.solve((axes @ axes.T) ** 2 + ridge * np.eye(len(axes)), step)
        root = root @ Blurred.of(np.eye(axes.shape[1]) + (axes.T * amounts) @ axes).root
    return root


def _unit_rows(rows: Numbers) -> Numbers:
    lengths = np.hypot.reduce(rows, axis=1, initial=0.0)
    return np.asarray(rows[lengths > 0] / lengths[lengths > 0, None])
