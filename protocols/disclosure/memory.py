"""What a party remembers of earlier results on the people in its table."""

import hashlib
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushfit.actors import Tape
from hushfit.protocols.disclosure.noise import Noise

Hashes = NDArray[np.uint64]

_BEGUN, _ENDED = "run begun 1", "run ended 1"
_MODELS = "models 1"
_PAUSED, _RESUMED = "run paused 1", "run resumed 1"


class Attempt(NamedTuple):
    run: bytes
    most_stopped: int


class Memory:
    """This one lasts for a single simulation. A ledger's lasts for good."""

    _owner = ""
    """With no secret, the parties would otherwise all draw the same lasting noise."""

    def __init__(self, owner: str = "") -> None:
        self._owner = owner
        self._notes: defaultdict[str, list[bytes]] = defaultdict(list)

    @property
    def secret(self) -> bytes:
        """Keys the noise. Whoever runs a simulation holds every table, so there it is no secret."""
        return bytes(32)

    def lasting_noise(self, purpose: str) -> Noise:
        """The same in every run, so that it never averages out."""
        seed = hashlib.sha256(self.secret + (self._owner + purpose).encode()).digest()
        return Noise(Tape(seed), 2)

    def people(self, start: int, stop: int) -> NDArray[np.uint16]:
        """A random code for each of these rows, the same for a person in every run."""
        rows = np.arange(start, stop, dtype=np.uint64)
        return (scrambled(rows) << np.uint64(15) | rows & np.uint64(0x7FFF)).astype(np.uint16)

    def hashes(self, rows: NDArray[np.intp]) -> Hashes:
        """Like `people`, but long enough to tell them apart."""
        return rows.astype(np.uint64)

    def recall(self, kind: str) -> list[bytes]:
        """The notes of this kind, oldest first."""
        return list(self._notes[kind])

    def keep(self, kind: str, note: bytes) -> None:
        self._notes[kind].append(note)

    def begin(self, run: bytes, most_stopped: int) -> bool:
        """Note that a run begins, unless too many others never ended."""
        self._attempt = Attempt(run, most_stopped)
        return self._admit(_BEGUN, self._attempt)

    def pause(self) -> Attempt:
        """The run that began last has passed its rules. While it waits, it has not stopped."""
        self.keep(_PAUSED, self._attempt.run)
        return self._attempt

    def resume(self, attempt: Attempt) -> bool:
        return self._admit(_RESUMED, attempt)

    def _admit(self, step: str, attempt: Attempt) -> bool:
        begun, paused, resumed, ended = (
            set(self.recall(each)) for each in (_BEGUN, _PAUSED, _RESUMED, _ENDED)
        )
        stopped = ((begun - paused) | resumed) - ended
        if is_allowed := len(stopped - {attempt.run}) < attempt.most_stopped:
            self.keep(step, attempt.run)
        return is_allowed

    def turn_of(self, kind: str, note: bytes) -> int:
        """How many notes of its kind came before this one, which is kept if it is new."""
        if note not in (notes := self.recall(kind)):
            self.keep(kind, note)
        return [*notes, note].index(note)

    def has_room(self, run: bytes, models: int, most: int) -> bool:
        """Note a run's models, unless they would be too many. Refused ones count, repeats not."""
        note, notes = models.to_bytes(4) + run, self.recall(_MODELS)
        if note in notes:
            return True
        if fits := sum(int.from_bytes(each[:4]) for each in [*notes, note]) <= most:
            self.keep(_MODELS, note)
        return fits

    def end(self, run: bytes) -> None:
        """Note that a run was neither refused nor stopped."""
        self.keep(_ENDED, run)


def turns(hashes: Hashes) -> Hashes:
    """For each, how many equal ones come before it."""
    order, found = np.argsort(hashes, kind="stable"), np.empty_like(hashes)
    found[order] = np.arange(len(hashes)) - hashes[order].searchsorted(hashes[order])
    return found


def scrambled(bits: Hashes) -> Hashes:
    """SplitMix64. Ledgers hold its values, so it belongs to their format."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits
