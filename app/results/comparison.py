"""Several models side by side."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from hushfit.protocols.statistics.model import Model
from hushfit.results.document import Row, Table
from hushfit.results.numbers import fixed
from hushfit.results.ranking import comparable, criterion, criterion_name, places
from hushfit.results.verdicts import finding


class Comparison(NamedTuple):
    rank: int
    model: str
    edf: float
    deviance: float
    rms: float
    deviance_explained: float
    aic: float
    connectedness: float | None
    structure: int | None
    jarque_bera: float | None
    breusch_pagan: float | None
    breusch_godfrey: float | None
    durbin_watson: float | None
    finding: str


def compare(models: Sequence[Model]) -> list[Comparison]:
    return [_compared(models[position], rank) for position, rank in places(models)]


def _compared(model: Model, rank: int) -> Comparison:
    checks = model.diagnostics
    return Comparison(
        rank,
        model.formula,
        model.edf,
        model.deviance,
        math.sqrt(model.deviance / model.n),
        model.deviance_explained,
        model.aic,
        checks.connectedness,
        checks.structure,
        checks.jarque_bera,
        checks.breusch_pagan,
        checks.breusch_godfrey,
        checks.durbin_watson,
        finding(model),
    )


def ranking_table(models: Sequence[Model]) -> Table:
    name, is_partial = criterion_name(models[0]), models[0].likelihood.compares_rows
    rows = [
        Row(
            each.model,
            [
                str(each.rank),
                fixed(criterion(models[place.position], models), 1),
                fixed(each.edf, 1),
                "" if is_partial else f"{each.deviance_explained:.1%}",
                fixed(each.connectedness, 3),
                fixed(each.structure, 0),
            ],
            each.finding,
        )
        for each, place in zip(compare(models), places(models), strict=True)
    ]
    note = f"Best first, by {name}."
    if not all(comparable(models[0], model) for model in models):
        note += " Each model is ranked only among those of the same response."
    orders = {model.diagnostics.order_by for model in models if model.diagnostics.edges is not None}
    if len(orders) > 1:
        note += " The residual scores are in different orders of the rows, so do not compare them."
    header = ["Model", "Rank", name, "edf", "Explained", "C(G)", "N − N′"]
    return Table("", header, rows, note)
