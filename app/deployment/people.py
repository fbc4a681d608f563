"""A population: people whom a ledger has met, each with a lasting hash and their latest marks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hushfit.deployment.marks import Key, count_distinct
from hushfit.protocols.disclosure.memory import Hashes

Marks = Mapping[Key, Hashes]
Places = NDArray[np.int32]
"""For each row, its person's place in a population, or -1."""

LINKED = 0.2
"""The share of the smaller of two sets of people that makes them one population."""

AGREED = 0.9
"""A key is believed if it agrees with better keys on this share of the rows that both know."""


@dataclass(frozen=True)
class Population:
    people: Hashes
    """Sorted, with no repeats."""
    marks: Marks
    """In the order of `people`, with 0 for a person who never had that key."""

    def find(self, table: Marks) -> Hashes:
        """Each row's person, or 0, by whichever key knows the row. All 0 for unrelated people."""
        found = {key: self._owners(key, marks) for key, marks in table.items()}
        # The keys that know most rows come first. In a tie, IDs may have been dealt out afresh.
        keys = sorted(found, key=lambda k: (k.is_row_number, (found[k] < 0).sum(), k.kind == "id"))
        linking = (k for k in keys if self._links(k, table[k], found[k]))
        if (best := next(linking, None)) is None:
            return np.zeros(len(found[keys[0]]), np.uint64)
        places = found[best]
        for other in (found[key] for key in keys if key != best):
            both = (places >= 0) & (other >= 0)
            if (places == other)[both].sum() >= AGREED * both.sum():
                places = np.where((places < 0) & ~self._among(places)[other], other, places)
        return np.where(places >= 0, self.people[places], np.uint64(0))

    def _links(self, key: Key, marks: Hashes, places: Places) -> bool:
        """Whether the key finds clearly more people than it would in a table of strangers."""
        repeats = 1 - count_distinct(marks) / max(1, len(marks))
        share = min(LINKED + key.chance + 3 * repeats, AGREED)
        most = min(len(marks), len(self.people))
        least = min(share * most + 2, max(1, most))  # two, for the luck of a small table
        return not key.is_row_number and bool(self._among(places).sum() >= least)

    def _among(self, places: Places) -> NDArray[np.bool]:
        """For each person, and then False for the place -1."""
        flags = np.zeros(len(self.people) + 1, bool)
        flags[places[places >= 0]] = True
        return flags

    def _owners(self, key: Key, marks: Hashes) -> Places:
        """Who alone has each mark. A key that is new here may be an old one, renamed."""
        places, rows = np.full(len(marks), -1, np.int32), np.argsort(marks)
        wanted = marks[rows]  # searching in order is several times faster
        for line in [self.marks[key]] if key in self.marks else self.marks.values():
            owners = np.argsort(line)
            stored = line[owners]
            at = stored.searchsorted(wanted)
            alone = stored.searchsorted(wanted, "right") == at + 1
            places[rows[alone]] = owners[at[alone]]
        return places


def merged(populations: Sequence[Population], people: Hashes, table: Marks) -> Population:
    """One population of them all and of a table's people, whose marks replace older ones."""
    parts = [*((each.people, each.marks) for each in populations), (people, table)]
    everyone, places = np.unique(np.concatenate([who for who, _ in parts]), return_inverse=True)
    marks: dict[Key, Hashes] = {}
    for who, theirs in parts:
        own, places = places[: len(who)], places[len(who) :]
        for key, values in theirs.items():
            line = marks.setdefault(key, np.zeros(len(everyone), np.uint64))
            line[own] = np.where(values != 0, values, line[own])
    return Population(everyone, marks)


def newcomers(table: Marks) -> Hashes:
    """The hash that each row gets if nobody knows it: its first mark, unless others have that too.

    So a person has the same hash in two populations that a later table joins.
    """
    first, *_ = marks = list(table.values())
    _, turns, counts = np.unique(first, return_inverse=True, return_counts=True)
    return np.where(counts[turns] == 1, first, sum(marks[1:], first))
