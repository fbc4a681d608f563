"""Means and standard deviations by group, from sums that carry noise the size of a person."""

import math
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.description import releases
from hushfit.protocols.description.table import Layout, Place
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows.dominance import Variation, dominated
from hushfit.protocols.rows.pooling import pooled_numbers
from hushfit.protocols.rows.site import LONG_CHUNK, Largest, Site, Sums
from hushfit.protocols.statistics.table import Batch, Numbers

SUM_NOISE = 0.45
"""In standard deviations of the column within the group."""


class Sample(NamedTuple):
    """What is known of a column's values in a group."""

    n: int
    """As it is shown: with noise, and perhaps with the rows of a hidden count."""
    own_part: float
    """This site's part of that."""
    centre: float
    scale: float
    """Both are rough."""
    strength: float

    @property
    def unit(self) -> float:
        return self.scale or abs(self.centre) or 1.0


async def open_moments(
    me: Party,
    site: Site,
    layout: Layout,
    samples: Mapping[Place, Sample],
    noise: Noise,
    rules: Rules,
) -> dict[Place, tuple[float, float]]:
    """The mean and standard deviation at each place where no row would decide them."""
    if not samples:
        return {}
    sums = await me.compute(site.total, partial(_sums, layout, samples), LONG_CHUNK)
    powers, farthest = np.array(sums[::2]), np.array([each.value for each in sums[1::2]])
    verdicts = await dominated(me, Variation(farthest**2, powers[:, 2]), rules.dominance)
    parts = {}
    for at, (place, sample) in enumerate(samples.items()):
        if verdicts[at]:
            continue
        rows, first, second = powers[at]
        # Rows that n counts and the sums lack are taken to be typical.
        second += (sample.own_part - rows) * bool(sample.scale)
        overall = samples.get(Place(place.column, len(layout.groups) + 1), sample)
        spread = max(sample.scale, overall.scale / 2) / sample.unit
        # A far row brings noise of its own size. The square tells more, and so gets more.
        far = farthest[at]
        size = _relative_noise(layout, place, sample) * max(spread, far * len(me.peers) ** 0.5 / 6)
        sizes = size * np.array([1, 3 * max(far, 2 * spread)])
        parts[place] = np.array([first, second]) + noise.part(sizes)
    own = np.reshape(list(parts.values()), (-1, 2))
    totals = await pooled_numbers(me, releases.MOMENTS, own, 2.0**16)
    moments = {}
    for place, (first, second) in zip(parts, totals.tolist(), strict=True):
        sample = samples[place]
        variance = max(second - first * first / sample.n, 0) / (sample.n - 1)
        mean = sample.centre + sample.unit * first / sample.n
        moments[place] = mean, sample.unit * math.sqrt(variance)
    return moments


def noise_bound(layout: Layout, samples: Mapping[Place, Sample], sites: int) -> float:
    """Four times the noise in the least precise mean, in standard errors, far rows aside."""
    each = (_relative_noise(layout, at, own) / math.sqrt(own.n) for at, own in samples.items())
    return math.ceil(400 * max(each, default=0) * math.sqrt(sites / (sites - 1))) / 100


def _relative_noise(layout: Layout, place: Place, sample: Sample) -> float:
    is_told_twice = 0 < len(layout.groups) < place.group  # in its group, and among all rows
    return SUM_NOISE * sample.strength * (2 if is_told_twice else 1)


def _sums(layout: Layout, samples: Mapping[Place, Sample], batch: Batch) -> Sums:
    found: list[Numbers | Largest] = []
    for place, x in layout.values(list(samples), batch).items():
        z = (x - samples[place].centre) / samples[place].unit
        found += [np.array([len(z), z.sum(), z @ z]), Largest(float(abs(z).max(initial=0)))]
    return found
