"""The logistic regression of outcomes on log odds, at a cost that does not grow with the rows.

The outcomes enter the likelihood through two sums. The rest is a sum over the rows of a smooth
function of Alice's t, the standardised log odds. So she spreads each row over a few of NODES values
of t, by Lagrange's weights, and Newton's method runs on shares of each node's total weight.
"""

import math
from typing import NamedTuple

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.scoring.terms import LEAST_VARIANCE, SETTLED
from hushfit.protocols.shares import Shared, concatenate, logistic, reciprocal, stack
from hushfit.protocols.statistics.table import Numbers

NODES, STENCIL = 64, 6
POINT = 32
MOST_STEPS, LONGEST_STEP = 14, 8
SETTLED_CHI_SQUARED = 0.02  # of a step. The one after it would be under 0.005 standard errors


class Nodes(NamedTuple):
    """Evenly spaced in asinh(t), so that a far value costs the others little."""

    low: float
    spacing: float

    @classmethod
    def covering(cls, t: Numbers) -> "Nodes":
        low, high = np.arcsinh([t.min(), t.max()])
        return cls(low, max(high - low, 0.5) / (NODES - 1))

    @property
    def values(self) -> Numbers:
        return np.asarray(np.sinh(self.low + self.spacing * np.arange(NODES)))

    def weights(self, t: Numbers) -> Numbers:
        """By node, and then by row."""
        places = ((np.arcsinh(t) - self.low) / self.spacing).clip(0, NODES - 1)
        first = (places.astype(np.intp) - STENCIL // 2 + 1).clip(0, NODES - STENCIL)
        weights = np.zeros((NODES, len(t)))
        for node in range(STENCIL):
            others = np.delete(np.arange(STENCIL), node)[:, None]
            lagrange = np.prod((places - first - others) / (node - others), axis=0)
            weights[first + node, np.arange(len(t))] = lagrange
        return weights


async def newton_step(gradient: Shared, hessian: Shared) -> tuple[Shared, Shared]:
    """The step, and the gradient times it. The Hessian is given as its entries 00, 01 and 11."""
    products = await stack([hessian[[0, 2, 0]], hessian[[1, 1, 1]]]).times(
        stack([concatenate([hessian[2:], gradient]), concatenate([hessian[1:2], gradient[::-1]])]),
        point=2 * POINT,
    )
    determinant_and_adjugate = products[0] - products[1]
    inverse = await reciprocal(determinant_and_adjugate[:1], 2.0**-48)
    step = await determinant_and_adjugate[1:].times(inverse, point=POINT)
    return step, await step.dot(gradient)


async def fit(
    me: Party, t: Shared, shares: Shared, targets: Shared, events: int, n: int
) -> Shared | None:
    """The intercept and the slope in t, or None if t hardly varies or the steps do not settle.

    `t` holds the nodes, and `shares` each one's share of the n rows. `targets` has the means of y
    and of t·y.
    """
    squares = await t.times(t)
    weighted = concatenate([shares[None], await shares.times(stack([t, squares]))])
    mean, mean_square = (weighted[power].sum().within(t.bound**power) for power in (1, 2))
    variance = mean_square - await mean.times(mean)
    if await (await (variance < LEAST_VARIANCE)).open(SETTLED):
        return None
    start = [math.log(events / (n - events)), 0]
    beta = Shared.input(me, 0, start, (2,), bound=32, point=POINT)
    beta = await (beta + 0 * targets).widen(MOST_STEPS * LONGEST_STEP)
    for _ in range(MOST_STEPS):
        risks = await logistic(beta[0] + await beta[1:].times(t))
        slopes = await risks.times(1 - risks, bound=1)
        sums = await weighted.dot(stack([risks, slopes]).T, bound=2 * t.bound**2)
        step, gain = await newton_step((targets - sums[:2, 0]).within(2 * t.bound), sums[:, 1])
        beta += await step.clip(-LONGEST_STEP, LONGEST_STEP)
        if await (await (gain < SETTLED_CHI_SQUARED / n)).open(SETTLED):
            return beta
    return None
