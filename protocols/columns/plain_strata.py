"""Counting the holes in a stratum as a trusted party would: the ideal of `few_holes`."""

import math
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
    rows: set[int]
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
    present, used = (set(np.flatnonzero(x).tolist()) for x in (weights, weights * partners))
    found, is_a_run = np.zeros(len(limits), np.bool_), False
    for ranks, starts, is_list in zip(*orders, strict=True):
        own, spare = ranks[list(used)].tolist(), ranks[list(present - used)]
        is_unbroken = max(own) - min(own) == len(own) - 1
        if is_unbroken and min(own) in starts:
            return np.zeros(len(found), np.uint8)
        is_a_run |= is_unbroken and is_list
        at_ends = np.sum((spare < len(spare)) | (spare >= len(own)))
        if at_ends >= len(spare) / 2 and not (is_unbroken and is_list):
            found |= [8 * _holes_by_variance(own) < limit for limit in limits.tolist()]

    sides = _sides(splits, present)
    empty = [i for i, side in enumerate(sides) if side.is_large and not side.rows & used]
    edges = [i for i in empty if sides[i].wider not in empty]
    holes = (present - used).difference(*(sides[i].rows for i in edges))
    if not holes and not any(_may_hide_a_hole(i, edges, sides) for i in edges):
        return (found & any(sides[i].is_rough for i in edges)).astype(np.uint8)

    cut = _sparse(sides, used, present) + empty
    boxed = present.difference(*(sides[i].rows for i in cut))
    scores = scores_of(learner, [*boxed & used], [*boxed - used])
    others = has_a_pure_core(standards, *scores, len(used))
    rows = _without(cut, sides, present)
    if LOOSEST * len(rows & used) >= len(used) or len(holes | used) <= LOOSEST * len(used):
        others |= weights[list(rows - used)].sum() < limits
    return (found | others & (not is_a_run)).astype(np.uint8)


def scores_of(learner: Learner, used: list[int], unused: list[int]) -> tuple[Integers, Integers]:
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


def _sparse(sides: list[Side], used: set[int], present: set[int]) -> list[int]:
    def is_sparse(side: Side) -> bool:
        found, expected = len(side.rows & used), len(side.rows) * len(used)
        is_few = found <= min(MOST_EXCEPTIONS, len(used) / MOST_EXCEPTIONS)
        return is_few and expected >= EXPECTED * (found + 1) * len(present)

    return [i for i, side in enumerate(sides) if is_sparse(side)]


def _without(cut: list[int], sides: list[Side], rows: set[int]) -> set[int]:
    gone = (sides[i].wider if sides[i].is_rough else i for i in cut)
    return rows.difference(*(sides[i].rows for i in gone if i is not None))
