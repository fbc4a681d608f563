"""Cox's partial likelihood for one stratum, with Efron's handling of ties.

Rows come sorted by time. A tie of d events counts as d events in turn, and the k-th sees the risk
set less k/d of the tied rows. The formulas follow Therneau and Grambsch (2000), chapters 3 to 7.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from hushfit.actors.errors import Refusal
from hushfit.protocols.statistics.encodings import Encoding, Factor, Numeric
from hushfit.protocols.statistics.expressions import Apply, Constant, Expression
from hushfit.protocols.statistics.formula import Formula
from hushfit.protocols.statistics.likelihoods.base import Likelihood, Observed, Terms, refuse_if
from hushfit.protocols.statistics.table import Numbers

EVENT_CODES = (
    "a censoring and an event are 0 and 1, FALSE and TRUE, or 1 and 2. With other codes, name the "
    "event, as in Surv(time, status == 2)"
)


def with_plain_events(formula: Formula, pooled: Mapping[Expression, Encoding]) -> Formula:
    """With events of 0 and 1. As in R, codes of 1 and 2 are known by the pooled rows."""
    if formula.response_form != "Surv":
        return formula
    time, event = formula.response_parts
    match pooled[event]:
        case Numeric(span=(0 | 1, 0 | 1), two_valued=True) | Factor():
            return formula
        case Numeric(span=(1 | 2, 2), two_valued=True):
            is_event = Apply("==", (event, Constant(2.0, "2")), event.label)
            return replace(
                formula, response=Apply("Surv", (time, is_event), formula.response.label)
            )
    raise Refusal(f"{event.label} holds both 0 and 2, but {EVENT_CODES}.")


class Cox(Likelihood):
    """`y` says whether the event was seen, and `size` is the time."""

    title = "Cox"
    links = ("log",)
    ratios: ClassVar[Mapping[str, str]] = {"log": "hazard ratio"}
    response_forms = ("Surv",)
    counts = compares_rows = True

    def observe(self, label: str, parts: Sequence[Numbers], weights: Numbers) -> Observed:
        time, event = parts
        refuse_if(time < 0, time, "a survival time cannot be negative", label)
        refuse_if((event != 0) & (event != 1) & (event != 2), event, EVENT_CODES, label)
        return Observed(event, weights, time)

    def variance(self, mean: Numbers) -> Numbers:
        return mean

    def saturated(self, seen: Observed) -> float:
        return 0.0

    def terms(self, seen: Observed, eta: Numbers) -> Terms:
        sets = RiskSets(seen, eta)
        if not (sets.totals > 0).all():
            return Terms(math.inf, math.inf, np.zeros(len(eta)), np.zeros(len(eta)))
        fit = (seen.weights * seen.y) @ (eta - eta.max()) - sets.weights @ np.log(sets.totals)
        expected = sets.risks * sets.endured(sets.hazards)
        return Terms(-2 * float(fit), 0.0, seen.weights * seen.y - expected, expected)

    def information(self, seen: Observed, eta: Numbers, terms: Terms, basis: Numbers) -> Numbers:
        sets = RiskSets(seen, eta)
        means = sets.means(basis) * np.sqrt(sets.weights)
        return np.asarray(super().information(seen, eta, terms, basis) - means @ means.T)

    def scores(self, seen: Observed, eta: Numbers, terms: Terms, basis: Numbers) -> Numbers:
        sets = RiskSets(seen, eta)
        means = sets.means(basis)
        scores: Numbers = basis * terms.score + sets.risks * sets.endured(means * sets.hazards)
        scores[:, sets.events] -= seen.weights[sets.events] * sets.over_ties(means) / sets.tied
        return scores

    def raw_residuals(self, seen: Observed, eta: Numbers) -> tuple[Numbers, Numbers]:
        """Martingale residuals."""
        terms = self.terms(seen, eta)
        return terms.score / seen.weights, terms.weight / seen.weights

    def drift(self, seen: Observed, eta: Numbers, basis: Numbers) -> tuple[Numbers, Numbers]:
        """The gradient and the information of a model whose effects also drift in time.

        Time is measured by the share of the stratum that has had the event, less its mean.
        """
        sets = RiskSets(seen, eta)
        gone = 1 - np.exp(-np.cumsum(np.r_[0, 1 / (len(eta) - sets.starts - sets.turns)]))
        clock = gone[np.arange(len(sets.events)) - sets.turns]
        clock -= clock.sum() / max(len(clock), 1)
        means = sets.means(basis)

        def information(power: int) -> Numbers:
            expected = sets.risks * sets.endured(sets.hazards * clock**power)
            between = (means * sets.weights * clock**power) @ means.T
            return np.asarray((basis * expected) @ basis.T - between)

        schoenfeld = basis[:, sets.events] * seen.weights[sets.events] - means * sets.weights
        plain, mixed, timed = map(information, range(3))
        return schoenfeld @ clock, np.block([[plain, mixed], [mixed, timed]])


class RiskSets:
    """Sums over the rows at risk at each event, and over the events that each row lived through."""

    def __init__(self, seen: Observed, eta: Numbers) -> None:
        assert seen.size is not None
        self.events = np.flatnonzero(seen.y)
        fresh = np.r_[True, seen.size[1:] != seen.size[:-1]]
        moments = np.cumsum(fresh) - 1
        deaths = np.bincount(moments[self.events], minlength=moments[-1] + 1)
        self._passed = np.cumsum(deaths)[moments]  # events up to each row's time
        self.starts = np.flatnonzero(fresh)[moments[self.events]]
        self.tied = deaths[moments[self.events]]
        self._tie_ends = self._passed[self.events]
        self.turns = np.arange(len(self.events)) - (self._tie_ends - self.tied)
        self.risks = seen.weights * np.exp(eta - eta.max())
        self.totals = self._at_risk(self.risks)
        self.weights = self.over_ties(seen.weights[self.events]) / self.tied
        self.hazards = self.weights / self.totals

    def over_ties(self, by_event: Numbers) -> Numbers:
        running = _running(by_event)
        return running[..., self._tie_ends] - running[..., self._tie_ends - self.tied]

    def means(self, basis: Numbers) -> Numbers:
        return self._at_risk(basis * self.risks) / self.totals

    def endured(self, by_event: Numbers) -> Numbers:
        sums = _running(by_event)[..., self._passed]
        sums[..., self.events] -= self.over_ties(by_event * self.turns / self.tied)
        return sums

    def _at_risk(self, by_row: Numbers) -> Numbers:
        later = np.cumsum(by_row[..., ::-1], axis=-1)[..., ::-1][..., self.starts]
        return np.asarray(later - self.turns / self.tied * self.over_ties(by_row[..., self.events]))


def _running(values: Numbers) -> Numbers:
    return np.cumulative_sum(values, axis=-1, include_initial=True)
