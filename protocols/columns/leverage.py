"""Whether some columns single out a row: whether x'G⁻¹x passes a limit for any row x."""

from collections.abc import Awaitable, Callable

import numpy as np

from hushfit.actors.release import Release
from hushfit.protocols.columns.gram import Columns
from hushfit.protocols.columns.releases import holds
from hushfit.protocols.columns.whitening import STRETCH, Whitening
from hushfit.protocols.shares import Shared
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
    roots = await whitening.roots.round(min(WHITENER_POINT, whitening.roots.point))
    rest = await whitening.rest.round(WHITENER_POINT)
    variances = await roots.times(roots, point=min(roots.point, ENTRY_POINT))
    levels = columns.lead[: len(roots)]
    if not await holds(
        await (await _ceiling(columns, own, variances, rest, weights) > limit), verdict
    ):
        return False

    slots, longest = columns.slots.in_any_order(), 2 if weights is None else LONGEST_LIGHT_ROW
    squares = await levels.times(levels, point=COLUMN_POINT)
    lengths = await slots.gather(await variances.dot(squares, point=20, bound=longest**2))
    entries = await (await columns.coarse(COLUMN_POINT)).combine(rest.T, longest)
    entries = await (await slots.gather(entries)).round(ENTRY_POINT)
    squares = await entries.times(entries, point=2 * ENTRY_POINT)
    lengths += await (await squares.widen(len(squares) + 1)).sum(0).within(longest**2).round(20)
    if weights is not None:
        lengths = await lengths.times(await slots.gather(weights), point=20, bound=2)
    return await holds(await (await (lengths.within(2) > limit)).any(), verdict)


async def _ceiling(
    columns: Columns, own: Numbers, variances: Shared, rest: Shared, weights: Shared | None
) -> Shared:
    """A bound that spares most large tables the work row by row: the longest row times tr G⁻¹."""
    me, reach, flat = columns.me, columns.slots.reach, rest.reshape(-1)
    longest = np.max(np.sum(own**2, axis=0), initial=0) + 2.0**-32
    length = Shared.sum_of(me, longest, bound=reach**2 * (len(columns) + 1), point=32)
    trace = await flat.gram(point=8, bound=STRETCH**2 * (flat.size + 1))
    # If the diagonal is all ones, its largest entry will do.
    trace += (
        1 if variances.holder is not None else (await variances.widen(len(variances) + 1)).sum()
    )
    return await (length * (1 if weights is None else weights.bound)).times(trace, point=8)


async def first_failing(fails: Callable[[int], Awaitable[bool]], terms: int) -> int:
    """The index of the term with which a check starts to fail, given that it fails with all."""
    passing, failing = 0, terms
    while failing - passing > 1:
        middle = (passing + failing) // 2
        passing, failing = (passing, middle) if await fails(middle) else (middle, failing)
    return passing
