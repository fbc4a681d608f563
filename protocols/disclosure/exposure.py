"""How much of one person's value a set of results could explain.

A result opens Q'y plus noise of size σ, where Q is its orthonormal basis, with zeros for the people
that it left out. Put the matrices Q/σ of all the results side by side, as F. The exposure of a
row f is f'(I + F'F)⁻¹f: the share of that person's variance that the results could explain to
someone who knows every predictor.

A party keeps a sketch of F: each person's row is added, with a random sign, to one of a fixed
number of buckets (Charikar, Chen and Farach-Colton 2002). Whatever combination of columns isolates
a person isolates their bucket too, so a sketch errs only towards finding exposure.
"""

import numpy as np
from numpy.typing import NDArray

from hushfit.protocols.statistics.gram import ridge_whitener
from hushfit.protocols.statistics.table import Numbers

BUCKETS = 4096
"""Ledgers hold sketches, so this belongs to their format."""

Flags = NDArray[np.bool_]


def sketch(people: NDArray[np.integer], columns: Numbers) -> Numbers:
    """From each person's code in `Memory.people`. It has one row for each of `columns`."""
    buckets, signs = (people % BUCKETS).astype(np.intp), 1.0 - 2.0 * (people >> 15)
    sums = np.zeros((len(columns), BUCKETS))
    for row, column in zip(sums, columns, strict=True):
        np.add.at(row, buckets, column * signs)
    return sums


def exposures(stack: Numbers) -> Numbers:
    """Of each bucket, for someone who holds none of them. `stack` is F', a bucket to a column."""
    if len(stack) > stack.shape[1]:
        stack = np.asarray(np.linalg.qr(stack, mode="r"))
    whitened = ridge_whitener(stack).T @ stack
    return np.asarray(np.einsum("ij,ij->j", whitened, whitened))


def lone_rows(stack: Numbers, limit: Numbers | float) -> Flags:
    """The buckets that must be set aside before those left keep each other under the limit."""
    used = np.asarray(stack.any(axis=0))
    core, limits = used.copy(), np.broadcast_to(limit, used.shape)
    while core.any() and (over := exposures(stack.compress(core, axis=1)) > limits[core]).any():
        core[np.flatnonzero(core)[over]] = False
    return np.asarray(used & ~core)


def precision(limit: Numbers | float) -> Numbers:
    """An exposure as a ratio of signal to noise, which adds up over results."""
    return np.asarray(limit / np.maximum(1 - limit, 1e-9))


def allowance(spent: Numbers, limit: float, first_share: float = 1 / 3) -> Numbers:
    """The precision that the next noisy result may add to each exposed person's.

    The allowances never add up to the limit, and the noise grows only in step with their number.
    """
    whole = 8 / 9 * precision(limit)  # the rest is for the deviance and the checks
    return np.asarray(np.maximum(whole - spent, 1e-9) ** 2 * first_share / whole)


def is_dominated(values: Numbers, share: float) -> bool:
    """Whether one value holds over this share of their variation."""
    if not values.any():
        return False
    scaled = values / np.abs(values).max()
    squares = (scaled - np.mean(scaled)) ** 2
    return bool(squares.max() > share * squares.sum())
