"""Keeping a fit's errors from showing a party which of its rows went unused.

A covariance is a sum over the used rows, and a party knows the same sum over its whole table. Not
knowing which other rows are used normally covers each. That fails if few are unused, or for a row
that lies far from the rest. So X'X is blurred, by a shape that the columns' holder makes large
enough for such rows, times noise from both parties.
"""

import math

import numpy as np
from scipy import linalg

from hushfit.actors import Party
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.columns.basis import Layout, OwnBasis
from hushfit.protocols.columns.releases import EXPOSURE
from hushfit.protocols.columns.site import Site
from hushfit.protocols.columns.slots import Slots
from hushfit.protocols.columns.whitening import Whitening
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.shares import Shared, concatenate
from hushfit.protocols.statistics.table import Numbers

FAINTEST = 0.002
"""Of a standard error. Sharper figures would hold enough bits to solve for many rows."""
COVER = 1 / (3 * math.sqrt(2))
"""Of a row's leverage. The partner's noise is then a third of that row's effect."""
PLAIN = 6
"""Standard deviations. A row's effect shows if it is so far beyond the doubt about the others."""
LEAST_DOUBT = 0.02
"""The variance of whether a row is used. With less, a small level's rows would count as far."""
FEW = 16
"""Unused rows. Up to two for each of a term's columns can be solved for."""
SUSPECTS = 32
POINT, FARTHEST = 20, 9
NOISY = (
    "Standard errors may be off by a few percent, and more at the ends of a curve. Exact ones "
    "would show a party whether one of its rows was used, since few were not or it lies far out."
)


def count_unused(slots: Slots, site: Site) -> int:
    """Of this party's rows, if the rules hide which they are."""
    return len(site.table_rows) - slots.n if site.rules.blur and site.rules.exposure < 1 else 0


def in_sight(rows: Numbers, unused: int) -> Numbers:
    """Those of these rows, one to a column, whose use their sums of products would show."""
    if unused <= min(2 * len(rows), FEW):
        return rows[:, : rows.shape[1] * bool(unused)]
    lengths, share = np.sum(rows**2, axis=0), unused / rows.shape[1]
    suspects = np.flatnonzero(COVER * lengths > FAINTEST)

    def shows(row: int) -> bool:
        # Two far rows do not cover each other, since both may be used.
        others = np.partition(np.square(np.square(rows[:, row] @ rows)), -2)[:-2]
        doubt = math.sqrt(max(share * (1 - share), LEAST_DOUBT) * others.sum())
        return bool(lengths[row] ** 2 > PLAIN * doubt)

    farthest: list[int] = suspects[np.argsort(-lengths[suspects])[:SUSPECTS]].tolist()
    return rows[:, list(filter(shows, farthest))]


async def blurred(
    me: Party, whitening: Whitening, layout: Layout, shape: Numbers | None, noise: Noise
) -> tuple[Whitening, list[str]]:
    """W(I + LEL'/2), where E is symmetric noise and LL' is each party's `shape` in turn."""
    size = len(whitening.rest)
    need = 0 if shape is None else 1 + bool(shape.diagonal().max(initial=0) > 1.5 * FAINTEST)
    if not (need := max(await EXPOSURE.open(me, announcement, need, int))):
        return whitening, []
    own, root, entries = (
        layout.columns_of(me.index),
        np.zeros((size, size)),
        noise.matrix(np.eye(size), 1),
    )
    root[own, own] = await me.compute(_root, shape, layout.width(me.index))
    entries[own, own] /= 2  # a party's own noise only keeps its shape from the other
    left, middle = (
        Shared.sum_of(me, each, bound=bound, point=POINT)
        for each, bound in ((root, 2), (entries, 2 * FARTHEST))
    )
    first, roots, rest = len(whitening.roots), whitening.roots, whitening.rest
    change = await left.dot(await middle.dot(left[first:].T), bound=FARTHEST)
    # The diagonal columns of W keep their zeros, so the others take all the change between them.
    upper = await roots[:, None].times(change[:first], point=rest.point)
    whole = await rest.dot(change[first:].scaled(-1), point=rest.point)
    whole = concatenate([await whole[:first].plus(upper), whole[first:]])
    levels = await left.diagonal()[:first].times(left.diagonal()[:first])
    levels = await levels.times(middle.diagonal()[:first], bound=FARTHEST)
    roots = await roots.plus(await roots.times(levels.scaled(-1), point=roots.point))
    rest = await rest.plus(whole)
    bounds = 2 * whitening.roots.bound, 2 * whitening.rest.bound
    return Whitening(roots.within(bounds[0]), rest.within(bounds[1])), [NOISY] * (need > 1)


def shape_of(
    layout: Layout, own: OwnBasis, penalty: Numbers, unused: int, persons: float
) -> Numbers | None:
    """An ellipsoid round each row that is in sight in any term's covariances."""
    if not unused or not len(own.columns):
        return None
    shrinkage = 1 / np.sqrt(1 + penalty)
    shape = FAINTEST * np.eye(len(shrinkage))
    for block in layout.blocks:
        axes = linalg.orth(_unit_rows(own.to_model[block.span] * shrinkage).T)
        rows = in_sight((axes.T * shrinkage) @ own.columns, unused)
        growth = _growth(axes.T @ shape @ axes, rows * math.sqrt(COVER * min(persons, 2)))
        shape += axes @ growth @ axes.T
    return shape


def _unit_rows(rows: Numbers) -> Numbers:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / np.where(lengths > 0, lengths, 1))


def _growth(shape: Numbers, rows: Numbers) -> Numbers:
    """What an ellipsoid needs to hold these rows. It reaches out to the farthest, in turn."""
    growth, inverse = np.zeros_like(shape), np.linalg.inv(shape)
    distances = np.sum(rows * (inverse @ rows), axis=0)
    while (outside := distances > 1.01).any():
        rows, distances = rows[:, outside], distances[outside]
        row, distance = rows[:, distances.argmax()], distances.max()
        growth += (1 - 1 / distance) * np.outer(row, row)
        pull = inverse @ row * math.sqrt(distance - 1) / distance
        inverse -= np.outer(pull, pull)
        distances = distances - (pull @ rows) ** 2
    return growth


def _root(shape: Numbers | None, size: int) -> Numbers:
    variances, axes = np.linalg.eigh(FAINTEST * np.eye(size) if shape is None else shape)
    return np.asarray(axes * np.sqrt(variances) @ axes.T)
