"""One model's tables."""

import math

from hushfit.protocols.statistics.design import INTERCEPT
from hushfit.protocols.statistics.model import Model
from hushfit.protocols.statistics.residual_graph import LEVEL
from hushfit.results import estimates, verdicts
from hushfit.results.document import Facts, Row, Table
from hushfit.results.numbers import fixed, number, p_text

ERRORS = {
    "model": "",
    "robust": "The standard errors are robust (HC0).",
    "cluster": "The standard errors are clustered (HC0).",
}


def facts(model: Model) -> Facts:
    if model.likelihood.is_least_squares:
        freedom = (model.n - model.design.parsed.intercept) / model.residual_df
        fit = {
            "R²": fixed(model.r_squared, 4),
            "Adjusted R²": fixed(1 - (1 - model.deviance_explained) * freedom, 4),
            "Residual SE": number(math.sqrt(model.scale)),
        }
    elif model.likelihood.compares_rows:
        fit = {"Partial log-likelihood": fixed(-model.deviance / 2)}
    else:
        fit = {
            "Deviance explained": f"{model.deviance_explained:.1%}",
            "Deviance": fixed(model.deviance),
            "Null deviance": fixed(model.null_deviance),
        }
    found = fit | {"θ": number(model.theta), "AIC": fixed(model.aic), "edf": fixed(model.edf)}
    return Facts({name: value for name, value in found.items() if value})


def tables(model: Model) -> list[Table]:
    contrasts = estimates.table("Contrasts", model, estimates.contrasts(model))
    every = [_coefficients(model), contrasts, _terms(model), _checks(model), *_bins(model)]
    return [table for table in every if table.rows]


def _curved_terms(model: Model) -> set[str]:
    """One coefficient of a spline means little, unless it belongs to a truncated power."""
    return {term.label for term in model.design.parsed.terms if term.is_read_whole}


def _coefficients(model: Model) -> Table:
    curved = _curved_terms(model)
    rows = [row for row in estimates.coefficients(model) if row.term not in curved]
    has_baseline = model.likelihood.ratio and any(row.name == INTERCEPT for row in rows)
    notes = [ERRORS[model.errors]]
    if has_baseline:
        notes.append("The intercept's exponential is the baseline, and no ratio.")
    return estimates.table("Coefficients", model, rows, " ".join(notes).strip())


def _terms(model: Model) -> Table:
    curved = _curved_terms(model)
    rows = [
        Row(t.term, [fixed(t.edf), f"{t.df:g}", fixed(t.statistic), p_text(t.p_value)])
        for t in model.tests
        if t.term in curved or t.df > 1
    ]
    header = [
        "Term",
        "edf",
        "Ref. df",
        "F" if model.likelihood.estimates_scale else "χ²",
        "p-value",
    ]
    knots = (
        f"Knots of {column}: {', '.join(f'{knot:.12g}' for knot in knots)}."
        for column, knots in model.knots.items()
        if knots
    )
    return Table("Tests of whole terms", header, rows, " ".join(knots))


def _checks(model: Model) -> Table:
    checks, failed = verdicts.checks(model), verdicts.failed(model)
    rows = [
        Row(c.name, [number(c.value), p_text(c.p_value)], c.question, c in failed) for c in checks
    ]
    notes = []
    if model.diagnostics.edges is not None:
        column = model.diagnostics.order_by
        order = "in their own order" if column in (None, "rows") else f"sorted by {column}"
        notes.append(f"The rows were {order}.")
    if looks := sum(check.p_value is not None for check in checks):
        allowing = f", allowing for {looks} looks" if looks > 1 else ""
        notes.append(f"A check is marked if it fails at {LEVEL:.0%}{allowing}.")
    return Table("Residual checks", ["Check", "Value", "p-value"], rows, " ".join(notes))


def _bins(model: Model) -> list[Table]:
    if not (binned := model.diagnostics.binned_residuals):
        return []
    rows = [
        Row(number(b.position, 6), [f"{b.rows:,}", number(b.mean_residual), number(b.std_error)])
        for b in binned.bins
    ]
    header = [binned.column, "Rows", "Mean residual", "Std. error"]
    return [Table("Binned residuals", header, rows, minor=True)]
