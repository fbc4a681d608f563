"""Tables of any length that are like a party's own."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushfit.protocols.rows.contents import MOST_LEVELS
from hushfit.protocols.statistics.batches import joined, row_count, take
from hushfit.protocols.statistics.table import Batch, Column, Rows, Text
from hushfit.tables import Kind, Table
from hushfit.tables.batches import LocalRows
from hushfit.tables.frames import open_object
from hushfit.tables.missing import Missing

POOL_CELLS = 8_000_000
MOST_CODES = 12  # distinct numbers, for a column to count as categories too
LEVEL_ROWS = 12


class Sampler:
    """Draws whole rows, since a fit's iterations depend on how the columns go together.

    A rule would refuse a small sample for its rare levels, so their rows are repeated.
    """

    def __init__(self, table: Table, columns: Mapping[str, Kind]) -> None:
        rows = table.select(columns)
        self.is_in_memory = isinstance(rows, LocalRows) and rows.is_in_memory
        start = time.process_time()
        self.rows = sum(rows.map(row_count))
        """How many the table has."""
        self.seconds_a_row = (time.process_time() - start) / max(self.rows, 1)
        """For each pass, if the table is too large to be kept in memory."""
        parts = list(rows.map(partial(_some, POOL_CELLS / max(self.rows * len(columns), 1))))
        pool = joined([common for common, _ in parts])
        self.most = row_count(pool)
        """How many it can draw without repeating them."""
        self.factors = {
            name: column
            for name, column in pool.items()
            if isinstance(column, Text) and _categories(column) is not None
        }
        every = joined([pool, *(rare for _, rare in parts)])
        self._pool = {name: _varied(column) for name, column in every.items()}
        found = map(_categories, self._pool.values())
        self._categories = [codes for codes in found if codes is not None]

    def draw(
        self,
        rows: int,
        random: np.random.Generator,
        new_levels: Mapping[str, range] = {},
        keeps_rare: bool = False,
    ) -> dict[str, NDArray[Any]]:
        """At least `rows` rows, and then some of each new level, which its number names.

        `keeps_rare` makes no level commoner than it is, since a lone row costs more.
        """
        chosen = np.resize(random.permutation(self.most), rows)
        for codes in self._categories:
            counts, real = (
                np.bincount(each + 1, minlength=codes.max() + 2)[1:]
                for each in (codes[chosen], codes[self.most :])
            )
            lacking = (np.minimum(real, LEVEL_ROWS) if keeps_rare else LEVEL_ROWS) - counts
            for code in np.flatnonzero(lacking > 0):
                chosen = np.append(chosen, np.resize(np.flatnonzero(codes == code), lacking[code]))
        extra = LEVEL_ROWS * max(map(len, new_levels.values()), default=0)
        batch = take(
            self._pool,
            np.append(random.integers(self.most, size=extra), random.permutation(chosen)),
        )
        cells = {name: _cells(column) for name, column in batch.items()}
        for name, levels in new_levels.items():
            if levels:
                cells[name][:extra] = random.permutation(np.resize(level_names(levels), extra))
        return cells


class StandIn(Table):
    """A table in memory, which counts the passes that are made over it."""

    def __init__(self, label: str, columns: Mapping[str, NDArray[Any]], is_in_memory: bool) -> None:
        """`is_in_memory` says whether the real table is, which decides what a fit keeps."""
        super().__init__(label, [open_object(columns)], Missing(()), is_bare=True)
        self.passes, self._is_in_memory = 0, is_in_memory

    def select(self, columns: Mapping[str, Kind]) -> Rows:
        rows = super().select(columns)
        assert isinstance(rows, LocalRows)

        def counted() -> Iterable[Batch]:
            self.passes += 1
            return rows.batches()

        return replace(rows, batches=counted, is_in_memory=self._is_in_memory)


def _some(share: float, batch: Batch) -> tuple[Batch, Batch]:
    """A share of the rows, and a few of each category."""
    common = np.flatnonzero(np.random.default_rng(0).random(row_count(batch)) < share)
    rare = [np.empty(0, np.intp)]
    for codes in map(_categories, batch.values()):
        if codes is not None:
            order = np.argsort(codes, kind="stable")
            ranks = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
            rare.append(order[ranks < LEVEL_ROWS])
    return take(batch, common), take(batch, np.concatenate(rare))


def _categories(column: Column) -> NDArray[np.intp] | None:
    """A code for each row, or -1 where it is missing. None if the column has many values."""
    values = (
        np.where(column.codes < 0, np.nan, column.codes) if isinstance(column, Text) else column
    )
    distinct = np.unique(values[~np.isnan(values)])
    if not 0 < len(distinct) <= (MOST_LEVELS if isinstance(column, Text) else MOST_CODES):
        return None
    return np.where(np.isnan(values), -1, np.searchsorted(distinct, values))


def _varied(column: Column) -> Column:
    """A column with one value here, such as a site's region, has others at other sites."""
    if (codes := _categories(column)) is None or codes.max() > 0:
        return column
    other = (codes == 0) & (np.random.default_rng(0).random(len(codes)) < 0.5)
    if not isinstance(column, Text):
        return np.where(other, column != 1, column)
    changed = np.where(other, len(column.levels), column.codes).astype(np.int32)
    return replace(column, codes=changed, levels=(*column.levels, "elsewhere"))


def level_names(numbers: range) -> list[str]:
    return [f"level {number}" for number in numbers]


def _cells(column: Column) -> NDArray[Any]:
    if isinstance(column, Text):
        return np.asarray(np.array([*column.levels, None], object)[column.codes])
    return column
