"""Estimates as a paper reports them: with Wald intervals, and as ratios where the link allows."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from hushfit.protocols.statistics.contrasts import weights as contrast_weights
from hushfit.protocols.statistics.model import Coefficient, Model
from hushfit.protocols.statistics.table import Numbers
from hushfit.results.document import Json, Row, Table
from hushfit.results.numbers import digits_apart, fixed, interval, number, p_text

RATIO_FIELDS = "ratio", "ratio_low", "ratio_high"


class Estimate(NamedTuple):
    name: str
    term: str
    estimate: float
    std_error: float
    statistic: float
    p_value: float
    conf_low: float
    conf_high: float

    def ratio(self) -> tuple[float, float, float]:
        """The exponentials of the estimate and of its interval's ends."""
        with np.errstate(over="ignore"):
            ratio, low, high = np.exp([self.estimate, self.conf_low, self.conf_high]).tolist()
        return ratio, low, high


def with_intervals(
    model: Model, rows: Iterable[Coefficient], level: float = 0.95
) -> list[Estimate]:
    reach = model.critical_value(level)
    return [
        Estimate(*row, row.estimate - reach * row.std_error, row.estimate + reach * row.std_error)
        for row in rows
    ]


def coefficients(model: Model, level: float = 0.95) -> list[Estimate]:
    return with_intervals(model, model.coefficients(), level)


def contrasts(model: Model, level: float = 0.95) -> list[Estimate]:
    """Those that were declared, along which the covariance is sharp."""
    rows, design = [], model.design
    for text in model.contrasts:
        weights = contrast_weights(text, design)
        value = float(weights @ model.weights)
        terms = [block.label for block in design.blocks if weights[block.span].any()]
        error = float(np.linalg.norm(weights @ model.covariance_root))
        with np.errstate(divide="ignore", invalid="ignore"):
            statistic = float(np.divide(value, error))
        if model.likelihood.estimates_scale:
            tail = special.stdtr(model.residual_df, -abs(statistic))
        else:
            tail = special.ndtr(-abs(statistic))
        rows.append(Coefficient(text, ", ".join(terms), value, error, statistic, 2 * float(tail)))
    return with_intervals(model, rows, level)


def contrasts_as_json(model: Model) -> Json:
    found: Json = {}
    for row in contrasts(model):
        found[row.name] = {key: getattr(row, key) for key in Estimate._fields[2:]}
        if model.likelihood.ratio:
            found[row.name] |= dict(zip(RATIO_FIELDS, row.ratio(), strict=True))
    return found


def covariance(model: Model) -> Numbers:
    """In users' units."""
    rows = model.coefficients()
    root = model.design.to_user_units() @ np.array(model.covariance_root)
    terms = np.array([row.term for row in rows])
    has_error = np.isfinite([row.std_error for row in rows])
    known = (model.joint_covariance | (terms[:, None] == terms)) & np.outer(has_error, has_error)
    return np.where(known, root @ root.T, np.nan)


def ratios_as_json(model: Model, rows: Sequence[Estimate]) -> Json | None:
    if not (kind := model.likelihood.ratio):
        return None
    keys = "estimates", "conf_low", "conf_high"
    by_name = {key: {row.name: row.ratio()[i] for row in rows} for i, key in enumerate(keys)}
    return {"kind": kind, **by_name}


def table(title: str, model: Model, rows: Sequence[Estimate], note: str = "") -> Table:
    ratio, letter = model.likelihood.ratio, "t" if model.likelihood.estimates_scale else "z"
    header = ["Name", "Estimate", "Std. error", letter, "p-value"]
    header += [ratio.capitalize(), "Its 95% interval"] if ratio else ["95% interval"]
    return Table(title, header, [_row(row, bool(ratio)) for row in rows], note)


def _row(row: Estimate, as_ratio: bool) -> Row:
    digits = digits_apart(row.conf_low, row.conf_high)
    cells = [number(row.estimate, digits + 1), number(row.std_error)]
    cells += [fixed(row.statistic), p_text(row.p_value)]
    if not as_ratio:
        return Row(row.name, [*cells, interval(row.conf_low, row.conf_high, digits)])
    ratio, low, high = row.ratio()
    digits = digits_apart(low, high)
    return Row(row.name, [*cells, number(ratio, digits), interval(low, high, digits)])
