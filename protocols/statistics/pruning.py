"""Choosing the number of knots for `df=auto`, from a fit that has them all."""

import itertools

import msgspec
import numpy as np

from hushfit.protocols.statistics.design import Design, Part
from hushfit.protocols.statistics.encodings import Encoding, Spline
from hushfit.protocols.statistics.table import Numbers


def prune_knots(design: Design, weights: Numbers, root: Numbers) -> Design:
    """Keep every knot, every second, every fourth or none, whichever has the least AIC.

    Each choice spans a subspace of the full basis, so nothing new has to be opened: its loss of fit
    is the Wald distance of the full coefficients from that subspace.
    """
    labels = [v.label for v in design.parsed.variables if v.knots and v.knots.prunable]
    if not labels or not root.any():
        return design
    whiten = np.linalg.inv(root)

    def aic(encodings: dict[str, Encoding]) -> float:
        span = whiten @ _subspace(design, encodings)
        misfit = whiten @ weights - span @ np.linalg.lstsq(span, whiten @ weights)[0]
        return float(misfit @ misfit + 2 * span.shape[1])

    chosen = design.encodings
    for _, label in itertools.product(range(2), labels):
        full = design.encodings[label]
        assert isinstance(full, Spline)
        chosen = min(({**chosen, label: _thinned(full, step)} for step in (8, 4, 2, 1)), key=aic)
    return msgspec.structs.replace(design, encodings=chosen)


def _thinned(spline: Spline, step: int) -> Spline:
    knots = spline.interior_knots[step - 1 :: step]
    if spline.natural and knots:
        knots = (spline.knots[0], *knots, spline.knots[-1])
    return msgspec.structs.replace(spline, knots=knots)


def _subspace(design: Design, encodings: dict[str, Encoding]) -> Numbers:
    """The smaller basis in terms of the full one, up to constants that other terms span."""

    def within(part: Part) -> Numbers:
        full, smaller = part.encoding, encodings[part.variable.label]
        if not (isinstance(full, Spline) and isinstance(smaller, Spline)) or full == smaller:
            return np.eye(len(part.names))
        ends = [full.knots[0] - full.scale, *full.knots, full.knots[-1] + full.scale]
        x = np.linspace(ends[:-1], ends[1:], 5).ravel()
        change = np.linalg.lstsq(np.c_[full.basis(x).T, np.ones(len(x))], smaller.basis(x).T)[0]
        return np.asarray(change[:-1], np.float64)

    columns = []
    for block in design.blocks:
        change: Numbers = np.eye(1)
        for part in block.parts:
            change = np.kron(within(part), change).astype(np.float64)
        columns.append(np.eye(design.size)[:, block.span] @ change[: block.size, : block.size])
    return np.hstack(columns)
