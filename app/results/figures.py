"""The kinds of figure, as numbers and labels."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hushfit.protocols.statistics.table import Numbers


class Band(NamedTuple):
    middle: Numbers
    low: Numbers
    high: Numbers


class Lines(NamedTuple):
    x: Numbers
    series: Mapping[str, Band]
    by: str = ""  # what the series' names are values of, if there are several
    ticks: Sequence[float] = ()


class Intervals(NamedTuple):
    """A point and its interval for each level."""

    levels: Sequence[str]
    series: Mapping[str, Band]
    by: str = ""


class Points(NamedTuple):
    """Observed values, and the band in which they are expected."""

    x: Numbers
    y: Numbers
    expected: Band


class Gauge(NamedTuple):
    """A statistic against the normal distribution that it should come from."""

    mean: float
    deviation: float
    accepted: tuple[float, float]
    value: tuple[str, float]
    control: tuple[str, float] | None = None


class Figure(NamedTuple):
    title: str
    caption: str
    content: Lines | Intervals | Points | Gauge
    x_label: str
    y_label: str = ""
