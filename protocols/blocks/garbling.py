"""Yao's protocol with shared outputs: Alice garbles a circuit and Bob evaluates it.

The garbling scheme is in `crypto/half_gates.py`. No decoding table is sent, so the colours of the
output labels are shares. Inputs and outputs have one row for each bit, and one column for each
lane: an independent copy of the circuit. The gates run in Python, which a thread would only slow.
"""

import numpy as np

from hushfit.actors import Message, Party, Simulator, Tape, functionality
from hushfit.actors.messages import Layout
from hushfit.protocols.blocks import ot
from hushfit.protocols.blocks.chunks import in_chunks
from hushfit.protocols.blocks.ring import BIT, WORD64, Bits, Words
from hushfit.protocols.crypto import half_gates
from hushfit.protocols.crypto.aes import SALT_BYTES, Blocks, Pi, Salt
from hushfit.protocols.crypto.circuits import Circuit


class Garbled(Message, frozen=True):
    table: Blocks
    labels: Blocks  # for Alice's inputs
    corrections: Blocks  # turn Bob's pads into labels for his inputs
    refresh: Bits  # outputs that are constant, or equal, must still get independent shares
    salt: Salt


def _layouts(circuit: Circuit, lanes: int) -> dict[str, Layout]:
    ands, outputs = circuit.size
    return {
        "table": (np.uint64, (2 * ands, lanes, 2)),
        "labels": (np.uint64, (circuit.alice_bits, lanes, 2)),
        "corrections": (np.uint64, (circuit.bob_bits, lanes, 2)),
        "refresh": (np.uint8, (outputs, lanes)),
        "salt": (np.uint8, (SALT_BYTES,)),
    }


@functionality
def garbled_circuit(tape: Tape, alice: Bits, bob: Bits, circuit: Circuit) -> tuple[Bits, Bits]:
    """Shares of the circuit's outputs."""
    return BIT.share(tape, circuit.in_the_clear(alice, bob))


@garbled_circuit.alice
async def garble(me: Party, bits: Bits, circuit: Circuit) -> Bits:
    lanes = bits.shape[1]
    delta = me.tape.words(2, np.uint64) | np.array([1, 0], np.uint64)
    own = me.tape.words((*bits.shape, 2), np.uint64)
    pads = await ot.offer(me, None, (2, circuit.bob_bits * lanes), WORD64)
    if_zero, if_one = (_as_labels(side, circuit, lanes) for side in pads)
    salt = me.tape.words(SALT_BYTES, np.uint8)
    pi = Pi(salt, me.path)
    table, share = half_gates.garble(circuit, delta, own, if_zero, pi)
    labels, refresh = own ^ bits[..., None] * delta, me.tape.bits(share.shape)
    await me.send(Garbled(table, labels, if_zero ^ if_one ^ delta, refresh, salt))
    return share ^ refresh


@garbled_circuit.bob
async def evaluate(me: Party, bits: Bits, circuit: Circuit) -> Bits:
    lanes = bits.shape[1]
    pads = await ot.choose(me, bits.ravel(), (2, bits.size), WORD64)
    garbled = await me.recv(Garbled, None, **_layouts(circuit, lanes))
    own = _as_labels(pads, circuit, lanes) ^ bits[..., None] * garbled.corrections
    pi = Pi(garbled.salt, me.path)
    share = half_gates.evaluate(circuit, garbled.table, garbled.labels, own, pi)
    return BIT.reduce(share ^ garbled.refresh)


def _as_labels(pads: Words, circuit: Circuit, lanes: int) -> Blocks:
    return np.ascontiguousarray(pads.T).reshape(circuit.bob_bits, lanes, 2)


@garbled_circuit.simulator_for_alice
async def fake_evaluation(sim: Simulator, bits: Bits, share: Bits, circuit: Circuit) -> None:
    await sim.recv(Garbled)


@garbled_circuit.simulator_for_bob
async def fake_garbling(sim: Simulator, bits: Bits, share: Bits, circuit: Circuit) -> None:
    """Half gates are oblivious: without a decoding table, all that Bob gets looks random."""
    *blocks, refresh, _ = (shape for _, shape in _layouts(circuit, bits.shape[1]).values())
    table, labels, corrections = (sim.tape.words(shape, np.uint64) for shape in blocks)
    salt = sim.tape.words(SALT_BYTES, np.uint8)
    await sim.send(Garbled(table, labels, corrections, sim.tape.bits(refresh), salt))


garbled_circuit.blind(lambda tape, bits, circuit: tape.bits((circuit.size[1], bits.shape[1])))


async def run_circuit(me: Party, bits: Bits, circuit: Circuit) -> Bits:
    """Shares of the outputs, for any number of lanes. The first party garbles."""
    side = garble if me.first else evaluate
    weight = circuit.size[0] + circuit.alice_bits + circuit.bob_bits
    return await in_chunks(
        me, lambda me, part: side(me, bits[:, part], circuit), bits.shape[1], weight
    )
