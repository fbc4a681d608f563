"""The deviances of a generalised fit, and Pearson's χ², on shares and in the likelihood's unit."""

from dataclasses import replace

import numpy as np

from hushfit.protocols.columns.gram import Columns, Diagonal
from hushfit.protocols.columns.newton import WEIGHTS_POINT, Newton, Optimum
from hushfit.protocols.columns.response import Response
from hushfit.protocols.shares import Shared, reciprocal

POINT = 30


async def deviances(newton: Newton, response: Response, x: Shared) -> tuple[Shared, Shared]:
    """At x in the used rows, and of the null model."""
    link, slots = newton.link, newton.columns.slots
    own = None if response.seen is None else link.saturated(response.seen.y)
    terms = await slots.input(response.holder, own, bound=64 * link.largest, point=POINT)
    if newton.prior is None:
        saturated = await slots.total(terms)
    else:
        saturated = await _sum(newton, await slots.gather(terms))
    fitted, null = await slots.me.together(
        lambda me: _misfit(newton.on(me), x.on(me)),
        lambda me: _null_misfit(newton.on(me), response),
    )
    return (saturated + fitted).scaled(1), (saturated + null).scaled(1)


async def explained_among(
    newton: Newton, response: Response, linear: Shared, weights: Shared
) -> Shared:
    """The deviance of the fitted means from their own null model, under these prior weights.

    The responses play no part, or the gap from the whole sum would give those that were left out.
    """
    link, slots = newton.link, newton.columns.slots
    x = await slots.gather(linear)
    means = x if link.is_steady else (await link.at(x, newton.y, link.fine)).mean
    newton = replace(newton, y=means, prior=await slots.gather(weights))
    return (await _null_misfit(newton, response) - await _misfit(newton, x)).scaled(1)


async def pearson_residuals(newton: Newton, at: Optimum, roots: Shared | None) -> Shared:
    residuals = await newton.link.pearson(at.last.rows)
    if roots is None:
        return residuals
    return await residuals.times(await newton.columns.slots.gather(roots), point=POINT)


async def _sum(newton: Newton, values: Shared) -> Shared:
    """Over the used rows, with their prior weights."""
    return await (values.total() if newton.prior is None else values @ newton.prior)


async def _along(newton: Newton, x: Shared) -> Shared:
    """Σ y·x."""
    y = newton.y if newton.prior is None else await (newton.y * newton.prior)
    return await y.dot(x, point=POINT)


async def _misfit(newton: Newton, x: Shared) -> Shared:
    cumulant, natural = await newton.link.misfit(x, newton.y)
    total = await _sum(newton, cumulant)
    return total if natural is None else total - await _along(newton, natural)


async def _null_misfit(newton: Newton, response: Response) -> Shared:
    """As in R, the null model keeps the offsets, and the intercept if there is one."""
    link, slots, me = newton.link, newton.columns.slots, newton.columns.me

    async def offsets() -> Shared:
        return await slots.gather(await newton.offset.round(link.fine.argument))

    if not response.formula.intercept:
        return await _misfit(newton, await offsets())
    if link.is_steady or (response.offset_holders and not link.null_takes_offsets):
        return await _misfit(newton, await _intercept_alone(newton))

    weight = Shared.constant(me, slots.n, point=0)
    if newton.prior is not None:
        weight = await newton.prior.total()
    share = await reciprocal(await weight.round(56), 2.0**-16)
    observed = await (share * await _sum(newton, newton.y))
    if not link.null_takes_offsets:
        return await weight.times(await link.null(observed, observed), point=POINT)
    x = await offsets()
    expected = await (share * await _sum(newton, (await link.misfit(x, newton.y))[0]))
    misfit = await weight.times(await link.null(observed, expected), point=POINT)
    return misfit - await _along(newton, x)


async def _intercept_alone(newton: Newton) -> Shared:
    slots, point = newton.columns.slots, newton.columns.lead.point
    level = np.full((1, slots.size), slots.n**-0.5)
    constant = Shared.constant(slots.me, level, point=point)
    columns = Columns(
        slots, constant, constant[:0], newton.columns.point, Diagonal(1, 1, 1), constant[:, 0]
    )
    alone, zero = replace(newton, columns=columns), Shared.constant(slots.me, [0], point=0)
    best = await alone.maximise(zero.refined(WEIGHTS_POINT), zero, None, newton.tolerance)
    return await slots.gather(await alone.linear(best.weights, newton.link.fine.argument))
