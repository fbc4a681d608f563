"""The public options that a fit has in either split."""

from dataclasses import KW_ONLY, dataclass

from hushfit.protocols.statistics.expressions import Expression
from hushfit.protocols.statistics.formula import Formula
from hushfit.protocols.statistics.likelihoods import likelihood_of
from hushfit.protocols.statistics.likelihoods.base import Likelihood
from hushfit.protocols.statistics.model import Errors
from hushfit.protocols.statistics.parser import parse, parse_expression


@dataclass(frozen=True)
class ModelSettings:
    models: tuple[str, ...]
    family: str = "gaussian"
    _: KW_ONLY
    link: str | None = None
    weights: str | None = None
    errors: Errors = "model"
    contrasts: tuple[str, ...] = ()
    order_by: str | None = None

    @property
    def formulas(self) -> list[Formula]:
        return [parse(text) for text in self.models]

    @property
    def likelihood(self) -> Likelihood:
        return likelihood_of(self.family, self.link)

    @property
    def weight(self) -> Expression | None:
        return parse_expression(self.weights) if self.weights else None

    def repeats_rows(self, formula: Formula, has_events: bool) -> bool:
        """Whether a row may stand for several, as in a folded table or a survey.

        A count's variance is fixed, so its weight need not be a precision. A share's is its trials.
        Folded rows are no sample of the family's distribution, so only weighted sums test them.
        """
        family = self.likelihood
        is_share = family.takes_classes and formula.response_form == "single" and not has_events
        return bool(self.weights) and family.counts and not (family.estimates_scale or is_share)

    def is_binary(self, formula: Formula) -> bool:
        """Each row is one trial."""
        is_single = formula.response_form == "single"
        return self.likelihood.takes_classes and is_single and not self.weights

    def has_only_trends(self, formula: Formula, has_events: bool) -> bool:
        """No other check holds for its residuals."""
        is_known = self.is_binary(formula) and self.likelihood.has_distribution
        return self.repeats_rows(formula, has_events) or (has_events and not is_known)

    def has_dispersion(self, formula: Formula, has_events: bool) -> bool:
        """Pearson's χ² says nothing about a response of 0 or 1, unless it is to set the scale."""
        family = self.likelihood
        if family.estimates_scale:
            return not family.is_least_squares
        return not (self.is_binary(formula) or has_events or family.compares_rows)

    def shows_dispersion(self, formula: Formula, has_events: bool, knows_mean_weight: bool) -> bool:
        """That of repeated rows rests on their mean weight, without the trials of `cbind()`."""
        can_unfold = knows_mean_weight and not self.likelihood.takes_classes
        return self.has_dispersion(formula, has_events) and (
            can_unfold or not self.repeats_rows(formula, has_events)
        )
