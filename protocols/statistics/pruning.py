"""Giving up knots: those that a fit can spare, and those that a small table has no room for.

A spline on some of another's knots spans a subspace of it. So nothing new has to be opened: its
loss of fit is the Wald distance of the full coefficients from that subspace.
"""

import itertools

import numpy as np

from hushfit.protocols.statistics.design import Block, Design, Part
from hushfit.protocols.statistics.encodings import Spline
from hushfit.protocols.statistics.growth import Evidence, is_nearly_full
from hushfit.protocols.statistics.knots import spaced
from hushfit.protocols.statistics.table import Numbers
from hushfit.protocols.statistics.terms.smooth import DEFAULT_K

_FEWEST = 3  # interior knots, in a smooth that makes room for other terms
_SPARE_CHI_SQUARED, _SPARE_SHARE = 2.0, 0.002
"""Knots are spare if they gain less than this, and less than this share of the deviance."""


def least_aic(fit: Evidence) -> Design:
    """`df=auto` keeps every knot, every second, every fourth or none."""
    chosen = fit.design
    auto = [(label, spline) for label, need, spline in chosen.splines() if need.prunable]
    for _, (label, full) in itertools.product(range(2), auto):
        inner = full.interior_knots
        options = (
            chosen.with_encoding(label, _inside(full, inner[n - 1 :: n])) for n in (8, 4, 2, 1)
        )
        chosen = min(options, key=lambda design: _loss(fit, design) + 2 * design.size)
    return chosen


def without_spare_ends(design: Design, fit: Evidence | None = None) -> Design:
    """Each smooth with a knot less at either end, unless a fit of `design` shows it to matter.

    The outermost rows then have less leverage, and often need no noise to hide them.
    """
    smooths = [label for label, need, _ in design.splines() if need.penalised and not need.boundary]
    products = (t for t in design.parsed.terms if len(t.variables) > 1 and not t.is_surface)
    by_factor = {variable.label for term in products for variable in term.variables}
    for label, end in itertools.product(smooths, (-1, 0)):
        spline = design.encodings[label]
        assert isinstance(spline, Spline)
        # Without its boundary knot, it goes straight. Without the next, it is one long cubic. A
        # level's curve must keep its doubt where it has no rows, which its main effect shares.
        places = [3 * end + 1] if label in by_factor else [end, 3 * end + 1]
        for place in places if len(spline.knots) > 3 else ():
            smaller = design.with_encoding(
                label, spline.on(np.delete(spline.knots, place).tolist())
            )
            if fit is None or _can_spare(fit, smaller):
                design = smaller
                break
    return design


def within(design: Design, coefficients: float) -> Design:
    """With fewer knots in each smooth that has no given `k`, if that takes it under this size."""
    smooths = [(label, spline) for label, need, spline in design.splines() if need.elastic]
    count = max((len(spline.interior_knots) for _, spline in smooths), default=0)
    while design.size > coefficients and (count := count - 1) >= _FEWEST:
        for label, full in smooths:
            design = design.with_encoding(label, _inside(full, spaced(full.interior_knots, count)))
    return design


def shortfalls(design: Design, coefficients: float) -> list[str]:
    """What `within` takes away."""
    pairs = zip(design.splines(), within(design, coefficients).splines(), strict=True)
    return [
        f"{label} has k={len(left.knots)}, since the rule coefficient_share leaves no room for "
        "more. To give one smooth more, give the others a smaller k."
        for (label, _, full), (*_, left) in pairs
        if len(left.knots) < min(len(full.knots), DEFAULT_K)
    ]


def _inside(spline: Spline, knots: tuple[float, ...]) -> Spline:
    has_boundary = spline.natural and knots
    return spline.on((spline.knots[0], *knots, spline.knots[-1]) if has_boundary else knots)


def _can_spare(fit: Evidence, smaller: Design) -> bool:
    for full, block in zip(fit.design.blocks, smaller.blocks, strict=True):
        if block.size < full.size and is_nearly_full(fit.freedom(full), block.size):
            return False
    return _loss(fit, smaller) < min(_SPARE_CHI_SQUARED, _SPARE_SHARE * fit.n)


def _loss(fit: Evidence, smaller: Design) -> float:
    assert fit.weights is not None and fit.covariance_root is not None
    whiten, pairs = (
        np.linalg.inv(fit.covariance_root),
        zip(fit.design.blocks, smaller.blocks, strict=True),
    )
    span = np.hstack([whiten[:, full.span] @ _subspace(full, block) for full, block in pairs])
    misfit = whiten @ fit.weights - span @ np.linalg.lstsq(span, whiten @ fit.weights)[0]
    return float(misfit @ misfit)


def _subspace(full: Block, smaller: Block) -> Numbers:
    """The smaller block's columns in terms of the full one's, up to what other terms span."""
    if full.size == smaller.size:
        return np.eye(full.size)
    change: Numbers = np.eye(1)
    for parts in zip(full.parts, smaller.parts, strict=True):
        change = np.kron(_part_subspace(*parts), change).astype(np.float64)
    if len(change) > full.size and not full.gaps.columns:
        change = change - change[-1]  # the columns add up to 1, and the last is left out
    return change[full.kept][:, smaller.kept]


def _part_subspace(full: Part, smaller: Part) -> Numbers:
    spline = full.encoding
    if not isinstance(spline, Spline) or spline == smaller.encoding:
        return np.eye(len(full.names))
    ends = [spline.knots[0] - spline.scale, *spline.knots, spline.knots[-1] + spline.scale]
    x = np.linspace(ends[:-1], ends[1:], 5).ravel()
    constant = np.full(len(x), not full.columns.sum_to_one)
    return np.asarray(np.linalg.lstsq(np.c_[full.at(x).T, constant], smaller.at(x).T)[0][:-1])
