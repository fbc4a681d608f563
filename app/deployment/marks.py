"""What a table offers for knowing its people again.

A key is a few columns whose values together tell the rows apart. A row's mark under a key is a
hash of those values. A table has several keys, so that one is left when columns change.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

import msgspec
import numpy as np

from hushfit.actors.errors import BadInput
from hushfit.deployment.sketch import MOST_COLUMNS, hashes_of
from hushfit.protocols.disclosure.memory import Hashes, scrambled, turns
from hushfit.protocols.statistics.table import Column, Text
from hushfit.tables import Kind, Table
from hushfit.tables.ids import canonical, id_like

VARIED_KEYS = 2
MOST_KEY_COLUMNS = 8
ROOM = 100
"""The values that a key should be able to take, for each row. Strangers then seldom share one."""


class Key(msgspec.Struct, frozen=True):
    """Ledgers hold keys and marks, so both belong to their format."""

    columns: tuple[str, ...]
    kind: Kind = "either"
    chance: float = 0.0
    """How often strangers have the same mark, if that is often."""
    is_row_number: bool = False
    """Unrelated tables have such marks in common, and an extract may be numbered afresh."""


class _Sample(NamedTuple):
    """A column's first batch."""

    hashes: Hashes
    room: float
    """Roughly how many values it could take."""
    is_row_number: bool


def keys_of(table: Table, id: str | None = None) -> list[Key]:
    """`id` is the column by which a study matches records. Its name need not look like an ID's."""
    identifiers = [name for name in (id, table.identifier()) if name and table.has(name)]
    keys = (key for name in dict.fromkeys(identifiers) for key in _keys(table, name))
    return list(dict.fromkeys(keys)) or _keys(table, None)


def _keys(table: Table, identifier: str | None) -> list[Key]:
    """The ID, and separate sets of the most varied other columns."""
    samples = {}
    for name in dict.fromkeys(filter(None, [identifier, *table.names[:MOST_COLUMNS]])):
        with suppress(BadInput):  # a column that nobody asked for must not stop a run
            samples[name] = _sample(table, name)
    others = [name for name in samples if name != identifier and not samples[name].is_row_number]
    others.sort(key=lambda name: -count_distinct(samples[name].hashes))
    keys = list(_varied_keys({name: samples[name] for name in others}))
    if not identifier or identifier not in samples:
        return keys or [Key(tuple(others[:MOST_KEY_COLUMNS]) or table.names[:1])]
    if not samples[identifier].is_row_number:
        return [Key((identifier,), "id"), *keys]
    # A row number and a value or two agree only if it is the same person. Those values come from
    # outside the other keys if they can, so that one update does not undo them all.
    taken = [name for key in keys for name in key.columns]
    spare = [name for name in others if name not in taken]
    witnessed = _witnessed(identifier, {name: samples[name] for name in [*spare, *taken[::-1]]})
    return [*keys, witnessed, Key((identifier,), is_row_number=True)]


def marks_of(table: Table, keys: Iterable[Key]) -> dict[Key, Hashes]:
    """Each row's mark, under each of the keys whose columns the table has."""
    marks, column = {}, cache(partial(_whole_column, table))
    for key in keys:
        with suppress(BadInput):
            columns = [column(name, key.kind) for name in key.columns]
            marks[key] = _counted_off(_joined(columns, start=key.is_row_number))
    return marks


def _varied_keys(samples: Mapping[str, _Sample]) -> Iterator[Key]:
    """Each has as few of the next columns as tell the rows apart as well as all columns do."""
    names = list(samples)
    possible = count_distinct(_joined(each.hashes for each in samples.values()))
    for _ in range(VARIED_KEYS if names else 0):
        for size in range(1, min(len(names), MOST_KEY_COLUMNS) + 1):
            marks = _joined(samples[name].hashes for name in names[:size])
            has_room = math.prod(samples[name].room for name in names[:size]) >= ROOM * len(marks)
            if has_room and count_distinct(marks) >= 0.999 * possible:
                break
        if not (names and has_room and _is_distinct(marks)):
            return
        yield Key(tuple(names[:size]))
        del names[:size]


def _witnessed(number: str, samples: Mapping[str, _Sample]) -> Key:
    """A row number with as few of these columns as strangers seldom agree in."""
    names, chance = list[str](), 1.0
    for name in list(samples)[:MOST_KEY_COLUMNS]:
        names.append(name)
        _, counts = np.unique(_joined(samples[n].hashes for n in names), return_counts=True)
        chance = float(counts @ (counts - 1) / max(1, counts.sum()) ** 2)
        if chance < 0.05:
            break
    return Key((*names, number), chance=round(chance, 1))


def _sample(table: Table, name: str) -> _Sample:
    try:
        column = next(table.scan(name, "either"))
    except BadInput:
        column = next(table.scan(name, "id"))
    hashes = hashes_of(column)
    is_distinct = _is_distinct(hashes)
    if isinstance(column, Text):
        room = math.inf if is_distinct else len(column.levels)
        is_whole = all(map(str.isdecimal, column.levels))
        values = np.array([*map(float, column.levels)] if is_whole else [math.inf])
    else:
        values = np.unique(column[~np.isnan(column)])
        with np.errstate(all="ignore"):
            room = float(1 + np.ptp(values) / np.diff(values).min()) if len(values) > 1 else 1
    # Under a name such as `id`, numbers count as row numbers even with many rows left out.
    limit = 10 ** len(str(10 * len(hashes))) if id_like([name]) else 2 * len(hashes) * is_distinct
    is_row_number = ((values >= 0) & (values < limit) & (values == values.round())).all()
    return _Sample(hashes, room, bool(is_row_number))


def _whole_column(table: Table, name: str, kind: Kind) -> Hashes:
    """Numbers read far faster than text. Any column that they do not fit is read as IDs are."""
    if kind != "id":
        with suppress(BadInput):
            return np.concatenate([hashes_of(part) for part in table.scan(name, kind)])
    return np.concatenate([_id_hashes(part) for part in table.scan(name, "id")])


def _id_hashes(column: Column) -> Hashes:
    assert isinstance(column, Text)
    levels = [level.replace(",", ".") for level in column.levels]  # a decimal comma
    with suppress(BadInput):
        levels = canonical(levels)
    return hashes_of(Text(column.codes, tuple(levels)))


def _joined(columns: Iterable[Hashes], start: int = 0) -> Hashes:
    marks: Hashes = np.full(1, start, np.uint64)
    for column in columns:
        marks = scrambled(marks + column)
    return marks


def _counted_off(marks: Hashes) -> Hashes:
    """Rows that nothing tells apart can stand for each other, so they are told by their turn."""
    return marks if _is_distinct(marks) else scrambled(marks + turns(marks))


def _is_distinct(hashes: Hashes) -> bool:
    return count_distinct(hashes) >= 0.9 * len(hashes)


def count_distinct(hashes: Hashes) -> int:
    """Sorting is many times faster than `np.unique`."""
    return int(np.count_nonzero(np.diff(np.sort(hashes)))) + bool(len(hashes))
