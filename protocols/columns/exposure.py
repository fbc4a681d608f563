"""The rule on exposure: across the models of a run, and across the runs in a party's ledger.

Every result is a function of sums over the columns that it used, responses included. Put an
orthonormal basis of each, over the noise in that result, side by side. A row's exposure is its
leverage there, with a ridge of 1 (see `disclosure/exposure.py`). Two results whose columns differ
in one row expose that row, so the later one gets more noise, in every direction.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.columns.gram import Columns, Precision
from hushfit.protocols.columns.leverage import singles_out
from hushfit.protocols.columns.releases import EXPOSURE, WIDTHS
from hushfit.protocols.columns.site import Site
from hushfit.protocols.columns.slots import Slots
from hushfit.protocols.disclosure.exposure import exposures
from hushfit.protocols.linkage.history import LEVELS, SHARPEST, Earlier, History, Result
from hushfit.protocols.shares import Shared, concatenate
from hushfit.protocols.statistics.table import Numbers

ALONE = 0.999
"""An exposure that the far end of a curve seldom reaches."""
MOST_COLUMNS = 4000
MOST_EARLIER = 10**6
PRECISION = Precision(columns=36, matrices=48)


class Level(NamedTuple):
    noise: float
    is_raised: bool
    partners_columns: int
    """In all runs together."""
    has_gap_in_response: bool
    """A party with few unused rows holds a response or the weights, whose means would name them."""


class Own(NamedTuple):
    """What a party could work out on its whole table, to compare with the used rows' result."""

    response: bool = False
    """Or the weights."""
    coefficients: int = 0
    """Of the largest model that uses none of the other's predictors."""


async def agreed(me: Party, earlier: Earlier) -> Earlier:
    """The ledgers may differ, and a noise's size sets the form of its shares."""
    both = await WIDTHS.open(me, announcement, earlier, Earlier)
    if not all(0 <= count <= MOST_EARLIER for each in both for count in each):
        raise me.blame("an impossible number of earlier models")
    return Earlier(*map(max, *both))


async def weigh(
    slots: Slots, site: Site, history: History, bases: Numbers, models: int, own: Own
) -> Level | None:
    """The least noise that keeps everyone's exposure under the limit, or None if none does.

    `bases` has an orthonormal basis of this party's columns in each model, one vector to a row.
    """
    me, rules = slots.me, site.rules
    levels = LEVELS if rules.blur else (SHARPEST,)
    result = Result(site.table_rows, bases, slots.n, site.settings.likelihood.counts)
    first, width = await me.compute(
        lambda: (history.first_level(result, levels, rules.exposure), history.width(result))
    )
    if slots.link.hidden and models > 1 and rules.exposure < 1:
        first = max(first, await me.compute(_in_own_table, bases, levels, rules.exposure))
    # With no more unused rows than figures, trying each set of rows would find the one left out.
    unused = site.doubt.unused
    if own.coefficients and 0 < unused <= own.coefficients + 1:
        first = max(first, bisect_left(levels, history.covering(own.coefficients / slots.n)))
    need = first, own.response and 0 < unused <= models + 1
    told = await EXPOSURE.open(me, announcement, need, tuple[int, bool])
    firsts, gaps = zip(*told, strict=True)
    past = width, bool(history.notes)
    widths, pasts = zip(*await WIDTHS.open(me, announcement, past, tuple[int, bool]), strict=True)
    has_company = rules.exposure < 1 and (models > 1 or any(pasts))
    earlier = await me.compute(history.columns, site.table_rows)
    for index in range(max(*firsts, 0), len(levels)):
        if not (
            has_company
            and await _is_exposed(slots, site, np.vstack([earlier, bases / levels[index]]))
        ):
            noise = levels[index] * (2 if index else rules.blur)
            return Level(noise, index > 0, widths[1 - me.index], any(gaps))
    return None


def _in_own_table(bases: Numbers, levels: Sequence[float], limit: float) -> int:
    """The first level that covers each row in which alone two models differ, used or not.

    If unused ones were spared, the level would show which they are.
    """
    if not (alone := exposures(bases / levels[0]) > ALONE).any():
        return 0
    suits = (exposures(bases / level)[alone].max() <= limit for level in levels)
    return next((index for index, is_enough in enumerate(suits) if is_enough), len(levels))


async def _is_exposed(slots: Slots, site: Site, stack: Numbers) -> bool:
    """On shares, for both parties' columns together, in the used rows."""
    me, rows = slots.me, len(site.table_rows)
    if not me.first:  # the first party's columns hold the constant
        stack = stack - stack.mean(axis=1, keepdims=True)
    _, sizes, axes = await me.compute(lambda: np.linalg.svd(stack, full_matrices=False))
    kept = sizes > 0.1
    own, ridges = axes[kept] * math.sqrt(rows / slots.n), rows / slots.n / sizes[kept] ** 2
    widths = await WIDTHS.open(me, announcement, len(own), int)
    if not all(0 <= width <= MOST_COLUMNS for width in widths):
        raise me.blame("an impossible number of columns")
    columns, largest = await Columns.of(slots, own, widths, 0, PRECISION), 100 * slots.reach**2
    ridges = np.clip(ridges, 2 * SHARPEST**2, largest)
    ridge = concatenate(
        [
            Shared.input(me, who, ridges, (width,), bound=largest, point=columns.point)
            for who, width in enumerate(widths)
        ]
    )
    whitening = await (await columns.gram(None)).plus(ridge).whitening()
    return await singles_out(columns, own, whitening, None, site.rules.exposure, EXPOSURE)
