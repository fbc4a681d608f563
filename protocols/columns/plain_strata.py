"""Counting the holes in a stratum as a trusted party would: the ideal of `few_holes`."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushfit.protocols.columns.boxes import LOOSEST
from hushfit.protocols.columns.cuts import Bins
from hushfit.protocols.columns.orders import Orders
from hushfit.protocols.disclosure.exposure import Flags

Integers = NDArray[np.intp]


class Stratum(NamedTuple):
    eighths: Fraction | None
    """Of a hole. None if the used rows are no such stratum."""
    is_whole: bool
    is_sharp: bool = True
    """No bin at its edges holds several values."""


def few_holes(
    orders: Orders, bins: Bins, weights: Integers, limits: Integers, partners: Flags, has_box: int
) -> NDArray[np.uint8]:
    used = partners & (weights > 0)
    runs = [_run(ranks, starts, used) for ranks, starts in zip(*orders, strict=True)]
    box = _box(bins, weights, used) if has_box else Stratum(None, False)
    found = runs if box.is_whole else [*runs, box]
    if any(run.is_whole for run in runs) or (box.is_whole and box.is_sharp):
        found = []
    fewest = min((each.eighths for each in found if each.eighths is not None), default=np.inf)
    return np.array([fewest < limit for limit in limits.tolist()], np.uint8)


def _run(ranks: Integers, starts: Integers, used: Flags) -> Stratum:
    own, spare = ranks[used].tolist(), ranks[(ranks >= 0) & ~used]
    n, mean = len(own), Fraction(sum(own), len(own))
    variance = sum((rank - mean) ** 2 for rank in own) / Fraction(n)
    holes = (variance - Fraction(n * n - 1, 12)) * 6 / n
    at_ends = np.sum((spare < len(spare)) | (spare >= n))
    is_unbroken = max(own) - min(own) == n - 1
    eighths = 8 * holes if at_ends >= len(spare) / 2 else None
    return Stratum(eighths, is_unbroken and min(own) in starts)


def _box(bins: Bins, weights: Integers, used: Flags) -> Stratum:
    outside, at_edge = np.zeros((2, *bins.codes.shape), np.bool_)
    wider: list[tuple[int, Flags]] = []  # what each column would let in, if an edge moved
    for column, codes in enumerate(bins.codes):
        own, seen = np.flatnonzero(bins.columns == column), set(codes[used].tolist())
        if bins.is_level[own[0]]:
            moves = [[level] for level in own.tolist() if level not in seen]
        else:
            low, high = min(seen), max(seen)
            moves = [list(range(first, low)) for first in own[own < low]]
            moves += [list(range(high + 1, last + 1)) for last in own[own > high]]
            edges = [low] * int(low > own[0]) + [high] * int(high < own[-1])
            at_edge[column] = np.isin(codes, [edge for edge in edges if bins.is_mixed[edge]])
        outside[column] = np.isin(codes, [each for move in moves for each in move])
        wider += [(column, np.isin(codes, move)) for move in moves]
    in_box = (weights > 0) & ~outside.any(axis=0)
    is_lone = any(
        np.sum(rows & ~np.delete(outside, column, axis=0).any(axis=0)) == 1
        for column, rows in wider
    )
    inside = in_box & ~at_edge.any(axis=0)
    is_tight = in_box.sum() <= LOOSEST * used.sum()
    eighths = Fraction(int(weights[inside & ~used].sum())) if is_tight else None
    return Stratum(eighths, bool(used[in_box].all()) and not is_lone, not at_edge.any())
