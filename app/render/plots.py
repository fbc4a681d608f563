"""Figures drawn with matplotlib, for a page or as a sheet. A plot grows to fit its labels."""

import base64
import io
import math
import warnings
from collections.abc import Sequence

import matplotlib.figure
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from hushfit.render.style import (
    AS_TEXT,
    BLUE,
    GREEN,
    MUTED,
    RED,
    SERIES,
    label,
    new_plot,
    set_title,
    styled,
    wrapped,
)
from hushfit.render.text import columns_wide
from hushfit.results.figures import Figure, Gauge, Intervals, Lines, Points

WIDTH, HEIGHT, LINE = 3.7, 2.75, 0.15  # inches, of a plot and of a line of text
ACROSS, UPRIGHT, BESIDE, IN_KEY = 40, 30, 22, 44  # columns of text that fit in each place
MOST_NAMED_LEVELS = 60
FONTS = "system-ui, 'Segoe UI', Roboto, 'Liberation Sans', sans-serif"


def sheet(figures: Sequence[Figure]) -> matplotlib.figure.Figure:
    columns = 2 if len(figures) == 4 else min(len(figures), 3)
    titles = [wrapped(figure.title, ACROSS - 6) for figure in figures]
    needs = [_height(f) + LINE * (1 + _lines(t)) for f, t in zip(figures, titles, strict=True)]
    heights = [max(needs[start : start + columns]) for start in range(0, len(needs), columns)]
    canvas = new_plot(max(columns, 1.7) * WIDTH, sum(heights))
    cells = canvas.subfigures(len(heights), columns, squeeze=False, height_ratios=heights)
    for figure, title, cell in zip(figures, titles, cells.flat, strict=False):
        set_title(_draw(figure, cell), title)
    return canvas


def image(figure: Figure) -> str:
    """A `data:` address of an SVG. The browser sets its text, so any script has its glyphs."""
    svg, settings = io.StringIO(), {"svg.fonttype": "none", "svg.hashsalt": "hushfit"}
    with matplotlib.style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        canvas = matplotlib.figure.Figure((WIDTH, _height(figure)), layout="constrained")
        _draw(figure, canvas)
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        canvas.savefig(svg, format="svg", transparent=True, metadata=metadata)
    text = svg.getvalue().replace(
        "</svg>", f"<style>text{{font-family:{FONTS}!important}}</style></svg>"
    )
    return f"data:image/svg+xml;base64,{base64.b64encode(text.encode()).decode()}"


def _draw(figure: Figure, canvas: matplotlib.figure.FigureBase) -> Axes:
    axes, content = styled(canvas.add_subplot()), figure.content
    match content:
        case Lines():
            _draw_lines(content, axes)
        case Intervals():
            _draw_intervals(content, axes)
        case Points():
            _draw_points(content, axes)
        case Gauge():
            _draw_gauge(content, axes)
    label(axes, *_axis_labels(figure))
    if isinstance(content, Intervals):  # the label may need the room under the levels' names
        axes.xaxis.label.set(x=1, horizontalalignment="right")
    if isinstance(content, Lines | Intervals) and content.by:
        _draw_key(content, canvas)
    return axes


def _height(figure: Figure) -> float:
    content, (x_label, y_label) = figure.content, _axis_labels(figure)
    height = HEIGHT + LINE * max(_lines(y_label) - 3, 0)
    if isinstance(content, Intervals):
        names = _distinct(content.levels, BESIDE)[:: _naming_step(content)]
        each = max(*map(_lines, names), len(content.series) / 2) + 0.35
        height = max(0.7 + LINE * each * len(names), HEIGHT * 0.6)
    if isinstance(content, Lines | Intervals) and content.by:
        title, names, columns = _key(content)
        height += LINE * (_lines(title) + math.ceil(sum(map(_lines, names)) / columns))
    return height + LINE * (_lines(x_label) - 1)


def _lines(text: str) -> int:
    return text.count("\n") + 1


def _axis_labels(figure: Figure) -> tuple[str, str]:
    return wrapped(figure.x_label, ACROSS), wrapped(figure.y_label, UPRIGHT)


def _distinct(names: Sequence[str], columns: int) -> list[str]:
    """Names that look alike, as endless ones may once they are shortened, are numbered."""
    shown = [wrapped(name, columns) for name in names]
    if len(set(shown)) == len(shown):
        return shown
    return [f"{name} ({place})" for place, name in enumerate(shown, 1)]


def _naming_step(intervals: Intervals) -> int:
    return math.ceil(len(intervals.levels) / MOST_NAMED_LEVELS)


def _key(content: Lines | Intervals) -> tuple[str, list[str], int]:
    """A legend's title, its names, and how many columns of them fit."""
    names = _distinct(list(content.series), IN_KEY)
    columns = max(IN_KEY // (max(map(columns_wide, names)) + 6), 1)
    return wrapped(content.by, IN_KEY), names, min(columns, len(names))


def _draw_key(content: Lines | Intervals, canvas: matplotlib.figure.FigureBase) -> None:
    title, names, columns = _key(content)
    legend = canvas.legend(
        [Line2D([], [], color=colour, linewidth=2) for colour in SERIES[: len(names)]],
        ["level"] * len(names),  # named below, since a legend skips names that start with _
        title=title,
        loc="outside lower left",
        ncols=columns,
        alignment="left",
        fontsize=8,
        title_fontsize=8,
        handlelength=1,
        handletextpad=0.5,
        labelspacing=0.3,
        frameon=False,
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, color=MUTED, **AS_TEXT)
    legend.get_title().set(color=MUTED, **AS_TEXT)


def _draw_lines(lines: Lines, axes: Axes) -> None:
    for band, colour in zip(lines.series.values(), SERIES, strict=False):
        axes.fill_between(lines.x, band.low, band.high, color=colour, alpha=0.16, linewidth=0)
        axes.plot(lines.x, band.middle, color=colour, linewidth=1.8)
    ticks = [tick for tick in lines.ticks if lines.x[0] <= tick <= lines.x[-1]]
    axes.vlines(ticks, 0, 0.035, transform=axes.get_xaxis_transform(), color=BLUE, linewidth=1)
    axes.margins(x=0.02)


def _draw_intervals(intervals: Intervals, axes: Axes) -> None:
    names, bands = _distinct(intervals.levels, BESIDE), list(intervals.series.values())
    step = _naming_step(intervals)
    order = np.argsort(-bands[0].middle) if step > 1 else np.arange(len(names))
    size = 2 if step > 1 else 4.5
    for index, (band, colour) in enumerate(zip(bands, SERIES, strict=False)):
        rows = np.arange(len(names)) + 0.6 * ((index + 0.5) / len(bands) - 0.5)
        axes.hlines(rows, band.low[order], band.high[order], colour, alpha=0.5, lw=size / 2)
        axes.plot(band.middle[order], rows, "o", color=colour, markersize=size)
    axes.set_yticks(range(0, len(names), step), [names[i] for i in order[::step]], **AS_TEXT)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.locator_params(axis="x", nbins=4)
    axes.axvline(0, color=MUTED, linewidth=0.8, zorder=1)
    if step > 1:
        axes.set_title(f"By size, with one level in {step} named", color=MUTED, fontsize=8)


def _draw_points(points: Points, axes: Axes) -> None:
    x, y, expected = points
    axes.fill_between(x, expected.low, expected.high, color=MUTED, alpha=0.14, linewidth=0)
    axes.plot(x, expected.middle, color=MUTED, linewidth=0.8)
    axes.plot(x, y, color=BLUE, alpha=0.35, linewidth=1)
    outside = (y < expected.low) | (y > expected.high)
    axes.plot(x[~outside], y[~outside], "o", color=BLUE, markersize=4.5)
    axes.plot(x[outside], y[outside], "D", color=RED, markersize=4.5)


def _draw_gauge(gauge: Gauge, axes: Axes) -> None:
    z = np.linspace(max(-4, -gauge.mean / gauge.deviation), 4, 101)
    axes.fill_between(gauge.accepted, 0, 1.03, color=MUTED, alpha=0.12, linewidth=0)
    axes.plot(gauge.mean + gauge.deviation * z, np.exp(-z * z / 2), color=MUTED, linewidth=1.2)
    (low, high), (_, own) = gauge.accepted, gauge.value
    marks = [(*gauge.value, 1.3, GREEN if low <= own <= high else RED, "-")]
    if gauge.control:
        marks.append((*gauge.control, 1.13, MUTED, ":"))
    for _, value, height, colour, dashes in marks:
        axes.plot([value] * 2, [0, height], "o", ls=dashes, color=colour, markevery=[1], ms=5)
    left, right = axes.get_xlim()
    for name, value, height, colour, _ in marks:
        place = (value - left) / (right - left)
        # Away from the statistic's own line, unless that leaves no room.
        side = 1 if place < 0.38 or (place < 0.62 and value >= own) else -1
        axes.annotate(
            f"{name}: {value:.3f}",
            (value, height),
            xytext=(6 * side, 0),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            va="center",
            color=colour,
            fontsize=8.5,
            bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 1},
        )
    axes.set(ylim=(0, 1.4), yticks=[])
