"""Agreeing on a table's groups and cells.

Whether a column has a third value or a missing one is an exact answer. Asked of one subset after
another, it would find the person. So such things are asked of the sites' whole tables, and only
which levels are common is asked of the subset, with noise.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.description import releases
from hushfit.protocols.description.counts import COUNT_NOISE, signs
from hushfit.protocols.description.strength import strength_of_levels
from hushfit.protocols.description.table import Layout, Request
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.rows.census import Census, mixed, take_census
from hushfit.protocols.rows.contents import contents_of
from hushfit.protocols.rows.factors import CAPACITIES, name_levels, size_up, too_many_levels
from hushfit.protocols.rows.names import places
from hushfit.protocols.rows.pooling import at_any_site
from hushfit.protocols.rows.site import Site
from hushfit.protocols.rows.verdicts import TABLES, bucket_counts
from hushfit.protocols.statistics.expressions import Expression, unchecked

_HALF_NORMAL = 0.6  # the standard deviation of a Gaussian's size


async def agree_layout(
    me: Party, site: Site, whole: Site, request: Request, run: bytes, noise: Noise
) -> Layout:
    """Every refusal of a table's shape comes here."""
    await take_census(me, site, [], site.rules)  # for the rule party_rows
    columns, is_blurred = request.may_be_discrete, bool(site.rules.blur)
    census = _under(columns, await take_census(me, whole, [*map(unchecked, columns)], site.rules))
    bounds = await _bounds(me, census)
    strength = await me.compute(strength_of_levels, request, site.memory, run, is_blurred)
    raised = abs(noise.part(np.full(len(bounds), strength * COUNT_NOISE / _HALF_NORMAL)))
    least = (max(site.rules.level_rows, 1) - 0.5) * me.first + raised
    names = await _common_names(me, site, census, bounds, least.tolist())
    factors, pairs = await name_levels(me, census, names, sum(bounds.values()))
    gaps = await me.compute(whole.total, request.gaps)
    has_gaps = await at_any_site(me, releases.GAPS, [bool(each) for each in gaps])
    return Layout(request, factors, pairs, [*map(bool, has_gaps)]).checked(is_blurred)


def _under(columns: Sequence[Expression], census: Census) -> Census:
    kinds = {x: census.kinds[unchecked(x)] for x in columns}
    return replace(census, kinds=kinds, own={x: census.own[unchecked(x)] for x in columns})


async def _bounds(me: Party, census: Census) -> dict[Expression, int]:
    """On the number of levels, for each column that has levels."""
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
    return bounds


async def _common_names(
    me: Party, site: Site, census: Census, bounds: Mapping[Expression, int], least: Sequence[float]
) -> dict[Expression, list[str]]:
    """This site's names for the levels that reach the sum of the sites' `least` rows.

    Which hash buckets hold that many is opened. A rare level's bucket looks like an empty one.
    """
    groups = [(x,) for x in bounds]
    used = await me.compute(site.total, lambda batch: contents_of(groups, batch))
    spare = [
        bucket_counts([own.tally], size, census.salt)[0] - rows
        for own, size, rows in zip(used, bounds.values(), least, strict=True)
    ]
    names = {}
    for x, is_short in zip(bounds, await signs(me, releases.COMMON_LEVELS, spare), strict=True):
        names[x] = [
            name
            for key, name in census.own[x].spellings.items()
            if not is_short.flat[places(key, TABLES, is_short.shape[-1], census.salt)].any()
        ]
    return names
