"""All that is learned of a numeric column before a fit, from rounded quantiles alone.

An `Outlining` does no counting itself. A row split answers its searches and cuts on shares, and
`outline_of` answers them from a whole column, with the same result.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np

from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.statistics.encodings import Numeric, Spline
from hushfit.protocols.statistics.knots import Cuts, Ends, Placement, Room
from hushfit.protocols.statistics.needs import Knots
from hushfit.protocols.statistics.quantiles import PARTS, Cell, Counts, Search, Window
from hushfit.protocols.statistics.table import Numbers

BIN_ROWS = 10
MAX_BINS = 12

_ROUGH = 1e-2


@dataclass(frozen=True)
class Outline:
    centre: float
    scale: float
    """Roughly the mean and standard deviation. The scale is 0 if nearly all rows are equal."""
    extent: tuple[float, ...]
    """Two numbers with only a few rows beyond each. A response has none."""
    shoulders: tuple[float, float]
    """Two numbers with about 16 rows beyond each."""
    edges: tuple[float, ...]
    """Of bins (a, b] of about equal size."""
    splines: dict[Knots, Spline]
    shortfalls: dict[Knots, str]
    """For each spline that got less than it asked for, a sentence that says so."""

    @property
    def numeric(self) -> Numeric:
        span = (self.extent[0], self.extent[1]) if self.extent else None
        return Numeric(self.centre, self.scale, span)


class Outlining:
    """While there are `searches`: finish them, and then `settle` with the answers to `cuts`."""

    def __init__(
        self, n: int, needs: Sequence[Knots], rules: Rules, is_predictor: bool = True
    ) -> None:
        self._room = room = Room(n, rules.interval_rows)
        self._rules = rules
        self._placements = [Placement(need, room) for need in needs]
        bins = _bin_count(n, rules) * is_predictor
        groups = [
            rough_windows(room),
            room.outermost() * is_predictor,
            [room.around(rank, n / bins / 6, _ROUGH) for rank in room.ladder(bins - 1)],
            *(placement.windows() for placement in self._placements),
        ]
        self._sizes = [len(group) for group in groups]
        self._first = Search([window for group in groups for window in group])
        self._again: dict[Placement, Search] = {}
        self._asked: dict[Placement | None, Cuts] = {}
        self._edges: tuple[float, ...] = ()
        self.searches = [self._first]

    def cuts(self) -> list[Cuts]:
        _, _, edges, *knots = self._groups()
        self._asked, found = {}, {each: search.cells for each, search in self._again.items()}
        if not self._again:
            found = dict(zip(self._placements, knots, strict=True))
            if edges:
                self._asked[None] = _bin_cuts(edges, self._rules)
        for placement, cells in found.items():
            self._asked[placement] = placement.consider(cells, self._ends())
        return list(self._asked.values())

    def settle(self, answers: Sequence[Sequence[int]]) -> None:
        self._again = {}
        for (placement, cuts), filled in zip(self._asked.items(), answers, strict=True):
            if placement is None:
                self._edges = _bin_edges(cuts, filled)
            elif search := placement.settle(cuts, filled, self._ends()):
                self._again[placement] = search
        self.searches = list(self._again.values())

    def result(self) -> Outline:
        rough, outermost, *_ = self._groups()
        centre, scale = centre_and_scale(rough, self._room)
        extent = (outermost[0].low, outermost[1].value) if outermost else ()
        if extent and not scale:
            scale = (
                (extent[1] - extent[0]) * math.sqrt(_rough_ranks(self._room)[0] / self._room.n) / 2
            )
        splines = {
            each.need: Spline(centre, scale, each.knots(self._ends()), each.need.natural, extent)
            for each in self._placements
        }
        shortfalls = {
            each.need: why for each in self._placements if (why := each.shortfall(self._ends()))
        }
        shoulders = rough[0].low, rough[-1].value
        return Outline(centre, scale, extent, shoulders, self._edges, splines, shortfalls)

    def _groups(self) -> list[list[Cell]]:
        cells = iter(self._first.cells)
        return [list(islice(cells, size)) for size in self._sizes]

    def _ends(self) -> Ends:
        rough, (low, high), *_ = self._groups()
        return Ends(low, rough[0].value, rough[-1].value, high)


class Binning:
    """Like an `Outlining`, for only the edges of a column's bins. The column may have gaps.

    Their number stays secret, so ranks are parts of the rows that have a value. A window is as
    wide as if all had one, so that it cannot close in on a person.
    """

    def __init__(self, n: int, rules: Rules) -> None:
        bins, self._rules, windows = _bin_count(n, rules), rules, []
        for step in range(1, bins):
            slack, parts = math.ceil(n / bins / 6), round(PARTS * step / bins)
            windows.append(Window(-slack, slack, parts, parts, _ROUGH))
        self._search = Search(windows)
        self.searches = [self._search] if windows else []
        self.edges: tuple[float, ...] = ()

    def cuts(self) -> list[Cuts]:
        return [_bin_cuts(self._search.cells, self._rules)]

    def settle(self, answers: Sequence[Sequence[int]]) -> None:
        self.edges, self.searches = _bin_edges(self.cuts()[0], answers[0]), []


def _bin_count(n: int, rules: Rules) -> int:
    return min(MAX_BINS, n // (3 * max(BIN_ROWS, rules.interval_rows)))


def _bin_cuts(edges: Sequence[Cell], rules: Rules) -> Cuts:
    return Cuts(tuple(sorted({cell.value for cell in edges})), max(BIN_ROWS, rules.interval_rows))


def _bin_edges(cuts: Cuts, filled: Sequence[int]) -> tuple[float, ...]:
    tops = zip([*cuts.points, math.inf], filled, strict=True)
    return tuple(top for top, has_rows in tops if has_rows)[:-1]


def outline_of(
    x: Numbers, needs: Sequence[Knots], rules: Rules, is_predictor: bool = True
) -> Outline:
    """The outline of a whole column. Given knots are not checked against any rule here."""
    outlining = Outlining(len(x), needs, rules, is_predictor)
    answer_from(x, outlining)
    return outlining.result()


def answer_from(x: Numbers, asker: Outlining | Binning) -> None:
    """All its searches and cuts, for one who holds the whole column."""
    ordered = np.sort(x)
    while asker.searches:
        for search in asker.searches:
            search.run(ordered)
        asker.settle([(rows_between(ordered, c.points) >= c.least).tolist() for c in asker.cuts()])


def rows_between(ordered: Numbers, points: Sequence[float]) -> Counts:
    """The rows of a sorted column in each interval (a, b], tails included."""
    return np.diff(ordered.searchsorted(points, "right"), prepend=0, append=len(ordered))


def rough_windows(room: Room) -> list[Window]:
    """Those that `centre_and_scale` needs."""
    ranks = _rough_ranks(room)
    return [room.around(rank, min(rank, room.n + 1 - rank) / 4, _ROUGH) for rank in ranks]


def _rough_ranks(room: Room) -> list[float]:
    """The shoulders, the sixths with a rank on the way to each, and the median."""
    n = room.n
    sixth = 1 + (n - 1) / 6
    shoulder = min(max(8 * room.slack, 4), max(sixth, 2 * room.slack + 1), (n + 1) / 2)
    lower = [shoulder, math.sqrt(shoulder * sixth), sixth] if sixth > 2 * shoulder else [shoulder]
    return [*lower, (n + 1) / 2, *(n + 1 - rank for rank in reversed(lower))]


def centre_and_scale(cells: Sequence[Cell], room: Room) -> tuple[float, float]:
    """Each quantile stands for the rows nearest to it, on a scale that stretches the tails."""
    values = [cell.value for cell in cells]
    odds = [rank / (room.n + 1 - rank) for rank in _rough_ranks(room)]
    borders = [0.0, *(1 - 1 / (1 + math.sqrt(a * b)) for a, b in pairwise(odds)), 1.0]
    shares = [(high - low, x) for (low, high), x in zip(pairwise(borders), values, strict=True)]
    median = values[len(values) // 2]
    centre = median + math.fsum(share * (x - median) for share, x in shares)
    return centre, math.hypot(*(math.sqrt(share) * (x - centre) for share, x in shares))
