"""A party's own checks of its predictions, observations, risks or outcomes."""

import numpy as np
import scipy

from hushfit.actors.errors import BadInput
from hushfit.protocols.disclosure.exposure import exposures
from hushfit.protocols.scoring.terms import LEAST_RISK, LEAST_SCALE, RIDGE
from hushfit.protocols.statistics.table import Column, Numbers, Text
from hushfit.tables.source import quoted

ANSWERS = {"0": 0, "1": 1, "no": 0, "yes": 1, "n": 0, "y": 1, "false": 0, "true": 1, "f": 0, "t": 1}
PLACEHOLDER = 1e9  # times the ordinary values. The score's own limit is 1e12 times the residuals


def outcomes(column: Column, subject: str) -> Numbers:
    """As 0 and 1."""
    if isinstance(column, Text):
        answers = [ANSWERS.get(level.strip().casefold(), -1) for level in column.levels]
        values = np.array([*answers, np.nan])[column.codes]
        wrong = [quoted(column.levels[code]) for code in column.codes[values == -1][:1]]
    else:
        values = column
        wrong = [f"{each:g}" for each in values[~np.isnan(values) & ~np.isin(values, (0, 1))][:1]]
    if wrong:
        raise BadInput(
            f"{subject} holds {wrong[0]}, and a binomial outcome is 0 or 1, no or yes, or FALSE or "
            "TRUE. Recode it, with 1 for the event"
        )
    return values


def check_risks(values: Numbers, subject: str) -> None:
    if len(wrong := values[(values < 0) | (values > 1)]):
        advice = "Turn log odds into risks" if wrong.min() < 0 else "Divide percentages by 100"
        raise BadInput(f"{subject} holds {wrong[0]:g}, and a risk is from 0 to 1. {advice}")


def check_not_binary(column: Column, subject: str) -> None:
    try:
        values = outcomes(column, subject)
    except BadInput:
        return
    if 0 in values and 1 in values:
        raise BadInput(
            f"{subject} is a yes-or-no outcome, on which the plain score misleads. To validate "
            'predicted risks, give --family binomial (in Python or a study, family="binomial")'
        )


def check_no_placeholder(values: Numbers, subject: str) -> None:
    """A hidden row sets the scale even if it has no partner, and would drown the residuals."""
    sizes = np.abs(values[values != 0])
    if len(sizes) and sizes.max() > PLACEHOLDER * np.quantile(sizes, 0.9, method="lower"):
        raise BadInput(
            f"{subject} holds a value of size {sizes.max():g}, over a billion times the usual "
            "ones. If it stands for a missing value, name it with --missing"
        )


def highest_leverage(risks: Numbers) -> float:
    """On the risks, their log odds and their ranks. Among fewer rows it only rises."""
    if not len(risks):
        return 0.0
    p = np.sort(risks).clip(LEAST_RISK, 1 - LEAST_RISK)
    ranks = (p.searchsorted(p) + p.searchsorted(p, "right")) / len(p) - 1
    forms = (scipy.special.logit(p), LEAST_SCALE), (p, LEAST_RISK)
    standardised = [(x - x.mean()) / max(x.std(), least) for x, least in forms]
    return float(exposures(np.array([np.ones(len(p)), *standardised, ranks]) / RIDGE**0.5).max())
