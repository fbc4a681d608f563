"""Keeping a plain score from showing a party whether a row that it knows to lie out was used.

Such a row widens the spread by which all residuals are scaled, and so lowers the count. The other
party's values usually cover that. They do not if the model fits closely, or if they hardly vary.
Neither test here rests on that row, so its verdict is the same whether or not the row is used.
"""

import math
from collections.abc import Sequence

import numpy as np

from hushfit.actors import Party
from hushfit.actors.errors import Refusal
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.disclosure.exposure import Flags
from hushfit.protocols.disclosure.rules import Rules, too_far
from hushfit.protocols.linkage.gathering import in_slots
from hushfit.protocols.linkage.link import Link
from hushfit.protocols.linkage.spread import beyond, rounded_up, widest_step
from hushfit.protocols.scoring.terms import OUTLIER
from hushfit.protocols.shares import Shared, stack
from hushfit.protocols.statistics.residual_graph import REFERENCE_DEVIATION
from hushfit.protocols.statistics.table import Numbers

TAIL, GAP, NEAREST = 8, 3, 4
"""A row lies out if its gap to the next is 3 times the length of the 8 after that, and it is 4
standard deviations from the mean. A long tail is not enough, as a model may well follow one."""
SLOPE = 0.68
"""Edges a row that go as the scaled residuals shrink, for each share of their size."""
OWN_EDGES, EDGES_A_GAP = 2, 1.3
"""That one row takes with it; and the standard deviation of that, for a row picked at random."""
VARIANCE_A_ROW = 1.2
"""What faint predictions add to the count's, for each share of the observations' spread."""
POINT, FLAT, OCTAVES = 16, 2.0**-20, 2200


async def check_close_fit(
    me: Party, link: Link, values: Numbers, labels: Sequence[str], rules: Rules
) -> None:
    """Raises a Refusal if the other rows fit so well that a far one would stand out."""
    own = values[link.rows[link.present]]
    far, z = await me.compute(_far_rows, own, link.n, rules.level_rows)
    most = await me.compute(_most_explained, z, far, link.n, rules, me.first)
    for who in np.flatnonzero(await OUTLIER.open(me, announcement, most < 1, bool)).tolist():
        explained, whole = await _squared_correlation(me, link, z, far)
        limit = Shared.input(me, who, most, (), bound=1, point=POINT)
        if await (await (explained > await whole.times(limit))).open(OUTLIER):
            raise _too_close(labels[who])


async def edges_of_noise(me: Party, link: Link, values: Numbers, rules: Rules) -> float:
    """With nearly constant predictions, Bob could work out the count without each of his rows.

    He needs the order for that, which he may know even if it is Alice's.
    """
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
    size: float = (await OUTLIER.open(me, announcement, rounded_up(needed), float))[1]
    if not 0 < size <= 2 * link.n:
        raise me.blame("an impossible size of noise")
    if size * math.sqrt(2 / link.n) > REFERENCE_DEVIATION * rules.blur:
        raise too_far("the observations")
    return size


def _far_rows(values: Numbers, n: int, group: int) -> tuple[Flags, Numbers]:
    """In a whole table, and each row's distance from the others in their standard deviations."""
    x, far = _within_one(values), np.zeros(len(values), np.bool_)
    distances = abs(x - np.median(x))
    order = np.argsort(-distances)
    falling = distances[order]
    for count in range(1, min(max(group, 2), len(x) - TAIL)) if n < len(x) else ():
        is_apart = falling[count - 1] - falling[count] > GAP * np.ptp(falling[count:][: TAIL + 1])
        if is_apart and falling[count - 1] > NEAREST * x[order[count:]].std():
            far[order[:count]] = True
    return far, (x - x[~far].mean()) / (x[~far].std() or FLAT)


def _most_explained(z: Numbers, far: Flags, n: int, rules: Rules, is_predicted: bool) -> float:
    """The squared correlation at which the farthest row would move the count too plainly."""
    if not far.any():
        return 1.0
    fall = widest_step(1 - n / len(z), rules.exposure) * REFERENCE_DEVIATION / SLOPE / math.sqrt(n)
    if fall >= 1:
        return 1.0
    left = float(abs(z).max()) ** 2 / (n * ((1 - fall) ** -2 - 1))
    # Predictions that fit vary by the explained share of what the observations do.
    return 1 / (1 + left) if is_predicted else max(1 - left, -1)


async def _squared_correlation(
    me: Party, link: Link, z: Numbers, far: Flags
) -> tuple[Shared, Shared]:
    """As a fraction, among the used rows that are far at neither party."""
    own = np.zeros((3, len(link.rows)))
    own[:, link.present] = np.where(far, 0, z) ** np.arange(3)[:, None] * ~far
    f, y = [
        await in_slots(me, link, who, own if who == me.index else None, 3, bound=size, point=POINT)
        for who, size in enumerate(link.sizes)
    ]
    means = await (await f.dot(y.T)).times(1 / link.n, point=2 * POINT)
    products = await stack([means[1, 1], means[2, 0], means[0, 2]]).times(means[0, 0])
    of_means = await stack([means[1, 0], means[1, 0], means[0, 1]]).times(
        stack([means[0, 1], means[1, 0], means[0, 1]])
    )
    moments = await (await products.plus(-of_means)).round(2 * POINT)
    return await (moments[0] * moments[0]), await (moments[1] * moments[2]) + FLAT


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


def _too_close(label: str) -> Refusal:
    return Refusal(
        f"refused by the rule exposure: one row or a few lie far out in {label}, and the model "
        "fits the rest so well that the score would show their holder whether they were used. They "
        "count with or without a partner. Check for mistyped values, or leave those rows out."
    )
