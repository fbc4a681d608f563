"""Whether the used rows nearly fill a stratum of one party's table.

That party, the holder, lays its rows on a list of places. The other knows at which places it has a
partner for them, but not whose they are. So every sum here is a product of two private arrays.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushfit.actors import Party, Simulator, functionality
from hushfit.protocols.blocks.ring import BIT, Bits
from hushfit.protocols.columns import plain_strata
from hushfit.protocols.columns.boxes import HEAVIEST, box
from hushfit.protocols.columns.orders import Orders, runs
from hushfit.protocols.columns.sides import Sides
from hushfit.protocols.columns.splits import Splits
from hushfit.protocols.shares import Shared, stack
from hushfit.protocols.shares.kernels import private_opening, reveal_to

LIMITS = 5


class Strata(NamedTuple):
    """The holder's input."""

    orders: Orders
    splits: Splits
    weights: NDArray[np.intp]
    """Of a hole at each place, in eighths."""
    limits: NDArray[np.intp]
    """Likewise: one row of limits on the holes, and one on the used rows outside a stratum."""


class Sizes(NamedTuple):
    holder: int
    n: int
    places: int
    orders: int
    splits: int
    """0 if no box is sought."""


@functionality
def few_holes(a: Any, b: Any, sizes: Sizes) -> tuple[Bits | None, Bits | None]:
    """The holder learns, for each of its limits, whether a stratum has fewer holes.

    A stratum that is used whole counts as none, since the number of used rows has said all.
    """
    own, used = (b, a) if sizes.holder else (a, b)
    found = plain_strata.few_holes(own.orders, own.splits, own.weights, own.limits, used)
    return (None, found) if sizes.holder else (found, None)


@few_holes.both
async def count_holes(me: Party, own: Any, sizes: Sizes) -> Bits | None:
    holder, n, places, width, count = sizes
    orders, splits, weights, limits = own if me.index == holder else [None] * 4
    used = Shared.input(me, 1 - holder, own, (places,), bound=1, point=0)
    limits = Shared.input(me, holder, limits, (2, LIMITS), bound=2**10, point=0)
    found = [await runs(holder, orders, width, used, n, limits[0])]
    if count:
        sides = await me.compute(Sides.input, me, holder, splits, count, places)
        weights = Shared.input(me, holder, weights, (places,), bound=HEAVIEST, point=0)
        found.append(await box(sides, weights, used, n, limits))
    is_surely_whole = await stack([each.is_surely_whole for each in found]).any()
    are_few = await stack([each.are_few for each in found]).any(axis=0)
    verdicts = await (are_few > is_surely_whole)
    return await reveal_to(me, verdicts.to_words(BIT), BIT, holder)


@few_holes.simulator
async def fake_count(sim: Simulator, own: Any, found: Bits | None, sizes: Sizes) -> None:
    await sim.answer(private_opening, found)
