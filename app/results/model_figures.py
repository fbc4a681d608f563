"""One model's figures: its effects, its binned residuals and its residual score."""

import numpy as np

from hushfit.protocols.statistics.diagnostics import BinnedResiduals
from hushfit.protocols.statistics.model import Model
from hushfit.results import verdicts
from hushfit.results.document import Gallery
from hushfit.results.effects import Effect, effects, undrawn
from hushfit.results.figures import Band, Figure, Intervals, Lines, Points
from hushfit.results.score import score_figure


def gallery(model: Model) -> Gallery:
    left_out = undrawn(model)
    notes = [f"In the tables but not drawn: {', '.join(left_out)}."] if left_out else []
    return Gallery(lambda: _figures(model), notes)


def _figures(model: Model) -> list[Figure]:
    figures = [_effect(effect, _effect_label(model)) for effect in effects(model)]
    checks = model.diagnostics
    if checks.binned_residuals:
        figures.append(_bins(checks.binned_residuals, model.critical_value(0.95)))
    # Of the other columns, only those along which the model fails are worth a picture.
    failed = {check.name for check in verdicts.failed(model)}
    for binned in checks.other_bins:
        if verdicts.bins_check(binned).name in failed:
            figures.append(_bins(binned, model.critical_value(0.95)))
    if checks.edges is not None and checks.verdict:
        figures.append(score_figure(checks.edges, checks.n, checks.shuffled_edges))
    return figures


def _effect_label(model: Model) -> str:
    likelihood = model.likelihood
    outcome = "hazard" if likelihood.compares_rows else model.design.parsed.response.label
    return f"effect on {likelihood.link.words.format(outcome)}"


def _effect(effect: Effect, scale: str) -> Figure:
    first = next(iter(effect.series.values()))
    series = {name: Band(c.effect, c.lower, c.upper) for name, c in effect.series.items()}
    if first.levels:
        caption = " ".join(["Each level with its 95% interval.", *effect.notes])
        return Figure(effect.term, caption, Intervals(first.levels, series, effect.by), scale)
    shape = "With 95% bands." if effect.by else "With its 95% band."
    caption = " ".join([shape, *["Ticks mark the knots."] * bool(first.knots), *effect.notes])
    lines = Lines(first.x, series, effect.by, first.knots)
    return Figure(effect.term, caption, lines, first.axis, scale)


def _bins(binned: BinnedResiduals, reach: float) -> Figure:
    x, mean, error = np.array([(b.position, b.mean_residual, b.std_error) for b in binned.bins]).T
    points = Points(x, mean, Band(0 * x, -reach * error, reach * error))
    caption = "If the model is right, about 19 means in 20 fall in the grey band."
    return Figure(f"Residuals by {binned.column}", caption, points, binned.column, "mean residual")
