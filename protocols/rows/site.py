"""A site's input, and its passes over its rows: a map over batches, and a sum."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows.cohort import Cohort, Inspection
from hushfit.protocols.statistics.batches import chunks
from hushfit.protocols.statistics.table import Batch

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
    rows: Cohort
    rules: Rules
    memory: Memory
    inspection: Inspection

    def total(self, function: Callable[[Batch], Sums], chunk_rows: int = SHORT_CHUNK) -> Sums:
        """Add up a function of the rows. It runs where the data are."""
        return add_up(self.rows.map(lambda batch: _total(function, batch, chunk_rows)))

    def stream(self) -> Iterator[Batch]:
        """The chunks themselves, for work that has to know where in the table it is."""
        for batch in self.rows.map(dict):
            yield from chunks(batch, LONG_CHUNK)

    def with_people(self) -> "Site":
        return replace(self, rows=self.rows.with_people(self.memory))


def _total(function: Callable[[Batch], Sums], batch: Batch, chunk_rows: int) -> Sums:
    with np.errstate(all="ignore"):  # it is reported when the sums are pooled
        return add_up(map(function, chunks(batch, chunk_rows)))


def add_up(parts: Iterable[Sums]) -> Sums:
    total: Sums = ()
    for part in filter(len, parts):
        total = [a + b for a, b in zip(total, part, strict=True)] if total else part
    return total
