"""What a table's sums need for the rows that stand out, wherever those rows are.

Nothing here turns on a row's group, on whether it is in the subset, or on the discrete parts of a
mixture. Otherwise a hidden mean, or the size of the noise, would tell.
"""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import scipy

from hushfit.protocols.description.membership import (
    LIMIT,
    PART,
    Excerpt,
    Membership,
    Stage,
    sketches,
)
from hushfit.protocols.description.shields import shield
from hushfit.protocols.description.strength import Secrecy
from hushfit.protocols.description.sum_scales import SumScale
from hushfit.protocols.description.table import Layout, Place
from hushfit.protocols.disclosure.mixtures import Mixture
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.rows.dominance import Variation
from hushfit.protocols.rows.site import Site
from hushfit.protocols.statistics.expressions import columns_of, evaluate, is_mixed, split
from hushfit.protocols.statistics.table import Batch, Numbers


class SumGuard:
    def __init__(
        self,
        whole: Site,
        layout: Layout,
        scales: Mapping[Place, SumScale],
        membership: Membership | None,
        count_roots: Mapping[int, Numbers],
        secrecy: Mapping[str, Secrecy],
    ) -> None:
        self._whole, self._layout, self._scales = whole, layout, scales
        self._membership, self._count_roots, self._secrecy = membership, count_roots, secrecy
        self._excerpt = membership.excerpt if membership else Excerpt.of(whole)
        # A column's last place, which is that of all rows, gives the units for all its groups.
        self._units = {at.column: scale for at, scale in scales.items()}
        request = layout.request
        self._mixtures = {
            column: Mixture(x, split(request.condition, "&"), self._excerpt.batch)
            for column in self._units
            if is_mixed(x := request.expressions[column])
        }

    def variation(self) -> Variation:
        """At each place, of all the rows that could be there."""
        squares = partial(_squares, self._layout, self._scales, self._mixtures)
        found: Variation = self._whole.total(squares)[0]
        return found

    def shields(self, places: Sequence[Place], noise: Noise) -> tuple[Numbers, Numbers]:
        """For each place's two sums: this site's noise, and its standard deviation."""
        columns = list(dict.fromkeys(at.column for at in places))
        roots = {at: np.zeros((2, 0)) for at in places}
        for column in self._mixtures.keys() & columns:
            roots |= self._of_mixture(column, [at for at in places if at.column == column])
        drawn = {at: root @ noise.normal(root.shape[1]) for at, root in roots.items()}
        if self._membership:
            units = {column: self._units[column] for column in columns}
            usual = [self._least_root(column, roots) for column in columns]
            shields = self._membership.shields(
                partial(_figures, self._layout, units, self._mixtures),
                lambda cell: scipy.linalg.block_diag(self._count_roots[cell], *usual),
                partial(self._stages, columns),
            )
            draws, given = shields.draws(noise), sum(self._layout.widths)
            for at in places:
                start = given + 2 * columns.index(at.column)
                root = shields.of_group(at.group, slice(start, start + 2))
                root = self._scales[at].taking(units[at.column]) @ root
                drawn[at], roots[at] = drawn[at] + root @ draws, np.hstack([roots[at], root])
        sizes = [np.linalg.norm(roots[at], axis=1) for at in places]
        return np.array([drawn[at] for at in places]), np.array(sizes)

    def _least_root(self, column: int, shields: Mapping[Place, Numbers]) -> Numbers:
        """Of the noise that the column has already, in the group that has least."""
        each: list[Numbers] = [
            self._units[column].taking(self._scales[at])
            @ np.hstack([np.diag(self._scales[at].noise()), root])
            for at, root in shields.items()
            if at.column == column
        ]
        return min(each, key=lambda root: float(np.linalg.norm(root[0])))

    def _stages(self, columns: Sequence[int], deciding: str) -> list[Stage]:
        """A column is taken alone first, so that its far rows bring no noise to the others."""
        given, expressions = sum(self._layout.widths), self._layout.request.expressions
        alone = [
            Stage([given + 2 * at, given + 2 * at + 1], PART)
            for at, column in enumerate(columns)
            if {*columns_of(expressions[column])} != {deciding}
        ]
        every = [*range(given), *(at for stage in alone for at in stage.sums)]
        return [*alone, Stage(every, given=given)] if alone else []

    def _of_mixture(self, column: int, places: Sequence[Place]) -> dict[Place, Numbers]:
        """The cover is how far the other rows move when one of its parts is shuffled."""
        mixture, units = self._mixtures[column], self._units[column]
        if not mixture.parts:
            return {}
        values = partial(mixture.alternatives, units.centre)
        rows = np.hstack(sketches(self._whole, lambda batch: [*map(units.powers, values(batch))]))
        excerpt = self._excerpt._replace(batch=mixture.with_parts(self._excerpt.batch))
        cells, outside = self._layout.cells(excerpt.batch), len(self._layout.groups) + 1
        own = units.powers(evaluate(mixture.whole, excerpt.batch))
        roots = {at: np.diag(self._scales[at].noise()) for at in places}
        for name, part in mixture.parts.items():
            secrecy = [self._secrecy[each] for each in self._secrecy.keys() & columns_of(part)]
            limit = LIMIT * min(each.share for each in secrecy)
            moves = units.powers(evaluate(mixture.whole, excerpt.shuffled(name, 0))) - own
            cover = moves * math.sqrt(excerpt.step / 2) * all(each.has_cover for each in secrecy)
            for at, root in roots.items():
                is_there = cells != outside if at.group == outside else cells == at.group
                change = self._scales[at].taking(units)
                lacking = shield(change @ rows, change @ cover[:, is_there], root, limit)
                roots[at] = np.hstack([root, lacking])
        return {at: root[:, 2:] for at, root in roots.items()}


def _figures(
    layout: Layout, units: Mapping[int, SumScale], mixtures: Mapping[int, Mixture], batch: Batch
) -> Numbers:
    request, found = layout.request, [layout.indicators(batch)]
    for column, scale in units.items():
        if column in mixtures:
            found.append(scale.powers(mixtures[column].possible(scale.centre, batch)))
        else:
            found.append(scale.powers(request.possible(request.expressions[column], batch)))
    return np.vstack(found)


def _squares(
    layout: Layout, scales: Mapping[Place, SumScale], mixtures: Mapping[int, Mixture], batch: Batch
) -> list[Variation]:
    values = layout.possible(list(scales), batch)
    for column, mixture in mixtures.items():
        places = [at for at in scales if at.column == column]
        values |= dict.fromkeys(places, mixture.farthest(scales[places[-1]].centre, batch))
    return [Variation.of([scales[at].powers(x)[1] for at, x in values.items()])]
