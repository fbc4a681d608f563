"""The rules that one model must pass before anything about its response is opened."""

import math
from dataclasses import replace

import numpy as np

from hushfit.actors.errors import Refusal
from hushfit.protocols.columns.basis import Layout, OwnBasis, own_basis
from hushfit.protocols.columns.estimate import Admitted, Prior
from hushfit.protocols.columns.gram import Columns, Precision
from hushfit.protocols.columns.leverage import first_failing, singles_out
from hushfit.protocols.columns.releases import COLLINEAR, DOMINANCE, LEVERAGE, holds
from hushfit.protocols.columns.robust import HIGH_LEVERAGE
from hushfit.protocols.columns.site import Site, unless_refused
from hushfit.protocols.columns.slots import Slots
from hushfit.protocols.columns.smoothing import Penalties
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.shares import Shared, sqrt, stack
from hushfit.protocols.statistics.formula import Term
from hushfit.protocols.statistics.solve import collinearity
from hushfit.protocols.statistics.table import Numbers

POINT = 30
NARROW = " If the rows used span a small part of its range, narrow its table with --subset."


class StandsOut(Refusal):
    """The rule on leverage fails, from this term on."""

    def __init__(self, term: Term, rules: Rules) -> None:
        super().__init__(str(rules.refusal("leverage", term.label)))
        self.term = term


async def admit(
    slots: Slots, site: Site, layout: Layout, prior: Prior, precision: Precision
) -> tuple[Admitted, OwnBasis]:
    """Raises a Refusal that names the first term with which a check fails."""
    me = slots.me

    async def share(terms: int) -> tuple[Admitted, OwnBasis]:
        part = replace(layout, blocks=layout.blocks[:terms])
        own = await unless_refused(me, lambda: own_basis(part, me.index, site.batch, slots.n))
        widths = part.width(0), part.width(1)
        columns = await Columns.of(slots, own.columns, widths, part.lead, precision, part.diagonal)
        penalties = Penalties(me, part.smooths, own.stiffness, len(columns), columns.point)
        gram = await columns.gram(prior.weights)
        # With smooths it serves only the rules and the search for penalties, and needs fewer bits.
        whitening = await gram.plus(penalties.lightest()).whitening(bits=41 if part.smooths else 50)
        intercept = layout.design.parsed.intercept
        return Admitted(columns, prior, gram, whitening, penalties, intercept), own

    whole = await share(len(layout.blocks))

    async def is_collinear(terms: int) -> bool:
        model, _ = whole if terms == len(layout.blocks) else await share(terms)
        return await holds(await model.whitening.is_singular(), COLLINEAR)

    async def has_leverage(terms: int) -> bool:
        model, own = whole if terms == len(layout.blocks) else await share(terms)
        limit = site.rules.leverage
        return await singles_out(
            model.columns, own.columns, model.whitening, prior.weights, limit, LEVERAGE
        )

    if await is_collinear(terms := len(layout.blocks)):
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


async def is_dominated(
    slots: Slots, holder: int, own: Numbers | None, limit: float, centred: bool = True
) -> bool:
    """Whether one used row holds more than this share of a column's squares."""
    slots, n = slots.in_any_order(), slots.n
    if own is not None:
        own = own - own.mean() * centred
        own = own / (np.linalg.norm(own) * math.sqrt(n / len(own)) or 1)
    x = await slots.gather(await slots.input(holder, own, bound=slots.reach, point=POINT))
    if centred:
        x -= await (await x.total()).times(1 / n, bound=slots.reach)
    return await _dominates(x, slots.reach**2, limit)


async def checked_scores(slots: Slots, scores: Shared, rules: Rules, response: str) -> Shared:
    """With 0 in the unused slots. A sum of their squares that one row dominates would show it."""
    scores = scores if slots.used is None else await slots.used.select(scores)
    rough = await scores.round(min(scores.point, POINT))
    if await _dominates(rough, rough.bound**2 * slots.n, rules.dominance):
        raise rules.refusal("dominance", f"the residuals of {response}")
    return scores


async def _dominates(x: Shared, most_squares: float, limit: float) -> bool:
    squares = await x.gram(point=2 * x.point, bound=most_squares)
    farthest = await (await sqrt(await squares.times(limit))).round(x.point) + 2.0 ** (4 - x.point)
    return await holds(await (await (stack([x, -x]) > farthest)).any(), DOMINANCE)
