"""The columns of a table that a job does not use, but by which a partner may have chosen people."""

from collections.abc import Collection
from contextlib import suppress

from hushfit.actors.errors import BadInput
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.statistics.batches import row_count
from hushfit.protocols.statistics.table import Batch
from hushfit.tables import Table

MOST_COLUMNS, MOST_CELLS = 64, 10**7


def other_columns(table: Table, read: Collection[str | None], rows: int, rules: Rules) -> Batch:
    """They stay with their holder. See `protocols/columns/strata.py`."""
    if not rules.hides_use:
        return {}
    known = {name.casefold() for name in read if name}
    names = [name for name in table.names if name.casefold() not in known]
    return _readable(table, names[: min(MOST_COLUMNS, MOST_CELLS // max(rows, 1))], rows)


def _readable(table: Table, names: list[str], rows: int) -> Batch:
    """A column that nobody asked for must not stop a run."""
    with suppress(BadInput):
        batch = table.read(dict.fromkeys(names, "either"))
        return batch if row_count(batch) == rows else {}
    if (half := len(names) // 2) == 0:
        return {}
    return {**_readable(table, names[:half], rows), **_readable(table, names[half:], rows)}
