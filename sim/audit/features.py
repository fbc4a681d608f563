"""Numbers derived from a view, in families: sizes, pairs, arrays, residues and characters."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import gmpy2
import numpy as np
from numpy.typing import NDArray

from hushfit.sim.audit.events import number
from hushfit.sim.audit.tables import Layout, Table

MOST_PAIRED = 16
MOST_ARRAYS, LONGEST_ARRAY = 16, 512
MOST_DIVISORS = 10
LONGEST_POWER = 600  # in bits, of a modulus in which each value is raised to a power
RARE = 1 << 12  # values of a wider item hardly ever coincide

Matrix = NDArray[Any]  # a row for each run


class Features(NamedTuple):
    wording: str  # with a {} for the name of each item
    items: Sequence[Sequence[int]]  # of each column
    compute: Callable[[Table], Matrix]


Family = Callable[[Layout], Iterator[Features]]


def sizes(layout: Layout) -> Iterator[Features]:
    live = layout.live
    each = [[item] for item in live.tolist()]
    yield Features("{}", each, lambda table: table.numbers(live))
    yield Features("|{}|", each, lambda table: np.abs(table.numbers(live)))
    yield Features("the number of ones in {}", each, lambda table: _ones(table, live))

    def trailing_zeros(table: Table) -> Matrix:
        words = table.words[:, live]
        return np.asarray(np.bitwise_count(~words & words - 1))

    yield Features("the number of trailing zeros in {}", each, trailing_zeros)


def pairs(layout: Layout) -> Iterator[Features]:
    if not (both := _pairs(layout)):
        return
    items = sorted({item for pair in both for item in pair})
    left, right = np.searchsorted(items, both).T

    def of_numbers(combine: Callable[[Matrix, Matrix], Matrix], table: Table) -> Matrix:
        numbers = table.numbers(items)
        return combine(numbers[:, left], numbers[:, right])

    def of_words(combine: Callable[[Matrix, Matrix], Matrix], table: Table) -> Matrix:
        words = table.words[:, items]
        return combine(words[:, left], words[:, right])

    yield Features("{} - {}", both, partial(of_numbers, np.subtract))
    yield Features("|{} - {}|", both, partial(of_numbers, lambda x, y: np.abs(x - y)))
    yield Features("{} + {}", both, partial(of_numbers, np.add))
    yield Features("the angle of ({}, {})", both, partial(of_numbers, np.arctan2))
    yield Features("{} ^ {}", both, partial(of_words, np.bitwise_xor))
    distance = partial(of_words, lambda x, y: np.bitwise_count(x ^ y))
    yield Features("the number of ones in {} ^ {}", both, distance)
    for modulus, members in _rings(layout).items():
        if inside := [pair for pair in both if set(pair) <= set(members)]:
            for sign, symbol in (1, "+"), (-1, "-"):
                wording = f"({{}} {symbol} {{}}) mod {number(modulus)}"
                yield Features(wording, inside, partial(_ring_pairs, inside, sign, modulus))


def _ring_pairs(both: Sequence[tuple[int, int]], sign: int, modulus: int, table: Table) -> Matrix:
    xs, ys = (_whole(table, items, modulus) for items in zip(*both, strict=True))
    return _residues(xs + sign * ys, modulus)


def _order_of(x: Matrix) -> Matrix:
    order = np.argsort(x[:, :6], axis=1, kind="stable")
    return np.asarray(order @ 6 ** np.arange(order.shape[1]))


def _inversions(x: Matrix) -> Matrix:
    return np.asarray(np.triu(x[:, :32, None] > x[:, None, :32]).sum(axis=(1, 2)))


SUMMARIES: dict[str, Callable[[Matrix], Matrix]] = {
    "the least": lambda x: x.min(axis=1),
    "the greatest": lambda x: x.max(axis=1),
    "the sum": lambda x: x.sum(axis=1),
    "the spread": lambda x: x.std(axis=1),
    "the place of the least": lambda x: x.argmin(axis=1),
    "the place of the greatest": lambda x: x.argmax(axis=1),
    "the count of zeros": lambda x: (x == 0).sum(axis=1),
    "the count of repeats": lambda x: (np.diff(np.sort(x, axis=1), axis=1) == 0).sum(axis=1),
    "the count of equal neighbours": lambda x: (np.diff(x, axis=1) == 0).sum(axis=1),
    "the count of ascents": lambda x: (np.diff(x, axis=1) > 0).sum(axis=1),
    "the count of inversions": _inversions,
    "the parity of the inversions": lambda x: _inversions(x) % 2,
    "the count of fixed points": lambda x: (x.argsort(axis=1) == np.arange(x.shape[1])).sum(axis=1),
    "the code of the order": _order_of,
}


def arrays(layout: Layout) -> Iterator[Features]:
    """Whatever a shuffle leaves as it is, and the order itself."""
    owners = list(dict.fromkeys(layout.owner[layout.live].tolist()))
    groups = [np.flatnonzero(layout.owner == owner)[:LONGEST_ARRAY] for owner in owners]
    # A list of tuples or of messages is one array too, spread over fields of one name.
    stems: dict[str, list[int]] = {}
    for group in groups:
        name = layout.block(group[0]).field.name
        stems.setdefault("".join(c for c in name if not c.isdigit()), []).extend(group.tolist())
    merged = {tuple(each[:LONGEST_ARRAY]) for each in (*stems.values(), *map(list, groups))}
    chosen = sorted(each for each in merged if len(each) > 1)[:MOST_ARRAYS]

    def summarised(summary: Callable[[Matrix], Matrix], table: Table) -> Matrix:
        return np.array([summary(table.numbers(group)) for group in chosen], float).T

    for words, summary in SUMMARIES.items() if chosen else ():
        wording = f"{words} of the array that starts at {{}}"
        yield Features(wording, [group[:1] for group in chosen], partial(summarised, summary))


def residues(layout: Layout) -> Iterator[Features]:
    """Modulo small primes, powers of two, and the numbers at hand, such as a scale."""
    known = layout.known
    at_hand = [*sorted(known.held, reverse=True), *(s for s in known.secrets if not s >> 32)]
    highest = max(layout.tops.values(), default=0)
    divisors = [d for d in dict.fromkeys(at_hand) if 7 < d < highest // 2][:MOST_DIVISORS]
    for divisor in dict.fromkeys([3, 5, 7, 8, *(1 << k for k in (8, 16, 24, 32, 48)), *divisors]):
        if items := [item for item, top in layout.tops.items() if top > 2 * divisor][:32]:
            each, name = [[item] for item in items], number(divisor)
            yield Features(f"{{}} mod {name}", each, partial(_reduced, items, divisor))
            wording = f"the way from {{}} to a multiple of {name}"
            yield Features(wording, each, partial(_distances, items, divisor))
    wide = [pair for pair in _pairs(layout) if all(layout.tops.get(i, 0) > RARE for i in pair)][:32]

    def common(table: Table) -> Matrix:
        gcds = [map(math.gcd, table.column(a), table.column(b)) for a, b in wide]
        return np.array([[g.bit_length() for g in each] for each in gcds]).T

    if wide:
        yield Features("the length of gcd({}, {})", wide, common)


def _reduced(items: Sequence[int], divisor: int, table: Table) -> Matrix:
    return _residues(table.integers(items), divisor)


def _distances(items: Sequence[int], divisor: int, table: Table) -> Matrix:
    values = table.integers(items)
    return np.asarray(np.minimum(_residues(values, divisor), _residues(-values, divisor)))


def characters(layout: Layout) -> Iterator[Features]:
    """What a residue shows of its logarithm, when the group's order has small factors."""
    for modulus, items in layout.moduli.items():
        for odd in [modulus] * (modulus % 2) + layout.known.factors(modulus):
            for size in 1, 2, 3, 4:
                wording = f"jacobi({'·'.join(['{}'] * size)}, {number(odd)})"
                if sets := list(
                    itertools.combinations(items[: MOST_PAIRED if size < 3 else 8], size)
                ):
                    yield Features(wording, sets, partial(_symbols, sets, odd))
        if modulus.bit_length() <= LONGEST_POWER and gmpy2.is_prime(modulus):
            for order in [d for d in (3, 4, 5, 7, 11, 13) if (modulus - 1) % d == 0][:2]:
                wording = f"the character of order {order} of {{}} (mod {number(modulus)})"
                each = [[item] for item in items[:6]]
                yield Features(wording, each, partial(_roots, items[:6], order, modulus))


def _symbols(sets: Sequence[Sequence[int]], odd: int, table: Table) -> Matrix:
    each = {i: [gmpy2.jacobi(x, odd) for x in table.column(i)] for i in set().union(*sets)}
    return np.array([np.prod([each[item] for item in group], axis=0) for group in sets]).T


def _roots(items: Sequence[int], order: int, prime: int, table: Table) -> Matrix:
    powers = [gmpy2.powmod_base_list(table.column(item), prime // order, prime) for item in items]
    return np.array([[int(x % RARE) for x in each] for each in powers]).T


def coincidences(layout: Layout) -> Iterator[Features]:
    """A mask that is never zero shows only in one value that never turns up."""
    small = [item for item, top in layout.tops.items() if 16 < top < RARE]
    small = [item for item in small if layout.block(item).field.source != "computed"]
    if not 0 < len(small) <= MOST_PAIRED:
        return
    secrets = [each for each in layout.known.secrets if 0 <= each < RARE]
    for value in list(dict.fromkeys([0, *secrets]))[:8]:
        yield Features(f"[{{}} is {value}]", [[i] for i in small], partial(_equal, small, value))
    for owner in dict.fromkeys(layout.owner[small].tolist()):
        items = np.flatnonzero(layout.owner == owner).tolist()
        for start in range(0, len(secrets) - len(items) + 1, len(items)) if len(items) > 1 else ():
            wording = "[an item of the array at {} is the honest input in its place]"
            inputs = secrets[start : start + len(items)]
            yield Features(wording, [items[:1]], partial(_any_equal, items, inputs))
    if both := list(itertools.combinations(small[:6], 2)):
        left, right = map(list, zip(*both, strict=True))
        yield Features("[{} is {}]", both, lambda t: t.words[:, left] == t.words[:, right])


def _equal(items: list[int], values: int | list[int], table: Table) -> Matrix:
    return np.asarray(table.words[:, items] == values)


def _any_equal(items: list[int], values: list[int], table: Table) -> Matrix:
    return np.asarray(_equal(items, values, table).any(axis=1, keepdims=True))


def _pairs(layout: Layout) -> list[tuple[int, int]]:
    live = layout.live.tolist()
    neighbours = itertools.pairwise(sorted(live))
    return sorted({*itertools.combinations(sorted(live[:MOST_PAIRED]), 2), *neighbours})


def _rings(layout: Layout) -> dict[int, list[int]]:
    rings = {modulus: list(items) for modulus, items in layout.moduli.items()}
    for item, top in layout.tops.items():
        if top > 1 and not any(item in items for items in layout.moduli.values()):
            rings.setdefault(1 << top.bit_length(), []).append(item)
    return rings


def _whole(table: Table, items: Sequence[int], modulus: int) -> Matrix:
    """Machine words where they are enough, since they are many times faster."""
    return table.integers(items) if modulus >> 62 else table.words[:, list(items)].astype(np.int64)


def _residues(values: Matrix, modulus: int) -> Matrix:
    return np.asarray((values % modulus >> _excess(modulus)).astype(float))


def _excess(modulus: int) -> int:
    return max(0, modulus.bit_length() - 900)  # the bits that a float has no room for


def _ones(table: Table, items: Matrix) -> Matrix:
    counts = np.add.reduceat(np.bitwise_count(table.data), table.layout.start, axis=1, dtype=int)
    return np.asarray(counts[:, items])
