"""All that a column split opens, in about the order in which it is opened."""

from hushfit.actors.release import Kind, Release
from hushfit.protocols.columns.strata import STRATA
from hushfit.protocols.linkage.link import link_releases
from hushfit.protocols.shares import Shared

_OWN: list[Release] = []


def _declare(name: str, words: str, kind: Kind, *after: Release) -> Release:
    _OWN.append(Release(name, words, kind, after))
    return _OWN[-1]


RULES = _declare("rules", "each party's rules", "setting")
HOLDERS = _declare("holders", "who holds which column", "setting")

# The rules.
REPEATED = _declare("repeated", "whether this run repeats an earlier one", "verdict")
STOPS = _declare("stops", "whether too many earlier runs were refused", "verdict")
OWN_TABLE = _declare("own-table", "whether each table suits the models", "verdict")
WIDTHS = _declare(
    "widths", "about how many levels, earlier models and columns each party has", "verdict"
)
LEVEL_ROWS = _declare("level-rows", "whether a level or a knot interval is too rare", "verdict")
EMPTY = _declare(
    "empty-levels", "which of its own levels and outliers have no row in the fit", "verdict"
)
_OWN.append(STRATA)
HISTOGRAMS = _declare(
    "histograms",
    "noisy counts of the used rows in bins of its own predictors, and how many need finer bins",
    "statistic",
    LEVEL_ROWS,
)
ENCODINGS = _declare(
    "encodings",
    "each predictor's levels or rough range, knots, empty cells, and each polynomial's units",
    "statistic",
    LEVEL_ROWS,
)
COLLINEAR = _declare("collinear", "whether a term is collinear with others", "verdict")
LEVERAGE = _declare("leverage", "whether one row stands out", "verdict")
DOMINANCE = _declare("dominance", "whether one row holds most of a response", "verdict")
EXPOSURE = _declare(
    "exposure",
    "how much noise the results need, beside earlier ones and to hide which rows are used",
    "verdict",
)
EQUATIONS = _declare("equations", "whether a level has too few rows for the columns", "verdict")
_RULES = LEVEL_ROWS, COLLINEAR, LEVERAGE

# The fit and its checks.
MAGNITUDES = _declare("magnitudes", "each column's order of magnitude", "statistic", LEVEL_ROWS)
PROGRESS = _declare("progress", "how many steps each fit took, and of what kind", "verdict")
SMOOTHNESS = _declare(
    "smoothness",
    "each smooth's degrees of freedom, and whether it needs more",
    "statistic",
    *_RULES,
)
EXPLAINED = _declare("explained", "whether a fit is nearly exact", "verdict")
ROUGH_FIT = _declare(
    "rough-fit",
    "its own coefficients to a standard error, the rough deviance and the mean linear predictor",
    "statistic",
    EXPLAINED,
    *_RULES,
)
DEVIANCES = _declare("deviances", "the residual and null deviances", "statistic", EXPLAINED)
COEFFICIENTS = _declare("coefficients", "the coefficients", "statistic", EXPLAINED, *_RULES)
COVARIANCES = _declare("covariances", "their covariances within each term", "statistic", *_RULES)
CHECKS = _declare("checks", "the checks of the residuals", "statistic", EXPLAINED)
BINS = _declare(
    "bins",
    "the mean residual in bins of the ordering column (its holder alone)",
    "statistic",
    EXPLAINED,
    EQUATIONS,
)


def releases(by_id: bool, hide: bool) -> list[Release]:
    return [*_OWN[:2], *link_releases(by_id, hide), *_OWN[2:]]


EVERY = list(dict.fromkeys(r for i in (True, False) for h in (True, False) for r in releases(i, h)))


async def holds(flag: Shared, verdict: Release) -> bool:
    return bool((await flag.open(verdict)).any())
