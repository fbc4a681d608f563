"""Keeping a fit from showing a party whether a row that lies far out was used.

A term's covariances are sums of products of its columns. Doubt about the other rows does not cover
one whose products stand apart, as at the end of a curve. Whether it is used is then exposed, like
any value. Its holder finds such rows in its whole table, and the covariances are worked out as if
none of them were used. That can only make an error larger, and the explained deviance smaller.
"""

import numpy as np
from numpy.typing import NDArray

from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.columns.basis import Layout, OwnBasis
from hushfit.protocols.columns.estimate import Estimate
from hushfit.protocols.columns.generalised import Generalised
from hushfit.protocols.columns.least_squares import LeastSquares
from hushfit.protocols.columns.releases import EXPOSURE
from hushfit.protocols.columns.unused import FAINTEST, by_term
from hushfit.protocols.disclosure.exposure import Flags, lone_rows
from hushfit.protocols.disclosure.rules import too_far
from hushfit.protocols.statistics.table import Numbers

MOST_ROWS = 256
"""The longest rows of a term. Leaving out the others only makes these look more exposed."""
HIGHEST_IN_A_TABLE = 0.5
"""A leverage. Beyond it, a slope's standard error would be over two fifths too large."""
STRICTER = 2.7
"""Takes a limit of 0.9 to 0.75, since a yes or no can be rounded to its true value."""
WIDER = (
    "A few rows lie far out, and exact figures would show their holder whether they were used. So "
    "they count in the estimates, but not in the standard errors, the explained deviance or a "
    "smooth's degrees of freedom. Errors that rest on them are too large, as at a curve's ends."
)


def find(
    layout: Layout, own: OwnBasis, penalty: Numbers, weights: Numbers, n: int, limit: float
) -> Flags:
    """Raises a Refusal if the slope of a line would mostly rest on one."""
    share, far = n / own.columns.shape[1], np.zeros(own.columns.shape[1], np.bool_)
    sums = [("the weights or the time at risk", True, np.full((1, len(far)), n**-0.5))]
    for block, _, rows in by_term(layout, own, 1 / np.sqrt(1 + penalty)):
        if not block.is_factor:
            sums.append((block.label, block.size == len(block.parts) == 1, rows))
    for label, is_line, rows in sums:
        exposed = _exposed(rows := rows * np.sqrt(weights), share * (1 - share), limit**STRICTER)
        square = np.sum(rows[:, exposed] ** 2, axis=0).max(initial=0)
        if square / (1 + (1 - share) * square) > HIGHEST_IN_A_TABLE and is_line:
            raise too_far(label)
        far[exposed] = True
    return far


def _exposed(rows: Numbers, doubt: float, limit: float) -> NDArray[np.intp]:
    """The rows whose use the sums of products of these columns would explain too well."""
    longest = np.argsort(-np.sum(rows**2, axis=0))[:MOST_ROWS]
    inner = rows[:, longest].T @ rows[:, longest]
    sizes, axes = np.linalg.eigh(inner**2 * doubt / (2 * FAINTEST**2))
    return longest[lone_rows((axes * np.sqrt(sizes.clip(0)))[:, sizes > 1e-3].T, limit)]


async def without(fitted: LeastSquares | Generalised, far: Flags) -> Estimate | None:
    """The estimate with the whitening and null deviance of the other rows, if any row is far."""
    model, estimate, weights = fitted.model, fitted.estimate, fitted.information_weights
    slots = model.columns.slots
    if not any(await EXPOSURE.open(slots.me, announcement, bool(far.any()), bool)):
        return None
    first, second = [
        await slots.input(who, 1 - far.astype(float), bound=1, point=0) for who in (0, 1)
    ]
    kept = await (first * second)
    gram = await model.columns.gram(kept if weights is None else await kept.select(weights))
    whitening = await gram.plus(model.penalties.at(estimate.places)).whitening()
    # The explained deviance is a sum over the rows too, and must agree with the covariances.
    prior = model.prior.weights
    null = await fitted.null_among(kept if prior is None else await kept.select(prior))
    return estimate._replace(whitening=whitening, null_deviance=null)
