"""Table lookup: Alice's index picks one bit of Bob's table, and they share that bit.

This is 1-out-of-2^w OT from w random OTs (Naor and Pinkas, STOC 1999). An entry is masked by one
bit of a pad for each bit of its index, so any entry but Alice's has a pad that she did not choose.
A table is one machine word, and so w is at most 6. One index can serve a column of tables.
"""

import numpy as np
from numpy.typing import NDArray

from hushfit.actors import Message, Party, Simulator, Tape, functionality
from hushfit.protocols.blocks import ot
from hushfit.protocols.blocks.ring import BIT, WORD64, Bits, Shape

Index = NDArray[np.uint8]
Tables = NDArray[np.uint64]

WIDEST = 6
ENTRIES_WITH_BIT = np.array(
    [[sum(1 << entry for entry in range(64) if entry >> bit & 1)] for bit in range(WIDEST)],
    np.uint64,
)


class MaskedTables(Message, frozen=True):
    tables: Tables


@functionality
def lookup(
    tape: Tape, index: Index, tables: Tables, width: int, column: Shape = ()
) -> tuple[Bits, Bits]:
    """Shares of bit number `index` of each table. The tables have shape (*column, n)."""
    return BIT.share(tape, tables >> index)


@lookup.alice
async def look_up(me: Party, index: Index, width: int, column: Shape = ()) -> Bits:
    choices = (index >> np.arange(width, dtype=np.uint8)[:, None]) & np.uint8(1)
    pads = await ot.choose(me, choices.ravel(), (*column, choices.size), WORD64)
    masked = (await me.recv(MaskedTables, tables=(np.uint64, (*column, len(index))))).tables
    masks = np.bitwise_xor.reduce(pads.reshape(*column, *choices.shape), axis=-2)
    return BIT.reduce((masked ^ masks) >> index)


@lookup.bob
async def offer_tables(me: Party, tables: Tables, width: int, column: Shape = ()) -> Bits:
    pads = await ot.offer(me, None, (*column, width * tables.shape[-1]), WORD64)
    if_zero, if_one = pads.reshape(2, *column, width, tables.shape[-1])
    masks = if_zero ^ ((if_zero ^ if_one) & ENTRIES_WITH_BIT[:width])
    share = me.tape.bits(tables.shape)
    await me.send(_masked(tables ^ -share.astype(np.uint64), masks))
    return share


def _masked(tables: Tables, masks: Tables) -> MaskedTables:
    """Bits past a narrow table's end must not be sent: Alice holds every pad of some of them."""
    entries = np.uint64((1 << (1 << masks.shape[-2])) - 1)
    return MaskedTables((tables ^ np.bitwise_xor.reduce(masks, axis=-2)) & entries)


@lookup.simulator_for_alice
async def fake_offer(
    sim: Simulator, index: Index, share: Bits, width: int, column: Shape = ()
) -> None:
    """Every entry is random, but for Alice's, which must unmask to her share."""
    pads = (await sim.watch(ot.random_ot)).output.reshape(*column, width, len(index))
    tables = sim.tape.words(share.shape, np.uint64)
    tables ^= (((tables >> index) ^ share) & 1) << index
    await sim.send(_masked(tables, pads))


@lookup.simulator_for_bob
async def fake_look_up(
    sim: Simulator, tables: Tables, share: Bits, width: int, column: Shape = ()
) -> None:
    await sim.recv(MaskedTables)


lookup.blind_for_alice(lambda tape, index, width, column=(): tape.bits((*column, len(index))))
lookup.blind_for_bob(lambda tape, tables, width, column=(): tape.bits(tables.shape))
