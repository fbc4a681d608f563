"""What a fit returns, in either split."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import msgspec

from hushfit.actors.cost import Cost
from hushfit.fitting.settings import Split
from hushfit.protocols.statistics.curves import Curve, curves
from hushfit.protocols.statistics.diagnostics import Bin, Diagnostics
from hushfit.protocols.statistics.model import Interval, Model, Predictions, TermTest
from hushfit.protocols.statistics.table import Numbers
from hushfit.results import estimates, fit_document, run, verdicts
from hushfit.results.comparison import Comparison, compare
from hushfit.results.document import Document, Json, as_builtins
from hushfit.results.estimates import Estimate
from hushfit.results.nesting import NestedTest, nested_tests
from hushfit.results.predictions import predict, predictions_as_json
from hushfit.results.ranking import places
from hushfit.tables import Source, open_table

if TYPE_CHECKING:
    import polars as pl

JSON_ATTRIBUTES = """n dropped match_rate response_class coefficients std_errors conf_low conf_high
knots edf deviance r_squared aic theta diagnostics cost"""


@dataclass(frozen=True, repr=False)
class Fitted(run.RunResult):
    """The models of one run. Where one is meant, it is the best; `result[i]` picks another."""

    models: tuple[Model, ...]
    split: Split
    parties: tuple[str, ...]
    disclosures: tuple[str, ...] = ()
    """Who learned what, in sentences."""
    cost: Cost | None = None
    viewer: str | None = None
    """The party whose result this is, or None if it was simulated or loaded."""
    options: dict[str, str] = field(default_factory=dict)
    """The subset, the weights and the clusters, as they were given."""

    def __len__(self) -> int:
        return len(self.models)

    def __getitem__(self, index: int) -> Self:
        return replace(self, models=(self.models[index],))

    @property
    def model(self) -> Model:
        return self.models[places(self.models)[0].position]

    @property
    def n(self) -> int:
        return self.model.n

    @property
    def dropped(self) -> int:
        return self.model.dropped

    @property
    def match_rate(self) -> float | None:
        return self.model.match_rate

    @property
    def coefficients(self) -> dict[str, float]:
        return {row.name: row.estimate for row in self.model.coefficients()}

    @property
    def std_errors(self) -> dict[str, float]:
        return {row.name: row.std_error for row in self.model.coefficients()}

    @property
    def conf_low(self) -> dict[str, float]:
        """The lower end of each coefficient's 95% Wald interval."""
        return {row.name: row.conf_low for row in estimates.coefficients(self.model)}

    @property
    def conf_high(self) -> dict[str, float]:
        return {row.name: row.conf_high for row in estimates.coefficients(self.model)}

    @property
    def response_class(self) -> str | None:
        """The level of a text response whose probability is modelled."""
        return self.model.response_levels[1] if self.model.response_levels else None

    @property
    def theta(self) -> float | None:
        """A negative binomial fit's shape."""
        return self.model.theta

    def idle_rules(self) -> tuple[str, ...]:
        of_columns = "hide_matches", "explained", "equations"
        return "observed_spread", *(
            of_columns if self.split == "rows" else ["sites", "most_models"]
        )

    @property
    def noise(self) -> float:
        return max(self.run_noise, *(model.noise for model in self.models))

    @property
    def warnings(self) -> list[str]:
        own = {model.formula: verdicts.warnings(model) for model in self.models}
        return [*super().warnings, *run.merged(own)]

    @property
    def knots(self) -> dict[str, list[float]]:
        return self.model.knots

    @property
    def edf(self) -> float:
        return self.model.edf

    @property
    def deviance(self) -> float:
        return self.model.deviance

    @property
    def r_squared(self) -> float | None:
        return self.model.r_squared

    @property
    def aic(self) -> float:
        return self.model.aic

    @property
    def diagnostics(self) -> Diagnostics:
        return self.model.diagnostics

    def curves(self, level: float = 0.95) -> list[Curve]:
        """Each main effect with its band."""
        return curves(self.model, level)

    def predict(
        self,
        table: Source,
        *,
        level: float = 0.95,
        interval: Interval = "confidence",
        encoding: str | None = None,
        missing: Sequence[str] = (),
    ) -> Predictions:
        """One prediction for each row of a file, a frame or named arrays."""
        data = open_table(table, encoding=encoding, missing=missing)
        return predict(self.model, data, level, interval)

    def covariance(self) -> Numbers:
        """In the order and units of `coefficients`. NaN marks what a column split did not open."""
        return estimates.covariance(self.model)

    def coefficient_table(self, level: float = 0.95) -> "pl.DataFrame":
        """With Wald intervals, and with odds, rate or hazard ratios if the link gives them."""
        return self._estimate_frame(estimates.coefficients(self.model, level))

    def contrast_table(self, level: float = 0.95) -> "pl.DataFrame":
        """The contrasts that were asked for, in the same form."""
        return self._estimate_frame(estimates.contrasts(self.model, level))

    def _estimate_frame(self, rows: list[Estimate]) -> "pl.DataFrame":
        if not self.model.likelihood.ratio:
            return _frame(rows, Estimate._fields)
        names = (*Estimate._fields, *estimates.RATIO_FIELDS)
        return _frame(((*row, *row.ratio()) for row in rows), names)

    def nested_tests(self) -> "pl.DataFrame":
        """A likelihood-ratio or F test of each model against those that it contains."""
        return _frame(nested_tests(self.models), NestedTest._fields)

    def term_table(self) -> "pl.DataFrame":
        """A test and the degrees of freedom of each term."""
        return _frame(map(msgspec.structs.astuple, self.model.tests), TermTest.__struct_fields__)

    def binned_residuals(self) -> "pl.DataFrame":
        binned = self.diagnostics.binned_residuals
        bins = binned.bins if binned else ()
        return _frame(map(msgspec.structs.astuple, bins), Bin.__struct_fields__)

    def comparison(self) -> "pl.DataFrame":
        """One row for each model, best first."""
        return _frame(compare(self.models), Comparison._fields)

    def document(self) -> Document:
        over = f"{self.split} split over {run.parties_in_brief(self.parties)}"
        options = "".join(f"; {name}: {text}" for name, text in self.options.items())
        verdict, *models = fit_document.sections(self.models, self.split, self.viewer)
        return Document(
            fit_document.title(self.models),
            f"{fit_document.family_in_words(self.model)}; {over}{options}",
            run.counts(self.n, self.dropped, self.parties, self.match_rate),
            [
                verdict,
                *self.warning_sections(),
                *models,
                *self.closing(self.disclosures, self.parties, self.viewer, self.cost),
            ],
            run.copy_label(self.viewer, self.cost),
        )

    def as_json(self, new_rows: Source | None = None, encoding: str | None = None) -> list[Json]:
        """What `--json` prints: one object for each model, in the order given."""
        tests, lines = nested_tests(self.models), []
        for position, rank in sorted(places(self.models)):
            one = self[position]
            own = [test._asdict() for test in tests if test.larger == one.model.formula]
            line = one._figures() | {"rank": rank, "nested_tests": own} | one.run_as_json()
            if new_rows is not None:
                line |= predictions_as_json(one.predict(new_rows, encoding=encoding), one.warnings)
            lines.append(as_builtins(line))
        return lines

    def _figures(self) -> Json:
        model, rows = self.model, estimates.coefficients(self.model)
        found = {
            "model": model.formula,
            "family": model.family,
            "link": model.likelihood.link.name,
            **{key: getattr(self, key) for key in JSON_ATTRIBUTES.split()},
            "errors": model.errors,
            **self.options,
            "p_values": {row.name: row.p_value for row in rows},
            "ratios": estimates.ratios_as_json(model, rows),
            "contrasts": estimates.contrasts_as_json(model),
            "null_deviance": model.null_deviance,
            "terms": model.tests,
        }
        return {key: value for key, value in found.items() if value is not None}


def _frame(rows: Any, names: tuple[str, ...]) -> "pl.DataFrame":
    import polars as pl

    return pl.DataFrame([tuple(row) for row in rows], list(names), orient="row")
