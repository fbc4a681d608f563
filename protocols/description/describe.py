"""Table 1: counts by group, and each continuous column's mean, spread and quartiles.

Each site adds noise of about half a person to its counts, ranks and sums, and more for rows that
stand out. Small counts are never opened. Quartiles are round numbers near the true ones.
"""

from dataclasses import replace

import msgspec
import numpy as np

from hushfit.actors import Party
from hushfit.actors.composed import composed
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.description import releases
from hushfit.protocols.description.counts import open_counts
from hushfit.protocols.description.layout import agree_layout
from hushfit.protocols.description.membership import Membership
from hushfit.protocols.description.moments import noise_bound, open_moments
from hushfit.protocols.description.plain import plain_description
from hushfit.protocols.description.quartiles import find_quantiles
from hushfit.protocols.description.strength import Strengths, strengths_for
from hushfit.protocols.description.sum_guard import SumGuard
from hushfit.protocols.description.sum_scales import sum_scales
from hushfit.protocols.description.table import Description, Layout, Request
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.rules import Rules, strictest
from hushfit.protocols.disclosure.turns import before_results
from hushfit.protocols.rows import releases as row_releases
from hushfit.protocols.rows.after_tables import enter_table
from hushfit.protocols.rows.cohort import Cohort, inspect
from hushfit.protocols.rows.site import LONG_CHUNK, Site
from hushfit.protocols.rows.start import begin
from hushfit.protocols.statistics.expressions import is_mixed, unchecked, value
from hushfit.protocols.statistics.knots import Room
from hushfit.protocols.statistics.table import Numbers, Rows

_MARGIN = 5  # rows, for each person's worth of noise beyond a first table's


def site_for(request: Request, name: str, table: Rows, rules: Rules, memory: Memory) -> Site:
    """A site's input to `table_one`. This reads its rows, and checks their values."""
    cohort = Cohort(table, name, request.condition, needed=None)
    found = inspect(cohort, lambda batch: [value(x, batch) for x in request.every])
    if request.condition and not found.fault:  # the rows outside the subset are read too
        whole = inspect(cohort.whole, lambda b: [value(unchecked(x), b) for x in request.every])
        found = found._replace(fault=whole.fault)
    return Site(cohort, rules, memory, found)


@composed(plain_description, releases.RELEASES)
async def table_one(me: Party, site: Site, request: Request) -> Description:
    """Everyone learns the table, and the pooled values that the outcome lists as opened."""
    rules = strictest(await row_releases.RULES.open(me, announcement, site.rules, Rules))
    if len(me.names) < rules.sites:
        raise rules.refusal("sites")
    site = replace(site, rules=rules)
    run = await begin(me, site, request, request.every, by=request.grouping)
    site, whole, fork = replace(site, aim=run.aim), run.whole, run.noise.fork
    layout = await agree_layout(me, site, whole, request, run.name, fork("levels"))
    # Only now is the table entered, so that a refused one brings no noise to the next.
    strengths = await me.compute(strengths_for, request, site.memory, run.name, bool(rules.blur))
    await me.compute(enter_table, whole, run.gates, run.name, request.expressions, request.deciding)
    await before_results(me)

    counts = list(await me.compute(site.total, layout.counts, LONG_CHUNK))
    membership = await me.compute(_membership, whole, layout, counts[0], strengths)
    counted = await open_counts(me, counts, layout, membership, strengths, fork("counts"), rules)

    margins = [_MARGIN * (max(each - 1, 0) + counted.shielded) for each in strengths.counts]
    places = layout.places(counted.tables, rules, margins)
    rooms = {at: Room(n, rules.interval_rows) for at, n in places.items()}
    searches = await find_quantiles(me, site, layout, rooms, strengths, fork("ranks"))

    scales, guard = sum_scales(layout, counted, rooms, searches, strengths), None
    if rules.blur and (membership or any(map(is_mixed, request.expressions))):
        guard = await me.compute(
            SumGuard, whole, layout, scales, membership, counted.roots, strengths.secrecy
        )
    moments = await open_moments(me, site, layout, scales, guard, fork("sums"))
    if len(moments) == len(scales):  # or the verdict on a row counts as a stop, as in a fit
        await me.compute(run.end)
    found = layout.description(counted.tables, moments, searches, rules)
    noise = noise_bound(scales, moments, len(me.names))
    return msgspec.structs.replace(found, noise=noise, in_counts=counted.shielded)


def _membership(
    whole: Site, layout: Layout, counts: Numbers, strengths: Strengths
) -> Membership | None:
    if not (whole.rules.blur and layout.request.deciding):
        return None
    sizes = np.append(counts.sum(axis=1), whole.inspection.outside)
    secrecy = {name: strengths.secrecy[name] for name in layout.request.deciding}
    return Membership(whole, layout, sizes, secrecy)
