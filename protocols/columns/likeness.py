"""Which of a party's rows are like those that are used, although it may not know those.

A cohort can cover a small part of a registry's range, and then the registry's knots and bins would
miss it. So a column's holder gets a noisy histogram of the used rows. Unless that looks like its
whole table, it narrows the bins to where the rows are, and takes a sample of its own in that shape.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import scipy

from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.columns.bins import COUNT_NOISE, codes_of, noisy, values_of
from hushfit.protocols.columns.levels import level_codes
from hushfit.protocols.columns.releases import HISTOGRAMS
from hushfit.protocols.columns.site import Rows, Site
from hushfit.protocols.columns.slots import Codes, Slots
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.statistics.expressions import Name, columns_of
from hushfit.protocols.statistics.table import Numbers

BINS = 8, 16, 16
"""In each round. The first of them holds the rows that earlier rounds have ruled out."""
NEARLY_ALL = 0.85
"""Of a table. So many used rows are like it."""
SURPRISE = 1e-4
EMPTY = 3
"""A count within so many deviations of 0 may be noise alone."""


@dataclass
class Histogram:
    values: Numbers
    weights: Numbers
    """For each row, about the chance that it is used."""

    def codes(self, bins: int) -> Codes:
        possible = self.weights > 0
        return (1 + codes_of(self.values, bins - 1, np.flatnonzero(possible))) * possible

    def learn(self, codes: Codes, counts: Numbers, deviation: float) -> bool:
        """Whether the counts are a surprise. If so, the weights now follow them."""
        sizes, expected = np.bincount(codes)[1:], np.bincount(codes, self.weights)[1:]
        counts = counts[1 : 1 + len(sizes)]
        misfit = np.sum((counts - expected) ** 2 / (expected + deviation**2))
        if scipy.special.chdtrc(len(sizes), misfit) > SURPRISE:
            return False
        chances = np.clip(counts, 1, sizes) / sizes
        limits = EMPTY * deviation * np.sqrt(1 + np.arange(len(sizes)))
        for side in slice(None), slice(None, None, -1):
            chances[side][: np.argmax(np.cumsum(counts[side]) > limits)] = 0
        if chances.any():
            self.weights = np.r_[0, chances][codes]
        return True

    def sample(self) -> Rows:
        order = np.argsort(self.values, kind="stable")
        return order[np.diff(np.rint(np.cumsum(self.weights[order])), prepend=0) > 0]


async def samples(slots: Slots, site: Site, noise: Noise, persons: float) -> Mapping[str, Rows]:
    """For each of this party's predictors in which the used rows are unlike its table."""
    me, rows = slots.me, len(site.table_rows)
    is_unsure = slots.link.hidden and slots.n < NEARLY_ALL * rows
    unsettled = {
        name: Histogram(values_of(name, site), np.full(rows, slots.n / rows))
        for name in (await me.compute(_continuous, site) if is_unsure else ())
    }
    unlike: dict[str, Histogram] = {}
    for step, bins in enumerate(BINS if slots.link.hidden else ()):
        widths = await HISTOGRAMS.open(me, announcement, len(unsettled), int)
        if not all(0 <= width <= len(site.settings.holders) for width in widths):
            raise me.blame("an impossible number of columns")
        if not any(widths):
            break
        codes = await me.compute(_all_codes, unsettled, bins, rows)
        for who in np.flatnonzero(widths).tolist():
            # Together, these counts tell no more than one with a person's noise.
            deviation = persons * max(COUNT_NOISE, math.sqrt(len(BINS) * widths[who]))
            totals = await slots.total(await slots.members(who, codes, widths[who], bins))
            counts = await noisy(totals, HISTOGRAMS, who, noise.fork(f"{step}"), deviation)
            if who == me.index:
                found = zip(unsettled.items(), codes, counts.reshape(-1, bins), strict=True)
                unsettled = {x: h for (x, h), own, each in found if h.learn(own, each, deviation)}
        unlike |= unsettled
    return {name: each.sample() for name, each in unlike.items()}


def _continuous(site: Site) -> list[str]:
    own = (v.expression for f in site.formulas for v in f.variables if site.holds(v.expression))
    names = dict.fromkeys(name for x in own for name in columns_of(x))
    return [name for name in names if level_codes(Name(name), site) is None]


def _all_codes(histograms: Mapping[str, Histogram], bins: int, rows: int) -> Codes:
    return np.array([each.codes(bins) for each in histograms.values()], np.intp).reshape(-1, rows)
