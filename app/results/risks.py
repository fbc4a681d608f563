"""The validation of predicted risks, as numbers and in plain words."""

import math

import numpy as np

from hushfit.protocols.scoring.terms import Risks, brier_point
from hushfit.protocols.statistics.residual_graph import LEVEL
from hushfit.results.document import Gallery, Json, Paragraph, Row, Section, Table
from hushfit.results.figures import Band, Figure, Points
from hushfit.results.numbers import fixed, number, p_phrase

NO_SLOPE = (
    "No calibration slope could be estimated, since the risks of the rows used hardly vary, or "
    "its fit did not settle."
)
HOW_TO_READ = (
    "The rows are cut into equal groups by risk. If the risks are right, about 95% of the points "
    "lie in the shaded band. Each group's count carries noise of a person or two."
)


def p_value(risks: Risks) -> float | None:
    """Of a slope of 1 and an intercept of 0, both at once."""
    return None if risks.calibration is None else math.exp(-risks.calibration.chi_squared / 2)


def as_json(risks: Risks) -> Json:
    line = risks.calibration
    groups = zip(risks.group_risks, risks.group_rates, strict=True)
    return {
        "events": risks.events,
        "auc": risks.auc,
        "brier": risks.brier,
        "observed_over_expected": risks.events / risks.expected,
        "calibration_slope": line and line.slope,
        "calibration_intercept": line and line.intercept,
        "calibration_p_value": p_value(risks),
        "calibration_groups": [{"risk": risk, "rate": rate} for risk, rate in groups],
    }


def sections(risks: Risks, n: int, persons: float) -> list[Section]:
    figures, p = as_json(risks), p_value(risks)
    rows = [
        Row("AUC", [fixed(risks.auc, 3)], "0.5 is chance, and 1 is perfect"),
        Row("Brier score", [number(risks.brier, 3)], _beside_brier(risks.events / n, n)),
        Row("Observed / expected", [fixed(figures["observed_over_expected"], 3)], "should be 1"),
        Row("Calibration slope", [fixed(figures["calibration_slope"], 3)], "should be 1"),
        Row("Calibration intercept", [fixed(figures["calibration_intercept"], 3)], "should be 0"),
    ]
    table = Table("", ["Figure", "Value"], [r for r in rows if r.cells[0]])
    plot = Gallery(lambda: [calibration_figure(risks, n, persons)], [HOW_TO_READ])
    counts = f"There were {risks.events:,} events, and the risks expect {number(risks.expected)}."
    if p is None or risks.calibration is None:
        title, words = "The calibration could not be tested", NO_SLOPE
    elif p >= LEVEL:
        title = "No clear sign that the risks are miscalibrated"
        words = (
            f"A slope of 1 and an intercept of 0 are not ruled out at the {LEVEL:.0%} level "
            f"({p_phrase(p)})."
        )
    else:
        title = "The risks are miscalibrated"
        words = (
            f"A slope of 1 and an intercept of 0 do not fit the outcomes ({p_phrase(p)}). A slope "
            "under 1 means that the risks are too extreme, and one over 1 that they are too timid. "
            "With more events than expected they are too low, and with fewer too high."
        )
    blocks = [Paragraph(f"{words} {counts}")]
    return [
        Section("verdict", title, blocks, "Calibration", "good" if (p or 0) >= LEVEL else "warn"),
        Section("risks", "Validation", [table, plot]),
    ]


def _beside_brier(rate: float, n: int) -> str:
    doubt, of_the_mean = number(2.0 ** -(brier_point(n) + 1), 1), number(rate * (1 - rate), 3)
    return f"±{doubt}. Lower is better, and one risk for all gives {of_the_mean}"


def calibration_figure(risks: Risks, n: int, persons: float) -> Figure:
    # Rounding can put the means of tied risks out of order.
    x, size = np.maximum.accumulate(risks.group_risks), n / len(risks.group_risks)
    reach = 1.96 * np.sqrt(x * (1 - x) * size + 2 * (1 + persons**2)) / size
    band = Band(x, (x - reach).clip(0, 1), (x + reach).clip(0, 1))
    return Figure(
        "Calibration",
        "The share of each group that had the event, against its mean risk.",
        Points(x, np.array(risks.group_rates), band),
        "Mean predicted risk",
        "Observed rate",
    )
