"""Which of a site's rows take part in a run."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from hushfit.actors.errors import BadInput, Refusal
from hushfit.protocols.disclosure.gates import Gates
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.statistics.batches import complete_rows, row_count, take
from hushfit.protocols.statistics.expressions import (
    PARTY,
    Apply,
    Expression,
    evaluate,
    holds,
    split,
)
from hushfit.protocols.statistics.table import Batch, ReadRows, Rows, Sense, Text

T = TypeVar("T")

PERSON = ".person"


@dataclass(frozen=True)
class Cohort:
    """The rows of a site's table that are in the subset, are complete, and carry weight."""

    table: Rows
    party: str
    subset: Expression | None = None
    needed: tuple[Expression, ...] | None = ()
    """What a row must not lack. None keeps incomplete rows."""
    weights: tuple[Expression, ...] = ()
    optional: tuple[Expression, ...] = ()
    """Columns that a row may lack, unless something else needs them."""

    def map(self, function: Callable[[Batch], T]) -> Iterator[T]:
        chooser = replace(self, table=_NoRows())  # it may be sent to where the data are
        return self.table.map(lambda batch: function(chooser.choose(batch)[0]))

    def choose(self, batch: Batch) -> tuple[Batch, int]:
        """Also counts the rows of the subset that are dropped as incomplete."""
        batch = {
            **batch,
            PARTY: Text(np.broadcast_to(np.int32(0), row_count(batch)), (self.party,)),
        }
        if self.subset is not None:
            batch = take(batch, holds(self.subset, batch))
        rows = row_count(batch)
        if self.needed is not None:
            # Each column that a row may lack is read through is.na(), which is never missing.
            tolerated = (Apply("is.na", (x,), "") for x in self.optional)
            batch = complete_rows(batch, [*self.needed, *filter(None, [self.subset]), *tolerated])
        dropped = rows - row_count(batch)
        for weight in self.weights:
            batch = take(batch, evaluate(weight, batch) != 0)
        return batch, dropped

    @property
    def gates(self) -> Gates:
        return Gates(split(self.subset, "&"), self.needed or (), self.weights)

    @property
    def whole(self) -> "Cohort":
        """Every row of the table."""
        return Cohort(self.table, self.party, needed=None)

    @property
    def in_words(self) -> str:
        """What a complete row needs to take part, if anything. It is public."""
        needs = [f"in the subset {self.subset.label}"] if self.subset else []
        return " and ".join(needs + [f"with {each.label} above 0" for each in self.weights])

    def with_people(self, memory: Memory) -> "Cohort":
        """With each person's code in the column PERSON."""
        return replace(self, table=_Numbered(self.table, memory))


class _NoRows:
    def map(self, function: Callable[[Batch], T]) -> Iterator[T]:
        return iter(())


@dataclass(frozen=True)
class _Numbered:
    table: Rows
    memory: Memory

    def map(self, function: Callable[[Batch], T]) -> Iterator[T]:
        start = 0
        for batch in self.table.map(dict):
            people = self.memory.people(start, start + row_count(batch))
            start += len(people)
            yield function({**batch, PERSON: people.astype(np.float64)})


class Inspection(NamedTuple):
    """What a site finds in its cohort alone."""

    rows: int
    dropped: int
    digest: bytes
    fault: str | None = None
    senses: Mapping[str, Sense] = {}
    is_in_memory: bool = False
    cohort: str = ""
    """In words."""
    outside: int = 0
    """The rows that the subset leaves out, or that have no weight."""

    def too_few(self, rules: Rules) -> Refusal:
        """For when any site lacks the rows."""
        least = max(1, rules.party_rows)
        if not self.cohort:
            return rules.changed({"party_rows": least}).refusal("party_rows")
        return Refusal(
            f"refused by the rule party_rows: each party needs at least {least} complete rows "
            f"{self.cohort}, and at some site that set is empty or too small. Check its spelling "
            "and units, widen it, or run without that site."
        )


def inspect(cohort: Cohort, check: Callable[[Batch], object]) -> Inspection:
    """`check` raises BadInput at a value that the analysis cannot take."""
    digest, rows, dropped, outside, fault = hashlib.sha256(), 0, 0, 0, None
    for found in cohort.table.map(partial(_inspect, replace(cohort, table=_NoRows()), check)):
        rows, dropped, fault = rows + found.rows, dropped + found.dropped, fault or found.fault
        outside += found.outside
        digest.update(found.digest)
    whole, table = (
        Inspection(rows, dropped, digest.digest(), fault, cohort=cohort.in_words, outside=outside),
        cohort.table,
    )
    if not isinstance(table, ReadRows):
        return whole
    return whole._replace(senses=table.senses, is_in_memory=table.is_in_memory)


def _inspect(cohort: Cohort, check: Callable[[Batch], object], whole: Batch) -> Inspection:
    digest = hashlib.sha256()
    for name, column in sorted(whole.items()):
        digest.update(repr((name, column.levels if isinstance(column, Text) else None)).encode())
        digest.update(
            np.ascontiguousarray(column.codes if isinstance(column, Text) else column).data
        )
    try:
        batch, dropped = cohort.choose(whole)
        if row_count(batch):
            check(batch)
    except BadInput as error:
        return Inspection(0, 0, digest.digest(), str(error))
    outside = row_count(whole) - row_count(batch) - dropped
    return Inspection(row_count(batch), dropped, digest.digest(), outside=outside)
