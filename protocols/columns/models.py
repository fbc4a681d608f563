"""One admitted model: fit it, and open its figures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from hushfit.protocols.columns import figures, needs
from hushfit.protocols.columns.basis import COLLINEAR, Layout, OwnBasis
from hushfit.protocols.columns.diagnosis import Diagnosis
from hushfit.protocols.columns.estimate import MAGNITUDE, Admitted, Estimate
from hushfit.protocols.columns.figures import Blur, Deviances, Units
from hushfit.protocols.columns.generalised import Generalised, generalised
from hushfit.protocols.columns.least_squares import LeastSquares, least_squares
from hushfit.protocols.columns.needs import DEVIANCE_NOISE
from hushfit.protocols.columns.releases import DEVIANCES, EXPOSURE, SMOOTHNESS, holds
from hushfit.protocols.columns.response import Response
from hushfit.protocols.columns.ripples import has_ripples
from hushfit.protocols.columns.robust import Sandwich
from hushfit.protocols.columns.run import Run
from hushfit.protocols.columns.shown import MUCH_NOISE, Cover, Showing, Shown, about_noises
from hushfit.protocols.columns.site import Site
from hushfit.protocols.disclosure.noise import Noise, persons, rounded_bound
from hushfit.protocols.linkage.history import LEVELS, orthonormal
from hushfit.protocols.linkage.noise_sizes import asked_sizes
from hushfit.protocols.linkage.spread import beyond, rounded_up
from hushfit.protocols.shares import Shared, stack
from hushfit.protocols.statistics import growth
from hushfit.protocols.statistics.design import Block
from hushfit.protocols.statistics.diagnostics import Diagnostics
from hushfit.protocols.statistics.encodings import Numeric, Spline
from hushfit.protocols.statistics.formula import Formula, Variable
from hushfit.protocols.statistics.model import Model, TermTest, root_of, term_tests
from hushfit.protocols.statistics.table import Numbers

TIGHTEST_FIT = 10
"""A response's spread over the residuals', at the default of the rule `explained`."""


@dataclass(frozen=True)
class Candidate:
    layout: Layout
    response: Response
    admitted: Admitted
    own: OwnBasis

    def bases(self) -> Numbers:
        """All that the model's results are sums over, at this party. See `exposure.py`.

        A vector is longer than 1 where the noise, which is in standard errors, may cover it less.
        """
        response, rows = self.response, self.own.columns.shape[1]
        weights = np.ones(rows) if response.weights is None else response.weights
        offsets = [] if response.offset is None else [response.offset - response.offset.mean()]
        basis = orthonormal(np.vstack([np.ones(rows), self.own.columns, *offsets]) * weights)
        for form in (each for each in response.forms if each is not None):
            y = (form - form.mean()) * weights
            rest = y - basis @ y @ basis
            # The other party's columns may leave only a small part of this as the residual.
            stretch = TIGHTEST_FIT if self.layout.holds_predictors(1 - response.holder) else 1
            if (length := np.linalg.norm(rest)) > COLLINEAR * np.linalg.norm(y):
                basis = np.vstack([basis, rest * stretch / length])
        return np.asarray(basis * np.sqrt(np.mean(weights**2)) / weights.mean())

    async def fit(self, site: Site, coins: Noise, cover: Cover) -> "Fit":
        model, response, rules = self.admitted, self.response, site.rules
        fitted: LeastSquares | Generalised
        if response.likelihood.is_least_squares:
            fitted = await least_squares(model, response, rules.dominance < 1)
        else:
            own_coins = coins.uniform(len(site.table_rows))
            fitted = await generalised(model, response, own_coins, bool(rules.blur))
        slots = model.columns.slots
        covered = await Showing(fitted, self.layout, self.own, response, cover).shown()
        lost = await figures.open_freedom(model, covered.estimate)
        freedom = np.ones(self.layout.design.size)
        for smooth, taken in zip(self.layout.smooths, lost, strict=True):
            freedom[smooth.covers] -= taken / len(smooth.covers)
        rippled = []
        if smooths := [each.variable for each in growth.smooths(self.layout.design)]:
            scores = slots, site, fitted.scores
            rippled = [v.label for v in smooths if await has_ripples(*scores, v.expression)]
        return Fit(self.layout, response, model, self.own, fitted, freedom, rippled, covered)


@dataclass(frozen=True)
class Fit:
    layout: Layout
    response: Response
    admitted: Admitted
    own: OwnBasis
    fitted: LeastSquares | Generalised
    freedom: Numbers
    """Of each coefficient. A smooth's is spread evenly over its own."""
    rippled: list[str]
    shown: Shown

    @property
    def evidence(self) -> growth.Evidence:
        n = self.admitted.columns.slots.n
        return growth.Evidence(self.layout.design, n, np.diag(self.freedom), rippled=self.rippled)

    async def improves_on(self, other: "Fit") -> bool:
        """By AIC, for the same model with fewer knots. Fine waves may take a further step."""
        if self.layout.design == other.layout.design or self.rippled:
            return self.layout.design != other.layout.design
        estimate, price = (
            self.fitted.estimate,
            round(2 * (self.freedom.sum() - other.freedom.sum()), 2),
        )
        gain = other.fitted.estimate.deviance - estimate.deviance
        if self.response.likelihood.estimates_scale:
            gain -= await estimate.deviance.times(price / self.admitted.columns.slots.n)
        else:
            gain -= math.ldexp(price, -estimate.unit)
        return await holds(await (gain > 0), SMOOTHNESS)

    async def open(self, run: Run, index: int) -> Model:
        model, response, need = self.admitted, self.response, self.shown.need
        slots, design, likelihood = model.columns.slots, self.layout.design, response.likelihood
        estimate = self.fitted.estimate
        size = persons(run.earlier.models + index)
        blur = self._blur(run, estimate, run.noise.fork(f"model {index}"), size)
        known = not likelihood.estimates_scale
        deviances = await figures.open_deviances(self.shown.estimate, slots.n, known, blur)
        edf = float(self.freedom.sum())
        dispersion = None if deviances.pearson is None else deviances.pearson / (slots.n - edf)
        scale = 1.0 if known else dispersion or deviances.residual / (slots.n - edf)
        # Robust errors follow the dispersion, and so take no notice of the weights' unit.
        is_robust = run.site.settings.errors == "robust"
        spread = (dispersion or scale) if is_robust else scale

        if slots.link.hidden and scale and not response.is_binary:
            covering = await self._noise_in_estimates(run, index, deviances, spread)
            blur = blur._replace(cover=beyond(covering, blur.estimates))
        units = await Units.of(slots.me, self.layout, self.own.to_model)
        weights = await units.open_coefficients(estimate, spread, blur, response.holder)
        covariance, noisy = np.zeros((design.size, design.size)), list[str]()
        if scale:
            middle = None
            if is_robust:
                sandwich = Sandwich(model, self.own.columns, estimate, scale, spread, need)
                before = run.earlier.robust + index
                middle, noisy = await sandwich.middle(
                    self.shown.scores, likelihood.counts, blur, before
                )
            whole = await units.covariances(self.shown.estimate.whitening, middle)
            covariance = await units.open_covariances(whole, estimate, spread, blur)
        shown_dispersion = dispersion if response.shows_dispersion else None
        diagnostics = Diagnostics(slots.n, run.order_by, dispersion=shown_dispersion)
        if not deviances.residual:
            diagnostics = Diagnostics(slots.n, run.order_by, 0, 0.0)
        elif run.site.settings.checks:
            parts = self.layout, response, self.own, self.fitted, self.shown.checked
            diagnosis = Diagnosis(run, *parts, blur, size)
            diagnostics = await diagnosis.added_to(diagnostics, deviances, scale, spread)
        root = linalg.block_diag(*(root_of(covariance[b.span, b.span]) for b in design.blocks))
        stiff = growth.warnings(run.site.formulas[index], self.evidence)
        saturated, mean_weight = await self._open_saturated(run, blur)
        return Model(
            design=design,
            family=run.site.settings.family,
            link=run.site.settings.link,
            errors=run.site.settings.errors,
            weights=weights.tolist(),
            covariance_root=root.tolist(),
            joint_covariance=False,
            basis_means=np.concatenate([_reference(block) for block in design.blocks]).tolist(),
            n=slots.n,
            dropped=slots.link.dropped,
            edf=edf,
            deviance=deviances.residual,
            null_deviance=deviances.null,
            saturated_log_likelihood=saturated,
            mean_weight=mean_weight,
            repeats_rows=response.repeats_rows,
            tests=self._tests(weights, root, None if known else slots.n - edf),
            diagnostics=diagnostics,
            response_levels=response.classes,
            noise=blur.estimates and rounded_bound(math.sqrt(blur.variance)),
            warnings=(*stiff, *self._warnings(run, blur), *noisy),
        )

    def _warnings(self, run: Run, blur: Blur) -> list[str]:
        noises, in_aic = [*self.shown.noises], 2 * self._noise_in_aic(run, blur)
        if run.level.has_gap_in_response and in_aic and not blur.is_raised:
            noises.append(f"about {math.ceil(in_aic):,} in AIC")
        every = about_noises(noises) + self.shown.warnings + [MUCH_NOISE] * blur.is_raised
        return [*dict.fromkeys(every)]

    async def _noise_in_estimates(
        self, run: Run, index: int, deviances: Deviances, scale: float
    ) -> float:
        """In standard errors, to hide which rows of the response's holder are used."""
        slots, response, own = self.admitted.columns.slots, self.response, self.shown.own
        earlier, n, needed = run.earlier.models + index, slots.n, 0.0
        if own and run.site.doubt.unused:
            needed = own.noise_in_estimates(run.site.doubt, n, deviances.residual, deviances.null)
        wanted = rounded_up(math.sqrt(needed / scale))
        [size] = await asked_sizes(slots.me, EXPOSURE, response.holder, wanted)
        # Errors that take no notice of a large dispersion understate what the rows leave unsure.
        most = math.sqrt(max((deviances.pearson or 0) / n / scale, 1))
        if size > most:
            raise needs.beyond_hiding(response)
        # The coefficients give the used responses' mean. A count moves that by whole steps.
        step = math.ldexp(self.admitted.prior.lightness, -self.fitted.estimate.unit)
        step *= response.likelihood.counts
        person = max(deviances.null / n / scale, step) * run.level.has_gap_in_response
        for_any_row = min(persons(earlier) * math.sqrt(person / n) / 2, LEVELS[-1])
        return max(for_any_row, min(size * (1 + earlier), most))

    def _tests(self, weights: Numbers, root: Numbers, df: float | None) -> tuple[TermTest, ...]:
        """A smooth's coefficients are its values at the knots, which stand in for the rows."""
        design = self.layout.design
        kept = [
            np.clip(self.freedom[b.span].sum() - np.arange(b.size), 0, 1) for b in design.blocks
        ]
        return term_tests(
            design, weights, root, df, (np.diag(np.concatenate(kept)), np.eye(len(root)))
        )

    @property
    def _person(self) -> float:
        """About a row's part in a deviance, in units of the scale, as its weight makes it.

        Heavy rows would otherwise show their holder which of them are used.
        """
        prior, is_hidden = self.admitted.prior, self.admitted.columns.slots.link.hidden
        if not self.response.repeats_rows:
            return 1.0 if self.response.likelihood.estimates_scale else prior.lightness
        return max(prior.lightness, 2.0**prior.exponent / MAGNITUDE * is_hidden)

    def _noise_in_aic(self, run: Run, blur: Blur) -> float:
        """With few unused rows it must cover a whole one, and weights are known only roughly."""
        is_heavy = self.response.repeats_rows and self.admitted.prior.exponent > 0
        return blur.deviances * (MAGNITUDE if is_heavy and run.level.has_gap_in_response else 1)

    def _blur(self, run: Run, estimate: Estimate, noise: Noise, people: float) -> Blur:
        if not run.level.is_raised:
            deviances = people if run.level.has_gap_in_response else DEVIANCE_NOISE
            return Blur(noise, run.level.noise, deviances * self._person * run.site.rules.blur)
        # One person moves a count by a whole step, however small its variance is.
        step = max(1, math.sqrt(2.0**-estimate.unit)) if self.response.likelihood.counts else 1
        response, n, size = self.response, self.admitted.columns.slots.n, 2 * people * step
        has_other_offset = response.responders != [response.holder]
        # A heavy row, or a count with a large offset, moves a result by more than a person's size.
        is_uneven = response.weigher is not None or (
            has_other_offset and not response.likelihood.is_least_squares
        )
        is_uneven |= run.site.settings.errors == "robust"  # so does a row with a long score
        if run.level.noise * step > 1 or is_uneven:
            raise run.site.rules.refusal("exposure", response.formula.text)
        # An offset, here or in an earlier run, multiplies its row's residual by up to sqrt(n).
        if response.likelihood.is_least_squares and (has_other_offset or run.earlier.models):
            size = max(size, min(1.5 * math.sqrt(n), n / 10))
        return Blur(noise, run.level.noise * step, size, is_raised=True)

    async def _open_saturated(self, run: Run, blur: Blur) -> tuple[float, float]:
        """What AIC needs beside the deviance: the saturated log-likelihood, and the mean weight."""
        response, slots, prior = self.response, self.admitted.columns.slots, self.admitted.prior
        is_plain = response.likelihood.is_least_squares and response.weigher is None
        if is_plain or response.is_binary or not response.likelihood.has_distribution:
            return 0.0, 1.0
        holder = response.holder if response.weigher is None else response.weigher
        weights = prior.weights if response.likelihood.weighs_saturated else None
        exponent = 0 if weights is None else prior.exponent
        own = np.ldexp(response.saturated(len(run.site.table_rows)), -exponent)
        sums = [await slots.total(await slots.input(holder, own, bound=2.0**40, point=20))]
        sums += [] if weights is None else [await (await weights.total()).round(20)]
        # It cancels when models are compared, so only those of the same sums may share it.
        size = self._noise_in_aic(run, blur)
        label = f"saturated {response.formula.response.label} {size}"
        noise = run.noise.fork(label).part(np.full(len(sums), size / 2))
        noisy = stack(sums) + Shared.sum_of(slots.me, noise, bound=9 * size, point=20)
        saturated, *weight = np.ldexp(await noisy.open(DEVIANCES), exponent).tolist()
        return saturated, weight[0] / slots.n if weight else 1.0


def grown(fits: Sequence[Fit], is_forced: bool) -> list[Formula] | None:
    """A smooth that one model uses up grows in all, since they share its knots."""
    larger: dict[Variable, Variable] = {}
    for fit in fits:
        formula = fit.response.formula
        other = (
            growth.enlarged(formula, formula.variables)
            if is_forced
            else growth.grown(formula, fit.evidence)
        )
        if other:
            pairs = zip(formula.variables, other.variables, strict=True)
            larger |= {old: new for old, new in pairs if old != new}
    return [growth.renewed(fit.response.formula, larger) for fit in fits] if larger else None


def _reference(block: Block) -> Numbers:
    """With no means open, a regression spline is centred over its knots, a line on its span."""
    match block.parts:
        case [part] if isinstance(part.encoding, Numeric) and part.encoding.span:
            return np.asarray(part.at(np.array(part.encoding.span)).mean(axis=1))
        case [part] if isinstance(part.encoding, Spline) and not part.variable.kind.is_centred:
            return np.asarray(
                part.at(np.array(part.encoding.knots or [part.encoding.centre])).mean(axis=1)
            )
    return np.zeros(block.size)
