"""The ideal functionality of the row fit: plain numpy on the pooled table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hushfit.protocols.rows.settings import RowSettings
from hushfit.protocols.rows.site import Site
from hushfit.protocols.statistics.expressions import evaluate
from hushfit.protocols.statistics.parser import parse


class Figures(NamedTuple):
    n: int
    coefficients: list[float]
    deviance: float


def plain_fit(sites: Sequence[Site], settings: RowSettings) -> list[Figures]:
    """Least squares on numeric columns."""
    batches = [batch for site in sites for batch in site.stream()]
    found = []
    for formula in map(parse, settings.models):
        wanted = [formula.response, *(variable.expression for variable in formula.variables)]
        y, *xs = (np.concatenate([evaluate(x, batch) for batch in batches]) for x in wanted)
        beta, squares, *_ = np.linalg.lstsq(np.column_stack([np.ones(len(y)), *xs]), y)
        found.append(Figures(len(y), beta.tolist(), float(squares[0])))
    return found
