"""Prime fields with Shamir's sharing, groups and ciphertexts, as types for message fields."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import gmpy2
import numpy as np
from nacl import bindings as sodium

from hushfit.actors import Tape
from hushfit.actors.errors import BadInput
from hushfit.actors.fields import Bytes, FieldType, Modulo
from hushfit.protocols.crypto.paillier import Encrypted, PublicKey

POINT_BYTES = 32
LONGEST_KEY = 2048  # in bytes, so that a peer's key cannot start an endless test of primality


@dataclass(frozen=True)
class PrimeField(Modulo):
    def __post_init__(self) -> None:
        if not gmpy2.is_prime(self.modulus):
            raise BadInput(f"{self.modulus} is not prime. For any modulus, use Modulo")

    def random(self, tape: Tape) -> int:
        return tape.below(self.modulus)

    def share(self, tape: Tape, secret: int, threshold: int, parties: int) -> list[int]:
        """Shamir's shares, by party index. Any `threshold` of them tell nothing, and one more all.

        Party i gets the value at i + 1 of a random polynomial of degree `threshold`.
        """
        if not 0 <= threshold < parties < self.modulus:
            raise BadInput("sharing needs 0 ≤ threshold < parties < the field's modulus")
        factors = [secret, *(self.random(tape) for _ in range(threshold))]
        points = range(1, parties + 1)
        return [sum(c * x**i for i, c in enumerate(factors)) % self.modulus for x in points]

    def interpolate(self, shares: Mapping[int, int], party: int = -1) -> int:
        """The secret behind shares given by party index, or else another party's share."""

        def weight(i: int) -> int:
            others = [j for j in shares if j != i]
            below = pow(math.prod(i - j for j in others), -1, self.modulus)
            return math.prod(party - j for j in others) * below

        return sum(weight(i) * share for i, share in shares.items()) % self.modulus


@dataclass(frozen=True)
class Squares(Modulo):
    """The squares modulo a safe prime: a group of prime order, which 4 generates."""

    generator = 4

    def __post_init__(self) -> None:
        if not (gmpy2.is_prime(self.modulus) and gmpy2.is_prime(self.order) and self.order > 2):
            raise BadInput(f"{self.modulus} is not a safe prime, which is 2q + 1 for a prime q > 2")

    @property
    def order(self) -> int:
        return self.modulus // 2

    def __contains__(self, value: int) -> bool:
        return 0 < value < self.modulus and bool(gmpy2.jacobi(value, self.modulus) == 1)

    def power(self, exponent: int, base: int = generator) -> int:
        return int(gmpy2.powmod(base, exponent, self.modulus))

    def random(self, tape: Tape) -> int:
        return self.power(tape.below(self.order))


@dataclass(frozen=True)
class Points(FieldType):
    """One point of `crypto.group`, or a list of them."""

    def pack(self, value: Any) -> Bytes:
        points = [value] if isinstance(value, bytes) else value
        if any(len(point) != POINT_BYTES for point in points):
            raise ValueError(f"a point has {POINT_BYTES} bytes")
        rows = np.frombuffer(b"".join(points), np.uint8).reshape(-1, POINT_BYTES)
        return rows[0] if isinstance(value, bytes) else rows

    def unpack(self, data: Bytes) -> bytes | list[bytes]:
        if data.shape[-1:] != (POINT_BYTES,) or data.ndim > 2:
            raise ValueError(f"a point has {POINT_BYTES} bytes")
        points = [row.tobytes() for row in data.reshape(-1, POINT_BYTES)]
        if not all(map(sodium.crypto_core_ed25519_is_valid_point, points)):
            raise ValueError("it holds something outside the group")
        return points if data.ndim == 2 else points[0]


@dataclass(frozen=True)
class Ciphertexts(FieldType):
    """Paillier's `Encrypted`. The public key travels with them, as a first row."""

    def pack(self, value: Encrypted) -> Bytes:
        if not isinstance(value, Encrypted):
            raise ValueError("it holds no Encrypted")
        key = value.key.to_bytes()
        return np.vstack([np.pad(key, (0, len(key))), value.to_bytes()])

    def unpack(self, data: Bytes) -> Encrypted:
        if data.ndim != 2 or not data.size or data.shape[1] > 2 * LONGEST_KEY:
            raise ValueError("it holds no key of a usual length")
        return Encrypted.from_bytes(PublicKey.from_bytes(data[0, : data.shape[1] // 2]), data[1:])
