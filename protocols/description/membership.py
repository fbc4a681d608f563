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
from hushfit.protocols.description.shields import exposures, shield
from hushfit.protocols.description.strength import Secrecy
from hushfit.protocols.description.table import Layout
from hushfit.protocols.disclosure.exposure import BUCKETS, sketch
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.rows.cohort import PERSON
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
_ALIKE = 1.3  # cells whose variances are within this factor share the smallest one's shield
_GOLDEN = (math.sqrt(5) - 1) / 2

Figures = Callable[[Batch], Numbers]
"""What each row would add to each sum of its group."""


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

    def is_like(self, other: "Doubt") -> bool:
        is_same = (self.column, self.limit) == (other.column, other.limit)
        return is_same and np.array_equal(self.variances, other.variances)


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
        # Cells can share their work only until a column has given each its own shield.
        names = sorted(secrecy, key=layout.request.decides_alone, reverse=True)
        doubts = [x for name in names for x in self._doubts(name, sizes, secrecy[name])]
        self.doubts = [doubt for doubt in doubts if doubt.variances.any()]
        reached = {doubt.cell for doubt in self.doubts}
        self.doubts += [doubt for doubt in doubts if doubt.cell not in reached]

    def _doubts(self, name: str, sizes: Numbers, secrecy: Secrecy) -> list[Doubt]:
        excerpt, found = self.excerpt, []
        cells = np.array([self._layout.cells(excerpt.shuffled(name, k)) for k in range(_SHUFFLES)])
        is_open = self._layout.request.passing(excerpt.batch, partial(_lacks, name))
        has_one_chance = self._layout.request.decides_alone(name) and is_open.any()
        for cell, size in enumerate(sizes):
            chances = np.mean(cells == cell, axis=0)
            if has_one_chance:
                chances[is_open] = chances[is_open].mean()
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
        return _levelled(found) if has_one_chance else found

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
        request = self._layout.request
        names = [name for name in request.deciding if request.has_clause_without(name)]
        everyone, *each = sketches(self.whole, partial(_by_column, self._layout, figures, names))
        let_in = dict(zip(names, each, strict=True))
        known, lacking = figures(self.excerpt.batch), np.zeros(0)
        latest: tuple[Doubt, Numbers] | None = None
        for doubt in self.doubts:
            added = roots.get(doubt.cell, np.zeros((len(known), 0)))
            present = np.hstack([noise(doubt.cell), added])
            if not (latest and doubt.is_like(latest[0]) and np.array_equal(present, latest[1])):
                rows = _Rows(known, let_in.get(doubt.column, everyone), everyone)
                lacking = rows.lacking(doubt, present, stages(doubt.column))
            roots[doubt.cell], latest = np.hstack([added, lacking]), (doubt, present)
        return Shields(roots, self._largest, self._outside)


def _levelled(doubts: Sequence[Doubt]) -> list[Doubt]:
    """Cells of about one size get the same doubt, and come together, to be worked out once."""
    classes: list[list[Doubt]] = []
    for doubt in sorted(doubts, key=lambda doubt: doubt.variances.max()):
        if not classes or doubt.variances.max() > _ALIKE * classes[-1][0].variances.max():
            classes.append([])
        classes[-1].append(doubt)
    return [
        alike[0]._replace(cell=doubt.cell, limit=min(each.limit for each in alike))
        for alike in classes
        for doubt in alike
    ]


class _Rows(NamedTuple):
    """The `Figures` of a site's rows."""

    excerpt: Numbers
    let_in: Numbers
    """A sketch of those that a deciding column could let in."""
    everyone: Numbers

    def lacking(self, doubt: Doubt, present: Numbers, stages: Sequence[Stage]) -> Numbers:
        """The root of the noise that is needed beside the present."""
        found = np.zeros((len(present), 0))
        cover = np.sqrt(doubt.variances * doubt.is_cover)
        kept_out = self.everyone[:, (self.everyone != self.let_in).any(axis=0)]
        for sums, share, given in stages:
            noise, limit = np.hstack([present[sums], found[sums]]), doubt.limit * share
            rows, known = self.let_in[sums], self.excerpt[sums]
            if kept_out.size:  # one that stands out counts too, or the noise would tell so
                seen = exposures(kept_out[sums], known * doubt.variances.mean() ** 0.5, noise)
                rows = np.hstack([rows, kept_out[sums][:, seen > limit]])
            known *= cover  # it is a copy, and may be large
            lacking = shield(rows, known, noise, limit, given)
            more = np.zeros((len(present), lacking.shape[1]))
            more[sums] = lacking
            found = np.hstack([found, more])
        return found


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
