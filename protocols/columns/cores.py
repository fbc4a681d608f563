"""Whether the rows that look most eligible are nearly all used, whatever the criteria are.

The rows in the box that score above some level are a core. It need not reach a stratum's edge to
show that the holes are few.

Holes are as common in a small core as in a large one, but the regression's errors are not. So a
core that is far purer than the table, and purer than a large core, is taken to hold only errors.
"""

import math
from typing import NamedTuple

import numpy as np

from hushfit.protocols.columns.eligibility import (
    STEPS,
    UNIT,
    Integers,
    Learner,
    dropped_bits,
    scores_of,
)
from hushfit.protocols.shares import Shared, concatenate, stack
from hushfit.protocols.statistics.table import Numbers

SHARES, LARGE = np.array([0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97]), 0.8
"""Of the used rows, that a core may hold."""
IN_ROOTS = np.array([8, 16])
"""So many times the root of their number will do too. A long table has more rows at an edge."""
LEAST_SHARES = np.array([0, 0.5, 0.6, 0.8, 0.8])
"""For each limit on the holes. A small core with several is common where use is just uneven."""
CHANCE = 1e-4
"""That a given core is so pure, if rows go unused at random. Many cores are tried."""
FAIR, LIFTS, RISE = 2, (20, 3), 1.5
"""The odds of use in a core of errors are at least so high, so many times the table's and the
box's, and so many times a large core's."""
MARGIN = 0.25
"""Of the way to a sure score. If every row is so far on its own side, the stratum is whole."""


class Standards(NamedTuple):
    """A table's holder's."""

    limits: Integers
    """By share and limit on the holes: a core of that share must have fewer unused rows."""
    margins: Integers
    unused: int

    @classmethod
    def of(cls, n: int, unused: int, places: int, holes: Numbers) -> "Standards":
        share, counts = shares_of(n)[:, None], np.arange(min(unused, math.ceil(holes.max())) + 1)
        ways = np.array([math.log(math.comb(unused, each)) for each in counts.tolist()])
        chances = np.exp(ways + counts * np.log(share) + (unused - counts) * np.log1p(-share))
        by_chance = np.sum(chances.cumsum(axis=1) < CHANCE, axis=1, keepdims=True)
        limits = np.minimum(np.maximum(np.ceil(share * holes + 0.5), 2), by_chance)
        margins = (MARGIN * STEPS**2 * np.array([-n, unused])).astype(np.intp)
        limits = np.where(share >= LEAST_SHARES, limits, 0).astype(np.intp)
        return cls(limits, margins >> dropped_bits(places), unused)


def shares_of(n: int) -> Numbers:
    return np.append(np.minimum(IN_ROOTS / math.sqrt(n), SHARES[0]), SHARES)


async def cores(
    holder: int,
    learner: Learner | None,
    standards: Standards | None,
    width: int,
    partners: Shared,
    boxed: Shared,
    n: int,
) -> Shared:
    """For each limit on the holes, whether some core is pure enough."""
    me, sizes = partners.me, np.ceil(shares_of(n) * n)
    forms = (2**7, (len(sizes), len(LEAST_SHARES))), (UNIT, (2,)), (len(partners), ())
    limits, margins, in_table = (
        Shared.input(me, holder, values, shape, bound=bound, point=0)
        for values, (bound, shape) in zip(standards or [None] * 3, forms, strict=True)
    )

    async def counts_in(rows: Shared) -> Shared:
        """Of the used and the unused."""
        used = await rows.dot(partners, bound=n)
        return stack([used, await (await rows.total()).plus(-used)])

    in_box = await counts_in(boxed)
    scores = await scores_of(holder, learner, width, partners, boxed, in_box)

    # Two bisections seek a core of the least size and a large one. All that they meet are tried.
    levels, seen = Shared.constant(me, [0, 0], point=0), []
    for halving in range(1, UNIT.bit_length()):
        seen.append(await counts_in(await (scores >= levels[:, None])))
        is_low = await (seen[-1][0] >= [sizes[0], math.ceil(LARGE * n)])
        levels = await is_low.select(levels + (UNIT >> halving), levels - (UNIT >> halving))

    used, unused = concatenate(seen, axis=1)
    is_large = await (used[:, None] >= sizes)
    are_pure = await is_large[..., None].select(await (unused[:, None, None] < limits))
    are_errors = await _may_be_errors(used, unused, stack([in_table, in_box[1]]), n)
    has_errors = await is_large[:, 0].select(are_errors)
    are_few: Shared = await (are_pure.sum(0).sum(0) + has_errors.sum() > 0)

    used, unused = await counts_in(await (scores >= margins[:, None]))
    return await are_few.select(await (await unused[0].plus(-used[1]) > -n))


async def _may_be_errors(used: Shared, unused: Shared, unused_around: Shared, n: int) -> Shared:
    """The last core is the large one."""
    used, unused = await used.widen(2**8), await unused.widen(2**8)
    needed = await (unused + 1).times(n * np.array(LIFTS)[:, None])
    are_lifted = await _at_least(await (used * unused_around[:, None]), needed)
    is_purer = await _at_least(await (used * unused[-1]), await (unused * (RISE * used[-1])))
    return await (await _at_least(used, FAIR * unused) + are_lifted.sum(0) + is_purer > 3)


async def _at_least(x: Shared, y: Shared) -> Shared:
    return await (await x.plus(-y) >= 0)
