"""Whether the rows that look most eligible are nearly all used, whatever the criteria are.

The rows in the box that score above some level are a core. It need not reach a stratum's edge to
show that the holes are few.

Holes are as common in a small core as in a large one, but the regression's errors are not. So a
core that is far purer than the table, and purer than a large core, is taken to hold only errors.

Where use bends, the criteria may be a band of a formula, which the regression learns only roughly.
Then a core need not be nearly so pure.

A core counts only if many of the lowest rows are unused. Where use merely leans, they are not.
"""

import math
from typing import NamedTuple

import numpy as np

from hushfit.protocols.columns.boxes import at_least
from hushfit.protocols.columns.eligibility import UNIT, Learner, scores_of
from hushfit.protocols.columns.seating import Integers
from hushfit.protocols.disclosure.exposure import Flags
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
FAIR_IF_BENT, LIFT_IF_BENT = 1.5, 2
"""Where use bends, they need only be so high, and so many times the box's."""
USED_IF_LOW = 3
"""At most, for each unused row, among those that score no more than the unused rows' mean."""


class Standards(NamedTuple):
    """A table's holder's."""

    limits: Integers
    """By share and limit on the holes: a core of that share must have fewer unused rows."""
    present: Flags
    """By place, whether it has a row there."""
    expected: int
    """Of those, about so many are used."""

    @classmethod
    def of(cls, present: Flags, n: int, holes: Numbers) -> "Standards":
        unused = int(present.sum()) - n
        share, counts = shares_of(n)[:, None], np.arange(min(unused, math.ceil(holes.max())) + 1)
        ways = np.array([math.log(math.comb(unused, each)) for each in counts.tolist()])
        chances = np.exp(ways + counts * np.log(share) + (unused - counts) * np.log1p(-share))
        by_chance = np.sum(chances.cumsum(axis=1) < CHANCE, axis=1, keepdims=True)
        limits = np.minimum(np.maximum(np.ceil(share * holes + 0.5), 2), by_chance)
        return cls(np.where(share >= LEAST_SHARES, limits, 0).astype(np.intp), present, n)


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
    """For each limit on the holes, whether some core is pure enough. About n rows are used."""
    me, sizes = partners.me, np.ceil(shares_of(n) * n)
    limits, has_row, _ = standards or (None, None, None)
    shape = len(sizes), len(LEAST_SHARES)
    allowed = Shared.input(me, holder, limits, shape, bound=2**7, point=0)
    present = Shared.input(me, holder, has_row, partners.shape, bound=1, point=0)

    async def counts_in(rows: Shared) -> Shared:
        """Of the used and the unused."""
        used = await rows.dot(partners)
        return stack([used, await (await rows.total()).plus(-used)])

    (used_in_table, unused_in_table), in_box = (await counts_in(stack([present, boxed]))).T
    scores, is_bent = await scores_of(holder, learner, width, partners, boxed, in_box)

    # Two bisections seek a core of the least size and a large one. All that they meet are tried.
    levels, seen = Shared.constant(me, [0, 0], point=0), []
    for halving in range(1, UNIT.bit_length()):
        seen.append(await counts_in(await (scores >= levels[:, None])))
        is_low = await (seen[-1][0] >= [sizes[0], math.ceil(LARGE * n)])
        levels = await is_low.select(levels + (UNIT >> halving), levels - (UNIT >> halving))

    used, unused = concatenate(seen, axis=1)
    is_large = await (used[:, None] >= sizes)
    are_pure = await is_large[..., None].select(await (unused[:, None, None] < allowed))
    around = stack([unused_in_table, in_box[1], in_box[1]])
    are_errors = await _may_be_errors(used, unused, around, is_bent, n)
    has_errors = await is_large[:, 0].select(are_errors)
    # What meets one limit meets the higher ones, or the verdict would show the core's size.
    so_far = np.tri(len(LEAST_SHARES)) @ are_pure.sum(0).sum(0)
    are_few: Shared = await (so_far + has_errors.sum() > 0)

    high = await counts_in(await _above_the_unused(scores, partners, unused_in_table))
    unused_if_low = await (await unused_in_table.plus(-high[1])).times(USED_IF_LOW)
    shuts_out = await at_least(await unused_if_low.plus(high[0]), used_in_table)
    return await shuts_out.select(are_few)


async def _above_the_unused(scores: Shared, partners: Shared, unused: Shared) -> Shared:
    """Which rows score more than the mean of those. Any outside the box have the lowest score."""
    lifted = (scores + UNIT).within(2 * UNIT)
    total = await (await lifted.total()).plus(-await lifted.dot(partners))
    mean = (await at_least(total, await unused.times(np.arange(1.0, 2 * UNIT + 1)))).sum()
    return await (lifted > mean.within(2 * UNIT))


async def _may_be_errors(
    used: Shared, unused: Shared, unused_around: Shared, is_bent: Shared, n: int
) -> Shared:
    """The last core is the large one."""
    used, unused = await used.widen(2**8), await unused.widen(2**8)
    needed = await (unused + 1).times(n * np.array([*LIFTS, LIFT_IF_BENT])[:, None])
    are_lifted = await at_least(await (used * unused_around[:, None]), needed)
    are_fair = await at_least(used, unused * np.array([[FAIR], [FAIR_IF_BENT]]))
    is_purer = await at_least(await (used * unused[-1]), await (unused * (RISE * used[-1])))
    if_learnt = await (are_fair[0] + are_lifted[:2].sum(0) + is_purer > 3)
    if_bent = await (are_fair[1] + are_lifted[2] + is_bent > 2)
    return await (if_learnt + if_bent > 0)
