"""For each row and each of the 31 rows after it: do their signs agree, and is their sum enough?

The numbers are XOR-shared bits. Adding two of them and a public constant is a ripple of AND gates,
and the carry, which is 0, 1 or 2, can be updated so that one input of every gate is a bit of one of
the two rows. An AND of shares is two OTs (Goldreich, Micali and Wigderson 1987) whose choices are
that bit. So a row's bits need OTs just once, with longer pads, and a pair costs 8 bits a place.

A word holds one bit for each distance. It is filed under the left row or the right one, whichever's
bit comes next, and `_shear` refiles it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hushfit.actors import Message, Party, Simulator, Tape, functionality
from hushfit.protocols.blocks import ot
from hushfit.protocols.blocks.ring import WORD32, Bits, Words

LANES = 32  # lane d is for the distance d, and lane 0 pairs a row with itself
GATES = 2  # in a step
SIDES = LEFT, RIGHT = 0, 1
_LANES_WITH_BIT = [np.uint32(sum(1 << d for d in range(LANES) if d >> bit & 1)) for bit in range(5)]


class Flips(Message, frozen=True):
    words: Words


class Gates(NamedTuple):
    """Pads by side, gate, place and row, from OTs in both directions."""

    masks: Words  # this party's share of each bit, in every lane
    chosen: Words
    offered: Words

    async def conjoin(self, me: Party, place: int, side: int, values: Words) -> Words:
        """Shares of each row's bit AND its words."""
        if_zero, if_one = self.offered[:, side, : len(values), place]
        await me.send(Flips(np.asarray(if_zero ^ if_one ^ values)))
        flips = (await me.recv(Flips, words=(np.uint32, values.shape))).words
        pads = if_zero ^ self.chosen[side, : len(values), place]
        return np.asarray(pads ^ ((flips ^ values) & self.masks[place]))


@functionality
def neighbour_sums(tape: Tape, a: Bits, b: Bits, constants: Sequence[int]) -> tuple[Words, Words]:
    """Row i has a number x_i of w bits, lowest first, and then a sign. Bit d of word i is shared
    as 1 if x_i + x_j + constants[d] >= 2^(w + 1) and the signs agree, for j = i + d modulo n."""
    *digits, signs = (a ^ b).astype(np.int64)
    x, words = sum(digit << place for place, digit in enumerate(digits)), np.zeros_like(signs)
    for d, constant in enumerate(constants):
        enough = x + np.roll(x, -d) + constant >= 2 << len(digits)
        words |= (enough & (signs == np.roll(signs, -d))).astype(np.int64) << d
    mask = WORD32.random(tape, signs.shape)
    return mask, mask ^ WORD32.reduce(words)


@neighbour_sums.both
async def compare_sums(me: Party, bits: Bits, constants: Sequence[int]) -> Words:
    """There are LANES constants, each of w bits."""
    gates, top = await _prepare(me, bits), len(bits) - 1
    ones = np.uint32(0xFFFFFFFF * me.first)
    carry = WORD32.zeros((2, bits.shape[1]))  # whether it is at least 1, and at least 2
    for place in range(top):
        side = place % 2
        both = await gates.conjoin(me, place, side, carry)
        raised = carry[0] ^ gates.masks[place] ^ both[0], carry[1] ^ both[0] ^ both[1], both[1]
        one, two, three = _shear(np.stack(raised), 1 - side)
        # With the constant's bit: are there 2 or 4 already, and if not, would one more do it?
        k = np.uint32(sum((constant >> place & 1) << d for d, constant in enumerate(constants)))
        reached = np.stack([one & k | two & ~k, three & k])
        near = np.stack([ones & k | one & ~k, two & k | three & ~k])
        carry = reached ^ await gates.conjoin(me, place, 1 - side, reached ^ near)
    side, enough = top % 2, carry[1:]
    here = enough ^ await gates.conjoin(me, top, side, enough)
    there = await gates.conjoin(me, top, 1 - side, _shear(enough, 1 - side))
    [words] = here ^ _shear(there, LEFT) if side == LEFT else _shear(here, LEFT) ^ there
    return np.asarray(words)


async def _prepare(me: Party, bits: Bits) -> Gates:
    shape = len(SIDES), GATES, bits.size

    async def direction(me: Party, chooser: int) -> Words:
        if me.index == chooser:
            return await ot.choose(me, bits.ravel(), shape, WORD32)
        return await ot.offer(me, None, shape, WORD32)

    pads = [
        each.reshape(*each.shape[:-1], *bits.shape) for each in await me.each(direction, (0, 1))
    ]
    return Gates(-bits.astype(np.uint32), pads[me.index], pads[1 - me.index])


def _shear(words: Words, side: int) -> Words:
    """Refile words under the other row of each pair: lane d moves by d rows."""
    for bit, lanes in enumerate(_LANES_WITH_BIT):
        moved = np.roll(words, 1 << bit if side == RIGHT else -1 << bit, axis=-1)
        words = words ^ ((words ^ moved) & lanes)
    return words


@neighbour_sums.simulator
async def fake_flips(sim: Simulator, bits: Bits, words: Words, constants: Sequence[int]) -> None:
    """Each is masked by a fresh part of the pad that the corrupt party did not choose."""
    for gates in [GATES] * 2 * (len(bits) - 1) + [1, 1]:
        await sim.send(Flips(WORD32.random(sim.tape, (gates, bits.shape[1]))))
        await sim.recv(Flips)


neighbour_sums.blind(lambda tape, bits, constants: WORD32.random(tape, bits.shape[1:]))
