"""The rule dominance: no row may hold most of a term's variation outside any one site.

Sizes are compared on a ladder of powers of two, so that none is opened. A site's largest row needs
a certain amount of variation beside it. What its own site lacks, two other sites must each have,
or more sites between them, since any one of them could be the viewer.

Where each row adds a known amount or nothing, a few large rows are no cover for each other, as the
sum shows whether all of them are in it. Then each of those few needs cover from smaller rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from hushfit.actors import Party
from hushfit.actors.release import Release
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.comparisons import AnyUnmet
from hushfit.protocols.rows.pooling import ask_judges, starts_of
from hushfit.protocols.statistics.table import Numbers

_RUNGS: Numbers = np.exp2(np.arange(-16.0, 80))  # in units of a typical row's square
_FULL = 12  # what a site counts for if it alone has enough
_MOST_FEW = 4


def few_rows(rules: Rules) -> int:
    """So many rows do not yet make a group."""
    return min(max(rules.level_rows - 1, 1), _MOST_FEW)


@dataclass(frozen=True)
class Variation:
    """Of each of several terms, over some rows."""

    largest: Numbers
    """By term, the few rows that are no cover for each other. The largest comes last."""
    total: Numbers

    @classmethod
    def of(cls, squares: Sequence[Numbers], few: int = 1) -> "Variation":
        largest = np.reshape([_largest(row, few) for row in squares], (-1, few))
        return cls(largest, np.array([row.sum() for row in squares]))

    def __add__(self, other: "Variation") -> "Variation":
        both = np.sort(np.hstack([self.largest, other.largest]))
        return Variation(both[:, self.largest.shape[1] :], self.total + other.total)

    def beside(self, *others: "Variation") -> "Variation":
        every = self, *others
        return Variation(np.vstack([v.largest for v in every]), np.hstack([v.total for v in every]))

    def ladder(self, me: Party, limit: float, rungs: Numbers = _RUNGS) -> Numbers:
        """By term and rung: whether this site asks for that much, and what it offers."""
        finite = partial(np.nan_to_num, nan=1e300, posinf=1e300)
        largest, total = finite(self.largest), finite(self.total)
        rest = np.maximum(total - largest.sum(axis=1), 0)[:, None]
        needed = largest * ((1 - limit) / limit)
        lacking = needed - rest - (largest.cumsum(axis=1) - largest)
        rung = np.minimum(np.searchsorted(rungs, lacking), len(rungs) - 1)
        asks = ((lacking > 0)[..., None] & (rung[..., None] == np.arange(len(rungs)))).any(axis=1)

        # A row that could itself ask for about so much counts only as one more of the few.
        one_of_few = _FULL // largest.shape[1]
        could_ask = needed[..., None] > rungs / 2
        rows = np.where(could_ask, one_of_few, _in_offers(largest[..., None], rungs))
        offers = np.floor(np.minimum(rows.sum(axis=1) + _in_offers(rest, rungs), _FULL))
        offers[asks] = one_of_few
        # `any_lacking` wants two full offers beside a full one from the site that asks.
        offers += (_FULL - one_of_few) * me.first
        offers[:, -1] = 0  # past the ladder's end, nothing is enough
        return np.array([asks, offers])


async def dominated(
    me: Party, own: Variation, limit: float, what: Release = releases.DOMINANCE
) -> list[int]:
    """For each term: does one row hold over this share of it, beside the smaller rows?"""
    return await any_lacking(me, what, own.ladder(me, limit), [1] * len(own.total))


async def any_lacking(me: Party, what: Release, ladder: Numbers, sizes: Sequence[int]) -> list[int]:
    """For each run of so many terms: is a row of any of them left without enough cover?"""
    sites = len(me.names)
    question = AnyUnmet(_FULL * (sites + 1), len(sizes), starts_of(sizes), _FULL * min(3, sites))
    return await ask_judges(me, what, ladder, question)


def _largest(values: Numbers, few: int) -> Numbers:
    if few == 1:  # far quicker than a partition
        return np.array([values.max(initial=0)])
    return np.sort(np.partition(np.r_[np.zeros(few), values], -few)[-few:])


def _in_offers(variation: Numbers, rungs: Numbers) -> Numbers:
    return np.asarray(_FULL * np.minimum(variation, rungs) / rungs)
