"""Sums of one party's small whole numbers, over the places that shared flags choose."""

from hushfit.protocols.blocks.ring import BIT, Ring, Words
from hushfit.protocols.blocks.selection import bit_times
from hushfit.protocols.shares.local import width_for
from hushfit.protocols.shares.shared import Shared


async def tally(flags: Shared, holder: int, table: Words | None, sums: int, bound: int) -> Shared:
    """The holder's `table @ flags`, for flags of 0 or 1. `bound` is a promise about the sums.

    One OT a flag carries its whole column in narrow words, which is far quicker than `dot`.
    """
    me, bits, ring = flags.me, flags.to_words(BIT), Ring(width_for(bound, 0))
    own = ring.zeros((sums, len(flags))) if table is None else ring.reduce(table)
    kept = own * bits  # (a ^ b)·v = b·v + a·(v - 2·b·v)
    terms = kept + await bit_times(me, 1 - holder, bits, own - 2 * kept, ring)
    total = ring.reduce(terms.sum(axis=1, dtype=ring.dtype))
    return await Shared.from_words(me, total, ring.bits, bound=bound, point=0).widen(4)
