"""The numbers that an attacker has at hand, from which the audit guesses a view's algebra."""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property

import gmpy2

SMALL = 64  # so few values all turn up, and the largest tells their modulus
FILLED = 8  # residues reach at least this fraction of their modulus


@dataclass(frozen=True)
class Known:
    constants: tuple[int, ...] = ()
    """In anyone's code. They serve only as moduli that values fill, since some may be keys."""
    held: tuple[int, ...] = ()
    """The coalition's own: in its code, its inputs and its keys, and the public arguments."""
    secrets: tuple[int, ...] = ()
    """The honest inputs. A distinguisher may know them, as the definition allows."""
    thorough: bool = False
    packed: bool = (
        False  # as hushfit's own protocols are: a row of bytes is one little-endian number
    )

    @cached_property
    def moduli(self) -> list[int]:
        numbers = {each for each in (*self.constants, *self.held) if each > 2}
        large = [each for each in numbers if each >> 32 and each % 2]
        return sorted({*numbers, *(each * each for each in large), *(each // 2 for each in large)})

    @cached_property
    def primes(self) -> list[int]:
        return [each for each in self.moduli if gmpy2.is_prime(each)]

    def moduli_above(self, top: int) -> set[int]:
        """The nearest number and the nearest prime, if values up to `top` could fill them."""
        if top < 2:
            return set()
        nearest = [each[bisect_right(each, top) :][:1] for each in (self.moduli, self.primes)]
        guesses = {m for found in nearest for m in found if m <= FILLED * top}
        return guesses | ({top + 1} if top < SMALL else set())

    def factors(self, modulus: int) -> list[int]:
        """The odd primes that the coalition knows to divide a modulus."""
        held = set(self.held)
        return [p for p in self.primes if p in held and p < modulus and modulus % p == 0]


NOTHING = Known()
