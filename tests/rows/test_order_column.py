"""A column that only orders the checks takes no part in choosing the rows."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from rows.sites import EXACT, deal, fit, ideal, ideal_fit, table

from hushfit.protocols.rows import releases, residuals, site


def with_visits(gaps=slice(None, None, 3)):
    frame = table().assign(visit=np.random.default_rng(1).uniform(100, 200, 400).round(2))
    frame.loc[frame.index[gaps], "visit"] = np.nan
    return frame


def durbin_watson(frame, residuals):
    parts = deal(frame.assign(r=residuals)).values()
    ordered = (p.sort_values("visit", kind="stable", na_position="first") for p in parts)
    return sum((part.r.diff() ** 2).sum() for part in ordered) / (residuals @ residuals)


def test_rows_that_lack_it_are_fitted_and_come_first():
    frame = with_visits()
    ours = fit("y ~ x + f", frame, order_by="visit", rules={"blur": 0})
    pooled, checks = smf.ols("y ~ x + f", frame).fit(), ours.diagnostics
    assert (ours.n, ours.dropped) == (400, 0)
    assert ours.coefficients["x"] == pytest.approx(pooled.params["x"])
    assert checks.durbin_watson == pytest.approx(durbin_watson(frame, pooled.resid))
    first, *others = checks.binned_residuals.bins
    assert checks.binned_residuals.column == "visit" and len(others) > 8
    assert first.rows == pytest.approx(np.sum(~(frame.visit > first.high)), abs=5)


@pytest.mark.parametrize("gaps", [slice(100), slice(None), slice(1, None, 2)])
@pytest.mark.parametrize("model", ["ill ~ f", "ill ~ s(x)"])
def test_it_changes_no_estimate_wherever_the_gaps_are(model, gaps, monkeypatch):
    monkeypatch.setattr(site, "LONG_CHUNK", 11)
    frame = with_visits(gaps)
    ordered, plain = (ideal_fit(model, frame, "binomial", order_by=x) for x in ("visit", None))
    assert ordered.coefficients == pytest.approx(plain.coefficients, rel=1e-5)


def test_gaps_that_a_term_fills_are_ordered_alike():
    frame, model = with_visits(), "y ~ ifelse(is.na(visit), 150, visit)"
    ours = ideal_fit(model, frame, order_by="visit")
    pooled = smf.ols("y ~ visit", frame.fillna(150)).fit()
    assert ours.n == 400
    assert ours.diagnostics.durbin_watson == pytest.approx(durbin_watson(frame, pooled.resid))


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("y ~ visit", {}),
        ("y ~ log(visit)", {}),
        ("y ~ x", {"weights": "visit"}),
        ("y ~ x", {"subset": "visit > 0"}),
    ],
)
def test_a_row_that_the_model_cannot_use_is_still_left_out(model, options):
    frame = with_visits()
    assert ideal_fit(model, frame, order_by="visit", **options).n == frame.visit.count()


def agreed_on(frame):
    """What is opened about the columns before the fit."""
    outcome = ideal("y ~ x", deal(frame), rules=EXACT, order_by="visit")
    kinds = releases.PARTY_ROWS, releases.ROWS, releases.QUANTILES, releases.SPACING
    return repr([outcome.values(each) for each in kinds])


def test_a_site_cannot_place_the_few_values_that_the_others_have():
    """The first site has the column, and elsewhere only five people do."""
    frame, few = with_visits(slice(105, None)), slice(395, None)
    seen = set()
    for value in np.nan, 0.5, 150.5, 999.5:
        frame.loc[few, "visit"] = value + np.arange(5) / 10
        seen.add(agreed_on(frame))
    assert len(seen) == 1


@pytest.fixture
def opened(monkeypatch):
    """The pooled moments and products of each fit, as the first site has them."""
    seen, tests = [], residuals._with_tests

    def spy(found, moments, products, *more):
        seen.append((moments * found.n, products[1]))
        return tests(found, moments, products, *more)

    monkeypatch.setattr(residuals, "_with_tests", spy)
    return seen


def standard_residuals(model, frame):
    found = smf.ols(model, frame).fit().resid.to_numpy()
    return found / np.sqrt(np.mean(found**2))


def test_the_sums_over_neighbours_hide_the_rows_at_the_ends(opened):
    """Another order can put any other row there, and two runs would then give its residual."""
    misses = []
    for seed in range(12):
        frame = table(200, seed)
        ideal("y ~ 1", parts := deal(frame), order_by="rows").unwrap()
        z, ends = standard_residuals("y ~ 1", frame), np.cumsum([*map(len, parts.values())])
        (_, squares, _, _, serial, lags, steps), [by_lag] = opened[-1]
        lasts, firsts = z[ends - 1], z[ends % 200]
        of_squares, of_sum = (
            squares - lags - lasts @ lasts,
            abs(by_lag) * 200**0.5 - abs(lasts.sum()),
        )
        misses.append([of_squares, of_sum, squares + lags - 2 * serial - steps - firsts @ firsts])
    assert np.std(misses, axis=0).min() > 1


def test_that_noise_leaves_the_checks_close():
    frame = table(300)
    noisy, exact = (fit("y ~ x + f", frame, rules={"blur": x}).diagnostics for x in (1, 0))
    assert noisy.durbin_watson == pytest.approx(exact.durbin_watson, abs=0.025)
    assert noisy.breusch_godfrey == pytest.approx(exact.breusch_godfrey, rel=0.05)
