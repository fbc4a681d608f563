"""The sides of one party's splits, in shares: counting rows in them, and finding rows in them.

An array over the sides ends in two axes, for the side and for the split.
"""

from typing import NamedTuple

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.blocks.ring import Words
from hushfit.protocols.columns.splits import Splits
from hushfit.protocols.disclosure.exposure import Flags
from hushfit.protocols.shares import Shared, stack
from hushfit.protocols.shares.tallies import tally


class Sides(NamedTuple):
    holder: int
    own: Flags | None
    """The holder's `is_below`, in the clear."""
    is_below: Shared
    is_large: Shared
    has_wider: Shared
    """The side lies within the next wider one of its column."""
    is_rough: Shared
    """That wider side has several more values."""

    @classmethod
    def input(cls, me: Party, holder: int, own: Splits | None, count: int, places: int) -> "Sides":
        def on_both_sides(flags: Flags) -> Flags:
            return np.array([flags, np.roll(flags, 1)])

        values = [*own[:2], *map(on_both_sides, own[2:])] if own else [None] * 4
        shapes = (count, places), (2, count), (2, count), (2, count)
        pairs = zip(values, shapes, strict=True)
        shared = (Shared.input(me, holder, x, shape, bound=1, point=0) for x, shape in pairs)
        return cls(holder, own and own.is_below, *shared)

    async def sizes(self, present: Shared) -> Shared:
        """How many rows each side holds, which their holder knows."""
        return await _with_the_rest(self.is_below.sum(1), present)

    async def counts(self, rows: Shared) -> Shared:
        """How many of these rows each side holds."""
        below = await tally(rows, self.holder, self.own, len(self.is_below), len(rows))
        return await _with_the_rest(below, rows)

    async def times_in(self, chosen: Shared) -> Shared:
        """How many of the chosen sides hold each row. There may be several choices."""
        below, above, most = chosen[..., 0, :], chosen[..., 1, :], 2 * chosen.shape[-1]
        surplus = await (below - above).dot(self.is_below, bound=most)
        return (await surplus.plus(above.sum(-1)[..., None])).within(most)

    async def of_wider(self, values: Shared) -> Shared:
        """For each side, the value of the next wider one, or else 0."""
        return await self.has_wider.select(_moved(values, -1))

    async def of_narrower(self, values: Shared) -> Shared:
        return _moved(await self.has_wider.select(values), 1)

    async def widened(self, chosen: Shared) -> Shared:
        """Also the next wider sides, where a criterion may run through the rows that they add."""
        return await (chosen + _moved(await self.is_rough.select(chosen), 1) > 0)


async def _with_the_rest(below: Shared, rows: Shared) -> Shared:
    above = await (await rows.total()).plus(-below)
    return stack([below, above.within(len(rows))])


def _moved(values: Shared, steps: int) -> Shared:
    """Towards the wider sides. The first sides widen as the splits rise, and the second narrow."""

    def move(words: Words) -> Words:
        return np.stack([np.roll(words[0], steps), np.roll(words[1], -steps)])

    return values.rearranged(move)
