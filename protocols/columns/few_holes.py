"""Whether the used rows nearly fill a stratum of one party's table.

That party, the holder, lays its rows on a list of places. The other knows at which places it has a
partner for them, but not whose they are. So every sum here is a product of two private arrays.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushfit.actors import Party, Simulator, functionality
from hushfit.protocols.blocks.opening import opening, reveal
from hushfit.protocols.blocks.ring import BIT, Bits
from hushfit.protocols.columns import plain_strata
from hushfit.protocols.columns.boxes import HEAVIEST, box
from hushfit.protocols.columns.cuts import ENOUGH, Bins
from hushfit.protocols.columns.orders import LISTINGS, Orders, runs
from hushfit.protocols.shares import Shared, stack
from hushfit.protocols.shares.kernels import private_opening, reveal_to

LIMITS = 5


class Strata(NamedTuple):
    """The holder's input."""

    orders: Orders
    bins: Bins
    weights: NDArray[np.intp]
    """Of a hole at each place, in eighths."""
    limits: NDArray[np.intp]
    """On the holes, likewise."""


class Sizes(NamedTuple):
    holder: int
    n: int
    places: int
    orders: int
    bins: int
    """0 if no box is sought."""


@functionality
def few_holes(a: Any, b: Any, sizes: Sizes) -> tuple[Bits | None, Bits | None]:
    """The holder learns, for each of its limits, whether a stratum has fewer holes.

    A stratum that is used whole counts as none, since the number of used rows has said all.
    """
    own, used = (b, a) if sizes.holder else (a, b)
    found = plain_strata.few_holes(own.orders, own.bins, own.weights, own.limits, used, sizes.bins)
    return (None, found) if sizes.holder else (found, None)


@few_holes.both
async def count_holes(me: Party, own: Any, sizes: Sizes) -> Bits | None:
    holder, n, places, width, count = sizes
    orders, bins, weights, limits = own if me.index == holder else [None] * 4
    used = Shared.input(me, 1 - holder, own, (places,), bound=1, point=0)
    limits = Shared.input(me, holder, limits, (LIMITS,), bound=2**10, point=0)
    in_runs = await runs(holder, orders, width, used, n, limits)
    are_few = in_runs.are_few[:, LISTINGS:].sum(1), in_runs.are_few[:, :LISTINGS].sum(1)
    # An unbroken listing may be a sorted column's stratum, with a hole at its very end. So it
    # cannot overrule a column, and nor can a box whose edges are rough.
    are_whole = in_runs.is_whole, in_runs.is_whole + in_runs.is_unbroken
    if count:
        weights = Shared.input(me, holder, weights, (places,), bound=HEAVIEST, point=0)
        in_box = await box(holder, bins, count, weights, used, n, limits)
        is_surely_whole = await (in_box.is_whole + in_box.is_sharp > 1)
        are_few = are_few[0], are_few[1] + in_box.are_few
        are_whole = are_whole[0] + is_surely_whole, are_whole[1] + in_box.is_whole
    found = await (await (stack(are_few) > (width + 1) * stack(are_whole)[:, None])).any(axis=0)
    return await reveal_to(me, found.to_words(BIT), BIT, holder)


@few_holes.simulator
async def fake_count(sim: Simulator, own: Any, found: Bits | None, sizes: Sizes) -> None:
    await sim.answer(private_opening, found)


@functionality
def sign_of_box(a: Any, b: Any, holder: int, shape: tuple[int, int]) -> tuple[bool, bool]:
    """Both learn whether the holder's `Signs` that have no used row weigh enough."""
    signs, used = (b, a) if holder else (a, b)
    found = sum(weight for cut, weight in zip(*signs, strict=True) if not used[cut].any())
    return (bool(found >= ENOUGH),) * 2


@sign_of_box.both
async def weigh_signs(me: Party, own: Any, holder: int, shape: tuple[int, int]) -> bool:
    cuts, weights = own if me.index == holder else [None] * 2
    cuts = Shared.input(me, holder, cuts, shape, bound=1, point=0)
    weights = Shared.input(me, holder, weights, shape[:1], bound=ENOUGH, point=0)
    counts = await cuts.dot(Shared.input(me, 1 - holder, own, shape[1:], bound=1, point=0))
    found = await (await weights.dot(await (counts < 1)) >= ENOUGH)
    return bool((await reveal(me, found[None].to_words(BIT), BIT))[0])


@sign_of_box.simulator
async def fake_signs(
    sim: Simulator, own: Any, found: bool, holder: int, shape: tuple[int, int]
) -> None:
    await sim.answer(opening, BIT.reduce([found]))
