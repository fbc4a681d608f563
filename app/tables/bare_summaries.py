"""Rows of totals or means below a table that have no label, and are known by their numbers.

The evidence is a likelihood ratio: how much likelier the cells are in a summary than in a person.
Such a ratio has a mean of 1 among people, so by Markov's inequality fewer than one real table in
ENOUGH reaches ENOUGH, as far as the chances here are right. `bench/summaries.py` counts them.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushfit.actors.errors import BadInput
from hushfit.protocols.statistics.batches import row_count, take
from hushfit.protocols.statistics.table import Batch, Column, Numbers, Text
from hushfit.tables.batches import Selection, blaming
from hushfit.tables.columns import ColumnReader
from hushfit.tables.missing import Missing
from hushfit.tables.source import BadCell, Grid, quoted
from hushfit.tables.summaries import ADVICE

ENOUGH = 1000
STRAY = 0.1  # the chance that a cell or row of a summary is something else, such as a row number
LEAST_CHANCE = 1e-5  # of any one cell, since a mean may stand in for a missing value
ODD_BLANKS = 30  # at most one real table in so many ends in blanks that no other row has

FEWEST_PEOPLE, MOST_SUMMARIES, MOST_COLUMNS = 8, 8, 50
SAMPLE = 512  # rows
REREAD_ROWS = 100_000  # on average, at most


class Suspicion(NamedTuple):
    evidence: float
    rows: int = 0  # the last ones
    columns: tuple[str, ...] = ()  # that sum up the rows above


def refusing_summary(
    batches: Iterable[Batch], every_column: Iterable[Batch], label: str
) -> Iterator[Batch]:
    """Pass batches on. If they may end in a summary, let the table's other columns decide."""
    used = Tally()
    yield from map(used.add, batches)
    if used.suspicion().evidence < max(0.5, min(ENOUGH, used.rows / REREAD_ROWS)):
        return
    whole = Tally()
    for batch in every_column:
        whole.add(batch)
    evidence, rows, columns = (whole if whole.rows else used).suspicion()
    if evidence >= ENOUGH:
        which = "row holds" if rows == 1 else f"{rows} rows hold"
        raise BadInput(
            f"{label}: its last {which} the totals or means of the rows above, in "
            f"{', '.join(map(quoted, columns[:5]))}, which a person seldom would. {ADVICE}"
        )


def whole_rows(grid: Grid, used: Selection, missing: Missing) -> Iterator[Batch]:
    """The used columns and the first of the others, if they can be read. Empty if all are used."""
    positions = list(dict.fromkeys([*used.positions, *range(len(grid.names))[:MOST_COLUMNS]]))
    if len(positions) == len(set(used.positions)):
        return
    readers = {p: ColumnReader("either", grid.assume_mark, missing) for p in positions}
    with blaming(used.label):
        for chunk in grid.chunks(positions):
            batch = {}
            for position, cells in zip(positions, chunk.columns, strict=True):
                try:
                    if position in readers:
                        batch[grid.names[position].strip()] = readers[position].read(cells)
                except (BadCell, BadInput):
                    del readers[position]
            yield batch


class Tally:
    """Each column's sums, a sample of its cells, and the last of them. Text counts as infinite."""

    def __init__(self) -> None:
        self.rows = 0
        self._names: list[str] = []
        self._sums: dict[str, Numbers] = {}
        self._samples: dict[str, list[Numbers]] = {}
        self._tails: dict[str, Numbers] = {}

    @np.errstate(all="ignore")
    def add(self, batch: Batch) -> Batch:
        if not batch or not (rows := row_count(batch)):
            return batch
        parts = slice(-MOST_SUMMARIES), slice(0, -MOST_SUMMARIES, 1 + rows // SAMPLE)
        above, sample = (take(batch, part) for part in parts)
        for name, column in take(batch, slice(-MOST_SUMMARIES, None)).items():
            ends = np.append(self._tails.get(name, ()), _cells(column))
            passed, self._tails[name] = np.split(ends, [-MOST_SUMMARIES])
            self._sums[name] = self._sums.get(name, 0) + _sums(passed) + _sums(above[name])
            self._samples.setdefault(name, []).append(np.append(passed, _cells(sample[name])))
        self.rows, self._names = self.rows + rows, list(batch)
        return batch

    @np.errstate(all="ignore")
    def suspicion(self) -> Suspicion:
        """Of as many last rows as look most like a summary."""
        found = [Suspicion(0)]
        if self.rows <= FEWEST_PEOPLE:
            return found[0]
        tails = np.array([self._tails[name] for name in self._names])
        sums = np.array([self._sums[name] for name in self._names]).T
        people = np.array([np.concatenate(self._samples[name]) for name in self._names])
        people = people[:, :: 1 + people.shape[1] // SAMPLE]
        usual_units = np.sort(_units(people[:, :64]))[:, min(people.shape[1], 64) // 8]
        for rows in range(MOST_SUMMARIES, 0, -1):
            if self.rows - rows >= FEWEST_PEOPLE:
                evidence, columns = _weigh(tails[:, -rows:], people, usual_units, *sums)
                names = tuple(compress(self._names, columns))
                found.append(Suspicion(evidence / rows**2, rows, names))
            person = tails[:, -rows]
            people = np.column_stack([people, person])
            sums += np.where(np.isfinite(person), person ** np.arange(3)[:, None], 0)
        return max(found)


def _cells(column: Column) -> Numbers:
    return np.where(column.codes < 0, np.nan, np.inf) if isinstance(column, Text) else column


def _sums(column: Column) -> Numbers:
    """Of the powers 0, 1 and 2 of its numbers."""
    if isinstance(column, Text):
        return np.zeros(3)
    if not np.isfinite(total := column.sum()):
        total = (column := column[np.isfinite(column)]).sum()
    return np.array([len(column), total, np.einsum("i,i", column, column)])


def _weigh(
    last: Numbers, people: Numbers, units: Numbers, count: Numbers, total: Numbers, squares: Numbers
) -> tuple[float, NDArray[np.bool]]:
    """The evidence in the last rows, and the columns that gave it. Arrays are by column and row."""
    mean, deviation = total / count, np.sqrt((squares - total**2 / count) / (count - 1))
    # A spreadsheet sums up the digits that it hides too. This is three deviations of their effect.
    slack = np.nan_to_num(units) * np.sqrt(0.75 * count)
    centres = np.array([[mean, slack / count], [total, slack]])
    spreads = np.array([[deviation, slack / count]])
    near = _is_near(last, centres[:, 0, :, None], centres[:, 1, :, None]).any(axis=(0, 1))
    if not near.any():
        return 0, np.zeros(len(last), bool)
    # Neighbours may be alike, so only one row counts for its centres, and one for its spreads.
    weighed = {place: _weigh_row(last[:, place], people, centres) for place in np.flatnonzero(near)}
    best = max(weighed, key=lambda place: weighed[place][0])
    (evidence, columns), rest = weighed[best], np.delete(last.T, best, axis=0)
    evidence *= STRAY ** len(rest) * max([1, *(_weigh_row(r, people, spreads)[0] for r in rest)])
    odd = (np.isnan(people[np.isnan(row)]).all(axis=0) for row in last.T)
    if not all(has_same_blanks.any() for has_same_blanks in odd):
        evidence *= ODD_BLANKS
    return evidence, columns


def _weigh_row(row: Numbers, people: Numbers, targets: Numbers) -> tuple[float, NDArray[np.bool]]:
    """Each cell may be any of its column's targets, which have a value and a slack."""
    is_near = _is_near(row, *targets.swapaxes(0, 1))
    matches = np.asarray(is_near.any(axis=0))
    strays = STRAY ** np.count_nonzero(np.isfinite(row) & ~matches)
    if not matches.any():
        return strays, matches
    values, slacks = targets[is_near.argmax(axis=0), :, np.arange(len(row))][matches].T
    others = people[matches]
    as_exact = _units(others) <= _units(row[matches, None])
    alike = as_exact & _is_near(others, values[:, None], slacks[:, None])
    chances = np.array(list(map(_chance, row[matches], others, values, slacks)))
    chances = np.maximum(chances / _own_spread(others), alike.mean(axis=1))
    chance = max(np.clip(chances, LEAST_CHANCE, 1 - STRAY).prod(), alike.all(axis=0).mean())
    return float(strays * (1 - STRAY) ** len(chances) / chance), matches


def _is_near(cells: Numbers, target: Numbers, slack: Numbers) -> NDArray[np.bool]:
    """Whether the target, rounded to as many places as the cell has, may be the cell."""
    return np.abs(cells - target) <= _units(cells) / 2 + slack + 1e-9 * np.abs(target)


def _units(cells: Numbers) -> Numbers:
    """The value of each number's last decimal place, down to 1e-9 of the number."""
    powers = 10.0 ** np.arange(13).reshape(-1, *[1] * cells.ndim)
    scaled = cells * powers
    is_whole = np.abs(scaled - np.rint(scaled)) <= 1e-12 * np.abs(scaled)
    units = np.where(is_whole, 1 / powers, 0).max(axis=0)
    return np.where(np.isfinite(cells), units, np.nan)


def _chance(cell: float, others: Numbers, target: float, slack: float) -> float:
    """That a person is near the target, from the density of the nearest people."""
    others = others[np.isfinite(others)]
    if len(others) < FEWEST_PEOPLE:
        return 1.0
    if abs(cell) > 3 * np.abs(others).max():
        return 0.0
    nearest = math.isqrt(len(others))
    density = nearest / len(others) / (2 * np.sort(np.abs(others - target))[nearest])
    units, own = _units(others), float(_units(np.array(cell)))
    if own < units.min():  # nobody has so many places
        return float(min(1, (own + 2 * slack) * density) / len(others))
    return float(np.fmin(1, (units + 2 * slack) * density).mean())


def _own_spread(columns: Numbers) -> Numbers:
    """The share of each column's deviation that the earlier ones leave unexplained."""
    centred = np.nan_to_num(columns - np.nanmean(columns, axis=1, keepdims=True), posinf=0)
    lengths, shares = np.linalg.norm(centred, axis=1), np.zeros(len(columns))
    left = np.abs(np.diag(np.linalg.qr(centred.T, "r")))
    shares[: len(left)] = left
    return np.asarray(np.fmax(shares / lengths, 1e-9))
