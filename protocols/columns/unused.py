"""Keeping a fit's errors from showing a party which of its rows went unused.

A covariance is a sum over the used rows, and a party knows the same sum over its whole table. Not
knowing which other rows are used covers each, unless few are unused or it stands out. So X'X is
blurred by both parties, in a shape that the columns' holder makes large enough to hold such rows.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from hushfit.actors import Party
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.columns.basis import Layout, OwnBasis
from hushfit.protocols.columns.releases import EXPOSURE
from hushfit.protocols.columns.site import Site
from hushfit.protocols.columns.whitening import Whitening
from hushfit.protocols.disclosure.exposure import exposures, precision
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.linkage.spread import LONE, Doubt, widest_step
from hushfit.protocols.shares import Shared, concatenate
from hushfit.protocols.statistics.design import Block
from hushfit.protocols.statistics.table import Numbers

FAINTEST, NOTABLE, STRONGEST = 0.002, 0.003, 0.05
"""Shares of a standard error. Sharper figures than the first could be solved for many rows."""
COVER = 1 / (3 * math.sqrt(2))
"""Of a row's leverage. The partner's noise is then a third of that row's effect."""
OTHER_BITS = 10
"""What the deviances and the intercept's error may tell about a few unused rows."""
TWO_LOOKS = math.sqrt(2)
"""Two figures that show one sum each need so much more noise, as the errors and R² do."""
TERMS_A_ROW = 4
"""With that noise, the errors of so many terms name a lone row under half the time."""
MOST_ROWS = 256
"""The longest rows of a term. Leaving out the others only makes these look more exposed."""
POINT, FARTHEST = 20, 9
NOISY = "a few percent in the standard errors, or a tenth at the ends of a curve"


class Ellipsoid(NamedTuple):
    """A party's own."""

    shape: Numbers
    hides_own_rows: bool
    hides_others_rows: bool


def is_slight(site: Site, layouts: Iterable[Layout]) -> bool:
    """Whether the errors of a party's terms in this run could be solved for its unused rows."""
    own = {b.label: b for each in layouts for b in each.blocks if each.holder(b) == site.index}
    # A factor's errors give the rows in each level, which are groups.
    columns = sum(1 if block.is_factor else block.size for block in own.values())
    unused, rows = site.doubt.unused, len(site.table_rows)
    if not 0 < unused <= columns + 2:
        return False
    # Each figure moves by about 1/rows for each row, so the faintest noise leaves it few bits.
    figures = sum(b.size if b.is_factor else math.comb(b.size + 1, 2) for b in own.values())
    bits = OTHER_BITS + figures * math.log2(1 + unused / (rows * FAINTEST) ** 2) / 2
    return unused <= LONE or bits > math.log2(math.comb(rows, min(unused, rows)))


def for_every_row(
    layout: Layout, own: OwnBasis, penalty: Numbers, weights: Numbers, doubt: Doubt
) -> Numbers:
    """Sizes for `shape_of`. Each term narrows the rows down further."""
    terms = len(list(by_term(layout, own, (1 + penalty) ** -0.5)))
    return weights * math.sqrt(max(1, terms / TERMS_A_ROW / doubt.unused))


def for_long_rows(
    layout: Layout, own: OwnBasis, penalty: Numbers, weights: Numbers, doubt: Doubt
) -> Numbers:
    """Sizes for `shape_of`, that add what the doubt about the other rows lacks."""
    if not (doubt.unused and len(penalty)):
        return np.zeros(len(weights))
    terms = [rows * np.sqrt(weights) for *_, rows in by_term(layout, own, (1 + penalty) ** -0.5)]
    chance, sizes = doubt.unused / len(weights), np.zeros(len(weights))
    variance, widest = chance * (1 - chance), widest_step(chance, doubt.limit)
    longest, stack = products(terms, variance, 1 - 1 / (1 + variance * widest**2))
    while len(longest):  # a row that stands out is no cover for the next
        # Measured against a row's own step, the variances of the doubt and of the noise add up.
        lacking = widest**-2 - variance / precision(exposures(stack)).clip(1e-9)
        if not (short := lacking > 0).any():
            break
        sizes[longest[short]] = np.sqrt(lacking[short]) / (COVER * math.sqrt(2))
        longest, stack = longest[~short], stack[:, ~short]
    return weights * sizes


def products(
    terms: Sequence[Numbers], variance: float, limit: float
) -> tuple[NDArray[np.intp], Numbers]:
    """The longest rows, and their parts in the terms' sums of products, as `exposures` wants them.

    `variance` is that of a row's use. There are none if the faintest noise keeps all under `limit`.
    """
    longest = np.argsort(-np.sum([np.sum(rows**2, axis=0) for rows in terms], axis=0))[:MOST_ROWS]
    squares = np.sum([(rows[:, longest].T @ rows[:, longest]) ** 2 for rows in terms], axis=0)
    if (signals := squares * variance / (2 * FAINTEST**2)).max() <= precision(limit):
        return longest[:0], np.zeros((0, 0))
    root, order, rank, _ = linalg.lapack.dpstrf(signals, tol=1e-5)  # stops at a low rank
    return longest, np.triu(root[:rank])[:, np.argsort(order)]


def shape_of(
    layout: Layout, own: OwnBasis, penalty: Numbers, sizes: Numbers, least: float
) -> Numbers:
    """An ellipsoid round the rows, as each term's covariances show them.

    `sizes` are the rows' weights in persons, or 0 if they need no cover. Every variance gets
    noise of at least the share `least`.
    """
    shape = max(FAINTEST, least / math.sqrt(2)) * np.eye(len(penalty))
    for _, axes, rows in by_term(layout, own, (1 + penalty) ** -0.5) if sizes.any() else ():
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
    me: Party, whitening: Whitening, own: slice, ellipsoid: Ellipsoid, noise: Noise
) -> tuple[Whitening, list[str]]:
    """W(I + LEL'/2), where E is symmetric noise and LL' is each party's `shape` in turn."""
    shape, for_own, for_other = ellipsoid
    variances, axes = await me.compute(np.linalg.eigh, shape)
    flags = bool((for_own or for_other) and len(shape)), bool((variances > NOTABLE).any())
    told = await EXPOSURE.open(me, announcement, flags, tuple[bool, bool])
    is_needed, is_notable = map(any, zip(*told, strict=True))
    if not is_needed:
        return whitening, []
    first, roots, rest = len(whitening.roots), whitening.roots, whitening.rest
    root, entries = np.zeros((len(rest), len(rest))), noise.matrix(np.eye(len(rest)), 1)
    root[own, own] = axes * np.sqrt(np.minimum(variances, STRONGEST)) @ axes.T
    if not for_other:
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
