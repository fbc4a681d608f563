"""Opening how many rows two parties have in common, unless so few would point at people."""

import numpy as np

from hushfit.actors import Party, Simulator, functionality
from hushfit.protocols.blocks.comparison import is_negative
from hushfit.protocols.blocks.opening import opening, reveal
from hushfit.protocols.blocks.ring import BIT, WORD32, Words

Counts = tuple[int, ...] | None

BEYOND_ANY_COUNT = 1 << 30


@functionality
def counts_if_enough(a: Words, b: Words, fewest: int) -> tuple[Counts, Counts]:
    """Both learn the shared counts if the first is at least `fewest`, and otherwise None."""
    counts = tuple(WORD32.join(a, b).tolist())
    return (counts, counts) if counts[0] >= fewest else (None, None)


@counts_if_enough.both
async def open_counts(me: Party, shares: Words, fewest: int) -> Counts:
    excess = shares[:1] - min(fewest, BEYOND_ANY_COUNT) * me.first
    if await reveal(me, await is_negative(me, excess, WORD32), BIT):
        return None
    return tuple((await reveal(me, shares, WORD32)).tolist())


@counts_if_enough.simulator
async def fake_counts(sim: Simulator, shares: Words, counts: Counts, fewest: int) -> None:
    await sim.answer(opening, np.array([counts is None], np.uint8))
    if counts is not None:
        await sim.answer(opening, WORD32.reduce(counts))
