"""The ways in which one criterion for entry could split a party's table in two.

A split has two sides: the rows below a number and the rest, or the rows of a level and the rest.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushfit.protocols.columns.seating import Column, Seating
from hushfit.protocols.disclosure.exposure import Flags
from hushfit.protocols.statistics.table import Numbers

FEWEST_SPLITS, MOST_SPLITS, MOST_CELLS, PADDING = 32, 1024, 2**22, 16
"""A cell is a split times a row."""
FINENESS = 8, 16, 32, 64, 128
MOST_LEVELS = 12
"""So few numbers may be the codes of levels."""
USED_AT_AN_END, USED_A_BIN = 2, 5
"""At least, if the rows are used at random. A bin lies between two splits."""

Codes = NDArray[np.intp]


class Splits(NamedTuple):
    """Those of one column are consecutive, and rise."""

    is_below: Flags
    """By split and place: whether the row is on the first side."""
    is_large: Flags
    """By side and split: so many rows are seldom all unused by chance."""
    has_next: Flags
    """The next split is of the same ordered column."""
    is_rough: Flags
    """Several values lie between it and the next, so a criterion may fall between them."""


class _Column(NamedTuple):
    codes: Codes
    """Of each row's value, in rising order."""
    edges: Codes
    """For each split, the code of its level, or else the lowest on its second side."""
    has_levels: bool
    smallest_cut: int

    def splits(self) -> Splits:
        compare = np.equal if self.has_levels else np.less
        is_below = compare(self.codes, self.edges[:, None])
        below = is_below.sum(axis=1)
        above = 0 * below if self.has_levels else len(self.codes) - below
        steps = np.diff(self.edges, append=self.edges[-1]) * (not self.has_levels)
        return Splits(is_below, np.array([below, above]) >= self.smallest_cut, steps > 0, steps > 1)


def splits_of(columns: Sequence[Column], seating: Seating, n: int) -> Splits:
    """Columns of many values may find no room."""
    room = min(max(MOST_CELLS // seating.length, FEWEST_SPLITS), MOST_SPLITS) // PADDING * PADDING
    # The unused rows that a column may lose by chance. Of very few, it must hardly ever lose one.
    unused = len(seating.rows) - n
    spare = unused * min(0.1, unused / 1000) / len(columns)
    unlike = {(each.codes.tobytes(), each.is_text): each for each in columns}

    def split(fineness: int) -> list[_Column]:
        every = (_column(each, n, fineness, spare) for each in unlike.values())
        return sorted((x for x in every if len(x.edges)), key=lambda x: len(x.edges))

    chosen = split(FINENESS[0])
    for finer in map(split, FINENESS[1:]):
        if sum(len(x.edges) for x in finer) > room:
            break
        chosen = finer
    ends = np.cumsum([0, *(len(x.edges) for x in chosen)])
    ends = ends[ends <= room]
    count = max(ends[-1] + -ends[-1] % PADDING, PADDING)
    shapes = (count, seating.length), (2, count), count, count
    whole = Splits(*(np.zeros(shape, np.bool_) for shape in shapes))
    for column, (first, stop) in zip(chosen, pairwise(ends), strict=False):
        own = column.splits()
        whole.is_below[first:stop, seating.places] = own.is_below
        for flags, part in zip(whole[1:], own[1:], strict=True):
            flags[..., first:stop] = part
    return whole


def _column(column: Column, n: int, fineness: int, spare: float) -> _Column:
    values, codes, counts = column.distinct, column.codes, column.counts
    rows, has_levels = len(codes), 2 < len(values) <= max(MOST_LEVELS, fineness * column.is_text)
    least = _smallest_cut(rows, n, spare / (len(values) if has_levels else 2))
    if has_levels:
        return _Column(codes, np.flatnonzero(counts >= min(least, USED_A_BIN)), True, least)
    edges, below = np.arange(1, len(values)), np.cumsum(np.r_[0, counts])
    if len(values) > min(fineness, rows / 3):
        inner = {x for x in _round_edges(values, below, n, fineness, least) if 0 < x < len(values)}
        edges = np.array(sorted(inner), np.intp)
    return _Column(codes, edges, False, least)


def _smallest_cut(rows: int, n: int, spare: float) -> int:
    """On average it loses no more than `spare` rows by chance, with the unused rows beyond it."""
    size = math.ceil(USED_AT_AN_END * rows / n)
    while (1 - n / rows) ** size * (size + rows / n) > spare:
        size = math.ceil(1.1 * size)
    return size


def _round_edges(values: Numbers, below: Codes, n: int, fineness: int, least: int) -> Iterator[int]:
    """For criteria that leave n rows. They are mostly round numbers, and more often near an end."""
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
    yield from (int(below.searchsorted(rows - n, "right")), int(below.searchsorted(n)) - 1)


def _roundest(low: float, high: float) -> float:
    if low <= 0 <= high:
        return 0.0
    if not 1e-300 < high - low < 1e300:
        return low
    unit = 10.0 ** math.ceil(math.log10(high - low))
    steps = (unit * each for each in (10, 5, 1, 0.5, 0.1))
    multiples = (float(f"{math.floor(high / step + 1e-9) * step:.15g}") for step in steps)
    return next((each for each in multiples if low <= each <= high), low)
