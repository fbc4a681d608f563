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
from hushfit.protocols.columns.cores import Standards, cores
from hushfit.protocols.columns.eligibility import Learner
from hushfit.protocols.columns.orders import Orders, runs
from hushfit.protocols.columns.sampling import Sample, sampled
from hushfit.protocols.columns.sides import Sides
from hushfit.protocols.columns.splits import Splits
from hushfit.protocols.shares import Shared, stack
from hushfit.protocols.shares.kernels import private_opening, reveal_to

LIMITS = 5

Counts = tuple[int, int, int, int, int]


class Strata(NamedTuple):
    """The holder's input."""

    orders: Orders
    splits: Splits
    weights: NDArray[np.intp]
    """Of a hole at each place, in eighths."""
    limits: NDArray[np.intp]
    """On the holes, likewise."""
    sample: Sample
    learner: Learner
    standards: Standards

    @property
    def counts(self) -> Counts:
        """Both parties learn these."""
        orders, splits = len(self.orders.ranks), len(self.splits.is_below)
        features, sample = self.learner.features.shape
        return orders, splits, features, sample, self.standards.expected


class Sizes(NamedTuple):
    holder: int
    n: int
    places: int
    orders: int
    splits: int
    features: int
    sample: int
    expected: int
    """Of the used rows, in the sample."""


@functionality
def few_holes(a: Any, b: Any, sizes: Sizes) -> tuple[Bits | None, Bits | None]:
    """The holder learns, for each of its limits, whether a stratum has fewer holes.

    A stratum that is used whole counts as none, since the number of used rows has said all.
    """
    own, used = (b, a) if sizes.holder else (a, b)
    found = plain_strata.few_holes(*Strata(*own), used)
    return (None, found) if sizes.holder else (found, None)


@few_holes.both
async def count_holes(me: Party, own: Any, sizes: Sizes) -> Bits | None:
    holder, n, places, order_count, split_count, feature_count, length, expected = sizes
    given = own if me.index == holder else [None] * len(Strata._fields)
    orders, splits, weights, limits, sample, learner, standards = given
    used = Shared.input(me, 1 - holder, own, (places,), bound=1, point=0)
    limits = Shared.input(me, holder, limits, (LIMITS,), bound=2**10, point=0)
    weights = Shared.input(me, holder, weights, (places,), bound=HEAVIEST, point=0)
    sides = await me.compute(Sides.input, me, holder, splits, split_count, places)
    ranges = await runs(holder, orders, order_count, used, n, limits)
    boxes, boxed = await box(sides, weights, used, n, limits)
    used, boxed = await sampled(stack([used, boxed]), sample, length)
    in_cores = await cores(holder, learner, standards, feature_count, used, boxed, expected)

    is_whole = await (ranges.is_whole + boxes.is_whole > 0)
    in_others = await (await (boxes.are_few + in_cores > 0) > is_whole)
    is_surely_whole = await (ranges.is_surely_whole + boxes.is_surely_whole > 0)
    verdicts = await (await (ranges.are_few + in_others > 0) > is_surely_whole)
    return await reveal_to(me, verdicts.to_words(BIT), BIT, holder)


@few_holes.simulator
async def fake_count(sim: Simulator, own: Any, found: Bits | None, sizes: Sizes) -> None:
    await sim.answer(private_opening, found)
