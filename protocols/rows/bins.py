"""Mean residuals along a column.

A bin's sum, less the sums that the fit makes zero, can be one person's residual. So every bin
carries noise of a person's size, even with `blur=0`. Beside a bin's standard error that is small.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.rows.agreed import Agreed
from hushfit.protocols.rows.sample import Chunk
from hushfit.protocols.rows.settings import RowSettings
from hushfit.protocols.statistics.design import Design
from hushfit.protocols.statistics.diagnostics import Bin, BinnedResiduals
from hushfit.protocols.statistics.expressions import Expression, Name, columns_of, evaluate
from hushfit.protocols.statistics.outline import MAX_BINS
from hushfit.protocols.statistics.splines import interval_of
from hushfit.protocols.statistics.table import Batch, Numbers

LINEAR_PREDICTOR = "the linear predictor"
FEWEST_ROWS = 10
MOST_LOOKS = 20
_PACE_FOR_COUNTS = 5


@dataclass(frozen=True)
class Look:
    column: Expression | None
    """None is the linear predictor."""
    edges: tuple[float, ...]
    flexibility: float
    """The degrees of freedom that the model spends on this column."""
    shift: float = 0.0

    @cached_property
    def ends(self) -> Numbers:
        """The outer bins count as wide as their neighbours, so that no outlier shows."""
        edges = np.array(self.edges)
        widths = np.diff(edges)[[0, -1]] if len(edges) > 1 else np.zeros(2)
        return np.array([edges[0] - widths[0], *edges, edges[-1] + widths[1]])

    def sums(self, chunk: Chunk, eta: Numbers, residuals: Numbers, variances: Numbers) -> Numbers:
        """For each bin: its rows, and the sums of their places in it, residuals and variances."""
        x = eta + self.shift if self.column is None else keys_of(self.column, chunk.batch)
        bins, ends = interval_of(x, self.edges), self.ends
        widths, each = (
            np.diff(ends),
            [None, x.clip(ends[0], ends[-1]) - ends[0], residuals, variances],
        )
        sums = np.array([np.bincount(bins, values, len(widths)) for values in each], float)
        beyond_start = sums[1] - sums[0] * (ends[:-1] - ends[0])
        sums[1] = beyond_start / np.where(widths > 0, widths, np.inf) - sums[0] / 2
        return sums

    def noisy(self, own: Numbers, persons: float, noise: Noise, sites: int) -> Numbers:
        """Residuals are in units of a typical person's. The variances take in the noise's own."""
        variance = np.maximum(own[3] / np.maximum(own[0], 1), 1)
        ones = np.ones(len(variance))
        noisy = own + noise.part(persons * np.array([ones, ones / 2, np.sqrt(variance), variance]))
        noisy[3] += persons**2 * variance / (sites - 1)
        return np.asarray(noisy)

    def binned(self, pooled: Numbers, unit: float, dispersion: float) -> BinnedResiduals | None:
        ends, bounds, bins = self.ends, [None, *self.edges, None], []
        for index, (rows, place, residual, variance) in enumerate(pooled.T.tolist()):
            if rows >= FEWEST_ROWS and variance > 0:
                share = min(max(place / rows + 0.5, 0), 1)
                position = float(ends[index] + share * (ends[index + 1] - ends[index]))
                error = unit * math.sqrt(variance * dispersion) / rows
                bins.append(
                    Bin(
                        position,
                        round(rows),
                        unit * residual / rows,
                        error,
                        *bounds[index : index + 2],
                    )
                )
        if len(bins) < 2:
            return None
        # Steps catch this share of each of the waves that the model has fitted along the column.
        waves = np.arange(1, len(bins))
        caught = np.sinc(waves / (2 * len(bins))) ** 2 * np.clip(self.flexibility - waves + 1, 0, 1)
        name = LINEAR_PREDICTOR if self.column is None else self.column.label
        return BinnedResiduals(name, tuple(bins), 1 + float(caught.sum()))


def keys_of(column: Expression, batch: Batch) -> Numbers:
    """Rows that lack it come first, and share the lowest bin, so that no sum is theirs alone."""
    return np.fmax(evaluate(column, batch), -np.inf)


def noise_sizes(looks: int, persons: float, is_count: bool) -> list[float]:
    """Each look is one more equation in every row, and enough of them give all outcomes away.

    So the later looks together tell no more about a person than the first does. Whole numbers are
    solved from fewer equations, so for them all later models together tell less than the first.
    """
    size = 1 + _PACE_FOR_COUNTS * (persons - 1) if is_count else persons
    return [size * (math.sqrt(looks - 1) if index else 1) for index in range(looks)]


def order_of(agreed: Agreed, settings: RowSettings) -> Expression | None:
    """By what the rows are sorted for the checks, in all of a run's models. None is by nothing."""
    if settings.order_by:
        return None if settings.order_by == "rows" else Name(settings.order_by)
    for x in settings.wanted.predictors:
        if not agreed.is_discrete(x):
            name, *others = columns_of(x)
            return x if others or settings.needs().get(name) == "text" else Name(name)
    return None


def looks_along_predictors(
    agreed: Agreed, design: Design, order: Expression | None, freedom: Numbers
) -> list[Look]:
    """`freedom` holds each coefficient's effective degrees of freedom."""
    own = [variable.expression for variable in design.parsed.variables]
    sorted_by = set(columns_of(order)) if order else set()
    spent: defaultdict[tuple[str, ...], float] = defaultdict(float)
    for block in design.blocks:
        spent[tuple(block.term.columns)] += freedom[block.span].sum()
    binned = (x for x in dict.fromkeys([*filter(None, [order]), *own]) if x in agreed.edges)
    looks = [Look(x, agreed.edges[x], spent[tuple(columns_of(x))]) for x in binned]
    looks.sort(key=lambda look: not (look.column and {*columns_of(look.column)} == sorted_by))
    return looks[:MOST_LOOKS]


def look_along_fit(n: int, mean: float, spread: float, shift: float) -> list[Look]:
    """The edges are those of a normal distribution, so nothing has to be opened to find them."""
    bins = min(MAX_BINS, n // (3 * FEWEST_ROWS))
    if bins < 4 or not spread:
        return []
    edges = shift + mean + spread * special.ndtri(np.arange(1, bins) / bins)
    return [Look(None, tuple(edges.tolist()), 1, shift)]
