"""Capping shared residuals, which limits how far one row can move the count.

A huge residual widens the spread by which all are scaled, and so lowers the count. The cap rests on
medians among nine groups of rows, which no four rows can move far. Nothing is opened, so nobody
learns whether a residual reached it. `fixed_point.capped` is the ideal.
"""

from typing import NamedTuple

import numpy as np

from hushfit.actors import Party, Tape, functionality
from hushfit.protocols.blocks.ring import BIT, WORD32, WORD64, Bits
from hushfit.protocols.residual import fixed_point
from hushfit.protocols.residual.band import join
from hushfit.protocols.residual.fixed_point import GROUPS, LEAST_BAR, SPREAD_BITS, Scaled
from hushfit.protocols.shares import Shared, sqrt, stack

_MOST_BAR = 2.0 ** (2 * SPREAD_BITS) * 1.001


class Capped(NamedTuple):
    scaled: Scaled
    is_shifted: Bits
    """The residuals are so alike that the count hardly rests on the observations."""


@functionality
def capping(tape: Tape, a: Scaled, b: Scaled, most: float) -> tuple[Capped, Capped]:
    """Shares of the residuals, within `most` standard deviations, of their bar, and of whether
    their centre lies more standard deviations from 0 than there are rows."""
    (residuals, bar), is_shifted = fixed_point.capped(join(a, b), most)
    scaled = map(Scaled, WORD32.share(tape, residuals), WORD64.share(tape, bar))
    alice, bob = map(Capped, scaled, BIT.share(tape, [is_shifted]))
    return alice, bob


@capping.both
async def cap(me: Party, scaled: Scaled, most: float) -> Capped:
    n = len(scaled.residuals)
    energy, factors = 4 * _MOST_BAR * fixed_point.budget(n), fixed_point.cap_factors(n, most)
    r = Shared.from_words(me, scaled.residuals, WORD32.bits, bound=energy**0.5, point=0)
    r = await r.widen(n)

    async def squares(rows: Shared) -> Shared:
        return (await rows[:, None].gram(bound=4 * energy))[:, 0, 0]

    groups = r[: n - n % GROUPS].reshape(-1, GROUPS).T
    centre = (await (await _median(await groups.total())).times(factors.centre)).within(r.bound)
    usual = await _median(await squares(groups - centre))
    reach = await sqrt(await usual.times(factors.reach))
    sides = stack([centre, -centre])
    is_shifted = await (await (sides > await reach.times(factors.shift))).any()

    above, below = await (await sides.plus(reach)).clip(0, int(r.bound))
    capped = (await r.between(-below, above)).within(r.bound)

    before, after = await squares(stack([r, capped]))
    bar = Shared.from_words(me, scaled.bar, WORD64.bits, bound=_MOST_BAR, point=0)
    bar = await bar.plus(-await (await before.plus(-after)).times(factors.bar))
    least = await after.times(factors.least_bar) + LEAST_BAR
    bar = await (await (bar < least)).select(least, bar)
    found = Scaled(capped.to_words(WORD32), bar.to_words(WORD64))
    return Capped(found, is_shifted.reshape(1).to_words(BIT))


async def _median(sums: Shared) -> Shared:
    """The earlier of two equal sums counts as the smaller."""
    is_smaller = await (sums[None] - sums[:, None] < np.tri(GROUPS, k=-1))
    below = await (is_smaller.sum(1) < np.array([[GROUPS // 2 + 1], [GROUPS // 2]]))
    return (await (below[0] - below[1]).within(1).select(sums)).sum().within(sums.bound)


capping.simulate_by_composition()


@capping.blind
def random_shares(tape: Tape, scaled: Scaled, most: float) -> Capped:
    fresh = Scaled(WORD32.random(tape, scaled.residuals.shape), WORD64.random(tape, (1,)))
    return Capped(fresh, tape.bits(1))
