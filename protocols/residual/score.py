"""The fast engine's last step: count the edges among shared residuals, and open the count."""

import numpy as np

from hushfit.actors import Party, Simulator, functionality
from hushfit.protocols.blocks.opening import opening, reveal
from hushfit.protocols.blocks.ring import WORD32
from hushfit.protocols.residual.band import join
from hushfit.protocols.residual.fixed_point import Scaled
from hushfit.protocols.residual.plan import cheapest
from hushfit.protocols.residual.tiers import count_edges, edges_of

Input = tuple[Scaled, int]
"""A party's shares of the residuals, in order, and the noise that it adds to the count."""


@functionality
def residual(a: Input, b: Input) -> tuple[int, int]:
    """Both learn the number of edges in the residual graph, plus their noise, and nothing else."""
    scaled = join(a[0], b[0])
    edges = edges_of(scaled, cheapest(len(scaled.residuals))) + a[1] + b[1]
    return edges, edges


@residual.both
async def open_count(me: Party, given: Input) -> int:
    scaled, noise = given
    shares = await count_edges(me, scaled) + WORD32.reduce([noise])
    return int((await reveal(me, shares, WORD32)).view(np.int32)[0])


@residual.simulator
async def fake_count(sim: Simulator, given: Input, edges: int) -> None:
    """Every call but the last returns fresh shares, and the last returns the output."""
    await sim.answer(opening, WORD32.reduce([edges]))
