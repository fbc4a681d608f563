"""Counting the holes in a stratum as a trusted party would: the ideal of `few_holes`."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushfit.protocols.columns.boxes import EXPECTED, LOOSEST, MOST_EXCEPTIONS, PEELINGS
from hushfit.protocols.columns.orders import Orders
from hushfit.protocols.columns.splits import Splits
from hushfit.protocols.disclosure.exposure import Flags

Integers = NDArray[np.intp]


class Side(NamedTuple):
    rows: set[int]
    is_large: bool
    wider: int | None
    """Its index."""
    is_rough: bool


def few_holes(
    orders: Orders, splits: Splits, weights: Integers, limits: Integers, partners: Flags
) -> NDArray[np.uint8]:
    present, used = (set(np.flatnonzero(x).tolist()) for x in (weights, weights * partners))
    found = np.zeros(limits.shape[1], np.bool_)
    for ranks, starts, is_list in zip(*orders, strict=True):
        own, spare = ranks[list(used)].tolist(), ranks[list(present - used)]
        is_unbroken = max(own) - min(own) == len(own) - 1
        if is_unbroken and min(own) in starts:
            return np.zeros(len(found), np.uint8)
        at_ends = np.sum((spare < len(spare)) | (spare >= len(own)))
        if at_ends >= len(spare) / 2 and not (is_unbroken and is_list):
            found |= [8 * _holes_by_variance(own) < limit for limit in limits[0].tolist()]
    if not (sides := _sides(splits, present)):
        return found.astype(np.uint8)

    empty = [i for i, side in enumerate(sides) if side.is_large and not side.rows & used]
    edges = [i for i in empty if sides[i].wider not in empty]
    holes = (present - used).difference(*(sides[i].rows for i in edges))
    if not holes and not any(_may_hide_a_hole(i, edges, sides) for i in edges):
        return (found & any(sides[i].is_rough for i in edges)).astype(np.uint8)

    rows, is_exact, has_core = present, True, True
    for peeling in range(PEELINGS):
        kept = rows - used if peeling % 2 else rows & used
        rows = _without(_sparse(sides, kept, rows) + ([] if peeling else empty), sides, rows)
        has_core &= LOOSEST * len(rows & kept) >= len(kept)
        is_exact &= kept <= rows
        if peeling:
            counts = has_core and not (is_exact and rows == kept)
        else:
            counts = has_core or len(holes | used) <= LOOSEST * len(used)
        found |= counts & (weights[list(rows - kept)].sum() < limits[peeling % 2])
    return found.astype(np.uint8)


def _holes_by_variance(ranks: list[int]) -> Fraction:
    n, mean = len(ranks), Fraction(sum(ranks), len(ranks))
    variance = sum((rank - mean) ** 2 for rank in ranks) / Fraction(n)
    return (variance - Fraction(n * n - 1, 12)) * 6 / n


def _sides(splits: Splits, present: set[int]) -> list[Side]:
    """Each split's two come together."""
    sides = []
    for i, is_below in enumerate(splits.is_below):
        below = set(np.flatnonzero(is_below).tolist())
        up = 2 * i + 2 if splits.has_next[i] else None
        down = 2 * i - 1 if splits.has_next[i - 1] else None
        sides.append(Side(below, splits.is_large[0, i], up, splits.is_rough[i]))
        sides.append(Side(present - below, splits.is_large[1, i], down, splits.is_rough[i - 1]))
    return sides


def _may_hide_a_hole(edge: int, edges: list[int], sides: list[Side]) -> bool:
    shut_out = sides[edge].rows.difference(*(sides[i].rows for i in edges if i != edge))
    let_in = shut_out.difference(*(side.rows for side in sides if side.wider == edge))
    return bool(shut_out) and len(let_in) < 2


def _sparse(sides: list[Side], kept: set[int], rows: set[int]) -> list[int]:
    def is_sparse(side: Side) -> bool:
        found, expected = len(side.rows & kept), len(side.rows & rows) * len(kept)
        is_few = found <= min(MOST_EXCEPTIONS, len(kept) / MOST_EXCEPTIONS)
        return is_few and expected >= EXPECTED * (found + 1) * len(rows)

    return [i for i, side in enumerate(sides) if is_sparse(side)]


def _without(cut: list[int], sides: list[Side], rows: set[int]) -> set[int]:
    gone = (sides[i].wider if sides[i].is_rough else i for i in cut)
    return rows.difference(*(sides[i].rows for i in gone if i is not None))
