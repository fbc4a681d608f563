"""A fit as it may be shown, with what hides the unused rows and an outlier's values."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hushfit.actors.errors import Refusal
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.columns import far_rows, fit_rules, needs, outliers, unused
from hushfit.protocols.columns.basis import Layout, OwnBasis
from hushfit.protocols.columns.estimate import Estimate
from hushfit.protocols.columns.generalised import Generalised
from hushfit.protocols.columns.least_squares import LeastSquares
from hushfit.protocols.columns.levels import Cells
from hushfit.protocols.columns.needs import Need, OwnNeed, Size
from hushfit.protocols.columns.own_residuals import OwnResiduals
from hushfit.protocols.columns.releases import EXPOSURE
from hushfit.protocols.columns.response import Response
from hushfit.protocols.columns.rough_fit import RoughFit, reweighed
from hushfit.protocols.columns.site import Site
from hushfit.protocols.columns.slots import Slots
from hushfit.protocols.columns.sum_noise import LARGEST, Noises, noise_in
from hushfit.protocols.disclosure.exposure import Flags
from hushfit.protocols.disclosure.noise import Noise, persons
from hushfit.protocols.linkage.noise_sizes import asked_sizes
from hushfit.protocols.linkage.spread import LONE
from hushfit.protocols.shares import Shared
from hushfit.protocols.statistics.table import Numbers

NOISES = (
    "Exact figures would show a party which of its rows went unused. So besides any noise in the "
    "estimates, there is {}. Noise in a deviance also moves AIC and the errors. If the parties may "
    "learn which rows are used, both can set --rule hide_matches=0. A ledger that holds this run "
    "may then refuse, by the rule difference_rows."
)
EXPLAINED_NOISE = "up to half of what one row explains in the deviances"
MUCH_NOISE = "The deviances carry much noise, so do not rely on AIC or on the share explained."
MUCH = 5
"""In units of the scale."""
_TOO_CLOSE = (
    "refused by the rule exposure: {} fits so closely that one row explains about as much as all "
    "the residuals hold. The deviances would show its holder whether it was used, and noise would "
    "swamp them. Take logarithms of a skewed predictor, or leave its far rows out."
)


class Shown(NamedTuple):
    estimate: Estimate
    """With the whitening, the deviances and Pearson's χ² that may be opened."""
    scores: Shared
    """With 0 in the unused slots."""
    need: Need
    own: OwnResiduals | None
    """At the response's holder."""
    checked: Shared | None
    """1 in each slot whose residual the checks may see, unless they may see all."""
    noises: list[str]
    """The size of each that hides which rows are used, in words."""
    warnings: list[str]


class LeftOut(NamedTuple):
    rows: Flags
    """This party's."""
    terms: list[str]
    """In which either party has some."""
    estimate: Estimate
    """With the errors that the other rows give."""

    @property
    def warnings(self) -> list[str]:
        return [far_rows.WIDER.format(" and ".join(dict.fromkeys(self.terms)))] * bool(self.terms)


def about_noises(noises: list[str]) -> list[str]:
    return [NOISES.format("; plus ".join(noises))] * bool(noises)


class Cover(NamedTuple):
    site: Site
    cells: Cells
    is_slight: bool
    """This party's doubt is. See `unused.py`."""
    noise: Noise
    """This model's alone."""
    lasting: Noise
    earlier: int
    """Models, in this run and in the ledgers."""


@dataclass(frozen=True)
class Showing:
    fitted: LeastSquares | Generalised
    layout: Layout
    own: OwnBasis
    response: Response
    cover: Cover

    @property
    def slots(self) -> Slots:
        return self.fitted.model.columns.slots

    @property
    def penalty(self) -> Numbers:
        own = self.fitted.model.penalties.own_part(self.fitted.estimate.places)
        return own[self.layout.columns_of(self.slots.me.index)]

    @property
    def is_hidden(self) -> bool:
        rules = self.cover.site.rules
        return self.slots.link.hidden and rules.hides_use

    async def shown(self) -> Shown:
        """Raises a Refusal if the fit fails a rule."""
        slots, response, site = self.slots, self.response, self.cover.site
        residuals, own, checked = None, OwnNeed(), None
        if site.index == response.holder and (site.doubt.unused or not response.is_binary):
            given = response, self.own, self.penalty, slots.n
            residuals = await slots.me.compute(OwnResiduals.of, *given)
            if site.doubt.unused:
                sizes = slots.n, self.fitted.model.prior.lightness
                own = await slots.me.compute(OwnNeed.of, residuals, response, site, *sizes)
        need = await own.announce(slots.me, response) if self.is_hidden else Need()
        far = LeftOut(np.zeros(len(site.table_rows), np.bool_), [], self.fitted.estimate)
        if self.is_hidden:
            far = await self._with_far_rows(far, self.own, self.penalty, response.importance)
        scores = await self._check(far.estimate, residuals)

        noises, is_much = list[str](), False
        if self.is_hidden:
            deviance = far.estimate.deviance
            shift = await self._noise_for(deviance, own.deviance, need.deviance, "deviance")
            far, noises, is_much = await self._hide_rows(far, shift, own)
        pearson, more = await self._pearson(own, need)
        warnings = [MUCH_NOISE] * is_much + far.warnings + more
        if need.has_far_rows:
            kept = np.where(own.far, 0.0, 1.0)
            checked = await slots.input(response.holder, kept, bound=1, point=0)
            warnings.append(needs.UNCHECKED)
        estimate = far.estimate._replace(pearson=pearson)
        return Shown(estimate, scores, need, residuals, checked, need.noises + noises, warnings)

    async def _with_far_rows(
        self, known: LeftOut, own: OwnBasis, penalty: Numbers, weights: Numbers
    ) -> LeftOut:
        me, rules = self.slots.me, self.cover.site.rules
        every = far_rows.by_sum(self.layout, own, penalty, weights, self.slots.n, rules)
        new = await me.compute(lambda: [x for x in every if not known.rows[x.places].all()])
        if not (terms := await far_rows.terms_of(me, self.layout, new)):
            return known
        rows = known.rows | far_rows.flags(new, len(known.rows))
        return LeftOut(rows, known.terms + terms, await far_rows.without(self.fitted, rows))

    async def _check(self, estimate: Estimate, residuals: OwnResiduals | None) -> Shared:
        fitted, response, site, slots = self.fitted, self.response, self.cover.site, self.slots
        is_joint, family = self.layout.holds_predictors(1 - response.holder), response.likelihood
        await fit_rules.check_explained(fitted, estimate, response, site.rules, is_joint)
        scores = fitted.scores
        is_summed = site.settings.errors == "robust" or not (
            family.counts or family.is_least_squares
        )
        if slots.used is not None and (is_summed or not family.counts):
            scores = await slots.used.select(scores)
        if is_joint and site.rules.dominance < 1 and not response.is_binary:
            await fit_rules.check_pulls(scores, residuals, response, self.cover.cells)
        if is_summed:
            await fit_rules.check_residuals(scores, response, site.rules, slots.n)
        return scores

    async def _noise_in(
        self, total: Shared, who: int, size: float, most: float, name: str
    ) -> Shared:
        label = f"{self.response.formula.response.label} {name} {who}"
        noises = Noises(self.cover.lasting, self.cover.noise).fork(label)
        return await noise_in(total, self.fitted.estimate.unit, who, size, most, noises)

    async def _noise_for(self, total: Shared, own: Size, share: float, name: str) -> Shared:
        """What the response's holder asked for."""
        if not share:
            return Shared.constant(total.me, 0, point=0)
        most = needs.PARTNERS_PART * share
        return await self._noise_in(total, self.response.holder, own.deviation, most, name)

    async def _pearson(self, own: OwnNeed, need: Need) -> tuple[Shared | None, list[str]]:
        fitted, pearson, warnings = self.fitted, self.fitted.estimate.pearson, []
        if pearson is None or not (self.cover.site.rules.blur and isinstance(fitted, Generalised)):
            return pearson, []
        noise = self.cover.noise.fork("pearson")
        if (noisy := await outliers.noisy_pearson(fitted, noise, need.has_outlier)) is not None:
            pearson = noisy
            warnings.append(outliers.warning("the dispersion carries", need.has_outlier))
        shift = await self._noise_for(pearson, own.pearson, need.pearson, "dispersion")
        return await pearson.plus(shift), warnings

    async def _hide_rows(
        self, far: LeftOut, shift: Shared, need: OwnNeed
    ) -> tuple[LeftOut, list[str], bool]:
        """In the covariances and the deviances, as the fit weighs each party's rows.

        Also the noises in words, and whether the deviances carry much.
        """
        fitted, layout, slots, cover = self.fitted, self.layout, self.slots, self.cover
        me, doubt, estimate = slots.me, cover.site.doubt, far.estimate
        own, penalty, weights = self.own, self.penalty, self.response.importance
        given = await estimate.deviance.plus(shift), layout, own, self.response
        rough = await RoughFit.of(fitted, *given, cover.noise.fork("rough"))
        if isinstance(fitted, Generalised) and not fitted.newton.link.is_steady:
            weights = rough.information / (mean := rough.information.mean())
            penalty = penalty / math.ldexp(mean, -estimate.unit)
            centre = fitted.model.has_intercept and me.index != layout.lead
            own = await me.compute(reweighed, own, weights, penalty, slots.n, centre)
            penalty = np.zeros(len(penalty))
            far = await self._with_far_rows(far, own, penalty, weights)
            estimate = far.estimate

        # The holder could add what the partner's terms explain to the deviance, from their errors.
        lacking = need.deviance.lacking(rough.deviance)
        [lacking] = await asked_sizes(me, EXPOSURE, self.response.holder, lacking)
        lacking *= me.index != self.response.holder

        explained = await me.compute(rough.explained)
        floor = needs.DEVIANCE_NOISE * rough.scale

        def shape() -> Numbers:
            given = layout, own, penalty, weights * ~far.rows, doubt
            if cover.is_slight:
                sizes = unused.for_every_row(*given) * persons(cover.earlier)
            else:
                sizes = unused.for_long_rows(*given) * (1 + cover.earlier)
                if doubt.noise_for(explained, floor / 2):  # it shows the same rows
                    sizes *= unused.TWO_LOOKS
            return unused.shape_of(layout, own, penalty, sizes, lacking)

        ellipsoid = unused.Ellipsoid(await me.compute(shape), bool(doubt.unused), bool(lacking))
        span = layout.columns_of(me.index)
        whitening, noisy = await unused.blurred(
            me, estimate.whitening, span, ellipsoid, cover.noise
        )
        size = await me.compute(doubt.noise_for, explained, floor)
        # Rows that the cohort's range leaves out lie far along a curve too, but in a crowd.
        is_alone = np.count_nonzero(explained > explained.max() / 2) <= LONE
        is_too_close = bool(is_alone and size > LARGEST * rough.deviance)
        if any(await EXPOSURE.open(me, announcement, is_too_close, bool)):
            raise Refusal(_TOO_CLOSE.format(self.response.formula.text))
        sizes = unused.TWO_LOOKS * size, need.null.deviation
        estimate, more, is_much = await self._deviances(estimate, shift, *sizes, rough.scale)
        return far._replace(estimate=estimate._replace(whitening=whitening)), more + noisy, is_much

    async def _deviances(
        self, estimate: Estimate, shift: Shared, own: float, in_null: float, scale: float
    ) -> tuple[Estimate, list[str], bool]:
        """Another model may give the null deviance exactly, so the residual one needs noise too."""
        me, doubt = self.slots.me, self.cover.site.doubt
        is_needed = bool(own or in_null or 0 < doubt.unused <= LONE)
        is_much = bool(math.hypot(own, in_null) > MUCH * scale)
        told = await EXPOSURE.open(me, announcement, (is_needed, is_much), tuple[bool, bool])
        are_needed, are_much = zip(*told, strict=True)
        explained = await estimate.null_deviance.plus(-estimate.deviance)
        null, deviance = [await x.plus(shift) for x in (estimate.null_deviance, estimate.deviance)]
        for who in np.flatnonzero(are_needed).tolist():
            more = await self._noise_in(explained, who, math.hypot(own, in_null), LARGEST, "null")
            null = await null.plus(more)
            more = await self._noise_in(deviance, who, own, LARGEST, "explained")
            deviance = await deviance.plus(more)
        estimate = estimate._replace(deviance=deviance, null_deviance=null)
        return estimate, [EXPLAINED_NOISE] * any(are_needed), any(are_much)
