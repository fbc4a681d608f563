"""What a table's sums need for the rows that stand out, wherever those rows are.

Nothing here turns on a row's group, on whether it is in the subset, or on the other columns of a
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
from hushfit.protocols.description.mixtures import Mixture
from hushfit.protocols.description.samples import Sample
from hushfit.protocols.description.shields import shield
from hushfit.protocols.description.strength import Secrecy
from hushfit.protocols.description.table import Layout, Place
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.rows.dominance import Variation
from hushfit.protocols.rows.site import Site
from hushfit.protocols.statistics.batches import take
from hushfit.protocols.statistics.expressions import columns_of, is_mixed
from hushfit.protocols.statistics.table import Batch, Numbers

_GRADUAL_LIMIT = 16.0
"""A trial moves a number by some two standard deviations, and it is then missed by half of one."""


class FarRows:
    def __init__(
        self,
        whole: Site,
        layout: Layout,
        samples: Mapping[Place, Sample],
        membership: Membership | None,
        count_roots: Mapping[int, Numbers],
        secrecy: Mapping[str, Secrecy],
    ) -> None:
        self._whole, self._layout, self._samples = whole, layout, samples
        self._membership, self._count_roots, self._secrecy = membership, count_roots, secrecy
        self._excerpt = membership.excerpt if membership else Excerpt.of(whole)
        # A column's last place, which is that of all rows, gives the units for all its groups.
        self._units = {at.column: sample for at, sample in samples.items()}
        request = layout.request
        self._mixtures = {
            column: Mixture.of(request, x, self._excerpt.batch)
            for column in self._units
            if is_mixed(x := request.expressions[column])
        }

    def variation(self) -> Variation:
        """At each place, of all the rows that could be there."""
        squares = partial(_squares, self._layout, self._samples, self._mixtures)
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
                partial(_figures, self._layout, units),
                lambda cell: scipy.linalg.block_diag(self._count_roots[cell], *usual),
                partial(self._stages, columns),
            )
            draws, given = shields.draws(noise), sum(self._layout.widths)
            for at in places:
                start = given + 2 * columns.index(at.column)
                root = shields.of_group(at.group, slice(start, start + 2))
                root = self._samples[at].taking(units[at.column]) @ root
                drawn[at], roots[at] = drawn[at] + root @ draws, np.hstack([roots[at], root])
        sizes = [np.linalg.norm(roots[at], axis=1) for at in places]
        return np.array([drawn[at] for at in places]), np.array(sizes)

    def _least_root(self, column: int, shields: Mapping[Place, Numbers]) -> Numbers:
        """Of the noise that the column has already, in the group that has least."""
        each: list[Numbers] = [
            self._units[column].taking(self._samples[at])
            @ np.hstack([np.diag(self._samples[at].noise()), root])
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
        """The cover is how far the other rows move when one of its columns is shuffled."""
        mixture, excerpt, units = self._mixtures[column], self._excerpt, self._units[column]
        x, request = mixture.expression, self._layout.request
        (rows,) = sketches(self._whole, lambda b: [units.powers(mixture.farthest(units.centre, b))])
        cells, own = self._layout.cells(excerpt.batch), request.possible(x, excerpt.batch)
        found = {}
        for at in places:
            sample, outside = self._samples[at], len(self._layout.groups) + 1
            is_there = cells != outside if at.group == outside else cells == at.group
            root = np.diag(sample.noise())
            for name in sorted({*columns_of(x)} & self._secrecy.keys()):
                other = request.possible(x, take(excerpt.shuffled(name, 0), is_there))
                moves = (units.powers(other) - units.powers(own[is_there])) / math.sqrt(2)
                has_cover, share = self._secrecy[name]
                others = moves * math.sqrt(excerpt.step) * has_cover
                change = sample.taking(units)
                limit = share * (_GRADUAL_LIMIT if mixture.is_gradual_in(name) else LIMIT)
                lacking = shield(change @ rows, change @ others, root, limit)
                root = np.hstack([root, lacking])
            found[at] = root[:, 2:]
        return found


def _figures(layout: Layout, units: Mapping[int, Sample], batch: Batch) -> Numbers:
    request = layout.request
    powers = (
        sample.powers(request.possible(request.expressions[column], batch))
        for column, sample in units.items()
    )
    return np.vstack([layout.indicators(batch), *powers])


def _squares(
    layout: Layout, samples: Mapping[Place, Sample], mixtures: Mapping[int, Mixture], batch: Batch
) -> list[Variation]:
    values = layout.possible(list(samples), batch)
    for column, mixture in mixtures.items():
        places = [at for at in samples if at.column == column]
        values |= dict.fromkeys(places, mixture.farthest(samples[places[-1]].centre, batch))
    return [Variation.of([samples[at].powers(x)[1] for at, x in values.items()])]
