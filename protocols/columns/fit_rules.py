"""The rules that a model must pass once it is fitted, before any of its figures is opened."""

import numpy as np

from hushfit.actors.errors import Refusal
from hushfit.protocols.columns.estimate import FLAT, Estimate
from hushfit.protocols.columns.generalised import Generalised
from hushfit.protocols.columns.least_squares import LeastSquares, is_mostly_exact
from hushfit.protocols.columns.levels import Cells
from hushfit.protocols.columns.model_rules import POINT, dominates
from hushfit.protocols.columns.own_residuals import OwnResiduals
from hushfit.protocols.columns.releases import DOMINANCE, EXPLAINED, holds
from hushfit.protocols.columns.response import Response
from hushfit.protocols.disclosure.exposure import precision
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.shares import Shared, reciprocal, stack

NEAR_RESIDUAL = 0.1
"""Of the variance that the rule `explained` must leave: most squared residuals may not be under."""
LEVELS_COVER, COMMON = 4 / 3, 1 / 6
"""A level hides an outlier as a continuous column of so many times its rows does. One with over
this share of the rows does no better."""
SHARE_POINT = 20


def pulls_a_level(response: str) -> Refusal:
    return Refusal(
        f"refused by the rule dominance: one of the residuals of {response} lies so far out that "
        "the coefficients would show that person's level or value at the other party. Check for a "
        "mistyped value, take logarithms, or merge the rarest levels."
    )


async def check_explained(
    fitted: LeastSquares | Generalised,
    shown: Estimate,
    response: Response,
    rules: Rules,
    is_joint: bool,
) -> None:
    """Raises a Refusal if the response is constant, or explained too well in all or most rows.

    That matters only if the model `is_joint`, with predictors of the other party's.
    """
    limit = rules.explained if is_joint else 1
    label, slots = response.formula.response.label, fitted.model.columns.slots
    null, deviance = shown.null_deviance, shown.deviance
    flags = await (stack([null - FLAT, deviance + FLAT - await null.times(1 - limit)]) < 0)
    plain = fitted.found.normal if isinstance(fitted, LeastSquares) else fitted.scores
    if limit < 1 and not response.likelihood.counts:
        share = NEAR_RESIDUAL * (1 - limit)
        if await is_mostly_exact(slots, plain, fitted.estimate.null_deviance, share):
            raise rules.refusal("explained", f"{label}, in most rows")
    if await flags[0].open(EXPLAINED):
        raise Refusal(f"the response {label} is constant, so there is nothing to fit.")
    if await flags[1].open(EXPLAINED):
        raise rules.refusal("explained", label)


async def check_residuals(scores: Shared, response: Response, rules: Rules, n: int) -> None:
    """Raises a Refusal if one row dominates a sum of their squares, which would then show it."""
    rough = await scores.round(min(scores.point, POINT))
    if await holds(await dominates(rough, rough.bound**2 * n, rules.dominance), DOMINANCE):
        raise rules.refusal("dominance", f"the residuals of {response.formula.response.label}")


async def check_pulls(
    scores: Shared, own: OwnResiduals | None, response: Response, cells: Cells
) -> None:
    """An outlier moves its level's coefficient, beside noise that grows with that level's rows.

    It counts in its holder's whole table too, or the verdict would show whether it is used.
    """
    slots, rules, holder = cells.slots, cells.site.rules, response.holder
    me, n, ratio = slots.me, slots.n, float(precision(rules.dominance))
    rows = await cells.rarest(1 - holder, round(COMMON * n), round(n / LEVELS_COVER))
    most = await rows.times(LEVELS_COVER * ratio / n, point=SHARE_POINT)
    top = 0.0 if own is None else min(_top_square(own.pearson, rules.level_rows) / n, 2 * ratio)
    flags = [await (most < Shared.input(me, holder, top, (), bound=2 * ratio, point=SHARE_POINT))]
    if not response.likelihood.counts:  # whose scores grow with their means
        share = 1 - await (await reciprocal(1 + most, 1)).round(SHARE_POINT)
        rough = await scores.round(min(scores.point, POINT))
        flags.append(await dominates(rough, rough.bound**2 * n, share.within(1)))
    if await holds(await stack(flags).any(), DOMINANCE):
        raise pulls_a_level(response.formula.response.label)


def _top_square(squares: np.ndarray, group: int) -> float:
    """Over the others' mean. Fewer rows than make a `group` are no cover for each other."""
    rising = np.sort(squares)
    others = rising[: max(1, len(rising) + 1 - max(group, 2))].mean()
    return float(rising[-1] / others) if others else 0.0
