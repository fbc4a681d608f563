"""From the sum of K sites' values to shares that the first two sites hold.

Those two together could open the sum. No coalition learns more of the other sites' values.
"""

import numpy as np
from numpy.typing import ArrayLike

from hushfit.actors import Party
from hushfit.protocols.blocks.ring import Ring
from hushfit.protocols.blocks.summation import gather
from hushfit.protocols.crypto import longs
from hushfit.protocols.shares.local import encode, roomy, width_for
from hushfit.protocols.shares.shared import Shared


async def sum_of_sites(me: Party, values: ArrayLike, *, bound: float, point: int) -> Shared | None:
    """Each site's values are within the bound. Later sites get None.

    Go on with `me.among(me.names[:2], lambda pair: ... total.on(pair) ...)`.
    """
    shape, total_bound = np.shape(values), bound * len(me.names)
    ring = Ring(roomy(width_for(total_bound, point)))
    own = longs.to_integers(encode(values, shape, bound, point, ring.bits), ring.bits).ravel()
    # The second site draws its share, and takes it off the sum that the first receives.
    drawn = ring.random(me.tape, own.shape) if me.index == 1 else ring.zeros(own.shape)
    gathered = await gather(me, ring.reduce(own) - drawn, ring)
    if me.index > 1:
        return None
    share = (drawn if gathered is None else gathered).reshape(shape)
    return Shared.from_words(me, share, ring.bits, bound=total_bound, point=point)
