"""Keeping a fit from showing a party whether a row that lies far out was used.

A term's covariances are sums of products of its columns. Doubt about the other rows does not cover
one whose products stand apart, as at the end of a curve. Whether it is used is then exposed, like
any value. Its holder finds such rows in its whole table, and the covariances are worked out as if
none of them were used. That can only make an error larger, and the explained deviance smaller.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushfit.actors import Party
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.columns.basis import Layout, OwnBasis
from hushfit.protocols.columns.estimate import Estimate
from hushfit.protocols.columns.generalised import Generalised
from hushfit.protocols.columns.least_squares import LeastSquares
from hushfit.protocols.columns.releases import EXPOSURE
from hushfit.protocols.columns.smoothing import LIGHTEST
from hushfit.protocols.columns.unused import by_term, products
from hushfit.protocols.disclosure.exposure import Flags, lone_rows
from hushfit.protocols.disclosure.rules import Rules, too_far
from hushfit.protocols.statistics.table import Numbers

HIGHEST_IN_A_TABLE = 0.5
"""A leverage. Beyond it, a slope's standard error would be over two fifths too large."""
STRICTER = 2.7
"""Takes a limit of 0.9 to 0.75, since a yes or no can be rounded to its true value."""
WEIGHTS = "the weights or the time at risk"
WIDER = (
    "A few rows lie far out in {}, and exact figures would show their holder whether they were "
    "used. So they count in the estimates, but not in the standard errors, the explained deviance "
    "or a smooth's degrees of freedom. Errors that rest on them can be over twice too large. A "
    "logarithm of a skewed column avoids this."
)


class Far(NamedTuple):
    """The far rows of one term."""

    label: str
    is_line: bool
    places: NDArray[np.intp]
    leverage: float
    """The highest that one would have if it were used."""


def by_sum(
    layout: Layout, own: OwnBasis, penalty: Numbers | float, weights: Numbers, n: int, rules: Rules
) -> Iterator[Far]:
    """In a party's whole table, so that nothing depends on which rows are used."""
    size, table = own.columns.shape
    if not (rules.hides_use and n < table):
        return
    share, shrinkage = n / table, np.ones(size) / np.sqrt(1 + penalty)
    sums = [(WEIGHTS, True, np.full((1, table), n**-0.5))]
    terms = replace(layout, blocks=[block for block in layout.blocks if not block.is_factor])
    for block, _, rows in by_term(terms, own, shrinkage):
        sums.append((block.label, block.size == len(block.parts) == 1, rows))
    for label, is_line, rows in sums:
        rows = rows * np.sqrt(weights)
        if len(places := _exposed(rows, share * (1 - share), rules)):
            yield Far(label, is_line, places, _leverage(rows, places, share, is_line))


def _leverage(rows: Numbers, places: NDArray[np.intp], share: float, alone: bool) -> float:
    """With this share of the other rows and, unless it is to stand `alone`, of the far ones too."""
    near = np.delete(rows, places, axis=1) if alone else rows
    gram = share * near @ near.T + LIGHTEST * np.eye(len(rows))
    length = np.sum(rows[:, places] * np.linalg.solve(gram, rows[:, places]), axis=0).max()
    return float(length / (1 + (1 if alone else 1 - share) * length))


def flags(found: Iterable[Far], rows: int) -> Flags:
    return np.isin(np.arange(rows), [place for each in found for place in each.places])


def check_lines(found: Iterable[Far]) -> None:
    """Raises a Refusal if the slope of a line would mostly rest on one far row."""
    for each in found:
        if each.is_line and each.leverage > HIGHEST_IN_A_TABLE:
            raise too_far(each.label)


def _exposed(rows: Numbers, doubt: float, rules: Rules) -> NDArray[np.intp]:
    """The rows whose use the sums of products of these columns would explain too well.

    Fewer rows than make a level are no cover for each other, since each choice can be tried.
    """
    limit = rules.exposure**STRICTER
    longest, stack = products([rows], doubt, limit)
    far = lone_rows(stack, limit)
    for known in range(1, min(rules.level_rows - 1, len(longest))):
        if (lone := lone_rows(stack[:, known:], rules.exposure) & ~far[known:]).any():
            far[:known], far[known:] = True, far[known:] | lone
    return longest[far]


async def terms_of(me: Party, layout: Layout, found: Iterable[Far]) -> list[str]:
    """Both learn which terms have far rows."""
    labels, own = [WEIGHTS, *(block.label for block in layout.blocks)], {x.label for x in found}
    told = await EXPOSURE.open(me, announcement, [x in own for x in labels], list[bool])
    if any(len(each) != len(labels) for each in told):
        raise me.blame("the wrong number of terms")
    return [label for label, *flags in zip(labels, *told, strict=True) if any(flags)]


async def without(fitted: LeastSquares | Generalised, far: Flags) -> Estimate:
    """The estimate with the whitening and null deviance of the other rows."""
    model, estimate, weights = fitted.model, fitted.estimate, fitted.information_weights
    slots = model.columns.slots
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
