"""The look that every plot shares, and labels that stay whole."""

import textwrap
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hushfit.render.text import columns_wide
from hushfit.wording import plain

INK, MUTED, FAINT = "#1a2130", "#5d687b", "#e4e8ee"
BLUE, GREEN, RED = "#2f5bd3", "#14734a", "#c0263a"
SERIES = (BLUE, "#d9730d", "#0f9177", "#b5449b", "#5d687b", "#3aa5dc", "#a38a00", RED)
LONGEST_LABEL = 240  # characters. Past it, a label would leave no room for its plot

AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
"""For every label that may hold users' text, since matplotlib would typeset `$...$`."""


class Plot(Figure):
    def _repr_mimebundle_(self, **_: object) -> dict[str, object]:
        """A notebook shows a cell's value, and then every open figure. Once is enough."""
        from matplotlib import pyplot

        if "inline" in matplotlib.get_backend():
            pyplot.close(self)
        return {}


def new_plot(width: float, height: float) -> Figure:
    """Known to pyplot, so that `pyplot.show()` shows it."""
    from matplotlib import pyplot

    size = width, height
    return pyplot.figure(figsize=size, layout="constrained", facecolor="white", FigureClass=Plot)


def styled(axes: Axes) -> Axes:
    axes.set_facecolor("none")
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(MUTED)
    axes.tick_params(colors=MUTED, labelsize=8.5, length=3)
    axes.tick_params(axis="y", length=0)
    axes.locator_params(nbins=6, steps=[1, 2, 5, 10])
    axes.grid(axis="y", color=FAINT, linewidth=0.8)
    axes.set_axisbelow(True)
    return axes


def set_title(axes: Axes, title: str) -> None:
    axes.set_title(title, loc="left", color=INK, fontsize=10, fontweight="bold", **AS_TEXT)


def label(axes: Axes, x: str, y: str = "") -> None:
    axes.set_xlabel(x, color=INK, fontsize=9, **AS_TEXT)
    axes.set_ylabel(y, color=INK, fontsize=9, **AS_TEXT)


def wrapped(text: str, columns: int) -> str:
    """Users' text on as many lines as it needs."""
    if len(text := plain(text)) > LONGEST_LABEL:
        text = f"{text[: LONGEST_LABEL // 2]}…{text[-LONGEST_LABEL // 2 :]}"
    return textwrap.fill(text, max(columns * len(text) // max(columns_wide(text), 1), 1))
