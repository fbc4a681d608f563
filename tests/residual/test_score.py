import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from residual.residuals import columns, edge_bounds
from support import chunks_of, links_of, real_and_ideal, shared_result

from hushfit.protocols.blocks.ring import WORD32, WORD64
from hushfit.protocols.blocks.windows import Reads, windows
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.linkage.link import Link
from hushfit.protocols.residual import fixed_point, plan
from hushfit.protocols.residual.band import band, join
from hushfit.protocols.residual.fixed_point import Scaled
from hushfit.protocols.residual.levels import FARTHEST
from hushfit.protocols.residual.normalisation import Column, normalisation
from hushfit.protocols.residual.plan import Plan, Tier
from hushfit.protocols.residual.tiers import edges_of, tiers
from hushfit.protocols.scoring.score import score
from hushfit.protocols.scoring.terms import Side, Terms
from hushfit.protocols.statistics import residual_graph
from hushfit.sim import run
from hushfit.sim.runner import seeded_tape
from hushfit.sim.worlds import HybridWorld, SimulatedWorld

seeds = st.integers(0, 2**32)


def shares_of(scaled, seed=0):
    tape = seeded_tape(seed)
    return map(Scaled, WORD32.share(tape, scaled.residuals), WORD64.share(tape, scaled.bar))


def joined(shares):
    return join(shares[0].scaled, shares[1].scaled), shares[0].overspread ^ shares[1].overspread


@given(columns(), seeds, st.booleans(), st.booleans(), st.sampled_from([0, 0.5, 1]))
def test_normalisation_equals_its_ideal(pair, seed, hidden, picked, share):
    present = np.random.default_rng(seed).random((2, len(pair[0]))) < (0.8 if hidden else 1)
    present[:, :2] = True
    a, b = map(Column, pair, links_of(present, picked))
    n, gap = int(present.all(axis=0).sum()), fixed_point.least_gap(share)
    with chunks_of(1500):
        real, ideal = real_and_ideal(normalisation, a, b, n, gap)
    np.testing.assert_equal(joined(real), joined(ideal))


@pytest.mark.parametrize("gap", [0, 1, 17, 74, 75, 76, 126, 128, 130, 256, 2000])
def test_normalisation_with_columns_of_very_different_size(gap):
    f, y = np.random.default_rng(gap).uniform(-1, 1, (2, 12))
    pair = (np.ldexp(f, 1000), np.ldexp(y, 1000 - gap))[:: 1 - 2 * (gap % 2)]
    inputs = {
        name: Column(x, Link(np.arange(12), 12, 12, (12, 12)))
        for name, x in zip("ab", pair, strict=True)
    }
    real = run(normalisation, inputs, 12, 0, world=HybridWorld()).outputs
    np.testing.assert_equal(joined([*real.values()])[0], fixed_point.scale(*pair))
    assert fixed_point.count_edges(fixed_point.scale(*pair)) == edge_bounds(*pair)[0]


@given(st.floats(-9, 9), st.floats(0.05, 1), st.sampled_from([0.9, 1.1]), seeds)
def test_the_spreads_are_compared_to_within_a_tenth(power, share, margin, seed):
    f, y = np.random.default_rng(seed).normal(size=(2, 30)) * 10**power
    y *= margin * share * f.std() / y.std()
    f, gap = f + 1e6 * f.std(), fixed_point.least_gap(share)
    assert fixed_point.is_overspread(f, y, slice(None), gap) == (margin < 1)


@given(columns(), seeds)
def test_the_band_equals_all_pairs(pair, seed):
    scaled = fixed_point.scale(*pair)
    with chunks_of(4000):
        count = shared_result(
            band, *shares_of(scaled, seed), fixed_point.reach(len(pair[0])), ring=WORD32
        )
    assert count == fixed_point.count_edges(scaled)


@given(seeds, st.integers(1, 50), st.integers(1, 12), st.sampled_from([1, 2, 8, 64]))
def test_windows(seed, n, readers, block):
    tape = seeded_tape(seed)
    positions = np.sort([tape.below(n) for _ in range(readers)])
    plain = WORD32.random(tape, (2, n)), positions, np.bincount(positions, minlength=n)
    a, b = map(Reads, *(WORD32.share(tape, part) for part in plain))
    read = shared_result(windows, a, b, block, ring=WORD32)
    np.testing.assert_array_equal(read[:, 0], WORD32.signed(plain[0][:, positions]))


@st.composite
def plans(draw, n):
    reach, chosen = fixed_point.reach(n), []
    band = draw(st.integers(1, min(FARTHEST, reach - 1)))
    while (near := chosen[-1].far if chosen else band + 1) <= reach:
        block = 1 << draw(st.integers(near.bit_length() - 1, near.bit_length()))
        chosen.append(Tier(near, min(near + block + draw(st.integers(0, 1)), reach + 1), block))
    return Plan(band, tuple(chosen))


def spend(n, rng, sizes, places):
    """Standardised residuals with the given large ones, and noise that uses up the rest."""
    z = rng.normal(size=n)
    z[places] = 0
    z *= np.sqrt(max(0, n - 1 - np.sum(np.square(sizes))) / (z @ z))
    z[places] = sizes
    return z


@st.composite
def hard_cases(draw):
    """An edge, or a near miss, at a tier's boundary; or a tier filled to the brim."""
    n, rng = draw(st.integers(30, 400)), np.random.default_rng(draw(seeds))
    chosen, sign = draw(plans(n)), draw(st.sampled_from([-1, 1]))
    tier, nudge = draw(st.sampled_from(chosen.tiers)), draw(st.sampled_from([0.999, 1.0, 1.001]))
    if draw(st.booleans()):
        distance = draw(st.sampled_from([tier.near - 1, tier.near, tier.far - 1]))
        start = draw(st.sampled_from([0, n - 1 - distance, rng.integers(n - distance)]))
        lean = draw(st.sampled_from([1, 1, 0.7, 1.4]))
        sizes = sign * nudge * distance / 2 * np.array([lean, 1 / lean])
        return spend(n, rng, sizes, [start, start + distance]), chosen
    size = 1.001 * tier.near / 2
    count = max(1, int((n - 1) / size**2))
    spacing = min(draw(st.sampled_from([1, tier.near])), n // count)
    places = (draw(st.sampled_from([1, -1])) * spacing * np.arange(count)) % n
    return spend(n, rng, np.full(count, sign * size), places), chosen


@settings(max_examples=6)
@given(hard_cases(), seeds)
def test_tiers_equal_all_pairs(case, seed):
    z, chosen = case
    scaled = fixed_point.scale(np.zeros_like(z), z)
    with chunks_of(20_000):
        shared_result(tiers, *shares_of(scaled, seed), chosen, ring=WORD32)


@settings(max_examples=60)
@given(hard_cases())
def test_tiers_equal_all_pairs_over_ideal_blocks(case):
    """Many more cases than real cryptography allows."""
    z, chosen = case
    scaled = fixed_point.scale(np.zeros_like(z), z)
    a, b = run(
        tiers, dict(zip("ab", shares_of(scaled), strict=True)), chosen, world=HybridWorld()
    ).outputs.values()
    assert a + b == edges_of(scaled, chosen)
    fewest, most = edge_bounds(np.zeros_like(z), z)
    assert fewest <= a + b <= most


@pytest.mark.parametrize("n", [513, 700, 1500, 10_000, 123_457, fixed_point.MOST_ROWS])
def test_a_plan_covers_each_distance_once(n):
    chosen = plan.cheapest(n)
    covered = [*range(1, chosen.band + 1), *(d for t in chosen.tiers for d in range(t.near, t.far))]
    assert covered == list(range(1, fixed_point.reach(n) + 1))
    assert all(t.far - t.near <= t.block + 1 for t in chosen.tiers)


def sides(pair, holder, present=None, picked=False):
    links = links_of(np.ones((2, len(pair[0])), bool) if present is None else present, picked)
    return [
        Side(link, x, x if i == holder else None, np.zeros(1))
        for i, (x, link) in enumerate(zip(pair, links, strict=True))
    ]


@settings(max_examples=12)
@given(columns(), st.sampled_from([None, 0, 1]), seeds, st.sampled_from([0.8, 1]), st.booleans())
def test_the_score_equals_its_ideal_and_the_paper(pair, holder, seed, kept, blur):
    present = np.random.default_rng(seed).random((2, len(pair[0]))) < kept
    present[:, :5] = True
    terms = Terms(orderer=holder, rules=Rules(observed_spread=0, blur=int(blur)))
    with chunks_of(6000):
        real, ideal = real_and_ideal(
            score, *sides(pair, holder, present, holder is not None and seed % 2), terms
        )
    assert [each.result for each in real] == [each.result for each in ideal]
    used = np.array(pair)[:, present.all(axis=0)]
    if kept == 1 or (not blur and np.abs(used[1] - used[0]).mean() > 1e-12 * np.abs(pair).max()):
        order = slice(None) if holder is None else np.argsort(used[holder], kind="stable")
        fewest, most = edge_bounds(*used[:, order])
        assert fewest <= real[0].result.edges <= most


@pytest.mark.parametrize("n", [40, 1500])
def test_message_shapes_depend_on_the_length_alone(n):
    rng, shapes, terms = np.random.default_rng(n), [], Terms(orderer=0)
    spike = 1e12 * (np.arange(n) % 37 == 0)
    for f, y in (rng.normal(size=(2, n)), np.zeros((2, n)), (1e-9 * rng.random(n), spike)):
        inputs = dict(zip(["alice", "bob"], sides((f, y), 0), strict=True))
        result = run(score, inputs, terms, views=True)
        edges = residual_graph.count_edges((y - f)[np.argsort(f, kind="stable")])
        assert result.outputs["bob"].result.edges == edges
        shapes.append({name: [p.shape for p in v.transcript()] for name, v in result.views.items()})
    assert shapes[0] == shapes[1] == shapes[2]
    for name, outcome in result.outputs.items():
        faked = run(score, inputs, terms, views=True, world=SimulatedWorld({name: outcome}))
        assert faked.outputs[name].result == outcome.result
        assert [p.shape for p in faked.views[name].transcript()] == shapes[0][name]
