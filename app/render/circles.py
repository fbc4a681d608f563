"""`hushfit.plot_residual_graph`: the picture behind the score, for residuals held in the clear."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from numpy.typing import ArrayLike

from hushfit.actors.errors import BadInput
from hushfit.protocols.statistics.residual_graph import drawn_edges, standardise
from hushfit.protocols.statistics.table import Numbers
from hushfit.render.style import BLUE, INK, MUTED, RED, label, new_plot, set_title, styled

MOST_ROWS = 1000
STRIP_ROWS = 80
WIDTH = 11  # inches


def plot_residual_graph(residuals: ArrayLike, *, order_by: ArrayLike | None = None) -> Figure:
    """Plot each standardised residual z in a circle of radius |z|, and join those that overlap.

    This is the graph of Wallrabenstein and Clifton (2011). It shows every residual, so it is for
    data that you hold yourself. Rows are sorted by `order_by`, and dropped if a value is missing.

    >>> hushfit.plot_residual_graph(observed - predicted, order_by=predicted)
    """
    ordered = _ordered(residuals, order_by)
    z, n = standardise(ordered), len(ordered)
    edges = np.array(drawn_edges(ordered), dtype=np.intp).reshape(-1, 2)

    # Circles stay round only if both axes have one scale, so a long table wraps like text.
    length = math.ceil(n / math.ceil(n / STRIP_ROWS))
    rows, starts = np.arange(1, n + 1), range(0, n, length)
    margin = 0.5 + 2 * (n == length)
    seen = [(rows + abs(z) > s - margin) & (rows - abs(z) < s + length + margin) for s in starts]
    spans = [(min(2 * z[near].min(), -2) - 0.5, max(2 * z[near].max(), 2) + 0.5) for near in seen]
    heights = [high - low for low, high in spans]
    unit = min(WIDTH / (length + 2 * margin), 5 / max(heights))
    figure = new_plot(
        max(unit * (length + 2 * margin), 5) + 0.7, unit * sum(heights) + 0.35 * len(starts) + 0.6
    )
    strips = figure.subplots(len(starts), squeeze=False, height_ratios=heights)[:, 0]
    for axes, start, near, span in zip(strips, starts, seen, spans, strict=True):
        points = np.column_stack([rows, z])
        _draw(styled(axes), points[near], points[edges[near[edges].any(axis=1)]])
        axes.set(xlim=(start + 1 - margin, start + length + margin), ylim=span, aspect="equal")
        label(axes, "row" * (axes is strips[-1]), "z")
    set_title(strips[0], f"Edges: {len(edges):,} in {n:,} rows, so C(G) = {len(edges) / n:.3f}")
    return figure


def _draw(axes: Axes, points: Numbers, edges: Numbers) -> None:
    circles = [Circle((row, z), abs(z)) for row, z in points]
    axes.add_collection(
        PatchCollection(circles, facecolor=(BLUE, 0.07), edgecolor=(BLUE, 0.5), linewidth=0.7)
    )
    axes.add_collection(LineCollection(list(edges), color=RED, linewidth=1.1))
    axes.plot(*points.T, "o", color=INK, markersize=2.2)
    axes.axhline(0, color=MUTED, linewidth=0.8)
    axes.grid(visible=False)
    axes.locator_params(axis="x", nbins=10, integer=True)


def _ordered(residuals: ArrayLike, order_by: ArrayLike | None) -> Numbers:
    values = _column("residuals", residuals)
    keys = np.zeros(len(values)) if order_by is None else _column("order_by", order_by)
    if len(keys) != len(values):
        raise BadInput(
            f"there are {len(values):,} residuals, but order_by has {len(keys):,} values"
        )
    complete = ~np.isnan(values) & ~np.isnan(keys)
    if not 2 <= complete.sum() <= MOST_ROWS:
        raise BadInput(
            f"the plot takes from 2 to {MOST_ROWS:,} residuals, and there are {complete.sum():,}. "
            "Of a longer table, plot a slice"
        )
    return values[complete][np.argsort(keys[complete], kind="stable")]


def _column(name: str, values: ArrayLike) -> Numbers:
    try:
        column = np.atleast_1d(np.asarray(values, np.float64).squeeze())
    except (TypeError, ValueError):
        raise BadInput(f"{name} must be numbers") from None
    if column.ndim != 1 or np.isinf(column).any():
        raise BadInput(f"{name} must be one column of numbers, none of them infinite")
    return column
