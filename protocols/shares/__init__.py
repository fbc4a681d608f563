"""Numbers that two parties hold in shares, and the mathematics on them. See docs/shared.md."""

from hushfit.protocols.shares.functions import exp, inverse_root, log, logistic, reciprocal, sqrt
from hushfit.protocols.shares.linear import cholesky, inverse, solve, whitener
from hushfit.protocols.shares.shared import Shared, concatenate, stack
from hushfit.protocols.shares.sites import sum_of_sites

__all__ = [
    "Shared",
    "cholesky",
    "concatenate",
    "exp",
    "inverse",
    "inverse_root",
    "log",
    "logistic",
    "reciprocal",
    "solve",
    "sqrt",
    "stack",
    "sum_of_sites",
    "whitener",
]
