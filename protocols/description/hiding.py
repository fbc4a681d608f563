"""Hiding the small counts of a table of groups by cells, so that no total gives them back.

A group's size shows in every column, so the rows of its hidden cells cannot be left out: they are
spread over its other cells. The counts over all groups leave them out. Where several hidden cells
together hold enough rows, their sum is harmless, and neither is needed.

All that is shown is linear in the counts, given the verdicts. So each site applies it to its own.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hushfit.protocols.statistics.table import Numbers

Flags = NDArray[np.bool_]


def cell_margins(counts: Numbers, least: float) -> Numbers:
    """Negative for each cell, and then in a last column for each group, that is too small.

    `counts` is by group and cell, and the last cell is that of the missing values.
    """
    return np.column_stack([counts, counts.sum(axis=1)]) - least


def shown_cells(is_small: Flags) -> tuple[Flags, Flags]:
    """From the signs of `cell_margins`: the cells that are shown, and the groups."""
    groups = ~is_small[:, -1]
    return ~is_small[:, :-1] & groups[:, None], groups


def pool_margins(counts: Numbers, cells: Flags, least: float) -> Numbers:
    """Negative for each group, and then each cell, whose hidden counts add up to few rows."""
    hidden = np.where(cells, 0, counts)
    return np.asarray(np.r_[hidden.sum(axis=1), hidden.sum(axis=0)] - least)


@dataclass(frozen=True)
class Hiding:
    cells: Flags
    groups: Flags
    small_pools: Flags
    """The signs of `pool_margins`."""

    @property
    def shown(self) -> Flags:
        """Which figures of `apply` mean something."""
        overall = self.cells.any(axis=0) | ~self.small_pools[len(self.groups) :]
        return np.block([[self.cells, self.groups[:, None]], [overall, self.groups.any()]])

    def apply(self, counts: Numbers) -> Numbers:
        """The table with a last row for all groups and a last column for all cells."""
        in_group, in_cell = np.split(self.small_pools, [len(self.groups)])
        hidden = np.where(self.cells, 0, counts)
        takers = self.cells.copy()
        takers[:, -1] &= ~takers[:, :-1].any(axis=1)  # the missing values take none, if others can
        shares = hidden.sum(axis=1) * in_group / np.maximum(takers.sum(axis=1), 1)
        cells = np.where(self.cells, counts, 0) + takers * shares[:, None]
        sizes = counts.sum(axis=1) * self.groups
        overall = cells.sum(axis=0) + hidden.sum(axis=0) * ~in_cell
        return np.block([[cells, sizes[:, None]], [overall, sizes.sum()]])


def in_whole_rows(table: Numbers) -> Numbers:
    """Round the figures of `Hiding.apply`, so that those that added up still do. NaN stays."""
    exact = np.nan_to_num(table)
    whole = np.rint(exact + 1e-4)  # halves go up, however the sites' sums were rounded
    for cells, own in zip(whole[:-1], exact[:-1], strict=True):
        surplus = int(cells[:-1].sum() + np.rint(own[-1] - own[:-1].sum()) - cells[-1])
        most_moved = np.argsort(np.sign(surplus) * (own - cells)[:-1].round(4), kind="stable")
        cells[most_moved[: abs(surplus)]] -= np.sign(surplus)
    whole[-1] = whole[:-1].sum(axis=0) + np.rint(exact[-1] - exact[:-1].sum(axis=0))
    return np.where(np.isnan(table), np.nan, whole)
