"""Whether a spread over the used rows would show a party which of its rows they are."""

import numpy as np

from hushfit.protocols.disclosure.exposure import is_dominated
from hushfit.protocols.statistics.table import Numbers


def has_far_rows(values: Numbers, limit: float, group: int) -> bool:
    """Fewer rows than make a `group` are no cover for each other, as each choice can be tried."""
    for _ in range(max(1, min(group, len(values)) - 1)):
        scaled = values / (np.abs(values).max(initial=0) or 1)
        if is_dominated((scaled - scaled.mean()) ** 2, limit):
            return True
        values = np.delete(values, abs(values - values.mean()).argmax())
    return False
