"""How many levels a factor has among all the sites, which no one site can see."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hushfit.actors.errors import BadInput
from hushfit.protocols.rows.contents import MOST_LEVELS
from hushfit.protocols.statistics.table import Text
from hushfit.tables.source import quoted


class Levels(NamedTuple):
    here: int
    likely: int  # in all
    most: int  # if no two sites share one


def estimated(column: Text, sites: int) -> Levels:
    """Levels that this site has once or twice tell of others that it missed by chance.

    Their number is the bias-corrected Chao1 estimate. Each further site finds about `once` of them
    at first, and fewer as they run out.
    """
    counts = np.bincount(column.codes[column.codes >= 0])
    here, once, twice = (int(np.count_nonzero(x)) for x in (counts, counts == 1, counts == 2))
    unseen = once * (once - 1) / (2 * (twice + 1))
    likely = here + round(unseen and unseen * -math.expm1(-(sites - 1) * once / unseen))
    return Levels(here, likely, here * sites)


def check_given(given: Mapping[str, int], factors: list[str]) -> None:
    for column, count in given.items():
        if column not in factors:
            known = ", ".join(map(quoted, factors)) or "none"
            raise BadInput(
                f"--levels names {quoted(column)}, but the columns whose levels this party cannot "
                f"count are: {known}"
            )
        if not isinstance(count, int) or not 2 <= count <= MOST_LEVELS:
            raise BadInput(f"--levels needs from 2 to {MOST_LEVELS} levels for {quoted(column)}")
