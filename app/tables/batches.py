"""Chosen columns as batches: kept in memory, read again from disk, or left on a cluster."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from hushfit.actors.errors import BadInput
from hushfit.protocols.statistics.table import Batch, Column, Rows, Sense, Text
from hushfit.tables.columns import ColumnReader
from hushfit.tables.frames import open_object
from hushfit.tables.source import BadCell, Chunk, printable, quoted

T = TypeVar("T")

BATCH_ROWS = 2**16
KEEP_BYTES = 2**26


@contextmanager
def blaming(label: str) -> Iterator[None]:
    """Turn whatever goes wrong with a source into bad input that says which source it is."""
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{label}: {error}") from None
    except OSError as error:
        raise BadInput(
            f"{label} cannot be read: {printable(error.strerror or error, 200)}"
        ) from None
    except UnicodeError as error:
        raise BadInput(f"{label} holds text that is not valid: {printable(error, 200)}") from None
    except BaseException as error:  # a panic in Rust is no Exception
        polars = sys.modules.get("polars")
        from_polars = polars and isinstance(error, polars.exceptions.PolarsError)
        if not from_polars and type(error).__name__ != "PanicException":
            raise
        raise BadInput(f"{label} cannot be read: {printable(error, 200)}") from None


class Selection:
    """Columns by the names that were asked for, with where they are and how to read them."""

    def __init__(
        self, label: str, positions: Sequence[int], readers: dict[str, ColumnReader]
    ) -> None:
        self.label, self.positions, self.readers = label, positions, readers

    @property
    def settled(self) -> bool:
        return all(reader.kind != "either" for reader in self.readers.values())

    @property
    def senses(self) -> dict[str, Sense]:
        return {name: reader.sense for name, reader in self.readers.items()}

    def batches(self, chunks: Iterable[Chunk], unit: str) -> Iterator[Batch]:
        """At least one batch, which is empty only if the table is."""
        empty = True
        with blaming(self.label):
            for chunk in chunks:
                rows = len(chunk.places)
                count = -(-rows // BATCH_ROWS)
                for i in range(count):
                    empty = False
                    yield self._read(chunk, slice(rows * i // count, rows * (i + 1) // count), unit)
            if empty:
                yield self._read(chunk, slice(0), unit)

    def _read(self, chunk: Chunk, rows: slice, unit: str) -> Batch:
        batch = {}
        for (name, reader), cells in zip(self.readers.items(), chunk.columns, strict=True):
            try:
                batch[name] = reader.read(cells[rows])
            except BadCell as bad:
                row, problem = bad.args
                where = "".join(f", {unit} {place}" for place in chunk.places[rows][row : row + 1])
                raise BadInput(f"column {quoted(name)}{where}: {problem}") from None
        return batch

    def conform(self, batch: Batch) -> Batch:
        """A batch that held only missing values came before its column was known to be text."""
        return {
            name: Text(np.full(len(column), -1, np.int32), ())
            if self.readers[name].kind == "text" and not isinstance(column, Text)
            else column
            for name, column in batch.items()
        }


@dataclass
class LocalRows:
    batches: Callable[[], Iterable[Batch]]
    senses: Mapping[str, Sense]
    is_in_memory: bool = False

    def map(self, function: Callable[[Batch], T]) -> Iterator[T]:
        return map(function, self.batches())


def keep(selection: Selection, batches: Iterable[Batch]) -> Rows:
    kept = [selection.conform(batch) for batch in list(batches)]
    return LocalRows(lambda: kept, selection.senses, is_in_memory=True)


def keep_or_reread(selection: Selection, batches: Callable[[], Iterator[Batch]]) -> Rows:
    """For a source that is quick to read again. Look only as far as it takes to know the kinds."""
    first = batches()
    kept, whole = _within_budget(first)
    if whole:
        return keep(selection, kept)
    while not selection.settled and next(first, None):
        pass
    return LocalRows(batches, selection.senses)


def keep_or_spill(selection: Selection, batches: Callable[[], Iterator[Batch]]) -> Rows:
    """For a source that is slow to parse."""
    first = batches()
    kept, whole = _within_budget(first)
    if whole:
        return keep(selection, kept)
    from hushfit.tables.spill import Spill

    try:
        spill = Spill()
        for batch in chain(kept, first):
            spill.append(batch)
    except OSError:  # no room for it
        return keep_or_reread(selection, batches)
    return LocalRows(lambda: map(selection.conform, spill), selection.senses)


def _within_budget(batches: Iterator[Batch]) -> tuple[list[Batch], bool]:
    """The first batches, and whether they are all."""
    kept, size = [], 0
    for batch in batches:
        kept.append(batch)
        size += sum(map(_size, batch.values()))
        if size > KEEP_BYTES:
            return kept, False
    return kept, True


def _size(column: Column) -> int:
    return (
        column.codes.nbytes + 64 * len(column.levels) if isinstance(column, Text) else column.nbytes
    )


class DaskRows:
    """Each partition is read where it lies, and only the function's results come back."""

    is_in_memory = False

    def __init__(self, frame: Any, selection: Selection) -> None:
        import dask

        chosen = sorted(set(selection.positions))
        selection.positions = [chosen.index(position) for position in selection.positions]
        self.partitions = frame.iloc[:, chosen].to_delayed()
        for number, partition in enumerate(self.partitions):
            selection = dask.delayed(_settle)(partition, number, selection).compute()
            if selection.settled:
                break
        self.selection, self.senses = selection, selection.senses

    def map(self, function: Callable[[Batch], T]) -> Iterator[T]:
        import dask

        apply = dask.delayed(partial(_apply, function, self.selection))
        tasks = [apply(partition, number) for number, partition in enumerate(self.partitions)]
        return (result for results in dask.compute(*tasks) for result in results)


def _batches_of(partition: Any, number: int, selection: Selection) -> Iterator[Batch]:
    if number and partition.empty:
        return iter(())
    grid = open_object(partition)
    return selection.batches(grid.chunks(selection.positions), f"partition {number}, row")


def _apply(
    function: Callable[[Batch], T], selection: Selection, partition: Any, number: int
) -> list[T]:
    return list(map(function, _batches_of(partition, number, deepcopy(selection))))


def _settle(partition: Any, number: int, selection: Selection) -> Selection:
    for _ in _batches_of(partition, number, selection):
        pass
    return selection
