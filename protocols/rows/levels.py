"""Agreeing on a factor's levels, so that no rare one is ever named.

Each site counts its rows in salted hash buckets, and the rule is checked on shares of those counts.
A rare level could hide in the bucket of a common one, so there are 14 tables, each at most an
eighth full: it hides in all of them with probability 2^-42. Only then are the names summed, in an
invertible Bloom table (Goodrich and Mitzenmacher 2011), which does not show who holds which.
"""

import hashlib
from collections.abc import Mapping, Sequence
from itertools import count

import numpy as np

from hushfit.actors import Party
from hushfit.actors.errors import BadInput, Refusal
from hushfit.actors.release import Release
from hushfit.protocols.blocks.ring import WORD32, Words
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.judges import Question
from hushfit.protocols.rows.pooling import ask_judges, pooled_integers, too_thin
from hushfit.protocols.rows.questions import any_crowded

Tally = Mapping[str, int] | None
"""A site's rows at each value of a column, or None if it has too many values to list."""

TABLES = 14
CAPACITIES = 16, 128, 1024
NAME_BYTES = 255

_PAIR_BUCKETS = 32  # three values look like two in all the tables with probability below 2^-47
_NAME_TABLES, _CHECK_BYTES = 3, 16
_ENTRY_BYTES = 1 + NAME_BYTES + _CHECK_BYTES


async def two_valued(me: Party, tallies: list[Tally], columns: int, salt: bytes) -> list[bool]:
    """For each column: does the pooled table hold at most two values?"""
    counts = _bucket_counts(tallies, _PAIR_BUCKETS, salt)
    crowded = await _crowded(me, releases.KINDS, counts, columns, 2)
    return [not each for each in crowded]


async def check_level_rows(
    me: Party, tallies: list[Tally], labels: Sequence[str], salt: bytes, rules: Rules
) -> list[int]:
    """Apply `level_rows`, and return a bound on each column's number of levels."""
    bounds: dict[int, int] = {}
    for capacity in CAPACITIES:
        left = [index for index in range(len(labels)) if index not in bounds]
        if not left:
            break
        counts = _bucket_counts(_pick(tallies, left), 8 * capacity, salt)
        sizes = [TABLES * 8 * capacity] * len(left)
        thin = await too_thin(me, releases.LEVEL_ROWS, counts, sizes, rules.level_rows, True)
        if any(thin):
            raise rules.refusal("level_rows", labels[left[thin.index(1)]])
        crowded = await _crowded(me, releases.LEVEL_BOUNDS, counts, len(left), capacity)
        bounds |= {index: capacity for index, over in zip(left, crowded, strict=True) if not over}
    for index, label in enumerate(labels):
        if index not in bounds:
            raise Refusal(
                f"{label} has over {CAPACITIES[-1]:,} levels, too many to fit or to check against "
                "the rule level_rows. Merge levels, or drop the term."
            )
    return [bounds[index] for index in range(len(labels))]


async def level_agreement(
    me: Party, tallies: list[Tally], labels: Sequence[str], salt: bytes, rules: Rules
) -> list[dict[str, int]]:
    """Everyone learns each factor's levels with their pooled counts, or that one is too rare."""
    bounds = await check_level_rows(me, tallies, labels, salt, rules)
    levels = []
    for index, (label, bound) in enumerate(zip(labels, bounds, strict=True)):
        # The first table is nearly always enough. A second has other hashes.
        for attempt in count():
            key, buckets = salt + attempt.to_bytes(4), 2 * bound + 8 * attempt
            table = _name_table(_pick(tallies, [index]), label, buckets, key)
            pooled = await pooled_integers(me, releases.LEVELS, table, 8 * _ENTRY_BYTES + 128)
            if (found := _peel(pooled, buckets, key)) is not None:
                levels.append(found)
                break
            if attempt == 20:
                raise Refusal(f"the sites could not agree on the levels of {label}")
    return levels


def _pick(tallies: list[Tally], indices: list[int]) -> list[Tally]:
    return [tallies[index] for index in indices]


async def _crowded(me: Party, what: Release, counts: Words, columns: int, limit: int) -> list[int]:
    if not columns:
        return []
    question = Question(any_crowded, WORD32, columns, (limit, len(me.names)))
    return await ask_judges(me, what, (counts > 0).astype(np.uint32), question)


def _places(name: str, tables: int, buckets: int, salt: bytes) -> Words:
    """One bucket in each table, as positions in the tables laid end to end."""
    digest = hashlib.blake2b(name.encode(), key=salt, digest_size=4 * tables).digest()
    return np.asarray(np.frombuffer(digest, "<u4") % buckets + buckets * np.arange(tables))


def _bucket_counts(tallies: list[Tally], buckets: int, salt: bytes) -> Words:
    counts = np.zeros((len(tallies), TABLES * buckets), np.int64)
    for row, tally in zip(counts, tallies, strict=True):
        if tally is None:
            row += 1 << 32
        for name, rows in (tally or {}).items():
            row[_places(name, TABLES, buckets, salt)] += rows
    return counts.reshape(len(tallies), TABLES, buckets)


def _entry(name: bytes, key: bytes) -> int:
    """A name with its length and a checksum, above 64 bits that hold the number 1."""
    check = hashlib.blake2b(name, key=key, person=b"check", digest_size=_CHECK_BYTES).digest()
    return int.from_bytes(check + bytes([len(name)]) + name, "little") << 64 | 1


def _name_table(tallies: list[Tally], label: str, buckets: int, key: bytes) -> list[int]:
    table = [0] * (_NAME_TABLES * buckets)
    for name, rows in (tallies[0] or {}).items():
        if len(name.encode()) > NAME_BYTES:
            raise BadInput(f"a level of {label} is longer than {NAME_BYTES} bytes. Shorten it")
        for place in _places(name, _NAME_TABLES, buckets, key):
            table[place] += rows * _entry(name.encode(), key)
    return table


def _peel(table: list[int], buckets: int, key: bytes) -> dict[str, int] | None:
    """Read a bucket that holds one name, take that name out of its other buckets, and repeat."""
    found: dict[str, int] = {}
    waiting = list(range(len(table)))
    while waiting:
        total = table[waiting.pop()]
        rows = total % (1 << 64)
        if total <= 0 or not rows or total % rows or total // rows >> 64 + 8 * _ENTRY_BYTES:
            continue
        entry = (total // rows >> 64).to_bytes(_ENTRY_BYTES, "little")[_CHECK_BYTES:]
        raw = entry[1 : 1 + entry[0]]
        if total == rows * _entry(raw, key) and (name := raw.decode(errors="replace")) not in found:
            found[name] = rows
            for place in _places(name, _NAME_TABLES, buckets, key):
                table[place] -= total
                waiting.append(place)
    return None if any(table) else dict(sorted(found.items()))
