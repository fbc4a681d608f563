"""Hiding which group each of a site's rows is in, and whether it is in the subset.

To someone who knows a person's other values, every figure is a clue to that. The other rows' groups
are unknown too, and mostly cover it. They do not cover a row that lies far out in any direction, a
table with more figures than rows, or a table that an earlier result can be subtracted from. There
the site adds a shield: noise that moves parts of such rows between the groups. It is sized on all
the rows that could be in a group, so it does not show which are.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.description import releases
from hushfit.protocols.description.shields import shield, whitened
from hushfit.protocols.description.strength import Secrecy
from hushfit.protocols.description.table import Layout
from hushfit.protocols.disclosure.exposure import BUCKETS, sketch
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.rows.cohort import PERSON, Cohort
from hushfit.protocols.rows.pooling import pooled_numbers
from hushfit.protocols.rows.site import Site
from hushfit.protocols.statistics.batches import joined, row_count, take
from hushfit.protocols.statistics.expressions import take_rows
from hushfit.protocols.statistics.table import Batch, Numbers

LIMIT = 10.0
"""For `shield`, at even odds."""
PART = 0.7
"""Of the limit, for the counts alone or for one column alone."""

_SHUFFLES = 32
_GOLDEN = (math.sqrt(5) - 1) / 2

Figures = Callable[[Batch], Numbers]
"""What each row would add to each sum of its group."""


def whole_of(site: Site) -> Site:
    """With every row of its table."""
    assert isinstance(site.rows, Cohort)
    return replace(site, rows=site.rows.whole)


class Excerpt(NamedTuple):
    """Evenly spaced rows of a site's whole table."""

    batch: Batch
    step: int

    @classmethod
    def of(cls, whole: Site) -> "Excerpt":
        step = -(-(whole.inspection.rows + whole.inspection.outside) // BUCKETS)
        return cls(joined(list(whole.rows.map(lambda b: take(b, slice(None, None, step))))), step)

    def shuffled(self, name: str, turn: int) -> Batch:
        """Each row has a stranger's value in this column."""
        rows = row_count(self.batch)
        strangers = (np.arange(rows) + int(rows * (_GOLDEN * (turn + 1) % 1))) % rows
        return {**self.batch, name: take_rows(self.batch[name], strangers)}


class Doubt(NamedTuple):
    """How far one column leaves it open which rows are in one of `Layout.cells`."""

    column: str
    cell: int
    variances: Numbers
    """For each row of the excerpt, and for those that it stands for."""
    limit: float
    is_cover: bool


class Stage(NamedTuple):
    """Some of the sums, which are shielded together."""

    sums: Sequence[int]
    share: float = 1.0
    given: int = 0


@dataclass(frozen=True)
class Shields:
    """A root for each cell. Whatever it gains, the site's largest group loses."""

    roots: Mapping[int, Numbers]
    largest: int
    outside: int

    def of_group(self, group: int, sums: slice) -> Numbers:
        """The root of the noise in these sums. The group after the last is that of all rows."""
        parts = [np.zeros((sums.stop - sums.start, 0))]
        for cell, root in self.roots.items():
            sign = (cell == group) * (-1 if group == self.outside else 1) - (group == self.largest)
            parts.append(sign * root[sums])
        return np.hstack(parts)

    def draws(self, noise: Noise) -> Numbers:
        return noise.normal(sum(root.shape[1] for root in self.roots.values()))


class Membership:
    def __init__(
        self, whole: Site, layout: Layout, sizes: Numbers, secrecy: Mapping[str, Secrecy]
    ) -> None:
        """`sizes` are the site's own rows in each of `Layout.cells`."""
        self.whole, self._layout, self.excerpt = whole, layout, Excerpt.of(whole)
        self._largest, self._outside = int(sizes[:-1].argmax()), len(sizes) - 1
        doubts = [x for name in secrecy for x in self._doubts(name, sizes, secrecy[name])]
        self.doubts = [doubt for doubt in doubts if doubt.variances.any()]
        reached = {doubt.cell for doubt in self.doubts}
        self.doubts += [doubt for doubt in doubts if doubt.cell not in reached]

    def _doubts(self, name: str, sizes: Numbers, secrecy: Secrecy) -> list[Doubt]:
        excerpt, found = self.excerpt, []
        cells = np.array([self._layout.cells(excerpt.shuffled(name, k)) for k in range(_SHUFFLES)])
        for cell, size in enumerate(sizes):
            chances = np.mean(cells == cell, axis=0)
            variances = chances * (1 - chances)
            total = variances.sum()
            if cell == self._largest or not (size or (total and not secrecy.has_cover)):
                continue
            # Long odds against a cell take more evidence to overcome.
            usual = variances @ variances / total if total else 1 / _SHUFFLES
            limit = (LIMIT + 2 * math.log(0.25 / usual)) * secrecy.share
            # Strangers' values may fill a cell that the true ones leave almost empty.
            most = max(1, min(size, sizes.sum() - size))
            variances *= min(excerpt.step, most / (total or 1))
            found.append(Doubt(name, cell, variances, limit, secrecy.has_cover))
        return found

    def shields(
        self,
        figures: Figures,
        noise: Callable[[int], Numbers],
        stages: Callable[[str], Sequence[Stage]],
    ) -> Shields:
        """`noise` gives the root that a cell has anyway, and `stages` suit a deciding column."""
        roots: dict[int, Numbers] = {}
        if not self.doubts:
            return Shields(roots, self._largest, self._outside)
        names = sorted({doubt.column for doubt in self.doubts})
        everyone, *each = sketches(self.whole, partial(_by_column, self._layout, figures, names))
        known = figures(self.excerpt.batch)
        for name, cell, variances, limit, is_cover in self.doubts:
            usual, added = noise(cell), roots.get(cell, np.zeros((len(known), 0)))
            for sums, share, given in stages(name):
                present = np.hstack([usual[sums], added[sums]])
                # One row that the other columns keep out counts too, or the noise would tell so.
                seen, _ = whitened(everyone[sums], known[sums] * variances.mean() ** 0.5, present)
                is_lone = np.sum(seen**2, axis=0) > limit * share
                rows = np.hstack([each[names.index(name)][sums], everyone[sums][:, is_lone]])
                others = known[sums] * np.sqrt(variances * is_cover)
                lacking = shield(rows, others, present, limit * share, given)
                more = np.zeros((len(known), lacking.shape[1]))
                more[sums] = lacking
                added = np.hstack([added, more])
            roots[cell] = added
        return Shields(roots, self._largest, self._outside)


def sketches(whole: Site, figures: Callable[[Batch], Sequence[Numbers]]) -> list[Numbers]:
    """No ledger keeps them, so each row can have a bucket of its own while there are enough."""

    def sums(batch: Batch) -> list[Numbers]:
        return [sketch(np.asarray(batch[PERSON], np.uint16), each) for each in figures(batch)]

    rows = whole.inspection.rows + whole.inspection.outside
    found = replace(whole, memory=Memory()).with_people().total(sums, BUCKETS)
    return [each[:, :rows] for each in found]


def _by_column(
    layout: Layout, figures: Figures, names: Sequence[str], batch: Batch
) -> list[Numbers]:
    """For all rows, and then for those that each of these columns could let in."""
    found = figures(batch)
    passing = (layout.request.passing(batch, partial(_lacks, name)) for name in names)
    return [found, *(found * rows for rows in passing)]


def _lacks(name: str, columns: set[str]) -> bool:
    return name not in columns


async def open_sizes(me: Party, own: Numbers, memory: Memory, noise: Noise) -> Numbers:
    """Of all the sites' shields together. Each raises its own in secret, as they describe rows."""
    lasting = 1 + memory.lasting_noise("table shields").uniform(1) / 5
    raised = own * lasting * (1 + noise.uniform(own.shape) / 4)
    return np.sqrt(await pooled_numbers(me, releases.SHIELDS, np.minimum(raised, 1e20) ** 2, 1.0))
