"""The edge test on logarithms, for the short distances that hold nearly all pairs worth testing.

A row's *level* is log2(|R| / sqrt(bar)), plus an offset. There is an edge if the signs agree and
two levels add up to more than 2·log2(d) and the offsets. A level is taken once a row, after which
`neighbours` tests a pair for about a twentieth of what a product costs.

An error of e in that sum moves the circles by at most e·ln(2)·d / 2. With the rounding of R, that
stays under 1e-5 up to FARTHEST.
"""

import math

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.blocks.chunks import chunks
from hushfit.protocols.blocks.comparison import is_negative
from hushfit.protocols.blocks.decomposition import decompose
from hushfit.protocols.blocks.logarithm import POINT, Logs, logarithms, take_logs
from hushfit.protocols.blocks.products import bits_of
from hushfit.protocols.blocks.ring import Bits, Ring, Words
from hushfit.protocols.residual import fixed_point
from hushfit.protocols.residual.band import tally
from hushfit.protocols.residual.fixed_point import SPREAD_BITS, Scaled
from hushfit.protocols.residual.neighbours import LANES, compare_sums

FARTHEST = LANES - 1
OFFSET, WHOLE_BITS, PLACES = SPREAD_BITS + 1, 5, 24  # so a level is in [0, 32)
LEVEL_POINT = POINT + 1
BARS = Ring(2 * SPREAD_BITS + 2)
ROUGH_PLACES = 8
WORDS_A_ROW = 64


def least_sum(distance: int) -> int:
    """Of two levels that are cut to PLACES, which loses one unit on average."""
    return round(math.ldexp(2 * (math.log2(distance) + OFFSET), PLACES) - 0.5)


def near_edges(scaled: Scaled, farthest: int) -> int:
    """In the clear, for ideal functionalities."""
    r, bar = (x.astype(np.int64) for x in scaled)
    exact = 2 * logarithms(r) - logarithms(bar) + (OFFSET << LEVEL_POINT)
    levels = exact >> LEVEL_POINT - PLACES
    return sum(
        int(np.sum((levels[:-d] + levels[d:] >= least_sum(d)) & (r[:-d] ^ r[d:] >= 0)))
        for d in range(1, farthest + 1)
    )


async def take_levels(me: Party, scaled: Scaled) -> Logs:
    """Shares of each row's sign, and of its level with LEVEL_POINT bits after the point."""
    ring = fixed_point.residual_ring(len(scaled.residuals))
    parts = [(scaled.residuals[part], ring) for part in chunks(len(scaled.residuals), WORDS_A_ROW)]
    bar, *rows = await me.each(lambda me, part: take_logs(me, *part), [(scaled.bar, BARS), *parts])
    signs, sizes = map(np.concatenate, zip(*rows, strict=True))
    return Logs(signs, 2 * sizes - bar.sizes + (OFFSET * me.first << LEVEL_POINT))


async def find_large(me: Party, levels: Logs, near: int) -> Bits:
    """Shares of a flag on every row with |z| > near / 2, and perhaps on those within 1% of it.

    Which of those get one depends on the shares. The count of edges does not.
    """
    least = math.floor(math.ldexp(math.log2(near) + OFFSET, ROUGH_PLACES) + 0.01) - 2
    rough = levels.sizes >> LEVEL_POINT - ROUGH_PLACES
    return await is_negative(
        me, (least - 1) * me.first - rough, Ring(ROUGH_PLACES + WHOLE_BITS + 2)
    )


async def count_near(me: Party, levels: Logs, farthest: int) -> Words:
    """Shares of the number of edges of length up to `farthest`."""
    n, width = len(levels.signs), WHOLE_BITS + PLACES
    constants = [(2 << width) - least_sum(max(d, 1)) for d in range(LANES)]

    async def step(me: Party, own: slice) -> Words:
        rows = slice(own.start, min(n, own.stop + farthest))
        digits = await decompose(
            me, levels.sizes[rows], LEVEL_POINT - PLACES, LEVEL_POINT + WHOLE_BITS
        )
        words = await compare_sums(me, np.vstack([digits, levels.signs[rows]]), constants)
        edges = bits_of(words[: own.stop - own.start], Ring(LANES))
        pairs = [edges[d, : max(0, n - d - own.start)] for d in range(1, farthest + 1)]
        return await tally(me, np.concatenate(pairs))

    return np.asarray(np.sum(await me.each(step, chunks(n, WORDS_A_ROW)), axis=0, dtype=np.uint32))
