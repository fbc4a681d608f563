"""The rules that one model must pass before anything about its response is opened.

A row that stands out in its holder's whole table would pass only if it were not used, and so the
verdict would show whether it is. If that is hidden, the row fails either way.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from hushfit.actors.errors import Refusal
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.columns import far_rows
from hushfit.protocols.columns.basis import Layout, OwnBasis, own_basis
from hushfit.protocols.columns.estimate import Admitted, Prior
from hushfit.protocols.columns.gram import Columns, Precision
from hushfit.protocols.columns.leverage import first_failing, singles_out
from hushfit.protocols.columns.releases import COLLINEAR, DOMINANCE, LEVERAGE, holds
from hushfit.protocols.columns.robust import HIGH_LEVERAGE
from hushfit.protocols.columns.site import Site, unless_refused
from hushfit.protocols.columns.slots import Slots
from hushfit.protocols.columns.smoothing import LIGHTEST, Penalties
from hushfit.protocols.disclosure.exposure import exposures
from hushfit.protocols.disclosure.rules import Rules, too_far
from hushfit.protocols.linkage.spread import has_far_rows
from hushfit.protocols.shares import Shared, sqrt, stack
from hushfit.protocols.statistics.formula import Term
from hushfit.protocols.statistics.solve import collinearity
from hushfit.protocols.statistics.table import Numbers

POINT = 30
NARROW = " If the rows used span a small part of its range, narrow its table with --subset."
UNUSED_TOO = " Unmatched rows count too, or the verdict would show whether such a row is matched."


class StandsOut(Refusal):
    """The rule on leverage fails, from this term on."""

    def __init__(self, term: Term, rules: Rules, note: str = "") -> None:
        super().__init__(f"{rules.refusal('leverage', term.label)}{note}")
        self.term = term


async def admit(
    slots: Slots,
    site: Site,
    layout: Layout,
    prior: Prior,
    importance: Numbers,
    precision: Precision,
) -> tuple[Admitted, OwnBasis]:
    """Raises a Refusal that names the first term with which a check fails."""
    me, terms = slots.me, len(layout.blocks)
    bases: dict[int, OwnBasis] = {}

    async def basis(terms: int) -> tuple[Layout, OwnBasis]:
        part = replace(layout, blocks=layout.blocks[:terms])
        if terms not in bases:
            make = partial(own_basis, part, me.index, site.batch, slots.n)
            bases[terms] = await unless_refused(me, make)
        return part, bases[terms]

    async def stands_out_in_own_table(terms: int) -> bool:
        own = await me.compute(_own_leverage, *await basis(terms), me.index, slots.n, site.rules)
        return any(await LEVERAGE.open(me, announcement, own > site.rules.leverage, bool))

    async def share(terms: int) -> tuple[Admitted, OwnBasis]:
        part, own = await basis(terms)
        widths = part.width(0), part.width(1)
        columns = await Columns.of(slots, own.columns, widths, part.lead, precision, part.diagonal)
        penalties = Penalties(me, part.smooths, own.stiffness, len(columns), columns.point)
        gram = await columns.gram(prior.weights)
        # With smooths it serves only the rules and the search for penalties, and needs fewer bits.
        whitening = await gram.plus(penalties.lightest()).whitening(bits=41 if part.smooths else 50)
        intercept = layout.design.parsed.intercept
        return Admitted(columns, prior, gram, whitening, penalties, intercept), own

    is_watched = slots.link.hidden and prior.weights is None and site.rules.leverage < 1
    if is_watched and await stands_out_in_own_table(terms):
        first = await first_failing(stands_out_in_own_table, terms)
        raise StandsOut(layout.blocks[first].term, site.rules, UNUSED_TOO)
    if slots.link.hidden:  # before any verdict on the used rows, which would then differ by one
        found = far_rows.by_sum(*await basis(terms), 0, importance, slots.n, site.rules)
        await unless_refused(me, partial(far_rows.check_lines, found))
    whole = await share(terms)

    async def is_collinear(terms: int) -> bool:
        model, _ = whole if terms == len(layout.blocks) else await share(terms)
        return await holds(await model.whitening.is_singular(), COLLINEAR)

    async def has_leverage(terms: int) -> bool:
        model, own = whole if terms == len(layout.blocks) else await share(terms)
        limit = site.rules.leverage
        return await singles_out(
            model.columns, own.columns, model.whitening, prior.weights, limit, LEVERAGE
        )

    if await is_collinear(terms):
        refusal = collinearity(layout.blocks[await first_failing(is_collinear, terms)].label)
        raise Refusal(f"{refusal}{NARROW * slots.link.hidden}")
    if await has_leverage(terms):
        raise StandsOut(layout.blocks[await first_failing(has_leverage, terms)].term, site.rules)
    if site.settings.errors == "robust" and not site.rules.blur and site.rules.exposure < 1:
        model, own = whole
        shown = model.columns, own.columns, model.whitening, prior.weights, HIGH_LEVERAGE
        if await singles_out(*shown, LEVERAGE):
            raise site.rules.refusal("exposure", f"the robust errors of {layout.design.formula}")
    return whole


def _own_leverage(layout: Layout, own: OwnBasis, party: int, n: int, rules: Rules) -> float:
    """The highest in this party's columns alone. Among fewer rows or more columns it only rises.

    A far row counts with what it would rise to, or the verdict would turn on its use alone.
    """
    if not own.columns.size:
        return 0.0
    rows = own.columns.shape[1]
    is_centred = layout.design.parsed.intercept and party != layout.lead
    whole = exposures(own.columns * math.sqrt(n / rows / LIGHTEST)).max() + is_centred / rows
    found = far_rows.by_sum(layout, own, 0, np.ones(1), n, rules)
    return max([float(whole), *(each.leverage for each in found)])


async def check_dominance(
    slots: Slots, holder: int, own: Numbers | None, rules: Rules, label: str, centred: bool = True
) -> None:
    """Raises a Refusal if one row holds too large a share of a column's squares."""
    slots, n, limit = slots.in_any_order(), slots.n, rules.dominance
    stands_out = is_far = False
    if own is not None:
        own = own - own.mean() * centred
        own = own / (np.linalg.norm(own) * math.sqrt(n / len(own)) or 1)
        is_unsure, top = bool(rules.blur) and len(own) > n, np.max(own**2)
        # Weights have no test for far rows here, so the heaviest counts as if it were used.
        share = n / len(own) if is_unsure and not centred else 1
        stands_out = bool(top > limit * (top + share * (np.sum(own**2) - top)))
        is_far = is_unsure and centred and has_far_rows(own, rules.exposure, rules.level_rows)
    if slots.link.hidden:
        told = await DOMINANCE.open(slots.me, announcement, (stands_out, is_far), tuple[bool, bool])
        if told[holder][0]:
            raise Refusal(f"{rules.refusal('dominance', label)}{UNUSED_TOO}")
        if told[holder][1]:
            raise too_far(label)
    x = await slots.gather(await slots.input(holder, own, bound=slots.reach, point=POINT))
    if centred:
        x -= await (await x.total()).times(1 / n, bound=slots.reach)
    if await holds(await dominates(x, slots.reach**2, limit), DOMINANCE):
        raise rules.refusal("dominance", label)


async def dominates(x: Shared, most_squares: float, limit: Shared | float) -> Shared:
    """Whether one value holds over this share of their squares."""
    squares = await x.gram(point=2 * x.point, bound=most_squares)
    farthest = await (await sqrt(await squares.times(limit))).round(x.point) + 2.0 ** (4 - x.point)
    return await (await (stack([x, -x]) > farthest)).any()
