"""Where the parties' rows meet: a list of slots, of which a secret n are used."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hushfit.actors import Party
from hushfit.protocols.blocks.chunks import chunks
from hushfit.protocols.blocks.ring import WORD32, WORD64, Ring
from hushfit.protocols.blocks.selection import to_ring
from hushfit.protocols.linkage import gathering
from hushfit.protocols.linkage.link import Link
from hushfit.protocols.linkage.sorting import one_hot
from hushfit.protocols.shares import Shared
from hushfit.protocols.shares.functions import Curves
from hushfit.protocols.shares.local import HEADROOM
from hushfit.protocols.statistics.table import Numbers

Codes = NDArray[np.intp]


@dataclass(frozen=True)
class Slots:
    """Sums of products run over the slots, where columns stay private and so are cheap.

    If few rows are paired, the slots are just those, and both parties' columns are in shares.
    Work that is done row by row runs on the used rows alone.
    """

    me: Party
    link: Link
    """Its rows count this party's complete rows only."""
    used: Shared | None
    """1 or 0 for each slot, unless all are used."""
    way: gathering.Way = ()

    @classmethod
    async def of(cls, me: Party, link: Link) -> "Slots":
        if not link.has_gaps:
            return cls(me, link, None)
        shares = await gathering.weights(me, link, WORD64)
        return cls(me, link, Shared.from_words(me, shares, WORD64.bits, bound=1, point=0))

    async def ordered(self, holder: int | None, keys: Numbers | None) -> "Slots":
        """With the used rows sorted by one party's keys, and then by the rows of its table."""
        return replace(self, way=await gathering.arrange(self.me, self.link, holder, keys))

    def on(self, me: Party) -> "Slots":
        """For use in a branch of `me.each` or `me.together`."""
        return replace(self, me=me, used=None if self.used is None else self.used.on(me))

    def in_any_order(self) -> "Slots":
        return self if self.link.has_gaps else replace(self, way=())

    def only_sorting(self) -> "Slots":
        """What is left to do after `in_any_order` has gathered the rows."""
        return replace(self, way=()) if self.link.has_gaps else self

    @property
    def n(self) -> int:
        return self.link.n

    @property
    def size(self) -> int:
        return self.link.slots

    @property
    def reach(self) -> float:
        """A power of two. A column with a mean square of 1/n in its table is no longer."""
        longest = max(self.link.sizes) if self.link.hidden else self.n
        return 2.0 ** ((-(-longest // self.n) - 1).bit_length() // 2 + 1)

    async def input(
        self, holder: int, values: Numbers | None, *shape: int, bound: float, point: int
    ) -> Shared:
        """One party's values for its own rows, along the last axis. Other slots get 0."""
        own = self.link.spread(values) if self.me.index == holder and values is not None else None
        return await gathering.in_slots(
            self.me, self.link, holder, own, *shape, bound=bound, point=point
        )

    async def members(self, holder: int, codes: Codes, columns: int, count: int) -> Shared:
        """For each of one party's columns, and each of `count` codes: whether a slot has that."""
        me, link = self.me, self.link
        if link.picks is None or not columns:
            flags = (codes[:, None] == np.arange(count)[:, None]).reshape(-1, codes.shape[1])
            return await self.input(holder, flags, columns * count, bound=1, point=0)
        ring = Ring((count - 1).bit_length())
        own = ring.reduce(link.spread(codes)) if me.index == holder else None
        shares = await gathering.words_in_slots(me, link, holder, own, (columns,), ring)
        bits = (await one_hot(me, shares.ravel(), ring.bits))[:count].reshape(count, columns, -1)
        words = await to_ring(me, bits.swapaxes(0, 1).reshape(-1, self.size), WORD64)
        return Shared.from_words(me, words, WORD64.bits, bound=1, point=0)

    async def along(self, curves: Curves, x: Shared, point: int) -> Shared:
        """`curves.at`, where each of its holder's places has functions of its own."""
        me, link, own = self.me, self.link, None
        if link.picks is None:
            return await curves.at(x, point)
        if me.index == curves.holder:
            parts = chunks(len(link.rows), math.prod(curves.shape))
            own = np.concatenate([await me.compute(curves.table, p, point) for p in parts], -1)
        moved = curves.holder, own, curves.shape, curves.ring(point)
        return await curves.at(x, point, await gathering.words_in_slots(me, link, *moved))

    async def total(self, x: Shared) -> Shared:
        """Over the used slots."""
        if self.used is None:
            return await x.total()
        return await (await x.dot(self.used, bound=x.bound * self.n)).widen(2**8)

    async def gather(self, x: Shared) -> Shared:
        if not self.way:
            return x
        ring = _ring_for(x)
        moved = await gathering.gather(self.me, self.way, x.to_words(ring), ring)
        return await _like(x, moved, ring)

    async def scatter(self, x: Shared) -> Shared:
        if not self.way:
            return x
        ring = _ring_for(x)
        moved = await gathering.scatter(self.me, self.way, x.to_words(ring), ring)
        return await _like(x, moved, ring)


def _ring_for(x: Shared) -> Ring:
    return next((ring for ring in (WORD32, WORD64) if x.width <= ring.bits), Ring(x.width))


async def _like(x: Shared, words: np.ndarray, ring: Ring) -> Shared:
    moved = Shared.from_words(x.me, words, min(ring.bits, x.ring), bound=x.bound, point=x.point)
    return await moved.widen(2**HEADROOM)
