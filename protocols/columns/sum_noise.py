"""Noise in a sum of squares, of a size that one party keeps secret, drawn by the other.

Many models give the same sum, and fresh noise would average out over them. So it lasts: a larger
size adds a fresh part to the noise of a smaller one, as time does in a Brownian motion.
"""

import hashlib
import math
from typing import NamedTuple

import msgspec
import numpy as np

from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.linkage.alignment import Records
from hushfit.protocols.shares import Shared
from hushfit.protocols.statistics.table import Numbers

LARGEST, FARTHEST = 0.3, 2.4
"""The noise's share of its sum, and its draw's standard deviations. So the sum stays above 0."""
STEPS = 4
"""Sizes are rounded up to a ladder with so many steps for each doubling."""
MEMORY, MIDDLE = 32, 1 << 13
"""The steps that a draw rests on, and the step of 1."""
POINT = 12


class Noises(NamedTuple):
    lasting: Noise
    fresh: Noise
    """This model's alone."""

    def fork(self, label: str) -> "Noises":
        return Noises(self.lasting.fork(label), self.fresh.fork(label))


def lasting_noise(memory: Memory, records: Records) -> Noise:
    """The same for as long as a party's rows are."""
    digest = hashlib.blake2b(msgspec.msgpack.encode(records.ids) + records.complete.tobytes())
    return memory.lasting_noise(f"sums {digest.hexdigest()}")


async def noise_in(
    total: Shared, unit: int, holder: int, deviation: float, share: float, noises: Noises
) -> Shared:
    """Of the holder's `deviation`, but at most this `share` of a total in units of 2^unit."""
    me, top = total.me, math.frexp(total.bound)[1] - 1
    rungs = STEPS * (top + total.point)  # a count's deviance lies far below its bound
    below = STEPS * (unit + top - math.log2(deviation)) if deviation else rungs
    rung = math.floor(min(max(below, 0), rungs - 1))
    own = 2.0 ** (top - rung / STEPS) * bool(deviation)
    size = Shared.input(me, holder, own, (), bound=total.bound, point=total.point)
    most = await (await total.times(min(share, LARGEST))).widen(2**4)

    draws = _draws(noises.lasting, STEPS * (unit + top), rungs)
    drawn = Shared.input(me, 1 - holder, draws, (rungs,), bound=FARTHEST, point=POINT)
    chosen = Shared.input(me, holder, np.arange(rungs) == rung, (rungs,), bound=1, point=0)
    lasting = await size.times(await drawn.dot(chosen, bound=FARTHEST), point=total.point)
    # The share differs from model to model, and one draw at two sizes would cancel.
    draw = noises.fresh.normal(()).clip(-FARTHEST, FARTHEST)
    fresh = Shared.input(me, 1 - holder, draw, (), bound=FARTHEST, point=POINT)
    return await (await (size < most)).select(lasting, await most.times(fresh, point=total.point))


def _draws(noise: Noise, highest: int, rungs: int) -> Numbers:
    """Standard normal values, for this step of the ladder and then for each lower one."""
    parts = 2.0 ** (-np.arange(MEMORY) / STEPS)
    fresh = noise.normal(2 * MIDDLE)[MIDDLE + highest :: -1][: rungs + MEMORY - 1]
    draws = np.correlate(fresh, parts / np.linalg.norm(parts))
    return np.asarray(draws.clip(-FARTHEST, FARTHEST))
