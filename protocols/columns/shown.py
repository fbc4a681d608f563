"""A fit as it may be shown, with what hides the unused rows and an outlier's values."""

from typing import NamedTuple

from hushfit.protocols.columns import far_rows, outliers, unused
from hushfit.protocols.columns.basis import Layout, OwnBasis
from hushfit.protocols.columns.estimate import Estimate
from hushfit.protocols.columns.generalised import Generalised
from hushfit.protocols.columns.least_squares import LeastSquares
from hushfit.protocols.columns.response import Response
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.disclosure.rules import Rules


class Shown(NamedTuple):
    estimate: Estimate
    """With the whitening, the null deviance and Pearson's χ² that may be opened."""
    warnings: list[str]


class Cover(NamedTuple):
    rules: Rules
    doubt: unused.Doubt
    noise: Noise
    """This model's alone."""
    persons: float


async def shown(
    fitted: LeastSquares | Generalised,
    layout: Layout,
    own: OwnBasis,
    response: Response,
    cover: Cover,
) -> Shown:
    (rules, doubt, noise, persons), estimate, warnings = cover, fitted.estimate, []
    slots, weights = fitted.model.columns.slots, response.importance
    me, columns = slots.me, layout.columns_of(slots.me.index)
    penalty = fitted.model.penalties.own_part(estimate.places)[columns]
    if slots.link.hidden and rules.blur:
        found = far_rows.by_sum(layout, own, penalty, weights, slots.n, rules)
        far = await me.compute(far_rows.flags, found, own.columns.shape[1])
        if without := await far_rows.without(fitted, far):
            estimate, warnings = without, [far_rows.WIDER]

    sizes = persons * weights if doubt.is_slight else None
    shape = await me.compute(unused.shape_of, layout, own, penalty, sizes)
    whitening, noisy = await unused.blurred(me, estimate.whitening, columns, doubt, shape, noise)
    estimate, warnings = estimate._replace(whitening=whitening), warnings + noisy

    if rules.blur and isinstance(fitted, Generalised):
        pearson = await outliers.noisy_pearson(fitted, noise.fork("pearson"))
        if pearson is not None:
            estimate = estimate._replace(pearson=pearson)
            warnings.append(outliers.NOISY.format("the dispersion carries"))
    return Shown(estimate, warnings)
