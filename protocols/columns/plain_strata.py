"""Counting the holes in a stratum as a trusted party would: the ideal of `few_holes`."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushfit.protocols.columns.boxes import EXPECTED, LOOSEST, MOST_EXCEPTIONS
from hushfit.protocols.columns.cores import (
    FAIR,
    LARGE,
    LIFTS,
    RISE,
    USED_IF_LOW,
    Standards,
    shares_of,
)
from hushfit.protocols.columns.eligibility import (
    MANY_SLOPES,
    RATE_BITS,
    ROOTS,
    STEPS,
    UNIT,
    Learner,
    dropped_bits,
)
from hushfit.protocols.columns.orders import Orders
from hushfit.protocols.columns.seating import Integers
from hushfit.protocols.columns.splits import Splits
from hushfit.protocols.disclosure.exposure import Flags


class Side(NamedTuple):
    rows: Flags
    is_large: bool
    wider: int | None
    """Its index."""
    is_rough: bool


def few_holes(
    orders: Orders,
    splits: Splits,
    weights: Integers,
    limits: Integers,
    learner: Learner,
    standards: Standards,
    partners: Flags,
) -> NDArray[np.uint8]:
    present, used = weights > 0, weights * partners > 0
    unused, n = present & ~used, int(used.sum())
    found, is_a_run = np.zeros(len(limits), np.bool_), False
    for ranks, starts, is_list in zip(*orders, strict=True):
        own, spare = ranks[used].tolist(), ranks[unused]
        is_unbroken = max(own) - min(own) == len(own) - 1
        if is_unbroken and min(own) in starts:
            return np.zeros(len(found), np.uint8)
        is_a_run |= is_unbroken and is_list
        at_ends = np.sum((spare < len(spare)) | (spare >= len(own)))
        if at_ends >= len(spare) / 2 and not (is_unbroken and is_list):
            eighths = 8 * _holes_by_variance(own)
            found |= [eighths < limit for limit in limits.tolist()]

    sides = _sides(splits, present)
    empty = [i for i, side in enumerate(sides) if side.is_large and not np.any(side.rows & used)]
    edges = [i for i in empty if sides[i].wider not in empty]
    holes = _outside(edges, sides, unused)
    if not holes.any() and not any(_may_hide_a_hole(i, edges, sides) for i in edges):
        return (found & any(sides[i].is_rough for i in edges)).astype(np.uint8)

    cut = _sparse(sides, used, present) + empty
    boxed = _outside(cut, sides, present)
    scores = scores_of(learner, np.flatnonzero(boxed & used), np.flatnonzero(boxed & unused))
    others = has_a_pure_core(standards, *scores, n)
    rows = _outside([sides[i].wider if sides[i].is_rough else i for i in cut], sides, present)
    if LOOSEST * np.sum(rows & used) >= n or np.sum(holes | used) <= LOOSEST * n:
        others |= weights[rows & unused].sum() < limits
    return (found | others & (not is_a_run)).astype(np.uint8)


def scores_of(learner: Learner, used: Integers, unused: Integers) -> tuple[Integers, Integers]:
    features, unit, rows = learner.features, 2**RATE_BITS, len(used) + len(unused)
    rate = math.floor(Fraction(unit * len(used), rows or 1) + Fraction(1, 2)) / unit
    residuals = np.zeros(features.shape[1])
    residuals[used], residuals[unused] = 1 - rate, -rate
    sums = np.floor(features @ residuals + 0.5)
    root = max(ROOTS[ROOTS**2 * rows <= STEPS**2 * len(used) * len(unused)], default=0)
    idle, by_chance = np.floor(learner.bars * root + 0.5)
    is_shut = (abs(sums) - by_chance).clip(0) @ learner.gates <= root
    is_let_in = ~learner.gates[:, is_shut].any(axis=1)
    if np.sum(learner.is_slope & (abs(sums) > by_chance)) >= MANY_SLOPES:
        is_let_in |= learner.is_slope
    coefficients = (sums - sums.clip(-idle, idle)).astype(np.intp) * is_let_in
    own_parts = np.ceil(residuals * np.sum(features[coefficients != 0] ** 2, axis=0) - 0.5)
    scores = (coefficients @ features - own_parts) // 2 ** dropped_bits(len(residuals))
    return scores[used], scores[unused]


def has_a_pure_core(standards: Standards, of_used: Integers, of_unused: Integers, n: int) -> Flags:
    found = np.zeros(standards.limits.shape[1], np.bool_)
    lowest = [-UNIT] * (standards.unused - len(of_unused))
    of_all_unused = np.r_[of_unused.clip(-UNIT, UNIT), lowest]
    low_used = n - np.sum(of_used.clip(-UNIT, UNIT) > of_all_unused.mean())
    if low_used > USED_IF_LOW * np.sum(of_all_unused <= of_all_unused.mean()):
        return found
    sizes, seen = shares_of(n) * n, []
    for wanted in sizes[0], LARGE * n:
        low, high = -UNIT, UNIT
        while high - low > 2:
            level = (low + high) // 2
            seen.append((int(np.sum(of_used >= level)), int(np.sum(of_unused >= level))))
            low, high = (level, high) if seen[-1][0] >= wanted else (low, level)
    large, its_strays = seen[-1]
    for size, strays in seen:
        found |= (strays < standards.limits[size >= sizes]).any(axis=0)
        odds, around = Fraction(size, strays + 1), (standards.unused, len(of_unused))
        is_lifted = all(odds * x / n >= lift for x, lift in zip(around, LIFTS, strict=True))
        is_purer = size * its_strays >= RISE * large * strays
        found |= is_lifted and is_purer and size >= max(sizes[0], FAIR * strays)
    return np.logical_or.accumulate(found)


def _holes_by_variance(ranks: list[int]) -> Fraction:
    n, mean = len(ranks), Fraction(sum(ranks), len(ranks))
    variance = Fraction(sum(rank * rank for rank in ranks), n) - mean**2
    return (variance - Fraction(n * n - 1, 12)) * 6 / n


def _sides(splits: Splits, present: Flags) -> list[Side]:
    """Each split's two come together."""
    sides = []
    for i, below in enumerate(splits.is_below):
        up = 2 * i + 2 if splits.has_next[i] else None
        down = 2 * i - 1 if splits.has_next[i - 1] else None
        sides.append(Side(below, splits.is_large[0, i], up, splits.is_rough[i]))
        sides.append(Side(present & ~below, splits.is_large[1, i], down, splits.is_rough[i - 1]))
    return sides


def _may_hide_a_hole(edge: int, edges: list[int], sides: list[Side]) -> bool:
    shut_out = _outside([i for i in edges if i != edge], sides, sides[edge].rows)
    let_in = _outside([i for i, side in enumerate(sides) if side.wider == edge], sides, shut_out)
    return bool(shut_out.any() and let_in.sum() < 2)


def _sparse(sides: list[Side], used: Flags, present: Flags) -> list[int]:
    n, rows = np.count_nonzero(used), np.count_nonzero(present)

    def is_sparse(side: Side) -> bool:
        found, expected = np.count_nonzero(side.rows & used), np.count_nonzero(side.rows) * n
        is_few = found <= min(MOST_EXCEPTIONS, n / MOST_EXCEPTIONS)
        return bool(is_few and expected >= EXPECTED * (found + 1) * rows)

    return [i for i, side in enumerate(sides) if is_sparse(side)]


def _outside(cut: Sequence[int | None], sides: list[Side], rows: Flags) -> Flags:
    gone = np.any([sides[i].rows for i in cut if i is not None], axis=0)
    return np.asarray(rows & ~gone)
