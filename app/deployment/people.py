"""Telling the same person in two tables, from a few columns: the table's key."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from hushfit.actors.errors import BadInput
from hushfit.deployment.sketch import MOST_COLUMNS, hashes_of
from hushfit.protocols.disclosure.memory import Hashes, scrambled
from hushfit.protocols.statistics.table import Column, Text
from hushfit.tables import Table
from hushfit.tables.ids import canonical

MOST_KEY_COLUMNS = 8
DISTINCT = 0.9
"""The share of the rows that a key should tell apart."""

LINKED = 0.2
"""The share of the smaller of two sets of people that makes them one population."""


def key_of(table: Table) -> list[str]:
    """The ID, or else as few of the most varied columns as will do.

    Row numbers come last, since an extract may be numbered afresh, and since unrelated tables
    have them in common.
    """
    identifier, columns = table.identifier(), {}
    for names in [identifier] if identifier else [], table.names[:MOST_COLUMNS]:
        for each in names:
            with suppress(BadInput):  # a column that nobody asked for must not stop a run
                first = next(table.scan(each, "id"))
                if not _numbers_the_rows(first):
                    columns[each] = _hashes(first)
        if columns:
            break
    key: list[str] = []
    so_far: Hashes = np.zeros(1, np.uint64)
    for each in sorted(columns, key=lambda c: -len(np.unique(columns[c])))[:MOST_KEY_COLUMNS]:
        key.append(each)
        if _is_distinct(so_far := scrambled(so_far + columns[each])):
            return key
    return [*key, identifier] if identifier else key or list(table.names[:1])


def people_in(table: Table, key: Sequence[str]) -> Hashes | None:
    """A hash of each row's person. None if the table lacks the key."""
    people: Hashes = np.zeros(1, np.uint64)
    try:
        for name in key:
            parts = [_hashes(part) for part in table.scan(name, "id")]
            people = scrambled(people + np.concatenate(parts))
    except BadInput:
        return None
    if _is_distinct(people):
        return people
    # Rows that nothing tells apart can stand for each other, so they are simply counted off.
    order = np.argsort(people, kind="stable")
    turns = np.arange(len(people)) - np.searchsorted(people[order], people[order])
    people[order] += turns.astype(np.uint64)
    return scrambled(people)


def are_linked(these: Hashes, those: Hashes) -> bool:
    """Both are sorted, with no repeats."""
    common = len(np.intersect1d(these, those, assume_unique=True))
    return common >= LINKED * min(len(these), len(those))


def _hashes(column: Column) -> Hashes:
    assert isinstance(column, Text)
    levels = [level.replace(",", ".") for level in column.levels]  # a decimal comma
    with suppress(BadInput):
        levels = canonical(levels)
    return hashes_of(Text(column.codes, tuple(levels)))


def _is_distinct(people: Hashes) -> bool:
    return len(np.unique(people)) >= DISTINCT * len(people)


def _numbers_the_rows(column: Column) -> bool:
    assert isinstance(column, Text)
    if 2 * len(column.levels) < len(column.codes) or not all(map(str.isdecimal, column.levels)):
        return False
    return max(map(len, column.levels), default=0) <= len(str(10 * len(column.codes)))
