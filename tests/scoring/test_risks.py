import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from command import hushfit_command
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit
from scipy.stats import mannwhitneyu
from support import links_of, real_and_ideal

import hushfit
from hushfit.protocols.linkage.link import Link
from hushfit.protocols.scoring.score import score
from hushfit.protocols.scoring.terms import NOISES, RELEASES, Side, Terms
from hushfit.sim import run
from hushfit.sim.worlds import HybridWorld, SimulatedWorld

rng = np.random.default_rng(1)
ODDS = rng.normal(-1, 1.2, 400)
RISKS, EVENTS = expit(ODDS), 1.0 * (rng.random(400) < expit(ODDS))
DISTORTIONS = [
    lambda risks: risks / 2,
    lambda risks: expit(4 * logit(risks)),
    lambda risks: (risks.round(1) + 0.05) / 1.1,
    lambda risks: 1 - risks,
]


def validate(risks=RISKS, events=EVENTS, **options):
    return hushfit.score(risks, events, family="binomial", **options)


@pytest.mark.parametrize("picked", [False, True])
@settings(max_examples=2)
@given(st.sampled_from(DISTORTIONS), st.integers(0, 2**32))
def test_a_validation_equals_its_ideal(picked, distort, seed):
    random = np.random.default_rng(seed)
    present, noise = random.random((2, 400)) < 0.9, random.normal(size=(2, NOISES))
    a, b = links_of(present, picked)
    risks = distort(RISKS)
    sides = Side(a, risks, risks, noise[0], random.random(400)), Side(b, EVENTS, None, noise[1])
    outcomes = real_and_ideal(score, *sides, Terms("binomial", 0))
    real, ideal = (each[0].result for each in outcomes)
    assert outcomes[0][1].result == real
    assert abs(real.edges - ideal.edges) <= 1
    real, ideal = real.risks, ideal.risks
    assert real[:4] == pytest.approx(ideal[:4], rel=1e-3, abs=5e-4)
    assert real.calibration[:2] == pytest.approx(ideal.calibration[:2], abs=2e-3)
    assert real.calibration[2] == pytest.approx(ideal.calibration[2], rel=0.01, abs=0.03)
    np.testing.assert_allclose(real[5:], ideal[5:], rtol=0.02, atol=0.003)


def test_a_view_of_a_validation_can_be_simulated_from_its_releases():
    link, noise = Link(np.arange(150), 150, 150, (150, 150)), np.zeros(NOISES)
    inputs = {
        "alice": Side(link, RISKS[:150], RISKS[:150], noise, np.full(150, 0.5)),
        "bob": Side(link, EVENTS[:150], None, noise),
    }
    terms = Terms("binomial", 0, persons=0.2)
    outcome = run(score, inputs, terms, world=HybridWorld()).outputs["alice"]
    assert {each.release for each in outcome.opened} == set(RELEASES["binomial"])
    faked = run(score, inputs, terms, world=SimulatedWorld({"alice": outcome}))
    assert faked.outputs["alice"].result == outcome.result


def test_the_command_gives_the_textbook_figures_of_the_matched_rows(tmp_path):
    table = pd.DataFrame({"id": range(400), "risk": RISKS.round(2).clip(0.01)})
    table["event"] = np.where(EVENTS, "Yes", "no")
    table[["id", "risk"]][:380].to_csv(tmp_path / "a.csv", index=False)
    table[["id", "event"]][:29:-1].to_csv(tmp_path / "b.csv", index=False)
    arguments = ["score", "--party", f"a={tmp_path}/a.csv", "--party", f"b={tmp_path}/b.csv"]
    arguments += ["--predicted", "risk", "--observed", "event", "--id", "id"]
    assert "--family binomial" in hushfit_command(*arguments).err
    [found] = hushfit_command(
        *arguments, "--family", "binomial", "--json", "--report", tmp_path / "r.html"
    ).json
    p, y = table.risk[30:380].to_numpy(), EVENTS[30:380]
    x = sm.add_constant(logit(p))
    line = sm.GLM(y, x, sm.families.Binomial()).fit()
    auc = mannwhitneyu(p[y == 1], p[y == 0]).statistic / (y.sum() * (350 - y.sum()))
    assert found["auc"] == pytest.approx(auc, abs=5e-4)
    assert found["brier"] == pytest.approx(np.mean((p - y) ** 2), abs=5e-4)
    assert found["observed_over_expected"] == pytest.approx(y.sum() / p.sum(), rel=1e-3)
    estimates = found["calibration_intercept"], found["calibration_slope"]
    assert (abs(estimates - line.params) < 0.015 * line.bse).all()
    wald = line.wald_test((np.eye(2), [0, 1]), scalar=True).pvalue
    assert found["calibration_p_value"] == pytest.approx(wald, abs=0.03)
    assert "against its mean risk" in (tmp_path / "r.html").read_text()


def test_halved_risks_are_called_wrong_and_a_later_run_owns_up_to_its_noise(tmp_path):
    def attempt(risks):
        parties = {"a": {"id": range(400), "p": risks}, "b": {"id": range(400), "y": EVENTS}}
        return hushfit.score("p", "y", parties=parties, family="binomial", ledger=tmp_path)

    right, halved = attempt(RISKS), attempt(RISKS / 2)
    assert (right.verdict, right.noise) == ("consistent", 0)
    assert right.calibration_p_value > 0.01 > 1e-6 > halved.calibration_p_value
    assert "miscalibrated" in halved.summary()
    assert 0.1 < halved.noise < 1
    assert halved.auc == pytest.approx(right.auc, abs=0.03)


def test_one_risk_for_all_has_no_slope():
    result = validate(np.full(400, 0.3))
    assert (result.auc, result.calibration_slope) == (0.5, None)
    assert result.observed_over_expected == pytest.approx(EVENTS.mean() / 0.3, rel=1e-3)
    assert "could not be tested" in result.summary()


ONE = np.arange(400) == 7
TWO_LEVELS = np.where(RISKS > 0.3, 0.5, 0.2)


def test_a_risk_that_twenty_people_share_is_not_too_rare():
    assert validate(np.where(np.arange(400) < 20, 0.7, TWO_LEVELS)).n == 400


@pytest.mark.parametrize(
    ("risks", "events", "words"),
    [
        (np.where(ONE, 0.9, 0.3), EVENTS, "leverage"),
        (np.where(ONE, 0.35, TWO_LEVELS), EVENTS, "leverage"),
        (TWO_LEVELS + 1e-9 * ONE, EVENTS, "leverage"),
        (np.where(np.arange(400) < 2, 0.7, TWO_LEVELS), EVENTS, "solved for"),
        (np.r_[np.linspace(0.1, 0.9, 12), np.full(388, 0.3)], EVENTS, "solved for"),
        (RISKS, 1.0 * (RISKS > 0.3), "separate"),
        (RISKS, EVENTS * (np.cumsum(EVENTS) < 20), "at least 20 rows with"),
        (100 * RISKS, EVENTS, "percentages"),
        (ODDS, EVENTS, "log odds"),
        (RISKS, EVENTS + 1, "holds 2"),
    ],
)
def test_refusals_name_their_cause(risks, events, words):
    with pytest.raises(hushfit.HushfitError, match=words):
        validate(risks, events)


def test_tied_risks_in_a_file_sorted_by_outcome_are_calibrated():
    random = np.random.default_rng(0)
    risks = random.choice([0.1, 0.3, 0.5], 1500)
    events = random.random(1500) < risks
    order = np.argsort(~events, kind="stable")
    result = hushfit.score(risks[order], events[order], family="binomial")
    assert result.verdict == "consistent"
    assert (
        max(abs(group["rate"] - group["risk"]) for group in result.to_dict()["calibration_groups"])
        < 0.13
    )
