"""One model's way from its formula to its coefficients, with the curves that the rules allow."""

import hashlib
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from hushfit.actors import Party
from hushfit.actors.errors import LoneRefusal, Refusal
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.rows.agreed import Agreed
from hushfit.protocols.rows.agreement import agree_knots
from hushfit.protocols.rows.basis import Basis, EmptyCells, Outlier, find_basis
from hushfit.protocols.rows.exposure import Protection, weigh
from hushfit.protocols.rows.far_rows import FarRow, check_far_rows
from hushfit.protocols.rows.newton import Separation, maximise
from hushfit.protocols.rows.null import open_null
from hushfit.protocols.rows.ripples import with_ripples
from hushfit.protocols.rows.sample import Objective, sample_of
from hushfit.protocols.rows.settings import RowSettings
from hushfit.protocols.rows.site import Site
from hushfit.protocols.rows.stages import Candidate, Fit
from hushfit.protocols.rows.start import Run
from hushfit.protocols.rows.thin_levels import check_cases, check_crossings
from hushfit.protocols.statistics import empty_cells, growth, pruning, tails
from hushfit.protocols.statistics.design import Design
from hushfit.protocols.statistics.formula import Formula
from hushfit.protocols.statistics.table import Numbers


class _Final(Refusal):
    """Other knots would not help. Their noise might even hide the cause."""


class Fitter:
    def __init__(self, site: Site, settings: RowSettings, run: Run) -> None:
        self._site, self._settings, self._run = site, settings, run
        self._turns = 0

    def noise(self) -> Noise:
        self._turns += 1
        return self._run.noise.fork(str(self._turns))

    async def candidate(self, me: Party, agreed: Agreed, formula: Formula) -> Candidate:
        """If a row has the tail of a curve to itself, that tail is made stiffer."""
        stiffening = tails.Stiffening(agreed.design(formula), agreed.shoulders)
        while True:
            try:
                return await self._admit(me, agreed, formula, stiffening.design)
            except Outlier as outlier:
                block, is_at_an_end = outlier.block, isinstance(outlier, FarRow)
                if not (block and stiffening.step(block.term, is_at_an_end)):
                    raise

    async def _admit(
        self, me: Party, agreed: Agreed, formula: Formula, design: Design
    ) -> Candidate:
        self._site.rules.check_coefficient_share(design.size, agreed.n, formula.text)
        sample = sample_of(self._site, design, agreed, self._settings)
        await check_cases(me, sample, agreed)
        await check_crossings(me, sample, agreed)
        await check_far_rows(me, self._run, sample, agreed, self._settings.errors)
        try:
            return Candidate(agreed, formula, sample, await find_basis(me, sample, self.noise()))
        except EmptyCells as empty:
            return await self._admit(me, agreed, formula, empty_cells.without(design, empty.cells))

    async def settle(
        self, me: Party, candidate: Candidate
    ) -> tuple[Candidate, Protection, Fit | None]:
        """Choose the knots, and enter the model in the ledger. The last trial fit comes too."""
        if level := _held_level(candidate):
            with _unless_refused():
                return await self._try_knots(me, candidate)
            candidate = await self.candidate(me, level, candidate.formula)
        return await self._try_knots(me, candidate)

    async def _try_knots(
        self, me: Party, candidate: Candidate
    ) -> tuple[Candidate, Protection, Fit | None]:
        """Trials are rough, since two sharp fits would differ by a few people."""
        (candidate, protection), trial = await self._weigh_or_trim(me, candidate), None
        is_open = _may_change(candidate, protection)
        while is_open:
            rough = protection._replace(amounts=protection.amounts.rough())
            trial, is_open = await self._estimate(me, candidate, rough), False
            with _unless_refused():  # the rules leave no more room, and the result will say so
                if other := await self._with_other_knots(me, trial, protection):
                    candidate, protection = await self._weigh_or_trim(me, other)
                    has_grown = candidate.sample.design.size > trial.design.size
                    trial, is_open = None, has_grown and _may_change(candidate, protection)
        await me.compute(protection.note)
        return candidate, protection, trial

    async def _with_other_knots(
        self, me: Party, trial: Fit, protection: Protection
    ) -> Candidate | None:
        """Smooths grow while the data use them up, and give up spare knots that cost noise."""
        agreed, formula, *_ = trial.candidate
        if not trial.estimate.scale:
            return None
        if grown := growth.grown(formula, await with_ripples(me, trial, self.noise())):
            with _unless_refused():
                more = await agree_knots(me, self._site, agreed, grown, self._site.rules)
                larger = await self.candidate(me, more, grown)
                if trial.design.size < larger.sample.design.size <= trial.null.room:
                    return larger
        pruned = pruning.least_aic(trial.evidence)
        if not protection.amounts.is_light:
            pruned = pruning.without_spare_ends(pruned, trial.evidence)
        return None if pruned == trial.design else await self._admit(me, agreed, formula, pruned)

    async def _weigh_or_trim(self, me: Party, candidate: Candidate) -> tuple[Candidate, Protection]:
        """With `blur=0` there is no noise to hide the outermost rows, so the curves must."""
        agreed, formula, sample, _ = candidate
        if not self._site.rules.blur:
            with _unless_refused():
                return candidate, await self._weigh(me, candidate)
            if (trimmed := pruning.without_spare_ends(sample.design)) != sample.design:
                candidate = await self._admit(me, agreed, formula, trimmed)
        return candidate, await self._weigh(me, candidate)

    async def _weigh(self, me: Party, candidate: Candidate) -> Protection:
        noise = self.noise()
        name = hashlib.blake2b(str(self._turns).encode(), key=self._run.name, digest_size=16)
        return await weigh(me, name.digest(), candidate.sample, candidate.basis, noise)

    async def fit(
        self, me: Party, candidate: Candidate, protection: Protection, trial: Fit | None
    ) -> Fit:
        if level := _held_level(candidate):
            with _unless_refused():
                return await self._estimate(me, candidate, protection, trial)
            candidate = await self.candidate(me, level, candidate.formula)
            candidate, protection, trial = await self._try_knots(me, candidate)
        return await self._estimate(me, candidate, protection, trial)

    async def _estimate(
        self, me: Party, candidate: Candidate, protection: Protection, trial: Fit | None = None
    ) -> Fit:
        sample, basis, amounts = candidate.sample, candidate.basis, protection.amounts
        noise = self.noise().fork(repr(amounts))  # two sizes of the same noise would cancel it
        null = await open_null(me, sample, basis, protection, noise, self._settings.errors)
        # A rare outcome moves a gradient by much more than its standard deviation.
        one_case = sample.likelihood.counts / max(1, sample.units.trials)
        jump = max(1, one_case / math.sqrt(2 * null.start.variance))
        shields = protection.shields * jump * math.sqrt(null.start.shape.max())
        shake = amounts.in_outliers * float(self._run.noise.fork("pearson").normal(1)[0])
        known, blurring = basis.least_squares(sample), partial(basis.blurring, sample, amounts)
        objective = Objective(sample, basis.transform, known, shields, blurring, shake)
        start, smoothing = null.start, self._settings.smoothing
        if trial and trial.estimate.scale:
            found = trial.estimate
            start = start._replace(coefficients=found.coefficients, information=found.information)
        try:
            estimate = await maximise(me, objective, start, amounts, noise, smoothing)
        except Separation as separation:
            raise _separated(sample.design, basis, separation.move) from None
        return Fit(candidate, objective, null, estimate)


def _held_level(candidate: Candidate) -> Agreed | None:
    """To fall back on. A tail, or the noise on its rows, can send their chances to 0 or 1."""
    agreed, formula, sample, _ = candidate
    level = replace(agreed, is_level=True)
    return (
        level
        if sample.likelihood.counts and level.design(formula) != agreed.design(formula)
        else None
    )


def _may_change(candidate: Candidate, protection: Protection) -> bool:
    design = candidate.sample.design
    may_trim = not protection.amounts.is_light and pruning.without_spare_ends(design) != design
    return may_trim or growth.may_change(candidate.formula)


@contextmanager
def _unless_refused() -> Iterator[None]:
    """A rule refuses every site alike, so all can go on without what it refused."""
    try:
        yield
    except (LoneRefusal, _Final):
        raise
    except Refusal:
        return


def _separated(design: Design, basis: Basis, move: Numbers) -> Refusal:
    change = basis.transform @ move
    terms = [block for block in design.blocks if block.parts] or design.blocks
    worst = max(terms, key=lambda b: change[b.span] @ basis.gram[b.span, b.span] @ change[b.span])
    is_curve = any(variable.knots for variable in worst.term.variables)
    return (Refusal if is_curve else _Final)(
        f"separation: the term {worst.label} predicts some responses perfectly, so the fit does "
        "not converge to finite coefficients. Merge its levels, use fewer knots, or drop it."
    )
