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
from hushfit.protocols.statistics import needs
from hushfit.protocols.statistics.batches import row_count
from hushfit.protocols.statistics.encodings import (
    Encoding,
    Numeric,
    Spline,
    as_levels,
    factor_of,
)
from hushfit.protocols.statistics.expressions import (
    Expression,
    Name,
    columns_of,
    evaluate,
    kind_of,
    value,
)
from hushfit.protocols.statistics.formula import Formula, Variable
from hushfit.protocols.statistics.needs import Need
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
    answers: dict[Need, Encoding] = {}
    splines: dict[Expression, list[needs.Knots]] = defaultdict(list)
    for need in dict.fromkeys(need for each in variables.values() for need in each.needs()):
        if isinstance(need, needs.Knots):
            splines[need.expression].append(need)
        elif isinstance(x := value(need.expression, batch), Text):
            text = as_levels(need.expression, batch)
            names = (text.levels[code] for code in np.unique(text.codes))
            answers[need] = factor_of(need.expression, names, text.declared)
        else:
            check_size(x, need.expression.label)
            answers[need] = spread_of(x)
    for expression, each in splines.items():
        answers |= _splines(evaluate(expression, batch), each, rules, tape)
    own = {label: variable.encode(answers) for label, variable in variables.items()}
    return Encodings(own, {k: UNDISCLOSED if isinstance(e, Numeric) else e for k, e in own.items()})


def _holds(batch: Batch, expression: Expression) -> bool:
    return columns_of(expression)[0] in batch


def _is_factor(variable: Variable, batch: Batch) -> bool:
    return isinstance(value(variable.expression, batch), Text)


def _is_text(variable: Variable) -> bool:
    return kind_of(variable.expression) == "text"


def spread_of(x: Numbers) -> Numeric:
    return Numeric(float(x.mean()), float(x.std(ddof=1)) if np.ptp(x) else 0.0)


def _splines(
    x: Numbers, wanted: list[needs.Knots], rules: Rules, tape: Tape
) -> dict[Need, Encoding]:
    """Knots fall where a row split would put them: its search, with all rows at one site."""
    spread, n = spread_of(x), len(x)
    if not spread.scale:
        raise collinearity(wanted[0].label)
    wishes = tuple(wish_for(_with_set_df(need, n), n, rules) for need in wanted)
    axis = Axis(wanted[0].expression.label, spread, wishes)
    pairs = zip(wanted, own_knots(x, axis, rules), strict=True)
    return {need: _spline(knots, need.natural, spread) for need, knots in pairs}


def _with_set_df(need: needs.Knots, n: int) -> needs.Knots:
    if not need.penalised and not need.prunable:
        return need
    count = min(need.count, max(1, flexibility(n) - (1 if need.natural else 3)))
    return dataclasses.replace(need, count=count, penalised=False, prunable=False)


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
        numeric = [v.expression for v in formula.variables if not _is_text(v)] + [*formula.offsets]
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
