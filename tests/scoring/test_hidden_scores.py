import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hushfit
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.linkage.link import Link
from hushfit.protocols.residual.normalisation import Column
from hushfit.protocols.scoring import plain, repeats
from hushfit.protocols.scoring.outliers import edges_of_noise
from hushfit.protocols.scoring.terms import Side, Terms
from hushfit.protocols.statistics.residual_graph import count_edges
from hushfit.sim import run

rng = np.random.default_rng(0)
F = rng.normal(size=200).round(1)
Y = F + rng.normal(size=200)
AT_LAB, AT_CLINIC = rng.permutation(80), rng.permutation(np.arange(20, 200))


def linked(f=F, y=Y, **options):
    parties = {
        "lab": {"id": AT_LAB, "f": f[AT_LAB]},
        "clinic": {"id": AT_CLINIC, "y": y[AT_CLINIC], "t": -F[AT_CLINIC]},
    }
    return hushfit.score("f", "y", parties=parties, id="id", **options)


@pytest.mark.parametrize("hide", [1, 0])
@pytest.mark.parametrize(
    ("order_by", "rows", "keys"),
    [("predicted", AT_LAB, F), ("rows", AT_LAB, 0 * F), ("t", AT_CLINIC, -F)],
)
def test_hidden_and_open_matches_give_the_pooled_count(hide, order_by, rows, keys):
    f, y = F.copy(), Y.copy()
    f[[5, 30]], y[[30, 31, 150]] = np.nan, np.nan
    result = linked(f, y, order_by=order_by, rules={"hide_matches": hide})
    used = rows[(rows >= 20) & (rows < 80) & ~np.isnan(y - f)[rows]]
    assert result.edges == count_edges((y - f)[used[np.argsort(keys[used], kind="stable")]])
    dropped = 5 if hide else 2  # so few incomplete rows are not looked up
    assert (result.n, result.dropped) == (58, dropped)
    assert result.to_dict()["match_rate"] == (58 + dropped) / 80
    assert ("the IDs that both hold" in " ".join(result.summary().split())) != hide


def test_a_placeholder_in_a_row_without_a_partner_cannot_drown_the_residuals():
    y = np.where(np.isin(np.arange(200), [150, 151]), 1e20, Y)
    with pytest.raises(hushfit.BadInput, match="--missing"):
        linked(y=y)


@pytest.mark.parametrize(
    ("far", "hide", "rule"),
    [([50], 1, "dominance"), ([50, 60], 1, "exposure"), ([50, 60], 0, "observed_spread")],
)
def test_predictions_aimed_at_one_person_are_refused(far, hide, rule):
    with pytest.raises(hushfit.Refusal, match=rule):
        linked(f=F - 1e4 * np.isin(np.arange(200), far), rules={"hide_matches": hide})


def test_far_predictions_are_refused_alike_if_none_has_a_partner():
    with pytest.raises(hushfit.Refusal, match="exposure"):
        linked(f=F - 1e4 * np.isin(np.arange(200), [1, 2]))


def test_rows_without_a_partner_do_not_disguise_an_aimed_prediction():
    decoys = np.isin(np.arange(200), [1, 2, 3, 4, 5, 50])
    with pytest.raises(hushfit.Refusal, match="observed_spread"):
        linked(f=F + 1e4 * decoys, y=Y + 1e4 * (np.arange(200) > 150))


def test_later_scores_of_the_same_people_get_noise_that_a_repeat_keeps(tmp_path):
    def attempt(shift, **options):
        f = F + shift * 1e-9
        parties = {"a": {"id": np.arange(200), "f": f}, "b": {"id": np.arange(200), "y": Y}}
        return hushfit.score("f", "y", parties=parties, order_by="rows", ledger=tmp_path, **options)

    first, *later = (attempt(shift) for shift in range(4))
    assert (first.edges, first.noise) == (count_edges(Y - F), 0)
    assert 0 < later[0].noise < later[1].noise < later[2].noise < 1
    assert "noise" in later[0].warnings[0]
    assert attempt(2).edges == later[1].edges
    assert attempt(0).edges == first.edges
    with pytest.raises(hushfit.Refusal, match="exposure"):
        attempt(4)
    with pytest.raises(hushfit.Refusal, match="blur=0"):
        attempt(1, rules={"blur": 0})
    assert attempt(5, rules={"exposure": 1}).edges == first.edges


def test_a_slightly_stricter_rule_buys_no_fresh_noise_to_average(tmp_path):
    parties = {"a": {"id": range(200), "f": F}, "b": {"id": range(200), "y": Y}}
    noises = [
        hushfit.score("f", "y", parties=parties, ledger=tmp_path, rules={"exposure": limit}).noise
        for limit in (0.9, 0.8999, 0.8998)
    ]
    assert 0 < 1.5 * noises[1] < noises[2]


def test_a_refusal_costs_no_turn_but_refusals_are_counted(tmp_path):
    def attempt(factor, **rules):
        parties = {"a": {"id": range(200), "f": factor * F}, "b": {"id": range(200), "y": Y}}
        return hushfit.score("f", "y", parties=parties, ledger=tmp_path, rules=rules)

    with pytest.raises(hushfit.Refusal, match="observed_spread"):
        attempt(1000)
    assert attempt(1).noise == 0
    with pytest.raises(hushfit.Refusal, match="stopped_runs"):
        attempt(2, stopped_runs=1)
    assert attempt(1000, observed_spread=0).noise > 0


def test_the_noise_is_as_large_as_the_result_says():
    link = Link(np.arange(200), 200, 200, (200, 200))
    found = [
        plain.score([Side(link, F, None, a), Side(link, Y, None, b)], Terms(persons=1))
        for a, b in rng.normal(size=(150, 2, 1))
    ]
    size = np.std([each.edges for each in found]) / (repeats.REFERENCE_DEVIATION * 200**0.5)
    assert size == pytest.approx(found[0].noise, rel=0.2)


@pytest.mark.parametrize("lone", [5, 30])
def test_a_lone_risk_is_refused_whether_or_not_it_has_a_partner(lone):
    risks = np.where(np.arange(200) == lone, 0.9, 0.5)
    with pytest.raises(hushfit.Refusal, match="rule leverage"):
        linked(risks, np.arange(200) % 2, family="binomial")


def with_gaps(values, is_used, unused, seed=0):
    """The row at 100 is the one in question."""
    others = np.random.default_rng([seed, is_used]).permutation(100)[: unused - 1 + is_used]
    return np.where(np.isin(np.arange(200), [*others, *[100] * (not is_used)]), np.nan, values)


def explained(found):
    """Of the variance in whether a row is used, from the counts without it and with it."""
    return np.corrcoef(np.ravel(found), np.repeat([0, 1], len(found[0])))[0, 1] ** 2


@pytest.mark.parametrize("holder", [0, 1])
@pytest.mark.parametrize(
    ("shape", "value", "bias"),
    [(np.positive, 6.5, 0), (np.positive, -2, 0), (np.exp, 14, 0), (np.positive, 6.5, 3)],
    ids=["apart", "ordinary", "in a long tail", "beside a bias"],
)
def test_a_row_that_a_close_model_misses_does_not_show_if_it_is_used(holder, shape, value, bias):
    def edges(seed, is_used, rules):
        f, errors = (
            shape(F.clip(-2.5, 2.5)),
            np.random.default_rng([seed, is_used]).normal(size=200),
        )
        columns = [f.copy(), f + (errors + bias) / 50]
        columns[holder][100] = value
        columns[1 - holder] = with_gaps(columns[1 - holder], is_used, 20, seed)
        links = [Link(np.where(np.isnan(x), -1, range(200)), 180, 200, (200, 200)) for x in columns]
        sides = [Side(k, np.nan_to_num(x), None, [0]) for k, x in zip(links, columns, strict=True)]
        return plain.score(sides, Terms(rules=rules)).edges

    exact, capped = (
        explained([[edges(seed, is_used, rules) for seed in range(40)] for is_used in (0, 1)])
        for rules in (Rules(blur=0), Rules())
    )
    assert capped < 0.8 < 0.93 < exact


@pytest.mark.parametrize("is_used", [True, False])
def test_a_huge_shift_cannot_make_the_count_turn_on_one_row(is_used):
    f, y = np.where(np.arange(200) == 100, -5, F) - 700, with_gaps(Y, is_used, 20)
    exact = hushfit.score(f, y, order_by="rows", rules={"blur": 0})
    assert (exact.edges >= exact.n) == is_used
    with pytest.raises(hushfit.Refusal, match="by the same amount"):
        hushfit.score(f, y, order_by="rows")
    assert hushfit.score(F - 20, y).verdict == "above"


def test_a_capped_outlier_still_lowers_the_score_and_the_result_names_the_cap():
    y = with_gaps(np.where(np.arange(200) == 100, F + 3, F + (Y - F) / 50), True, 20)
    result, exact = (hushfit.score(F, y, rules={"blur": blur}) for blur in (1, 0))
    assert exact.edges < 10 and result.edges > 30 and result.verdict == "below"
    assert "at most 11 standard deviations" in " ".join(result.summary().split())
    assert (result.to_dict()["cap"], exact.cap) == (10.7, None)


@settings(max_examples=15)
@given(st.integers(0, 99), st.integers(1, 30), st.sampled_from([0, 1e-4, 1]), st.floats(0, 9))
def test_the_noise_for_faint_predictions_equals_its_ideal(seed, unused, spread, outlier):
    f, y = with_gaps(F * spread, True, unused, seed), np.r_[outlier, Y[1:] - F[1:]]
    links = [
        Link(np.where(np.isnan(x), -1, range(200)), 200 - unused, 200, (200, 200)) for x in (f, y)
    ]
    own = dict(zip("ab", map(Column, (f, y), links), strict=True))
    real = run(edges_of_noise, own, Rules(), seed=0).outputs["a"]
    ideal, _ = edges_of_noise.ideal(None, [*own.values()], Rules())
    assert (real.result, real.refusal) == (ideal.result, ideal.refusal)


def test_nearly_constant_predictions_do_not_show_whether_an_outlier_is_used():
    y, found = np.where(np.arange(200) == 100, 7, Y - F), []
    for is_used in False, True:
        columns = (with_gaps(np.roll(F, seed) / 100, is_used, 3, seed) for seed in range(8))
        found.append([hushfit.score(f, y, order_by="rows", seed=1) for f in columns])
    assert len({each.noise for row in found for each in row} - {0}) == 1
    edges = np.array([[each.edges for each in row] for row in found])
    assert np.ptp(edges.mean(axis=1)) < 4 * np.sqrt(edges.var(axis=1, ddof=1).mean())


def test_a_close_fit_to_a_long_tail_keeps_its_exact_count():
    f = np.exp(F)
    y = with_gaps(f + (Y - F) / 4, True, 3)
    result = hushfit.score(f, y, order_by="rows")
    assert (result.edges, result.noise) == (count_edges((y - f)[~np.isnan(y)]), 0)
