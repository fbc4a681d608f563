"""Whether the used rows are nearly all of one range of one column, or of the IDs or the rows.

In that order they are one run with a few holes, and the variance of their ranks tells about how
many. A few rows that went unused by chance can give the same variance, but they seldom lie at the
very ends of an order. This sees a range however narrow, and bears a few exceptions.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hushfit.protocols.columns.seating import Seating
from hushfit.protocols.disclosure.exposure import Flags
from hushfit.protocols.shares import Shared
from hushfit.protocols.statistics.table import Numbers

NEIGHBOURS = 5
"""Rows in the next value past each end of a whole stratum. Fewer could be holes in a larger one."""
MOST_ORDERS, MOST_STARTS, PADDING = 64, 32, 4

Ranks = NDArray[np.intp]


class Orders(NamedTuple):
    """Those of a party's table in which some stratum has about n rows."""

    ranks: Ranks
    """By order and place, with -1 where there is no row."""
    starts: Ranks
    """By order, the first ranks of its strata of just n rows, and then the table's length."""
    is_list: Flags
    """By order: it is that of the IDs or the rows. Extracts often overlap in just such a run."""

    @classmethod
    def of(
        cls,
        lists: Sequence[Ranks],
        columns: Iterable[Numbers],
        seating: Seating,
        n: int,
        holes: int,
    ) -> "Orders":
        ranks, starts, rows, mixed = [], [], len(seating.rows), np.argsort(seating.scattered)
        for column in chain(lists, columns):
            counts = np.unique(column, return_counts=True)[1]
            edges = np.cumsum(np.r_[0, counts])
            fits = edges.searchsorted(edges + n) < edges.searchsorted(edges + n + holes)
            if len(counts) > 1 and fits.any():
                ranks.append(np.empty(rows, np.intp))
                ranks[-1][mixed[np.argsort(column[mixed], kind="stable")]] = np.arange(rows)
                is_large = counts >= NEIGHBOURS
                firsts, lasts = edges[np.r_[True, is_large]], edges[np.r_[is_large, True]]
                found = np.intersect1d(firsts, lasts - n)
                starts.append(np.r_[found, np.full(MOST_STARTS, rows)][:MOST_STARTS])
            if len(ranks) == MOST_ORDERS:
                break
        padded = np.r_[: len(ranks), [0] * (-len(ranks) % PADDING)].astype(np.intp)
        in_places = seating.laid(np.array(ranks)[padded], -1)
        return cls(in_places, np.array(starts, np.intp)[padded], padded < len(lists))


class Finding(NamedTuple):
    """Of a search for one kind of stratum, in shares of 0 or 1."""

    are_few: Shared
    """For each limit on the holes."""
    is_whole: Shared
    """Then only a range of one column still counts as a stratum with holes."""
    is_surely_whole: Shared
    """Then none does."""


async def runs(
    holder: int, own: Orders | None, width: int, used: Shared, n: int, limits: Shared
) -> Finding:
    """A hole counts as 1.5 in the middle of a run, and less towards its ends.

    `limits` are the holder's, in eighths.
    """
    me, places = used.me, len(used)
    ranks = squares = is_end = most_at_ends = firsts = is_list = None
    if own is not None:
        ranks, rows = own.ranks.clip(0), int(own.ranks.max()) + 1
        unused, squares, firsts = rows - n, ranks**2, n * own.starts + n * (n - 1) // 2
        is_end = (own.ranks >= 0) & ((ranks < unused) | (ranks >= n))
        most_at_ends = min(2 * unused, rows) - (unused + 1) // 2
        is_list = own.is_list

    def private(values: ArrayLike | None, bound: int, *shape: int) -> Shared:
        return Shared.input(me, holder, values, shape, bound=bound, point=0)

    sums, of_squares, ends = [
        await private(values, bound, width, places).dot(used, bound=n * bound)
        for values, bound in ((ranks, places), (squares, places**2), (is_end, 1))
    ]
    # This is 2n³ times the holes, in whole numbers.
    spread = await (await of_squares.times(12 * n)).plus(-await (await (sums * sums)).times(12))
    least = await Shared.constant(me, n * n - 1, point=0).times(n)
    excess = await spread.plus(-await least.times(n))
    most = await (await (await limits.times(n)).times(n)).times(n)
    are_few = await (excess < most.scaled(-2)[:, None])
    are_outside = await (ends <= private(most_at_ends, places))

    shift = await sums[:, None].plus(-private(firsts, 2 * n * places, width, MOST_STARTS))
    misfit = await excess[:, None].plus(await (shift * shift))
    are_in_doubt = await (excess >= private(is_list, 1, width))
    are_found = await (are_outside + are_in_doubt + are_few > 2)
    is_whole = await (are_in_doubt.sum() < width)
    return Finding(await are_found.any(axis=1), is_whole, await (await (misfit < 1)).any())
