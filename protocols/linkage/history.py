"""What a party's ledger keeps of earlier fits and validations on linked rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from hushfit.protocols.disclosure.exposure import BUCKETS, exposures, sketch
from hushfit.protocols.disclosure.memory import Hashes, Memory, turns
from hushfit.protocols.disclosure.noise import LIGHT
from hushfit.protocols.statistics.table import Numbers

KIND, BEGUN = "columns 1", "columns begun 1"
MEANS = b" means"
LEVELS = LIGHT, *(LIGHT * 2**step for step in range(2, 9))
"""Of noise, in standard errors. A raised level is then doubled, to leave room for later runs."""
SHARPEST = 2.0**-16
"""Without noise, smaller differences between columns count as none: whitening resolves no less."""
NEAR_COUNT = 10
"""Rows. Sharp sums of whole numbers can be solved for so many people a column."""
CROWDED = 0.25
"""What a row's exposure gains when a few sums rest on a dozen people or two."""
MOST_KEPT_ENTRIES = 1 << 23
RANK_TOLERANCE = 1e-5


class Result(NamedTuple):
    """What a run's figures are sums over, at one party."""

    rows: NDArray[np.intp]
    """Of its table. It may not know which of them are used."""
    bases: Numbers
    """An orthonormal basis of its columns in each model, one vector to a row."""
    n: int = 0
    of_counts: bool = False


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
        return np.asarray((hashes + turns(hashes))[rows])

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

    def keep(self, result: Result, noise: float, models: int, is_robust: bool = False) -> None:
        """With no `models`, it is the means that a fit opens first."""
        if self.repeated:
            return
        basis, rows, whole = _compressed(result.bases), result.rows, (b"", b"")
        if basis.size <= MOST_KEPT_ENTRIES:
            whole = self.names(rows).astype("<u8").tobytes(), basis.astype("<f4").tobytes()
        sketched = sketch(self.people[rows], basis).astype("<f4").tobytes()
        run = self.run if models else self.run + MEANS
        note = Note(run, result.n, noise or SHARPEST, sketched, *whole, models, is_robust)
        self.memory.turn_of(KIND, msgspec.msgpack.encode(note))

    def first_level(self, result: Result, levels: Sequence[float], limit: float) -> int:
        """Of noise, that suits this party's own table. If none does, it is past the last.

        The sketches see rows that earlier runs had and this one lacks, which have no slot.
        """
        if not self.notes or limit == 1:
            return 0
        earlier, present, n = self.sketches(), self._sketch(result), result.n
        # A row that stands out in one run is that run's business, and may not even be used.
        apart = np.maximum(exposures(earlier), exposures(present / levels[0]))
        watched, least = apart <= limit, 0.0
        # Counts that differ by a few show that the used rows do, whoever's table changed.
        gap = min(
            (abs(note.n - n) for note in self.notes if note.n not in (0, n)), default=math.inf
        )
        if gap < NEAR_COUNT:
            least = self.covering(len(result.bases) / n)
        elif result.of_counts:
            gains = exposures(np.vstack([earlier, present / levels[0]])) - apart
            if gap < NEAR_COUNT * len(_compressed(present)) or gains.max() > CROWDED:
                least = self.covering(1 / n)
        for index, level in enumerate(levels):
            if (
                level >= least
                and (exposures(np.vstack([earlier, present / level]))[watched] <= limit).all()
            ):
                return index
        return len(levels)

    def covering(self, leverage: float) -> float:
        """The least noise that hides a row of this leverage, beside all the earlier noisy results.

        A raised level is doubled, so each takes at most a quarter of the room that is left.
        """
        alone = min(math.sqrt(leverage) / 3, LEVELS[-1])
        spent = sum(min(alone / note.noise, 0.5) ** 2 for note in self.notes if note.noise > LIGHT)
        return alone / math.sqrt(1 - spent) if spent < 1 else math.inf

    def width(self, result: Result) -> int:
        """This party's number of columns in all runs, beside the constant."""
        return len(_compressed(np.vstack([_normalised(self.sketches()), self._sketch(result)]))) - 1

    def _sketch(self, result: Result) -> Numbers:
        return sketch(self.people[result.rows], result.bases)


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
