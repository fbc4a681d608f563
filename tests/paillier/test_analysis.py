"""ρ, and the engine that runs it."""

from itertools import combinations
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from command import hushfit_command
from hypothesis import given
from hypothesis import strategies as st
from residual.residuals import columns, edge_bounds
from support import real_and_ideal

import hushfit
from hushfit.actors.errors import BadInput
from hushfit.actors.messages import decode
from hushfit.protocols.blocks.ring import WORD32, WORD64
from hushfit.protocols.crypto.paillier import Encrypted, KeySize
from hushfit.protocols.paillier import pairs, wire
from hushfit.protocols.paillier.pairs import Pairs
from hushfit.protocols.paillier.price import price
from hushfit.protocols.paillier.residual import Options, residual_paillier
from hushfit.protocols.residual.fixed_point import Scaled, scale
from hushfit.protocols.statistics.residual_graph import count_edges
from hushfit.sim import run
from hushfit.sim.runner import seeded_tape
from hushfit.sim.worlds import SimulatedWorld

SIZE = KeySize(256, insecure=True)
F, Y = np.random.default_rng(3).normal(size=(2, 12)) * [[1], [3]]
OPTIONS = Options(SIZE)


def shares(predicted, observed, noise=(0, 0)):
    tape, (residuals, bar) = seeded_tape(0), scale(predicted, observed)
    scaled = map(Scaled, WORD32.share(tape, residuals), WORD64.share(tape, bar))
    return dict(zip(["alice", "bob"], zip(scaled, noise, strict=True), strict=True))


INPUTS = shares(F, Y)


@given(columns(st.integers(10, 30)), st.tuples(*[st.integers(-9, 9)] * 2), st.booleans())
def test_the_engine_agrees_with_its_ideal_and_the_plaintext_measure(pair, noise, all_pairs):
    a, b = shares(*pair, noise).values()
    with mock.patch.object(pairs, "BLOCK_PAIRS", 100):
        real, ideal = real_and_ideal(residual_paillier, a, b, Options(SIZE, all_pairs))
    fewest, most = edge_bounds(*pair)
    assert real == ideal
    assert fewest <= real[0] - sum(noise) <= most


@pytest.mark.parametrize(
    ("predicted", "observed"),
    [
        (1e-9 * F, 1e-9 * Y),
        (1e12 * F, 1e12 * Y),
        (F + 1e9, Y + 1e9),
        (F, F),
        (0 * F, 0 * F),
        (0 * F, 0 * F + 1),
        (0 * F, 1.0 * np.isin(np.arange(12), [0, 4])),
        (0 * F, np.array([1.0, -1] + [0] * 10)),
    ],
    ids=["tiny", "huge", "offset", "perfect", "zeros", "constant", "longest", "opposite"],
)
def test_awkward_columns(predicted, observed):
    done = run(residual_paillier, shares(predicted, observed), OPTIONS)
    assert set(done.outputs.values()) == {count_edges(observed - predicted)}


@given(st.integers(10, 120), st.booleans())
def test_blocks_hold_each_pair_once(n, all_pairs):
    plan = Pairs.of(n, all_pairs)
    tested = [
        (plan.span(block)[i], plan.span(block)[j])
        for block in plan.blocks()
        for i, j in plan.factors(block).pairs
    ]
    wanted = [(i, j) for i, j in combinations(range(n), 2) if all_pairs or j - i <= plan.farthest]
    assert tested == wanted
    assert len(tested) == plan.total


def shapes(done, name):
    return [passage.shape for passage in done.views[name].transcript()]


@pytest.mark.parametrize("name", INPUTS)
def test_simulators_give_the_real_shape_and_the_dictated_count(name):
    real = run(residual_paillier, INPUTS, OPTIONS, views=True)
    fake = run(residual_paillier, INPUTS, OPTIONS, views=True, world=SimulatedWorld({name: 17}))
    assert fake.outputs == {name: 17}
    assert shapes(fake, name) == shapes(real, name)


def test_bob_is_sent_only_refreshed_ciphertexts():
    """The audit of ρ takes Π and λ as ideal, so it cannot see a stale sum of their outputs."""
    fresh, refresh = set(), Encrypted.refreshed

    def spy(self, tape):
        fresh.update((result := refresh(self, tape)).values)
        return result

    with mock.patch.object(Encrypted, "refreshed", spy):
        view = run(residual_paillier, INPUTS, OPTIONS, views=True).views["bob"]
    key = view.outputs["residual-paillier/adapter"].public
    kinds = {kind.__name__: kind for kind in wire.Ciphertexts.__subclasses__()}
    frames = [passage.frame for passage in view.incoming() if passage.frame.kind in kinds]
    assert {frame.kind for frame in frames} == {"Blinded", "EncryptedCount"}
    for frame in frames:
        rows = decode(frame.payload, kinds[frame.kind]).ciphertexts
        assert fresh.issuperset(Encrypted.from_bytes(key, rows).values)


def test_the_command_estimates_first_and_follows_bobs_order(tmp_path):
    keys = np.cos(np.arange(12))
    pd.DataFrame({"f": F}).to_csv(tmp_path / "a.csv", index=False)
    pd.DataFrame({"y": Y, "t": keys}).to_csv(tmp_path / "b.csv", index=False)
    outcome = hushfit_command(
        *("score", "--party", f"a={tmp_path}/a.csv", "--party", f"b={tmp_path}/b.csv"),
        *("--predicted", "f", "--observed", "y", "--order-by", "t", "--json"),
        *("--engine", "paillier", "--key-bits", 2048, "--pairs", "all"),
    )
    [result] = outcome.json
    assert result["edges"] == count_edges((Y - F)[np.argsort(keys)]) != count_edges(Y - F)
    assert outcome.err.startswith("This should take about")
    assert outcome.err.count("\n") == 1
    assert result["cost"]["bytes"] == pytest.approx(price(12, True, 2048)[1], rel=0.15)


@pytest.mark.parametrize(("n", "which"), [(40_000, "band"), (5_000, "all")])
def test_too_many_pairs_are_refused_at_once(n, which):
    with pytest.raises(BadInput, match="use the fast engine"):
        hushfit.score(np.zeros(n), np.ones(n), engine="paillier", pairs=which)
