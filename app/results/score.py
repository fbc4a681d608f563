"""The result of a score, as numbers and in plain words."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

from hushfit import wording
from hushfit.actors.cost import Cost
from hushfit.protocols.scoring.repeats import edge_noise
from hushfit.protocols.scoring.terms import Risks
from hushfit.protocols.statistics.residual_graph import (
    LEVEL,
    REFERENCE_DEVIATION,
    REFERENCE_MEAN,
    Verdict,
    judge,
)
from hushfit.results import risks, run
from hushfit.results.document import (
    Document,
    Gallery,
    Json,
    Paragraph,
    Section,
    as_builtins,
)
from hushfit.results.figures import Figure, Gauge
from hushfit.results.numbers import p_phrase
from hushfit.results.releases import Disclosure

if TYPE_CHECKING:
    import polars as pl

HEADLINES: dict[Verdict, str] = {
    "consistent": "No sign of a missed pattern",
    "above": "The model probably misses a pattern",
    "below": "The residuals do not look like normal noise",
}
MEANINGS: dict[Verdict, str] = {
    "consistent": "The residuals look like independent noise. The score found no sign of a "
    "missing pattern in this order of the rows, which does not prove the model right.",
    "above": "Neighbouring residuals are more alike than noise would be. The model probably "
    "misses a pattern, such as a curve, a shift or a trend. Errors with light tails do this too.",
    "below": "There are fewer edges than noise would give, which is not a sign of a better "
    "model. Look for outliers, heavy tails or unequal variance. A perfect fit scores 0, "
    "and so do residuals that vanish beside a huge placeholder value.",
}
HOW_TO_READ = (
    "A residual is an observation minus its prediction. Two nearby rows share an edge if their "
    "residuals are large and have the same sign. The score, C(G), is the number of edges for "
    "each row.",
    "Lower is not better. Above the shaded range, look for a missing curve or trend. Below it, "
    "look for outliers or unequal variance.",
)


@dataclass(frozen=True, repr=False)
class Scored(run.RunResult):
    n: int
    edges: int
    dropped: int
    order: str  # in words
    disclosures: dict[str, Disclosure]
    cost: Cost
    viewer: str | None = None
    """The party whose result this is, or None in a simulation."""
    match_rate: float | None = None
    """With IDs, the share of the smaller table's rows that the other has too."""
    risks: Risks | None = None
    persons: float = 0.0
    """Each party's noise, as a multiple of what one person can change. A first score has none."""
    cap: float | None = None
    """The most standard deviations that a residual counts as, whether or not any reached it."""

    def __getattr__(self, name: str) -> Any:
        """A validation's figures, such as `auc`, under their names in the JSON."""
        if name != "risks" and self.risks and name in (figures := risks.as_json(self.risks)):
            return figures[name]
        raise AttributeError(f"this score has no {name!r}")

    def idle_rules(self) -> tuple[str, ...]:
        return (
            "sites",
            "interval_rows",
            "coefficient_share",
            "most_models",
            "end_questions",
            "explained",
            "equations",
        )

    @property
    def connectedness(self) -> float:
        """C(G), the number of edges for each row."""
        return self.edges / self.n

    @property
    def p_value(self) -> float:
        return judge(self.edges, self.n, edge_noise(self.n, self.persons))[0]

    @property
    def verdict(self) -> Verdict:
        return judge(self.edges, self.n, edge_noise(self.n, self.persons))[1]

    @property
    def meaning(self) -> str:
        return MEANINGS[self.verdict]

    def frame(self) -> "pl.DataFrame":
        """One row, so that the scores of several models can be stacked."""
        import polars as pl

        lists = "rules", "warnings", "calibration_groups"
        return pl.DataFrame([self.to_dict()]).drop(lists, strict=False).unnest("cost")

    def to_dict(self) -> Json:
        """What `--json` prints."""
        keys = "n", "dropped", "edges", "connectedness", "p_value", "verdict", "match_rate", "cap"
        figures = {key: getattr(self, key) for key in (*keys, "cost")}
        validation = risks.as_json(self.risks) if self.risks else {}
        return as_builtins(figures | validation | self.run_as_json())

    def as_json(self) -> list[Json]:
        return [self.to_dict()]

    def document(self) -> Document:
        parties = list(self.disclosures)
        noise = edge_noise(self.n, self.persons)
        gallery = Gallery(lambda: [score_figure(self.edges, self.n, noise=noise)], HOW_TO_READ)
        learned = [f"Both learned only {wording.listing(self.disclosures[parties[0]].learns)}."]
        unseen = "Neither saw a residual, the residuals' spread, or the other's values or order."
        return Document(
            "Validation of risks" if self.risks else "Residual score",
            f"{parties[0]}'s predictions against {parties[1]}'s observations",
            run.counts(self.n, self.dropped, parties, self.match_rate),
            [
                *(risks.sections(self.risks, self.n, self.persons) if self.risks else []),
                self._verdict(),
                *self.warning_sections(),
                Section("score", "", [gallery]),
                *self.closing([*learned, unseen], parties, self.viewer, self.cost),
            ],
            run.copy_label(self.viewer, self.cost),
        )

    def _verdict(self) -> Section:
        dropped = f" ({self.dropped:,} dropped as incomplete)" if self.dropped else ""
        figures = (
            f"The score, C(G), is {self.connectedness:.3f}, where independent normal errors give "
            f"{REFERENCE_MEAN:.3f} ({p_phrase(self.p_value)}). It counts {self.edges:,} edges "
            f"among {self.n:,} rows{dropped}, {self.order}."
        )
        if self.risks:
            figures += " These are randomised quantile residuals, normal if the risks are right."
        if self.cap:
            figures += (
                f" A residual counts as at most {self.cap:.0f} standard deviations, so that an "
                "outlier cannot show whether its row was used."
            )
        if self.match_rate is not None:
            figures += f" Of the smaller table's IDs, {self.match_rate:.1%} matched."
        return Section(
            "verdict",
            f"{HEADLINES[self.verdict]} ({self.verdict})",
            [Paragraph(self.meaning), Paragraph(figures)],
            label="Verdict",
            tone="good" if self.verdict == "consistent" else "warn",
        )


def score_figure(
    edges: int, n: int, shuffled_edges: int | None = None, noise: float = 0.0
) -> Figure:
    deviation = REFERENCE_DEVIATION / math.sqrt(n) * math.hypot(1, noise)
    reach = NormalDist().inv_cdf(1 - LEVEL / 2) * deviation
    gauge = Gauge(
        REFERENCE_MEAN,
        deviation,
        (max(REFERENCE_MEAN - reach, 0), REFERENCE_MEAN + reach),
        ("this model", edges / n),
        None if shuffled_edges is None else ("rows shuffled", shuffled_edges / n),
    )
    caption = f"Independent normal errors score in the shaded range {1 - LEVEL:.0%} of the time."
    return Figure("Residual score", caption, gauge, "C(G), edges for each row")
