"""A site's input, and its passes over its rows: a map over batches, and a sum."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.statistics.batches import chunks, complete_rows
from hushfit.protocols.statistics.table import Batch, Rows

T = TypeVar("T")

Sums = Sequence[Any]
"""Numbers or arrays, which add up entry by entry."""

SHORT_CHUNK, LONG_CHUNK = 1 << 12, 1 << 15
"""Rows at a time, for work on a whole basis and on single columns, to stay in cache."""


@dataclass(frozen=True)
class Largest:
    """Takes a maximum in the place of a sum."""

    value: float

    def __add__(self, other: "Largest") -> "Largest":
        return Largest(max(self.value, other.value))


@dataclass(frozen=True)
class Site:
    rows: Rows
    rules: Rules
    coins: bytes
    """32 secret random bytes: its part of the hash salt, and the key of its shuffle."""

    def total(self, function: Callable[[Batch], Sums], chunk_rows: int = SHORT_CHUNK) -> Sums:
        """Add up a function of the complete rows. It runs where the data are."""
        return add_up(self.rows.map(lambda batch: add_up(_apply(function, batch, chunk_rows))))

    def each(self, function: Callable[[Batch], T]) -> Iterator[T]:
        """A function of each chunk of the complete rows, in row order."""
        for results in self.rows.map(lambda batch: list(_apply(function, batch, LONG_CHUNK))):
            yield from results

    def stream(self) -> Iterator[Batch]:
        """The chunks themselves, for work that has to know where in the table it is."""
        for batch in self.rows.map(complete_rows):
            yield from chunks(batch, LONG_CHUNK)


def _apply(function: Callable[[Batch], T], batch: Batch, chunk_rows: int) -> Iterator[T]:
    for chunk in chunks(complete_rows(batch), chunk_rows):
        with np.errstate(over="ignore", invalid="ignore"):  # it is reported when sums are pooled
            result = function(chunk)
        yield result


def add_up(parts: Iterable[Sums]) -> Sums:
    total: Sums = ()
    for part in filter(len, parts):
        total = [a + b for a, b in zip(total, part, strict=True)] if total else part
    return total
