"""What goes into one model's fit on shares, and what comes out, before any of it is opened."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.columns.gram import Columns
from hushfit.protocols.columns.releases import MAGNITUDES
from hushfit.protocols.columns.slots import Slots
from hushfit.protocols.columns.smoothing import Penalties, Places
from hushfit.protocols.columns.whitening import Gram, Whitening
from hushfit.protocols.shares import Shared
from hushfit.protocols.statistics.table import Numbers

WIDEST_EXPONENT = 1000
HEAVIEST_ROW = 2.0**11
WEIGHT_POINT = 32
FLAT = 2.0**-50
"""A null deviance under this, in its unit, is rounding."""
MAGNITUDE = 16
"""`magnitudes` gives a size to within this factor, by default."""


class Prior(NamedTuple):
    """The rows' own weights, over 2^exponent, which is near their mean."""

    weights: Shared | None = None
    """0 in the unused slots. None if all rows weigh the same."""
    roots: Shared | None = None
    exponent: int = 0

    @property
    def typical(self) -> float:
        """The mean weight, within a factor of 4."""
        return math.ldexp(MAGNITUDE**-0.5, self.exponent)

    @property
    def lightness(self) -> float:
        """Under light weights, a person's part in a deviance of scale 1 is only about this."""
        return 2.0 ** min(self.exponent, 0)

    @classmethod
    async def of(cls, slots: Slots, holder: int | None, own: Numbers | None) -> "Prior":
        if holder is None:
            return cls()
        size = [] if own is None else [max(own.mean(), own.max() / HEAVIEST_ROW)]
        [exponent] = await magnitudes(slots.me, size, holder, 1)
        scaled = None if own is None else np.ldexp(own, -exponent)
        weights = await slots.input(holder, scaled, bound=HEAVIEST_ROW, point=WEIGHT_POINT)
        root = None if scaled is None else np.sqrt(scaled)
        roots = await slots.input(holder, root, bound=math.sqrt(HEAVIEST_ROW), point=WEIGHT_POINT)
        return cls(
            weights if slots.used is None else await slots.used.select(weights), roots, exponent
        )


@dataclass(frozen=True)
class Admitted:
    """A model's columns, once they have passed the rules."""

    columns: Columns
    prior: Prior
    gram: Gram
    whitening: Whitening
    """With the lightest penalties."""
    penalties: Penalties
    has_intercept: bool


class Residuals(NamedTuple):
    """Each in the slots."""

    normal: Shared
    """What the checks look at."""
    is_standard: bool
    """Otherwise their squares add up to the deviance, or to Pearson's χ² if there is one."""
    raw: Shared
    """Weighted, and in units of 2^Estimate.response_exponent."""
    variances: Shared | None
    """Of those, over the model's scale, unless they are the prior weights."""
    linear: Shared


class Estimate(NamedTuple):
    weights: Shared
    """On the parties' own columns, in units of 2^exponent. Their covariance is φWW'/2^unit."""
    whitening: Whitening
    places: Sequence[Places]
    """Of the smooths' penalties."""
    shift: float
    """This party's own part of the intercept."""
    exponent: int
    response_exponent: int
    unit: int
    """Deviances are in units of 2^this."""
    deviance: Shared
    null_deviance: Shared
    pearson: Shared | None


async def magnitudes(
    me: Party, sizes: list[float], holder: int, count: int, step: int = 4
) -> list[int]:
    """For each of one party's sizes, a multiple of `step` whose power of two is above it."""
    own = [-(-math.frexp(size)[1] // step) * step if size else -WIDEST_EXPONENT for size in sizes]
    told: list[int] = (await MAGNITUDES.open(me, announcement, own, list[int]))[holder]
    if len(told) != count or any(abs(each) > WIDEST_EXPONENT for each in told):
        raise me.blame("impossible orders of magnitude")
    return told
