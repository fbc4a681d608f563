"""The bins of residuals along one party's column. They are made, and seen, by that party alone."""

import numpy as np
from numpy.typing import NDArray

from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.statistics.diagnostics import Bin, BinnedResiduals
from hushfit.protocols.statistics.outline import BIN_ROWS, MAX_BINS
from hushfit.protocols.statistics.table import Numbers

Codes = NDArray[np.intp]


def most_bins(n: int, rules: Rules) -> int:
    """Public, so that messages do not show how many bins the column's ties allow."""
    count = min(MAX_BINS, n // (3 * _least_rows(rules)))
    return count if count > 1 else 0


def _least_rows(rules: Rules) -> int:
    return max(BIN_ROWS, rules.interval_rows)


def choose_bins(x: Numbers, columns: Numbers, rules: Rules) -> Codes:
    """Each row's bin. Bins are of about equal size, and equal values share one.

    Residuals are orthogonal to the party's own `columns`, so a bin that is one row away from a
    factor's level would show that row's residual. So the bins obey the rule on leverage too.
    """
    ordered, least = np.sort(x), _least_rows(rules)
    for count in range(most_bins(len(x), rules), 1, -1):
        edges, below = [], 0
        for edge in ordered[len(x) * np.arange(1, count) // count - 1]:
            rows = int(np.searchsorted(ordered, edge, side="right"))
            if min(rows - below, len(x) - rows) >= least:
                edges.append(edge)
                below = rows
        codes = np.searchsorted(edges, x)
        if rules.leverage == 1 or _leverages(codes, columns).max() <= rules.leverage:
            return codes
    return np.zeros(len(x), np.intp)


def _leverages(codes: Codes, columns: Numbers) -> Numbers:
    rows = np.bincount(codes)
    means = np.array([np.bincount(codes, column) / rows for column in columns])
    within = columns - means.reshape(len(columns), len(rows))[:, codes]
    variances, axes = np.linalg.eigh(within @ within.T)
    kept = variances > 1e-13
    return np.asarray(1 / rows[codes] + 1 / variances[kept] @ (axes[:, kept].T @ within) ** 2)


def binned(
    label: str, x: Numbers, codes: Codes, sums: Numbers, rms: float
) -> BinnedResiduals | None:
    """From the sum of the residuals in each bin."""
    members = [x[codes == code] for code in range(codes.max() + 1)]
    ends = [None, *(float(each.max()) for each in members[:-1]), None]
    bins = tuple(
        Bin(
            float(each.mean()),
            len(each),
            float(sums[i]) / len(each),
            rms / len(each) ** 0.5,
            *ends[i : i + 2],
        )
        for i, each in enumerate(members)
    )
    return BinnedResiduals(label, bins) if len(bins) > 1 else None
