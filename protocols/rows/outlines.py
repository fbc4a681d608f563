"""The outlines of pooled columns. The sites count rows, and the judges compare on shares.

All columns and all ranks share each stage, so the rounds do not grow with their number.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.comparisons import Places
from hushfit.protocols.rows.pooling import ask_judges, too_thin
from hushfit.protocols.rows.site import LONG_CHUNK, Site
from hushfit.protocols.rows.verdicts import are_negative
from hushfit.protocols.statistics.expressions import Expression, evaluate
from hushfit.protocols.statistics.knots import given_intervals
from hushfit.protocols.statistics.needs import Knots
from hushfit.protocols.statistics.outline import Binning, Outline, Outlining, rows_between
from hushfit.protocols.statistics.quantiles import STEPS, Counts, Search
from hushfit.protocols.statistics.table import Batch, Numbers

Key = TypeVar("Key")
Reader = Callable[[Sequence[Key], Batch], Mapping[Key, Numbers]]
"""Gives a batch's values for each key, sorted."""


async def thin_spline(me: Party, site: Site, needs: Sequence[Knots], rules: Rules) -> str | None:
    """The label of the first spline or column whose given knots break `interval_rows`."""
    checks = given_intervals(needs)
    if not checks:
        return None
    site = await _sorted(me, site, {each.expression for each in checks})
    counts = await _count_intervals(me, site, [(each.expression, each.points) for each in checks])
    sizes = [len(rows) for rows in counts]
    may_be_empty = np.repeat([check.may_be_empty for check in checks], sizes)
    thin = await too_thin(
        me, releases.INTERVAL_ROWS, np.concatenate(counts), sizes, rules.interval_rows, may_be_empty
    )
    return checks[thin.index(1)].label if any(thin) else None


async def pooled_outlines(
    me: Party,
    site: Site,
    n: int,
    outlinings: Mapping[Expression, Outlining],
    binnings: Mapping[Expression, Binning] = {},
) -> dict[Expression, Outline]:
    """It also completes the `binnings`, in the same rounds."""
    n += round(10 * site.aim.in_rows)  # from here on it is only a bound
    columns: dict[Expression, Outlining | Binning] = {**outlinings, **binnings}
    site = await _sorted(me, site, columns, await me.compute(_scarce, site, [*binnings]))
    while going := {x: each for x, each in columns.items() if each.searches}:
        searches = [(x, search) for x, each in going.items() for search in each.searches]
        await finish(me, site, n, searches, _known)
        asked = {x: each.cuts() for x, each in going.items()}
        every = [(x, cuts) for x, each in asked.items() for cuts in each]
        counts = await _count_intervals(me, site, [(x, cuts.points) for x, cuts in every])
        spare = [
            rows - np.minimum(cuts.least, n + 1) * me.first
            for rows, (_, cuts) in zip(counts, every, strict=True)
        ]
        lacking = iter(await are_negative(me, releases.SPACING, spare, n + 1))
        for x, each in going.items():
            each.settle(
                [[not c for c in islice(lacking, len(cuts.points) + 1)] for cuts in asked[x]]
            )
    return {x: each.result() for x, each in outlinings.items()}


async def finish(
    me: Party, site: Site, n: int, searches: Sequence[tuple[Key, Search]], read: Reader[Key]
) -> None:
    """Run searches to their end, each on at most `n` values that its key stands for."""
    while searches := [(x, search) for x, search in searches if search.open]:
        margins = await me.compute(_margins, site, searches, read, me.first)
        largest = max(search.largest_margin(n) for _, search in searches)
        question = Places(largest, margins.shape[1])
        places = await ask_judges(me, releases.QUANTILES, margins, question)
        if not all(0 < place < 2 << STEPS for place in places):
            raise me.blame("an impossible answer", me.names[0])
        answers = iter(places)
        for _, search in searches:
            search.advance(list(islice(answers, len(search.open))))


def _margins(
    site: Site, searches: Sequence[tuple[Key, Search]], read: Reader[Key], is_first: bool
) -> Counts:
    """A site's part of what the question `Places` compares with zero."""
    stages = [(x, search, search.points()) for x, search in searches]

    def count(batch: Batch) -> list[Counts]:
        columns, counts = read([x for x, _ in searches], batch), []
        for x, search, points in stages:
            rows = search.among(columns[x])
            up_to, below = rows.searchsorted(points, "right"), rows.searchsorted(points, "left")
            counts.append(np.array([up_to, below, np.full_like(below, len(rows))]))
        return counts

    margins = []
    for (_, search), (up_to, below, total) in zip(
        searches, site.total(count, 4 * LONG_CHUNK), strict=True
    ):
        first, last = search.ranks(int(total[0, 0]), is_first).T[:, :, None]
        margins.append([search.unit * up_to - first, last - search.unit * below - is_first])
    return np.concatenate(margins, axis=1)


async def _count_intervals(
    me: Party, site: Site, cuts: Sequence[tuple[Expression, Sequence[float]]]
) -> list[Counts]:
    def count(columns: Any) -> list[Counts]:
        known = _known([x for x, _ in cuts], columns)
        return [rows_between(known[x], points) for x, points in cuts]

    return list(await me.compute(site.total, count, 4 * LONG_CHUNK)) if cuts else []


def _scarce(site: Site, columns: Sequence[Expression]) -> list[Expression]:
    """Those of which this site has too few values to answer for. The others may have none."""

    def count(batch: Batch) -> list[int]:
        return [int(np.count_nonzero(~np.isnan(evaluate(x, batch)))) for x in columns]

    counts = site.total(count) if columns else []
    return [x for x, rows in zip(columns, counts, strict=True) if rows < site.rules.party_rows]


async def _sorted(
    me: Party, site: Site, columns: Collection[Expression], withheld: Collection[Expression] = ()
) -> Site:
    """Each batch holds the sorted values of these columns, and then their gaps."""
    aim = site.aim

    def sort(batch: Batch) -> dict[Expression, Numbers]:
        found = {x: aim.steadied(x, np.sort(evaluate(x, batch))) for x in columns}
        return found | {x: np.full_like(found[x], np.nan) for x in withheld}

    return await me.compute(site.mapped, sort, len(columns)) if columns else site


def _known(keys: Sequence[Expression], columns: Any) -> dict[Expression, Numbers]:
    return {x: columns[x][: columns[x].searchsorted(np.nan)] for x in keys}
