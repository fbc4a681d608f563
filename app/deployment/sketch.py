"""A summary of a set of rows, of fixed size, that tells by how many rows two sets differ.

Each row is hashed into one counter in each of four lines, as in a count-min sketch. Subtract two
sketches and the common rows cancel, in whatever order they came. Collisions can only lower the
count, which errs towards refusing.

A table has no one sure mark of a person, so its rows are sketched in several ways: by the cells
that the run reads, by all their cells, and by each column that tells most rows apart. The second
holds when a run picks other columns, and the others when an export has gained or lost some.
"""

import hashlib
import math
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from hushfit.actors.errors import BadInput
from hushfit.protocols.disclosure.memory import Hashes, scrambled
from hushfit.protocols.statistics.batches import is_complete, row_count
from hushfit.protocols.statistics.table import Batch, Column, Numbers, Text
from hushfit.tables import Kind, Table

# Ledgers hold sketches, so these numbers and the hash below belong to the ledger's format.
LINES, COUNTERS = 4, 1024
READ, WHOLE = 0, 1  # the first two ways. Single columns follow
MOST_COLUMNS = 64  # beside those that the run reads


@dataclass(frozen=True)
class Sketch:
    rows: int
    counters: NDArray[np.uint8]  # [way, line, counter], modulo 256

    def differences(self, other: "Sketch") -> set[int]:
        """The rows gained or lost, whichever are more, by each pair of ways that links the two."""
        moved = np.array([_moved(way, other.counters) for way in self.counters])
        moved = moved.clip(min=abs(self.rows - other.rows))
        if not moved[READ, READ] and _tells_rows_apart(self.counters[READ], self.rows):
            return {0}  # whatever has happened to the columns that neither run reads
        # A way with an exact twin has not changed, however like some other way it is.
        changed = np.outer(moved.all(axis=1), moved.all(axis=0))
        changed[READ, READ] = True
        # Unrelated tables share a few cells by chance, but hardly ever a whole row.
        shared = max(self.rows, other.rows) - moved
        linked = shared > moved
        linked[WHOLE, WHOLE] = shared[WHOLE, WHOLE] > 0
        return set(moved[changed & linked].tolist())


def _moved(way: NDArray[np.uint8], others: NDArray[np.uint8]) -> NDArray[np.int64]:
    change = (way - others).view(np.int8).astype(np.int64)
    gained, lost = change.clip(min=0).sum(axis=2), -change.clip(max=0).sum(axis=2)
    return np.asarray(np.maximum(gained, lost).max(axis=1))


def _tells_rows_apart(way: NDArray[np.integer], rows: int) -> bool:
    return bool(np.count_nonzero(way[0]) >= min(rows / 2, 200))


def _is_distinctive(way: NDArray[np.integer], rows: int) -> bool:
    """Whether other people would differ by many rows: by about √count / 2 in each counter."""
    return _tells_rows_apart(way, rows) or bool(np.sqrt(way[0].clip(max=100)).sum() >= 100)


class Sketcher:
    """A party's table, read so that any set of its rows can be sketched."""

    def __init__(self, table: Table, used: Mapping[str, Kind], id: str | None) -> None:
        self._used = list(used)
        names = sorted(table.names, key=str.casefold)
        wanted = {*names[:MOST_COLUMNS], *(n for n in names if _is_among(n, [*used, id or ""]))}
        # Spaces around a name are ignored, so a column can be read both ways at once.
        self._ids = {f" {name} " for name in wanted if _is_among(name, [id or ""])}
        cells: dict[str, Kind] = {f" {name} ": "either" for name in sorted(wanted)}
        try:
            self._read(table, used, cells)
        except BadInput:
            kinds = {name: _kind_that_reads(table, name) for name in cells}
            self._read(table, used, {name: kind for name, kind in kinds.items() if kind})

    def _read(self, table: Table, used: Mapping[str, Kind], cells: Mapping[str, Kind]) -> None:
        self._cells, self._table = list(cells), table.select({**used, **cells})
        self.complete = self.sketch()

    def sketch(self, rows: NDArray[np.intp] | None = None) -> Sketch:
        """Of the rows with these numbers, or else of those that are complete."""
        counts = np.zeros((2 + len(self._cells), LINES, COUNTERS), np.int64)
        spans = np.tile([math.inf, -math.inf], (len(self._cells), 1))
        numbers, start = None if rows is None else np.sort(rows), 0
        hash_rows = partial(_hash_rows, self._used, self._ids, self._cells)
        for hashes, complete, found in self._table.map(hash_rows):
            stop = start + len(complete)
            chosen = np.flatnonzero(complete)
            if numbers is not None:
                chosen = numbers[slice(*np.searchsorted(numbers, [start, stop]))] - start
            for way, values in zip(counts, hashes, strict=True):
                quarters = values[chosen].astype("<u8").view("<u2").reshape(-1, LINES) % COUNTERS
                way += [np.bincount(quarter, minlength=COUNTERS) for quarter in quarters.T]
            spans = np.stack([np.fmin(spans, found)[:, 0], np.fmax(spans, found)[:, 1]], axis=1)
            start = stop
        total = int(counts[0, 0].sum())
        read, whole, *columns = counts
        # Unrelated tables could look alike in a column of few values, or of row numbers.
        telling = [
            way
            for way, name, (low, high) in zip(columns, self._cells, spans, strict=True)
            if _tells_rows_apart(way, total) and (high - low >= 2 * start or name in self._ids)
        ]
        ways = [read if _is_distinctive(read, total) else whole, whole, *telling]
        return Sketch(total, np.array(ways).astype(np.uint8))


def _hash_rows(
    used: list[str], ids: set[str], cells: list[str], batch: Batch
) -> tuple[list[Hashes], NDArray[np.bool], Numbers]:
    """Each way's hash of each row, which rows are complete, and each column's span."""
    hashes = {name: hashes_of(column) for name, column in batch.items()}
    nothing = np.zeros(row_count(batch), np.uint64)
    read = sum((hashes[name] for name in (*used, *ids.intersection(cells))), nothing)
    whole = sum((hashes[name] for name in cells), nothing)
    complete = is_complete({name: batch[name] for name in used or batch})
    spans = np.array([_span(batch[name]) for name in cells]).reshape(-1, 2)
    return [read, whole, *(hashes[name] for name in cells)], complete, spans


def _span(column: Column) -> tuple[float, float]:
    """The range of a column of whole numbers. Any other column counts as unbounded."""
    if isinstance(column, Text) or (column % 1 > 0).any():
        return -math.inf, math.inf
    return np.nanmin(column, initial=math.inf), np.nanmax(column, initial=-math.inf)


def hashes_of(column: Column) -> Hashes:
    """The same for the same value, whatever the file's format. A missing value gives 0."""
    if not isinstance(column, Text):
        return _number_hashes(column)
    numbers = _number_hashes(np.array([_as_number(level) for level in column.levels]))
    digests = b"".join(
        hashlib.blake2b(
            unicodedata.normalize("NFC", level).casefold().encode(), digest_size=8
        ).digest()
        for level in column.levels
    )
    levels = np.where(numbers != 0, numbers, np.frombuffer(digests, "<u8"))
    return np.append(levels, np.uint64(0))[column.codes]


def _number_hashes(values: Numbers) -> Hashes:
    # Formats keep different numbers of digits, so a fraction is cut to single precision.
    with np.errstate(over="ignore"):
        whole = (values == np.rint(values)) & (np.abs(values) < 1e15)
        bits = (np.where(whole, values, values.astype(np.float32)) + 0.0).view(np.uint64)
    return np.where(np.isnan(values), np.uint64(0), scrambled(bits))


def _as_number(text: str) -> float:
    try:
        return float({"true": "1", "false": "0"}.get(text.casefold(), text))
    except ValueError:
        return math.nan


def _is_among(name: str, others: list[str]) -> bool:
    return name.casefold() in (other.strip().casefold() for other in others)


def _kind_that_reads(table: Table, name: str) -> Kind | None:
    """A column that the run does not use may hold anything, and must not stop the run."""
    kinds: tuple[Kind, ...] = "either", "text"
    for kind in kinds:
        try:
            sum(table.select({name: kind}).map(row_count))
        except BadInput:
            continue
        return kind
    return None
