"""Searching for affine relations that hold in one table and not in the other.

R runs pin down a relation among fewer than R values, so the search looks through windows of that
size, in a few orders that tend to bring related values together. An XOR of whole words has an
equation for each bit, and so a far larger window.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushfit.sim.audit import algebra
from hushfit.sim.audit.events import Event, Suspect, bit_name, likeliest, number
from hushfit.sim.audit.tables import WIRE_WEIGHT, Indices, Table

Monomial = tuple[int, ...]  # the items to multiply
Terms = tuple[tuple[Monomial, int], ...]

SPARE_RUNS = 12  # a false relation survives each of them with probability 1/2 at most
MOST_SUMMANDS = 512
MOST_WORDS = 1024
MOST_BITS = 600


def ring_sums(here: Table, there: Table) -> Iterator[Suspect]:
    """Modulo a power of two, which covers bits, shares and the integers."""
    items = _shortlist(here, there, _varying(here), MOST_SUMMANDS)
    low_bits = dict(zip(items.tolist(), _changes(here.words[:, items] & 1, np.uint8), strict=True))
    twins_together = np.array(sorted(items, key=low_bits.__getitem__), np.intp)
    found = set()
    for window in _windows(here, items, len(here) - SPARE_RUNS, twins_together):
        # Any such relation shows in the lowest bits, where looking is much cheaper.
        if any(algebra.xor_relations([low_bits[item] for item in window.tolist()])):
            for factors, modulus in algebra.ring_relations(here.words[:, window], algebra.WORD):
                found.add((_terms(_singly(window), factors), modulus))
    return judged([_sum_event(here, *relation) for relation in sorted(found)], here, there)


def residue_sums(here: Table, there: Table) -> Iterator[Suspect]:
    """Modulo each modulus that values seem to have, such as a prime or a Paillier key."""
    events, size = [], len(here) - SPARE_RUNS
    for modulus in here.layout.moduli:
        for window in _windows(here, np.sort(_residues(here, modulus)[: 2 * size]), size):
            for factors, divisor in algebra.ring_relations(here.integers(window), modulus):
                events.append(_sum_event(here, _terms(_singly(window), factors), divisor))
    return judged(events, here, there)


def polynomials(here: Table, there: Table) -> Iterator[Suspect]:
    """Sums of products of two or three values. Only a handful of values fit at a time."""
    events, room = [], len(here) - SPARE_RUNS
    words = _shortlist(here, there, _varying(here), room)
    candidates = {algebra.WORD: words[np.argsort(~here.layout.on_wire[words], kind="stable")]}
    candidates |= {modulus: _residues(here, modulus) for modulus in here.layout.moduli}
    for (modulus, items), degree in itertools.product(candidates.items(), (2, 3)):
        most = max(count for count in range(room) if math.comb(count + degree, degree) <= room + 1)
        windows = [items[:most]]
        if most < len(items) and here.layout.known.thorough:
            windows += itertools.islice(_windows(here, np.sort(items), most), 0, 12)
            windows = list({tuple(sorted(each)): each for each in windows}.values())[: 300 // room]
        for window in windows if degree == 2 or here.layout.known.thorough else []:
            monomials = [
                monomial
                for size in range(1, degree + 1)
                for monomial in itertools.combinations_with_replacement(
                    sorted(window.tolist()), size
                )
            ]
            wide = (here.words[:, window] >> 8).any(axis=0).sum() > len(window) // 2
            if monomials:
                columns = _columns(here.head(len(monomials) + 2 * SPARE_RUNS), monomials, modulus)
                for factors, divisor in itertools.islice(
                    algebra.ring_relations(columns, modulus), 40
                ):
                    # Products are mostly even, so their lowest bits agree by chance.
                    if divisor > 1 << 8 or divisor == modulus or not wide:
                        events.append(_sum_event(here, _terms(monomials, factors), divisor))
    return judged(events, here, there)


def divisors(here: Table, there: Table) -> Iterator[Suspect]:
    """An item moves in steps of some number, as a multiple of a secret does."""
    events = []
    for item in here.layout.tops:
        first, *rest = here.column(item)
        if (step := math.gcd(*(x - first for x in rest))) & step - 1:
            events.append(_sum_event(here, (((item,), 1),), step))
    return judged(events, here, there)


def bit_xors(here: Table, there: Table) -> Iterator[Suspect]:
    """Among any bits, if there are more runs than bits. That covers every field of size 2^k."""
    layout = here.layout
    moving = np.unpackbits(~here.fixed_bits(), bitorder="little")
    spans = zip(8 * layout.start[layout.live], 8 * layout.width[layout.live], strict=True)
    bits = [
        start + i for start, width in spans for i in np.flatnonzero(moving[start : start + width])
    ]
    bits = bits[: min(MOST_BITS, len(here) - 2 * SPARE_RUNS)]

    def rows(table: Table, chosen: Sequence[int]) -> NDArray[np.uint8]:
        places = np.array(chosen, np.intp)
        return np.asarray(table.data[:, places // 8] >> (places % 8).astype(np.uint8) & 1)

    def event(chosen: list[int]) -> Event:
        value = rows(here, chosen)[0].sum() % 2
        items, names = zip(*(bit_name(layout, bit) for bit in chosen), strict=True)
        wording = f"{' ^ '.join(names)} = {value}"
        return Event(items, wording, lambda table: rows(table, chosen).sum(axis=1) % 2 == value)

    found = algebra.xor_relations(_changes(rows(here, bits), np.uint8))
    return judged([event([bits[m] for m in members]) for members in found], here, there)


def word_xors(here: Table, there: Table) -> Iterator[Suspect]:
    """Among pads, labels and other words."""
    moving = np.bitwise_count(np.bitwise_or.reduce(here.words ^ here.words[0], axis=0))
    items = _shortlist(here, there, np.flatnonzero(moving >= 16), MOST_WORDS)
    found = {
        tuple(sorted(window[members].tolist()))
        for window in _windows(here, items, 16 * (len(here) - SPARE_RUNS))
        for members in algebra.xor_relations(_changes(here.words[:, window], np.uint64))
    }

    def event(members: Sequence[int]) -> Event:
        def total(table: Table) -> NDArray[np.uint64]:
            return np.asarray(np.bitwise_xor.reduce(table.words[:, members], axis=1))

        value = int(total(here)[0])
        wording = f"{' ^ '.join(['{}'] * len(members))} = {number(value)}"
        return Event(members, wording, lambda table: total(table) == value)

    return judged([event(members) for members in sorted(found)], here, there)


def plane_xors(here: Table, there: Table) -> Iterator[Suspect]:
    """Among one bit of several words and any single bits, as when only part of a word leaks."""
    moving = np.bitwise_or.reduce(here.words ^ here.words[0], axis=0)
    size = len(here) - SPARE_RUNS
    items = _shortlist(here, there, np.flatnonzero(moving), 2 * size)
    found = set()
    for window in _windows(here, items, size):
        words, single = here.words[:, window], moving[window] == 1
        for plane in range(1, int(moving[window].max(initial=0)).bit_length()):
            places = np.where(single, 0, plane).astype(np.uint64)
            for members in algebra.xor_relations(_changes(words >> places & 1, np.uint8)):
                if len(members) > 2:  # `bit_patterns` has the shorter ones
                    found.add(tuple((int(window[m]), int(places[m])) for m in members))

    def event(bits: Sequence[tuple[int, int]]) -> Event:
        items, places = map(list, zip(*bits, strict=True))

        def parity(table: Table) -> NDArray[np.uint64]:
            shifted = table.words[:, items] >> np.array(places, np.uint64)
            return np.asarray(np.bitwise_xor.reduce(shifted, axis=1) & 1)

        value = int(parity(here)[0])
        wording = " ^ ".join(f"(bit {place} of {{}})" for place in places)
        return Event(items, f"{wording} = {value}", lambda table: parity(table) == value)

    return judged([event(bits) for bits in sorted(found)], here, there)


def _varying(table: Table) -> Indices:
    return np.flatnonzero((table.words != table.words[0]).any(axis=0))


def _residues(table: Table, modulus: int) -> Indices:
    """The items that vary and could be residues. Those that fill the range come first."""
    layout = table.layout
    below = (item for item, top in layout.tops.items() if top < modulus)
    items = dict.fromkeys([*layout.moduli[modulus], *below])
    return np.array([item for item in items if len(set(table.column(item))) > 1], np.intp)


def _changes(columns: NDArray[Any], unit: type[np.unsignedinteger]) -> list[int]:
    """Each column as a bit vector, less its first row."""
    lines = (columns ^ columns[0]).T.astype(unit, order="C")
    return list(map(int.from_bytes, lines.view(f"V{len(columns) * lines.itemsize}")[:, 0].tolist()))


def _shortlist(here: Table, there: Table, items: Indices, most: int) -> Indices:
    """Drop mere copies. If too many are left, keep the first lanes of each field."""
    layout = here.layout
    histories = np.vstack([here.words[:, items], there.words[:, items]]).T
    firsts = {line.tobytes(): item for line, item in zip(histories[::-1], items[::-1], strict=True)}
    items = np.array(sorted(firsts.values()), np.intp)
    items = items[np.lexsort((layout.lane[items], layout.owner[items]))]
    rank = np.arange(len(items)) - np.searchsorted(layout.owner[items], layout.owner[items])
    priority = (rank + 1) / np.where(layout.on_wire[items], WIRE_WEIGHT, 1)
    return np.sort(items[np.argsort(priority, kind="stable")[:most]])


def _windows(table: Table, items: Indices, size: int, *orders: Indices) -> Iterator[Indices]:
    if len(items) <= size:
        yield items
        return
    by_lane = items[np.argsort(table.layout.lane[items], kind="stable")]
    for order in items, by_lane, *orders:
        for start in range(0, len(order) - size // 2, size // 2):
            yield order[start : start + size]


def _singly(items: Indices) -> list[Monomial]:
    return [(item,) for item in items.tolist()]


def _terms(monomials: Sequence[Monomial], factors: Sequence[int]) -> Terms:
    return tuple(sorted(term for term in zip(monomials, factors, strict=True) if term[1]))


def _columns(table: Table, monomials: Sequence[Monomial], modulus: int) -> NDArray[Any]:
    """Machine words where the modulus allows, since they are many times faster."""
    items = sorted({item for monomial in monomials for item in monomial})
    values = table.integers(items) if algebra.WORD % modulus else table.words[:, items]
    columns = dict(zip(items, values.T, strict=True))
    return np.array([math.prod(columns[item] for item in each) for each in monomials]).T


def _sum_event(here: Table, terms: Terms, modulus: int) -> Event:
    monomials, factors = zip(*terms, strict=True)

    def total(table: Table) -> NDArray[Any]:
        columns = _columns(table, monomials, modulus)
        sums = columns @ np.array(factors, columns.dtype)
        return np.asarray(sums % modulus if sums.dtype == object else sums & modulus - 1)

    def signed(value: int) -> int:
        return value - modulus if 2 * value > modulus else value

    value, wording = int(total(here)[0]), ""
    sign = -1 if signed(factors[0]) < 0 else 1
    for monomial, factor in terms:
        factor = signed(sign * factor % modulus)
        parts = [number(abs(factor))] * (abs(factor) != 1) + ["{}"] * len(monomial)
        wording += f" {'-' if factor < 0 else '+'} {'·'.join(parts)}"
    ring = number(modulus) if modulus & modulus - 1 else f"2^{modulus.bit_length() - 1}"
    wording = f"{wording[3:]} = {number(signed(sign * value % modulus))} (mod {ring})"
    items = [item for monomial in monomials for item in monomial]
    return Event(items, wording, lambda table: total(table) == value)


def judged(events: list[Event], here: Table, there: Table) -> Iterator[Suspect]:
    """The suspects among events that seem always to hold here."""
    events.sort(key=lambda event: len(event.items))
    elsewhere = np.array([event.count(there) for event in events], np.intp)
    counts = [
        len(here) if n == len(here) else e.count(here)
        for e, n in zip(events, elsewhere, strict=True)
    ]
    return likeliest(np.array(counts, np.intp), elsewhere, len(here), events.__getitem__)
