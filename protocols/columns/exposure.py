"""The rule on exposure: across the models of a run, and across the runs in a party's ledger.

Every result is a function of sums over the columns that it used, responses included. Put an
orthonormal basis of each, over the noise in that result, side by side. A row's exposure is its
leverage there, with a ridge of 1 (see `disclosure/exposure.py`). Two results whose columns differ
in one row expose that row, so the later one gets more noise, in every direction.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np

from hushfit.actors import Party
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.columns.gram import Columns, Precision
from hushfit.protocols.columns.leverage import singles_out
from hushfit.protocols.columns.releases import EXPOSURE, WIDTHS
from hushfit.protocols.columns.site import Site
from hushfit.protocols.columns.slots import Slots
from hushfit.protocols.columns.whitening import STRETCH
from hushfit.protocols.disclosure.exposure import BUCKETS, exposures, sketch
from hushfit.protocols.disclosure.memory import Hashes, Memory
from hushfit.protocols.disclosure.noise import LIGHT
from hushfit.protocols.shares import Shared, concatenate
from hushfit.protocols.statistics.table import Numbers

KIND, BEGUN = "columns 1", "columns begun 1"
MEANS = b" means"
LEVELS = LIGHT, *(LIGHT * 2**step for step in range(2, 9))
"""Of noise, in standard errors. A raised level is then doubled, to leave room for later runs."""
SHARPEST = 1 / STRETCH
"""Without noise, smaller differences between columns than this count as none."""
NEAR_COUNT = 10
"""Rows. Sharp sums of whole numbers can be solved for so many people a column."""
CROWDED = 0.25
"""What a row's exposure gains when a few sums rest on a dozen people or two."""
ALONE = 0.999
"""An exposure that the far end of a curve seldom reaches."""
MOST_KEPT_ENTRIES = 1 << 23
MOST_COLUMNS = 4000
MOST_EARLIER = 10**6
PRECISION = Precision(columns=36, matrices=48)
RANK_TOLERANCE = 1e-5


class Note(msgspec.Struct, frozen=True):
    """What a party's ledger keeps of a run. Matrices are little-endian 32-bit floats."""

    run: bytes
    """The same for the same analysis of the same two tables."""
    n: int
    """0 for the means that a run opens first, which count only until its fit has a note."""
    noise: float
    sketch: bytes
    people: bytes
    """A 64-bit name for each of the party's rows in the run. Empty if the table is large."""
    columns: bytes
    """One entry for each of those."""
    models: int = 1
    is_robust: bool = True


class Earlier(NamedTuple):
    """Results on these people. Noise of a person's size grows with them, lest it average out."""

    models: int
    """A run that was refused counts as one."""
    robust: int

    async def agreed(self, me: Party) -> "Earlier":
        """The ledgers may differ, and a noise's size sets the form of its shares."""
        both = await WIDTHS.open(me, announcement, self, Earlier)
        if not all(0 <= count <= MOST_EARLIER for each in both for count in each):
            raise me.blame("an impossible number of earlier models")
        return Earlier(*map(max, *both))


class Level(NamedTuple):
    noise: float
    is_raised: bool
    partners_columns: int
    """In all runs together."""


@dataclass(frozen=True)
class History:
    memory: Memory
    table_size: int
    run: bytes
    notes: Sequence[Note]
    """Of other runs."""
    repeated: Note | None
    turn: int
    """How many other runs began before this one first did."""

    @classmethod
    def of(cls, memory: Memory, table_size: int, run: bytes) -> "History":
        notes = [msgspec.msgpack.decode(each, type=Note) for each in memory.recall(KIND)]
        repeated = next((note for note in notes if note.run == run), None)
        earlier = notes[: notes.index(repeated)] if repeated else notes
        covered = {run + MEANS, *(note.run + MEANS for note in earlier)}
        earlier = [note for note in earlier if note.run not in covered]
        return cls(memory, table_size, run, earlier, repeated, memory.turn_of(BEGUN, run))

    @property
    def earlier(self) -> Earlier:
        refused = max(0, self.turn - sum(note.models > 0 for note in self.notes))
        robust = sum(note.models for note in self.notes if note.is_robust)
        return Earlier(refused + sum(note.models for note in self.notes), robust)

    @property
    def people(self) -> np.ndarray:
        return self.memory.people(0, self.table_size)

    def names(self, rows: np.ndarray) -> Hashes:
        """Rows that the ledger takes for one person are told apart by their order."""
        hashes = self.memory.hashes(np.arange(self.table_size))
        order = np.argsort(hashes, kind="stable")
        repeats = np.arange(len(order)) - hashes[order].searchsorted(hashes[order])
        return np.asarray((hashes + repeats[np.argsort(order)].astype(np.uint64))[rows])

    def sketches(self) -> Numbers:
        found = [_matrix(note.sketch, BUCKETS) / note.noise for note in self.notes]
        return np.vstack([np.zeros((0, BUCKETS)), *found])

    def columns(self, rows: np.ndarray) -> Numbers:
        """The earlier runs' columns, with zeros for the people that they lacked."""
        kept, found = [note for note in self.notes if note.people], [np.zeros((0, len(rows)))]
        names = self.names(rows) if kept else rows
        for note in kept:
            people = np.frombuffer(note.people, "<u8")
            _, now, then = np.intersect1d(names, people, return_indices=True)
            earlier = _matrix(note.columns, len(people))
            found.append(np.zeros((len(earlier), len(rows))))
            found[-1][:, now] = earlier[:, then] / note.noise
        return np.vstack(found)

    def keep(self, site: Site, bases: Numbers, n: int, noise: float) -> None:
        if not self.repeated:
            self._keep(site, bases, self.run, n, noise, len(site.formulas))

    def keep_means(self, site: Site, bases: Numbers) -> None:
        if not self.repeated:
            self._keep(site, bases, self.run + MEANS, 0, LIGHT * site.rules.blur, 0)

    def _keep(
        self, site: Site, bases: Numbers, run: bytes, n: int, noise: float, models: int
    ) -> None:
        basis, rows, whole = _compressed(bases), site.table_rows, (b"", b"")
        if basis.size <= MOST_KEPT_ENTRIES:
            whole = self.names(rows).astype("<u8").tobytes(), basis.astype("<f4").tobytes()
        sketched = sketch(self.people[rows], basis).astype("<f4").tobytes()
        is_robust = site.settings.errors == "robust"
        note = Note(run, n, noise or SHARPEST, sketched, *whole, models, is_robust)
        self.memory.turn_of(KIND, msgspec.msgpack.encode(note))


async def weigh(
    slots: Slots, site: Site, history: History, bases: Numbers, models: int
) -> Level | None:
    """The least noise that keeps everyone's exposure under the limit, or None if none does.

    `bases` has an orthonormal basis of this party's columns in each model, one vector to a row.
    """
    me, rules = slots.me, site.rules
    levels = LEVELS if rules.blur else (SHARPEST,)
    own = await me.compute(_by_sketches, site, history, bases, slots.n, levels)
    if slots.link.hidden and models > 1 and rules.exposure < 1:
        own = max(own[0], await me.compute(_in_own_table, bases, levels, rules.exposure)), own[1]
    told = await WIDTHS.open(me, announcement, (*own, bool(history.notes)), tuple[int, int, bool])
    first, columns = max(told[0][0], told[1][0], 0), told[1 - me.index][1]
    has_company = rules.exposure < 1 and (models > 1 or told[0][2] or told[1][2])
    earlier = await me.compute(history.columns, site.table_rows)
    for index in range(first, len(levels)):
        if not (
            has_company
            and await _is_exposed(slots, site, np.vstack([earlier, bases / levels[index]]))
        ):
            return Level(levels[index] * (2 if index else rules.blur), index > 0, columns)
    return None


def _in_own_table(bases: Numbers, levels: Sequence[float], limit: float) -> int:
    """The first level that covers each row in which alone two models differ, used or not.

    If unused ones were spared, the level would show which they are.
    """
    if not (alone := exposures(bases / levels[0]) > ALONE).any():
        return 0
    suits = (exposures(bases / level)[alone].max() <= limit for level in levels)
    return next((index for index, is_enough in enumerate(suits) if is_enough), len(levels))


def _by_sketches(
    site: Site, history: History, bases: Numbers, n: int, levels: Sequence[float]
) -> tuple[int, int]:
    """The first level that suits this party's own table, and its number of columns in all runs.

    The sketches see rows that earlier runs had and this one lacks, which have no slot.
    """
    limit, earlier = site.rules.exposure, history.sketches()
    present = sketch(history.people[site.table_rows], bases)
    columns = len(_compressed(np.vstack([_normalised(earlier), present]))) - 1
    if not len(earlier) or limit == 1:
        return 0, columns
    # A row that stands out in one run is that run's business, and may not even be used.
    apart = np.maximum(exposures(earlier), exposures(present / levels[0]))
    watched, least = apart <= limit, 0.0
    # Counts that differ by a few show that the used rows do, whoever's table changed.
    gap = min((abs(note.n - n) for note in history.notes if note.n not in (0, n)), default=math.inf)
    if gap < NEAR_COUNT:
        least = _covering(history.notes, len(bases) / n)
    elif site.settings.likelihood.counts:
        gains = exposures(np.vstack([earlier, present / levels[0]])) - apart
        if gap < NEAR_COUNT * len(_compressed(present)) or gains.max() > CROWDED:
            least = _covering(history.notes, 1 / n)
    for index, level in enumerate(levels):
        if (
            level >= least
            and (exposures(np.vstack([earlier, present / level]))[watched] <= limit).all()
        ):
            return index, columns
    return len(levels), columns


def _covering(notes: Sequence[Note], leverage: float) -> float:
    """The least noise that hides a row of this leverage, beside all the earlier noisy results.

    A raised level is doubled, so each takes at most a quarter of the room that is left.
    """
    alone = min(math.sqrt(leverage) / 3, LEVELS[-1])
    spent = sum(min(alone / note.noise, 0.5) ** 2 for note in notes if note.noise > LIGHT)
    return alone / math.sqrt(1 - spent) if spent < 1 else math.inf


async def _is_exposed(slots: Slots, site: Site, stack: Numbers) -> bool:
    """On shares, for both parties' columns together, in the used rows."""
    me, rows = slots.me, len(site.table_rows)
    if not me.first:  # the first party's columns hold the constant
        stack = stack - stack.mean(axis=1, keepdims=True)
    _, sizes, axes = await me.compute(lambda: np.linalg.svd(stack, full_matrices=False))
    kept = sizes > 0.1
    own, ridges = axes[kept] * math.sqrt(rows / slots.n), rows / slots.n / sizes[kept] ** 2
    widths = await WIDTHS.open(me, announcement, len(own), int)
    if not all(0 <= width <= MOST_COLUMNS for width in widths):
        raise me.blame("an impossible number of columns")
    columns, largest = await Columns.of(slots, own, widths, 0, PRECISION), 100 * slots.reach**2
    ridges = np.clip(ridges, 2 * SHARPEST**2, largest)
    ridge = concatenate(
        [
            Shared.input(me, who, ridges, (width,), bound=largest, point=columns.point)
            for who, width in enumerate(widths)
        ]
    )
    whitening = await (await columns.gram(None)).plus(ridge).whitening()
    return await singles_out(columns, own, whitening, None, site.rules.exposure, EXPOSURE)


def orthonormal(columns: Numbers) -> Numbers:
    """A basis of what these rows span."""
    _, sizes, axes = np.linalg.svd(_normalised(columns), full_matrices=False)
    return np.asarray(axes[sizes > RANK_TOLERANCE**2])


def _normalised(rows: Numbers) -> Numbers:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / np.where(lengths > 0, lengths, 1))


def _compressed(stack: Numbers) -> Numbers:
    """As few rows as have the same products."""
    _, sizes, axes = np.linalg.svd(stack, full_matrices=False)
    return np.asarray((sizes[:, None] * axes)[sizes > RANK_TOLERANCE])


def _matrix(data: bytes, columns: int) -> Numbers:
    return np.frombuffer(data, "<f4").reshape(-1, columns).astype(np.float64)
