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

    def repeats_rows(self, formula: Formula) -> bool:
        """Whether a row may stand for several, as in a folded table or a survey.

        A count's variance is fixed, so its weight need not be a precision. A share's is its trials.
        Folded rows are no sample of the family's distribution, so only weighted sums test them.
        """
        family = self.likelihood
        is_count = family.counts and not (family.estimates_scale or family.compares_rows)
        is_share = family.takes_classes and formula.response_form == "single"
        return bool(self.weights) and is_count and not is_share
