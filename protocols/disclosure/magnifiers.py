"""How far a term magnifies one of its columns for each row, as a far cost does in `w * cost`.

A standard error rests on the term's squares. If one row makes them up, it gives that person's `w`
to whoever knows the cost. The row's own `w` plays no part here, or the verdict would tell it.
"""

import numpy as np

from hushfit.protocols.disclosure.ends import questions_in
from hushfit.protocols.disclosure.influence import outcome
from hushfit.protocols.statistics.expressions import Expression, is_mixed, steps_of
from hushfit.protocols.statistics.table import Batch, Numbers

_FEWEST_ROWS = 12  # for a trend, so that the median of a quarter of them rests on no one
_ROUNDING = 1e-9


def magnification(x: Expression, moves: Numbers, batch: Batch) -> Numbers:
    """From the column's influence. A model can take out the usual part of that, by another term."""
    if not (is_moved := moves != 0).any():
        return moves
    size = float(np.median(abs(moves[is_moved])))
    power = 1.0 if _could_fake_a_trend(x) else _trend(abs(moves), abs(outcome(x, batch)))
    moves = np.sign(moves) * np.minimum(abs(moves), size * (abs(moves) / size) ** power)
    usual = power * np.quantile(moves[is_moved], 0.5, method="lower")
    return np.asarray(np.maximum(abs(moves - usual), _ROUNDING * size) * is_moved)


def _could_fake_a_trend(x: Expression) -> bool:
    """With a chosen number, or by adding something large."""
    sums = (step for step in steps_of(x) if step.function in ("+", "-"))
    return bool(questions_in(x)) or any(is_mixed(part) for step in sums for part in step.arguments)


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
