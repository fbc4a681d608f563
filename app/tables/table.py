"""Opening a table of any format, and finding its columns by name."""

import difflib
import os
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hushfit.actors.errors import BadInput
from hushfit.protocols.statistics.batches import joined
from hushfit.protocols.statistics.table import Batch, Column, Rows
from hushfit.tables.bare_summaries import refusing_summary, whole_rows
from hushfit.tables.batches import (
    DaskRows,
    Selection,
    blaming,
    keep,
    keep_or_reread,
    keep_or_spill,
)
from hushfit.tables.columns import ColumnReader
from hushfit.tables.files import open_file
from hushfit.tables.frames import library_of, open_object
from hushfit.tables.ids import id_like, tells_rows_apart
from hushfit.tables.missing import Missing
from hushfit.tables.source import Chunk, Grid, Kind, Source, printable, quoted


def open_table(
    source: Source,
    *,
    label: str | None = None,
    encoding: str | None = None,
    missing: Sequence[str] = (),
) -> "Table":
    """Open a file, a frame or named arrays. A table that is already open stays as it is.

    `label` says in messages whose table it is. `missing` are more spellings of a missing value.
    """
    if isinstance(source, Table):
        return source
    absent = Missing(missing)
    if isinstance(source, str | os.PathLike):
        path = printable(os.fspath(source), 120)
        label = f"{printable(label)} ({path})" if label else path
        with blaming(label):
            return Table(label, open_file(Path(source), encoding), absent)
    label = printable(label or "the table")
    frame: Any = source
    with blaming(label):
        if library_of(frame).startswith("dask") and hasattr(frame, "columns"):
            return Table(label, [open_object(dict.fromkeys(frame.columns, ()))], absent, frame)
        return Table(label, [open_object(frame)], absent, is_bare=not library_of(frame))


class Table:
    """Named columns, not yet read. Names match whatever their case and surrounding spaces."""

    def __init__(
        self,
        label: str,
        grids: Sequence[Grid],
        missing: Missing,
        cluster: Any = None,
        is_bare: bool = False,
    ) -> None:
        """`is_bare` is for arrays, which unlike a file or a frame have no row of totals."""
        self.label = label
        self.empty_rows: tuple[int, ...] = ()
        """After a read: for each skipped row of empty cells, how many rows came before it."""
        self._gaps: list[int] = []
        self._is_bare, self._ends_in_people = is_bare, set[tuple[int, ...]]()
        self._grids, self._missing, self._cluster = grids, missing, cluster

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name.strip() for name in self._grids[0].names if name.strip())

    @property
    def note(self) -> str:
        """What reading assumed that bears on the number of rows, for when two parties' differ."""
        if not self._gaps:
            return ""
        return (
            f"{self.label} has one column, so a blank row ({self._grids[0].unit} {self._gaps[0]} "
            "is the first) counts as a missing value. Delete any that is only a spacer."
        )

    def has(self, name: str) -> bool:
        return any(self._find(grid, name) is not None for grid in self._grids)

    def identifier(self) -> str | None:
        """The column that identifies people, if one has a name like an ID's and distinct values.

        Only the first batch is looked at, so this is quick for a table of any size.
        """
        for name in id_like(self.names):
            with suppress(BadInput):  # a column that nobody asked for must not stop a run
                if tells_rows_apart(next(self.scan(name, "id"))):
                    return name
        return None

    def select(self, columns: Mapping[str, Kind]) -> Rows:
        """These columns, in batches that can be read many times in bounded memory."""
        return self._select(columns, whole=False)

    def read(self, columns: Mapping[str, Kind]) -> Batch:
        """These columns, whole."""
        return joined(list(self._select(columns, whole=True).map(dict)))

    def scan(self, name: str, kind: Kind) -> Iterator[Column]:
        """One pass over a column of IDs, in which no number is a missing value. Nothing is kept."""
        grid, selection = self._selection({name: kind}, Missing(self._missing.words))
        if self._cluster is None:
            return (batch[name] for batch in self._batches(grid, selection))
        parts = (DaskRows(part, deepcopy(selection)) for part in self._cluster.partitions)
        return (batch[name] for part in parts for batch in part.map(dict))

    def _select(self, columns: Mapping[str, Kind], whole: bool) -> Rows:
        grid, selection = self._selection(columns, self._missing)
        batches = partial(self._batches, grid, selection)
        if self._cluster is not None:
            return DaskRows(self._cluster, selection)
        if whole or grid.in_memory:
            return keep(selection, batches())
        return (keep_or_spill if grid.is_slow else keep_or_reread)(selection, batches)

    def _selection(self, columns: Mapping[str, Kind], missing: Missing) -> tuple[Grid, Selection]:
        if not columns:
            raise BadInput(f"{self.label}: none of its columns is used")
        grid = max(self._grids, key=lambda g: sum(self._find(g, n) is not None for n in columns))
        positions = [self._position(grid, name) for name in columns]
        readers = {
            name: ColumnReader(kind, grid.assume_mark, missing) for name, kind in columns.items()
        }
        return grid, Selection(self.label, positions, readers)

    def _batches(self, grid: Grid, selection: Selection) -> Iterator[Batch]:
        chunks = grid.chunks(selection.positions)
        if grid.lone_header is not None:
            from hushfit.tables.gaps import gaps_as_missing

            chunks = gaps_as_missing(chunks, grid.lone_header, self._gaps)
        else:
            chunks = self._noting_empty_rows(chunks)
        batches = selection.batches(chunks, grid.unit)
        if not self._is_bare and (used := tuple(selection.positions)) not in self._ends_in_people:
            whole = whole_rows(grid, selection, self._missing)
            yield from refusing_summary(batches, whole, self.label)
            self._ends_in_people.add(used)
        else:
            yield from batches

    def _noting_empty_rows(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        rows, found = 0, list[int]()
        for chunk in chunks:
            if len(chunk.empty):
                found += (rows + np.searchsorted(chunk.places, chunk.empty)).tolist()
            rows += len(chunk.places)
            yield chunk
        self.empty_rows = tuple(before for before in found if before < rows)

    def _find(self, grid: Grid, name: str) -> int | None:
        if not name.strip():
            return None
        for form in (str.strip, _fold):
            wanted = form(name)
            found = [i for i, candidate in enumerate(grid.names) if form(candidate) == wanted]
            if len(found) > 1 and grid is self._grids[0]:
                which = " and ".join(f"{quoted(grid.names[i])} (column {i + 1})" for i in found[:2])
                raise BadInput(
                    f"{self.label}: {quoted(name)} is ambiguous, since the header has duplicate "
                    f"names: {which}. Rename one"
                )
            if len(found) == 1:
                return found[0]
        return None

    def _position(self, grid: Grid, name: str) -> int:
        if (position := self._find(grid, name)) is not None:
            return position
        names = {_fold(known): known.strip() for known in grid.names if known.strip()}
        close = difflib.get_close_matches(_fold(name), names, n=1)
        listed = ", ".join(map(quoted, list(names.values())[:12])) + ", …" * (len(names) > 12)
        hint = f"Did you mean {quoted(names[close[0]])}?" if close else f"It has {listed or 'none'}"
        raise BadInput(f"{self.label} has no column {quoted(name)}. {hint}")


def _fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
