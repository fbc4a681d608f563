"""A party's private record of the runs that it has joined.

It holds populations of people, the notes that protocols keep on each of them, and a sketch of
each run's rows. It is an SQLite file, so that runs at the same moment see each other.
"""

import datetime
import os
import secrets
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from hushfit.actors import owner_only
from hushfit.actors.errors import BadInput, Refusal
from hushfit.deployment.sketch import COUNTERS, LINES, Sketch
from hushfit.files import PathName, write_whole
from hushfit.tables.source import printable

RULE = "difference_rows"
DIFFERENCE_ROWS = 10
MOST_DIFFERENCE_ROWS = 100  # a sketch counts little further
HIDDEN_SCORE, HIDDEN_FIT = 1, 2  # kinds of run, as the ledger stores them
VERSION = 3
APPLICATION_ID = int.from_bytes(b"hush")

_UPGRADES = (
    [
        f"PRAGMA application_id = {APPLICATION_ID}",
        "CREATE TABLE runs (entry INTEGER PRIMARY KEY AUTOINCREMENT, joined TEXT NOT NULL,"
        " study TEXT NOT NULL, rows INTEGER NOT NULL, sketch BLOB NOT NULL"
        f" CHECK (length(sketch) % {LINES * COUNTERS} = 0))",
    ],
    [
        "ALTER TABLE runs ADD COLUMN population INTEGER",
        "ALTER TABLE runs ADD COLUMN hidden INTEGER",
        "CREATE TABLE secret (key BLOB NOT NULL)",
        "INSERT INTO secret VALUES (fresh_secret())",
        "CREATE TABLE populations (population INTEGER PRIMARY KEY AUTOINCREMENT,"
        " key TEXT NOT NULL, people BLOB NOT NULL)",
        "CREATE TABLE notes (entry INTEGER PRIMARY KEY AUTOINCREMENT,"
        " population INTEGER NOT NULL, party TEXT NOT NULL, kind TEXT NOT NULL,"
        " note BLOB NOT NULL)",
    ],
    [
        "CREATE TABLE marks (population INTEGER NOT NULL, key TEXT NOT NULL, marks BLOB NOT NULL)",
        # Each population had one key, read as text, and a person's hash was their mark under it.
        "INSERT INTO marks SELECT population,"
        """ '{"kind": "id", "columns": ' || key || '}', people FROM populations""",
        "ALTER TABLE populations RENAME TO keyed",
        "CREATE TABLE populations (population INTEGER PRIMARY KEY AUTOINCREMENT,"
        " people BLOB NOT NULL)",
        "INSERT INTO populations SELECT population, people FROM keyed",
        "DROP TABLE keyed",
    ],
)
"""What takes a ledger from each version, 0 and up, to the next."""


def threshold(value: object) -> int:
    kind = Annotated[int, msgspec.Meta(ge=0, le=MOST_DIFFERENCE_ROWS)]
    try:
        return int(msgspec.convert(value, kind, strict=False))
    except msgspec.ValidationError:
        raise BadInput(f"{RULE} is a whole number from 0 to {MOST_DIFFERENCE_ROWS}") from None


class Ledger:
    def __init__(self, path: PathName | None = None, *, read_only: bool = False) -> None:
        """By default one for each user, so that a new folder, key or study does not escape it."""
        self._ending = "ROLLBACK" if read_only else "COMMIT"  # even reading upgrades an old one
        state = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state")
        self.path = Path(path or state / "hushfit" / "ledger.sqlite").expanduser()

    def check(
        self,
        sketch: Sketch,
        least: int,
        weighed: Sequence[int] = (),
        used: int | None = None,
        hidden: int = 0,
    ) -> None:
        """Refuse rows that differ from an earlier run's by fewer than `least`, but not by none.

        Runs of the same kind on the `weighed` populations are left to the rule exposure. If matches
        are hidden, `hidden` is the run's kind, the sketch is of all rows that may be used, and
        `used` is how many are, or 0 until that is known.
        """
        if self.path.exists():
            with self.open() as database:
                _check(database, sketch, least, weighed, used, hidden)

    def enter(
        self,
        sketch: Sketch,
        least: int,
        study: Path,
        weighed: Sequence[int] = (),
        hidden: int = 0,
    ) -> None:
        """Check and record in one step."""
        joined = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%d %H:%M UTC")
        entry = joined, printable(study.resolve(), 200), sketch.rows, sketch.counters.tobytes()
        with self.open() as database:
            _check(database, sketch, least, weighed, 0 if hidden else None, hidden)
            database.execute(
                "INSERT INTO runs (joined, study, rows, sketch, population, hidden)"
                " VALUES (?, ?, ?, ?, ?, ?)",
                (*entry, min(weighed, default=None), hidden),
            )

    def create(self) -> None:
        """Start the ledger if there is none, and otherwise see that it is sound."""
        with self.open() as database:
            if database.execute("PRAGMA quick_check").fetchone()[0] != "ok":
                raise self._unusable("it is damaged")

    @contextmanager
    def open(self) -> Iterator[sqlite3.Connection]:
        try:
            if not self.path.exists():
                self._start()
            with closing(sqlite3.connect(self.path, 30, isolation_level=None)) as database:
                database.execute("BEGIN IMMEDIATE")
                self._admit(database)
                yield database
                database.execute(self._ending)
        except (OSError, sqlite3.Error) as error:
            raise self._unusable(getattr(error, "strerror", None) or error) from None

    def _start(self) -> None:
        """It is written whole, so an empty ledger is always a damaged one."""
        owner_only.make_folder(self.path.parent)
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
            _upgrade(database, 0)
            write_whole(self.path, database.serialize(), private=True)

    def _admit(self, database: sqlite3.Connection) -> None:
        application, version, schema = (
            database.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("application_id", "user_version", "schema_version")
        )
        if not schema:
            raise self._unusable("it is empty")
        if application != APPLICATION_ID:
            raise BadInput(f"{self.path} is not a hushfit ledger")
        if version > VERSION:
            raise BadInput(f"the ledger {self.path} has version {version}; upgrade hushfit")
        if version < VERSION:
            _upgrade(database, version)

    def _unusable(self, cause: object) -> BadInput:
        return BadInput(
            f"cannot use the ledger {self.path}: {cause}. Mend it, or restore it from a backup. "
            "Another --ledger would know nothing of the earlier runs"
        )


def _upgrade(database: sqlite3.Connection, version: int) -> None:
    database.create_function("fresh_secret", 0, lambda: secrets.token_bytes(32))
    for statements in _UPGRADES[version:]:
        for statement in statements:
            database.execute(statement)
    database.execute(f"PRAGMA user_version = {VERSION}")


def _check(
    database: sqlite3.Connection,
    sketch: Sketch,
    least: int,
    weighed: Sequence[int],
    used: int | None,
    kind: int,
) -> None:
    near = (
        "SELECT joined, study, rows, sketch, population, hidden FROM runs WHERE abs(rows - ?) < ?"
    )
    runs = database.execute(f"{near} ORDER BY entry DESC", (sketch.rows, least)).fetchall()
    for joined, study, rows, counters, population, hidden in runs:
        if population in weighed and (hidden or 0) == kind:
            continue
        earlier = Sketch(rows, np.frombuffer(counters, np.uint8).reshape(-1, LINES, COUNTERS))
        few = {count for count in sketch.differences(earlier) if 0 < count < least}
        # If both parties still hold all of an open run's rows, and no more match, nothing changed.
        if few and not (few == {sketch.rows - rows} and used in (0, rows) and not hidden):
            raise Refusal(
                f"refused by the rule {RULE}: this run's rows differ by {max(few)} from those of "
                f"the run of {joined} ({study}), so the two results together could give those "
                f"people away. Use the same rows as then, or at least {least} different ones. If "
                f"these are other people, or nobody will see both results, give --rule {RULE}=0"
            )
