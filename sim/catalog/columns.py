"""The column split: its matrix products, its rounded openings, the checks and the whole fit."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hushfit.actors import Tape
from hushfit.protocols.blocks.floats import float_opening, ratio_opening
from hushfit.protocols.blocks.inverse_root import inverse_root
from hushfit.protocols.blocks.matrices import matrix_product
from hushfit.protocols.blocks.ring import BIT, WORD64, Ring
from hushfit.protocols.columns.basis import SMALL, JointBasis
from hushfit.protocols.columns.checks import Residuals, column_checks, point
from hushfit.protocols.columns.fit import Plan, column_fit
from hushfit.protocols.columns.holding import (
    POINT,
    Holding,
    Outline,
    Response,
    TermPlace,
    floating,
    polished,
)
from hushfit.protocols.columns.joint_leverage import Span, joint_leverage
from hushfit.protocols.columns.plain import Checks
from hushfit.protocols.crypto.benes import Permutation
from hushfit.protocols.residual.fixed_point import FEWEST_ROWS
from hushfit.protocols.statistics.residual_graph import standardise
from hushfit.sim.audit import Case, Entry
from hushfit.sim.catalog.blocks import shares_in

WORD16 = Ring(16)
TERMS = TermPlace(0, 1, False), TermPlace(1, 1, False)
OUTLINE = Outline(FEWEST_ROWS, TERMS, (0, 1), ordered=True, binner=0, bins=2)


def factors(tape: Tape, parties: int) -> Case:
    x, y = WORD16.random(tape, (2, 2)), tape.words((2, 1), np.uint8).view(np.int8)
    return Case((x, y), ((2, 2, 1), 8, WORD16))


def scaled_numbers(tape: Tape, parties: int) -> Case:
    shares = WORD64.share(tape, [tape.integer(tape.below(62)) - 9])
    return Case([(share, np.array([tape.below(99) - 50])) for share in shares], (WORD64,))


def fractions(tape: Tape, parties: int) -> Case:
    return Case(WORD64.share(tape, [tape.integer(tape.below(62)) for _ in range(2)]), (WORD64, 8))


def pivots(tape: Tape, parties: int) -> Case:
    return Case(WORD64.share(tape, [tape.below(1 << 10) - 99]), (8, 2))


def _holdings(tape: Tape) -> list[Holding]:
    """Each party has a predictor and a part of the response, in units that change with the draw."""
    random = np.random.default_rng(tape.integer(64))
    holdings = []
    for party in 0, 1:
        x, y = random.normal(size=(2, FEWEST_ROWS)) * 10.0 ** random.integers(-1, 2, (2, 1))
        length = np.linalg.norm(x)
        holding = Holding(
            polished(x[None] / length), np.eye(2)[:, [party]] / length, Response.of(y, False, "y")
        )
        if party == OUTLINE.binner:
            bins = (x > np.median(x)).astype(np.intp)
            holding = holding._replace(order=Permutation.sorting(x), bins=bins)
        holdings.append(holding)
    return holdings


def models(leverage: float) -> Callable[[Tape, int], Case]:
    return lambda tape, _: Case([[own] for own in _holdings(tape)], (Plan([OUTLINE], leverage),))


def spans(tape: Tape, parties: int) -> Case:
    """The limit is such that both answers are common."""
    return Case([own.columns for own in _holdings(tape)], (Span(OUTLINE, 0.5),))


def residuals(tape: Tape, parties: int) -> Case:
    holdings = _holdings(tape)
    q, r = np.linalg.qr(floating(np.vstack([own.columns for own in holdings])).T)
    y = floating(holdings[1].response.integers)
    z = np.rint(np.ldexp(standardise(y - q @ (q.T @ y)), point(FEWEST_ROWS))).astype(np.int64)
    completion = np.frompyfunc(round, 1, 1)(np.ldexp(np.linalg.inv(r)[:, 1:], POINT))
    shares = zip(holdings, WORD64.share(tape, z), SMALL.share(tape, completion), strict=True)
    inputs = [Residuals(z, JointBasis(h.columns, 0, u), h.order, h.bins) for h, z, u in shares]
    return Case(inputs, (OUTLINE,))


def _unshuffled(checks: Checks) -> Checks:
    return checks._replace(shuffled_edges=0)


def checks_but_the_baseline(outputs: Sequence[Checks], case: Case) -> list[Checks]:
    """The baseline is random, so a real run and an ideal one cannot be expected to agree on it."""
    return [_unshuffled(checks) for checks in outputs]


def fits_but_the_baseline(outputs: Sequence[Any], case: Case) -> list[Any]:
    return [
        [fit._replace(checks=_unshuffled(fit.checks)) for fit in each]
        if isinstance(each, list)
        else each
        for each in outputs
    ]


ENTRIES = [
    Entry(matrix_product, factors, meaning=shares_in(WORD16)),
    Entry(float_opening, scaled_numbers, runs=24),
    Entry(ratio_opening, fractions, runs=24),
    Entry(inverse_root, pivots, meaning=shares_in(BIT)),
    Entry(joint_leverage, spans, runs=24),
    Entry(column_checks, residuals, meaning=checks_but_the_baseline, tolerance=1e-5, runs=24),
    Entry(column_fit, models(0.99), meaning=fits_but_the_baseline, tolerance=1e-5, runs=24),
    Entry(column_fit, models(0.2), runs=24, label="refused"),
]
