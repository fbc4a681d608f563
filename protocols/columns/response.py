"""Who holds the parts of a model's response, and what they are at this party."""

from dataclasses import dataclass

import numpy as np

from hushfit.protocols.columns.basis import check_size
from hushfit.protocols.columns.designs import Declaration
from hushfit.protocols.columns.site import Site
from hushfit.protocols.statistics.encodings import Factor
from hushfit.protocols.statistics.expressions import evaluate
from hushfit.protocols.statistics.formula import Formula
from hushfit.protocols.statistics.likelihoods.base import Likelihood, Observed
from hushfit.protocols.statistics.likelihoods.gamma import Gamma
from hushfit.protocols.statistics.table import Numbers


@dataclass(frozen=True)
class Response:
    formula: Formula
    likelihood: Likelihood
    classes: tuple[str, ...]
    has_events: bool
    is_binary: bool
    repeats_rows: bool
    has_only_trends: bool
    shows_dispersion: bool
    opens_pearson: bool
    """Pearson's χ² gives the dispersion. With weights, it also sizes robust errors and noise."""
    holder: int
    offset_holders: list[int]
    weigher: int | None
    """Who holds the rows' weights, or their numbers of trials, if they have any."""
    seen: Observed | None
    offset: Numbers | None
    weights: Numbers | None

    @classmethod
    def of(cls, site: Site, formula: Formula, declared: Declaration, is_hidden: bool) -> "Response":
        settings, batch = site.settings, site.batch
        holder, weight = settings.holder(formula.response), settings.weight
        weigher = (
            settings.holder(weight)
            if weight
            else holder
            if formula.response_form == "cbind"
            else None
        )
        weights = evaluate(weight, batch) if weight and site.holds(weight) else None
        classes, seen = declared.classes.get(formula.response.label, ()), None
        if site.index == holder:
            if classes:
                parts = [Factor(classes).codes(formula.response, batch).astype(np.float64)]
            else:
                parts = [evaluate(part, batch) for part in formula.response_parts]
            check_size(np.array(parts), formula.response.label)
            given = np.ones(len(site.table_rows)) if weights is None else weights
            seen = settings.likelihood.observe(formula.response.label, parts, given)
            weights = seen.weights if weigher == holder else None
        offsets = [evaluate(each, batch) for each in formula.offsets if site.holds(each)]
        offset = np.sum(offsets, axis=0) if offsets else None
        holders = sorted({settings.holder(each) for each in formula.offsets})
        has_events = formula.response.label in declared.events
        # The mean weight of the used rows would hint at which those are.
        shows_dispersion = settings.shows_dispersion(formula, has_events, knows_mean_weight=False)
        needs_size = settings.errors == "robust" or (is_hidden and site.rules.hides_use)
        return cls(
            formula=formula,
            likelihood=settings.likelihood,
            classes=classes,
            has_events=has_events,
            is_binary=settings.is_binary(formula),
            repeats_rows=settings.repeats_rows(formula, has_events),
            has_only_trends=settings.has_only_trends(formula, has_events),
            shows_dispersion=shows_dispersion,
            opens_pearson=shows_dispersion or (weigher is not None and needs_size),
            holder=holder,
            offset_holders=holders,
            weigher=weigher,
            seen=seen,
            offset=offset,
            weights=weights,
        )

    @property
    def responders(self) -> list[int]:
        return sorted({self.holder, *self.offset_holders})

    @property
    def less_offsets(self) -> Numbers | None:
        """This party's part of the response less the offsets."""
        if self.offset is None:
            return None if self.seen is None else self.seen.y
        return -self.offset if self.seen is None else self.seen.y - self.offset

    @property
    def importance(self) -> Numbers:
        """Each row's weight in the information, as far as this party can tell. The mean is 1."""
        weights = np.ones(1) if self.weights is None else self.weights
        if (
            self.offset is not None
            and self.likelihood.counts
            and self.likelihood.link.name == "log"
        ):
            weights = weights * np.exp(self.offset - self.offset.max())
        return np.asarray(weights / weights.mean())

    @property
    def forms(self) -> list[Numbers | None]:
        """The response and, since a Gamma deviance sums that too, its logarithm."""
        y = None if self.seen is None else self.seen.y
        if isinstance(self.likelihood, Gamma):
            return [y, None if y is None else np.log(y)]
        return [y]

    def continuous_parts(self) -> list[tuple[str, int, Numbers | None]]:
        """Those that one row could dominate: each with its label, its holder and any own values."""
        offsets = [("an offset", who, self.offset) for who in self.offset_holders]
        own = [(self.formula.response.label, self.holder, form) for form in self.forms]
        return own * (not self.is_binary) + offsets

    def saturated(self, rows: int) -> Numbers:
        """Each row's term in the log-likelihood that AIC needs beside the deviance."""
        if self.seen is None and self.weights is None:
            return np.zeros(rows)
        y, weights, size = self.seen or Observed(np.zeros(rows), np.ones(rows))
        y = y * (not self.likelihood.is_least_squares)
        given = [
            y,
            weights if self.weights is None else self.weights,
            *([] if size is None else [size]),
        ]
        kinds, places = np.unique(given, axis=1, return_inverse=True)
        terms = [self.likelihood.saturated(Observed(*each[:, None])) for each in kinds.T]
        return np.asarray(np.take(terms, places.ravel()), np.float64)
