"""A site's products of its scores, with noise for a row that would make up a robust variance."""

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.rows.sample import Chunk, Point
from hushfit.protocols.rows.stages import Fit
from hushfit.protocols.statistics.encodings import as_levels, is_discrete
from hushfit.protocols.statistics.expressions import Expression
from hushfit.protocols.statistics.table import Numbers

_LEAN = 0.8  # of the noise. It is outwards, so that an error seldom comes out too small
_MOST_ROWS = 64  # in a chunk. Any more would cover each other


class Scores(NamedTuple):
    products: Numbers
    """At scale 1."""
    clusters: int
    has_heavy_rows: bool
    """Judged on noisy residuals, or a search could find where it turns."""


def scores_of(fit: Fit, own: Point, cluster: Expression | None, noise: Noise) -> Scores:
    objective, estimate = fit.objective, fit.estimate
    likelihood, sample, amounts = estimate.likelihood, objective.sample, estimate.amounts
    dispersion = max(estimate.scale, own.pearson / sample.site.inspection.rows)
    root, drawn = estimate.solution.root, noise.fork("scores")
    reach = np.linalg.norm(root, 2) ** 2
    jitter = amounts.in_outliers * (1 + float(drawn.normal(1)[0]))
    are_heavy = []

    def scores(chunk: Chunk) -> Numbers:
        terms = likelihood.terms(chunk.seen, eta := chunk.eta(fit.weights))
        basis = objective.transform.T @ (matrix := chunk.matrix)
        each = likelihood.scores(chunk.seen, eta, terms, basis)
        if amounts.is_exact:
            return each
        deviations = np.sqrt(np.maximum(terms.weight, 1e-300) * dispersion)
        sizes = abs(terms.score) / deviations
        highest = reach * terms.weight * np.einsum("ij,ij->j", basis, basis)
        most = _shown(highest, sizes + abs(jitter))
        rows = np.flatnonzero(most > _usual_doubt(fit))
        rows = rows[np.argsort(-most[rows])[:_MOST_ROWS]]
        if not len(rows):
            return each

        whitened = root.T @ basis[:, rows] * np.sqrt(terms.weight[rows])
        leverages = np.sum(whitened**2, axis=0)
        parts = ((root @ whitened).T @ each) ** 2 / (leverages[:, None] * dispersion)
        parts[np.arange(len(rows)), rows] = 0
        doubts = np.maximum(np.sum(parts**2, axis=1), _doubt(fit, matrix[:, rows], leverages))

        def lacking(residuals: Numbers) -> Numbers:
            covered = doubts / _shown(leverages, residuals)
            return np.asarray(np.sqrt(np.maximum(1 - covered, 0)))

        are_heavy.append(lacking(sizes[rows] + jitter).any())
        moves = (_LEAN + drawn.normal(len(rows))) * amounts.in_outliers * lacking(sizes[rows])
        each[:, rows] += basis[:, rows] * moves * np.copysign(deviations[rows], terms.score[rows])
        return each

    products, clusters = _products(sample.chunks(), scores, cluster)
    shields = objective.shields * noise.normal(objective.shields.shape[1])
    return Scores(products / estimate.scale + shields @ shields.T, clusters, any(are_heavy))


def _shown(leverages: Numbers, residuals: Numbers) -> Numbers:
    """The squared change in the variance along a row, if its residual were off by enough.

    That is less for an ordinary residual, whose sign does not show as an outlier's does.
    """
    enough = np.interp(residuals, [3, 6], [0.2, 0.4])
    return (2 * enough * leverages * np.maximum(residuals, 1)) ** 2


def _usual_doubt(fit: Fit) -> float:
    """The same for all the other rows' residuals, if they and the predictors are normal."""
    return 6 / fit.agreed.n


def _doubt(fit: Fit, rows: Numbers, leverages: Numbers) -> Numbers:
    """Leverage that comes from a small level is shared with its other rows, wherever they are."""
    blocks = (b for b in fit.design.blocks if all(is_discrete(p.encoding) for p in b.parts))
    levels = [column for block in blocks for column in range(block.span.start, block.span.stop)]
    gram, seen = fit.basis.gram[np.ix_(levels, levels)], fit.basis.seen
    in_levels = np.sum(rows[levels] * np.linalg.lstsq(gram, rows[levels])[0], axis=0)
    share = np.minimum(in_levels / np.sum((fit.basis.transform.T @ rows)[seen] ** 2, axis=0), 1)
    return np.asarray(_usual_doubt(fit) + 1.5 * leverages * share**3)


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
