"""Audit entries for record matching."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from hushfit.actors import Tape
from hushfit.protocols.blocks.equality import equality
from hushfit.protocols.blocks.ot import random_ot
from hushfit.protocols.blocks.ring import BIT, WORD32, Ring, Words
from hushfit.protocols.linkage.alignment import Records, alignment
from hushfit.protocols.linkage.batch_oprf import Queries, batch_oprf, rows_of
from hushfit.protocols.linkage.circuit_psi import Found, Offer, circuit_psi
from hushfit.protocols.linkage.counts import counts_if_enough
from hushfit.protocols.linkage.gathering import compaction
from hushfit.protocols.linkage.matching import Ids, hash_ids, matching
from hushfit.protocols.linkage.oprf import matrix_for, oprf, stretch
from hushfit.protocols.linkage.private_id import private_id
from hushfit.protocols.linkage.retrieval import retrieval
from hushfit.protocols.linkage.sorting import sorting
from hushfit.sim.audit import Case, Entry, Seen
from hushfit.sim.catalog.blocks import shares_in

SIZES = 3, 4
BYTE = Ring(8)
POOL = (None, "1", "01", "2", "3", "4")


def _ids(tape: Tape, count: int) -> Ids:
    return [POOL[place] for place in tape.permutation(len(POOL))[:count]]


def two_lists(tape: Tape, parties: int) -> Case:
    return Case([_ids(tape, size) for size in SIZES], (SIZES,))


def two_sets(tape: Tape, parties: int) -> Case:
    return Case([hash_ids(_ids(tape, size), tape) for size in SIZES], (SIZES,))


def tables_with_ids(tape: Tape, parties: int) -> Case:
    sizes = [3 + tape.below(2) for _ in range(2)]
    return Case([Records(tape.bits(size) == 1, _ids(tape, size)) for size in sizes])


def tables_without_ids(tape: Tape, parties: int) -> Case:
    return Case([Records(tape.bits(size) == 1) for size in (4, 3 + tape.below(2))])


def equal_tags(tags: Sequence[Any], case: Case) -> Any:
    return tags[0][:, None] == tags[1]


def streams_of_seeds(seen: Seen) -> Mapping[str, Any]:
    """With these, the audit would notice a column that a party's own seed unmasks."""
    if not (seen.path.endswith(random_ot.name) and isinstance(seen.value, np.ndarray)):
        return {}
    matrix = matrix_for(*seen.public)
    seeds = seen.value.swapaxes(-1, -2).reshape(-1, seen.value.shape[-2])
    return {"streams": np.stack([stretch(seed, matrix) for seed in seeds])}


def _blocks(tape: Tape, count: int) -> Words:
    return np.repeat(tape.permutation(5)[:count, None], 2, axis=1).astype(np.uint64)


def near_numbers(tape: Tape, parties: int) -> Case:
    own = tape.words(3, np.uint8)
    return Case([own, own ^ tape.bits(3)], (8,))


def bins_and_queries(tape: Tape, parties: int) -> Case:
    return Case([_blocks(tape, 2), Queries(_blocks(tape, 2), np.array([[0, 0], [1, 1]]))], (2,))


def equal_values(values: Sequence[Any], case: Case) -> Any:
    return (values[0][:, None, None] == values[1]).all(axis=-1)


def rows_of_pads(seen: Seen) -> Mapping[str, Any]:
    """With these, the audit would notice a code that a party's own pads unmask."""
    if not (seen.path.endswith(random_ot.name) and isinstance(seen.value, np.ndarray)):
        return {}
    sides = seen.value.reshape(-1, *seen.value.shape[-2:])
    return {"rows": np.stack([rows_of(pads, slice(0, *seen.public)) for pads in sides])}


def items_and_offer(tape: Tape, parties: int) -> Case:
    return Case([_blocks(tape, 2), Offer(_blocks(tape, 3), WORD32.random(tape, (3,)))], ((2, 3),))


def payloads_found(shares: Sequence[Found], case: Case) -> Any:
    a, b = shares
    return np.where(a.flags ^ b.flags, a.payloads + b.payloads, -1)


def shared_counts(tape: Tape, parties: int) -> Case:
    return Case(WORD32.share(tape, [tape.below(4), 5]), (2,))


def tables_to_place(tape: Tape, parties: int) -> Case:
    sizes = SIZES[:: 1 - 2 * tape.below(2)]
    tables = [Records(tape.words(size, np.uint8) > 40, _ids(tape, size)) for size in sizes]
    return Case(tables, (sizes, 1))


def one_pair(tape: Tape, parties: int) -> Case:
    """So few rows are paired that they are picked from lists."""
    ids = [list(map(str, first + tape.permutation(size))) for first, size in ((0, 3), (2, 6))]
    return Case([Records(np.ones(len(own), np.bool), own) for own in ids], ((3, 6), 1))


def shared_slots(placed: Sequence[Any], case: Case) -> Any:
    a, b = placed
    if a and a.picks is not None:
        return a.places == b.picks, b.places == a.picks, a[1:3], b[1:3]
    return a and (a.places[:, None] == b.places, a[1:3], b[1:3])


def both_moves(moves: Sequence[Any], case: Case) -> Any:
    return moves[1].destinations[moves[0].destinations]


def places_and_table(length: int) -> Callable[[Tape, int], Case]:
    def draw(tape: Tape, parties: int) -> Case:
        own = tape.permutation(length)[:2], BYTE.random(tape, (length,))
        return Case(own, ((length,), 2, BYTE))

    return draw


def sorted_places(moves: Sequence[Any], case: Case) -> Any:
    return both_moves(moves[::-1], case)


ENTRIES = [
    Entry(equality, near_numbers, meaning=shares_in(BIT)),
    Entry(batch_oprf, bins_and_queries, meaning=equal_values, opens=rows_of_pads, runs=24),
    Entry(circuit_psi, items_and_offer, meaning=payloads_found, runs=24),
    Entry(counts_if_enough, shared_counts),
    Entry(private_id, tables_to_place, meaning=shared_slots, label="on slots"),
    Entry(private_id, one_pair, meaning=shared_slots, label="in lists"),
    Entry(retrieval, places_and_table(40), meaning=shares_in(BYTE), label="by bins"),
    Entry(retrieval, places_and_table(3), meaning=shares_in(BYTE), label="whole"),
    Entry(
        sorting,
        lambda tape, _: Case(WORD32.share(tape, tape.words(3, np.uint8) >> 3), (5,)),
        meaning=sorted_places,
    ),
    Entry(compaction, lambda tape, _: Case(BIT.share(tape, tape.bits(4))), meaning=both_moves),
    Entry(oprf, two_sets, meaning=equal_tags, opens=streams_of_seeds, runs=24),
    Entry(matching, two_lists),
    Entry(alignment, tables_with_ids, label="by ID"),
    Entry(alignment, tables_without_ids, label="by position"),
]
