"""The noise that a trusted party would add to a count: the ideal of `edges_of_noise`."""

import math

import numpy as np

from hushfit.protocols.disclosure.rules import Rules, too_far
from hushfit.protocols.linkage.spread import widest_step
from hushfit.protocols.residual.normalisation import Column
from hushfit.protocols.scoring.terms import EDGES_A_GAP, OWN_EDGES, SLOPE, VARIANCE_A_ROW
from hushfit.protocols.statistics.residual_graph import REFERENCE_DEVIATION


def edges_of_noise(columns: list[Column], rules: Rules) -> float:
    predicted, observed = (values[link.rows[link.present]] for values, link in columns)
    n = columns[0].link.n
    if (unused := len(observed) - n) == 0:
        return 0.0
    farthest = np.max((observed - observed.mean()) ** 2) / (observed.var() or 1)
    fall = OWN_EDGES + SLOPE * (n - math.sqrt(n * max(n - farthest, 0)))
    wanted = (fall / widest_step(unused / len(observed), rules.exposure)) ** 2
    lacking = wanted - EDGES_A_GAP**2 * min(unused - 1, n)
    if predicted.std() >= observed.std() * min(lacking / (VARIANCE_A_ROW * n), 1):
        return 0.0
    deviation = 2 ** (math.ceil(math.log2(lacking)) / 2)
    if deviation * math.sqrt(2 / n) > rules.blur * REFERENCE_DEVIATION:
        raise too_far("the observations")
    return float(deviation)
