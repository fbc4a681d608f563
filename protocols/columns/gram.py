"""Both parties' columns X on shares: products with them, and X'WX."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.columns.slots import Slots
from hushfit.protocols.columns.whitening import Gram
from hushfit.protocols.shares import Shared, concatenate
from hushfit.protocols.statistics.table import Numbers

FEW_COLUMNS = 16
"""Up to here, a column for each pair costs less than weighting each entry."""


class Precision(NamedTuple):
    """Bits after the point. Errors grow with the square of STRETCH."""

    columns: int
    matrices: int


class Diagonal(NamedTuple):
    """How many of the lead's first columns are known to be orthogonal, and so need no pivots."""

    disjoint: int = 0
    """Under any weights."""
    orthogonal: int = 0
    """If all its rows are used, with equal weights."""
    orthonormal: int = 0
    """Of those."""


NO_DIAGONAL = Diagonal()


@dataclass(frozen=True)
class Columns:
    """One column to a row, and one slot to a place in it."""

    slots: Slots
    lead: Shared
    other: Shared
    point: int
    """Of the small matrices."""
    diagonal: Diagonal
    heights: Shared
    """The one value, besides 0, that each disjoint column has."""

    @classmethod
    async def of(
        cls,
        slots: Slots,
        own: Numbers,
        widths: tuple[int, int],
        lead: int,
        precision: Precision,
        diagonal: Diagonal = NO_DIAGONAL,
    ) -> "Columns":
        first, second = [
            await slots.input(party, own, widths[party], bound=slots.reach, point=precision.columns)
            for party in (lead, 1 - lead)
        ]
        tops, count = own[: diagonal.disjoint].max(axis=1), (diagonal.disjoint,)
        heights = Shared.input(slots.me, lead, tops, count, bound=first.bound, point=first.point)
        return cls(slots, first, second, precision.matrices, diagonal, heights)

    @property
    def me(self) -> Party:
        return self.slots.me

    def on(self, me: Party) -> "Columns":
        return replace(
            self, slots=self.slots.on(me), lead=self.lead.on(me), other=self.other.on(me)
        )

    def __len__(self) -> int:
        return len(self.lead) + len(self.other)

    async def coarse(self, point: int) -> "Columns":
        """With fewer bits, unless the columns are in shares, where rounding costs more."""
        if self.slots.link.picks is not None:
            return self
        point = min(point, self.lead.point)
        return replace(self, lead=await self.lead.round(point), other=await self.other.round(point))

    async def project(self, x: Shared, bound: float) -> Shared:
        """X'x, along the last axis of x, which is 0 in the unused slots."""

        async def part(me: Party, columns: Shared) -> Shared:
            return await x.on(me).dot(columns.T, point=self.point, bound=bound)

        return concatenate(await self.me.each(part, [self.lead, self.other]), -1).on(self.me)

    async def combine(self, weights: Shared, bound: float) -> Shared:
        """Xβ, not rounded. The bound need only hold in the used slots."""
        point, split = weights.point + self.lead.point, len(self.lead)

        async def part(me: Party, pair: tuple[Shared, Shared]) -> Shared:
            return (await pair[0].on(me).dot(pair[1], point=point, bound=bound)).within(bound / 2)

        pairs = (weights[..., :split], self.lead), (weights[..., split:], self.other)
        one, other = await self.me.each(part, pairs)
        return (one + other).on(self.me)

    async def weighted(self, x: Shared, weights: Shared | None) -> Shared:
        """Not rounded. Weights are 0 in the unused slots, and None stands for 1 in the others."""
        if weights is not None:
            return await weights.on(x.me).times(x, point=weights.point + x.point)
        return x if self.slots.used is None else await self.slots.used.on(x.me).select(x)

    async def gram(self, weights: Shared | None) -> Gram:
        is_even = weights is None and not self.slots.link.hidden
        first = self.diagonal.orthogonal if is_even else self.diagonal.disjoint
        bound = self.slots.reach**2 * (1 if weights is None else weights.bound)
        dot = partial(Shared.dot, point=self.point, bound=bound)

        async def own_block(x: Shared, skipped: int, weighted: Shared | None = None) -> Shared:
            if weights is not None and x.holder is not None and 0 < len(x) <= FEW_COLUMNS:
                return await _by_pairs(x, skipped, weights, self.point + 8, dot)
            weighted = await self.weighted(x[skipped:], weights) if weighted is None else weighted
            return await dot(weighted, x.T)

        async def other_blocks(me: Party) -> Shared:
            other = self.other.on(me)
            weighted = await self.weighted(other, weights)
            # The lead's columns are 0 in the slots that it lacks, so they need no mask.
            cross = await dot(other if weights is None else weighted, self.lead.T)
            return concatenate([cross, await own_block(other, 0, weighted)], 1)

        upper, lower = await self.me.together(
            lambda me: own_block(self.lead.on(me), first), other_blocks
        )
        later = lower[:, first : len(self.lead)].T
        rest = concatenate([concatenate([upper, later], 1), lower]).T.on(self.me).within(bound)
        if is_even and first == self.diagonal.orthonormal:
            holder = self.lead.holder or 0
            ones = Shared.input(self.me, holder, np.ones(first), (first,), bound=1, point=0)
            return Gram(ones, rest, is_unit=True)
        levels, mask = self.lead[:first], self.slots.used if weights is None else weights
        if is_even:
            squares = await levels.times(levels, point=self.point + self.slots.n.bit_length())
            return Gram((await (await squares.total()).round(self.point)).within(bound), rest)
        if mask is None:
            sums = await levels.total()
        else:
            sums = await mask.on(self.me).dot(levels.T, point=mask.point + levels.point)
        return Gram(await sums.times(self.heights, point=self.point, bound=bound), rest)


async def _by_pairs(
    x: Shared, skipped: int, weights: Shared, point: int, dot: Callable[..., Awaitable[Shared]]
) -> Shared:
    """X'WX of one party's columns, from their products, which that party works out alone."""
    rows, columns = np.nonzero(np.tri(len(x)) * (np.arange(len(x)) >= skipped)[:, None])
    sums = await dot(weights.on(x.me), (await x[rows].times(x[columns], point=point)).T)
    places = np.zeros((len(x), len(x)), np.intp)
    places[rows, columns] = places[columns, rows] = np.arange(len(rows))
    return sums[places[skipped:]]
