"""The steps that hide which rows are used, and a validation of risks that needs them."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from hushfit.actors import Party, Tape
from hushfit.actors.composed import composed
from hushfit.protocols.blocks.long_product import share_longs
from hushfit.protocols.columns import rough_look as rough
from hushfit.protocols.columns import used_sums as sums
from hushfit.protocols.columns.few_holes import Sizes, few_holes
from hushfit.protocols.columns.strata import Known, strata_of
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.linkage.link import ABSENT, Link
from hushfit.protocols.scoring import plain
from hushfit.protocols.scoring.score import score
from hushfit.protocols.scoring.terms import NOISES, Found, Side, Terms
from hushfit.protocols.scoring.unused import events_of_noise
from hushfit.sim.audit import Case, Entry

POINT, RING = 40, 128
WIDEST_STEP, FIGURES = 3.35, 3
"""A lone hole may move a sum by so many deviations of its noise, in so many figures together."""


def _links(used: np.ndarray) -> list[Link]:
    """The first party has every row."""
    rows, n, size = np.arange(len(used)), int(used.sum()), len(used)
    return [Link(own, n, size, (size, size)) for own in (rows, np.where(used, rows, ABSENT))]


def stratum_with_holes(tape: Tape, parties: int) -> Case:
    """Two criteria leave 20 rows, of which one is unused. The regression takes a sample."""
    rows = np.arange(60)
    table = {"sex": np.where(rows % 2, 1.0, 0.0), "ward": np.where(rows % 3, 1.0, 0.0)}
    used = np.all(list(table.values()), axis=0)
    used[np.flatnonzero(used)[tape.below(20)]] = False
    own = strata_of(Known(table), link := _links(used)[0], length=48)
    sizes = Sizes(0, link.n, len(rows), *own.counts)
    return Case((own, used), (sizes,))


def fit_on_shares(roots: int, rest: int, has_level: bool) -> Callable[[Tape, int], Case]:
    """With so many diagonal columns, and so many others."""

    def draw(tape: Tape, parties: int) -> Case:
        random, count = np.random.default_rng(tape.integer(64)), roots + rest
        shapes = (), (count,), (roots,), (count, rest), ()
        values = [random.integers(-(8 << POINT), 8 << POINT, shape) for shape in shapes]
        values[rough.DEVIANCE] = np.asarray(abs(values[rough.DEVIANCE]) >> tape.below(12))
        shares = [share_longs(tape, each, RING) for each in values]
        forms = [rough.Form(RING, POINT, 8)] * (4 + has_level) + [None] * (not has_level)
        inputs = [
            rough.Own(own, random.normal(size=count), random.uniform(size=2))
            for own in zip(*shares, strict=True)
        ]
        return Case(inputs, (rough.Sizes(10, [(1, count), (0, 1)], forms),))

    return draw


def rows_and_partners(tape: Tape, parties: int) -> Case:
    random = np.random.default_rng(tape.integer(64))
    rows = sums.Rows(random.integers(-(2**20), 2**20, (2, 6)), int(random.integers(2**10)))
    partners = sums.Partners(random.random(6) < 0.5, random.integers(-(2**10), 2**10, 2))
    return Case((rows, partners), (sums.Sizes(0, 2, 6),))


class Validator(NamedTuple):
    side: Side
    others: Known


def plain_validation(inputs: list[Validator], terms: Terms) -> tuple[float, Found]:
    """For a stratum with one hole, which could be the row farthest from the mean risk."""
    risks = inputs[0].side.values
    needed = abs(risks - risks.mean()).max() * math.sqrt(FIGURES) / WIDEST_STEP
    cover = 2 ** (math.ceil(2 * math.log2(needed)) / 2)
    return cover, plain.score([each.side for each in inputs], terms._replace(cover=cover))


@composed(plain_validation, score.releases)
async def validation(me: Party, own: Validator, terms: Terms) -> tuple[float, Found]:
    """Both learn how much noise hides which risks are used, and then the figures with it."""
    side = own.side
    cover = await events_of_noise(me, side.link, side.values, own.others, terms.rules, 0)
    return cover, await score.body(me, side, terms._replace(cover=cover))


def risks_of_a_stratum(tape: Tape, parties: int) -> Case:
    """One ward is unused, and one more row. Equal risks in the others skip Newton's slow steps."""
    random, rows = np.random.default_rng(tape.integer(64)), np.arange(18)
    ward = np.where(rows % 4, 1.0, 0.0)
    risks, used = np.where(ward, 0.4, 0.8), (ward > 0) & (rows != 1 + 4 * tape.below(4))
    alice, bob = _links(used)
    noise, outcomes = random.normal(size=(2, NOISES)), np.cumsum(used) % 2.0
    first = Side(alice, risks, risks, noise[0], random.uniform(size=len(rows)))
    second = Side(bob, outcomes, None, noise[1])
    inputs = Validator(first, Known({"ward": ward})), Validator(second, Known({}))
    return Case(inputs, (Terms("binomial", 0, Rules(level_rows=1)),))


def figures(outcomes: Sequence[Any], _: Case) -> list[Any]:
    """The ideal does not say how large the noise is in standard errors."""
    return [x.refusal or (x.result[0], x.result[1].edges, x.result[1].risks) for x in outcomes]


ENTRIES = [
    Entry(few_holes, stratum_with_holes, runs=24, budget=0),
    Entry(sums.used_sums, rows_and_partners),
    Entry(rough.rough_look, fit_on_shares(1, 1, has_level=True), runs=24, budget=0),
    Entry(validation, risks_of_a_stratum, meaning=figures, tolerance=0.04, runs=24, parties=2),
]
