"""A ledger as the memory of one run."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushfit.actors.errors import BadInput, LoneRefusal, Mishap, Refusal
from hushfit.deployment.ledger import Ledger
from hushfit.deployment.people import are_linked, key_of, people_in
from hushfit.protocols.disclosure.memory import Hashes, Memory, scrambled
from hushfit.tables import Table


class _Known(NamedTuple):
    key: list[str]
    people: Hashes
    populations: list[int]
    """Those in the ledger that have some of these people."""


class Remembered(Memory):
    """A ledger's notes on the people of one table. It reads and writes nothing until asked."""

    def __init__(self, ledger: Ledger, party: str, table: Table) -> None:
        self.ledger, self._party, self._table = ledger, party, table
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
        """By this table's own key, or else by a key that an earlier table had."""
        own = key_of(self._table)
        if (people := people_in(self._table, own)) is None:
            raise BadInput(f"{self._table.label}: the ledger cannot read {own[0]!r} as text")
        if self.ledger.path.exists():
            with self.ledger.open() as database:
                stored = database.execute("SELECT DISTINCT key FROM populations").fetchall()
            for key in [own, *(json.loads(text) for (text,) in stored if text != json.dumps(own))]:
                if (these := people if key is own else people_in(self._table, key)) is not None:
                    with self.ledger.open() as database:
                        if linked := _linked(database, these):
                            return _Known(key, these, list(linked))
        return _Known(own, people, [])

    def _settle(self, database: sqlite3.Connection) -> None:
        """Make one population of this table's people and of all that are linked to them."""
        key, people, populations = self._known
        linked = _linked(database, people)
        everyone = np.unique(np.concatenate([people, *linked.values()])).astype("<u8")
        entry = min(linked, default=None), json.dumps(key), everyone.tobytes()
        insert = "INSERT OR REPLACE INTO populations VALUES (?, ?, ?)"
        kept = database.execute(insert, entry).lastrowid or 0
        for other in linked.keys() - {kept}:
            database.execute("DELETE FROM populations WHERE population = ?", (other,))
            for table in "notes", "runs":
                update = f"UPDATE {table} SET population = ? WHERE population = ?"
                database.execute(update, (kept, other))
        populations[:], self._is_settled = [kept], True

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


def _linked(database: sqlite3.Connection, people: Hashes) -> dict[int, Hashes]:
    these, every = np.unique(people), database.execute("SELECT population, people FROM populations")
    sets = ((population, np.frombuffer(stored, "<u8")) for population, stored in every)
    return {population: those for population, those in sets if are_linked(these, those)}
