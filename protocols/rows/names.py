"""The union of the sites' sets of names, without who holds which.

The names are summed in an invertible Bloom table (Goodrich and Mitzenmacher 2011). In place of a
count, each site gives each name a random weight, so the sum does not show how many hold it. A site
that finds its own weight unchanged does learn that no other holds that name.
"""

import hashlib
from collections.abc import Collection, Iterable
from functools import partial

import gmpy2
import numpy as np

from hushfit.actors import Party
from hushfit.actors.errors import Refusal
from hushfit.actors.release import Release
from hushfit.protocols.blocks.ring import Ring, Words
from hushfit.protocols.blocks.summation import secure_sum

NAME_BYTES = 255

_TABLES, _ATTEMPTS = 3, 10
_HEAD_BYTES = 16 + 4 + 1  # a checksum, the number of the set, and the name's length
_ENTRY_BITS = 8 * (_HEAD_BYTES + NAME_BYTES)
_RING = Ring(_ENTRY_BITS + 64)  # an even weight loses an entry's top bits

_Item = tuple[int, str]


async def pooled_names(
    me: Party, what: Release, sets: Iterable[Collection[str]], expected: int, salt: bytes
) -> list[set[str]]:
    """For each set, all names in it at any site. `expected` is about their number in all."""
    sets = list(sets)
    items = [(index, name) for index, names in enumerate(sets) for name in names]
    for attempt in range(_ATTEMPTS if sets else 0):
        # The first table is nearly always enough. The next is larger, and has other hashes.
        key, buckets = salt + bytes([attempt]), (expected + 16) << attempt
        weights = _RING.random(me.tape, (len(items),))
        own = await me.compute(_table, items, weights, buckets, key)
        pooled = await what.open(me, secure_sum, own, _RING)
        if (found := await me.compute(partial(_peel, pooled.copy(), buckets, key))) is not None:
            return [{name for at, name in found if at == index} for index in range(len(sets))]
    if sets:
        raise Refusal(f"the sites could not agree on {what.words}")
    return []


def places(name: str, tables: int, buckets: int, salt: bytes) -> Words:
    """One bucket in each table, as positions in the tables laid end to end."""
    digest = hashlib.blake2b(name.encode(), key=salt, digest_size=4 * tables).digest()
    return np.asarray(np.frombuffer(digest, "<u4") % buckets + buckets * np.arange(tables))


def _entry(index: int, name: bytes, key: bytes) -> int:
    body = index.to_bytes(4) + bytes([len(name)]) + name
    check = hashlib.blake2b(body, key=key, person=b"check", digest_size=16).digest()
    return int.from_bytes(check + body, "little")


def _table(items: list[_Item], weights: Words, buckets: int, key: bytes) -> Words:
    """Each bucket holds a sum of weights, and the weighted sum of entries."""
    table = _RING.zeros((_TABLES * buckets, 2))
    for (index, name), weight in zip(items, weights, strict=True):
        weighted = np.array([weight, weight * _entry(index, name.encode(), key)], object)
        table[places(f"{index} {name}", _TABLES, buckets, key)] += weighted
    return _RING.reduce(table)


def _peel(table: Words, buckets: int, key: bytes) -> set[_Item] | None:
    """Read a bucket that holds one name, take that name out of its other buckets, and repeat."""
    found: set[_Item] = set()
    waiting = list(range(len(table)))
    while waiting:
        bucket = table[waiting.pop()].copy()
        if (item := _lone_item(bucket[0], bucket[1], key)) and item not in found:
            found.add(item)
            others = places(f"{item[0]} {item[1]}", _TABLES, buckets, key)
            table[others] = _RING.reduce(table[others] - bucket)
            waiting += others.tolist()
    return None if table.any() else found


def _lone_item(weight: int, weighted: int, key: bytes) -> _Item | None:
    if not weight:
        return None
    twos, modulus = gmpy2.bit_scan1(weight), 1 << _ENTRY_BITS
    entry = int((weighted >> twos) * gmpy2.invert(weight >> twos, modulus) % modulus)
    data = entry.to_bytes(_ENTRY_BITS // 8, "little")
    index, name = int.from_bytes(data[16:20]), data[_HEAD_BYTES : _HEAD_BYTES + data[20]]
    return (index, name.decode(errors="replace")) if entry == _entry(index, name, key) else None
