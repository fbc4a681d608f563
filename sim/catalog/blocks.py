"""The building blocks: oblivious transfer, shares, garbling, permutations and sums."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from hushfit.actors import Tape
from hushfit.protocols.blocks import ot
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.blocks.base_ot import base_ot
from hushfit.protocols.blocks.comparison import comparison
from hushfit.protocols.blocks.garbling import Garbled, garbled_circuit
from hushfit.protocols.blocks.lookup import MaskedTables, lookup
from hushfit.protocols.blocks.opening import opening, opening_to_bob
from hushfit.protocols.blocks.permutation import Refresh, permutation
from hushfit.protocols.blocks.products import multiplication
from hushfit.protocols.blocks.rescaling import rescaling
from hushfit.protocols.blocks.ring import BIT, WORD32, WORD64, Ring, Words
from hushfit.protocols.blocks.routing import routing
from hushfit.protocols.blocks.selection import bit_conversion, correlated_ot, selection
from hushfit.protocols.blocks.summation import ring_sum, secure_sum, total_of
from hushfit.protocols.blocks.windows import Reads, windows
from hushfit.protocols.blocks.zeros import common_seed, shares_of_zero
from hushfit.protocols.crypto import circuits, half_gates, softspoken
from hushfit.protocols.crypto.aes import Pi
from hushfit.protocols.crypto.benes import Permutation
from hushfit.sim.audit import Case, Entry, Seen, Weakness

LANES = 3
NARROW, WIDE = Ring(12), Ring(96)


def shares_in(ring: Ring) -> Callable[[Sequence[Words], Case], Words]:
    """The meaning of outputs that are additive shares."""
    return lambda shares, case: ring.join(*shares)


def _small(tape: Tape, bits: int, *shape: int) -> Words:
    return Ring(bits).signed(Ring(bits).random(tape, shape))


def _shared(ring: Ring, *public: Any, spare_bits: int = 0) -> Callable[[Tape, int], Case]:
    return lambda tape, _: Case(
        ring.share(tape, _small(tape, ring.bits - spare_bits, LANES)), public
    )


def _chosen_keys(outputs: Sequence[Words], case: Case) -> bool:
    chosen, pairs = outputs
    return np.array_equal(chosen, pairs[case.inputs[0], np.arange(len(chosen))])


def _chosen_pads(outputs: Sequence[Words], case: Case) -> bool:
    chosen, pads = outputs
    return np.array_equal(chosen, np.where(case.inputs[0], pads[1], pads[0]))


def _all_seeds_but_one(keys: Sequence[ot.Keys], case: Case) -> list[bool]:
    return [
        np.array_equal(offerer.leaves[1:], softspoken.from_hole(chooser.leaves, offerer.delta)[1:])
        for (chooser, _), (_, offerer) in (keys, keys[::-1])
    ]


def _set_up_sums(seen: Seen) -> dict[str, Any]:
    """Both sides' sums of each tree, under the key that unmasks just one of them."""
    if not isinstance(seen.value, ot.TreeSums) or "ot-set-up/base-ot" not in seen.view.outputs:
        return {}
    keys = seen.view.outputs["ot-set-up/base-ot"]
    if keys.ndim > 2:  # this party offered the base OTs, and its own keys came by extension
        return {}
    return {"unmasked": seen.value.masked ^ keys.reshape(ot.SUMS_SHAPE[1:])}


def _query_less_streams(seen: Seen) -> dict[str, Any]:
    if not isinstance(seen.value, ot.Query):
        return {}
    query = seen.value.columns
    _, seeds = next(keys for path, keys in seen.view.outputs.items() if path.endswith("ot-set-up"))
    known = seeds.sums(Pi(seeds.salt, f"{seen.path} seeds 0"), 64 * query.shape[1])
    return {"unmasked": query ^ known[softspoken.K]}


def _sum_and_order(x: circuits.Number, y: circuits.Number) -> circuits.Number:
    return [*circuits.add(x, y), circuits.subtract(x, y)[1], True]


CIRCUIT = circuits.Circuit(_sum_and_order, 2, 2)


def _labels(seen: Seen) -> dict[str, Any]:
    """The evaluator's labels for his own inputs, and the colours that he reaches."""
    if not isinstance(garbled := seen.value, Garbled):
        return {}
    pads = seen.view.outputs[f"{seen.path}/random-ot"].T.reshape(garbled.corrections.shape)
    own = pads ^ seen.private[..., None] * garbled.corrections
    pi = Pi(garbled.salt, seen.path)
    colours = half_gates.evaluate(CIRCUIT, garbled.table, garbled.labels, own, pi)
    return {"labels": own, "colours": colours}


def _refresh_stream(seen: Seen) -> dict[str, Any]:
    if not isinstance(seen.value, Refresh):
        return {}
    return {"stream": WORD32.random(Tape(seen.value.seed.tobytes()), seen.private[1].shape)}


def _tables_less_pads(seen: Seen) -> dict[str, Any]:
    if not isinstance(seen.value, MaskedTables):
        return {}
    pads = seen.view.outputs[f"{seen.path}/random-ot"].reshape(-1, LANES)
    return {"unmasked": seen.value.tables ^ np.bitwise_xor.reduce(pads)}


def _selection(tape: Tape, _: int) -> Case:
    bits, values = BIT.share(tape, tape.bits(LANES)), WORD32.random(tape, (2, LANES))
    return Case(list(zip(bits, values, strict=True)), (WORD32,))


def _multiplication(tape: Tape, _: int) -> Case:
    x, y = NARROW.share(tape, _small(tape, NARROW.bits - 1, 2)), WORD32.random(tape, (2, 2))
    return Case(list(zip(x, y, strict=True)), (NARROW, WORD32))


def _permutation(tape: Tape, _: int) -> Case:
    a, b = WORD32.random(tape, (2, 4))
    return Case([(Permutation(tape.permutation(4)), a), b], (WORD32, bool(tape.below(2))))


def _routing(tape: Tape, _: int) -> Case:
    rows = np.vstack([tape.permutation(5), WORD32.random(tape, (5,))])
    return Case(WORD32.share(tape, rows), (WORD32,))


def _routed(outputs: Sequence[tuple[Words, Permutation]], case: Case) -> tuple[Words, Words]:
    (a, first_leg), (b, second_leg) = outputs
    return WORD32.join(a, b), second_leg.destinations[first_leg.destinations]


def _windows(tape: Tape, _: int) -> Case:
    positions = np.sort([tape.below(5) for _ in range(2)])
    plain = WORD32.random(tape, (1, 5)), positions, np.bincount(positions, minlength=5)
    return Case(list(map(Reads, *(WORD32.share(tape, each) for each in plain))), (2,))


def _summands(tape: Tape, parties: int) -> Case:
    return Case([WIDE.random(tape, (LANES,)) for _ in range(parties)], (WIDE,))


def _cuts_the_ring(coalition: Collection[int], parties: int) -> bool:
    return sum((member + 1) % parties not in coalition for member in coalition) > 1


ENTRIES = [
    Entry(announcement, lambda tape, k: Case([tape.below(1000) for _ in range(k)], (int,))),
    Entry(opening, _shared(WORD32, WORD32)),
    Entry(opening_to_bob, _shared(WIDE, WIDE)),
    Entry(base_ot, lambda tape, _: Case([tape.bits(4), None], (4,)), meaning=_chosen_keys),
    Entry(
        ot.ot_set_up,
        lambda tape, _: Case([None, None]),
        meaning=_all_seeds_but_one,
        opens=_set_up_sums,
    ),
    Entry(
        ot.random_ot,
        lambda tape, _: Case([tape.bits(LANES), None], ((2, LANES), WORD64)),
        meaning=_chosen_pads,
        opens=_query_less_streams,
    ),
    Entry(
        correlated_ot,
        lambda tape, _: Case([tape.bits(4), WORD32.random(tape, (2, 4))], ((2, 4), WORD32)),
        meaning=shares_in(WORD32),
    ),
    Entry(selection, _selection, meaning=shares_in(WORD32)),
    Entry(bit_conversion, _shared(BIT, WORD32), meaning=shares_in(WORD32)),
    Entry(
        lookup,
        lambda tape, _: Case([Ring(3).random(tape, (LANES,)), tape.words(LANES, np.uint64)], (3,)),
        meaning=shares_in(BIT),
        opens=_tables_less_pads,
    ),
    Entry(comparison, _shared(NARROW, NARROW), meaning=shares_in(BIT)),
    Entry(rescaling, _shared(NARROW, NARROW, WORD32, 3, spare_bits=1), meaning=shares_in(WORD32)),
    Entry(multiplication, _multiplication, meaning=shares_in(WORD32)),
    Entry(
        garbled_circuit,
        lambda tape, _: Case(list(tape.bits((2, 2, 2))), (CIRCUIT,)),
        meaning=shares_in(BIT),
        opens=_labels,
    ),
    Entry(permutation, _permutation, meaning=shares_in(WORD32), opens=_refresh_stream),
    Entry(routing, _routing, meaning=_routed),
    Entry(windows, _windows, meaning=shares_in(WORD32)),
    Entry(
        common_seed, lambda tape, _: Case([None, None]), meaning=lambda keys, _: keys[0] ^ keys[1]
    ),
    Entry(
        shares_of_zero,
        lambda tape, parties: Case([None] * parties, ((LANES,), WIDE)),
        meaning=lambda shares, _: total_of(list(shares), WIDE),
        parties=4,
    ),
    Entry(secure_sum, _summands, parties=4),
    Entry(secure_sum, _summands, label="with no hub"),
    Entry(
        ring_sum,
        _summands,
        weakness=Weakness("parties on both sides of a site see what it added", _cuts_the_ring),
        parties=4,
    ),
]
