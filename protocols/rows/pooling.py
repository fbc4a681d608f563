"""The ways in which the sites may look at the pooled data."""

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import ArrayLike

from hushfit.actors import Party
from hushfit.actors.errors import Refusal
from hushfit.actors.release import Release
from hushfit.protocols.blocks.digits import DigitRing
from hushfit.protocols.blocks.ring import Ring, Words
from hushfit.protocols.blocks.summation import secure_sum
from hushfit.protocols.rows.comparisons import AnyThin, Signs
from hushfit.protocols.rows.judges import Answer, Integers, Question, judged_sum
from hushfit.protocols.statistics.table import Numbers

HEADROOM = 32
"""Spare bits in a ring, for the sign and the carries of up to 2^31 sites."""

_FLOATS = DigitRing(256)
_LARGEST_STEPS = 2.0**170


async def pooled_integers(me: Party, what: Release, values: list[int], bits: int = 64) -> list[int]:
    """Open the sums of integers, each below 2^bits in size."""
    ring = Ring(bits + HEADROOM)
    total = await what.open(me, secure_sum, ring.reduce(values), ring)
    return list(ring.signed(total))


async def pooled_unless_withheld(
    me: Party, what: Release, values: Numbers, units: Numbers | float
) -> Numbers | None:
    """Open sums, on a grid of about 2^-52 of their public `units`.

    On a finer grid, the last bits of a sum would show the exponents of the sites' own parts. A site
    withholds its values by making any of them NaN. It then adds noise that fills the ring, so the
    others learn that some site did, and nothing else.
    """
    exponents = np.frexp(units)[1] - 53

    def on_grid() -> Words:
        with np.errstate(all="ignore"):
            steps = np.rint(np.ldexp(values, -exponents))
        if not (abs(steps) < _LARGEST_STEPS).all():
            return _FLOATS.random(me.tape, _FLOATS.from_floats(np.zeros(values.shape)).shape)
        return _FLOATS.from_floats(steps)

    total = await what.open(me, secure_sum, await me.compute(on_grid), _FLOATS)
    steps = _FLOATS.to_floats(total)
    return np.ldexp(steps, exponents) if (abs(steps) < _LARGEST_STEPS * 2**HEADROOM).all() else None


async def pooled_numbers(
    me: Party, what: Release, values: Numbers, units: Numbers | float
) -> Numbers:
    if (total := await pooled_unless_withheld(me, what, values, units)) is None:
        raise Refusal(f"{what.words} overflowed. Look for extreme values, or rescale the columns.")
    return total


async def pooled_symmetric(me: Party, what: Release, matrix: Numbers, unit: float) -> Numbers:
    return symmetric(await pooled_numbers(me, what, matrix[np.triu_indices(len(matrix))], unit))


def symmetric(upper: Numbers) -> Numbers:
    size = math.isqrt(2 * len(upper))
    places, matrix = np.triu_indices(size), np.empty((size, size))
    matrix[places] = matrix.T[places] = upper
    return matrix


async def ask_judges(me: Party, what: Release, values: ArrayLike, question: Question) -> list[int]:
    answer: Answer = await what.open(me, judged_sum, np.asarray(values, np.int64), question)
    return answer.values


def starts_of(sizes: Sequence[int]) -> tuple[int, ...]:
    """Of runs that have these lengths."""
    return tuple(accumulate(sizes[:-1], initial=0))


async def at_any_site(me: Party, what: Release, flags: list[bool]) -> list[int]:
    """For each flag: did any site raise it? Not which site, nor how many."""
    if not flags:
        return []
    return await ask_judges(me, what, -np.array(flags, int), Signs(len(me.names), len(flags)))


async def too_thin(
    me: Party,
    what: Release,
    counts: Integers,
    sizes: Sequence[int],
    least: int,
    may_be_empty: ArrayLike,
) -> list[int]:
    """For each run of cells: has one fewer than `least` rows, in all or outside any one site?

    No rows at all outside a site is fine. `sizes` are the lengths of the runs.
    """
    if not least or not sizes:
        return [0] * len(sizes)
    allowed = np.broadcast_to(np.asarray(may_be_empty, bool), sum(sizes))
    question = AnyThin(len(me.names), len(sizes), starts_of(sizes), allowed)
    return await ask_judges(me, what, counts.reshape(-1, 1) > np.arange(least), question)
