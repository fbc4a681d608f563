"""Garbling with free XOR and half gates (Zahur, Rosulek and Evans, EUROCRYPT 2015).

A wire's labels are W and W ^ Δ. Their lowest bits, the colours, differ. The gates are written
once over two kinds of label: arrays that hold many lanes, and Python integers that hold a few,
where numpy's overhead would be nearly all of the cost.
"""

from collections.abc import Sequence
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from hushfit.protocols.crypto.aes import Blocks, Pi, counters
from hushfit.protocols.crypto.circuits import Circuit

Label = TypeVar("Label")
FEW_LANES = 64
from_bytes = int.from_bytes  # looked up once, since it runs six times a gate


class Labels(Protocol[Label]):
    def load(self, blocks: Blocks) -> list[Label]:
        """From an array of shape (labels, lanes, 2)."""

    def store(self, labels: Sequence[Label]) -> Blocks: ...

    def hash(self, a: Label, b: Label, gate: int) -> Sequence[Label]:
        """The hashes of a gate's two inputs, each under its own tweak."""

    def if_coloured(self, label: Label, value: Label) -> Label:
        """`value` where the label's colour is 1, and zero elsewhere."""


class Lanes:
    def __init__(self, pi: Pi, lanes: int) -> None:
        self.pi, self.lanes = pi, lanes

    def load(self, blocks: Blocks) -> list[Blocks]:
        return list(blocks)

    def store(self, labels: Sequence[Blocks]) -> Blocks:
        return np.array(labels, np.uint64).reshape(len(labels), self.lanes, 2)

    def hash(self, a: Blocks, b: Blocks, gate: int) -> Sequence[Blocks]:
        tweaks = counters(2 * gate * self.lanes, 2 * self.lanes)
        hashes = self.pi.hash(np.concatenate([a, b]), tweaks)[0]
        return hashes[: self.lanes], hashes[self.lanes :]

    def if_coloured(self, label: Blocks, value: Blocks) -> Blocks:
        masks = -(label & np.uint64(1))
        masks[:, 1] = masks[:, 0]
        return masks & value


class FewLanes:
    """A label is all its lanes' blocks, end to end."""

    def __init__(self, pi: Pi, lanes: int) -> None:
        self.pi, self.lanes, self.bits = pi.of_bytes, lanes, 128 * lanes
        self.colours = sum(1 << 128 * lane for lane in range(lanes))
        self.first_tweaks = from_bytes(counters(0, 2 * lanes).tobytes(), "little")
        self.tweak_step = 2 * lanes * (self.colours | self.colours << self.bits)
        self.lower = (1 << self.bits) - 1

    def load(self, blocks: Blocks) -> list[int]:
        data, size = blocks.tobytes(), 16 * self.lanes
        return [from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)]

    def store(self, labels: Sequence[int]) -> Blocks:
        data = b"".join([label.to_bytes(16 * self.lanes, "little") for label in labels])
        return np.frombuffer(data, np.uint64).reshape(len(labels), self.lanes, 2)

    def hash(self, a: int, b: int, gate: int) -> Sequence[int]:
        pi, bits, size = self.pi, self.bits, 32 * self.lanes
        once = from_bytes(pi((a | b << bits).to_bytes(size, "little")), "little")
        tweaked = once ^ (self.first_tweaks + gate * self.tweak_step)
        hashes = from_bytes(pi(tweaked.to_bytes(size, "little")), "little") ^ once
        return hashes & self.lower, hashes >> bits

    def if_coloured(self, label: int, value: int) -> int:
        colours = label & self.colours
        return value & (colours << 128) - colours if colours else 0


class Garbler:
    """Each wire carries the label that means 0."""

    def __init__(self, labels: Labels[Any], delta: Any) -> None:
        self.labels, self.delta = labels, delta
        self.rows: list[Any] = []

    def conjoin(self, a: Any, b: Any) -> Any:
        labels, delta, gate = self.labels, self.delta, len(self.rows) // 2
        a0, b0 = labels.hash(a, b, gate)
        a1, b1 = labels.hash(a ^ delta, b ^ delta, gate)
        garbler_row = a0 ^ a1 ^ labels.if_coloured(b, delta)
        evaluator_row = b0 ^ b1 ^ a
        self.rows += garbler_row, evaluator_row
        return a0 ^ labels.if_coloured(a, garbler_row) ^ b0 ^ labels.if_coloured(b, b0 ^ b1)


class Evaluator:
    """Each wire carries the one label that the evaluator can get."""

    def __init__(self, labels: Labels[Any], rows: Sequence[Any]) -> None:
        self.labels = labels
        self.gates = enumerate(zip(rows[::2], rows[1::2], strict=True))

    def conjoin(self, a: Any, b: Any) -> Any:
        labels, (gate, (garbler_row, evaluator_row)) = self.labels, next(self.gates)
        hash_a, hash_b = labels.hash(a, b, gate)
        garbler_half = hash_a ^ labels.if_coloured(a, garbler_row)
        return garbler_half ^ hash_b ^ labels.if_coloured(b, evaluator_row ^ a)


def garble(
    circuit: Circuit, delta: Blocks, alice: Blocks, bob: Blocks, pi: Pi
) -> tuple[Blocks, NDArray[np.uint8]]:
    """From the inputs' zero labels: the table, and the garbler's share of the outputs."""
    lanes = alice.shape[1]
    labels = _labels(pi, lanes)
    garbler = Garbler(labels, labels.load(np.tile(delta, (1, lanes, 1)))[0])
    outputs = circuit.run(garbler.conjoin, garbler.delta, labels.load(alice) + labels.load(bob))
    return labels.store(garbler.rows), _colours(labels.store(outputs))


def evaluate(
    circuit: Circuit, table: Blocks, alice: Blocks, bob: Blocks, pi: Pi
) -> NDArray[np.uint8]:
    """The evaluator's share of the outputs."""
    lanes = alice.shape[1]
    labels = _labels(pi, lanes)
    evaluator = Evaluator(labels, labels.load(table))
    # The constant 1 has the label Δ for 0, so its label for 1 is all zeros and need not be sent.
    [one] = labels.load(np.zeros((1, lanes, 2), np.uint64))
    outputs = circuit.run(evaluator.conjoin, one, labels.load(alice) + labels.load(bob))
    return _colours(labels.store(outputs))


def _labels(pi: Pi, lanes: int) -> Labels[Any]:
    return (FewLanes if 0 < lanes <= FEW_LANES else Lanes)(pi, lanes)


def _colours(labels: Blocks) -> NDArray[np.uint8]:
    return (labels[..., 0] & 1).astype(np.uint8)
