"""The rule dominance: no row may hold most of a term's variation outside any one site.

Sizes are compared on a ladder of powers of two, so that none is opened. A site's largest row needs
a certain amount of variation beside it. What its own site lacks, two other sites must each have,
or more sites between them, since any one of them could be the viewer.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hushfit.actors import Party
from hushfit.actors.release import Release
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.comparisons import AnyUnmet
from hushfit.protocols.rows.pooling import ask_judges, starts_of
from hushfit.protocols.statistics.table import Numbers

_RUNGS: Numbers = np.exp2(np.arange(-16.0, 80))  # in units of a typical row's square
_FULL = 8  # what a site counts for if it alone has enough


@dataclass(frozen=True)
class Variation:
    """Of each of several terms, over some rows."""

    largest: Numbers
    total: Numbers

    @classmethod
    def of(cls, squares: list[Numbers]) -> "Variation":
        return cls(
            np.array([row.max() for row in squares]), np.array([row.sum() for row in squares])
        )

    def __add__(self, other: "Variation") -> "Variation":
        return Variation(np.maximum(self.largest, other.largest), self.total + other.total)

    def beside(self, *others: "Variation") -> "Variation":
        every = self, *others
        return Variation(np.hstack([v.largest for v in every]), np.hstack([v.total for v in every]))


async def dominated(
    me: Party,
    own: Variation,
    limit: Numbers | float,
    what: Release = releases.DOMINANCE,
    sizes: Sequence[int] = (),
    rungs: Numbers = _RUNGS,
) -> list[int]:
    """For each term, or each run of so many terms: does one row hold over this share of any?"""
    sizes = sizes or [1] * len(own.total)
    largest, total = np.nan_to_num([own.largest, own.total], nan=1e300, posinf=1e300)
    lacking = largest * (1 - limit) / limit - (total - largest)
    rung = np.minimum(np.searchsorted(rungs, lacking), len(rungs) - 1)
    asks = (lacking > 0)[:, None] & (rung[:, None] == np.arange(len(rungs)))
    offers = np.floor(_FULL * np.minimum(total[:, None] / rungs, 1))
    offers[asks] = _FULL
    offers[:, -1] = 0  # past the ladder's end, nothing is enough
    sites = len(me.names)
    question = AnyUnmet(_FULL * sites, len(sizes), starts_of(sizes), _FULL * min(3, sites))
    return await ask_judges(me, what, [asks, offers], question)
