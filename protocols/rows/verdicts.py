"""Verdicts on pooled counts of rows, which themselves stay on shares.

Levels are counted before they are named, in salted hash buckets. A rare level could hide in the
bucket of a common one, so there are 14 tables, each at most an eighth full: it hides in all of
them with probability 2^-42.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from hushfit.actors import Party
from hushfit.actors.release import Release
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.comparisons import AnyCrowded, Signs
from hushfit.protocols.rows.names import places
from hushfit.protocols.rows.pooling import ask_judges
from hushfit.protocols.statistics.quantiles import Counts

Tally = Mapping[str, int] | None
"""A site's rows at each value of a column, or None if it has too many values to list."""

TABLES = 14
MOST_ROWS = 2**36
"""A bound on any count, while the number of rows is secret."""


async def are_negative(
    me: Party, what: Release, parts: Sequence[Counts], largest: int
) -> list[bool]:
    """The signs of pooled values, laid end to end. None is larger in size than `largest`."""
    if not sum(part.size for part in parts):
        return []
    values = np.concatenate([part.ravel() for part in parts])
    return list(map(bool, await ask_judges(me, what, values, Signs(largest, len(values)))))


def buckets_for(capacity: int) -> int:
    """Three values look like two in 14 tables of 32 buckets with probability below 2^-47."""
    return max(32, 8 * capacity)


def bucket_counts(tallies: Sequence[Tally], capacity: int, salt: bytes) -> Counts:
    """By column, table and bucket. A column with too many values fills every bucket."""
    buckets = buckets_for(capacity)
    counts = np.zeros((len(tallies), TABLES * buckets), np.int64)
    for row, tally in zip(counts, tallies, strict=True):
        if tally is None:
            row += 1 << 32
        for name, rows in (tally or {}).items():
            row[places(name, TABLES, buckets, salt)] += rows
    return counts.reshape(len(tallies), TABLES, buckets)


async def are_crowded(me: Party, counts: Counts, capacity: int) -> list[int]:
    """For each column of `bucket_counts`: has it more values than that capacity?"""
    question = AnyCrowded(len(me.names), len(counts), capacity)
    return await ask_judges(me, releases.LEVEL_BOUNDS, counts > 0, question)
