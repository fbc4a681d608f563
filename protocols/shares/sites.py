"""From the sum of K sites' values to shares that the first two sites hold.

Those two together could open the sum. No coalition learns more of the other sites' values.
"""

import numpy as np
from numpy.typing import ArrayLike

from hushfit.actors import Party
from hushfit.protocols.blocks.ring import Ring, Words
from hushfit.protocols.blocks.summation import gather
from hushfit.protocols.crypto import longs
from hushfit.protocols.shares.local import HEADROOM, encode, width_for
from hushfit.protocols.shares.shared import Shared


async def sum_of_sites(me: Party, values: ArrayLike, *, bound: float, point: int) -> Shared | None:
    """Each site's values are within the bound. Later sites get None.

    Go on with `me.among(me.names[:2], lambda pair: ... total.on(pair) ...)`.
    """
    own, ring = summands(values, bound, point)
    # The second site draws its share, and takes it off the sum that the first receives.
    drawn = ring.random(me.tape, own.shape) if me.index == 1 else ring.zeros(own.shape)
    gathered = await gather(me, own - drawn, ring)
    if me.index > 1:
        return None
    share = (drawn if gathered is None else gathered).reshape(np.shape(values))
    return Shared.from_words(me, share, ring.bits, bound=bound * len(me.names), point=point)


def summands(values: ArrayLike, bound: float, point: int) -> tuple[Words, Ring]:
    """A site's values, laid end to end, in a ring that has room for the sum."""
    ring = Ring(width_for(bound, point) + HEADROOM)
    words = encode(np.ravel(values), (np.size(values),), bound, point, ring.bits)
    return ring.reduce(longs.to_integers(words, ring.bits) if ring.wide else words[0]), ring
