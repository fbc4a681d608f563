"""The margin of each statistical mask, measured directly.

Two runs on the same tapes draw the same masks, so a masked value moves by just the difference
between the two secrets. The margin is how many bits wider than that the mask is. Sampling alone
would need a million runs to see a margin of 20 bits. A mask that wraps round a modulus is perfect
at any width, so a narrow margin counts only once the value is seen not to wrap.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from hushfit.sim.audit.coins import filled_with
from hushfit.sim.audit.entry import Case
from hushfit.sim.audit.experiment import Experiment
from hushfit.sim.audit.findings import Finding
from hushfit.sim.audit.samples import Sample
from hushfit.sim.audit.slots import changed, slots
from hushfit.sim.audit.subject import Coins
from hushfit.sim.audit.tables import Layout, Table
from hushfit.sim.audit.testing import Reading
from hushfit.sim.worlds import HybridWorld

RUNS = 32  # the range of so many draws is within a bit of the mask's, but for odds of 10^-8
GLANCES = 3
REQUIRED_BITS = 40
SLACK_BITS = 1
VISIBLE_BITS = 8  # a narrower mask or margin is left to the statistical tests
MOST_DRAWS = 24
MOST_PROBED = 12


@dataclass(frozen=True)
class Mask:
    """One item of a view, on the number line or the circle where it lies closest together."""

    reading: Reading
    item: int
    circle: int
    shift: int
    values: Sequence[int]

    @property
    def spread(self) -> int:
        return max(self.values) - min(self.values)

    @property
    def declared(self) -> bool:
        """It is a whole number that `far_apart` speaks of, under a mask far short of its room."""
        field = self.reading.layout.block(self.item).field
        whole = field.source != "computed" and "_endian_" not in field.name
        return (
            whole
            and (field.source == "opened" or self.reading.layout.on_wire[self.item])
            and 4 * self.spread < self.circle
        )

    def read(self, table: Table) -> list[int]:
        return [(x + self.shift) % self.circle for x in table.column(self.item)]

    def of(self, samples: Sequence[Sample]) -> list[int]:
        return self.read(self.reading.table(samples))


@dataclass(frozen=True)
class Margin:
    mask: Mask
    move: int

    @property
    def bits(self) -> float:
        return self.mask.spread.bit_length() - math.log2(self.move)

    @property
    def narrow(self) -> bool:
        return self.bits < REQUIRED_BITS - SLACK_BITS

    def finding(self) -> Finding:
        layout, item = self.mask.reading.layout, self.mask.item
        relation = (
            f"{layout.name(item)} moves by 2^{math.log2(self.move):.0f} with the honest input, "
            f"under a mask of {self.mask.spread.bit_length()} bits: a margin of "
            f"{self.bits:.0f} bits, where {REQUIRED_BITS} are needed"
        )
        return Finding.at(layout.block(item).field.place, "margin", relation)


class Gauge:
    """Measures how far each value moves from the `near` inputs to others."""

    def __init__(self, experiment: Experiment, readings: Sequence[Reading], near: Case) -> None:
        self.experiment, self.near = experiment, near
        self.coins = [experiment.subject.coins() for _ in range(RUNS)]
        self.samples = self._samples(near, self.coins)
        self.masks: list[Mask] = []
        self._wrapping: set[tuple[int, int]] = set()
        for each in readings:
            layout = Layout(list(map(each.lens, self.samples)), each.layout.known)
            self.masks += _masks(Reading(each.lens, layout, ()))

    def _samples(self, case: Case, coins: Sequence[Coins]) -> list[Sample]:
        return [self.experiment.sample(self.experiment.real(case, each), case) for each in coins]

    def margins(self, far: Case, alike: bool) -> list[Margin]:
        """Unless the coalition's output is `alike`, what a simulator moves too is no leak."""
        found = self._margins(self.masks, self._samples(far, self.coins[:GLANCES]))
        if found and not alike:
            near_runs, far_runs = (self._simulated(case) for case in (self.near, far))
            found = [each for each in found if each.mask.of(near_runs) == each.mask.of(far_runs)]
        narrow = [e.mask for e in found if e.narrow and _key(e.mask) not in self._wrapping]
        sure = self._margins(narrow, self._samples(far, self.coins)) if narrow else []
        return sorted([*sure, *(each for each in found if not each.narrow)], key=lambda m: m.bits)

    def _simulated(self, case: Case) -> list[Sample]:
        experiment, samples = self.experiment, []
        for coins in self.coins[:GLANCES]:
            real = experiment.real(case, coins)
            simulated = experiment.simulated(case, real, experiment.entry.idealised, coins)
            samples.append(experiment.sample(simulated, case))
        return samples

    def _margins(self, masks: Sequence[Mask], samples: Sequence[Sample]) -> list[Margin]:
        readings = {id(mask.reading): mask.reading for mask in masks}
        tables = {key: reading.table(samples) for key, reading in readings.items()}
        found = []
        for mask in masks:
            far = mask.read(tables[id(mask.reading)])
            moves = {b - a for a, b in zip(mask.values, far, strict=False)}
            if move := max(map(abs, moves)):
                margin = Margin(mask, move)
                if len(moves) == 1 or margin.bits > VISIBLE_BITS:  # or it is a hash or a ciphertext
                    found.append(margin)
        return found

    def never_wraps(self, margin: Margin, far: Case) -> bool:
        if len(self._wrapping) < MOST_PROBED and (
            self._leaves_its_range(margin, far) or self._follows_coins(margin.mask, far)
        ):
            return True
        self._wrapping.add(_key(margin.mask))
        return False

    def _probe(self, mask: Mask, case: Case, coins: Coins) -> int | None:
        """The inputs or coins may be ones that the code cannot take, so the run may fail."""
        experiment = self.experiment
        world = HybridWorld(experiment.entry.idealised)
        with experiment.subject.watchdog():
            trial = experiment.subject.attempt(case, world, experiment.corrupt, coins)
        with suppress(Exception):
            sample = mask.reading.lens(experiment.sample(trial, case))
            if mask.reading.layout.block(mask.item).field in sample:
                return mask.read(mask.reading.layout.table([sample]))[0]
        return None

    def _leaves_its_range(self, margin: Margin, far: Case) -> bool:
        """A secret far too large for the mask moves the value in proportion."""
        mask, coins = margin.mask, self.coins[0]
        move = (self._probe(mask, far, coins) or 0) - mask.values[0]
        factor = 3 * mask.spread // max(1, abs(move)) + 1
        with suppress(OverflowError, KeyError):
            value = self._probe(mask, _stretched(self.near, far, factor), coins)
            return bool(move) and value == mask.values[0] + factor * move
        return False

    def _follows_coins(self, mask: Mask, far: Case) -> bool:
        """The value lies between those that each draw gives at its least and at its greatest."""
        draws = list(self.experiment.real(self.near, self.coins[0]).draws)
        if len(draws) > MOST_DRAWS:
            return False
        for coins in self.coins[:12]:
            for case in far, self.near:
                value, moving = self._probe(mask, case, coins), []
                for name in draws:
                    edited = (coins._replace(edits={name: filled_with(b)}) for b in (0, 255))
                    ends = [self._probe(mask, case, each) for each in edited]
                    if value is None or ends[0] is None or ends[1] is None:
                        return False
                    if ends != [value, value]:
                        if (ends[0] - value) * (ends[1] - value) > 0:
                            return False
                        moving.append(name)
                if not (draws := moving):
                    return False
        return True


def _stretched(near: Case, far: Case, factor: int) -> Case:
    there = {slot.path: slot.value for slot in slots(list(far.inputs))}
    whole = (slot for slot in slots(list(near.inputs)) if type(slot.value) is int)
    changes = {s.path: s.value + factor * (there[s.path] - s.value) for s in whole}
    return Case(changed(list(near.inputs), changes), near.public)


def _key(mask: Mask) -> tuple[int, int]:
    return id(mask.reading), mask.item


def _masks(reading: Reading) -> Iterator[Mask]:
    layout = reading.layout
    for item, top in layout.tops.items():
        block, values = layout.block(item), layout.first_runs.column(item)
        primes = [m for m in layout.known.moduli_above(top) if m in layout.known.primes]
        circle = block.modulus or min(primes, default=256**block.width)
        placed = (
            Mask(reading, item, circle, s, [(x + s) % circle for x in values])
            for s in (0, circle // 2)
        )
        mask = min(placed, key=lambda each: each.spread)
        unbounded = block.kind == "i" and circle == 256**block.width > 1 << 64
        if mask.spread >> VISIBLE_BITS and (unbounded or 2 * mask.spread < circle):
            yield mask
