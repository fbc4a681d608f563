"""Whether some columns single out a row: whether x'G⁻¹x passes a limit for any row x."""

from collections.abc import Awaitable, Callable

import numpy as np

from hushfit.actors.release import Release
from hushfit.protocols.columns.gram import Columns
from hushfit.protocols.columns.releases import holds
from hushfit.protocols.columns.whitening import STRETCH, Whitening
from hushfit.protocols.shares import Shared, concatenate
from hushfit.protocols.statistics.table import Numbers

# Bits after the point. Together they put a leverage within about 1e-4 of the truth.
COLUMN_POINT, WHITENER_POINT, ENTRY_POINT = 33, 19, 16
LONGEST_LIGHT_ROW = 2.0**7
"""Before it is weighted, a row of small weight can be longer than 1."""


async def singles_out(
    columns: Columns,
    own: Numbers,
    whitening: Whitening,
    weights: Shared | None,
    limit: float,
    verdict: Release,
) -> bool:
    """`own` is this party's columns, on its own rows."""
    if limit >= 1:
        return await holds(Shared.constant(columns.me, 0, point=0), verdict)
    if not await may_pass(columns, own, whitening, weights, limit, verdict):
        return False
    each = await leverages(columns, whitening, weights)
    return await holds(await (await (each > limit)).any(), verdict)


async def leverages(columns: Columns, whitening: Whitening, weights: Shared | None) -> Shared:
    """Of the used rows, in any order."""
    slots, longest = columns.slots.in_any_order(), 2 if weights is None else LONGEST_LIGHT_ROW
    whitening = await whitening.round(WHITENER_POINT)
    roots, levels = whitening.roots, columns.lead[: len(whitening.roots)]
    variances = await roots.times(roots, point=ENTRY_POINT)
    squares = await levels.times(levels, point=COLUMN_POINT)
    lengths = await slots.gather(await variances.dot(squares, point=20, bound=longest**2))
    entries = await (await columns.coarse(COLUMN_POINT)).combine(whitening.rest.T, longest)
    entries = await (await slots.gather(entries)).round(ENTRY_POINT)
    squares = await entries.times(entries, point=2 * ENTRY_POINT)
    lengths += await (await squares.widen(len(squares) + 1)).sum(0).within(longest**2).round(20)
    if weights is not None:
        lengths = await lengths.times(await slots.gather(weights), point=20, bound=2)
    return lengths.within(2)


async def may_pass(
    columns: Columns,
    own: Numbers,
    whitening: Whitening,
    weights: Shared | None,
    limit: float,
    verdict: Release,
) -> bool:
    """By a bound that spares most large tables the work row by row: the longest row times |W|².

    Each party's columns are near orthonormal, so it takes |W|² <= 2 + 2|W - I|².
    """
    me, reach, rough = columns.me, columns.slots.reach, await whitening.round(WHITENER_POINT)
    roots, rest = rough.roots, rough.rest
    longest = np.max(np.sum(own**2, axis=0), initial=0) + 2.0**-32
    length = Shared.sum_of(me, longest, bound=reach**2 * (len(columns) + 1), point=32)
    gaps = concatenate(
        [roots - 1, (rest - np.eye(len(rest), rest.shape[1], -len(roots))).reshape(-1)]
    )
    stretch = 2 + 2 * await gaps.gram(point=8, bound=2 * STRETCH**2 * (gaps.size + 1))
    ceiling = await (length * (1 if weights is None else weights.bound)).times(stretch, point=8)
    return await holds(await (ceiling > limit), verdict)


async def first_failing(fails: Callable[[int], Awaitable[bool]], terms: int) -> int:
    """The index of the term with which a check starts to fail, given that it fails with all."""
    passing, failing = 0, terms
    while failing - passing > 1:
        middle = (passing + failing) // 2
        passing, failing = (passing, middle) if await fails(middle) else (middle, failing)
    return passing
