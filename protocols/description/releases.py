"""All that a Table 1 opens, in about the order in which it is opened."""

from hushfit.actors.release import Release
from hushfit.protocols.rows import releases as rows

COMMON_LEVELS = Release("common-levels", "which levels are common enough to name", "verdict")
GAPS = Release("gaps", "which columns have any missing value", "verdict")
SHIELDS = Release("shields", "roughly, the noise for rows that stand out", "verdict")
SMALL_COUNTS = Release("small-counts", "which counts are small", "verdict")
COUNTS = Release("counts", "the other counts", "statistic", (SMALL_COUNTS,))
MOMENTS = Release("moments", "the means and standard deviations", "statistic", (rows.DOMINANCE,))

RELEASES = [
    rows.RULES,
    rows.RUN,
    rows.ENDS,
    rows.AIM,
    rows.STOPS,
    rows.SALT,
    rows.PARTY_ROWS,
    rows.LEVEL_BOUNDS,
    COMMON_LEVELS,
    rows.LEVELS,
    rows.LEVEL_PAIRS,
    GAPS,
    SHIELDS,
    SMALL_COUNTS,
    COUNTS,
    rows.QUANTILES,
    rows.DOMINANCE,
    MOMENTS,
]
