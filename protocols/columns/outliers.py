"""Noise for a sum of squared residuals in which one row stands out.

The response's holder knows that row's response, so from such a sum it could work out the row's
fitted value or its columns. Those are the partner's.
"""

from hushfit.protocols.columns.generalised import Generalised
from hushfit.protocols.columns.releases import EXPOSURE, holds
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.shares import Shared, sqrt

LONE = 2 / 3
"""Of the sum of the squares' own squares. Under this, the other rows are cover enough."""
POINT = 30
"""Squares are in units of the mean count, or of a Gamma mean's square, and so can be tiny."""


def warning(what: str, is_secret: bool) -> str:
    cause = "If a residual that is used lies" if is_secret else "One residual lies"
    return (
        f"{cause} so far out that exact figures would give that person's predictors away"
        f"{', then' if is_secret else '. So'} {what} noise of about half its part, and errors "
        "that rest on that may be off by half, up or down. Check that row, or take logarithms."
    )


async def cover_for(squares: Shared, is_secret: bool) -> Shared | None:
    """The size of the noise that a sum of these needs, if one of them stands out.

    That `is_secret` if a party knows of such a row, as it would show whether the row is used.
    """
    squares = await squares.round(min(squares.point, POINT))
    length = await (await sqrt(await squares.gram(point=2 * squares.point))).round(squares.point)
    limit = await length.times(LONE**0.5, point=squares.point)
    stands_out = await (await (squares > limit)).any()
    if is_secret:
        return await stands_out.select(length.scaled(-1))
    return length.scaled(-1) if await holds(stands_out, EXPOSURE) else None


async def noisy_pearson(fitted: Generalised, noise: Noise, is_secret: bool) -> Shared | None:
    """Pearson's χ², if it needs noise. That is uniform, so that the sum stays above 0."""
    residuals, pearson = fitted.pearson_residuals, fitted.estimate.pearson
    if residuals is None or pearson is None:
        return None
    if (size := await cover_for(await residuals.times(residuals, point=POINT), is_secret)) is None:
        return None
    me = residuals.me
    own = (2 * noise.uniform(()) - 1) * 1.7 * (me.index != fitted.response.holder)
    drawn = Shared.sum_of(me, own, bound=2, point=POINT)
    return await pearson.plus(await size.times(drawn, point=pearson.point))
