"""The roughness penalties of a design, which may overlap."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from hushfit.protocols.statistics.table import Numbers


@dataclass(frozen=True)
class Penalties:
    """Penalty j is Σ weights[j, i]·(directions[i]·β)², and has the smoothing parameter λ_j.

    The directions are independent. So log|S|₊, which REML needs, is Σ log(λ @ weights) up to a
    constant. That is exact however the λ of a tensor differ in size, which is the difficulty that
    Wood (2011, JRSS B 73) meets with general penalties.
    """

    directions: Numbers
    weights: Numbers

    def __len__(self) -> int:
        return len(self.weights)

    def __iter__(self) -> Iterator[Numbers]:
        """For each penalty, a matrix R such that it is |Rβ|²."""
        for row in self.weights:
            yield np.sqrt(row[row > 0])[:, None] * self.directions[row > 0]

    def __matmul__(self, transform: Numbers) -> "Penalties":
        """On coefficients b such that β = transform @ b."""
        return Penalties(self.directions @ transform, self.weights)

    def root(self, log_penalties: Numbers) -> Numbers:
        """A matrix R such that |Rβ|² is the whole penalty."""
        return np.asarray(np.sqrt(np.exp(log_penalties) @ self.weights)[:, None] * self.directions)

    def cost(self, log_penalties: Numbers, coefficients: Numbers) -> float:
        return float(np.sum((self.root(log_penalties) @ coefficients) ** 2))


def unpenalised(size: int) -> Penalties:
    return Penalties(np.zeros((0, size)), np.zeros((0, 0)))


def side_by_side(penalties: Sequence[Penalties]) -> Penalties:
    """Of consecutive blocks of coefficients."""
    return Penalties(
        _block_diagonal([each.directions for each in penalties]),
        _block_diagonal([each.weights for each in penalties]),
    )


def _block_diagonal(blocks: Sequence[Numbers]) -> Numbers:
    corners = np.cumsum([(0, 0), *(block.shape for block in blocks)], axis=0)
    whole = np.zeros(corners[-1])
    for block, (top, left), (bottom, right) in zip(blocks, corners, corners[1:], strict=False):
        whole[top:bottom, left:right] = block
    return whole


def _kronecker(factors: Sequence[Numbers]) -> Numbers:
    return reduce(lambda fast, slow: np.kron(slow, fast).astype(np.float64), factors)


def of_product(sizes: Sequence[int], roots: Sequence[Numbers | None], shared: bool) -> Penalties:
    """For products of several variables' columns, where the first variable varies fastest.

    `roots` has each variable's own penalty, if any. It applies along each line of the grid of
    coefficients. The lines have one smoothing parameter if it is `shared`, and otherwise one each.
    """
    rough = {axis: root for axis, root in enumerate(roots) if root is not None and len(root)}
    if not rough:
        return unpenalised(math.prod(sizes))
    axes = [np.eye(size) for size in sizes]
    strengths = {}
    for axis, root in rough.items():
        axes[axis], strengths[axis] = root, np.ones(len(root))
        if len(rough) > 1:  # products of eigenvectors diagonalise all the penalties at once
            _, values, axes[axis] = np.linalg.svd(root)
            strengths[axis] = np.pad(values**2, (0, sizes[axis] - len(values)))
    rows = []
    for axis, strength in strengths.items():
        lines = [np.ones((1, len(each))) if shared else np.eye(len(each)) for each in axes]
        lines[axis] = strength[None, :]
        rows.append(_kronecker(lines))
    weights = np.vstack(rows)
    used = weights.any(axis=0)
    return Penalties(_kronecker(axes)[used], weights[:, used])
