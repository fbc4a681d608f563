"""A site's input, and its passes over its rows: a map over batches, and a sum."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from hushfit.protocols.disclosure.influence import Novelty
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows.cohort import Cohort, Inspection
from hushfit.protocols.statistics.batches import chunks
from hushfit.protocols.statistics.expressions import Expression
from hushfit.protocols.statistics.table import Batch, Numbers, Rows

T = TypeVar("T")

Sums = Sequence[Any]
"""Numbers or arrays, which add up entry by entry."""

LONG_CHUNK = 1 << 15
"""Rows at a time, for work on single columns to stay in cache."""
ROOM = 1 << 24
"""The most numbers in anything that a site keeps from one pass to the next."""


@dataclass(frozen=True)
class Largest:
    """Takes a maximum in the place of a sum."""

    value: float

    def __add__(self, other: "Largest") -> "Largest":
        return Largest(max(self.value, other.value))


@dataclass(frozen=True)
class Aim:
    """How near a run's conditions and terms come to picking out one person."""

    is_close: bool = False
    """A count or a sum turns on whether one row meets a condition."""
    suspects: tuple[int, ...] = ()
    """The buckets of such rows at this site. Used or not, they need noise."""
    in_rows: float = 0.0
    in_dropped: float = 0.0
    """The noise in the counts of the rows used and dropped."""
    in_doubt: int = 0
    """About the fewest of this site's rows that a column of a condition decides on."""
    deciding: frozenset[str] = frozenset()
    """The columns that could keep one of this site's rows out, whether or not they do."""
    moves: tuple[Numbers, ...] = field(default=(), compare=False)
    """Sketches of how far each column moves each term that mixes it with others."""
    unranked: Mapping[Expression, tuple[int, int]] = field(default_factory=dict)
    """How many of such a term's lowest and highest values this site counts as middling."""
    beside_tables: Sequence[Novelty] = ()
    """What each of a fit's sums by group adds to those of earlier Table 1s."""

    def steadied(self, x: Expression, ordered: Numbers) -> Numbers:
        """A quantile's edge compares one row with a number, and a mixed term can pick the row."""
        if x not in self.unranked or not len(ordered):
            return ordered
        low, high = (min(count, len(ordered) // 4) for count in self.unranked[x])
        kept = ordered[low : len(ordered) - high]
        return np.insert(kept, len(kept) // 2, np.full(low + high, kept[len(kept) // 2]))


@dataclass(frozen=True)
class Site:
    rows: Rows
    rules: Rules
    memory: Memory
    inspection: Inspection
    aim: Aim = field(default_factory=Aim)
    _latest: list[tuple[object, Any]] = field(default_factory=list, repr=False, compare=False)

    def total(self, function: Callable[[Batch], Sums], chunk_rows: int = LONG_CHUNK) -> Sums:
        """Add up a function of the rows. It runs where the data are."""
        return add_up(self.rows.map(lambda batch: _total(function, batch, chunk_rows)))

    def stream(self, chunk_rows: int | None = None) -> Iterator[Batch]:
        """The chunks themselves, for work that has to know where in the table it is."""
        for batch in self.rows.map(dict):
            yield from chunks(batch, chunk_rows or LONG_CHUNK)

    def with_people(self) -> "Site":
        """With each person's code in the column PERSON. Rows that are `settled` have it."""
        rows = self.rows
        return (
            replace(self, rows=rows.with_people(self.memory)) if isinstance(rows, Cohort) else self
        )

    @property
    def cohort(self) -> Cohort:
        assert isinstance(self.rows, Cohort), "the rows that were left out are gone"
        return self.rows

    @property
    def whole(self) -> "Site":
        """With every row of its table. The rows must not be `settled` yet."""
        return replace(self, rows=self.cohort.whole)

    def has_room(self, columns: int) -> bool:
        """A table that is too large for memory leaves none."""
        return self.inspection.is_in_memory and self.inspection.rows * columns <= ROOM

    def settled(self) -> "Site":
        """With its rows chosen once and for all, if there is room."""
        columns = len(self.inspection.senses)
        return self.with_people().mapped(dict, columns) if self.has_room(columns) else self

    def mapped(self, function: Callable[[Batch], Any], columns: int) -> "Site":
        """With other columns, which are worked out once if there is room, or else in each pass."""
        rows: Rows = _Mapped(self.rows, function)
        return replace(self, rows=_Kept(list(rows.map(dict))) if self.has_room(columns) else rows)

    def kept_for(self, owner: object, make: Callable[[], T]) -> T:
        """What `make` gives. It is kept until another owner asks, so models take turns."""
        if not (self._latest and self._latest[0][0] is owner):
            self._latest.clear()
            self._latest.append((owner, make()))
        kept: T = self._latest[0][1]
        return kept


@dataclass(frozen=True)
class _Mapped:
    rows: Rows
    first: Callable[[Batch], Batch]

    def map(self, function: Callable[[Batch], T]) -> Iterator[T]:
        first = self.first  # it may be sent to where the data are
        return self.rows.map(lambda batch: function(first(batch)))


@dataclass(frozen=True)
class _Kept:
    batches: list[Batch]

    def map(self, function: Callable[[Batch], T]) -> Iterator[T]:
        return map(function, self.batches)


def _total(function: Callable[[Batch], Sums], batch: Batch, chunk_rows: int) -> Sums:
    with np.errstate(all="ignore"):  # it is reported when the sums are pooled
        return add_up(map(function, chunks(batch, chunk_rows)))


def add_up(parts: Iterable[Sums]) -> Sums:
    total: Sums = ()
    for part in filter(len, parts):
        total = [a + b for a, b in zip(total, part, strict=True)] if total else part
    return total
