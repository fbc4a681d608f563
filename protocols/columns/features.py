"""Functions of a party's columns, whose sums can follow almost any criteria for entry.

They are waves in a column's ranks, flags for its levels, and products of two of those.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from hushfit.protocols.columns.seating import Column
from hushfit.protocols.statistics.table import Numbers

ROUGHEST, OF_A_PRODUCT = 8, 2
"""A wave's roughness is its number of half turns. A product's is its factors', plus the second."""
FLAGS = 0, *(4 << each for each in range(ROUGHEST))
"""How many of a column's levels count as no rougher than each wave."""
FEWEST_IN_A_LEVEL = 3
MOST_GAPS, ALIKE, SAME = 8, 0.5, 1 - 1e-9
HUGE = 1e100
RIDGE = 0.2


class Factor(NamedTuple):
    column: int
    place: int
    """Among that column's, with the smoothest wave or the commonest level first."""


def features_of(columns: Sequence[Column], most: int) -> Numbers:
    """The smoothest few, by feature and row. With them as F, F'F is the hat matrix of a ridge fit.

    Of all such roots, this one keeps each feature closest to itself. Criteria on a few columns
    then have a few large coefficients, which stand out in a wide table.
    """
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
        return _standard(np.cos(np.pi * (factor.place + 1) * ranks)[codes])

    terms = islice(_smoothest_first(sizes, flagged), most)
    raw = np.array([np.prod([*map(values, term)], axis=0) / rough**0.5 for rough, term in terms])
    raw -= raw.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(raw @ raw.T)
    return np.asarray(axes / np.sqrt(variances + RIDGE * raw.shape[1]) @ axes.T @ raw)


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


def _smoothest_first(
    sizes: Sequence[int], flagged: set[int]
) -> Iterator[tuple[int, tuple[Factor, ...]]]:
    """Of products, those of neighbouring columns come first, as height and weight mostly are."""

    def factors(column: int, roughness: int) -> list[Factor]:
        ends = FLAGS if column in flagged else range(ROUGHEST + 1)
        places = range(sizes[column])[ends[roughness - 1] : ends[roughness]]
        return [Factor(column, place) for place in places]

    count = len(sizes)
    for roughness in range(1, ROUGHEST + 1):
        for column in range(count):
            yield from ((roughness, (each,)) for each in factors(column, roughness))
        both = roughness - OF_A_PRODUCT
        for gap, first, own in product(range(1, count), range(count), range(1, both)):
            if first + gap < count:
                pairs = product(factors(first, own), factors(first + gap, both - own))
                yield from ((roughness, pair) for pair in pairs)
