"""The ways in which the sites may look at the pooled data."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from hushfit.actors import Party
from hushfit.actors.errors import BadInput
from hushfit.actors.release import Release
from hushfit.protocols.blocks.ring import WORD32, Ring, Words
from hushfit.protocols.blocks.summation import secure_sum
from hushfit.protocols.rows.judges import Question, judged_sum
from hushfit.protocols.rows.questions import any_positive, any_thin
from hushfit.protocols.statistics.table import Numbers

HEADROOM = 32
"""Spare bits in a ring, for the sign and the carries of up to 2^31 sites."""

_FLOATS = Ring(1024 + HEADROOM)


async def pooled_integers(me: Party, what: Release, values: list[int], bits: int = 64) -> list[int]:
    """Open the sums of integers, each below 2^bits in size."""
    ring = Ring(bits + HEADROOM)
    total = await what.open(me, secure_sum, ring.reduce(values), ring)
    return list(ring.signed(total))


async def pooled_numbers(me: Party, what: Release, values: Numbers, unit: float) -> Numbers:
    """Open sums of any size, on a grid of about 2^-52 of a public `unit`.

    On a finer grid, the last bits of a sum would show the exponents of the sites' own parts.
    """
    exponent = math.frexp(unit)[1] - 53

    def on_grid(own: Numbers) -> Words:
        steps = np.rint(np.ldexp(own, -exponent))
        if not np.isfinite(steps).all():
            raise BadInput(
                f"{what.words} overflowed. Look for extreme values, or rescale the columns"
            )
        return np.array([int(step) for step in steps.ravel().tolist()], object).reshape(own.shape)

    total = await what.open(me, secure_sum, await me.compute(on_grid, values), _FLOATS)
    return np.ldexp(_FLOATS.signed(total).astype(np.float64), exponent)


async def pooled_symmetric(
    me: Party, what: Release, matrix: Numbers, size: int, unit: float
) -> Numbers:
    upper, total = np.triu_indices(size), np.empty((size, size))
    total[upper] = total.T[upper] = await pooled_numbers(me, what, matrix[upper], unit)
    return total


async def ask_judges(me: Party, what: Release, values: Words, question: Question) -> list[int]:
    answer: list[int] = (await what.open(me, judged_sum, values, question)).values
    return answer


async def at_any_site(me: Party, what: Release, flags: list[bool]) -> list[int]:
    """For each flag: did any site raise it? Not which site, nor how many."""
    words = np.array(flags, np.uint32)
    return await ask_judges(me, what, words, Question(any_positive, WORD32, len(flags)))


async def too_thin(
    me: Party,
    what: Release,
    counts: Words,
    sizes: Sequence[int],
    least: int,
    may_be_empty: ArrayLike,
) -> list[int]:
    """For each run of cells: has one fewer than `least` rows, in all or outside any one site?

    No rows at all outside a site is fine. `sizes` are the lengths of the runs.
    """
    if not least or not sizes:
        return [0] * len(sizes)
    starts = np.cumsum([0, *sizes[:-1]])
    public = starts, np.broadcast_to(np.asarray(may_be_empty, bool), sum(sizes)), len(me.names)
    holders = (counts.reshape(-1, 1) > np.arange(least)).astype(np.uint32)
    return await ask_judges(me, what, holders, Question(any_thin, WORD32, len(sizes), public))
