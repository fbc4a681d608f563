"""Columns as polynomials in their variables' functions, by which two bases are compared."""

from collections.abc import Sequence

import numpy as np

from hushfit.protocols.statistics.table import Numbers

Monomial = frozenset[tuple[str, int]]
"""A product of variables' functions, each given by the variable's label and its position there."""
Expansion = dict[Monomial, Numbers]
"""The weight of each monomial in each of some columns."""
ONE: Monomial = frozenset()


def minus(left: Expansion, right: Expansion) -> Expansion:
    return {key: np.subtract(left.get(key, 0), right.get(key, 0)) for key in left | right}


def aligned(*bases: Sequence[Expansion]) -> list[Numbers]:
    """Each basis as a matrix with a row for each monomial that any of them has. The first is 1."""
    keys = dict.fromkeys([ONE, *(key for basis in bases for each in basis for key in each)])
    places = {key: place for place, key in enumerate(keys)}
    matrices = []
    for basis in bases:
        blocks = []
        for expansion in filter(None, basis):
            rows = np.array([*expansion.values()])
            blocks.append(np.zeros((len(places), rows.shape[1])))
            blocks[-1][[places[key] for key in expansion]] = rows
        matrices.append(np.hstack(blocks))
    return matrices
