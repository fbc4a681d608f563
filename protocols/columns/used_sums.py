"""Sums over one party's used rows, opened to it alone, with noise of a size that only it knows.

That party, the holder, lays its rows on a list of places. The other knows at which places it has a
partner for them, and draws the noise. All values are whole numbers.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushfit.actors import Party, Simulator, functionality
from hushfit.protocols.blocks.ring import WORD64, Words
from hushfit.protocols.disclosure.exposure import Flags
from hushfit.protocols.shares import Shared
from hushfit.protocols.shares.kernels import private_opening, reveal_to

LARGEST_ROW, LARGEST_DEVIATION, LARGEST_DRAW = 2**36, 2**26, 2**16
LARGEST_SUM = 2**60

Integers = NDArray[np.int64]


class Rows(NamedTuple):
    """The holder's input."""

    values: Integers
    """By sum and place, with 0 where there is no row."""
    deviation: int


class Partners(NamedTuple):
    """The other party's."""

    flags: Flags
    draws: Integers


class Sizes(NamedTuple):
    holder: int
    sums: int
    places: int


@functionality
def used_sums(a: Any, b: Any, sizes: Sizes) -> tuple[Words | None, Words | None]:
    """The holder learns each sum, plus its deviation times the other's draw."""
    rows, partners = (b, a) if sizes.holder else (a, b)
    sums = WORD64.reduce(
        rows.values[:, partners.flags].sum(axis=1) + rows.deviation * partners.draws
    )
    return (None, sums) if sizes.holder else (sums, None)


@used_sums.both
async def add_up(me: Party, own: Any, sizes: Sizes) -> Words | None:
    holder, count, places = sizes
    values = Shared.input(me, holder, own[0], (count, places), bound=LARGEST_ROW, point=0)
    deviation = Shared.input(me, holder, own[1], (), bound=LARGEST_DEVIATION, point=0)
    flags = Shared.input(me, 1 - holder, own[0], (places,), bound=1, point=0)
    draws = Shared.input(me, 1 - holder, own[1], (count,), bound=LARGEST_DRAW, point=0)
    sums = await (await values.dot(flags, bound=LARGEST_SUM)).plus(await (deviation * draws))
    return await reveal_to(me, sums.to_words(WORD64), WORD64, holder)


@used_sums.simulator
async def fake_sums(sim: Simulator, own: Any, sums: Words | None, sizes: Sizes) -> None:
    await sim.answer(private_opening, sums)
