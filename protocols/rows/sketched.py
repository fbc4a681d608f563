"""A site's sketched rows in all the results so far, and the noise that each row needs."""

import math
from typing import NamedTuple

import msgspec
import numpy as np

from hushfit.protocols.disclosure import exposure
from hushfit.protocols.disclosure.exposure import BUCKETS, Flags
from hushfit.protocols.disclosure.influence import Novelty, Span
from hushfit.protocols.disclosure.noise import LIGHT
from hushfit.protocols.rows.basis import Basis
from hushfit.protocols.rows.sample import Sample
from hushfit.protocols.statistics.table import Numbers

COUNTS, MEASURES = b"c", b"m"  # a model's name starts with its kind of response
_EXACT = 1e-4  # the noise that a result without blur is taken to have
_STRICTER = 6.6  # takes a limit of 0.9 to 0.5
_DISCOUNT = 3  # on a noisy result's sharpness, which makes up for that
_FAR = 0.05  # a leverage
_TIGHTEST = 30  # how much smaller than its spread a response's residuals are taken to be
_TYPICAL = 3  # a row's square in any one direction is seldom over this many times the mean


class Widths(NamedTuple):
    """The rows of a note's arrays. A site that lacks the note fills in zeros."""

    sketch: int
    moves: int


class Note(msgspec.Struct, frozen=True):
    """What a site keeps of one model. All arrays have an entry for each bucket in use."""

    name: bytes
    noise: float
    buckets: bytes
    sketch: bytes
    """Of the orthonormal basis, then of a constant, the offset and the response."""
    leverage: bytes
    """The squared size that noise needs to hide the row."""
    spent: bytes
    """The precision that this model added to an exposed row's."""
    moves: bytes = b""
    """Those of `Aim`, if the model had light noise."""

    def array(self, field: bytes) -> Numbers:
        buckets = np.frombuffer(self.buckets, "<u2")
        values = np.frombuffer(field, "<f4").reshape(
            len(field) // buckets.nbytes // 2, len(buckets)
        )
        whole = np.zeros((len(values), BUCKETS))
        whole[:, buckets] = values
        return whole

    @property
    def widths(self) -> Widths:
        row = 2 * len(self.buckets)
        return Widths(len(self.sketch) // row, len(self.moves) // row)


def _stacked(sketch: Numbers, noise: float) -> Numbers:
    """The noise goes with the residuals, so a tight fit shows a small change in a response."""
    scaled = sketch / noise
    scaled[-2:] *= _TIGHTEST if noise == LIGHT else 1
    return scaled


class Sketched:
    """With the new result as sharp as it could be."""

    def __init__(
        self, sample: Sample, basis: Basis, earlier: dict[bytes, Note], widths: dict[bytes, Widths]
    ) -> None:
        self._sample, self._earlier = sample, list(earlier.values())
        rules, own, transform = sample.site.rules, basis.own, basis.transform[:, basis.seen]
        self.least = LIGHT if rules.blur else _EXACT
        self.new = np.vstack([transform.T @ own.sketch, own.others / math.sqrt(sample.units.n)])
        # A bucket of a large table holds many rows, so one row's leverage has a better bound.
        highest = np.linalg.eigvalsh(transform.T @ transform)[-1] * own.variation.largest.sum()
        # However little a row weighs, it counts in full in the means.
        lowest = own.others[0].astype(bool) / sample.units.n
        self.leverage = np.clip(np.sum(self.new[:-3] ** 2, axis=0), lowest, highest)
        self.suspects = np.zeros(BUCKETS, np.bool_)
        self.suspect(sample.site.aim.suspects)
        self.moves: list[Numbers] = []
        for name, width in widths.items():
            note = earlier.get(name)
            self.moves += [*(note.array(note.moves) if note else np.zeros((width.moves, BUCKETS)))]
        self.moves += sample.site.aim.moves

        self.alone = self.new[:-2] / self.least
        self.lone = exposure.lone_rows(self.alone, rules.exposure)
        # Outside a site that holds at most half of any direction, a leverage at most doubles.
        # A third of the limit leaves room for the blur.
        share = np.linalg.eigvalsh(transform.T @ own.gram @ transform).max()
        is_low = (self.leverage[self.lone] <= rules.exposure / 3).all()
        self.is_evenly_shared = bool(share <= 0.5 and is_low)

        spent = sum((note.array(note.spent)[0] for note in self._earlier), np.zeros(BUCKETS))
        # A count can be rounded to its true value, so it needs more noise than a measure.
        first_share = 1 / 3 if sample.likelihood.counts else 1 / 2
        self.allowance = exposure.allowance(spent, rules.exposure, first_share)

        # A few sharp sums of yes-or-no outcomes can be solved for several times as many people.
        # That does not hold for noisy sums, nor for a row that is merely far out in one model.
        is_solvable = sample.likelihood.counts and any(n.startswith(COUNTS) for n in widths)
        usual = self._widest[self._widest > 0].mean()
        is_far = (self._widest > max(_FAR, 5 * usual)) & (spent == 0)
        self.limit = rules.exposure ** np.where(is_solvable & ~is_far, _STRICTER, 1)

        def part(note: Note) -> Numbers:
            discount = _DISCOUNT if is_solvable and note.noise > 2 * LIGHT else 1
            return _stacked(note.array(note.sketch), note.noise * discount)

        parts = [
            part(earlier[name]) if name in earlier else np.zeros((width.sketch, BUCKETS))
            for name, width in widths.items()
        ]
        self.stack = np.vstack([*parts, _stacked(self.new, self.least)]) if parts else self.new[:0]
        self.lone_in_all = exposure.lone_rows(self.stack, self.limit)

    def suspect(self, buckets: tuple[int, ...]) -> None:
        """The noise for these rows must not depend on their values, or on whether they are used."""
        self.suspects[list(buckets)] = True
        self.leverage[self.suspects] = self.leverage.max()

    def beside_mixed_terms(self) -> list[Novelty]:
        """The mean of a term y·g is the very sum that a model of y opens, if g is in its basis."""
        sharp = (note.array(note.sketch)[:-2] for note in self._earlier if note.noise <= LIGHT)
        span = Span(column for basis in (*sharp, self.new[:-2]) for column in basis)
        return [span.add(move) for move in self.moves]

    def shield(self, shielded: Flags) -> None:
        """A shield covers the row's own direction, and leaves only its ordinary part to hide."""
        self.leverage = np.where(shielded, _TYPICAL / self._sample.units.n, self.leverage)

    def needs(self, shielded: Flags, exposed: Flags) -> Numbers:
        """The noise for each kind of row, in standard errors, and then in the response's scale.

        The last is for a response or an offset that has changed, or that is far from the others.
        These sizes are opened. So that they describe nobody, an ordinary row needs as much as any
        other, and every row's need is raised by a secret factor of its own.
        """
        units, quirks = self._sample.units, self._sample.site.memory.lasting_noise("needs")
        in_size, in_jump = 1 + quirks.uniform((2, BUCKETS)) / 2
        widest = np.maximum(in_size**2 * self._widest, 2 * (len(self.new) - 3) / units.n)
        sizes = np.sqrt(widest / self.allowance)
        counts = self._sample.likelihood.counts
        ordinary = 1.4 / units.scale if counts else 2 * self._spread()
        jumps = np.full(BUCKETS, ordinary)
        for column in (-2, -1) * bool(exposed.any()):
            others, changed = self.stack[:column].T, self.new[column] * math.sqrt(units.n)
            core = others[~self.lone_in_all]
            # The ridge is one row's worth, so that a few rows cannot bend the fit.
            ridge = np.eye(core.shape[1]) / (units.n * self.least**2)
            fit = np.linalg.solve(core.T @ core + ridge, changed[~self.lone_in_all] @ core)
            # Among a dozen exposed rows, one is often three deviations out, and is no outlier.
            jumps = np.maximum(jumps, in_jump * (abs(changed - others @ fit) - ordinary))
        own = np.sqrt(self.leverage / self.allowance)
        each = [
            own * shielded,
            np.maximum(sizes, 1.01 * LIGHT) * exposed,
            sizes * jumps / 2 * exposed,
        ]
        each[0] = np.maximum(each[0], 1.01 * LIGHT * shielded)
        return np.asarray(np.max(each, axis=1))

    def _spread(self) -> float:
        """Of the site's own residuals, in the response's scale."""
        *columns, response = self.new[:, self.new.any(axis=0)] * math.sqrt(self._sample.units.n)
        rest = response - np.linalg.lstsq(np.transpose(columns), response)[0] @ columns
        return math.sqrt(rest @ rest / self._sample.site.inspection.rows)

    def note(self, name: bytes, noise: float, shielded: Flags, exposed: Flags) -> Note:
        spent = self.allowance * shielded + self._widest * exposed / noise**2
        moves = np.reshape(self._sample.site.aim.moves if noise <= LIGHT else (), (-1, BUCKETS))
        used = np.flatnonzero(self.new.any(axis=0) | moves.any(axis=0) | exposed)
        arrays = self.new, self.leverage, spent, moves
        fields = (array[..., used].astype("<f4").tobytes() for array in arrays)
        buckets = used.astype("<u2").tobytes()
        return Note(name, max(noise, self.least), buckets, *fields)

    @property
    def _widest(self) -> Numbers:
        earlier = (note.array(note.leverage)[0] for note in self._earlier)
        return np.asarray(np.max([self.leverage, *earlier], axis=0))
