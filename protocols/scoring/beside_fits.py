"""A validation of risks beside the column fits of the same people.

Both open sums of the outcomes. If a fit left one row out, the number of events less the fit's total
would be that person's outcome. So whichever comes later gets noise if the two are that close.
"""

import numpy as np
import scipy

from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.noise import LIGHT
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.linkage.history import SHARPEST, History, Result, orthonormal
from hushfit.protocols.linkage.link import Link
from hushfit.protocols.scoring.terms import LEAST_RISK
from hushfit.protocols.statistics.table import Numbers


class Validation:
    """One party's. `values` are its risks or its outcomes, for each row of its table."""

    def __init__(self, memory: Memory, run: bytes, link: Link, values: Numbers, rules: Rules):
        rows = np.sort(link.rows[link.present])
        odds = scipy.special.logit(values[rows].clip(LEAST_RISK, 1 - LEAST_RISK))
        bases = orthonormal(np.array([np.ones(len(rows)), values[rows], odds]))
        self._result = Result(rows, bases, link.n, of_counts=True)
        self._history = History.of(memory, len(values), run)
        self._noise, self._limit = LIGHT if rules.blur else SHARPEST, rules.exposure

    def is_near_an_earlier_result(self) -> bool:
        return self._history.first_level(self._result, [self._noise], self._limit) > 0

    def keep_as_exact(self) -> None:
        self._history.keep(self._result, self._noise, models=1)
