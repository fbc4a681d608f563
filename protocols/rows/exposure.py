"""The rule exposure: weighing a model alone, and against earlier results on the same people.

A row that the model alone would expose gets a shield: noise along that row, as if its response had
been measured badly. A row that the results together would expose sets the size of the noise in
every direction, since noise along it alone would show in the difference between two results.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import msgspec
import numpy as np

from hushfit.actors import Party
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.disclosure import exposure
from hushfit.protocols.disclosure.exposure import BUCKETS, Flags
from hushfit.protocols.disclosure.influence import Novelty, Span
from hushfit.protocols.disclosure.noise import LIGHT, Amounts, Noise
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.aim import any_isolates, isolated
from hushfit.protocols.rows.basis import Basis
from hushfit.protocols.rows.cover import MOST_COLUMNS, uncovered
from hushfit.protocols.rows.pooling import at_any_site
from hushfit.protocols.rows.sample import Sample
from hushfit.protocols.statistics.table import Numbers

KIND = "row model 1"

_COUNTS, _MEASURES = b"c", b"m"  # a model's name starts with its kind of response
_EXACT = 1e-4  # the noise that a result without blur is taken to have
_RUNG = 1.15
_LADDER = LIGHT * _RUNG ** np.arange(64)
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


class Protection(NamedTuple):
    amounts: Amounts
    shields: Numbers
    """This site's own: a column for each shielded row, in the orthonormal basis."""
    note: Callable[[], None]
    """Enters the model in the site's memory. Call it before the noise is used."""


async def weigh(me: Party, name: bytes, sample: Sample, basis: Basis, noise: Noise) -> Protection:
    """Find what noise the model needs."""
    units, rules, memory = sample.units, sample.site.rules, sample.site.memory
    notes = [msgspec.msgpack.decode(n, type=Note) for n in await me.compute(memory.recall, KIND)]
    name = (_COUNTS if sample.likelihood.counts else _MEASURES) + name
    # A repeat is weighed as it was the first time, and so gets the same noise.
    place = next((index for index, note in enumerate(notes) if note.name == name), None)
    earlier = {note.name: note for note in notes[:place]}
    own_widths = {key: note.widths for key, note in earlier.items()}
    told = await releases.EARLIER.open(me, announcement, own_widths, dict[bytes, Widths])
    widths = dict(sorted(item for each in told for item in each.items()))
    if not all(0 <= width <= MOST_COLUMNS for pair in widths.values() for width in pair):
        raise me.blame("an impossible list of earlier results", me.peers[0])

    rows = await me.compute(_Rows, sample, basis, earlier, widths)
    has_lone_in_all = bool((rows.lone_in_all & ~rows.suspects).any())
    flags = [bool(rows.lone.any()), not rows.is_evenly_shared, has_lone_in_all]
    any_lone, is_uneven, any_lone_in_all = await at_any_site(me, releases.EXPOSURE, flags)
    is_close = bool(sample.site.aim.in_rows)
    if rows.moves:
        found = await me.compute(rows.beside_mixed_terms)
        if (await any_isolates(me, [found], [rules.exposure]))[0]:
            is_close = True
            rows.suspect(isolated(found, rules.exposure))
    shielded = exposed = np.zeros(BUCKETS, np.bool_)
    if any_lone and is_uneven:
        shielded = await uncovered(me, rows.alone, rows.lone, rows.least, rules.exposure, noise)
    if any_lone_in_all:
        exposed = await uncovered(me, rows.stack, rows.lone_in_all, rows.least, rows.limit, noise)
    exposed = exposed | rows.suspects
    rows.shield(shielded)

    amounts = Amounts.light(len(widths), bool(rules.blur))
    if (any_lone and is_uneven) or any_lone_in_all or is_close:
        needed = await me.compute(rows.needs, shielded, exposed)
        rungs = await at_any_site(me, releases.NOISE, np.ravel(needed[:, None] > _LADDER).tolist())
        heights = np.reshape(rungs, (3, -1)).sum(axis=1)
        for_shields, for_differences, jump = (LIGHT * _RUNG**heights).tolist()
        estimate = max(for_shields, for_differences)
        if heights.any() and (estimate > 1 or not rules.blur):
            raise rules.refusal("exposure", sample.design.formula)
        if heights[1]:
            amounts = Amounts.heavy(len(widths), estimate, jump * units.scale)
        elif heights[0]:
            amounts = amounts.at_least(estimate)

    def note() -> None:
        if place is None:
            kept = rows.note(name, amounts.estimate, shielded, exposed)
            memory.keep(KIND, msgspec.msgpack.encode(kept))

    shields = np.zeros((sample.design.size, np.count_nonzero(shielded)))
    shields[basis.seen] = rows.new[:-3, shielded] / np.sqrt(rows.allowance[shielded])
    return Protection(amounts, shields, note)


def _stacked(sketch: Numbers, noise: float) -> Numbers:
    """The noise goes with the residuals, so a tight fit shows a small change in a response."""
    scaled = sketch / noise
    scaled[-2:] *= _TIGHTEST if noise == LIGHT else 1
    return scaled


class _Rows:
    """A site's sketched rows in all the results, with the new one as sharp as it could be."""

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
        self.allowance = exposure.allowance(spent, rules.exposure)

        # A few sharp sums of yes-or-no outcomes can be solved for several times as many people.
        # That does not hold for noisy sums, nor for a row that is merely far out in one model.
        is_solvable = sample.likelihood.counts and any(n.startswith(_COUNTS) for n in widths)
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
        jumps = np.full(BUCKETS, 1.4 / units.scale if counts else 2 * self._spread())
        for column in (-2, -1) * bool(exposed.any()):
            others, changed = self.stack[:column].T, self.new[column] * math.sqrt(units.n)
            core = others[~self.lone_in_all]
            # The ridge is one row's worth, so that a few rows cannot bend the fit.
            ridge = np.eye(core.shape[1]) / (units.n * self.least**2)
            fit = np.linalg.solve(core.T @ core + ridge, changed[~self.lone_in_all] @ core)
            jumps = np.maximum(jumps, in_jump * abs(changed - others @ fit))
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
