"""How a party encodes its own variables, and the disclosure rules that it can check alone."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushfit.actors import Tape
from hushfit.protocols.columns.holding import check_size
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows.knots import Axis, Knots, own_knots, wish_for
from hushfit.protocols.statistics.batches import row_count
from hushfit.protocols.statistics.encodings import (
    Encoding,
    Factor,
    Numeric,
    Spline,
    as_levels,
    sorted_levels,
)
from hushfit.protocols.statistics.expressions import Expression, Name, columns_of, evaluate
from hushfit.protocols.statistics.formula import Formula, Variable
from hushfit.protocols.statistics.solve import collinearity
from hushfit.protocols.statistics.table import Batch, Numbers, Text

UNDISCLOSED = Numeric(0.0, 0.0)
"""A straight line's coefficient is in the column's own units, and needs no centre or scale."""


class Encodings(NamedTuple):
    """By label. Both kinds span the same columns, and differ only for straight lines."""

    own: dict[str, Encoding]
    declared: dict[str, Encoding]


def flexibility(n: int) -> int:
    """The degrees of freedom of s(x) and df=auto. A fifth root balances bias and variance."""
    return round(1.5 * math.pow(n, 0.2))


def encode(formulas: Sequence[Formula], batch: Batch, rules: Rules, tape: Tape) -> Encodings:
    """For the variables whose columns are in `batch`. It raises a Refusal if a rule fails."""
    variables = {v.label: v for f in formulas for v in f.variables if _holds(batch, v.expression)}
    _check_level_rows(formulas, batch, rules)
    own: dict[str, Encoding] = {}
    splines: dict[Expression, list[Variable]] = defaultdict(list)
    for label, variable in variables.items():
        if _is_factor(variable, batch):
            text = as_levels(variable.expression, batch)
            own[label] = Factor(sorted_levels(text.levels[code] for code in np.unique(text.codes)))
            continue
        x = evaluate(variable.expression, batch)
        check_size(x, variable.expression.label)
        if variable.is_spline:
            splines[variable.expression].append(variable)
        else:
            own[label] = spread_of(x)
    for expression, each in splines.items():
        own |= _splines(evaluate(expression, batch), each, rules, tape)
    return Encodings(own, {k: UNDISCLOSED if isinstance(e, Numeric) else e for k, e in own.items()})


def _holds(batch: Batch, expression: Expression) -> bool:
    return columns_of(expression)[0] in batch


def _is_factor(variable: Variable, batch: Batch) -> bool:
    is_text = isinstance(variable.expression, Name) and isinstance(
        batch[variable.expression.label], Text
    )
    return variable.form == "C" or (is_text and variable.form == "plain")


def spread_of(x: Numbers) -> Numeric:
    return Numeric(float(x.mean()), float(x.std(ddof=1)) if np.ptp(x) else 0.0)


def _splines(
    x: Numbers, variables: list[Variable], rules: Rules, tape: Tape
) -> dict[str, Encoding]:
    """Knots fall where a row split would put them: its search, with all rows at one site."""
    spread, n = spread_of(x), len(x)
    if not spread.scale:
        raise collinearity(variables[0].label)
    wishes = tuple(wish_for(_with_set_df(variable, n), n, rules) for variable in variables)
    axis = Axis(variables[0].expression.label, spread, wishes)
    pairs = zip(variables, own_knots(x, axis, rules), strict=True)
    return {
        variable.label: _spline(knots, variable.is_natural, spread) for variable, knots in pairs
    }


def _with_set_df(variable: Variable, n: int) -> Variable:
    if variable.form != "s" and not variable.prunes_knots:
        return variable
    count = min(
        variable.automatic_knots, max(1, flexibility(n) - (1 if variable.is_natural else 3))
    )
    form = "ns" if variable.is_natural else variable.form
    return dataclasses.replace(variable, form=form, automatic_knots=count, prunes_knots=False)


def _spline(knots: Knots, natural: bool, spread: Numeric) -> Spline:
    """A basis needs a place and a width. Two knots give both; otherwise rough ones are declared."""
    if len(knots) > 1:
        centre, scale = (knots[0] + knots[-1]) / 2, (knots[-1] - knots[0]) / 2
    else:
        scale = 2.0 ** round(math.log2(spread.scale))
        centre = knots[0] if knots else round(spread.centre / scale) * scale
    return Spline(centre, scale, () if natural and len(knots) < 3 else knots, natural)


def level_codes(variable: Variable, batch: Batch) -> NDArray[np.intp] | None:
    """Each row's level, for a factor or a two-valued column."""
    if _is_factor(variable, batch):
        text = as_levels(variable.expression, batch)
        return np.unique(text.levels, return_inverse=True)[1][text.codes]
    x = evaluate(variable.expression, batch)
    return (x == x.max()).astype(np.intp) if np.isin(x, [x.min(), x.max()]).all() else None


def _check_level_rows(formulas: Sequence[Formula], batch: Batch, rules: Rules) -> None:
    """For factors, for anything with two values, and for the cells of their interactions."""

    groups: dict[str, Sequence[Variable]] = {}
    for formula in formulas:
        numeric = [v.expression for v in formula.variables if v.form != "C"] + [*formula.offsets]
        raw = [Name(name) for each in numeric for name in columns_of(each)]
        groups |= {x.label: [Variable(x.label, x)] for x in (formula.response, *raw)}
        groups |= {variable.label: [variable] for variable in formula.variables}
        groups |= {term.label: term.variables for term in formula.terms}
    for label, variables in groups.items():
        if not _holds(batch, variables[0].expression):
            continue
        cells = np.zeros(row_count(batch), np.intp)
        for each in (level_codes(variable, batch) for variable in variables):
            if each is None:
                break
            cells = np.unique(cells * (each.max() + 1) + each, return_inverse=True)[1]
        else:
            if np.bincount(cells).min() < rules.level_rows:
                raise rules.refusal("level_rows", label)
