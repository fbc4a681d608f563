"""`s(x, z)`: a surface on two variables in the same units, such as map coordinates.

It has the thin plate penalty ∫∫ f_xx² + 2f_xz² + f_zz², on a product of splines. mgcv's own basis
is built from the rows themselves, which no party may see.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from hushfit.protocols.statistics import constants
from hushfit.protocols.statistics.penalties import Penalties
from hushfit.protocols.statistics.syntax import Node
from hushfit.protocols.statistics.table import Numbers
from hushfit.protocols.statistics.terms.base import Columns
from hushfit.protocols.statistics.terms.smooth import AtKnots
from hushfit.protocols.statistics.terms.tensor import Margin

DEFAULT_K = 30
LARGEST_K = 400


@dataclass(frozen=True)
class Isotropic(Margin):
    if_straight: ClassVar[str] = "has too few distinct values to bend. Write te(x, z)"

    @classmethod
    def suits(cls, call: Node) -> bool:
        return len(call.positional) == 2 and call.positional[1].kind != "number"

    @classmethod
    def _margin(cls, given: dict[str, Node], place: int) -> Margin:
        k = constants.whole_number(given["k"], "k", 5, LARGEST_K) if "k" in given else DEFAULT_K
        return cls(math.ceil(math.sqrt(k)) - 2, is_fixed=constants.flag(given.get("fx"), False))

    def penalties(self, parts: Sequence[Columns]) -> Penalties:
        x, z = (_derivatives(part) for part in parts)
        root = np.vstack([np.kron(z[0], x[2]), 2**0.5 * np.kron(z[1], x[1]), np.kron(z[2], x[0])])
        _, sizes, axes = np.linalg.svd(root, full_matrices=False)
        curved = slice(0, len(axes) - 3)  # a plane costs nothing
        sizes = np.maximum(sizes[curved] / sizes[0], 1e-8)
        return Penalties(sizes[:, None] * axes[curved], np.ones((1, len(sizes))))


def _derivatives(curves: Columns) -> list[Numbers]:
    """Matrices R such that |Rβ|² is ∫f², ∫f′² and ∫f″²."""
    assert isinstance(curves, AtKnots)
    roots = []
    for order in range(3):
        rows, weights = curves.basis.quadrature(order)
        first = (order == 0) - rows.sum(axis=1)
        roots.append(np.linalg.qr(np.sqrt(weights)[:, None] * np.c_[first, rows]).R)
    return roots
