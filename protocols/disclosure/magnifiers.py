"""How far a term magnifies one of its columns for each row, as a far cost does in `w * cost`.

A standard error rests on the term's squares. If one row makes them up, it gives that person's `w`
to whoever knows the cost. The row's own `w` plays no part here, or the verdict would tell it.
"""

import numpy as np

from hushfit.protocols.disclosure.ends import questions_in
from hushfit.protocols.disclosure.influence import outcome
from hushfit.protocols.statistics.expressions import (
    Apply,
    Expression,
    columns_of,
    is_mixed,
    steps_of,
)
from hushfit.protocols.statistics.table import Batch, Numbers

_FEWEST_ROWS = 12  # for a trend, so that the median of a quarter of them rests on no one
_ROUNDING = 1e-9


def magnification(x: Expression, moves: Numbers, batch: Batch) -> Numbers:
    """From the column's influence. A model can take out the usual part of that, by another term."""
    if not (is_moved := moves != 0).any():
        return moves
    size = float(np.median(abs(moves[is_moved])))
    power = _trend(abs(moves), abs(outcome(x, batch))) if _is_plain(x) else 1.0
    moves = np.sign(moves) * np.minimum(abs(moves), size * (abs(moves) / size) ** power)
    usual = power * np.quantile(moves[is_moved], 0.5, method="lower")
    return np.asarray(np.maximum(abs(moves - usual), _ROUNDING * size) * is_moved)


def _is_plain(x: Expression) -> bool:
    """A product or a ratio. A chosen number, a sum or a flat function could fake any trend."""

    def is_allowed(step: Apply) -> bool:
        if step.function == "^":
            return not columns_of(step.arguments[1])
        is_duration = step.function == "-" and not any(map(is_mixed, step.arguments))
        return is_duration or step.function in ("I", "*", "/")

    return not questions_in(x) and all(map(is_allowed, steps_of(x)))


def _trend(moves: Numbers, values: Numbers) -> float:
    """The power by which a term really grows with a column's influence.

    It is 1 for unrelated columns. It is near 0 for `cost / days`, if short stays cost little.
    """
    known = (moves > 0) & (values > 0) & np.isfinite(values)
    if len(moves) == 1 or np.count_nonzero(known) < _FEWEST_ROWS:
        return 1.0
    logs = np.log([moves[known], values[known]])
    lowest, *_, highest = np.array_split(logs[:, logs[0].argsort()], 4, axis=1)
    run, rise = np.median(highest, axis=1) - np.median(lowest, axis=1)
    # Two standard errors, so that chance seldom passes for a trend.
    doubt = 2.5 * np.sqrt((highest[1].var() + lowest[1].var()) / highest.shape[1])
    return float(np.clip((rise + doubt) / run, 0, 1)) if run > 0 else 1.0
