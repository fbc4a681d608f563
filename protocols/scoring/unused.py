"""Keeping a validation from showing Alice which of her rows went unused.

She knows the sum of all her risks. The expected events, the groups' mean risks and the calibration
each give her that of the used rows. Where her doubt about the other rows does not cover one, Bob
adds noise to them.
"""

import math

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.columns.strata import Known, doubt_of
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.linkage.link import Link
from hushfit.protocols.linkage.noise_sizes import asked_sizes
from hushfit.protocols.linkage.spread import Doubt, rounded_up
from hushfit.protocols.scoring.terms import COVER, MOST_GROUPS
from hushfit.protocols.statistics.table import Numbers

FIGURES = 3
"""That show the same sum, each with its own noise."""
GROUP_DIGITS = 2.0**-8
"""What the rounding of a group's mean risk hides of it."""
NOISY = (
    "The expected events, the calibration and the groups' mean risks carry noise of {:.2g} events. "
    "Exact figures would show the risks' holder which of its rows went unused."
)


async def events_of_noise(
    me: Party, link: Link, values: Numbers, others: Known, rules: Rules, persons: float
) -> float:
    """`values` are Alice's risks. After earlier scores it grows, lest it average out."""
    if not link.hidden:
        return 0.0
    known = Known({"": values, **others.columns}, others.ids) if me.first else None
    doubt, _ = await doubt_of(me, link, known, rules)
    own = await me.compute(_needed, values[link.rows[link.present]], doubt) if me.first else 0.0
    [size] = await asked_sizes(me, COVER, 0, own, most=1)
    return size * math.hypot(1, 3 * persons)


def _needed(risks: Numbers, doubt: Doubt) -> float:
    """An end group's sum turns only on how far its rows lie beyond its edge."""
    low, high = np.quantile(risks, [1 / MOST_GROUPS, 1 - 1 / MOST_GROUPS])
    rounding = GROUP_DIGITS * (len(risks) - doubt.unused) / MOST_GROUPS
    ends = (risks - high).clip(0), (low - risks).clip(0)
    needs = [
        doubt.noise_for(end, rounding * edge) for end, edge in zip(ends, (high, low), strict=True)
    ]
    return min(rounded_up(max(doubt.noise_for(risks), *needs) * math.sqrt(FIGURES)), 1.0)
