"""All that a row split opens, in about the order in which it is opened."""

from hushfit.actors.release import Kind, Release

RELEASES: list[Release] = []


def _declare(name: str, words: str, kind: Kind, *after: Release) -> Release:
    RELEASES.append(Release(name, words, kind, after))
    return RELEASES[-1]


RULES = _declare("rules", "each site's rules", "setting")
COLUMNS = _declare("columns", "each site's column names, if a formula has a dot", "setting")
RUN = _declare("run", "whether the data are those of an earlier run", "verdict")
ENDS = _declare("ends", "whether too many numbers have been tried on a column", "verdict")
AIM = _declare("aim", "whether a condition or a term turns on one row", "verdict")
TERMS = _declare("terms", "whether a refused model is too large for the whole tables", "verdict")
STOPS = _declare(
    "stops", "whether some site holds an impossible value, and which columns are dates", "verdict"
)

# What the sites agree on before a fit.
SALT = _declare("salt", "a random salt", "setting")
PARTY_ROWS = _declare(
    "party-rows", "whether every site has enough rows, and each column's type", "verdict"
)
ROWS = _declare("rows", "the pooled numbers of rows used and dropped", "verdict", PARTY_ROWS)
LEVEL_ROWS = _declare("level-rows", "whether a level is too rare", "verdict")
LEVEL_BOUNDS = _declare("level-bounds", "a rough bound on each factor's levels", "verdict")
LEVELS = _declare(
    "levels",
    "each factor's levels, and which of its own no other site holds",
    "statistic",
    LEVEL_BOUNDS,
)
LEVEL_PAIRS = _declare(
    "level-pairs", "which levels occur at one site together", "statistic", LEVELS
)
INTERVAL_ROWS = _declare("interval-rows", "whether two knots are too close", "verdict")
QUANTILES = _declare("quantiles", "rounded quantiles of numeric columns", "statistic", PARTY_ROWS)
SPACING = _declare("spacing", "whether any rows lie between those", "statistic", QUANTILES)

# Each model's basis, and how much noise its results need.
FAR_ROWS = _declare("far-rows", "whether one row makes up the squares of a term", "verdict")
CLUSTERS = _declare("clusters", "whether a level has too few clusters", "verdict")
CASES = _declare("cases", "whether a level with its own slopes has too few cases", "verdict")
CROSSINGS = _declare("crossings", "which factors have a small level, beside such slopes", "verdict")
CELLS = _declare("cells", "which cells of an interaction are empty", "verdict")
DOMINANCE = _declare("dominance", "whether one row dominates a term or a response", "verdict")
LONE_ROWS = _declare("lone-rows", "whether a row stands alone within its site", "verdict")
MATRIX = _declare("matrix", "blurred products of each model's terms", "statistic", DOMINANCE)
LEVERAGE = _declare("leverage", "whether one row has too much leverage", "verdict")
REDUNDANT = _declare(
    "redundant", "if so, which terms are collinear within every site", "verdict", LEVERAGE
)
EARLIER = _declare("earlier", "which earlier models had the same people", "verdict")
EXPOSURE = _declare("exposure", "whether the results together expose a row", "verdict", EARLIER)
COVER = _declare(
    "cover", "blurred products between models' terms and responses", "statistic", EXPOSURE
)
NOISE = _declare("noise", "the size of the noise", "verdict", EXPOSURE)

# The fit and its checks, all with noise.
MEANS = _declare("means", "the means of the terms and the response", "statistic", EXPOSURE)
INFORMATION = _declare("information", "blurred information matrices", "statistic", EXPOSURE)
STEP = _declare("step", "the steps to the coefficients", "statistic", EXPOSURE)
DEVIANCE = _declare("deviance", "the deviances and the number of clusters", "statistic", STEP)
HEAVY = _declare("heavy-rows", "whether a row makes up much of a robust variance", "verdict", STEP)
ERRORS = _declare("errors", "the standard errors", "statistic", STEP)
CHECKS = _declare("checks", "the checks of the residuals", "statistic", STEP)
