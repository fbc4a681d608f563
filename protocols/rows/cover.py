"""Whether the other sites' rows cover those that stand alone within their own site.

The sites open the blurred products C of the rows that are not lone. To a viewer who holds the part
S of that, a lone row f has the precision f'(I + C - S)⁻¹f. That is at most `_SLACK` times
f'(I + C)⁻¹f, plus f'Df for the directions D that the viewer nearly fills. The judges add up f'Df
over all viewers and rows, on shares, so that no site shows what it holds.
"""

import math

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.disclosure.exposure import BUCKETS, Flags, precision
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.noise import Noise, blur
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.comparisons import ProductBelow
from hushfit.protocols.rows.pooling import ask_judges, pooled_symmetric
from hushfit.protocols.statistics.table import Numbers

MOST_COLUMNS = 1200
"""Past this many in all the results, the sites stop asking each other, and add noise instead."""

_SLACK = 3.0  # a viewer may hold two thirds of any direction before that is looked into
_MOST_EXCESS = 1 << 27
_MOST_ROWS = 4 * BUCKETS  # a hopeful row's square is under 3
_DIRECTION_POINT, _ROW_POINT, _LIMIT_POINT = 8, 36, 6


async def uncovered(
    me: Party,
    stack: Numbers,
    lone: Flags,
    sharpness: float,
    limit: Numbers | float,
    noise: Noise,
    memory: Memory,
) -> Flags:
    """The lone rows that may be exposed. `stack` has been divided by noise down to `sharpness`."""
    if len(stack) > MOST_COLUMNS:
        return lone
    own = await me.compute(_blurred_products, stack * ~lone, noise, memory)
    pooled = await pooled_symmetric(me, releases.COVER, own, sharpness**-2)

    def weigh_lone_rows() -> tuple[Flags, Numbers, Numbers]:
        sizes, axes = np.linalg.eigh(pooled)
        whiten = (axes / np.sqrt(1 + np.maximum(sizes, 0))) @ axes.T  # the same on any processor
        rows = whiten @ stack[:, lone]
        allowed = np.broadcast_to(precision(limit), lone.shape)[lone]
        room = allowed - _SLACK * np.sum(rows**2, axis=0)
        hopeful = room > allowed / 9
        rows = rows[:, hopeful] / np.sqrt(room[hopeful])
        filled, axes = np.linalg.eigh(whiten @ own @ whiten)
        excess = np.maximum(1 / np.maximum(1 - filled, 1 / _MOST_EXCESS) - _SLACK, 0)
        return hopeful, (axes * excess) @ axes.T, rows @ rows.T

    hopeful, directions, rows = await me.compute(weigh_lone_rows)
    exposed = lone.copy()
    if await _is_small(me, directions, rows):
        exposed[lone] = ~hopeful
    return exposed


def _blurred_products(core: Numbers, noise: Noise, memory: Memory) -> Numbers:
    """Each later run opens these products again, so half of the blur is the lasting one."""
    products = core @ core.T
    size = blur(max(1, np.linalg.matrix_rank(products, hermitian=True)))
    lasting = memory.lasting_noise("blur").products(core, size)
    return np.asarray(products + noise.matrix(products, size) + lasting)


async def _is_small(me: Party, directions: Numbers, rows: Numbers) -> bool:
    """Is the trace of the product of the two pooled matrices, less each site's own, under 1?"""
    upper = np.triu_indices(len(rows))
    x = np.rint(np.ldexp((2 - np.eye(len(rows))) * directions, _DIRECTION_POINT)[upper])
    y = np.rint(np.ldexp(rows, _ROW_POINT)[upper])
    shift, sites = _DIRECTION_POINT + _ROW_POINT - _LIMIT_POINT, len(me.names)
    limit = round(math.ldexp(math.fsum(x * y), -shift)) + (me.first << _LIMIT_POINT)
    largest = sites * 2 * _MOST_EXCESS << _DIRECTION_POINT, sites * _MOST_ROWS << _ROW_POINT
    most = sites * _MOST_EXCESS * _MOST_ROWS << _LIMIT_POINT
    question = ProductBelow(max(most, *largest), 1, largest, shift)
    return bool((await ask_judges(me, releases.EXPOSURE, np.r_[x, y, limit], question))[0])
