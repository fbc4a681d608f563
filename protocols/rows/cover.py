"""Whether the other sites' rows cover those that stand alone within their own site.

The sites open the blurred products C of the rows that are not lone. To a viewer who holds the part
S of that, a lone row f has the precision f'(I + C - S)⁻¹f. That is at most `_SLACK` times
f'(I + C)⁻¹f, plus f'Df for the directions D that the viewer nearly fills. The judges add up f'Df
over all viewers and rows, on shares, so that no site shows what it holds.
"""

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.blocks.ring import WORD64, Words
from hushfit.protocols.disclosure.exposure import Flags, precision
from hushfit.protocols.disclosure.noise import Noise, blur
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.bounds import product_within
from hushfit.protocols.rows.judges import Question
from hushfit.protocols.rows.pooling import ask_judges, pooled_symmetric
from hushfit.protocols.statistics.table import Numbers

MOST_COLUMNS = 1200
"""Past this many in all the results, the sites stop asking each other, and add noise instead."""

_SLACK = 3.0  # a viewer may hold two thirds of any direction before that is looked into
_DIRECTION_POINT, _ROW_POINT = 8, 32


async def uncovered(
    me: Party, stack: Numbers, lone: Flags, sharpness: float, limit: float, noise: Noise
) -> Flags:
    """The lone rows that may be exposed. `stack` has been divided by noise down to `sharpness`."""
    if len(stack) > MOST_COLUMNS:
        return lone
    core = stack[:, stack.any(axis=0) & ~lone]
    own = core @ core.T
    own += await me.compute(noise.matrix, own, blur(len(stack)))
    pooled = await pooled_symmetric(me, releases.COVER, own, sharpness**-2)

    def weigh_lone_rows() -> tuple[Flags, Numbers, Numbers]:
        sizes, axes = np.linalg.eigh(pooled)
        whiten = (axes / np.sqrt(1 + np.maximum(sizes, 0))) @ axes.T  # the same on any processor
        rows = whiten @ stack[:, lone]
        room = precision(limit) - _SLACK * np.sum(rows**2, axis=0)
        hopeful = room > precision(limit) / 9
        rows = rows[:, hopeful] / np.sqrt(room[hopeful])
        filled, axes = np.linalg.eigh(whiten @ own @ whiten)
        excess = np.maximum(1 / np.maximum(1 - filled, 1e-8) - _SLACK, 0)
        return hopeful, (axes * excess) @ axes.T, rows @ rows.T

    hopeful, directions, rows = await me.compute(weigh_lone_rows)
    exposed = lone.copy()
    if await _is_small(me, directions, rows):
        exposed[lone] = ~hopeful
    return exposed


async def _is_small(me: Party, directions: Numbers, rows: Numbers) -> bool:
    """Is the trace of the product of the two pooled matrices, less each site's own, under 1?"""
    upper = np.triu_indices(len(rows))
    x = _fixed(directions[upper] * np.where(upper[0] == upper[1], 1, 2), _DIRECTION_POINT)
    y = _fixed(rows[upper], _ROW_POINT)
    one = 1 << (_DIRECTION_POINT + _ROW_POINT)
    rounding = one // 8  # or a product of zero could come out just below it
    constant = (rounding * me.first - int((x * y).sum())) % 2**64
    pair = np.array([np.append(x, np.uint64(me.first)), np.append(y, np.uint64(constant))])
    question = Question(product_within, WORD64, 1, (one + rounding,))
    return bool((await ask_judges(me, releases.EXPOSURE, pair, question))[0])


def _fixed(values: Numbers, point: int) -> Words:
    return WORD64.reduce(np.rint(np.ldexp(values, point)).astype(np.int64))
