"""Keeping a fit's errors from showing a party which of its rows went unused.

A covariance is a sum over the used rows, and a party knows the same sum over its whole table. Not
knowing which other rows are used covers each, unless few are unused. So X'X is blurred by noise
from both parties, in a shape that the columns' holder then makes large enough to hold its rows.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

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
from hushfit.protocols.statistics.design import Block
from hushfit.protocols.statistics.table import Numbers

FAINTEST, NOTABLE, STRONGEST = 0.002, 0.003, 0.05
"""Shares of a standard error. Sharper figures than the first could be solved for many rows."""
COVER = 1 / (3 * math.sqrt(2))
"""Of a row's leverage. The partner's noise is then a third of that row's effect."""
POINT, FARTHEST = 20, 9
NOISY = (
    "Standard errors may be off by a few percent, and by a tenth at the ends of a curve. Few of "
    "one party's rows went unused, and exact figures would show it which."
)


class Doubt(NamedTuple):
    """A party's own, about which of its rows are used."""

    unused: int
    is_slight: bool
    """The errors of its terms in this run could be solved for so few rows."""

    @classmethod
    def of(cls, slots: Slots, site: Site, layouts: Iterable[Layout]) -> "Doubt":
        own = {b.label: b for each in layouts for b in each.blocks if each.holder(b) == site.index}
        # A factor's errors give the rows in each level, which are groups.
        figures = sum(1 if block.is_factor else block.size for block in own.values())
        unused = count_unused(slots, site)
        return cls(unused, 0 < unused <= figures + 2)


def count_unused(slots: Slots, site: Site) -> int:
    """Of this party's rows, if the rules hide which they are."""
    return len(site.table_rows) - slots.n if site.rules.blur and site.rules.exposure < 1 else 0


def shape_of(layout: Layout, own: OwnBasis, penalty: Numbers, sizes: Numbers | None) -> Numbers:
    """An ellipsoid round the rows, as each term's covariances show them.

    `sizes` are the rows' weights in persons, or None if they need no cover.
    """
    shrinkage = 1 / np.sqrt(1 + penalty)
    shape = FAINTEST * np.eye(len(penalty))
    if sizes is None:
        return shape
    for _, axes, rows in by_term(layout, own, shrinkage):
        shape += axes @ _growth(axes.T @ shape @ axes, rows * np.sqrt(COVER * sizes)) @ axes.T
    return shape


def by_term(
    layout: Layout, own: OwnBasis, shrinkage: Numbers
) -> Iterator[tuple[Block, Numbers, Numbers]]:
    """The axes of the own columns that each term's covariances show, and the rows along them."""
    for block in layout.blocks:
        seen = own.to_model[block.span] * shrinkage
        if (lengths := np.linalg.norm(seen, axis=1)).any():
            axes = linalg.orth(seen[lengths > 0].T / lengths[lengths > 0])
            yield block, axes, (axes.T * shrinkage) @ own.columns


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


async def blurred(
    me: Party, whitening: Whitening, own: slice, doubt: Doubt, shape: Numbers, noise: Noise
) -> tuple[Whitening, list[str]]:
    """W(I + LEL'/2), where E is symmetric noise and LL' is each party's `shape` in turn."""
    variances, axes = await me.compute(np.linalg.eigh, shape)
    flags = bool(doubt.unused and len(shape)), bool((variances > NOTABLE).any())
    told = await EXPOSURE.open(me, announcement, flags, tuple[bool, bool])
    is_needed, is_notable = map(any, zip(*told, strict=True))
    if not is_needed:
        return whitening, []
    first, roots, rest = len(whitening.roots), whitening.roots, whitening.rest
    root, entries = np.zeros((len(rest), len(rest))), noise.matrix(np.eye(len(rest)), 1)
    root[own, own] = axes * np.sqrt(np.minimum(variances, STRONGEST)) @ axes.T
    entries[own, own] /= 2  # a party's own noise only keeps its shape from the other
    left = Shared.sum_of(me, root, bound=math.sqrt(STRONGEST) + 0.01, point=POINT)
    middle = Shared.sum_of(me, entries, bound=2 * FARTHEST, point=POINT)

    change = await left.dot(await middle.dot(left[first:].T), bound=FARTHEST)
    # The diagonal columns of W keep their zeros, so the others take all the change between them.
    upper = await roots[:, None].times(change[:first], point=rest.point)
    whole = await rest.dot(change[first:].scaled(-1), point=rest.point)
    rest = await rest.plus(concatenate([await whole[:first].plus(upper), whole[first:]]))
    levels = await left.diagonal()[:first].times(left.diagonal()[:first])
    levels = await levels.times(middle.diagonal()[:first])
    roots = await roots.plus(await roots.times(levels.scaled(-1), point=roots.point))
    found = roots.within(2 * whitening.roots.bound), rest.within(2 * whitening.rest.bound)
    return Whitening(*found), [NOISY] * is_notable
