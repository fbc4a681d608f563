"""Whether a sum over the used rows would show a party which of its rows they are.

The party knows each row's part in the sum. Not knowing which of the others are used covers a row,
unless few are unused or its part stands out.
"""

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushfit.protocols.disclosure.exposure import Flags, is_dominated, precision
from hushfit.protocols.statistics.table import Numbers

LONE = 2
"""So few unused rows are no cover for each other."""
CANDIDATES, GRID = 16, 1024
SIZES = tuple(2 ** (-step / 4) for step in range(20, 3, -1))
"""Of noise, as shares of the largest part. The last hides any row."""


def has_far_rows(values: Numbers, limit: float, group: int) -> bool:
    """Fewer rows than make a `group` are no cover for each other, as each choice can be tried."""
    for _ in range(max(1, min(group, len(values)) - 1)):
        scaled = values / (np.abs(values).max(initial=0) or 1)
        if is_dominated((scaled - scaled.mean()) ** 2, limit):
            return True
        values = np.delete(values, abs(values - values.mean()).argmax())
    return False


def widest_step(chance: float, limit: float) -> float:
    """In deviations of what hides it, for a yes or no of this chance. A rare one may show more."""
    rarity = -math.log(4 * chance * (1 - chance))
    return math.sqrt(float(precision(limit)) * (1.25 + rarity / 3))


class Doubt(NamedTuple):
    """A party's own, about which of its rows are used."""

    unused: int
    """How many it could not tell from the used ones. 0 if they need not be hidden."""
    limit: float
    """The share of the variance of a row's use that all figures may explain."""

    def noise_for(self, parts: Numbers, floor: float = 0) -> float:
        """What a sum of the used rows' parts needs, if it has noise of `floor` anyway."""
        if not (self.unused and (top := float(abs(parts - parts.mean()).max()))):
            return 0.0
        if self.unused <= LONE:  # every row needs cover, and not just those at the ends
            return beyond(top / widest_step(0.5, self.limit), floor)
        steps = (parts - parts.mean()) / top

        def hides(size: float) -> bool:
            return not self._shown(steps, math.hypot(size, floor / top)).any()

        return 0.0 if hides(0) else top * SIZES[bisect_left(SIZES[:-1], True, key=hides)]

    def shown_by(self, parts: Numbers, floor: float = 0) -> Flags:
        """The rows that such a sum must leave out, if it is to have no more noise."""
        shown = np.zeros(len(parts), np.bool_)
        while self.unused and shown.sum() < min(CANDIDATES, len(parts) // 10):
            steps = np.where(shown, 0, parts - parts[~shown].mean())
            top = abs(steps).max()
            if not top or not (more := self._shown(steps / top, floor / top) & ~shown).any():
                break
            shown |= more
        return shown

    def _shown(self, steps: Numbers, noise: float) -> Flags:
        """By the sum's own distribution. A variance would credit far rows that are seldom in it."""
        rows, order = len(steps), np.argsort(-abs(steps))
        far, near = steps[order[:CANDIDATES]], np.sum(steps[order[CANDIDATES:]] ** 2)
        count, shown = min(self.unused, rows - self.unused), np.zeros(rows, np.bool_)
        chance, fewer = count / rows, (count - 1) / rows
        if noise**2 + near * fewer * (1 - fewer) > 1 / float(precision(self.limit)):
            return shown
        reach = 2 + 8 * math.sqrt(noise**2 + chance * np.sum(steps**2))
        waves = np.arange(GRID // 2 + 1) * math.pi / reach
        turns = np.exp(1j * far[:, None] * waves)

        def densities(chance: float, shifts: NDArray[np.complex128] | float) -> Numbers:
            """For each far row: of the others' sum, from its characteristic function."""
            variance = noise**2 + near * chance * (1 - chance) + (4 * reach / GRID) ** 2
            each = 1 - chance + chance * turns
            others = [np.delete(each, row, axis=0).prod(axis=0) for row in range(len(far))]
            return np.fft.irfft(others * np.exp(-variance * waves**2 / 2) * shifts).clip(1e-300)

        among, apart = chance * densities(fewer, turns), (1 - chance) * densities(chance, 1)
        left = np.sum(among * apart / (among + apart), axis=1) / (chance * (1 - chance))
        shown[order[:CANDIDATES]] = 1 - left > self.limit
        return shown


def beyond(needed: float, given: float) -> float:
    """The noise that brings the `given` to the `needed`. Their squares could overflow."""
    return needed * math.sqrt(1 - (given / needed) ** 2) if needed > given else 0.0


def rounded_up(size: float) -> float:
    """To a power of the root of 2, since a size that is announced describes somebody's row."""
    return float(size and 2 ** (math.ceil(2 * math.log2(size)) / 2))
