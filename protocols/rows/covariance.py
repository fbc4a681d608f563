"""The covariance of the coefficients: blurred, but sharp along the figures that a table prints.

A site knows its own part of the noise in a matrix, so it can tell how much a figure would change
without it. The sum of those changes corrects the figure, but for products of different sites'
noise, which are a tenth of a percent of a standard error.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.disclosure.noise import Amounts, Noise
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.matrices import Blurred
from hushfit.protocols.rows.pooling import pooled_numbers
from hushfit.protocols.rows.sample import Chunk
from hushfit.protocols.statistics.encodings import as_levels
from hushfit.protocols.statistics.expressions import Expression
from hushfit.protocols.statistics.table import Numbers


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

    def middle(self, without_own_noise: bool = False) -> Numbers:
        """The covariance in the coordinates of `root`."""
        root, size = self.root, len(self.root)

        def noise_in(matrix: Blurred) -> Numbers:
            if not without_own_noise:
                return np.zeros((size, size))
            return np.asarray(root.T @ np.broadcast_to(matrix.error, root.shape) @ root)

        bread = np.linalg.inv(np.eye(size) - noise_in(self.information))
        if self.meat is None:
            return np.asarray(bread)
        meat = self.meat_factor * (root.T @ self.meat.pooled @ root - noise_in(self.meat))
        return np.asarray(
            bread @ (meat + root.T @ np.broadcast_to(self.prior, root.shape) @ root) @ bread
        )


async def sharpen(
    me: Party, sandwich: Sandwich, contrasts: Numbers, declared: int, amounts: Amounts, noise: Noise
) -> Numbers:
    """A root of the covariance, changed as little as makes each contrast's variance right.

    Many `declared` contrasts would show the whole matrix, so the noise grows with their number,
    as it does with the number of earlier results.
    """
    middle = await me.compute(lambda: Blurred.of(sandwich.middle()))
    if amounts.is_exact:
        return np.asarray(sandwich.root @ middle.root)
    along = _unit_rows(contrasts) @ sandwich.root

    def own_changes() -> Numbers:
        blurred, clearer = (
            np.sum(along @ m * along, axis=1) for m in (middle.pooled, sandwich.middle(True))
        )
        if sandwich.shields is not None:
            clearer += np.sum((along @ sandwich.root.T @ sandwich.shields) ** 2, axis=1)
        sizes = np.full(
            len(along),
            max(0.0025 * amounts.bins, amounts.estimate**2 / 4) * math.sqrt(1 + declared / 3),
        )
        return np.asarray(clearer / blurred - 1 + noise.part(sizes))

    changes = await pooled_numbers(me, releases.ERRORS, await me.compute(own_changes), 1.0)

    def corrected() -> Numbers:
        axes = _unit_rows(along @ middle.root)
        # The ridge keeps two nearly equal contrasts from passing their noise on, magnified.
        ridge = 0.003 + amounts.estimate**4 * 60
        amounts_along = np.linalg.solve((axes @ axes.T) ** 2 + ridge * np.eye(len(axes)), changes)
        change = Blurred.of(np.eye(axes.shape[1]) + (axes.T * amounts_along) @ axes)
        return np.asarray(sandwich.root @ middle.root @ change.root)

    return await me.compute(corrected)


def _unit_rows(rows: Numbers) -> Numbers:
    lengths = np.hypot.reduce(rows, axis=1, initial=0.0)
    return np.asarray(rows[lengths > 0] / lengths[lengths > 0, None])


def score_products(
    chunks: Iterable[Chunk], scores: Callable[[Chunk], Numbers], cluster: Expression | None
) -> tuple[Numbers, int]:
    """A site's products of the scores of its rows or its clusters, and the number of clusters."""
    if cluster is None:
        return reduce(np.add, (each @ each.T for each in map(scores, chunks))), 0
    places: dict[str, int] = {}

    def by_cluster() -> Iterator[tuple[list[int], Numbers]]:
        for chunk in chunks:
            labels = as_levels(cluster, chunk.batch)
            codes, groups = np.unique(labels.codes, return_inverse=True)
            names = (labels.levels[code] for code in codes.tolist())
            sums = np.array([np.bincount(groups, row) for row in scores(chunk)], float)
            yield [places.setdefault(name, len(places)) for name in names], sums

    found, sums = zip(*by_cluster(), strict=True)
    clusters = np.concatenate(found)
    totals = np.array([np.bincount(clusters, row) for row in np.hstack(sums)])
    return totals @ totals.T, len(places)
