"""A table's quantiles, at ranks that carry noise.

Without it, a row that enters a group moves some of that group's quantiles, towards its own values,
and no other group's.
"""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.description.counts import COUNT_NOISE
from hushfit.protocols.description.strength import Strengths
from hushfit.protocols.description.table import Layout, Place, quantile_search
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.rows.outlines import finish
from hushfit.protocols.rows.site import Aim, Site
from hushfit.protocols.statistics.knots import Room
from hushfit.protocols.statistics.quantiles import PARTS, Counts, Search
from hushfit.protocols.statistics.table import Batch, Numbers

_COLUMNS = 4  # whose quantiles may tell of a row's group, before the noise grows
_REACH = 0.7  # of the way to either end, for the noise of all sites together


class _Shifted(Search):
    """One site's search, with its own part of the noise in each window's ranks."""

    def __init__(self, room: Room, size: float, noise: Noise, sites: int) -> None:
        super().__init__(quantile_search(room).windows)
        # A window must stay among the rows, or any number beyond them would lie in it.
        parts = np.array([min(w.first_parts, PARTS - w.last_parts) for w in self.windows])
        most = _REACH * parts * room.n / sites
        shifts = np.clip(PARTS * noise.part(np.full(len(most), size)), -most, most)
        self._shifts = np.rint(shifts).astype(np.int64)

    def ranks(self, total: int, constants: bool = True) -> Counts:
        return super().ranks(total, constants) + self._shifts[self.open, None]


async def find_quantiles(
    me: Party,
    site: Site,
    layout: Layout,
    rooms: Mapping[Place, Room],
    strengths: Strengths,
    noise: Noise,
) -> Mapping[Place, Search]:
    columns = len({at.column for at in rooms}) * bool(layout.request.deciding)
    size, sites = COUNT_NOISE * math.sqrt(max(1, columns / _COLUMNS)), len(me.names)
    searches = {
        at: _Shifted(room, size * strengths.counts[at.column], noise, sites)
        for at, room in rooms.items()
    }
    most_rows = 4 * max((room.n for room in rooms.values()), default=0) + 1000  # whatever the noise
    await finish(me, site, most_rows, list(searches.items()), partial(_steadied, layout, site.aim))
    return searches


def _steadied(
    layout: Layout, aim: Aim, places: Sequence[Place], batch: Batch
) -> dict[Place, Numbers]:
    columns, values = layout.request.expressions, layout.values(places, batch)
    return {at: aim.steadied(columns[at.column], x) for at, x in values.items()}
