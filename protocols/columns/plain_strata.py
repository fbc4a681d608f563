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
    FAIR_IF_BENT,
    LARGE,
    LIFT_IF_BENT,
    LIFTS,
    RISE,
    USED_IF_LOW,
    Standards,
    shares_of,
)
from hushfit.protocols.columns.eligibility import (
    BENT,
    DISCOUNT,
    LENGTH_BITS,
    LEVERAGE_BITS,
    MANY_SLOPES,
    RATE_BITS,
    ROOTS,
    STEPS,
    UNIT,
    Learner,
    dropped_bits,
)
from hushfit.protocols.columns.orders import Orders
from hushfit.protocols.columns.sampling import Sample
from hushfit.protocols.columns.seating import Integers
from hushfit.protocols.columns.splits import Splits
from hushfit.protocols.disclosure.exposure import Flags


class Side(NamedTuple):
    rows: Flags
    is_large: bool
    wider: int | None
    """Its index."""
    is_rough: bool


class Scores(NamedTuple):
    of_used: Integers
    of_unused: Integers
    is_bent: bool


def few_holes(
    orders: Orders,
    splits: Splits,
    weights: Integers,
    limits: Integers,
    sample: Sample,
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
    seen, in_box = used[sample.places], boxed[sample.places]
    scores = scores_of(learner, np.flatnonzero(in_box & seen), np.flatnonzero(in_box & ~seen))
    others = has_a_pure_core(standards, scores, int(seen.sum()))
    rows = _outside([sides[i].wider if sides[i].is_rough else i for i in cut], sides, present)
    if LOOSEST * np.sum(rows & used) >= n or np.sum(holes | used) <= LOOSEST * n:
        others |= weights[rows & unused].sum() < limits
    return (found | others & (not is_a_run)).astype(np.uint8)


def scores_of(learner: Learner, used: Integers, unused: Integers) -> Scores:
    features, unit, rows = learner.features, 2**RATE_BITS, len(used) + len(unused)
    rate = math.floor(Fraction(unit * len(used), rows or 1) + Fraction(1, 2)) / unit
    residuals = np.zeros(features.shape[1])
    residuals[used], residuals[unused] = 1 - rate, -rate
    sums = np.floor(features @ residuals + 0.5)
    root = max(ROOTS[ROOTS**2 * rows <= STEPS**2 * len(used) * len(unused)], default=0)
    evidence = (abs(sums) - np.floor(learner.bars * root + 0.5)).clip(0)
    is_shut = evidence @ learner.gates <= root
    is_let_in = ~learner.gates[:, is_shut].any(axis=1)
    if np.count_nonzero(evidence[learner.is_slope]) >= MANY_SLOPES:
        is_let_in |= learner.is_slope
    shrunk = (sums - sums.clip(-root, root)) * is_let_in
    coefficients = np.floor(shrunk * learner.lengths / 2**LENGTH_BITS + 0.5).astype(np.intp)
    own_parts = np.ceil(residuals * learner.leverages[shrunk != 0].sum(axis=0) - 0.5)
    fitted = coefficients @ features / 2 ** dropped_bits(len(residuals))
    scores = np.floor(fitted - own_parts / 2**LEVERAGE_BITS).astype(np.intp)
    return Scores(scores[used], scores[unused], evidence @ learner.bends > BENT * DISCOUNT * root)


def has_a_pure_core(standards: Standards, scores: Scores, used: int) -> Flags:
    (of_used, of_unused, is_bent), found = scores, np.zeros(standards.limits.shape[1], np.bool_)
    unused, n = int(standards.present.sum()) - used, standards.expected
    of_all_unused = np.r_[of_unused.clip(-UNIT, UNIT), [-UNIT] * (unused - len(of_unused))]
    mean = of_all_unused.mean() if unused else UNIT
    low_used = used - np.sum(of_used.clip(-UNIT, UNIT) > mean)
    if low_used > USED_IF_LOW * np.sum(of_all_unused <= mean):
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
        odds, around = Fraction(size, strays + 1), (unused, len(of_unused))
        is_lifted = all(odds * x / n >= lift for x, lift in zip(around, LIFTS, strict=True))
        is_purer = size * its_strays >= RISE * large * strays
        found |= is_lifted and is_purer and size >= max(sizes[0], FAIR * strays)
        is_likely = odds * len(of_unused) / n >= LIFT_IF_BENT
        found |= is_bent and is_likely and size >= max(sizes[0], FAIR_IF_BENT * strays)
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
