"""Opening a fit on shares so bluntly that it shows no row. `rough_fit.py` says what that is for."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hushfit.actors import Party, Simulator, functionality
from hushfit.protocols.blocks.floats import float_opening, reveal_floats
from hushfit.protocols.blocks.long_product import join_longs
from hushfit.protocols.blocks.opening import opening, reveal
from hushfit.protocols.blocks.ring import Ring
from hushfit.protocols.columns.whitening import STRETCH, Whitening
from hushfit.protocols.crypto.longs import Longs
from hushfit.protocols.shares import Shared
from hushfit.protocols.shares.kernels import private_opening, reveal_to
from hushfit.protocols.shares.local import width_for
from hushfit.protocols.statistics.table import Numbers

SCALE_BITS, WEIGHT_BITS, LEVEL_POINT, WOBBLE_POINT = 2, 4, 2, 12
WOBBLE, FLOOR, FARTHEST = 0.2, 2.0**-20, 9
LEVELS = Ring(64)
DEVIANCE, WEIGHTS, ROOTS, REST, LINEAR = range(5)


class Form(NamedTuple):
    """What is public about a `Shared`."""

    ring: int
    point: int
    bound: float
    holder: int | None = None

    @classmethod
    def of(cls, x: Shared | None) -> "Form | None":
        return None if x is None else cls(x.ring, x.point, x.bound, x.holder)


class Own(NamedTuple):
    shares: Sequence[Longs | None]
    """Of the deviance, the weights, the two parts of their `Whitening`, and the sum of the linear
    predictor, unless the fit is by least squares."""
    normals: Numbers
    """One for each weight."""
    uniforms: Numbers
    """Two, which move the edges of the rounding, lest a party search for exact values."""


class Sizes(NamedTuple):
    n: int
    spans: Sequence[tuple[int, int]]
    """Of each party's weights."""
    forms: Sequence[Form | None]
    """Of the shares."""


class Look(NamedTuple):
    deviance: float
    """The middle of the range that its leading bits allow."""
    weights: Numbers
    """This party's own, with noise of a standard error from each party."""
    level: float
    """The mean of the linear predictor, or 0."""


@functionality
def rough_look(a: Own, b: Own, sizes: Sizes) -> tuple[Look, Look]:
    """Both learn the deviance and the level roughly, and each its own weights."""
    deviance, weights, roots, rest, linear = (
        np.zeros(())
        if x is None or y is None or form is None
        else np.asarray(join_longs(x, y, form.ring), np.float64) / 2.0**form.point
        for x, y, form in zip(a.shares, b.shares, sizes.forms, strict=True)
    )
    each = (np.array([a.uniforms, b.uniforms]) - 0.5) * WOBBLE
    wobbles = np.rint(each * 2**WOBBLE_POINT).sum(axis=0) / 2**WOBBLE_POINT
    wobbled = float(deviance * (1 + wobbles[0]))
    step = 2.0 ** (math.floor(math.log2(abs(wobbled))) + 1 - SCALE_BITS) if wobbled else 0
    rough = math.copysign((abs(wobbled) // step + 0.5) * step, wobbled) if step else 0.0

    deviation = math.sqrt(max(rough, 0) / sizes.n) + FLOOR
    root = np.c_[np.eye(len(weights), len(roots)) * roots, rest]
    noisy = weights + deviation * root @ (a.normals + b.normals)
    step = 2.0 ** (math.floor(math.log2(deviation)) + 1 - WEIGHT_BITS)
    rounded = np.floor(noisy / step + 0.5) * step
    mean = linear / sizes.n + wobbles[1] if sizes.forms[LINEAR] else 0
    level = math.floor(mean * 2**LEVEL_POINT + 0.5) / 2**LEVEL_POINT
    first, second = (Look(rough, rounded[slice(*span)], level) for span in sizes.spans)
    return first, second


@rough_look.both
async def look_roughly(me: Party, own: Own, sizes: Sizes) -> Look:
    x = {
        index: Shared(me, words, *form)
        for index, (words, form) in enumerate(zip(own.shares, sizes.forms, strict=True))
        if words is not None and form is not None
    }
    wobble = Shared.sum_of(me, (own.uniforms - 0.5) * WOBBLE, bound=1, point=WOBBLE_POINT)
    point = x[DEVIANCE].point + WOBBLE_POINT
    wobbled = (await x[DEVIANCE].times(1 + wobble[0], point=point)).refined(point + SCALE_BITS)
    ring = Ring(wobbled.width)
    scaled = wobbled[None].to_words(ring), np.array([-wobbled.point * me.first], np.int64)
    fraction, power = math.frexp((await reveal_floats(me, scaled, ring, SCALE_BITS))[0])
    deviance = math.ldexp(fraction + np.sign(fraction) * 2.0 ** -(SCALE_BITS + 1), power)

    deviation, point, ring = _blur(deviance, sizes)
    whitening, draws = Whitening(x[ROOTS], x[REST]), own.normals * deviation
    drawn = Shared.sum_of(me, draws, bound=FARTHEST * deviation, point=x[REST].point)
    length = drawn.bound * math.sqrt(len(drawn)) * whitening.bound
    noisy = await (await x[WEIGHTS].plus(await whitening.colour(drawn, length))).round(point)
    words, opened = (await noisy.widen(2.0 ** (ring.bits - noisy.width + 1))).to_words(ring), []
    for who, span in enumerate(sizes.spans):
        opened.append(await reveal_to(me, words[slice(*span)], ring, who))
    mine = opened[me.index]
    assert mine is not None
    weights, level = np.ldexp(ring.signed(mine).astype(np.float64), -point), 0.0

    if LINEAR in x:
        mean = await (await x[LINEAR].times(1 / sizes.n)).plus(wobble[1])
        mean = await (await mean.round(LEVEL_POINT)).widen(2.0**LEVELS.bits)
        level = int(LEVELS.signed(await reveal(me, mean[None].to_words(LEVELS), LEVELS))[0])
    return Look(deviance, weights, level / 2**LEVEL_POINT)


@rough_look.simulator
async def fake_look(sim: Simulator, own: Own, look: Look, sizes: Sizes) -> None:
    fraction, power = math.frexp(look.deviance)
    leading = math.ldexp(math.trunc(fraction * 2**SCALE_BITS), power - SCALE_BITS)
    await sim.answer(float_opening, np.array([leading]))
    _, point, ring = _blur(look.deviance, sizes)
    words = ring.reduce(np.array([int(x) for x in np.ldexp(look.weights, point)], object))
    for who in 0, 1:
        await sim.answer(private_opening, None if who == sim.index else words)
    if sizes.forms[LINEAR]:
        await sim.answer(opening, LEVELS.reduce([int(look.level * 2**LEVEL_POINT)]))


def _blur(deviance: float, sizes: Sizes) -> tuple[float, int, Ring]:
    """The size of the noise, and the point and the ring in which the weights are opened."""
    form = sizes.forms[WEIGHTS]
    assert form
    deviation, count = math.sqrt(max(deviance, 0) / sizes.n) + FLOOR, max(map(max, sizes.spans))
    point = WEIGHT_BITS - math.frexp(deviation)[1]
    largest = form.bound + 2 * FARTHEST * deviation * STRETCH * (count + 1) ** 1.5
    return deviation, point, Ring(width_for(largest, point))
