"""Functions of a party's columns, whose sums can follow almost any criteria for entry.

They are waves in a column's ranks, flags for its levels, and products of two of those. A small
cohort may lie in a column's very ends, so then each end has a feature too.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache, reduce
from itertools import combinations, islice, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from hushfit.protocols.columns.seating import Column, Integers
from hushfit.protocols.disclosure.exposure import Flags
from hushfit.protocols.statistics.table import Numbers

ROUGHEST, OF_A_PRODUCT = 8, 2
"""A wave's roughness is its number of half turns. A product's is its factors', plus the second."""
FLAGS = 0, *(4 << each for each in range(ROUGHEST))
"""How many of a column's levels count as no rougher than each wave."""
WAVES = 2 + OF_A_PRODUCT
"""Of each column, that come before the first product."""
FEWEST_IN_A_LEVEL = 3
LOW_END, HIGH_END = -1, -2
SMALL_COHORT, END = 0.2, 0.5
"""A share of the rows, and how far an end's feature reaches, as a share of the cohort."""
MOST_GAPS, ALIKE, SAME = 8, 0.5, 1 - 1e-9
NEIGHBOURLY = 0.15
"""Columns count as more alike by so much, over their distance in the table."""
HUGE = 1e100
RIDGE = 0.5

Singles = NDArray[np.float32]


class Factor(NamedTuple):
    column: int
    place: int
    """Among that column's, with the smoothest wave or the commonest level first. Or an end."""


class Features(NamedTuple):
    values: Singles
    """By feature and row. With them as F, F'F is the hat matrix of a ridge fit."""
    sources: Integers
    """Each one's first and last column."""
    is_slope: Flags
    """It is a column's smoothest."""
    is_bend: Flags
    """It is a product or a rougher wave. Use that only leans on the columns shows little in it."""


def features_of(columns: Sequence[Column], most: int, rate: float) -> Features:
    """The smoothest few, if this share of the rows is used."""
    flagged = {i for i, each in enumerate(columns) if each.is_text and len(each.counts) > 2}
    sizes = [
        int(np.sum(each.counts >= FEWEST_IN_A_LEVEL)) if i in flagged else len(each.counts) - 1
        for i, each in enumerate(columns)
    ]

    @cache
    def values(factor: Factor) -> Numbers:
        codes, counts = columns[factor.column].codes, columns[factor.column].counts
        if factor.column in flagged:
            return _standard(1.0 * (codes == np.argsort(-counts, kind="stable")[factor.place]))
        ranks = (np.cumsum(counts) - counts / 2) / len(codes)
        if factor.place < 0:
            inwards = ranks if factor.place == LOW_END else 1 - ranks
            return _standard(np.exp(-inwards / (END * rate))[codes])
        return _standard(np.cos(np.pi * (factor.place + 1) * ranks)[codes])

    firsts = np.array([values(Factor(i, 0)) for i in range(len(columns))])
    is_given = np.array([not x.is_gap for x in columns])
    pairs = _likest_first(firsts * is_given[:, None])
    ended = [i for i, x in enumerate(sizes) if x > 1 and i not in flagged and rate < SMALL_COHORT]
    terms = [*islice(_smoothest_first(sizes, flagged, ended, pairs), most)]
    raw = np.empty((len(terms), firsts.shape[1]), np.float32)
    for feature, (roughness, term) in zip(raw, terms, strict=True):
        feature[:] = reduce(np.multiply, map(values, term), roughness**-0.5)
    raw -= raw.mean(axis=1, keepdims=True)
    sources = np.array([(term[0].column, term[-1].column) for _, term in terms])
    is_slope = np.array([len(term) == 1 and term[0].place == 0 for _, term in terms])
    is_bend = [len(x) > 1 or (x[0].place > 0 and x[0].column not in flagged) for _, x in terms]
    return Features(_whitened(raw, RIDGE * raw.shape[1]), sources, is_slope, np.array(is_bend))


def room_for_pairs(columns: Sequence[Column]) -> int:
    """About how many features it takes to reach a product of each pair. It turns on no value."""
    flags = FLAGS[WAVES] * sum(each.is_text for each in columns)
    return WAVES * (len(columns) + 2) + flags + math.comb(len(columns), 2)


def _whitened(x: Singles, ridge: float) -> Singles:
    """Each stays as close to itself as can be, so criteria on a few columns need few features."""
    is_tall = len(x) > x.shape[1]  # then the same comes from a smaller matrix
    variances, axes = eigh(x.T @ x if is_tall else x @ x.T, driver="evd")
    root = axes / np.sqrt(variances + ridge) @ axes.T
    return np.asarray(x @ root if is_tall else root @ x)


def gaps_between(columns: Sequence[Numbers]) -> Iterator[Numbers]:
    """Between columns that are alike, such as a stay's first and last day. Ranks blur such a gap.

    Each has just one, to the most alike before it, so that a cluster cannot crowd out the rest.
    """
    if not columns:
        return
    scores = np.array([_standard(_filled(each)) for each in columns])
    likeness = np.tril(scores @ scores.T / scores.shape[1], -1)
    sizes, partners = abs(likeness).max(axis=1), abs(likeness).argmax(axis=1)
    ordered = [i for i in np.argsort(-sizes, kind="stable") if ALIKE < sizes[i] < SAME]
    for i in ordered[:MOST_GAPS]:
        yield np.round(scores[i] - np.sign(likeness[i, partners[i]]) * scores[partners[i]], 9)


def _filled(values: Numbers) -> Numbers:
    """A missing value is huge."""
    is_known = abs(values) < HUGE
    return np.where(is_known, values, np.median(values[is_known]) if is_known.any() else 0)


def _standard(values: Numbers) -> Numbers:
    return np.asarray((values - values.mean()) / (values.std() or 1))


def _likest_first(columns: Numbers) -> list[tuple[int, int]]:
    """The columns' pairs. A formula mostly joins related ones, such as height and weight."""
    likeness = abs(columns @ columns.T) / columns.shape[1]
    pairs = combinations(range(len(columns)), 2)
    return sorted(pairs, key=lambda pair: -likeness[pair] - NEIGHBOURLY / (pair[1] - pair[0]))


def _smoothest_first(
    sizes: Sequence[int], flagged: set[int], ended: list[int], pairs: Sequence[tuple[int, int]]
) -> Iterator[tuple[int, tuple[Factor, ...]]]:
    def factors(column: int, roughness: int) -> list[Factor]:
        ends = FLAGS if column in flagged else range(ROUGHEST + 1)
        places = range(sizes[column])[ends[roughness - 1] : ends[roughness]]
        return [Factor(column, place) for place in places]

    for roughness in range(1, ROUGHEST + 1):
        for column in range(len(sizes)):
            yield from ((roughness, (each,)) for each in factors(column, roughness))
        if roughness == 1:
            yield from ((1, (Factor(*each),)) for each in product(ended, (LOW_END, HIGH_END)))
        both = roughness - OF_A_PRODUCT
        for (first, second), own in product(pairs, range(1, both)):
            products = product(factors(first, own), factors(second, both - own))
            yield from ((roughness, each) for each in products)
