"""The noise that a response's holder needs in a fit, lest it see whether one of its rows is used.

It asks for that from its whole table, so the request does not show it either.
"""

import math
from typing import NamedTuple

import numpy as np

from hushfit.actors import Party
from hushfit.actors.errors import Refusal
from hushfit.protocols.columns.own_residuals import OwnResiduals
from hushfit.protocols.columns.releases import EXPOSURE
from hushfit.protocols.columns.response import Response
from hushfit.protocols.columns.site import Site
from hushfit.protocols.columns.sum_noise import LARGEST
from hushfit.protocols.columns.unused import TWO_LOOKS
from hushfit.protocols.disclosure.exposure import Flags
from hushfit.protocols.disclosure.rules import too_far
from hushfit.protocols.linkage.noise_sizes import asked_sizes
from hushfit.protocols.linkage.spread import beyond, rounded_up
from hushfit.protocols.statistics.table import Numbers

DEVIANCE_NOISE = 0.025
"""In units of the scale. Every deviance has this much."""
BEYOND_HIDING = 0.75
"""A row that needs this share is over twice the rest of its sum."""
PARTNERS_PART = 4
"""The partner's columns may leave a sum far smaller than its holder expects. The noise's share of
it then rises, but at most so many times."""
NOISY = "{}% or more in {}"
SUMS = "the deviances", "the dispersion", "the robust variances"
UNCHECKED = (
    "The checks of the residuals leave out a few rows that lie far out in the response's table, "
    "since they would show whether those were used. Look for outliers in that table itself."
)


class Size(NamedTuple):
    """Of the noise that one sum needs."""

    deviation: float = 0.0
    rest: float = 1.0
    """The sum without its largest part, as its holder expects it."""

    @property
    def share(self) -> float:
        """Only this is announced."""
        return rounded_up(self.deviation / self.rest)

    def lacking(self, found: float) -> float:
        """What the partner's part of the sum must carry, as a share, if only so much is left."""
        given = min(PARTNERS_PART * self.share, LARGEST) * found
        if not self.deviation or self.rest < 2 * found:
            return 0.0
        return rounded_up(beyond(self.deviation, given) / (self.rest - found))


class Need(NamedTuple):
    """Noise in a sum is given as a share of it."""

    deviance: float = 0.0
    pearson: float = 0.0
    robust: float = 0.0
    has_far_rows: bool = False
    """The checks must leave them out."""

    @property
    def has_outlier(self) -> bool:
        return bool(self.has_far_rows or self.pearson or self.robust)

    @property
    def noises(self) -> list[str]:
        shares = self.deviance, self.pearson, self.robust
        sums = [name for name, share in zip(SUMS, shares, strict=True) if share]
        percent = math.ceil(100 * min(max(shares), LARGEST))
        return [NOISY.format(percent, " and ".join(sums))] if sums else []


class OwnNeed(NamedTuple):
    """The same, with what its holder keeps to itself."""

    deviance: Size = Size()
    pearson: Size = Size()
    null: Size = Size()
    robust: float = 0.0
    far: Flags = np.zeros(0, np.bool_)

    @classmethod
    def of(
        cls, own: OwnResiduals, response: Response, site: Site, n: int, lightness: float
    ) -> "OwnNeed":
        family, doubt, settings = response.likelihood, site.doubt, site.settings
        has_pearson = response.opens_pearson and not family.is_least_squares
        floor = DEVIANCE_NOISE * (
            float(np.median(own.pearson)) if family.estimates_scale else lightness
        )

        def size(parts: Numbers) -> Size:
            deviation = doubt.noise_for(parts, floor) * (TWO_LOOKS if has_pearson else 1)
            rest = (parts.sum() - parts.max()) * n / len(parts)
            return Size(deviation, max(rest, deviation)) if deviation else Size()

        # A row's pull is a share of the variance along its own direction, and not of all pulls.
        robust = doubt.noise_for(own.pulls, 1 / n) if settings.errors == "robust" else 0
        # The rows with one of two outcomes have much the same part, and so hide each other.
        is_plain = not response.is_binary
        only_counts_events = response.has_only_trends and response.has_events
        return cls(
            size(own.deviance),
            size(own.pearson) if has_pearson else Size(),
            size(own.null) if is_plain else Size(),
            rounded_up(robust),
            own.far_in_checks(doubt, n) & (is_plain and settings.checks and not only_counts_events),
        )

    async def announce(self, me: Party, response: Response) -> Need:
        """Raises a Refusal if no noise would do."""
        own = self.deviance.share, self.pearson.share, self.robust, bool(self.far.any())
        deviance, pearson, robust, far = await asked_sizes(me, EXPOSURE, response.holder, *own)
        need = Need(deviance, pearson, robust, bool(far))
        if max(need.deviance, need.pearson) > BEYOND_HIDING:
            raise beyond_hiding(response)
        return need


def beyond_hiding(response: Response) -> Refusal:
    return too_far(f"the residuals of {response.formula.response.label}")
