"""What a model's residual checks amount to, taken together."""

from typing import NamedTuple

from hushfit.protocols.statistics.model import Model
from hushfit.protocols.statistics.residual_graph import LEVEL

OVERDISPERSED = 1.5


class Check(NamedTuple):
    name: str
    question: str
    value: float | None
    p_value: float | None = None
    fault: str = ""  # what the residuals do, if it fails


def checks(model: Model) -> list[Check]:
    d = model.diagnostics
    pattern = f"follow a pattern along {'the rows' if d.order_by in (None, 'rows') else d.order_by}"
    every = [
        Check(
            "Edges beyond a shuffle's, N − N′",
            "Are they free of pattern?",
            d.structure,
            d.structure_p_value,
            pattern,
        ),
        Check(
            "Breusch-Godfrey",
            "Are neighbours unrelated?",
            d.breusch_godfrey,
            d.breusch_godfrey_p_value,
            pattern,
        ),
        Check("Durbin-Watson", "About 2 if neighbours are unrelated", d.durbin_watson),
        *_drift(model),
        Check(
            "Breusch-Pagan",
            "Is their variance equal?",
            d.breusch_pagan,
            d.breusch_pagan_p_value,
            "have unequal variance",
        ),
        Check(
            "Jarque-Bera",
            "Are they normal?",
            d.jarque_bera,
            d.jarque_bera_p_value,
            "are not normal",
        ),
        Check(
            "Connectedness, C(G)",
            "Do they look like normal noise?",
            d.connectedness,
            d.p_value,
            f"score {d.verdict} the range of normal noise",
        ),
        Check("Dispersion", "About 1 if the family's variance is right", d.dispersion),
    ]
    return [check for check in every if check.value is not None]


def failed(model: Model) -> list[Check]:
    """By Holm's method, so that a right model fails any check at most `LEVEL` of the time."""
    tests = [(c.p_value, c) for c in checks(model) if c.p_value is not None]
    rejected = []
    for done, (p_value, check) in enumerate(sorted(tests)):
        if not p_value < LEVEL / (len(tests) - done):
            break
        rejected.append(check)
    return [check for _, check in tests if check in rejected]


def faults(model: Model) -> list[str]:
    """What the residuals do that they should not."""
    found = list(dict.fromkeys(check.fault for check in failed(model)))
    if len(found) > 1:  # the score only says that something is wrong, and the others say what
        found = [fault for fault in found if not fault.startswith("score")]
    if model.family == "poisson" and (model.diagnostics.dispersion or 0) > OVERDISPERSED:
        found.append("are overdispersed, so the standard errors are too small")
    return found


def finding(model: Model) -> str:
    """One sentence on what is wrong with a model."""
    if model.family == "gaussian" and model.deviance == 0:
        return "The fit is exact, so there are no residuals to check."
    if found := faults(model):
        *others, last = found
        return f"The residuals {', '.join(others) + ' and ' if others else ''}{last}."
    if all(check.p_value is None for check in checks(model)):
        return "There is nothing along which to check the residuals."
    return "The checks find nothing wrong with the residuals."


def _drift(model: Model) -> list[Check]:
    from scipy.special import chdtrc

    binned = model.diagnostics.binned_residuals
    if not binned or not (bins := [each for each in binned.bins if each.std_error > 0]):
        return []
    misfit = sum((each.mean_residual / each.std_error) ** 2 for each in bins)
    misfit /= max(model.diagnostics.dispersion or 1, 1)
    p_value, along = float(chdtrc(len(bins), misfit)), binned.column
    question = "Is their mean zero in every bin?"
    return [Check(f"Bins of {along}", question, misfit, p_value, f"follow a pattern along {along}")]
