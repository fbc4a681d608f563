"""A party's private record of the runs that it has joined.

Two results whose rows differ by a few people give those people away. The ledger is an SQLite file,
so that runs at the same moment see each other.
"""

import datetime
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from hushfit.actors import owner_only
from hushfit.actors.errors import BadInput, Refusal
from hushfit.deployment.sketch import COUNTERS, LINES, Sketch
from hushfit.files import PathName
from hushfit.tables.source import printable

RULE = "difference_rows"
DIFFERENCE_ROWS = 10
MOST_DIFFERENCE_ROWS = 100  # a sketch counts little further
VERSION = 1
APPLICATION_ID = int.from_bytes(b"hush")


def threshold(value: object) -> int:
    kind = Annotated[int, msgspec.Meta(ge=0, le=MOST_DIFFERENCE_ROWS)]
    try:
        return int(msgspec.convert(value, kind, strict=False))
    except msgspec.ValidationError:
        raise BadInput(f"{RULE} is a whole number from 0 to {MOST_DIFFERENCE_ROWS}") from None


class Ledger:
    def __init__(self, path: PathName | None = None) -> None:
        """By default one for each user, so that a new folder, key or study does not escape it."""
        state = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state")
        self.path = Path(path or state / "hushfit" / "ledger.sqlite").expanduser()

    def check(self, sketch: Sketch, least: int) -> None:
        """Refuse rows that differ from an earlier run's by fewer than `least`, but not by none."""
        if self.path.exists():
            with self._open() as database:
                _check(database, sketch, least)

    def enter(self, sketch: Sketch, least: int, study: Path) -> None:
        """Check and record in one step."""
        joined = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%d %H:%M UTC")
        entry = joined, printable(study.resolve(), 200), sketch.rows, sketch.counters.tobytes()
        with self._open() as database:
            _check(database, sketch, least)
            insert = "INSERT INTO runs (joined, study, rows, sketch) VALUES (?, ?, ?, ?)"
            database.execute(insert, entry)

    def create(self) -> None:
        with self._open():
            pass

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            owner_only.make_folder(self.path.parent)
            with suppress(FileExistsError):
                owner_only.create(self.path).close()
            with closing(sqlite3.connect(self.path, 30, isolation_level=None)) as database:
                database.execute("BEGIN IMMEDIATE")
                self._set_up(database)
                yield database
                database.execute("COMMIT")
        except (OSError, sqlite3.Error) as error:
            cause = getattr(error, "strerror", None) or error
            raise BadInput(
                f"cannot use the ledger {self.path}: {cause}. Mend it, or give another --ledger"
            ) from None

    def _set_up(self, database: sqlite3.Connection) -> None:
        application, version, schema = (
            database.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("application_id", "user_version", "schema_version")
        )
        if not schema:
            database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            database.execute(f"PRAGMA user_version = {VERSION}")
            database.execute(
                "CREATE TABLE runs (entry INTEGER PRIMARY KEY AUTOINCREMENT, joined TEXT NOT NULL,"
                " study TEXT NOT NULL, rows INTEGER NOT NULL, sketch BLOB NOT NULL"
                f" CHECK (length(sketch) % {LINES * COUNTERS} = 0))"
            )
        elif application != APPLICATION_ID:
            raise BadInput(f"{self.path} is not a hushfit ledger")
        elif version > VERSION:
            raise BadInput(f"the ledger {self.path} has version {version}; upgrade hushfit")


def _check(database: sqlite3.Connection, sketch: Sketch, least: int) -> None:
    near = (
        "SELECT joined, study, rows, sketch FROM runs WHERE abs(rows - ?) < ? ORDER BY entry DESC"
    )
    for joined, study, rows, counters in database.execute(near, (sketch.rows, least)).fetchall():
        earlier = Sketch(rows, np.frombuffer(counters, np.uint8).reshape(-1, LINES, COUNTERS))
        if few := [count for count in sketch.differences(earlier) if 0 < count < least]:
            raise Refusal(
                f"refused by the rule {RULE}: this run's rows differ by {max(few)} from those of "
                f"the run of {joined} ({study}), so the two results together could give those "
                f"people away. Use the same rows as then, or at least {least} different ones. If "
                f"these are other people, or nobody will see both results, give --rule {RULE}=0"
            )
