"""An order of rows in which ties do not follow the file."""

import numpy as np
from numpy.typing import NDArray

from hushfit.protocols.statistics.table import Numbers


def order_with_ties_mixed(keys: Numbers) -> NDArray[np.int64]:
    """A file of cases and controls is often sorted by outcome, which would pass for a pattern."""
    mixed = np.random.default_rng(0).permutation(len(keys))  # the same for every model
    return mixed[np.argsort(keys[mixed], kind="stable")]


def mixed_ranks(keys: Numbers) -> Numbers:
    return order_with_ties_mixed(keys).argsort().astype(np.float64)
