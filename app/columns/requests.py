"""What a column split can be asked for. Each expression is computed by one party, in the clear."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from hushfit.actors.errors import BadInput, Refusal
from hushfit.fitting.settings import FitSettings
from hushfit.protocols.columns.links import LINKS, shared_link
from hushfit.protocols.columns.site import ColumnSettings
from hushfit.protocols.statistics.batches import is_complete, row_count, take
from hushfit.protocols.statistics.expressions import (
    PARTY,
    Expression,
    columns_of,
    evaluate,
    holds,
    split,
    value,
)
from hushfit.protocols.statistics.functions import is_missing
from hushfit.protocols.statistics.likelihoods import likelihood_of
from hushfit.protocols.statistics.likelihoods.base import Likelihood
from hushfit.protocols.statistics.likelihoods.gamma import Gamma
from hushfit.protocols.statistics.parser import parse_expression
from hushfit.protocols.statistics.table import Batch
from hushfit.tables.source import quoted

NO_CLUSTERS = (
    "has no clustered errors: they would sum both parties' columns over sets of rows that one "
    'party picks. Add s(g, bs="re") for a random intercept, or use --errors robust'
)


def check_request(settings: FitSettings) -> None:
    likelihood = likelihood_of(settings.family, settings.link)
    if not (likelihood.is_least_squares or shared_link(likelihood)):
        raise BadInput(_unfitted(settings.family, likelihood))
    is_smooth = any(term.is_penalised for formula in settings.formulas for term in formula.terms)
    rows = settings.for_rows()
    used = [name for x in (*rows.expressions, rows.condition) if x for name in columns_of(x)]
    for asked, message in [
        (settings.cluster, NO_CLUSTERS),
        (is_smooth and settings.smoothing != "reml", "chooses smoothness by REML only"),
        (
            isinstance(likelihood, Gamma) and not all(f.intercept for f in settings.formulas),
            "needs an intercept in a Gamma fit, to take the response's unit",
        ),
        (any(f.has_dot for f in settings.formulas), "needs the columns listed in place of the dot"),
        (PARTY in used, f"has no {PARTY}, since every row is at both parties"),
    ]:
        if asked:
            raise BadInput(f"a column split {message}")


def _unfitted(family: str, likelihood: Likelihood) -> str:
    links = ["identity"] if family == "gaussian" else list(LINKS.get(type(likelihood), ()))
    if links:
        return (
            f"a column split has no {likelihood.link.name} link for {family}. It cannot see a "
            "row's mean, so it keeps to links that it can follow over their whole range. "
            f"Use --link {' or '.join(links)}"
        )
    if likelihood.theta is not None:
        return (
            f"a column split cannot fit {family}, whose shape would have to be opened at every "
            "step. Use --family quasipoisson, or poisson with --errors robust"
        )
    return f"only a row split can fit {family}"


def check_holders(settings: ColumnSettings, offers: Sequence[Collection[str]]) -> None:
    weight = [settings.weight] if settings.weight else []
    for formula in settings.formulas:
        parts = {x.label: columns_of(x) for x in (formula.response, *formula.offsets, *weight)}
        for label, columns in (parts | {t.label: t.columns for t in formula.terms}).items():
            if len({settings.holders[column] for column in columns}) != 1:
                raise Refusal(
                    f"{label} must use the columns of just one party. In a column split, an "
                    "interaction or an expression cannot span both"
                )
        apart = weight and settings.holder(weight[0]) != settings.holder(formula.response)
        if apart and not settings.likelihood.is_least_squares:
            raise Refusal(
                f"in a {settings.family} fit, the response's holder must hold the weights"
            )
    for condition in settings.conditions:
        if not any(_is_within(condition, columns) for columns in offers):
            raise Refusal(
                f"the subset's condition {condition.label} must use the columns of just one party. "
                "Join the parties' own conditions with &"
            )


def usable_rows(batch: Batch, settings: FitSettings) -> NDArray[np.bool_]:
    """Those that meet this party's part of the subset, lack no value, and have some weight."""
    usable = np.ones(row_count(batch), np.bool_)
    for condition in split(settings.for_rows().condition, "&"):
        if _is_within(condition, batch):
            usable &= holds(condition, batch)
    if not usable.any():
        raise BadInput(f"no row is in the subset {settings.subset}")
    weight = [parse_expression(settings.weights)] if settings.weights else []
    every = [*(x for formula in settings.formulas for x in formula.expressions), *weight]
    own = [x for x in every if _is_within(x, batch)]
    if read := {name: batch[name] for x in own for name in columns_of(x)}:
        usable[usable] = is_complete(take(read, usable), own)
    for name, column in batch.items():
        if is_missing(column).all():
            raise BadInput(f"the column {quoted(name)} is empty")
    trials = [f.response_parts for f in settings.formulas if f.response_form == "cbind"]
    for parts in [weight, *trials]:
        if parts and all(_is_within(x, batch) for x in parts):
            values = np.array([evaluate(x, take(batch, usable)) for x in parts])
            if parts is weight and (values < 0).any():
                raise BadInput(
                    f"a weight cannot be negative; {parts[0].label} holds {values.min():g}"
                )
            usable[usable] = values.any(axis=0)
    return usable


def check_values(batch: Batch, settings: FitSettings) -> None:
    """Of the usable rows. A slip that is found now costs no entry in the ledgers."""
    weight = parse_expression(settings.weights) if settings.weights else None
    weights = np.ones(row_count(batch))
    if weight and _is_within(weight, batch):
        weights = evaluate(weight, batch)
    for formula in settings.formulas:
        values = {x: value(x, batch) for x in formula.expressions if _is_within(x, batch)}
        parts = [values.get(part) for part in formula.response_parts]
        if len(numbers := [x for x in parts if isinstance(x, np.ndarray)]) == len(parts):
            likelihood_of(settings.family).observe(formula.response.label, numbers, weights)


def _is_within(x: Expression, columns: Collection[str]) -> bool:
    return bool(names := columns_of(x)) and all(name in columns for name in names)
