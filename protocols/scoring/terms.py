"""What the parties of a score bring, agree on, open and end with."""

from typing import TYPE_CHECKING, NamedTuple

from hushfit.actors.release import Release
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.linkage.link import Link
from hushfit.protocols.statistics.table import Numbers

if TYPE_CHECKING:
    from hushfit.protocols.paillier.residual import Options

MOST_GROUPS = 10
EVENTS_A_GROUP = 10
LEVEL_ROWS_IN_EVENTS = 4  # the figures hold about 25 bits, which must be far from naming the events
HIGHEST_AUC = 0.99
LEAST_RISK = 1e-7
LEAST_SCALE = 1e-4  # of log odds
LEAST_VARIANCE = 2.0**-10  # of the log odds of the rows used, where that of all of Alice's is 1
RIDGE = 2.0**-14  # what the rounding of the figures hides, in each standardised column
MOST_CONCENTRATION = 1000  # the ratio of a direction's squares in the heavy rows to the others'
COVERS = 3 + MOST_GROUPS  # for three sums and the groups' risks
NOISES = 5 + COVERS + MOST_GROUPS  # also for the edges, four sums, and the groups' events

SPREAD = Release("spread", "whether the predictions vary far more than the observations", "verdict")
EDGES = Release("edges", "the number of edges", "statistic")
SAFE = Release("safe", "whether events are too few, or the risks single people out", "verdict")
COVER = Release("cover", "how much noise hides which risks are used", "verdict")
OUTLIER = Release("outlier", "whether the score would show that a row is used", "verdict")
EVENTS = Release("events", "the number of events", "statistic", (SAFE,))
RANGE = Release("range", "after earlier scores, the rough range of the risks", "statistic", (SAFE,))
SETTLED = Release("settled", "how many steps the calibration took", "verdict", (SAFE,))
FIGURES = Release("figures", "the AUC, Brier score and calibration", "statistic", (SAFE,))
GROUPS = Release("groups", "the mean risk and rough event rate of each group", "statistic", (SAFE,))

RELEASES = {
    "gaussian": (SPREAD, EDGES),
    "binomial": (SAFE, EVENTS, RANGE, SETTLED, FIGURES, GROUPS, EDGES),
}


def brier_point(n: int) -> int:
    """The Brier score is rounded to so many bits, which is about a person's part in it."""
    return max(10, n.bit_length() - 2)


def fewest_rows(rules: Rules) -> int:
    """That a sum of outcomes may rest on."""
    return max(1, LEVEL_ROWS_IN_EVENTS * rules.level_rows)


def heavy_leverage(n: int, rules: Rules) -> float:
    """Above that of a row among the fewest allowed, and at least twice the mean."""
    return max(1 / (fewest_rows(rules) - 0.5), 8 / n)


SLOPE = 0.68
"""Edges a row that go as the scaled residuals shrink, for each share of their size."""
OWN_EDGES, EDGES_A_GAP = 2, 1.3
"""That one row takes with it; and the standard deviation of that, for a row picked at random."""
VARIANCE_A_ROW = 1.2
"""What faint predictions add to the count's, for each share of the observations' spread."""


class Side(NamedTuple):
    """Alice holds the predictions, and Bob the observations."""

    link: Link
    values: Numbers  # for each row of the table
    keys: Numbers | None  # likewise, at the party that orders the rows
    noise: Numbers  # NOISES standard normal values
    uniforms: Numbers | None = None  # for each row, at the holder of risks

    @property
    def covers(self) -> Numbers:
        """For the expected events, the Brier score, the calibration, and each group's risk."""
        return self.noise[5 : 5 + COVERS].clip(-8, 8)


class Terms(NamedTuple):
    family: str = "gaussian"
    orderer: int | None = None
    rules: Rules = Rules()
    persons: float = 0.0  # each party's noise, as a multiple of what one person can change
    paillier: "Options | None" = None
    cover: float = 0.0  # Bob's noise in sums of risks, in events


class Calibration(NamedTuple):
    """The logistic regression of the outcome on the log odds, and its distance from 0 and 1."""

    intercept: float
    slope: float
    chi_squared: float


class Risks(NamedTuple):
    events: int
    expected: float
    auc: float
    brier: float
    calibration: Calibration | None  # if the risks vary enough
    group_risks: tuple[float, ...]
    group_rates: tuple[float, ...]


class Found(NamedTuple):
    edges: int
    noise: float  # in any figure, in its standard errors
    risks: Risks | None = None
