"""Keeping a plain score from showing a party whether one of its rows was used.

A row with a huge residual widens the spread by which all are scaled, and so lowers the count. A cap
limits that to what the other party's values cover. If those hardly vary, noise takes their place.
The sizes of both rest on the whole tables, and not on which rows are used.
"""

import math

import numpy as np

from hushfit.actors import Party
from hushfit.actors.composed import composed
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.disclosure.rules import Rules, too_far
from hushfit.protocols.linkage.link import Link
from hushfit.protocols.linkage.noise_sizes import asked_sizes
from hushfit.protocols.linkage.spread import beyond, rounded_up, widest_step
from hushfit.protocols.residual.normalisation import Column
from hushfit.protocols.scoring import plain_noise
from hushfit.protocols.scoring.repeats import edge_noise, edges_a_person
from hushfit.protocols.scoring.terms import EDGES_A_GAP, OUTLIER, OWN_EDGES, SLOPE, VARIANCE_A_ROW
from hushfit.protocols.shares import Shared
from hushfit.protocols.statistics.residual_graph import REFERENCE_DEVIATION
from hushfit.protocols.statistics.table import Numbers

OCTAVES = 2200


def largest_residual(link: Link, rules: Rules) -> float | None:
    """In standard deviations of the others, if residuals are to be capped."""
    if not (link.hidden and rules.hides_use):
        return None
    fall = widest_step(0.5, rules.exposure) * REFERENCE_DEVIATION / SLOPE / math.sqrt(link.n)
    return round(math.sqrt(link.n * ((1 - fall) ** -2 - 1)), 1) if fall < 0.9 else None


@composed(plain_noise.edges_of_noise, [OUTLIER])
async def edges_of_noise(me: Party, column: Column, rules: Rules) -> float:
    """Both learn what noise the count needs, if the predictions are nearly constant.

    Bob could then work out the count without each of his rows. He needs the order for that, which
    he may know even if it is Alice's.
    """
    values, link = column
    own, needed = values[link.rows[link.present]], 0.0
    if not me.first and len(own) > link.n:
        needed = await me.compute(_needed_without_cover, own, link.n, rules)
    if not (await OUTLIER.open(me, announcement, needed > 0, bool))[1]:
        return 0.0
    share = 1 if me.first else min(needed**2 / (VARIANCE_A_ROW * link.n), 1)
    octaves = await me.compute(_log_spread, own) + math.log2(share)
    hers, his = (Shared.input(me, who, octaves, (), bound=OCTAVES, point=4) for who in (0, 1))
    if not await (await (hers < his)).open(OUTLIER):
        return 0.0
    (size,) = await asked_sizes(me, OUTLIER, 1, rounded_up(needed), most=2 * link.n)
    if edge_noise(link.n, size / edges_a_person(link.n)) > rules.blur:
        raise too_far("the observations")
    return size


def _needed_without_cover(values: Numbers, n: int, rules: Rules) -> float:
    """Noise in edges, if only the other unused rows hide the farthest."""
    x, unused = _within_one(values), len(values) - n
    squares = (x - x.mean()) ** 2
    share = min(squares.max() / (n * squares.mean() or 1), 1)
    step = OWN_EDGES + n * SLOPE * (1 - math.sqrt(1 - share))
    doubt = EDGES_A_GAP * math.sqrt(min(unused - 1, n))
    return beyond(step / widest_step(unused / len(x), rules.exposure), doubt)


def _within_one(values: Numbers) -> Numbers:
    """Their squares could overflow."""
    return np.asarray(values / (abs(values).max() or 1))


def _log_spread(values: Numbers) -> float:
    spread = float(_within_one(values).std() * abs(values).max())
    return math.log2(spread) if spread else -OCTAVES / 2
