"""All that a row split opens, in about the order in which it is opened."""

from hushfit.actors.release import Kind, Release

RELEASES: list[Release] = []


def _declare(name: str, words: str, kind: Kind, *after: Release) -> Release:
    RELEASES.append(Release(name, words, kind, after))
    return RELEASES[-1]


RULES = _declare("rules", "each site's rules", "setting")

# What the sites agree on before a fit.
SALT = _declare("salt", "a random salt", "setting")
PARTY_ROWS = _declare(
    "party-rows", "whether every site has enough rows, and each column's type", "verdict"
)
ROWS = _declare("rows", "the pooled numbers of rows used and dropped", "verdict", PARTY_ROWS)
KINDS = _declare("kinds", "which columns hold text, or just two values", "verdict")
LEVEL_ROWS = _declare("level-rows", "whether a level is too rare", "verdict")
LEVEL_BOUNDS = _declare("level-bounds", "a rough bound on each factor's levels", "verdict")
LEVELS = _declare("levels", "each factor's levels", "statistic", LEVEL_BOUNDS)
LEVEL_PAIRS = _declare(
    "level-pairs", "which levels occur at one site together", "statistic", LEVELS
)
MAGNITUDES = _declare("magnitudes", "each column's order of magnitude", "statistic")
MOMENTS = _declare("moments", "each column's mean and standard deviation", "statistic")
INTERVAL_ROWS = _declare("interval-rows", "whether two knots are too close", "verdict")
PERCENTILES = _declare("percentiles", "the percentiles behind knots and bins", "statistic")
QUANTILES = _declare("quantiles", "rounded quantiles of numeric columns", "statistic", PARTY_ROWS)
SPACING = _declare("spacing", "whether any rows lie between those", "statistic", QUANTILES)

# The fit and its checks.
LEVERAGE = _declare("leverage", "whether one row stands out", "verdict")
MATRIX = _declare("matrix", "the pooled products of each model's terms", "statistic")
STEP = _declare("step", "the steps towards each model's coefficients", "statistic", LEVERAGE)
CHECKS = _declare("checks", "the checks of the residuals", "statistic", LEVERAGE)
