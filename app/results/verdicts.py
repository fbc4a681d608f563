"""What a model's residual checks amount to, taken together."""

from typing import NamedTuple

from scipy.special import chdtrc

from hushfit.protocols.statistics import empty_cells
from hushfit.protocols.statistics.diagnostics import BinnedResiduals, Drift, Trend
from hushfit.protocols.statistics.encodings import Numeric
from hushfit.protocols.statistics.model import Model
from hushfit.protocols.statistics.residual_graph import LEVEL
from hushfit.wording import listing

OVERDISPERSED = 1.5  # less can be chance with rare events, whatever χ² says
VAGUE = "do not look like normal noise"
USE_ROBUST = "For standard errors that allow for unequal variance, use --errors robust."
UNFOLD = " If the weights count rows, first unfold the table for a quasi family or robust errors."
REPEATS = (
    "The standard errors take each weight for a number of identical rows. Other weights, such as "
    "a survey's, need --errors robust, or the errors may be far too small."
)
UNCHECKED = " The dispersion was not checked."
WIDER_FAMILIES = {
    "poisson": "--family quasipoisson, --family nb in a row split, or ",
    "binomial": "--family quasibinomial or ",
}


class Check(NamedTuple):
    name: str
    question: str
    value: float | None
    p_value: float | None = None
    fault: str = ""  # what the residuals do, if it fails
    remedy: str = ""
    along: str = ""  # where it looks for a pattern


def checks(model: Model) -> list[Check]:
    d = model.diagnostics
    order = "the rows" if d.order_by in (None, "rows") else str(d.order_by)
    bins = filter(None, [d.binned_residuals, *d.other_bins])
    every = [
        Check(
            "Edges beyond a shuffle's, N − N′",
            "Are they free of pattern?",
            d.structure,
            d.structure_p_value,
            along=order,
        ),
        Check(
            "Breusch-Godfrey",
            "Are neighbours unrelated?",
            d.breusch_godfrey,
            d.breusch_godfrey_p_value,
            along=order,
        ),
        Check("Durbin-Watson", "About 2 if neighbours are unrelated", d.durbin_watson),
        *(bins_check(each) for each in bins if each.p_value is not None),
        *map(_trend_check, d.trends),
        *map(_hazards_check, d.proportional_hazards),
        Check(
            "Breusch-Pagan",
            "Is their variance equal?",
            d.breusch_pagan,
            d.breusch_pagan_p_value,
            "have unequal variance",
            USE_ROBUST if model.errors == "model" else "",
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
            VAGUE,
        ),
        _dispersion_check(model),
    ]
    return [check for check in every if check.value is not None]


def failed(model: Model) -> list[Check]:
    """By Holm's method, so that a right model fails any check at most `LEVEL` of the time."""
    tests = [(c.p_value, c) for c in checks(model) if c.p_value is not None]
    rejected = []
    for done, (p_value, check) in enumerate(sorted(tests, key=lambda test: test[0])):
        if not p_value < LEVEL / (len(tests) - done):
            break
        rejected.append(check)
    return [check for _, check in tests if check in rejected]


def faults(model: Model) -> list[str]:
    """What the residuals do that they should not."""
    bad = failed(model)
    found = list(dict.fromkeys(check.fault for check in bad if check.fault))
    if along := list(dict.fromkeys(check.along for check in bad if check.along)):
        found.insert(0, f"follow a pattern along {listing(along)}")
    # The score only says that something is wrong, where the others say what.
    return [fault for fault in found if fault != VAGUE] or found


def remedies(model: Model) -> list[str]:
    bad = failed(model)
    lines = {
        block.label
        for block in model.design.blocks
        if len(block.parts) == 1 and isinstance(block.parts[0].encoding, Numeric)
    }
    bent = dict.fromkeys(f"s({check.along})" for check in bad if check.along in lines)
    curves = [f"Try {listing(list(bent))} in place of a straight line."] if bent else []
    return [*curves, *dict.fromkeys(check.remedy for check in bad if check.remedy)]


def warnings(model: Model) -> list[str]:
    """Overdispersion makes every p-value wrong, so it is more than a finding."""
    dispersion = _dispersion_check(model)
    own = [*model.warnings, *empty_cells.warnings(model.design)]
    if model.repeats_rows and model.errors == "model":
        own.append(REPEATS + UNCHECKED * _lacks_dispersion(model))
    if dispersion not in failed(model):
        return own
    overdispersed = (
        f"The response is overdispersed: it varies {dispersion.value:.1f} times as much as its "
        f"family allows, so the standard errors are too small. {dispersion.remedy}"
    )
    return [*own, overdispersed]


def finding(model: Model) -> str:
    """What is wrong with a model, and what went unchecked."""
    return _of_residuals(model) + UNCHECKED * _lacks_dispersion(model)


def _lacks_dispersion(model: Model) -> bool:
    is_missing = model.diagnostics.dispersion is None and not model.likelihood.compares_rows
    return model.repeats_rows and is_missing


def _of_residuals(model: Model) -> str:
    if model.likelihood.is_least_squares and model.deviance == 0:
        return "The fit is exact, so there are no residuals to check."
    if found := faults(model):
        *others, last = found
        joint = ", and " if " and " in "".join(others) else " and "
        return f"The residuals {', '.join(others) + joint if others else ''}{last}."
    if all(check.p_value is None for check in checks(model)):
        return "There is nothing along which to check the residuals."
    return "The checks find nothing wrong with the residuals."


def bins_check(binned: BinnedResiduals) -> Check:
    return Check(
        f"Bins of {binned.column}",
        "Is their mean zero in every bin?",
        binned.statistic,
        binned.p_value,
        along=binned.column,
    )


def _trend_check(trend: Trend) -> Check:
    return Check(
        f"Trend along {trend.column}",
        "Is their mean zero all along it?",
        trend.statistic,
        trend.p_value,
        along=trend.column,
    )


def _hazards_check(drift: Drift) -> Check:
    return Check(
        f"Proportional hazards, {drift.term}",
        "Is the ratio constant in time?",
        drift.statistic,
        drift.p_value,
        "show a hazard ratio that changes with time",
        "Read such a ratio as an average over time, or put its term in strata().",
    )


def _dispersion_check(model: Model) -> Check:
    dispersion, likelihood = model.diagnostics.dispersion, model.likelihood
    if likelihood.estimates_scale:
        return Check("Dispersion", "The standard errors allow for it", dispersion)
    if likelihood.takes_classes and not model.saturated_log_likelihood:
        dispersion = None  # a 0/1 response has no variance but its mean's
    check = Check("Dispersion", "About 1 if the family's variance is right", dispersion)
    if dispersion is None or dispersion <= OVERDISPERSED or model.errors != "model":
        return check
    remedy = f"To allow for it, use {WIDER_FAMILIES.get(model.family, '')}--errors robust."
    if model.repeats_rows:
        remedy += UNFOLD
    return check._replace(
        p_value=float(chdtrc(model.residual_df, dispersion * model.residual_df)),
        fault="are overdispersed",
        remedy=remedy,
    )
