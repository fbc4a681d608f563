"""Covering a person who is alone in the cell where two small levels cross.

An entry of a matrix is then that person's predictor, weight or squared residual. The blur goes with
the sizes of the levels. For small ones it is less than a person, and this makes up the rest.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushfit.protocols.disclosure.exposure import BUCKETS, exposures
from hushfit.protocols.disclosure.noise import Noise, blur
from hushfit.protocols.rows.cohort import PERSON
from hushfit.protocols.rows.sample import Chunk, Sample
from hushfit.protocols.rows.site import Sums
from hushfit.protocols.statistics.design import Block, Part
from hushfit.protocols.statistics.encodings import is_discrete, level_codes, level_count
from hushfit.protocols.statistics.formula import Variable
from hushfit.protocols.statistics.table import Numbers

_PERSON = 0.4
"""The noise that an entry needs, as a share of one person's part in it."""
_FEW = 2  # rows in a cell

Places = NDArray[np.intp]
Group = tuple[Part, ...]
"""The discrete variables of one term."""


class LoneCells(NamedTuple):
    """A column for each such row. Its part in the crossed entries is `left` times `right`."""

    left: Numbers
    right: Numbers
    moved: Numbers
    """How `left` would change if the row had a stranger's numbers."""
    lasting: Numbers
    """Its draws are the same in all models, and so never average out."""

    def within(self, gram: Numbers, least: float) -> "LoneCells":
        """Only in the directions that hold about this many rows. In weaker ones the noise would
        swamp a standard error, or hide a collinear term."""
        if not self.left.size:
            return self
        sizes, axes = np.linalg.eigh(gram)
        inverse = (axes * sizes / (sizes**2 + least**2)) @ axes.T
        solved = [inverse @ each for each in self[:3]]
        left, right, moved = (gram @ each for each in solved)
        # A level's numbers may spread less than a stranger's, and the noise must suit them.
        usual, own = np.sum(left * solved[0], axis=0), np.sum(moved * solved[2], axis=0)
        return LoneCells(left, right, moved * np.sqrt(usual / np.maximum(own, 1e-12)), self.lasting)

    def in_basis(self, transform: Numbers) -> "LoneCells":
        left, right, moved = (transform.T @ each for each in self[:3])
        return LoneCells(left, right, moved, self.lasting)

    def noise(self, noise: Noise, in_weights: float) -> Numbers:
        """It hides each row's numbers, and its weight with this many times the usual noise."""
        # Each row has two columns, one for either level's slopes.
        draws = noise.normal(len(self.lasting)) * in_weights / math.sqrt(2)
        half = (self.moved * self.lasting + self.left * draws) @ self.right.T
        return np.asarray(half + half.T)


def lone_cells(sample: Sample, sketch: Numbers) -> LoneCells:
    size = sample.design.size
    groups = list(dict.fromkeys(filter(None, map(_discrete, sample.design.blocks))))
    enough = (_PERSON / blur(size)) ** 2 / 2  # the product of the two levels' rows
    nobody = LoneCells(np.zeros((size, 0)), np.zeros((size, 0)), np.zeros((size, 0)), np.zeros(0))
    # The rows of a small level have a high leverage, which spares most tables the passes below.
    may_cross = len(groups) > 1 and sample.site.rules.blur
    if not may_cross or exposures(1e4 * sketch).max() < 1 / math.sqrt(enough):
        return nobody

    total = sum(math.prod(level_count(part.encoding) for part in group) for group in groups)
    (counts,) = sample.total(
        lambda chunk: [np.bincount(_levels(groups, chunk).ravel(), minlength=total)], True
    )
    draws = sample.site.memory.lasting_noise("cells").normal(BUCKETS)

    def find(chunk: Chunk) -> Sums:
        levels = _levels(groups, chunk)
        crossings = _crossings(groups, levels, counts[levels], enough)
        if not len(crossings.row):
            return [[]]
        return [[_columns(groups, chunk, counts[levels], crossings, draws)]]

    (found,) = sample.with_people().total(find)
    return LoneCells(*map(np.hstack, zip(nobody, *found, strict=True)))


class _Crossings(NamedTuple):
    """Each lone row, the two groups whose levels cross there, and the noise that it lacks."""

    row: Places
    one: Places
    other: Places
    lacking: Numbers


def _crossings(groups: list[Group], levels: Places, sizes: Places, enough: float) -> _Crossings:
    """Each comes twice, with the groups either way round."""
    found, has = [], _membership(groups)
    shared = has @ has.T
    are_apart = shared < np.minimum.outer(shared.diagonal(), shared.diagonal())
    smallest = sizes.min(axis=0)
    for group, own in enumerate(sizes):
        rows = np.flatnonzero(own * smallest < enough)
        others, at = np.nonzero((sizes[:, rows] * own[rows] < enough) & are_apart[group, :, None])
        found.append([rows[at], np.full(len(at), group), others])
    row, one, other = np.hstack(found)
    is_lone = _alike(levels[one, row] * (levels.max() + 1) + levels[other, row]) <= _FEW
    row, one, other = row[is_lone], one[is_lone], other[is_lone]
    lacking = _PERSON * np.sqrt(1 - sizes[one, row] * sizes[other, row] / enough)
    # A level's lone rows share the noise, or many small levels would swamp the standard errors.
    lacking /= np.sqrt(_alike(levels[one, row]) * _alike(levels[other, row]))
    return _Crossings(*(each[lacking > _PERSON / 8] for each in (row, one, other, lacking)))


def _columns(
    groups: list[Group], chunk: Chunk, sizes: Places, crossings: _Crossings, draws: Numbers
) -> LoneCells:
    """They are differences between each row and itself with some of a stranger's values."""
    row, one, other, lacking = crossings
    people = np.asarray(chunk.batch[PERSON], np.intp)[row]
    # For each group, a stranger in a level that is no smaller than most.
    ordinary = np.argsort(-sizes, axis=1, kind="stable")[:, : 1 + sizes.shape[1] // 2]
    choice, has = people % ordinary.shape[1], _membership(groups)

    def basis(own_one: bool, own_other: bool, own_numbers: bool = True) -> Numbers:
        sources = np.where((has[one] > has[other]).T & (not own_one), ordinary[one, choice], row)
        sources = np.where(
            (has[other] > has[one]).T & (not own_other), ordinary[other, choice], sources
        )
        borrowed = dict(zip(_variables(groups), sources, strict=True))
        for_numbers = row if own_numbers else people % sizes.shape[1]

        def of(block: Block) -> Numbers:
            at = [p.values(chunk.batch)[borrowed.get(p.variable, for_numbers)] for p in block.parts]
            return block.at(at) if at else np.ones((1, len(row)))

        return np.asarray(np.nan_to_num(np.concatenate([*map(of, chunk.design.blocks)])))

    neither = basis(False, False)
    left, right = basis(True, False) - neither, basis(False, True) - neither
    moved = basis(True, False, False) - basis(False, False, False) - left
    return LoneCells(left, right * lacking, moved, draws[people % BUCKETS])


def _alike(codes: Places) -> Places:
    """For each code, how many are the same."""
    _, places, counts = np.unique(codes, return_inverse=True, return_counts=True)
    return counts[places]


def _discrete(block: Block) -> Group:
    """However the term codes them."""
    return tuple(replace(p, marginal=False) for p in block.parts if is_discrete(p.encoding))


def _variables(groups: list[Group]) -> list[Variable]:
    return list(dict.fromkeys(part.variable for group in groups for part in group))


def _membership(groups: list[Group]) -> Numbers:
    """A row for each group, with 1 for each of `_variables` that it has."""
    places = {variable: place for place, variable in enumerate(_variables(groups))}
    has = np.zeros((len(groups), len(places)))
    for own, group in zip(has, groups, strict=True):
        own[[places[part.variable] for part in group]] = 1
    return has


def _levels(groups: list[Group], chunk: Chunk) -> Places:
    """A row for each group. The levels are numbered through all the groups."""
    found, start = [], 0
    for group in groups:
        codes = [level_codes(p.encoding, p.variable.expression, chunk.batch) for p in group]
        shape = [level_count(part.encoding) for part in group]
        found.append(start + np.ravel_multi_index(codes, shape))
        start += math.prod(shape)
    return np.array(found)
