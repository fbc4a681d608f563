"""A table's counts. Which are small is decided on shares, from noisy counts."""

from collections.abc import Sequence
from itertools import accumulate, islice, pairwise
from typing import NamedTuple

import numpy as np
import scipy

from hushfit.actors import Party
from hushfit.actors.release import Release
from hushfit.protocols.description import hiding, releases
from hushfit.protocols.description.hiding import Flags, Hiding
from hushfit.protocols.description.membership import PART, Membership, Stage, open_sizes
from hushfit.protocols.description.strength import Strengths
from hushfit.protocols.description.table import Layout, thresholds
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows.pooling import pooled_numbers
from hushfit.protocols.rows.verdicts import MOST_ROWS, are_negative
from hushfit.protocols.statistics.table import Numbers

COUNT_NOISE = 0.55
"""In rows."""

_GRID = 256  # steps to a row, in the noisy counts that the judges compare


class Counted(NamedTuple):
    tables: list[Numbers]
    """From `Hiding.apply`, with NaN for what is hidden."""
    own: list[Numbers]
    """This site's parts of those."""
    roots: dict[int, Numbers]
    """Of the noise, for each cell that may need a shield."""
    shielded: float
    """Roughly the most that the shields add to the standard deviation of a count."""


async def open_counts(
    me: Party,
    counts: list[Numbers],
    layout: Layout,
    membership: Membership | None,
    strengths: Strengths,
    noise: Noise,
    rules: Rules,
) -> Counted:
    blurred, roots, shielded = _blurred(counts, noise, strengths), {}, 0.0
    if membership:
        usual = _usual_root(layout.widths, strengths)
        every = slice(0, len(usual))
        stages = [Stage(range(len(usual)), PART)]
        shields = await me.compute(
            membership.shields, layout.indicators, lambda _: usual, lambda _: stages
        )
        draws, largest = shields.draws(noise), np.zeros(1)
        for group in range(len(layout.groups) + 1):
            root = shields.of_group(group, every)
            for table, (start, stop) in zip(blurred, _spans(layout.widths), strict=True):
                table[group] += root[start:stop] @ draws
                cells = np.vstack([root[start:stop], root[start:stop].sum(axis=0)])
                largest = np.maximum(largest, np.linalg.norm(cells, axis=1).max())
        (shielded,) = await open_sizes(me, largest, membership.whole.memory, noise)
        cells_in_doubt = {doubt.cell for doubt in membership.doubts}
        roots = {cell: np.hstack([usual, shields.roots[cell]]) for cell in cells_in_doubt}
    return Counted(*await _open(me, blurred, rules), roots, float(shielded))


def _blurred(counts: list[Numbers], noise: Noise, strengths: Strengths) -> list[Numbers]:
    of_sizes = noise.part(np.full((len(counts[0]), 1), COUNT_NOISE * strengths.sizes))
    return [
        table + _adding_up(noise.part(np.full(table.shape, COUNT_NOISE * strength)), of_sizes)
        for table, strength in zip(counts, strengths.counts, strict=True)
    ]


def _adding_up(cells: Numbers, sizes: Numbers) -> Numbers:
    """Each column's cells add up to the same noisy size of a group, which so is told but once."""
    takers = max(1, cells.shape[1] - 2)  # the named levels, or else the values of a number
    cells[:, :takers] += (sizes - cells.sum(axis=1, keepdims=True)) / takers
    return cells


def _usual_root(widths: Sequence[int], strengths: Strengths) -> Numbers:
    """Of the noise that `_blurred` adds to one group."""
    own = [
        _adding_up(strength * np.eye(width), np.zeros(1)).T
        for width, strength in zip(widths, strengths.counts, strict=True)
    ]
    size = [_adding_up(np.zeros((1, width)), np.array(strengths.sizes)).T for width in widths]
    return np.asarray(COUNT_NOISE * np.hstack([scipy.linalg.block_diag(*own), np.vstack(size)]))


def _spans(widths: Sequence[int]) -> list[tuple[int, int]]:
    return list(pairwise(accumulate(widths, initial=0)))


async def signs(me: Party, what: Release, margins: Sequence[Numbers]) -> list[Flags]:
    """Which of these are negative, once they are pooled."""
    steps = [np.rint(_GRID * each).astype(np.int64) for each in margins]
    found = iter(await are_negative(me, what, steps, _GRID * MOST_ROWS))
    return [np.reshape(list(islice(found, each.size)), each.shape) for each in margins]


async def _open(
    me: Party, blurred: list[Numbers], rules: Rules
) -> tuple[list[Numbers], list[Numbers]]:
    of_cell, of_pool = (limit * me.first for limit in thresholds(rules))
    margins = [hiding.cell_margins(table, of_cell) for table in blurred]
    shown = [hiding.shown_cells(each) for each in await signs(me, releases.SMALL_COUNTS, margins)]
    pools = [hiding.pool_margins(t, s[0], of_pool) for t, s in zip(blurred, shown, strict=True)]
    small_pools = await signs(me, releases.SMALL_COUNTS, pools)
    hidings = [Hiding(*s, pool) for s, pool in zip(shown, small_pools, strict=True)]

    own = [each.apply(table) for each, table in zip(hidings, blurred, strict=True)]
    parts = [table[each.shown] for each, table in zip(hidings, own, strict=True)]
    opened = iter(await pooled_numbers(me, releases.COUNTS, np.concatenate(parts), 2.0**32))
    tables = [np.full(each.shown.shape, np.nan) for each in hidings]
    for table, each in zip(tables, hidings, strict=True):
        table[each.shown] = list(islice(opened, each.shown.sum()))
    return tables, own
