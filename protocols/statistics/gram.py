"""Sums of squares and products, by the quickest way that keeps their digits."""

from contextlib import suppress

import numpy as np
import scipy  # its sparse matrices load on first use

from hushfit.protocols.statistics.table import Numbers

_SPARSE = 1 / 25  # a share of entries that are not 0, as with a factor of many levels
_KEEPS_DIGITS = 1e8  # a condition number that leaves half of them


def gram_of(columns: Numbers) -> Numbers:
    """`columns @ columns.T`."""
    sample = columns[:, ::64]
    if len(columns) < 100 or np.count_nonzero(sample) >= _SPARSE * sample.size:
        return columns @ columns.T
    places = np.divmod(np.flatnonzero(columns != 0), columns.shape[1])
    sparse = scipy.sparse.csr_array((columns[places], places), columns.shape)
    return np.asarray((sparse @ sparse.T).toarray())


def ridge_whitener(columns: Numbers) -> Numbers:
    """A matrix W with W'(I + columns·columns')W = I."""
    gram = np.eye(len(columns)) + columns @ columns.T
    with suppress(np.linalg.LinAlgError):
        whitener = np.linalg.inv(np.linalg.cholesky(gram).T)
        if np.diag(gram) @ np.sum(whitener**2, axis=1) < _KEEPS_DIGITS:
            return np.asarray(whitener)
    # QR is slower, but does not square the condition number.
    root = np.linalg.qr(np.vstack([columns.T, np.eye(len(columns))]), mode="r")
    return np.asarray(np.linalg.inv(root))
