"""A ledger as the memory of one run."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from hushfit.actors.errors import BadInput, LoneRefusal, Mishap, Refusal
from hushfit.deployment.ledger import Ledger
from hushfit.deployment.marks import Key, keys_of, marks_of
from hushfit.deployment.people import Population, merged, newcomers
from hushfit.protocols.disclosure.memory import Hashes, Memory, scrambled
from hushfit.tables import Table


class _Known(NamedTuple):
    marks: dict[Key, Hashes]
    """Under the table's own keys."""
    people: Hashes
    populations: list[int]
    """Those in the ledger that have some of these people."""


class Remembered(Memory):
    """A ledger's notes on the people of one table. It reads and writes nothing until asked."""

    def __init__(self, ledger: Ledger, party: str, table: Table, id: str | None = None) -> None:
        self.ledger, self._party, self._table, self._id = ledger, party, table, id
        self._is_settled = False
        self._latest: int | None = None  # the last note that this run has seen

    @property
    def secret(self) -> bytes:
        with self.ledger.open() as database:
            return bytes(database.execute("SELECT key FROM secret").fetchone()[0])

    @property
    def populations(self) -> list[int]:
        return self._known.populations

    def people(self, start: int, stop: int) -> NDArray[np.uint16]:
        return self._codes[start:stop]

    def hashes(self, rows: NDArray[np.intp]) -> Hashes:
        return self._known.people[rows]

    def recall(self, kind: str) -> list[bytes]:
        with self._alone() as database:
            query = f"SELECT note FROM notes WHERE {self._among()} AND kind = ? ORDER BY entry"
            return [note for (note,) in database.execute(query, (kind,))]

    def keep(self, kind: str, note: bytes) -> None:
        with self._alone(settle=True) as database:
            insert = "INSERT INTO notes (population, party, kind, note) VALUES (?, ?, ?, ?)"
            entry = self.populations[0], self._party, kind, note
            self._latest = database.execute(insert, entry).lastrowid

    def end(self, run: bytes) -> None:
        """The result is open by now, so holding it back would protect nobody."""
        try:
            super().end(run)
        except (BadInput, Refusal) as error:
            Mishap.warn(f"the ledger will count this run as stopped: {error}", error)

    @cached_property
    def _codes(self) -> NDArray[np.uint16]:
        salt = np.frombuffer(hashlib.sha256(self.secret).digest(), "<u8")[0]
        return scrambled(self._known.people ^ salt).astype(np.uint16)

    @cached_property
    def _known(self) -> _Known:
        """By this table's own keys, and by those that earlier tables had."""
        own = keys_of(self._table, self._id)
        marks = marks_of(self._table, dict.fromkeys([*own, *self._stored_keys()]))
        if not (own_marks := {key: marks[key] for key in own if key in marks}):
            raise BadInput(f"{self._table.label}: the ledger cannot read {own[0].columns[0]!r}")
        people, linked = np.zeros(len(next(iter(marks.values()))), np.uint64), []
        if self.ledger.path.exists():
            with self.ledger.open() as database:
                for number, population in _populations(database):
                    if (found := population.find(marks)).any():
                        people = np.where(people != 0, people, found)
                        linked.append(number)
        if not people.all():
            people = np.where(people != 0, people, newcomers(own_marks))
        return _Known(own_marks, people, linked)

    def _stored_keys(self) -> list[Key]:
        if not self.ledger.path.exists():
            return []
        with self.ledger.open() as database:
            return [_key(text) for (text,) in database.execute("SELECT DISTINCT key FROM marks")]

    def _settle(self, database: sqlite3.Connection) -> None:
        """Make one population of this table's people and of all that are linked to them."""
        marks, people, populations = self._known
        linked = {
            number: population
            for number, population in _populations(database)
            if number in populations or population.find(marks).any()  # it may be new meanwhile
        }
        kept = _store(
            database, min(linked, default=None), merged([*linked.values()], people, marks)
        )
        for other in linked.keys() - {kept}:
            for table in "populations", "marks":
                database.execute(f"DELETE FROM {table} WHERE population = ?", (other,))
            for table in "notes", "runs":
                update = f"UPDATE {table} SET population = ? WHERE population = ?"
                database.execute(update, (kept, other))
        populations[:], self._is_settled = [kept], True
        marks.clear()  # most of what this run would hold for a large table

    @contextmanager
    def _alone(self, settle: bool = False) -> Iterator[sqlite3.Connection]:
        """Two runs that overlapped in time would each be weighed without the other."""
        self._among()  # finding the populations opens the ledger too, so it comes first
        with self.ledger.open() as database:
            if settle and not self._is_settled:
                self._settle(database)
            query = f"SELECT max(entry) FROM notes WHERE {self._among()} AND party = ?"
            latest = database.execute(query, (self._party,)).fetchone()[0] or 0
            if self._latest not in (None, latest):
                raise LoneRefusal(
                    "another run on the same people began meanwhile. Let it end, then run again"
                )
            self._latest = latest
            yield database

    def _among(self) -> str:
        return f"population IN ({', '.join(map(str, self.populations))})"


def _populations(database: sqlite3.Connection) -> Iterator[tuple[int, Population]]:
    query = "SELECT population, people FROM populations WHERE length(people)"
    for number, people in database.execute(query):
        stored = database.execute("SELECT key, marks FROM marks WHERE population = ?", (number,))
        marks = {_key(text): np.frombuffer(values, "<u8") for text, values in stored}
        yield number, Population(np.frombuffer(people, "<u8"), marks)


def _store(database: sqlite3.Connection, number: int | None, population: Population) -> int:
    """Under a new number if it has none."""
    database.execute("DELETE FROM marks WHERE population = ?", (number,))
    entry = number, population.people.astype("<u8").tobytes()
    number = database.execute("REPLACE INTO populations VALUES (?, ?)", entry).lastrowid or 0
    for key, marks in population.marks.items():
        line = number, msgspec.json.encode(key).decode(), marks.astype("<u8").tobytes()
        database.execute("INSERT INTO marks VALUES (?, ?, ?)", line)
    return number


def _key(text: str) -> Key:
    return msgspec.json.decode(text, type=Key)
