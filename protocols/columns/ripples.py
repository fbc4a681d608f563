"""Waves too fine for a smooth's knots, found in its residuals as by mgcv's `k.check`.

The shared residuals are sorted along the smooth's column and cut into short bins. Only one bit is
opened: whether the bins explain much more of the residuals' squares than chance would.
"""

import math

from hushfit.protocols.columns.releases import SMOOTHNESS, holds
from hushfit.protocols.columns.site import Site
from hushfit.protocols.columns.slots import Slots
from hushfit.protocols.shares import Shared
from hushfit.protocols.statistics import growth
from hushfit.protocols.statistics.expressions import Expression, evaluate
from hushfit.protocols.statistics.ties import mixed_ranks

BITS = 30


async def has_ripples(slots: Slots, site: Site, residuals: Shared, x: Expression) -> bool:
    keys = mixed_ranks(evaluate(x, site.batch)) if site.holds(x) else None
    along = await slots.ordered(site.settings.holder(x), keys)
    short = await residuals.round(min(residuals.point, BITS - math.frexp(residuals.bound)[1]))
    bins = growth.ripple_bins(slots.n)
    size = slots.n // bins
    ordered = (await along.gather(short))[: bins * size]
    sums = await ordered.reshape(bins, size).total(1)
    limit = bins + growth.ripple_limit(bins * size, math.sqrt(2 * bins))
    between, within = [await each.gram(point=2 * short.point) for each in (sums, ordered)]
    return await holds(await (between > await within.times(limit / bins)), SMOOTHNESS)
