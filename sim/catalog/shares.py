"""The protocols under `Shared`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from hushfit.actors import Tape
from hushfit.protocols.blocks.encrypted_product import MaskedProducts, encrypted_product, packing
from hushfit.protocols.blocks.floats import float_opening
from hushfit.protocols.blocks.long_product import (
    Terms,
    join_longs,
    long_product,
    random_longs,
    share_longs,
)
from hushfit.protocols.blocks.ring import WORD32, WORD64, Words
from hushfit.protocols.crypto import limbs, rlwe
from hushfit.protocols.crypto.longs import Longs
from hushfit.protocols.shares import kernels
from hushfit.protocols.shares.powers import Power, long_power
from hushfit.sim.audit import Case, Entry, Seen

NARROW, WIDE = 12, 72
TERMS = Terms(column=1, places=2, length=2, ring=WIDE)


def longs_in(ring: int) -> Callable[[Sequence[Longs], Case], Words]:
    return lambda shares, case: join_longs(shares[0], shares[1], ring)


def _small(tape: Tape) -> tuple[Longs, Longs]:
    return share_longs(tape, np.array([tape.below(2000) - 1000 for _ in range(2)]), NARROW)


def _terms(tape: Tape, parties: int) -> Case:
    return Case([tape.bits(TERMS.shape[2:]), random_longs(tape, TERMS.shape[1:], WIDE)], (TERMS,))


def _factors(tape: Tape, parties: int) -> Case:
    pairs = [(x, random_longs(tape, (1, 2), WIDE)) for x in _small(tape)]
    return Case(pairs, (kernels.Factors(NARROW, WIDE),))


def _matrices(tape: Tape, parties: int) -> Case:
    return Case((random_longs(tape, (2, 2), 16), random_longs(tape, (2, 1), 8)), ((2, 2, 1), 8, 16))


def _scaled_numbers(tape: Tape, parties: int) -> Case:
    shares = WORD64.share(tape, [tape.integer(tape.below(62)) - 9])
    return Case([(share, np.array([tape.below(99) - 50])) for share in shares], (WORD64,))


def _phases(seen: Seen) -> Mapping[str, Any]:
    """All that Alice can decrypt, with the low limbs, whose errors depend on Bob's matrix."""
    if not isinstance(reply := seen.value, MaskedProducts):
        return {}
    plan = packing(*seen.public)
    unmasking = rlwe.unmasking(rlwe.ternary(seen.tape, (plan.degree,)), reply.a.view(np.int16))
    return {"phase": limbs.carry(plan.entries(unmasking, seen.public[0]) + reply.b, np.uint16)}


ENTRIES = [
    Entry(long_product, _terms, meaning=longs_in(WIDE)),
    Entry(encrypted_product, _matrices, meaning=longs_in(16), opens=_phases, runs=24),
    Entry(float_opening, _scaled_numbers, runs=24),
    Entry(kernels.long_multiplication, _factors, meaning=longs_in(WIDE)),
    Entry(
        kernels.long_rescaling,
        lambda tape, _: Case(_small(tape), (NARROW, WIDE, 3)),
        meaning=longs_in(WIDE),
    ),
    Entry(
        kernels.long_comparison,
        lambda tape, _: Case(_small(tape), (NARROW, 64)),
        meaning=longs_in(64),
    ),
    Entry(
        long_power,
        lambda tape, _: Case(_small(tape), (Power(NARROW, 6, 2, True, True), 64)),
        meaning=longs_in(64),
    ),
    Entry(
        kernels.private_opening,
        lambda tape, _: Case(WORD32.share(tape, WORD32.random(tape, (2,))), (WORD32, 0)),
    ),
]
