"""Quantiles that are no one's value: the roundest number within a window of ranks.

The search is a bisection that tries round numbers first: 0, powers of ten, then one digit after
another. It stops at the first number that lies in the window, so it never looks into a stretch
that holds fewer rows than the window does. Each step needs only counts, which add up over sites.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushfit.protocols.statistics.table import Numbers

Counts = NDArray[np.int64]

STEPS = 6
"""Steps of the bisection in one stage, for which the rows are counted together."""

PARTS = 1024
"""Where the number of rows is secret, a rank is so many parts of it."""

_STAGES = 16  # enough to reach any float


@dataclass(frozen=True)
class Window:
    """The rows from rank `first` to rank `last`, each moved up by so many PARTS of all rows."""

    first: int
    last: int
    first_parts: int = 0
    last_parts: int = 0
    precision: float = 1e-4
    """Rows that all hold one long number, such as log(2), are located to this relative error."""

    def in_parts(self, n: int) -> "Window":
        """For about n rows. It lies within the rows, whatever their true number."""
        first = min(max(math.floor(PARTS * (self.first - 0.5) / n), 1), PARTS - 2)
        last = min(max(math.ceil(PARTS * (self.last - 0.5) / n), first + 1), PARTS - 1)
        return Window(0, 0, first, last, self.precision)


class Cell(NamedTuple):
    """Where a window lies. The ends are equal once a number in the window is found."""

    low: float
    high: float

    @property
    def value(self) -> float:
        return self.high if self.high < math.inf else self.low


class Search:
    """For several windows of one column, among the rows that lie in no cell of `without`."""

    def __init__(self, windows: Sequence[Window], without: Sequence[Cell] = ()) -> None:
        self.windows, self.without = tuple(windows), tuple(without)
        self.cells = [Cell(-math.inf, math.inf)] * len(windows)
        self.open = list(range(len(windows)))
        self.unit = PARTS if any(window.last_parts for window in windows) else 1
        self._stages = 0

    def points(self) -> Numbers:
        """For each open window, all the numbers that this stage may try, rising."""
        return np.array([_grid(self.cells[index])[1:-1] for index in self.open])

    def ranks(self, total: int, constants: bool = True) -> Counts:
        """The first and last rank of each open window, times `unit`."""
        windows = [self.windows[index] for index in self.open]
        rows = np.array([(window.first, window.last) for window in windows], np.int64)
        parts = np.array([(window.first_parts, window.last_parts) for window in windows], np.int64)
        return np.asarray(constants * self.unit * rows + total * parts)

    def largest_margin(self, n: int) -> int:
        """A bound on the distance of any count from any rank, times `unit`."""
        beyond = max(max(-window.first, window.last) for window in self.windows)
        return self.unit * (n + beyond + 1) if self.unit > 1 else max(n, beyond) + 1

    def among(self, x: Numbers) -> Numbers:
        for low, high in self.without:
            x = x[(x < low) | (x > high)]
        return x

    def advance(self, places: Sequence[int]) -> None:
        """Take the result of `bisect` for each open window."""
        for index, place in zip(self.open, places, strict=True):
            grid = _grid(self.cells[index])
            self.cells[index] = Cell(grid[place // 2], grid[(place + 1) // 2])
        every = [*self.cells, *self.without]
        spread = max(0.0, max(cell.low for cell in every) - min(cell.high for cell in every))

        def is_wide(index: int) -> bool:
            low, high = self.cells[index]
            return high - low > self.windows[index].precision * min(abs(low), abs(high), spread)

        self._stages += 1
        self.open = list(filter(is_wide, self.open)) if self._stages < _STAGES else []

    def run(self, ordered: Numbers) -> None:
        """The whole search, for one who holds the sorted column."""
        x = self.among(ordered)
        padded = np.concatenate([[-math.inf], x, [math.inf]])
        while self.open:
            ranks = np.clip(-(-self.ranks(len(x)) // self.unit), 0, len(x) + 1)
            points, ends = self.points(), padded[ranks]
            self.advance(bisect(points < ends[:, :1], points > ends[:, 1:]).tolist())


class Bisection:
    """One stage, for many windows at once. Positions count along a cell's ends and points."""

    def __init__(self, windows: int) -> None:
        self.low, self.high = np.zeros(windows, np.int64), np.full(windows, 1 << STEPS)

    @property
    def open(self) -> NDArray[np.bool_]:
        return np.asarray(self.high - self.low > 1)

    @property
    def tried(self) -> tuple[Counts, Counts]:
        """The windows that take the next step, and the index of the point that each tries."""
        return np.flatnonzero(self.open), (self.low + self.high)[self.open] // 2 - 1

    def within(self, steps: int) -> tuple[Counts, Counts]:
        """Like `tried`, with a row of all the points that a window may try in so many steps."""
        low, high = self.low[self.open, None], self.high[self.open, None]
        points = low + ((high - low) * np.arange(1, 1 << steps) >> steps) - 1
        return np.flatnonzero(self.open)[:, None], points

    def step(self, too_low: NDArray[np.bool_], too_high: NDArray[np.bool_]) -> None:
        windows, points = self.tried
        self.low[windows[~too_high]] = points[~too_high] + 1
        self.high[windows[~too_low]] = points[~too_low] + 1

    @property
    def places(self) -> Counts:
        """Twice the position of the point that was found, or an odd number between two."""
        return np.asarray(self.low + self.high)


def bisect(too_low: NDArray[np.bool_], too_high: NDArray[np.bool_]) -> Counts:
    """The places that one stage reaches, given the verdict on each window's every point."""
    bisection = Bisection(len(too_low))
    while bisection.open.any():
        bisection.step(too_low[bisection.tried], too_high[bisection.tried])
    return bisection.places


@lru_cache(maxsize=4096)
def _grid(cell: Cell) -> tuple[float, ...]:
    grid = [cell.low] * (1 << STEPS) + [cell.high]
    for half in (1 << step for step in reversed(range(STEPS))):
        for at in range(half, 1 << STEPS, 2 * half):
            grid[at] = _round_between(grid[at - half], grid[at + half])
    return tuple(grid)


def _round_between(low: float, high: float) -> float:
    """A round number near the middle, between two that the bisection reached."""
    if low == high:
        return low
    if low < 0:
        return 0.0 if high > 0 else 0.0 - _round_between(-high, -low)
    if high > 11 * low or high == math.inf:
        if high == math.inf:
            exponent = 2 * round(math.log10(low or 1)) + 1
        else:
            top = round(math.log10(high))
            exponent = (top + round(math.log10(low))) // 2 if low else min(top, 2 * top) - 1
        return float(f"1e{max(-307, min(exponent, 307))}")
    middle = (low + high) / 2
    rounded = round(middle, -math.floor(math.log10((high - low) / 1.5)))
    return rounded if low < rounded < high else middle
