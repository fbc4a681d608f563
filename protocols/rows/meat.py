"""The middle of a sandwich: the products of the scores, with the noise that they need."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.disclosure.exposure import BUCKETS
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.rows.cohort import PERSON
from hushfit.protocols.rows.matrices import Blur, Blurred, open_blurred
from hushfit.protocols.rows.sample import Chunk, Point
from hushfit.protocols.rows.stages import Fit
from hushfit.protocols.statistics.encodings import as_levels
from hushfit.protocols.statistics.expressions import Expression
from hushfit.protocols.statistics.table import Numbers

HEAVY_SCORE = 2
"""A squared score that adds so many times the usual variance in its own direction."""
_ROUGH = 3  # times the usual blur


class Meat(NamedTuple):
    """A site's own, at scale 1."""

    products: Numbers
    clusters: int
    has_heavy_rows: bool


def meat_of(fit: Fit, own: Point, cluster: Expression | None, noise: Noise) -> Meat:
    objective, estimate = fit.objective, fit.estimate
    likelihood, sample, root = estimate.likelihood, objective.sample, estimate.solution.root
    dispersion = max(estimate.scale, own.pearson / sample.site.inspection.rows)
    most = math.inf if estimate.amounts.is_exact else HEAVY_SCORE * dispersion
    reach = np.linalg.norm(root, 2) ** 2
    lasting = sample.site.memory.lasting_noise("outliers")
    draws = estimate.amounts.in_outliers(lasting, noise.fork("scores"), BUCKETS)
    heavy_rows = 0

    def scores(chunk: Chunk) -> Numbers:
        """One that would make up most of some variance could be read from it, and so gets noise."""
        nonlocal heavy_rows
        terms = likelihood.terms(chunk.seen, eta := chunk.eta(fit.weights))
        each = likelihood.scores(chunk.seen, eta, terms, objective.transform.T @ chunk.matrix)
        rows = np.flatnonzero(reach * np.einsum("ij,ij->j", each, each) > most)
        rows = rows[np.sum((root.T @ each[:, rows]) ** 2, axis=0) > most]
        deviations = np.sqrt(terms.weight[rows] * dispersion)
        shares = deviations / np.maximum(abs(terms.score[rows]), deviations)
        people = np.asarray(chunk.batch[PERSON], np.intp)[rows]
        # It leans outwards, so that an error seldom comes out too small.
        each[:, rows] *= 1 + (0.4 + draws[people % BUCKETS]) * shares
        heavy_rows += len(rows)
        return each

    products, clusters = _products(sample.with_people().chunks(), scores, cluster)
    shields = objective.shields * noise.normal(objective.shields.shape[1])
    return Meat(products / estimate.scale + shields @ shields.T, clusters, heavy_rows > 0)


async def open_meat(
    me: Party, fit: Fit, own: Numbers, in_bread: Blur, noise: Noise
) -> Blurred | None:
    """A rough look comes first, so that the blur can be small where the residuals are."""
    information, amounts = fit.estimate.information, fit.estimate.amounts
    entries = await me.compute(noise.symmetric, len(own))
    rough = await open_blurred(me, own, information, amounts, Blur(_ROUGH * entries))
    if rough is None:
        return None

    def shape_and_blur() -> tuple[Blurred, Blur]:
        size = np.trace(rough.pooled) / np.trace(information.pooled)
        like = Blurred.of(rough.pooled + information.pooled * size * amounts.blur(len(own)))
        # With the bread's noise E and the meat's F, a variance is off by 3E² - 2EF in products of
        # two sites' noise, which no site can correct. So F holds 3E/2, beside a part of its own.
        entries = 1.5 * in_bread.entries + 1.25 * noise.symmetric(len(own))
        # A squared residual spreads more than a weight does.
        return like, Blur(entries, fit.basis.cells.noise(noise, 2))

    like, blur = await me.compute(shape_and_blur)
    return await open_blurred(me, own, like, amounts, blur)


def _products(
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
