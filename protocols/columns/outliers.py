"""Noise for a sum of squared residuals in which one row stands out.

The response's holder knows that row's response, so from such a sum it could work out the row's
fitted value or its columns. Those are the partner's.
"""

from hushfit.protocols.columns.releases import EXPOSURE, holds
from hushfit.protocols.shares import Shared, sqrt

LONE = 2 / 3
"""Of the sum of the squares' own squares. Under this, the other rows are cover enough."""
POINT = 16
NOISY = (
    "One residual lies so far out that exact figures would give that person's predictors away. So "
    "{} noise of about half its part. Check that row, or take logarithms."
)


async def cover_for(squares: Shared) -> Shared | None:
    """The size of the noise that a sum of these needs, if one of them stands out."""
    squares = await squares.round(min(squares.point, POINT))
    length = await (await sqrt(await squares.gram(point=2 * squares.point))).round(squares.point)
    limit = await length.times(LONE**0.5, point=squares.point)
    if await holds(await (await (squares > limit)).any(), EXPOSURE):
        return length.scaled(-1)
    return None
