"""Searching for relations in a group: among residues under multiplication, or points of a curve.

Without logarithms there is no elimination. So the search divides each element by what it was in
another run, and looks for two products of such quotients that meet.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import gmpy2
import numpy as np
from nacl import bindings as sodium
from nacl.exceptions import CryptoError
from numpy.typing import NDArray

from hushfit.sim.audit.events import Event, Suspect, number
from hushfit.sim.audit.relations import judged
from hushfit.sim.audit.tables import Table

CURVE_ORDER = 2**252 + 27742317777372353535851937790883648493
MOST_ELEMENTS, MOST_POINTS = 32, 8
MOST_POWERS = 96
MOST_RELATIONS = 24
LONGEST_SECRET = 32  # in bits. A longer honest input may be a key, which nobody could guess

Power = tuple[int, int]  # an item and its exponent


class Group(NamedTuple):
    name: str
    times: Callable[[Any, Any], Any]
    power: Callable[[int, int], Any]
    bits: int


def _units(modulus: int) -> Group:
    m = gmpy2.mpz(modulus)
    name = f"mod {number(modulus)}"
    return Group(name, lambda a, b: a * b % m, lambda x, k: gmpy2.powmod(x, k, m), m.bit_length())


def _multiple(point: int, scalar: int) -> bytes:
    data, scalar = point.to_bytes(32, "little"), scalar % CURVE_ORDER
    if scalar == 1:
        return data
    return sodium.crypto_scalarmult_ed25519_noclamp(scalar.to_bytes(32, "little"), data)


CURVE = Group("on the curve", sodium.crypto_core_ed25519_add, _multiple, 252)
UNDEFINED = (ValueError, ZeroDivisionError, OverflowError, CryptoError)


def group_products(here: Table, there: Table) -> Iterator[Suspect]:
    layout, events = here.layout, []
    groups = [(_units(m), items[:MOST_ELEMENTS]) for m, items in layout.moduli.items() if m > 16]
    if layout.known.thorough:
        points = [item for item in layout.tops if _holds_points(here, item)]
        groups.append((CURVE, points[:MOST_POINTS]))
    small = [each for each in layout.known.secrets if 1 < each < 1 << LONGEST_SECRET]
    own = sorted(layout.known.held, key=lambda each: not each >> LONGEST_SECRET)
    exponents = list(dict.fromkeys([*own[:8], *small[:4], *own[8:], *small[4:]]))
    for group, items in groups:
        items = [item for item in items if len(set(here.column(item))) > 1]
        powers = [(item, k) for k in (1, 2) for item in items]
        if layout.known.thorough:
            powers += [(item, k) for k in exponents for item in items[:8] if k > 2][
                : MOST_POWERS * 512 // max(512, group.bits)
            ]
        for relation in itertools.islice(_meetings(here, group, powers), MOST_RELATIONS):
            events += _event(here, group, relation)
    return judged(events, here, there)


def _holds_points(table: Table, item: int) -> bool:
    return table.layout.width[item] == 32 and all(
        sodium.crypto_core_ed25519_is_valid_point(x.to_bytes(32, "little"))
        for x in table.column(item)[:4]
    )


def _meetings(table: Table, group: Group, powers: Sequence[Power]) -> Iterator[list[Power]]:
    """Products of up to four powers that are the same in the first few runs."""
    runs = min(len(table), 2 + 40 // group.bits)
    quotients: dict[Power, tuple[Any, ...]] = {}
    for item, k in powers:
        first, *rest = table.column(item)[:runs]
        try:
            inverse = group.power(first, -k)
            quotients[item, k] = tuple(group.times(group.power(x, k), inverse) for x in rest)
        except UNDEFINED:
            continue
    plain = [power for power in quotients if power[1] == 1]
    met: dict[tuple[Any, ...], list[Power]] = {}
    if plain:
        x = table.column(plain[0][0])[0]
        met[(group.times(group.power(x, 1), group.power(x, -1)),) * (runs - 1)] = []
    pairs = ([a, b] for a in plain for b in quotients if a[0] < b[0] or (b[1] > 2 and a[0] > b[0]))
    for left in [*([power] for power in quotients), *pairs]:
        value = quotients[left[0]]
        if len(left) == 2:
            value = tuple(map(group.times, value, quotients[left[1]]))
        right = met.setdefault(value, left)
        if right is not left and not {item for item, _ in left} & {item for item, _ in right}:
            yield [*left, *((item, -k) for item, k in right)]


def _event(here: Table, group: Group, relation: Sequence[Power]) -> list[Event]:
    def product(table: Table, run: int) -> Any:
        try:
            total, *rest = (group.power(table.column(item)[run], k) for item, k in relation)
            for factor in rest:
                total = group.times(total, factor)
        except UNDEFINED:
            return None
        return total

    def holds(table: Table) -> NDArray[Any]:
        return np.array([product(table, run) == value for run in range(len(table))])

    if (value := product(here, 0)) is None or product(here, len(here) - 1) != value:
        return []
    factors = " · ".join("{}" + f"^{number(k)}" * (k != 1) for _, k in relation)
    return [Event([item for item, _ in relation], f"{factors} is constant ({group.name})", holds)]
