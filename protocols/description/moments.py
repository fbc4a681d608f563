"""Means and standard deviations by group, from sums that carry noise the size of a person."""

import math
from collections.abc import Mapping
from functools import partial

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.description import releases
from hushfit.protocols.description.membership import open_sizes
from hushfit.protocols.description.sum_guard import SumGuard
from hushfit.protocols.description.sum_scales import SumScale
from hushfit.protocols.description.table import Layout, Moments, Place
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.rows.dominance import Variation, dominated
from hushfit.protocols.rows.pooling import pooled_numbers
from hushfit.protocols.rows.site import LONG_CHUNK, Largest, Site, Sums
from hushfit.protocols.statistics.table import Batch, Numbers

_MOST_IN_MEAN = 3.0  # standard errors
_MOST_IN_VARIANCE = 0.6  # of itself
_SKEWED = 3.0  # a lognormal column's variance, in units of the rough one


async def open_moments(
    me: Party,
    site: Site,
    layout: Layout,
    scales: Mapping[Place, SumScale],
    guard: SumGuard | None,
    noise: Noise,
) -> dict[Place, Moments]:
    """At each place where no row would decide them."""
    if not scales:
        return {}
    sums = await me.compute(site.total, partial(_sums, layout, scales), LONG_CHUNK)
    powers, farthest = np.array(sums[::2]), np.array([each.value for each in sums[1::2]])
    variation = Variation(farthest[:, None] ** 2, powers[:, 2])
    if guard:
        variation = await me.compute(guard.variation)
    verdicts = await dominated(me, variation, site.rules.dominance)
    parts = {}
    for at, (place, scale) in enumerate(scales.items()):
        if verdicts[at]:
            continue
        rows, first, second = powers[at]
        # Rows that n counts and the sums lack are taken to be typical.
        second += (scale.own_part - rows) * bool(scale.spread)
        sizes = scale.noise(farthest[at], len(me.peers))
        parts[place] = np.array([first, second]) + noise.part(sizes)
    own, shielded = np.reshape(list(parts.values()), (-1, 2)), np.zeros((len(parts), 2))
    if guard and parts:
        drawn, sizes = await me.compute(guard.shields, list(parts), noise)
        own, shielded = own + drawn, await open_sizes(me, sizes, site.memory, noise)
    totals = await pooled_numbers(me, releases.MOMENTS, own, 2.0**16)
    found = zip(parts, totals.tolist(), shielded.tolist(), strict=True)
    return {place: _moments(scales[place], *total, *sizes) for place, total, sizes in found}


def _moments(
    scale: SumScale, first: float, second: float, in_first: float, in_second: float
) -> Moments:
    """From the pooled sums, and the standard deviations of the shields in them."""
    n, unit = scale.n, scale.unit
    variance, doubt = max(second - first * first / n, 0) / (n - 1), in_second / (n - 1)
    # A variance far above the rough one may be the shields' own doing.
    is_swamped = doubt > _MOST_IN_VARIANCE * min(variance, max(_SKEWED, variance / 2.5))
    trusted = max(bool(scale.spread) if is_swamped else variance, 1e-100)  # the rough one is 1 or 0
    if (in_mean := in_first / math.sqrt(n * trusted)) > _MOST_IN_MEAN:
        return Moments(None, None)
    mean = scale.centre + unit * first / n
    if is_swamped:
        return Moments(mean, None, in_mean)
    return Moments(mean, unit * math.sqrt(variance), in_mean, doubt / trusted / 2)


def noise_bound(
    scales: Mapping[Place, SumScale], moments: Mapping[Place, Moments], sites: int
) -> float:
    """Four times the noise in the least precise mean, in standard errors."""
    each = (
        math.hypot(scales[at].size * math.sqrt(sites / (sites - 1) / scales[at].n), own.in_mean)
        for at, own in moments.items()
    )
    return math.ceil(400 * max(each, default=0)) / 100


def _sums(layout: Layout, scales: Mapping[Place, SumScale], batch: Batch) -> Sums:
    found: list[Numbers | Largest] = []
    for place, x in layout.values(list(scales), batch).items():
        z = (x - scales[place].centre) / scales[place].unit
        found += [np.array([len(z), z.sum(), z @ z]), Largest(float(abs(z).max(initial=0)))]
    return found
