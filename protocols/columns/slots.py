"""Where the parties' rows meet: a list of slots, of which a secret n are used."""

from dataclasses import dataclass, replace

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.blocks.ring import WORD32, WORD64, Ring
from hushfit.protocols.linkage import gathering
from hushfit.protocols.linkage.link import Link
from hushfit.protocols.shares import Shared
from hushfit.protocols.shares.local import HEADROOM
from hushfit.protocols.statistics.table import Numbers


@dataclass(frozen=True)
class Slots:
    """Sums of products run over the slots, where columns stay private and so are cheap.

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
        if not link.hidden:
            return cls(me, link, None)
        shares = await gathering.weights(me, link, WORD64)
        return cls(me, link, Shared.from_words(me, shares, WORD64.bits, bound=1, point=0))

    async def ordered(self, holder: int | None, keys: Numbers | None) -> "Slots":
        """With the used rows sorted by one party's keys, and then by the rows of its table."""
        return replace(self, way=await gathering.arrange(self.me, self.link, holder, keys))

    def in_any_order(self) -> "Slots":
        return self if self.link.hidden else replace(self, way=())

    def only_sorting(self) -> "Slots":
        """What is left to do after `in_any_order` has gathered the rows."""
        return replace(self, way=()) if self.link.hidden else self

    @property
    def n(self) -> int:
        return self.link.n

    @property
    def size(self) -> int:
        return self.link.slots

    @property
    def reach(self) -> float:
        """A power of two. A column with a mean square of 1/n in its table is no longer."""
        longest = min(self.link.slots, max(self.link.sizes))
        return 2.0 ** ((-(-longest // self.n) - 1).bit_length() // 2 + 1)

    async def input(
        self, holder: int, values: Numbers | None, *shape: int, bound: float, point: int
    ) -> Shared:
        """One party's values for its own rows, along the last axis. Other slots get 0."""
        own = self.link.spread(values) if self.me.index == holder and values is not None else None
        whole = *shape, self.link.slots
        return Shared.input(self.me, holder, own, whole, bound=bound, point=point)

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
