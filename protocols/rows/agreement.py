"""Agreeing on the rows, levels, scales, knots and bins of a fit, with no mean and no level's count.

First come verdicts: enough rows at each site, no rare level, no given knots too close. Only when
all have passed are levels named and rounded quantiles opened.
"""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

from hushfit.actors import Party
from hushfit.actors.errors import Refusal
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.agreed import Agreed, Wanted, assemble
from hushfit.protocols.rows.census import Census, mixed, take_census
from hushfit.protocols.rows.contents import contents_of
from hushfit.protocols.rows.factors import CAPACITIES, name_levels, size_up, too_many_levels
from hushfit.protocols.rows.outlines import pooled_outlines, thin_spline
from hushfit.protocols.rows.pooling import pooled_numbers
from hushfit.protocols.rows.site import LONG_CHUNK, Site
from hushfit.protocols.statistics.expressions import Expression
from hushfit.protocols.statistics.formula import Formula
from hushfit.protocols.statistics.outline import Binning, Outlining
from hushfit.protocols.statistics.table import Numbers

A = TypeVar("A")
B = TypeVar("B")


async def agree(me: Party, site: Site, wanted: Wanted, rules: Rules, own: Numbers) -> Agreed:
    """`own` is this site's part of the numbers of rows used and dropped."""
    columns, predictors = wanted.columns, wanted.predictors
    census = await take_census(me, site, [*columns, *wanted.ingredients], rules)
    bounds, counts = await _both(
        me,
        lambda me: _check_rules(me, site, wanted, census, rules),
        lambda me: pooled_numbers(me, releases.ROWS, own, 2.0**40),
    )
    n, dropped = (max(round(count), 0) for count in counts)
    bounds = {x: bound for x, bound in bounds.items() if x in columns}
    names = {x: census.own[x].spellings.values() for x in bounds}
    outlinings = {
        x: Outlining(n, wanted.knots(x), rules, x in predictors)
        for x in columns
        if x not in bounds or wanted.knots(x)
    }
    binnings = {x: Binning(n, rules) for x in wanted.optional}
    levels, outlines = await _both(
        me,
        lambda me: name_levels(me, census, names, sum(bounds.values())),
        lambda me: pooled_outlines(me, site, n, outlinings, binnings),
    )
    return assemble(wanted, (n, dropped), *levels, outlines, binnings, rules)


async def agree_knots(
    me: Party, site: Site, agreed: Agreed, formula: Formula, rules: Rules
) -> Agreed:
    """With the knots that a formula of the run now lacks, as after its smooths have grown."""
    needs = [need for need in Wanted([formula]).knots() if need not in agreed.splines]
    outlinings = {
        x: Outlining(agreed.n, [need for need in needs if need.expression == x], rules)
        for x in dict.fromkeys(need.expression for need in needs)
    }
    return agreed.with_splines((await pooled_outlines(me, site, agreed.n, outlinings)).values())


async def _check_rules(
    me: Party, site: Site, wanted: Wanted, census: Census, rules: Rules
) -> dict[Expression, int]:
    """`level_rows` and `interval_rows`. It returns a bound on each discrete column's levels."""
    texts, few = census.of_kind("text"), census.of_kind("few", "mixed")
    # A cell of an interaction of discrete columns is a level too.
    cells = {tuple(v.expression for v in t.variables): t.label for t in wanted.interactions}
    groups = [group for group in cells if {*group} <= {*texts, *few}]
    tallies = [census.own[x].tally for x in texts]
    if groups:
        counted = await me.compute(site.total, partial(contents_of, groups), LONG_CHUNK)
        tallies += [each.tally for each in counted]
    least, salt = rules.level_rows, census.salt
    found: list[Any] = await me.together(
        lambda me: size_up(me, [census.own[x].tally for x in few], [2], least, salt),
        lambda me: size_up(me, tallies, CAPACITIES, least, salt),
        lambda me: thin_spline(me, site, wanted.knots(), rules),
    )
    of_few, of_texts, spline = found
    bounds = {}
    for x, (bound, is_thin) in zip([*few, *texts], of_few + of_texts[: len(texts)], strict=True):
        if not bound and census.kinds[x] == "mixed":
            raise mixed(x.label)
        if bound or census.kinds[x] == "text":
            bounds[x] = _passed(x.label, bound, is_thin, rules)
    for group, (bound, is_thin) in zip(groups, of_texts[len(texts) :], strict=True):
        if {*group} <= bounds.keys():
            _passed(cells[group], bound, is_thin, rules)
    if spline:
        raise rules.refusal("interval_rows", spline)
    return bounds


async def _both(
    me: Party, one: Callable[[Party], Awaitable[A]], other: Callable[[Party], Awaitable[B]]
) -> tuple[A, B]:
    """In the same rounds. A refusal by one waits for the other, so that all sites open the same."""

    async def patient(me: Party) -> A | Refusal:
        try:
            return await one(me)
        except Refusal as refusal:
            return refusal

    found: list[Any] = await me.together(patient, other)
    if isinstance(found[0], Refusal):
        raise found[0]
    return found[0], found[1]


def _passed(label: str, bound: int | None, is_thin: bool, rules: Rules) -> int:
    if is_thin:
        raise rules.refusal("level_rows", label)
    if not bound:
        raise too_many_levels(label)
    return bound
