"""Each rule and each kind of bad input, with what had been opened by then."""

from dataclasses import replace

import numpy as np
import pytest
from rows.sites import deal, fit, ideal, inputs, opened, table

import hushfit
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows.fit import row_fit
from hushfit.protocols.rows.settings import RowSettings
from hushfit.sim import run

ROW = np.arange(400)
MEANS = "quantiles"
COLUMNS = {
    "rare": (ROW % 100 == 0) * 7.5,
    "one_outside": ((ROW < 50) | (ROW == 399)) * 1,
    "secret": np.where(ROW == 7, "Alice", "other"),
    "patient": [f"p{row}" for row in ROW],
    "half": ROW % 2,
    "nearly_half": np.where(ROW == 8, 1, ROW % 2),
    "outlier": np.where(ROW == 3, 1e5, ROW % 17),
    "corrected": np.where(ROW == 5, 200, ROW),
    "tied": np.where(ROW % 150 == 0, 49, np.maximum(ROW % 100, 50)),
    "constant": 3.0,
    "row": ROW,
}


@pytest.mark.parametrize(
    ("model", "family", "words", "unopened"),
    [
        ("y ~ x + rare", "gaussian", "level_rows rare", MEANS),
        ("y ~ I(rare*x)", "gaussian", "dominance rare", MEANS),
        ("y ~ one_outside", "gaussian", "level_rows one_outside", MEANS),
        ("y ~ secret", "gaussian", "level_rows secret", MEANS),
        ("y ~ patient", "gaussian", "level_rows patient", MEANS),
        ("y ~ half*nearly_half", "gaussian", "level_rows half:nearly_half", MEANS),
        ("one_outside ~ x", "binomial", "level_rows one_outside", MEANS),
        ("I(0*x) ~ z", "binomial", "level_rows", "step"),
        ("y ~ bs(x, knots=[5, 9.9])", "gaussian", "interval_rows x", "step"),
        ("y ~ bs(row, knots=[110])", "gaussian", "interval_rows row", "step"),
        ("y ~ bs(tied, knots=[50])", "gaussian", "interval_rows tied", "step"),
        (["y ~ bs(x, knots=5)", "y ~ bs(x, knots=5.1)"], "gaussian", "interval_rows x", "step"),
        ("y ~ bs(x, df=9)*bs(z, df=9)", "gaussian", "coefficient_share", "step"),
        ("y ~ x + half + nearly_half", "gaussian", "leverage nearly_half", "step"),
        (["y ~ x", "y ~ x + outlier + z"], "gaussian", "leverage outlier", "step"),
        ("y ~ x + I(12*x + 1) + z", "gaussian", "collinear I(12*x", "step"),
        ("y ~ constant", "gaussian", "collinear constant", "step"),
        ("y ~ s(constant)", "gaussian", "collinear constant", "step"),
        ("f ~ x", "binomial", "two classes", "step"),
    ],
)
def test_a_refusal_names_its_cause_and_comes_first(model, family, words, unopened):
    outcome = ideal(model, deal(table().assign(**COLUMNS)), family)
    assert all(word in outcome.refusal for word in words.split())
    assert "site0" not in outcome.refusal and "Alice" not in repr(outcome)
    assert unopened not in opened(outcome)


@pytest.mark.parametrize(
    ("models", "family"),
    [
        (["y ~ half", "y ~ nearly_half"], "gaussian"),
        (["y ~ row", "y ~ corrected"], "gaussian"),
        (["y ~ s(row) + z", "y ~ s(corrected)"], "gaussian"),
        (["row ~ x", "corrected ~ x"], "gaussian"),
        (["half ~ x", "nearly_half ~ x"], "binomial"),
    ],
)
def test_a_model_one_row_from_another_gets_noise_or_without_blur_a_refusal(models, family):
    parts = deal(table().assign(**COLUMNS))
    first, second = ideal(models, parts, family).unwrap()
    assert first.noise < 0.01 < second.noise
    assert "noise" in second.warnings[-1]
    assert "exposure" in ideal(models, parts, family, Rules(blur=0)).refusal


@pytest.mark.parametrize(
    ("model", "family", "term"),
    [
        ("high ~ z + x", "binomial", "x"),
        ("never_in_a ~ x + f", "binomial", "f"),
        ("never_in_a ~ s(x) + f", "binomial", "f"),
        ("I(visits*never_in_a) ~ x + f", "poisson", "f"),
    ],
)
def test_separation_is_reported(model, family, term):
    frame = table().assign(high=lambda f: (f.x > 5) * 1, never_in_a=lambda f: f.ill * (f.f != "a"))
    assert f"separation: the term {term} " in ideal(model, deal(frame), family).refusal


def test_a_small_site_is_refused_before_n_is_opened_and_is_not_named():
    frame = table()
    outcome = ideal("y ~ x", {"a": frame[:200], "tiny": frame[200:209], "c": frame[209:]})
    assert "party_rows" in outcome.refusal and "tiny" not in outcome.refusal
    assert opened(outcome) == {"rules", "stops", "run", "salt", "party-rows"}


def test_a_site_with_no_complete_row_is_refused_whatever_the_threshold():
    parts = deal(table().assign(z=lambda f: f.z.where(ROW > 150)))
    assert "at least 1 " in ideal("y ~ z", parts, rules=Rules(party_rows=0)).refusal


def test_two_sites_need_the_rule_changed():
    parts = deal(table(), 2)
    with pytest.raises(hushfit.Refusal, match="sites"):
        hushfit.fit("y ~ x", parts, split="rows")
    assert hushfit.fit("y ~ x", parts, split="rows", rules={"sites": 2}).n == 400


def test_one_strict_site_binds_the_others():
    sites = inputs(("y ~ x",), deal(table()))
    sites["site2"] = replace(sites["site2"], rules=Rules(party_rows=120))
    for outcome in run(row_fit, sites, RowSettings(("y ~ x",))).outputs.values():
        assert "at least 120" in outcome.refusal


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        ("y ~ log(flag)", {}, "site.*log needs positive"),
        ("y ~ wage", {}, "site0 has no column 'wage'"),
        ("y ~ s(f)", {}, "text.*turn levels into numbers"),
        ("visits ~ x", {"family": "binomial"}, "0 or 1"),
        ("y ~ x", {"family": "poisson"}, "count"),
        ("x ~ y", {"family": "poisson"}, "quasipoisson"),
        ("y ~ x", {"family": "gamma"}, "above 0"),
        ("y ~ x", {"family": "tweedie"}, "family"),
        ("y ~ x", {"weights": "x - 1"}, "weight cannot be negative"),
        ("y ~ x", {"subset": "f == b"}, 'write "b"'),
        ("Surv(y, ill) ~ x + strata(.party)", {"family": "cox"}, "time cannot be negative"),
        ("Surv(x, ill) ~ z", {"family": "cox"}, r"needs \+ strata\(.party\)"),
        ("cbind(visits, 3 - visits) ~ x", {"family": "binomial"}, "no count may pass its total"),
    ],
)
def test_bad_input_is_named(model, options, words):
    with pytest.raises(hushfit.BadInput, match=words):
        fit(model, table(), **options)


def test_an_empty_subset_is_named():
    assert "in the subset x > 99, and" in ideal("y ~ x", deal(table()), subset="x > 99").refusal


def test_a_column_of_numbers_here_and_text_there_needs_c():
    parts = deal(table().assign(stage=lambda f: f.flag.astype(int)))
    parts["site2"] = parts["site2"].assign(stage="2b")
    assert "numbers at some sites and text" in ideal("y ~ stage", parts).refusal
    assert ideal("y ~ C(stage)", parts).result[0].design.size == 3
