"""The ways in which criteria for entry could cut a party's table, as bins of each column.

A criterion cuts off an end of an ordered column, or some levels of a discrete one. Each cut holds
so many rows that it is seldom unused by chance.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushfit.protocols.disclosure.exposure import Flags
from hushfit.protocols.statistics.table import Numbers

FEWEST_BINS, MOST_BINS, MOST_CELLS, PADDING = 32, 1024, 2**22, 16
"""A cell is a bin times a row. Each costs about 4 bytes."""
FINENESS = 128, 64, 32, 16, 8
MOST_LEVELS = 12
"""So few numbers may be the codes of levels."""
USED_AT_AN_END, USED_A_BIN = 2, 5
"""At least, if the rows are used at random."""

Codes = NDArray[np.intp]


class Bins(NamedTuple):
    codes: Codes
    """By column and place, the row's bin, or -1 if it has none. A column's bins are consecutive."""
    columns: Codes
    """For each bin, its column, or -1 if it is padding."""
    is_level: Flags
    """It can be cut alone. Any other goes only with all the bins to one side of it."""
    is_mixed: Flags
    """It holds several values, so a criterion may cut through it."""

    def members(self) -> Flags:
        """By bin and place."""
        return np.asarray(self.codes[self.columns] == np.arange(len(self.columns))[:, None])

    def tails(self) -> Flags:
        """For each bin, those that a cut from below must take with it."""
        is_beside = (self.columns[:, None] == self.columns) & ~self.is_level
        return np.asarray(np.tril(is_beside) | np.eye(len(self.columns), dtype=np.bool_))


class _Binned(NamedTuple):
    codes: Codes
    is_level: bool
    is_mixed: Flags


def bins_of(columns: Sequence[Numbers], are_text: Sequence[bool], present: Flags, n: int) -> Bins:
    """The columns have a value for each place that is `present`. The last may find no room."""
    room, rows = min(max(MOST_CELLS // len(present), FEWEST_BINS), MOST_BINS), int(present.sum())
    # The unused rows that a column may lose by chance. Of very few, it must hardly ever lose one.
    spare = (rows - n) * min(0.1, (rows - n) / 1000) / len(columns)
    tallies = [np.unique(each, return_inverse=True, return_counts=True) for each in columns]
    for fineness in FINENESS:
        every = (
            _binned(*tally, is_text, n, fineness, spare)
            for tally, is_text in zip(tallies, are_text, strict=True)
        )
        binned = list({x.codes.tobytes(): x for x in every if len(x.is_mixed) > 1}.values())
        if (ends := np.cumsum([0, *(len(x.is_mixed) for x in binned)]))[-1] <= room:
            break
    binned = binned[: ends.searchsorted(room, "right") - 1]
    count = ends[len(binned)] + -ends[len(binned)] % PADDING
    bins = Bins(
        np.full((len(binned), len(present)), -1),
        np.full(count, -1),
        *np.zeros((2, count), np.bool_),
    )
    for column, (each, (first, stop)) in enumerate(zip(binned, pairwise(ends), strict=False)):
        bins.codes[column, present] = np.where(each.codes < 0, -1, first + each.codes)
        bins.columns[first:stop], bins.is_level[first:stop] = column, each.is_level
        bins.is_mixed[first:stop] = each.is_mixed
    return bins


def _binned(
    values: Numbers, codes: Codes, counts: Codes, is_text: bool, n: int, fineness: int, spare: float
) -> _Binned:
    rows, is_level = len(codes), len(values) <= max(MOST_LEVELS, fineness * is_text)
    least = _smallest_cut(rows, n, spare / (len(values) if is_level else 2))
    if is_level:
        is_large = counts >= least
        levels = np.where(is_large, np.cumsum(is_large) - 1, -1)
        return _Binned(levels[codes], True, np.zeros(is_large.sum(), np.bool_))
    below = np.cumsum(np.r_[0, counts])
    # An edge is the first value of a bin. A cut leaves n rows, so one bin spans the middle.
    inmost = below.searchsorted(rows - n, "right"), below.searchsorted(n) - 1
    edges = np.arange(len(values))
    if len(values) > min(fineness, rows / 3):
        rounded = _round_edges(values, below, n, fineness, least)
        edges = np.unique([*rounded, *(inmost if inmost[0] <= inmost[1] else ())])
    edges = edges[(edges <= inmost[0]) | (edges >= inmost[1])]
    edges = edges[(least <= below[edges]) & (below[edges] <= rows - least)]
    is_mixed = np.diff(np.r_[0, edges, len(values)]) > 1
    return _Binned(edges.searchsorted(codes, "right"), False, is_mixed)


def _smallest_cut(rows: int, n: int, spare: float) -> int:
    """On average it loses no more than `spare` rows by chance, with the unused rows beyond it."""
    size = math.ceil(USED_AT_AN_END * rows / n)
    while (1 - n / rows) ** size * (size + rows / n) > spare:
        size = math.ceil(1.1 * size)
    return size


def _round_edges(values: Numbers, below: Codes, n: int, fineness: int, least: int) -> Iterator[int]:
    """Criteria are mostly round numbers. The bins are finer towards the ends."""
    rows, width = int(below[-1]), math.ceil(USED_A_BIN * below[-1] / n)
    reach = min(rows - n + width, rows // 2)
    steps = np.rint(reach * np.linspace(0, 1, fineness // 2 + 1) ** 1.5 / width) * width
    steps = np.unique(np.maximum(steps, least).clip(1, rows // 2))
    ranks = np.r_[steps, rows - steps[::-1]] - 1
    for low, high in pairwise(below.searchsorted(ranks, "right") - 1):
        value = _roundest(float(values[low]), float(values[high]))
        first, stop = int(values.searchsorted(value)), int(values.searchsorted(value, "right"))
        yield stop
        if below[stop] - below[first] >= least:  # "over 30" and "30 or over" then differ
            yield first


def _roundest(low: float, high: float) -> float:
    if low <= 0 <= high:
        return 0.0
    if not 1e-300 < high - low < 1e300:
        return low
    unit = 10.0 ** math.ceil(math.log10(high - low))
    steps = (unit * each for each in (10, 5, 1, 0.5, 0.1))
    multiples = (float(f"{math.floor(high / step + 1e-9) * step:.15g}") for step in steps)
    return next((each for each in multiples if low <= each <= high), low)
