"""What the counts and the quantiles have told of a column in a group, and the noise it needs."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hushfit.protocols.description.counts import Counted
from hushfit.protocols.description.strength import Strengths
from hushfit.protocols.description.table import Layout, Place, present
from hushfit.protocols.disclosure.influence import LARGEST
from hushfit.protocols.statistics.knots import Room
from hushfit.protocols.statistics.outline import centre_and_scale
from hushfit.protocols.statistics.quantiles import Search
from hushfit.protocols.statistics.table import Numbers

SUM_NOISE = 0.45
"""In standard deviations of the column within the group."""


class SumScale(NamedTuple):
    n: int
    """As it is shown: with noise, and perhaps with the rows of a hidden count."""
    own_part: float
    """This site's part of that."""
    centre: float
    spread: float
    overall_spread: float
    """All three are rough."""
    size: float
    """Of the noise in the sum, in standard deviations."""

    @property
    def unit(self) -> float:
        return self.spread or abs(self.centre) or 1.0

    def noise(self, far: float = 0.0, peers: int = 0) -> Numbers:
        """In the sums of `powers`. A far row brings noise of its own size, and squares get more."""
        spread = max(self.spread, self.overall_spread / 2) / self.unit
        size = self.size * max(spread, far * peers**0.5 / 6)
        return np.array([size, size * 3 * max(far, 2 * spread)])

    def powers(self, x: Numbers) -> Numbers:
        """What each row adds to the two sums."""
        z = np.nan_to_num((x - self.centre) / self.unit).clip(-LARGEST, LARGEST)
        return np.array([z, z * z])

    def taking(self, other: "SumScale") -> Numbers:
        """Turns a change in the other's two sums into one in these."""
        ratio, shift = other.unit / self.unit, (other.centre - self.centre) / self.unit
        return np.array([[ratio, 0], [2 * ratio * shift, ratio * ratio]])


def sum_scales(
    layout: Layout,
    counted: Counted,
    rooms: Mapping[Place, Room],
    searches: Mapping[Place, Search],
    strengths: Strengths,
) -> dict[Place, SumScale]:
    rough = {at: centre_and_scale(searches[at].cells[3:], room) for at, room in rooms.items()}
    found = {}
    for at, (centre, spread) in rough.items():
        own_part = present(counted.own[at.column][at.group], counted.tables[at.column][at.group])
        _, overall = rough.get(Place(at.column, len(layout.groups) + 1), (centre, spread))
        is_told_twice = 0 < len(layout.groups) < at.group  # in its group, and among all rows
        size = SUM_NOISE * strengths.sums[at.column] * (2 if is_told_twice else 1)
        found[at] = SumScale(rooms[at].n, own_part, centre, spread, overall, size)
    return found
