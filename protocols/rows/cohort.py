"""The start of a run: which of a site's rows take part, and the key of its noise."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from hushfit.actors import Party, Tape
from hushfit.actors.errors import BadInput, Refusal
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.pooling import at_any_site, pooled_integers
from hushfit.protocols.statistics.batches import complete_rows, row_count, take
from hushfit.protocols.statistics.expressions import PARTY, Expression, evaluate, holds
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
            batch = complete_rows(batch, [*self.needed, *filter(None, [self.subset])])
        dropped = rows - row_count(batch)
        for weight in self.weights:
            batch = take(batch, evaluate(weight, batch) != 0)
        return batch, dropped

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
    digest, rows, dropped, fault = hashlib.sha256(), 0, 0, None
    for found in cohort.table.map(partial(_inspect, replace(cohort, table=_NoRows()), check)):
        rows, dropped, fault = rows + found.rows, dropped + found.dropped, fault or found.fault
        digest.update(found.digest)
    whole, table = (
        Inspection(rows, dropped, digest.digest(), fault, cohort=cohort.in_words),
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
    return Inspection(row_count(batch), dropped, digest.digest())


@dataclass(frozen=True)
class Run:
    name: bytes
    """The same at all sites, and the same again if this analysis meets these data again."""
    noise: Noise
    end: Callable[[], None]
    """Notes that the run was neither refused nor stopped."""


async def begin(
    me: Party, memory: Memory, found: Inspection, settings: object, rules: Rules
) -> Run:
    """Stop everyone if a site has a fault, without saying which site.

    Even so a stop answers a question about some row, so a site's memory counts the stops.
    """

    def consult() -> tuple[bytes, bytes, bool]:
        secret = memory.secret
        own = _keyed(secret, b"token", repr((found.digest, me.names, settings, rules)).encode())
        return secret, own, memory.begin(own, rules.stopped_runs)

    secret, own, is_allowed = await me.compute(consult)
    flags = [not is_allowed, is_allowed and found.fault is not None]
    columns = sorted(found.senses)
    flags += [found.senses[each] == sense for each in columns for sense in ("dates", "numbers")]
    (too_many, faulty, *kinds), (total,) = await me.together(
        lambda branch: at_any_site(branch, releases.STOPS, flags),
        lambda branch: pooled_integers(branch, releases.RUN, [int.from_bytes(own[:16])], 128),
    )
    if too_many:
        raise rules.refusal("stopped_runs")
    if faulty:
        raise Refusal(
            "a site holds a value that this analysis cannot take. "
            + (
                f"It is this one, which the others are not told: {found.fault}"
                if found.fault
                else "That site is told which, and `hushfit check` finds it beforehand"
            )
        )
    for column, has_dates, has_numbers in zip(columns, kinds[::2], kinds[1::2], strict=True):
        if has_dates and has_numbers:
            raise dates_beside_numbers(column)
    name = (total % (1 << 128)).to_bytes(16)
    noise = Noise(Tape(_keyed(secret, b"noise", name + own + me.name.encode())), len(me.names))
    return Run(name, noise, partial(memory.end, own))


def dates_beside_numbers(column: str) -> Refusal:
    return Refusal(
        f"column {column!r} holds dates at some sites and bare numbers at others, which may count "
        "from another day, as a spreadsheet's do. Write the dates as YYYY-MM-DD at every site."
    )


def _keyed(secret: bytes, purpose: bytes, text: bytes) -> bytes:
    return hashlib.blake2b(text, key=secret, person=purpose, digest_size=32).digest()
