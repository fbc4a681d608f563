"""Do two sources of samples differ? Suspects are learned on some runs and tested on fresh ones.

If the sources are alike, a fixed event passes Fisher's exact test at level α with probability α at
most. A check makes up to COMPARISONS calls of `differences`, each of which tests MOST_SUSPECTS
events at each of the LOOKS, and FALSE_ALARM_RATE is split among all those tests.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hushfit.sim.audit import events, features, learning, lenses, products, relations
from hushfit.sim.audit.events import Event, Suspect, fisher_once
from hushfit.sim.audit.findings import Finding, Place, Step
from hushfit.sim.audit.known import NOTHING, Known
from hushfit.sim.audit.learning import Search
from hushfit.sim.audit.samples import Sample
from hushfit.sim.audit.tables import Layout, Table

FALSE_ALARM_RATE = 1e-6  # of one check
COMPARISONS = 64
MOST_SUSPECTS = 32
LOOKS = (1, 2, 3, 4, 6, 8, 12, 16)  # the fresh runs so far, in multiples of those learned on
LEVEL = FALSE_ALARM_RATE / (COMPARISONS * MOST_SUSPECTS * len(LOOKS))
FIRST_HOPE, HOPE = 0.2, 0.4  # to earn more runs, a p-value must be this small, and keep shrinking
SHARE = 4  # the most suspects from one search of one reading
MOST_NAMED = 8
FIRST_RUNS, SPOT_CHECKS = 48, 8
GLANCES = 14  # runs, after which a value that has not moved is no accident

Draw = Callable[[], tuple[Sample, Sample]]


def both_ways(search: Search, most_runs: int | None = None) -> Search:
    """An elimination's cost grows with the cube of its runs, so it may get only the first."""

    def symmetric(*tables: Table) -> Iterator[Suspect]:
        here, there = (table.head(most_runs or len(table)) for table in tables)
        yield from search(here, there)
        yield from (suspect._replace(commoner=1) for suspect in search(there, here))

    symmetric.__name__ = search.__name__
    return symmetric


ALGEBRAIC = (
    both_ways(relations.ring_sums, 160),
    both_ways(relations.residue_sums, 80),
    both_ways(relations.word_xors, 64),
    both_ways(relations.divisors, 64),
    both_ways(products.group_products, 48),
    learning.cuts(features.characters),
)
SEARCHES = (
    both_ways(events.constants),
    *ALGEBRAIC,
    both_ways(events.bit_patterns),
    both_ways(events.thresholds),
    both_ways(events.repeats),
    both_ways(relations.plane_xors, 96),
    both_ways(relations.polynomials, 104),
)
DERIVED = (
    *map(learning.cuts, (features.sizes, features.pairs, features.arrays, features.residues)),
    learning.directions,
    learning.gaps,
)
LEARNED = (both_ways(relations.bit_xors), learning.cells, learning.votes)


@dataclass(frozen=True)
class Reading:
    lens: lenses.Lens
    layout: Layout
    searches: Sequence[Search]

    def table(self, samples: Sequence[Sample]) -> Table:
        return self.layout.table(list(map(self.lens, samples)))


@dataclass
class Lead:
    reading: Reading
    event: Event
    commoner: int  # the source in which it should be so
    counts: tuple[int, int] = (0, 0)


class Comparison:
    """`draw` gives a fresh sample from each of two sources, which `names` describes."""

    def __init__(
        self,
        draw: Draw,
        runs: int,
        names: tuple[str, str],
        known: Known = NOTHING,
        corrupt: Sequence[str] = (),
    ) -> None:
        self._draw, self._runs, self._names = draw, runs, names
        first, second = self._batch(runs)
        self._samples, some = [*first, *second], [*first[:16], *second[:16]]
        held = (*lenses.held_integers(some, corrupt), *known.held)
        self.known = known = replace(known, held=tuple(dict.fromkeys(held)))
        every = (*SEARCHES, *DERIVED, *LEARNED) if known.thorough else SEARCHES
        ways: list[tuple[lenses.Lens, Sequence[Search]]] = [(lenses.as_seen, every)]
        if known.thorough:
            ways += [(lens, every) for lens in lenses.with_computed(some, known.held)]
        self.computes = len(ways) > 1
        self.readings = [self._reading(*way) for way in ways]
        self._rereadings = (
            self._reading(lens, (*ALGEBRAIC, SEARCHES[-1], *DERIVED))
            for lens in (() if known.packed else lenses.rereadings(some, known.primes))
        )
        if known.thorough:
            self.all_readings()
        self.layout = self.readings[0].layout

    def _reading(self, lens: lenses.Lens, searches: Sequence[Search]) -> Reading:
        return Reading(lens, Layout(list(map(lens, self._samples)), self.known), searches)

    def all_readings(self) -> list[Reading]:
        self.readings += self._rereadings
        return self.readings

    def tables(self, layout: Layout) -> tuple[Table, Table]:
        """The runs of each source that suspects are learned on."""
        data = layout.first_runs.data
        return Table(layout, data[: self._runs]), Table(layout, data[self._runs :])

    def _batch(self, runs: int) -> tuple[Sequence[Sample], Sequence[Sample]]:
        first, second = zip(*(self._draw() for _ in range(runs)), strict=True)
        return first, second

    def differences(self, step: Step, bar: float = 1) -> list[Finding]:
        """Only suspects whose p-value is under `bar` on the first runs get more."""
        leads = self._unrefuted(self._leads(bar))
        for before, look in itertools.pairwise((0, *LOOKS)):
            if not leads:
                break
            for _ in range(look - before):
                self._count(leads)
            runs, hopeful = look * self._runs, []
            findings: dict[Place, Finding] = {}
            for lead in leads:
                more, fewer = lead.counts[lead.commoner], lead.counts[1 - lead.commoner]
                p = fisher_once(more, fewer, runs)
                if p <= LEVEL:
                    place = _place(lead)
                    relation = self._wording(lead, place, runs)
                    findings.setdefault(place, Finding.at(place, step, relation, p))
                elif p <= HOPE ** (look - 1) * FIRST_HOPE or (2 * more >= look and not fewer):
                    hopeful.append(lead)
            if findings:
                return list(findings.values())
            leads = hopeful
        return []

    def _unrefuted(self, leads: list[Lead]) -> list[Lead]:
        """Most relations that held in every run did so by chance, and a few more runs show it."""

        def always_held(lead: Lead) -> bool:
            table = self.tables(lead.reading.layout)[lead.commoner].head(FIRST_RUNS)
            return len(lead.event.items) > 1 and lead.event.count(table) == len(table)

        if not (exact := list(filter(always_held, leads))):
            return leads
        batch = self._batch(SPOT_CHECKS)
        held = {
            id(each): each.event.count(each.reading.table(batch[each.commoner])) for each in exact
        }
        return [each for each in leads if held.get(id(each), SPOT_CHECKS) >= SPOT_CHECKS - 1]

    def _count(self, leads: Sequence[Lead]) -> None:
        batch = self._batch(self._runs)
        for reading in self.readings:
            if own := [lead for lead in leads if lead.reading is reading]:
                first, second = map(reading.table, batch)
                for lead in own:
                    a, b = lead.counts
                    lead.counts = a + lead.event.count(first), b + lead.event.count(second)

    def _leads(self, bar: float) -> list[Lead]:
        """Each search has its share, so that many suspects of one kind crowd out no other."""
        shares: list[list[tuple[tuple[float, bool, int], Lead]]] = []
        for reading in self.readings:
            layout, data = reading.layout, reading.layout.first_runs.data
            if (data == data[0]).all():
                continue
            tables = self.tables(layout)
            for search in reading.searches:
                with np.errstate(all="ignore"):
                    suspects = [each for each in search(*tables) if each.p < bar]
                found = [(_strength(s, layout), Lead(reading, *s[1:])) for s in suspects]
                shares.append(sorted(found, key=lambda each: each[0])[:SHARE])
            if any(strength[0] <= LEVEL**2 for share in shares for strength, _ in share):
                break
        dealt = [(rank, *each) for share in shares for rank, each in enumerate(share)]
        kept = sorted(dealt, key=lambda each: each[:2])[:MOST_SUSPECTS]
        return [lead for *_, lead in sorted(kept, key=lambda each: each[1])]

    def _wording(self, lead: Lead, place: Place, runs: int) -> str:
        layout = lead.reading.layout

        def name(item: int) -> str:
            field = layout.block(item).field
            home = field.place
            same_call = (home.party, home.path) == (place.party, place.path)
            same_link = same_call and home.sender in (None, place.sender)
            if home == place or (same_link and home.kind != place.kind):
                return layout.name(item)
            number = f"message {home.ordinal + 1} " if home.ordinal else ""
            link = f"{number}from {home.sender} to {home.party}" if home.kind else home.party
            return f"{layout.name(item)}<{link} at {home.path}>"

        (first, second), items = lead.counts, lead.event.items
        relation = lead.event.wording.format(*map(name, items))
        if len(items) > MOST_NAMED:
            shown = ", ".join(map(name, items[:MOST_NAMED]))
            relation = f"a relation among {len(items)} values ({shown}, ...) holds"
        ours, theirs = self._names
        return f"{relation} in {first} of {runs} {ours} runs, and in {second} {theirs} ones"


def _strength(suspect: Suspect, layout: Layout) -> tuple[float, bool, int]:
    """Among sure things, the plainest evidence: in a message, and short."""
    items = list(suspect.event.items)
    return max(suspect.p, LEVEL**2), not layout.on_wire[items].any(), len(items)


def _place(lead: Lead) -> Place:
    """The last message that the event involves, or else its first call."""
    layout, items = lead.reading.layout, lead.event.items
    on_wire = [item for item in items if layout.on_wire[item]]
    return layout.block(max(on_wire) if on_wire else min(items)).field.place


def casts_doubt(draw: Draw) -> bool:
    """A glance, to choose what deserves a comparison: does a byte stand still in one source only?

    Most sound pairs of sources are cleared after two or three draws.
    """
    pair = draw()
    layout = Layout(pair)

    def rows(pair: Sequence[Sample]) -> np.ndarray:
        table = layout.table(pair)
        wide = [row[row >> 32 > 0] for row in table.words[:, layout.on_wire]]
        repeats = [[(len(row) - len(np.unique(row))) % 256] for row in wide]
        return np.hstack([table.data, np.array(repeats, np.uint8)])

    first = latest = rows(pair)
    still = np.ones(first.shape, bool)
    for _ in range(GLANCES):
        still &= latest == first
        if not (still.any(axis=0) & ~(still.all(axis=0) & (first[0] == first[1]))).any():
            return False
        latest = rows(draw())
    return True
