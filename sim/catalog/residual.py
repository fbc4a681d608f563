"""The residual score on the fast engine."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hushfit.actors import Tape
from hushfit.protocols.blocks.decomposition import decomposition
from hushfit.protocols.blocks.logarithm import Logs, logarithm
from hushfit.protocols.blocks.ring import BIT, WORD32, WORD64, Bits, Ring
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.linkage.link import ABSENT, Link
from hushfit.protocols.residual import fixed_point
from hushfit.protocols.residual.band import band, join
from hushfit.protocols.residual.capping import capping
from hushfit.protocols.residual.fixed_point import FEWEST_ROWS, Scaled
from hushfit.protocols.residual.neighbours import LANES, neighbour_sums
from hushfit.protocols.residual.normalisation import Column, normalisation
from hushfit.protocols.residual.plan import Plan, Tier
from hushfit.protocols.residual.score import residual
from hushfit.protocols.residual.tiers import tiers
from hushfit.protocols.scoring.outliers import edges_of_noise
from hushfit.protocols.scoring.score import score
from hushfit.protocols.scoring.terms import NOISES, Side, Terms
from hushfit.protocols.statistics.table import Numbers
from hushfit.sim.audit import Case, Entry
from hushfit.sim.catalog.blocks import shares_in

TWO_TIERS = Plan(2, (Tier(3, 4, 2), Tier(4, 5, 2)))  # reach every distance among FEWEST_ROWS
CAPPED_ROWS = 11  # the fewest whose residuals are capped


def _columns(tape: Tape, rows: int = FEWEST_ROWS) -> list[Numbers]:
    """Predictions and observations, in units that change from draw to draw."""
    noise = np.random.default_rng(tape.integer(64)).standard_t(3, (2, rows))
    return list(np.cumsum(noise, axis=0) * 10.0 ** (tape.below(13) - 6))


def _scaled(*public: Any) -> Callable[[Tape, int], Case]:
    def draw(tape: Tape, _: int) -> Case:
        predicted, observed = _columns(tape)
        residuals, bar = fixed_point.scale(predicted, observed)
        shares = map(Scaled, WORD32.share(tape, residuals), WORD64.share(tape, bar))
        return Case(list(shares), public)

    return draw


def _links(tape: Tape, n: int, gaps: int) -> list[Link]:
    """Each party lacks `gaps` rows that the other has."""
    rows = np.arange(n + 2 * gaps)
    lacking = tape.permutation(len(rows))[: 2 * gaps].reshape(2, gaps)
    sizes = len(rows), len(rows)
    return [
        Link(np.where(np.isin(rows, own), ABSENT, rows), n, len(rows), sizes) for own in lacking
    ]


def _present(gaps: int) -> Callable[[Tape, int], Case]:
    def draw(tape: Tape, _: int) -> Case:
        pairs = zip(_links(tape, 3, gaps), _columns(tape), strict=True)
        columns = [Column(values, link) for link, values in pairs]
        return Case(columns, (3, fixed_point.least_gap(1)))

    return draw


def _picked(tape: Tape, parties: int) -> Case:
    case = _present(0)(tape, parties)
    columns = [
        Column(x, link._replace(n=2, picks=tape.permutation(3)[:2])) for x, link in case.inputs
    ]
    return Case(columns, (2, *case.public[1:]))


def _joined(shares: Sequence[tuple[Scaled, Bits]], case: Case) -> Any:
    (hers, her_verdict), (his, his_verdict) = shares
    return join(hers, his), her_verdict ^ his_verdict


def _ordered_by(holder: int | None, gaps: int, n: int) -> Callable[[Tape, int], Case]:
    def draw(tape: Tape, _: int) -> Case:
        pairs = zip(_links(tape, n, gaps), _columns(tape, n + 2 * gaps), strict=True)
        sides = [
            Side(link, values, values if party == holder else None, np.full(NOISES, party - 0.4))
            for party, (link, values) in enumerate(pairs)
        ]
        return Case(sides, (Terms(orderer=holder, persons=0.3),))

    return draw


def _faint_predictions(tape: Tape, _: int) -> Case:
    columns = [np.array(tape.permutation(42) * unit, float) for unit in (1e-4, 1)]
    return Case(list(map(Column, columns, _links(tape, 40, 1))), (Rules(),))


def _risks(tape: Tape, _: int) -> Case:
    random, (alice, bob) = np.random.default_rng(tape.integer(64)), _links(tape, 14, 1)
    uniforms = random.uniform(size=alice.slots)
    risks = np.full(
        alice.slots, 0.4
    )  # which skips Newton's steps: they would triple the audit's time
    outcomes, noise = np.arange(bob.slots, dtype=float) % 2, random.normal(size=(2, NOISES))
    sides = [Side(alice, risks, risks, noise[0], uniforms), Side(bob, outcomes, None, noise[1])]
    return Case(sides, (Terms("binomial", 0, Rules(level_rows=1)),))


def _numbers(*public: Any) -> Callable[[Tape, int], Case]:
    return lambda tape, _: Case(WORD32.share(tape, [tape.below(256) - 128, 0]), public)


def _logs(shares: Sequence[Logs], case: Case) -> Any:
    return shares[0].signs ^ shares[1].signs, shares[0].sizes + shares[1].sizes


def _digits(tape: Tape, _: int) -> Case:
    return Case(BIT.share(tape, tape.bits((3, 2))), ([tape.below(4) for _ in range(LANES)],))


def _with_noise(tape: Tape, parties: int) -> Case:
    return Case([(shares, tape.below(5) - 2) for shares in _scaled()(tape, parties).inputs])


ENTRIES = [
    Entry(decomposition, _numbers(0, 9), meaning=shares_in(BIT)),
    Entry(logarithm, _numbers(Ring(8)), meaning=_logs, runs=24),
    Entry(neighbour_sums, _digits, meaning=lambda words, _: words[0] ^ words[1]),
    Entry(normalisation, _present(0), meaning=_joined, label="of all rows", runs=24, budget=0),
    Entry(normalisation, _present(1), meaning=_joined, label="of hidden rows", runs=24, budget=0),
    Entry(normalisation, _picked, meaning=_joined, label="of picked rows", runs=24, budget=0),
    Entry(band, _scaled(2), meaning=shares_in(WORD32)),
    Entry(tiers, _scaled(TWO_TIERS), meaning=shares_in(WORD32)),
    Entry(capping, _scaled(1.5), meaning=_joined, runs=24, budget=0),
    Entry(residual, _with_noise),
    Entry(edges_of_noise, _faint_predictions, parties=2),
    Entry(score, _ordered_by(None, 0, FEWEST_ROWS), label="in row order", parties=2),
    Entry(score, _ordered_by(1, 1, CAPPED_ROWS), label="of hidden rows in Bob's order", parties=2),
    Entry(score, _risks, label="of risks", parties=2, tolerance=0.04, runs=24, budget=0),
]
