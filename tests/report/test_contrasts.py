"""A contrast is the difference of predictions that it says it is."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from report.pages import row_fit

import hushfit
from hushfit.protocols.statistics.contrasts import applicable, weights

MODEL = "visits ~ ns(x, df=3) * sex + town + log(z)"


def fitted():
    return row_fit(MODEL, family="poisson")


def test_a_sum_of_coefficients_has_the_error_that_the_covariance_gives():
    fit, text = fitted(), "town[b] - 2*town[c]"
    declared = hushfit.FitResult((replace(fit.model, contrasts=(text,)),), "rows", fit.parties)
    mix = np.array([{"town[b]": 1, "town[c]": -2}.get(name, 0) for name in fit.coefficients])
    found = declared.as_json()[0]["contrasts"][text]
    assert found["estimate"] == pytest.approx(mix @ list(fit.coefficients.values()))
    assert found["std_error"] == pytest.approx(np.sqrt(mix @ fit.covariance() @ mix))
    assert found["ratio_high"] == pytest.approx(np.exp(found["conf_high"]))
    assert text in declared.summary()


@pytest.mark.parametrize(
    "text",
    ["townb - log( z )", "town[b] - town[a] - `log(z)`", "townb - log(z) = 0", "townb-log(z) == 0"],
)
def test_a_contrast_may_have_rs_names_and_the_reference_level(text):
    design = fitted().model.design
    assert weights(text, design) == pytest.approx(weights("town[b] - log(z)", design))


def test_two_settings_give_the_ratio_of_their_predictions():
    fit = fitted()
    text = 'x = 4.5, sex = "m", z = 60 vs x = 1, sex = f, z = 40'
    rows = {"x": [4.5, 1.0], "sex": ["m", "f"], "z": [60.0, 40.0], "town": ["a", "a"]}
    one, other = fit.predict(rows).values
    assert np.exp(weights(text, fit.model.design) @ fit.model.weights) == pytest.approx(one / other)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1 vs x = 2", "depends on sex"),
        ("z = 50 vs town = a", "the same columns"),
        ("z = 50 vs z = 50", "cannot tell"),
        ("age = 1 vs age = 2", "no column age"),
        ("town = a vs town = d", "'d', which the fit never saw"),
        ("z = 50 vs 60", "set each column once"),
        ("z = -1 vs z = 50", "log"),
    ],
)
def test_a_bad_contrast_is_explained(text, message):
    with pytest.raises(hushfit.BadInput, match=message):
        weights(text, fitted().model.design)


WORDS = ["z", "town", "=", ",", "vs", "1", "1e999", "NA", "a", '"b"', "(", ")", "`", "-", "c("]


@given(st.lists(st.sampled_from(WORDS), max_size=9))
def test_any_text_gives_weights_or_an_error(words):
    try:
        assert np.isfinite(
            weights(" ".join(["z = 50 vs z =", *words]), fitted().model.design)
        ).all()
    except hushfit.BadInput as error:
        assert str(error)


def test_a_contrast_goes_to_the_models_that_have_its_terms():
    designs = [fitted().model.design, row_fit("y ~ x").model.design]
    assert applicable(["town[b]", "10*x"], designs) == [("town[b]",), ("10*x",)]
    with pytest.raises(hushfit.BadInput, match="names no coefficient"):
        applicable(["height"], designs)
