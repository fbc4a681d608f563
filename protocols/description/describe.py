"""Table 1: counts by group, and each continuous column's mean, spread and quartiles.

Each site adds noise of about half a person to its counts and sums. Which counts are small is then
decided on shares, from the noisy counts, and those are never opened. Quartiles are round numbers
within a few rows of the true ones.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import msgspec
import numpy as np

from hushfit.actors import Party
from hushfit.actors.composed import composed
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.description import hiding, releases
from hushfit.protocols.description.hiding import Flags, Hiding
from hushfit.protocols.description.moments import Sample, noise_bound, open_moments
from hushfit.protocols.description.plain import plain_description
from hushfit.protocols.description.strength import Strengths, strengths_for
from hushfit.protocols.description.table import (
    Description,
    Layout,
    Place,
    Request,
    present,
    quantile_search,
    thresholds,
)
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.disclosure.rules import Rules, strictest
from hushfit.protocols.disclosure.turns import before_results
from hushfit.protocols.rows import releases as row_releases
from hushfit.protocols.rows.census import Census, mixed, take_census
from hushfit.protocols.rows.cohort import Cohort, inspect
from hushfit.protocols.rows.factors import (
    CAPACITIES,
    common_names,
    name_levels,
    size_up,
    too_many_levels,
)
from hushfit.protocols.rows.outlines import finish
from hushfit.protocols.rows.pooling import pooled_numbers
from hushfit.protocols.rows.site import LONG_CHUNK, Aim, Site
from hushfit.protocols.rows.start import begin
from hushfit.protocols.rows.verdicts import MOST_ROWS, are_negative
from hushfit.protocols.statistics.expressions import value
from hushfit.protocols.statistics.knots import Room
from hushfit.protocols.statistics.outline import centre_and_scale
from hushfit.protocols.statistics.table import Batch, Numbers, Rows

COUNT_NOISE = 0.55
"""In rows."""

_GRID = 256  # steps to a row, in the noisy counts that the judges compare


def site_for(request: Request, name: str, table: Rows, rules: Rules, memory: Memory) -> Site:
    """A site's input to `table_one`. This reads its rows once, and checks their values."""
    cohort = Cohort(table, name, request.condition, needed=None)
    found = inspect(cohort, lambda batch: [value(x, batch) for x in request.every])
    return Site(cohort, rules, memory, found)


async def _layout(me: Party, census: Census, request: Request, rules: Rules) -> Layout:
    texts, few = census.of_kind("text"), census.of_kind("few", "mixed")
    of_few, of_texts = await me.together(
        lambda me: size_up(me, [census.own[x].tally for x in few], [2], 0, census.salt),
        lambda me: size_up(me, [census.own[x].tally for x in texts], CAPACITIES, 0, census.salt),
    )
    bounds = {}
    for x, (bound, _) in zip([*few, *texts], of_few + of_texts, strict=True):
        if bound:
            bounds[x] = bound
        elif census.kinds[x] != "few":
            raise (mixed if census.kinds[x] == "mixed" else too_many_levels)(x.label)
    names = await common_names(me, releases.COMMON_LEVELS, census, bounds, rules.level_rows)
    return Layout(request, *await name_levels(me, census, names, sum(bounds.values())))


def _blurred(counts: list[Numbers], noise: Noise, strengths: Strengths) -> list[Numbers]:
    """Each column's cells add up to the same noisy size of a group, which so is told but once."""
    of_sizes = noise.part(np.full((len(counts[0]), 1), COUNT_NOISE * strengths.sizes))
    blurred = []
    for table, strength in zip(counts, strengths.counts, strict=True):
        own = noise.part(np.full(table.shape, COUNT_NOISE * strength))
        takers = max(1, table.shape[1] - 2)  # the named levels, or else the values of a number
        own[:, :takers] += (of_sizes - own.sum(axis=1, keepdims=True)) / takers
        blurred.append(table + own)
    return blurred


async def _signs(me: Party, margins: Sequence[Numbers]) -> list[Flags]:
    steps = [np.rint(_GRID * each).astype(np.int64) for each in margins]
    signs = iter(await are_negative(me, releases.SMALL_COUNTS, steps, _GRID * MOST_ROWS))
    return [np.reshape(list(islice(signs, each.size)), each.shape) for each in margins]


async def _open_counts(
    me: Party, counts: list[Numbers], blurred: list[Numbers], rules: Rules
) -> tuple[list[Numbers], list[Numbers], list[bool]]:
    """The tables with NaN for what is hidden, this site's parts, and which columns have gaps."""
    of_cell, of_pool = (limit * me.first for limit in thresholds(rules))
    missing = -np.array([table[:, -1].sum() for table in counts])
    margins = [hiding.cell_margins(table, of_cell) for table in blurred]
    any_missing, *small = await _signs(me, [missing, *margins])
    shown = [hiding.shown_cells(each) for each in small]
    pools = [hiding.pool_margins(t, s[0], of_pool) for t, s in zip(blurred, shown, strict=True)]
    hidings = [Hiding(*s, pool) for s, pool in zip(shown, await _signs(me, pools), strict=True)]

    own = [each.apply(table) for each, table in zip(hidings, blurred, strict=True)]
    parts = [table[each.shown] for each, table in zip(hidings, own, strict=True)]
    opened = iter(await pooled_numbers(me, releases.COUNTS, np.concatenate(parts), 2.0**32))
    tables = [np.full(each.shown.shape, np.nan) for each in hidings]
    for table, each in zip(tables, hidings, strict=True):
        table[each.shown] = list(islice(opened, each.shown.sum()))
    return tables, own, any_missing.tolist()


def _steadied(
    layout: Layout, aim: Aim, places: Sequence[Place], batch: Batch
) -> dict[Place, Numbers]:
    columns, values = layout.request.expressions, layout.values(places, batch)
    return {at: aim.steadied(columns[at.column], x) for at, x in values.items()}


@composed(plain_description, releases.RELEASES)
async def table_one(me: Party, site: Site, request: Request) -> Description:
    """Everyone learns the table, and the pooled values that the outcome lists as opened."""
    rules = strictest(await row_releases.RULES.open(me, announcement, site.rules, Rules))
    if len(me.names) < rules.sites:
        raise rules.refusal("sites")
    site = replace(site, rules=rules)
    run = await begin(me, site, request, request.every, by=request.grouping)
    layout = await _layout(me, await take_census(me, site, request.every, rules), request, rules)
    strengths = await me.compute(strengths_for, request, site.memory, run.name, bool(rules.blur))
    await before_results(me)
    counts = list(await me.compute(site.total, layout.counts, LONG_CHUNK))
    blurred = _blurred(counts, run.noise.fork("counts"), strengths)
    tables, own, any_missing = await _open_counts(me, counts, blurred, rules)

    rooms = {at: Room(n, rules.interval_rows) for at, n in layout.places(tables, rules).items()}
    searches = {at: quantile_search(room) for at, room in rooms.items()}
    most_rows = 2 * max((room.n for room in rooms.values()), default=0) + 1000  # whatever the noise
    await finish(me, site, most_rows, list(searches.items()), partial(_steadied, layout, run.aim))

    samples = {}
    for at, room in rooms.items():
        own_part = present(own[at.column][at.group], tables[at.column][at.group])
        centre, scale = centre_and_scale(searches[at].cells[3:], room)
        samples[at] = Sample(room.n, own_part, centre, scale, strengths.sums[at.column])
    moments = await open_moments(me, site, layout, samples, run.noise.fork("sums"), rules)
    if len(moments) == len(samples):  # or the verdict on a row counts as a stop, as in a fit
        await me.compute(run.end)
    found = layout.description(tables, any_missing, moments, searches, rules)
    noise = noise_bound(layout, {at: samples[at] for at in moments}, len(me.names))
    return msgspec.structs.replace(found, noise=noise)
