"""Π, λ, α and ρ, on keys that are short enough to audit quickly. Bob opens all that he is sent."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from hushfit.actors import Tape
from hushfit.actors.protocol import BOB
from hushfit.protocols.blocks.ring import WORD32, WORD64
from hushfit.protocols.crypto.paillier import Encrypted, KeySize, PrivateKey
from hushfit.protocols.paillier.adapter import adapter
from hushfit.protocols.paillier.blinding import Blinded, Blinding
from hushfit.protocols.paillier.compare import compare
from hushfit.protocols.paillier.product import Factors, product
from hushfit.protocols.paillier.residual import EncryptedCount, Options, residual_paillier
from hushfit.protocols.residual.fixed_point import FEWEST_ROWS, Scaled, scale
from hushfit.sim.audit.entry import Case, Entry, Inputs, Residues, Seen

SIZE = KeySize(256, insecure=True)
BITS = 16
LARGEST = (1 << BITS) - 1
PAIRS = [(0, 1), (1, 2), (2, 2)]


@cache
def _key() -> PrivateKey:
    return PrivateKey.generate(SIZE, Tape(bytes(32)))


def _integers(tape: Tape, count: int) -> list[int]:
    return [tape.below(2 * LARGEST + 1) - LARGEST for _ in range(count)]


def _encrypted(tape: Tape, count: int) -> Encrypted:
    return _key().encrypt(_integers(tape, count), tape)


def _constant(value: int, count: int) -> Encrypted:
    return _key().encrypt([value] * count, Tape(bytes(32)))


def any_factors(tape: Tape, parties: int) -> Case:
    return Case((_encrypted(tape, 3), _key()), (Factors(3, PAIRS),))


def short_factors(tape: Tape, parties: int) -> Case:
    return Case((_encrypted(tape, 3), _key()), (Factors(3, PAIRS, BITS),))


def operands(tape: Tape, parties: int) -> Case:
    return Case(((_encrypted(tape, 3), _encrypted(tape, 3)), _key()), (3, BITS))


def integer_columns(tape: Tape, parties: int) -> Case:
    return Case((_integers(tape, 3), _integers(tape, 3)), (SIZE,))


def columns(tape: Tape, parties: int) -> Case:
    """Shares of residuals, and each party's noise."""
    predicted, observed = (np.array(_integers(tape, FEWEST_ROWS)) / 7 for _ in range(2))
    residuals, bar = scale(predicted, observed)
    shares = map(Scaled, WORD32.share(tape, residuals), WORD64.share(tape, bar))
    return Case([(each, tape.below(5) - 2) for each in shares], (Options(SIZE),))


def extreme_factors(case: Case, coalition: Collection[int]) -> tuple[Inputs, Inputs] | None:
    if BOB not in coalition:
        return None
    return (_constant(-LARGEST, 3), _key()), (_constant(LARGEST, 3), _key())


def extreme_operands(case: Case, coalition: Collection[int]) -> tuple[Inputs, Inputs] | None:
    if BOB not in coalition:
        return None
    low, high = _constant(-LARGEST, 3), _constant(LARGEST, 3)
    return ((low, high), _key()), ((high, low), _key())


def decrypted(outputs: Sequence[Any], case: Case) -> list[int]:
    """Bob's key is his output in α, and his input elsewhere."""
    key: PrivateKey = outputs[BOB] or case.inputs[BOB]
    return key.decrypt_signed(outputs[0])


def opened(seen: Seen, bits: int | None = None) -> Mapping[str, Any]:
    """Plaintexts and randomisers. If values of so many bits were packed, each slot as well."""
    if not isinstance(seen.value, Blinded | EncryptedCount):
        return {}
    held = [seen.private, *seen.view.outputs.values()]
    key = next(value for value in held if isinstance(value, PrivateKey))
    ciphertexts = Encrypted.from_bytes(key.public, seen.value.ciphertexts)
    plaintexts, randomisers = map(list, zip(*key.open(ciphertexts), strict=True))
    found = {
        "plaintext": Residues(plaintexts, key.public.n),
        "randomiser": Residues(randomisers, key.public.n),
    }
    if bits is not None:
        blinding = Blinding(key.public, bits)
        slots = [slot for m in plaintexts for slot in blinding.unpack(m, blinding.slots)]
        found["slot"] = Residues(slots, key.public.n)
    return found


ENTRIES = [
    Entry(product, any_factors, meaning=decrypted, opens=opened, label="masks in Z_n"),
    Entry(
        product,
        short_factors,
        meaning=decrypted,
        opens=lambda seen: opened(seen, BITS),
        far_apart=extreme_factors,
        label="short masks",
    ),
    Entry(
        compare,
        operands,
        meaning=decrypted,
        opens=lambda seen: opened(seen, BITS + 1),
        far_apart=extreme_operands,
    ),
    Entry(adapter, integer_columns, meaning=decrypted),
    Entry(residual_paillier, columns, opens=opened),
]
