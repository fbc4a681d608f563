"""R's formulas through the whole row fit, the saved model and the report."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from pooled_fit import FROM_R, SOME, TABLE
from rows.sites import ideal_fit, table
from scipy.special import xlogy

import hushfit
from hushfit.fitting.settings import FitSettings
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.statistics.table import Text

FRAME = pd.DataFrame(
    {k: np.array(v.levels)[v.codes] if isinstance(v, Text) else v for k, v in TABLE.items()}
)
CELLS = ["f[b]:g[u]", "f[c]:g[u]", "f[a]:g[v]", "f[b]:g[v]", "f[c]:g[v]"]


@pytest.mark.parametrize(
    "text",
    [
        "y ~ poly(age, 2) * g",
        "y ~ scale(age) * x",
        "y ~ cut(age, c(25, 40, 60, Inf))",
        "y ~ ifelse(is.na(gap), 0, gap) + is.na(gap)",
        'y ~ factor(f, levels = c("c", "a"), labels = c("C", "A"))',
    ],
)
def test_the_rows_and_coefficients_are_those_of_lm(text):
    result, in_r = ideal_fit(text, FRAME), FROM_R["lm"][text]
    assert result.n == in_r["n"] == np.isfinite(result.predict(FRAME).values).sum()
    assert [*result.coefficients.values()] == pytest.approx([*in_r["coefficients"].values()])


@pytest.mark.parametrize(
    ("text", "in_r", "within"),
    [
        ("y ~ s(x) + s(age) + f", "usual", 0.2),
        ('y ~ treated + x + s(ward, bs = "re")', "reml", 0.05),
        ("y ~ te(x, z, k = c(6, 4))", "reml", 0.5),
    ],
)
def test_a_smooth_is_close_to_mgcv_under_default_rules(text, in_r, within, tmp_path):
    ideal_fit(text, FRAME, rules=Rules()).save(tmp_path / "model.json")
    result, expected = hushfit.load(tmp_path / "model.json"), FROM_R[in_r][text]
    gaps = (result.predict(FRAME).values[SOME] - expected["fitted"]) / expected["fitted_errors"]
    assert abs(gaps).max() < within
    assert result.edf == pytest.approx(expected["edf"], abs=0.5)
    assert result.model.tests[-1].term in result.summary()


@pytest.mark.parametrize(
    ("terms", "columns"),
    [
        ("f*g", ["f[b]", "f[c]", "g[v]", "f[b]:g[v]"]),
        ("f/g", ["f[b]", "f[c]", "f[b]:g[v]", "f[c]:g[v]"]),
        (
            "f*g + f:g:age",
            ["f[b]", "f[c]", "g[v]", "f[b]:g[v]", *(f"{cell}:age" for cell in CELLS)],
        ),
    ],
)
def test_an_empty_cell_loses_the_coefficients_that_r_gives_as_na(terms, columns, tmp_path):
    is_left = (FRAME.f != "a") | (FRAME.g != "u")
    ideal_fit(f"y ~ {terms}", FRAME[is_left]).save(tmp_path / "model.json")
    result, coded = hushfit.load(tmp_path / "model.json"), pd.get_dummies(FRAME[["f", "g", "age"]])
    parts = (name.replace("[", "_").replace("]", "").split(":") for name in columns)
    x = np.column_stack([np.ones(400), *(coded[each].prod(axis=1) for each in parts)]).astype(float)
    expected = np.linalg.lstsq(x[is_left], FRAME.y[is_left])[0]
    assert result.coefficients == pytest.approx(
        dict(zip(["(Intercept)", *columns], expected, strict=True))
    )
    assert np.array_equal(np.isfinite(result.predict(FRAME).values), is_left)
    assert "f:g has an empty cell: no row has f[a]:g[u]" in result.warnings[0]


@pytest.mark.parametrize("seed", range(4))
def test_empty_cells_are_found_beside_rows_that_stand_alone_at_their_site(seed):
    """Those rows are shaken, so the blurred matrix has no exact zeros."""
    cells = [(f, g) for f in "abcde" for g in "uvw" if f + g not in ("av", "bw", "cv", "dw")]
    random, tables = np.random.default_rng(seed), []
    for site in range(3):
        rows = np.repeat(cells, [1 if (site, each) == (0, cells[3]) else 6 for each in cells], 0)
        tables.append(
            pd.DataFrame(rows, columns=["f", "g"]).assign(y=random.normal(size=len(rows)))
        )
    result = hushfit.fit("y ~ f*g", dict(zip("abc", tables, strict=True)), split="rows")
    assert len(result.coefficients) == len(cells)


@pytest.mark.parametrize("seed", range(6))
def test_a_collinear_term_is_named_beside_a_long_tail(seed):
    x, w, v, y = np.random.default_rng(seed).normal(size=(4, 150))
    table = pd.DataFrame({"x": np.exp(x), "w": w, "v": v, "u": w + v, "y": y})
    with pytest.raises(hushfit.Refusal, match=r"the term u\b.* collinear"):
        ideal_fit("y ~ ns(x, df=5) + w + v + u", table)


def test_an_interaction_that_would_lose_every_coefficient_is_refused():
    with pytest.raises(hushfit.Refusal, match="empty cell"):
        ideal_fit("y ~ f*g", FRAME[(FRAME.f != "c") & ((FRAME.f != "a") | (FRAME.g != "u"))])


def cox(response, terms, **options):
    model = f"Surv(exposure, {response}) ~ {terms} + strata(.party)"
    return ideal_fit(model, table(), "cox", **options)


def test_events_may_be_coded_1_and_2_as_in_r():
    assert cox("ill + 1", "x").coefficients == pytest.approx(cox("ill", "x").coefficients)
    with pytest.raises(hushfit.Refusal, match="both 0 and 2"):
        cox("2*ill", "x")


def test_an_effect_may_differ_by_stratum():
    whole = cox("ill", "f*strata(flag)").coefficients
    first, second = (cox("ill", "f", subset=f"flag == {k}").coefficients["f[b]"] for k in (0, 1))
    assert len(whole) == 4 and whole["f[b]"] == pytest.approx(first, abs=1e-4)
    assert whole["f[b]:strata(flag)[1]"] == pytest.approx(second - first, abs=1e-4)


def test_a_weighted_cox_model_has_robust_errors_unless_told_otherwise():
    models = ("Surv(t, d) ~ x + strata(.party)",)
    weighted = partial(FitSettings, split="rows", models=models, family="cox", weights="w")
    each = weighted(), weighted(errors="model"), weighted(weights=None)
    assert [settings.for_rows().errors for settings in each] == ["robust", "model", "model"]


@pytest.mark.parametrize(
    ("model", "family", "weights"),
    [("cbind(cases, size - cases)", "binomial", None), ("cases/size", "quasipoisson", "size")],
)
def test_groups_of_very_unequal_size_are_fitted(model, family, weights):
    rng = np.random.default_rng(2)
    size = np.ceil(rng.lognormal(5, 1.2, 64))
    frame = table(64).assign(size=size, cases=rng.binomial(size.astype(int), 0.13))
    result = ideal_fit(f"{model} ~ f + x + z", frame, family, Rules(), weights=weights)
    assert result.predict(frame).values == pytest.approx(0.13, abs=0.08)


def test_predicting_outside_the_fitted_range_warns():
    result = ideal_fit("y ~ s(age) + x", FRAME)
    assert not result.predict(FRAME).warnings
    beyond = {"age": [50, 95], "x": [0.5, 0.5]}
    (warning,) = result.predict(beyond).warnings
    assert "age is outside" in warning and warning in result.as_json(beyond)[0]["warnings"]


def test_a_large_offset_is_a_change_of_response():
    with_offset, moved = (ideal_fit(f, FRAME) for f in ("y ~ x + offset(9*age)", "y - 9*age ~ x"))
    assert with_offset.coefficients == pytest.approx(moved.coefficients)


def test_a_search_that_starts_at_its_end_is_not_held_up_by_noise():
    frame = table(seed=168755)  # the null model's first loss comes out low
    result = ideal_fit("visits ~ x*f + z + offset(log(exposure))", frame, "poisson")
    mean = frame.exposure * frame.visits.sum() / frame.exposure.sum()
    null_deviance = 2 * xlogy(frame.visits, frame.visits / mean).sum()
    assert result.model.null_deviance == pytest.approx(null_deviance)
