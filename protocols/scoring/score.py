"""The residual score: scale the residuals, put them in order, count the edges, and open that."""

from hushfit.actors import Party
from hushfit.actors.composed import composed
from hushfit.protocols.blocks.opening import opening
from hushfit.protocols.blocks.ring import BIT, WORD32
from hushfit.protocols.columns.strata import STRATA
from hushfit.protocols.disclosure.turns import before_results
from hushfit.protocols.linkage.gathering import arrange, gather
from hushfit.protocols.residual import fixed_point
from hushfit.protocols.residual.capping import cap
from hushfit.protocols.residual.fixed_point import Scaled
from hushfit.protocols.residual.normalisation import Column, normalise
from hushfit.protocols.residual.score import residual
from hushfit.protocols.scoring import plain, refusals, repeats
from hushfit.protocols.scoring.outliers import largest_residual
from hushfit.protocols.scoring.risks import validate
from hushfit.protocols.scoring.terms import (
    COVER,
    EDGES,
    OUTLIER,
    RELEASES,
    SPREAD,
    Found,
    Side,
    Terms,
)


@composed(plain.score, [*RELEASES["gaussian"], *RELEASES["binomial"], STRATA, COVER, OUTLIER])
async def score(me: Party, side: Side, terms: Terms) -> Found:
    """Both learn the number of edges in the residual graph and, for risks, their validation."""
    link, risks = side.link, None
    if (noise := repeats.edge_noise(link.n, terms.persons)) > terms.rules.blur:
        raise repeats.too_many_scores()
    if terms.family == "binomial":
        scaled, risks, risk_noise = await validate(me, side, terms)
        noise = max(noise, risk_noise)
    else:
        scaled = await _residuals(me, side, terms)
    way = await arrange(me, link, terms.orderer, side.keys)
    scaled = scaled._replace(residuals=await gather(me, way, scaled.residuals, WORD32))
    if terms.family == "gaussian" and (most := largest_residual(link, terms.rules)):
        scaled, is_shifted = await cap(me, scaled, most)
        if await OUTLIER.open(me, opening, is_shifted, BIT):
            raise refusals.shifted()
    own_noise = round(side.noise[0] * terms.persons * repeats.edges_a_person(link.n))
    return Found(max(0, await _open_edges(me, scaled, own_noise, terms)), noise, risks)


async def _residuals(me: Party, side: Side, terms: Terms) -> Scaled:
    gap = fixed_point.least_gap(terms.rules.observed_spread)
    scaled, overspread = await normalise(me, Column(side.values, side.link), side.link.n, gap)
    if await SPREAD.open(me, opening, overspread, BIT):
        raise terms.rules.refusal("observed_spread")
    await before_results(me)
    return scaled


async def _open_edges(me: Party, scaled: Scaled, noise: int, terms: Terms) -> int:
    if terms.paillier:
        from hushfit.protocols.paillier.residual import residual_paillier

        return int(await EDGES.open(me, residual_paillier, (scaled, noise), terms.paillier))
    return int(await EDGES.open(me, residual, (scaled, noise)))
