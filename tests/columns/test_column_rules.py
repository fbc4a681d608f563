"""What a column split refuses, and the noise that it adds in place of refusing."""

import numpy as np
import pytest
from columns.column_runs import EXACT, N, assert_ideal, fit, ideal, linked, normals

import hushfit
from hushfit.deployment.ledger import Ledger
from hushfit.deployment.remembered import Remembered
from hushfit.protocols.disclosure.memory import Memory
from hushfit.tables import open_table

X, Z, W, Y = normals(4)
ROWS = np.arange(N)
STEP, NEXT_STEP = 1.0 * (ROWS > 40), 1.0 * (ROWS > 41)
FAR = np.where(ROWS == 7, 100, Y)


@pytest.mark.parametrize(
    ("model", "a", "b", "message"),
    [
        ("y ~ x + z + w", {"x": X, "w": W}, {"z": 12 * X + 1}, "term z is constant or collinear"),
        ("y ~ z + x + w", {"x": X, "w": W}, {"z": 12 * X + 1}, "term x is constant or collinear"),
        ("y ~ x + z + w", {"x": X}, {"z": Z, "w": X + Z}, "term w is constant or collinear"),
        ("y ~ x + z", {"x": X}, {"z": X + Z * 1e-7}, "term z is constant or collinear"),
        ("y ~ x + w", {"x": X, "w": 2 * X}, {}, "term w is constant or collinear"),
        ("y ~ x + z", {"x": X}, {"z": np.full(N, 0.1)}, "term z is constant or collinear"),
        ("y ~ x + z + w", {"x": STEP, "w": W}, {"z": NEXT_STEP}, "leverage: with the term z"),
        ("y ~ x + z", {"x": STEP, "z": NEXT_STEP}, {}, "leverage: with the term z"),
        ("y ~ x + g", {"x": X}, {"g": ["rare"] * 4 + ["usual"] * (N - 4)}, "level_rows.* of g "),
        ("y ~ w + x", {"w": STEP, "x": 1.0 * (ROWS < 4)}, {}, "level_rows.* of x "),
        ("y ~ C(x):C(w)", {"x": STEP, "w": NEXT_STEP}, {}, "level_rows"),
        ("y ~ bs(x, knots=[1.9])", {"x": X}, {}, "interval_rows"),
        ("y ~ C(x) + z", {"x": ROWS // 5}, {"z": Z}, "coefficient_share"),
        ("y ~ x", {"x": X}, {"y": FAR}, "dominance: .* of y"),
        ("y ~ x + offset(w)", {"x": X, "w": FAR / 9}, {}, "dominance: .* of an offset"),
        ("y ~ offset(w)", {"w": 1e5 * W}, {}, "offset varies far more"),
        ("y ~ x", {"x": X}, {"y": X + Y / 30}, "explained: .* of y"),
        (
            "y ~ poly(x, 6) + d",
            {"x": X.clip(-1, 1)},
            {"d": 1.0 * (ROWS < 5)},
            "equations: .* of d,",
        ),
        ("y ~ x:z", {"x": X}, {"z": Z}, "x:z must use the columns of just one party"),
        ("I(y - x) ~ z", {"x": X}, {"z": Z}, "just one party"),
        ("y ~ te(x, z)", {"x": X}, {"z": Z}, "just one party"),
        ("y ~ .", {"x": X}, {}, "in place of the dot"),
        ("y ~ x + .party", {"x": X}, {}, "has no .party"),
        ("y ~ x", {"x": X}, {"x": X}, "both parties have a column .x."),
        ("y ~ x + wieght", {"x": X, "Weight": W}, {}, "neither.*Did you mean .Weight."),
        ("y ~ wieght", {"Weight": W}, {}, "no column .*wieght.*Did you mean .Weight."),
        ("y ~ log(x)", {"x": X}, {}, "a: log.x. is undefined"),
        ("y ~ x", {"x": X * 1e200}, {}, "x is beyond 1e100"),
        ("y ~ x:w", {"x": X * 1e-90, "w": W * 1e-90}, {}, "x:w is beyond 1e100"),
        ("y ~ x", {"x": X[:9]}, {"y": Y[:9]}, "party_rows"),
    ],
)
def test_refusals_name_their_cause(model, a, b, message):
    with pytest.raises(hushfit.HushfitError, match=message):
        fit(model, a, {"y": Y} | b)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("y ~ x", {"family": "Gamma"}, "no inverse link for Gamma.*Use --link log$"),
        ("exp(y) ~ x - 1", {"family": "Gamma", "link": "log"}, "needs an intercept"),
        ("d ~ x", {"family": "binomial", "link": "log"}, "Use --link logit or probit or cloglog"),
        ("d ~ x", {"family": "binomial", "link": "probit"}, "separation"),
        ("d ~ x", {"family": "nb"}, "Use --family quasipoisson"),
        ("y ~ x", {"cluster": "d"}, "no clustered errors"),
        ("y ~ s(x)", {"smoothing": "gcv"}, "REML only"),
        ("y ~ x", {"subset": "x > z"}, "x > z must use the columns of just one party"),
        ("y ~ x", {"subset": "x > 9"}, "no row is in the subset"),
        ("y ~ x", {"weights": "x"}, "cannot be negative"),
        ("d ~ x", {"family": "binomial", "weights": "abs(x)"}, "must hold the weights"),
        ("y ~ x", {"family": "poisson"}, "b: a Poisson response is a count"),
        ("d ~ x", {"family": "binomial"}, "separation"),
        ("I(d * (z > 0)) ~ I(x > 0)", {"family": "poisson"}, "separation"),
        ("y ~ I(x > 0)", {"weights": "ifelse(x > 0 & x < max, 1e-7, 1)"}, "leverage"),
    ],
)
def test_options_that_cannot_be_met_are_refused(model, options, message):
    a, b = {"x": X, "max": np.full(N, X.max())}, {"y": Y, "z": Z, "d": 1.0 * (X > 0)}
    with pytest.raises(hushfit.HushfitError, match=message):
        fit(model, a, b, **options)


def test_a_column_split_has_two_parties():
    with pytest.raises(hushfit.BadInput, match="two parties, not 3"):
        hushfit.fit("y ~ x", dict.fromkeys("abc", "unread.csv"), split="columns")


def test_rules_count_the_matched_rows_and_not_a_partys_own():
    a, b = linked({"x": X}, {"y": Y})
    matched = np.isin(a["id"], b["id"])
    a["d"] = 1.0 * (~matched | (np.cumsum(matched) <= 2))
    with pytest.raises(hushfit.Refusal, match=r"level_rows.* of d "):
        fit("y ~ x + d", a, b, id="id")
    b["y"] = np.where(np.isin(b["id"], a["id"]), b["y"], 100)
    assert fit("y ~ x", a, b, id="id").n == matched.sum()


def test_joint_leverage_is_checked_closely():
    z = X + Z / 10 + (ROWS == 7)
    top = np.sum(np.linalg.qr(np.column_stack([np.ones(N), X, z]))[0] ** 2, axis=1).max().item()
    tables = {"x": X}, {"z": z, "y": Y}
    assert fit("y ~ x + z", *tables, rules={"leverage": top + 1e-4}).n == N
    with pytest.raises(hushfit.Refusal, match="leverage: with the term z"):
        fit("y ~ x + z", *tables, rules={"leverage": top - 1e-4})


def test_a_curve_with_one_far_row_is_held_level():
    result = fit("y ~ ns(x, df=3)", {"x": np.where(ROWS == 7, 60, X)}, {"y": Y})
    assert "held level" in result.model.warnings[0]


@pytest.mark.parametrize(
    ("models", "a", "b"),
    [
        (["y ~ x", "y ~ z"], {"x": STEP, "z": NEXT_STEP}, {}),
        (["y ~ x", "y ~ z + w"], {"x": STEP, "w": W}, {"z": NEXT_STEP}),
        (["y ~ x", "z ~ x"], {"x": X}, {"z": Y + (ROWS == 7)}),
    ],
)
def test_models_that_differ_in_one_row_get_noise_or_else_are_refused(models, a, b):
    assert min(model.noise for model in fit(models, a, {"y": Y} | b).models) > 0.03
    with pytest.raises(hushfit.Refusal, match="rule exposure"):
        fit(models, a, {"y": Y} | b, rules=EXACT)


def test_ordinary_comparisons_stay_sharp_even_if_collinear_between_models():
    b = {"y": Y + 9, "z": 1970 - 12 * X, "w": W}
    result = fit(
        ["y ~ x + w", "log(y) ~ z + w", "y ~ I(2*x) - 1"], {"x": X}, b, rules={"explained": 1}
    )
    assert max(model.noise for model in result.models) < 0.01


def one_persons_response(first, second):
    """Least squares fits the sum of the response over each level, so two runs give a difference."""
    sums = [
        run.predict({"d": d[d > 0]}).values.sum() for run, d in ((first, STEP), (second, NEXT_STEP))
    ]
    return sums[0] - sums[1]


def test_a_later_run_that_differs_in_one_row_does_not_give_it_away():
    runs = [("y ~ d", {"d": d}, {"y": Y}) for d in (STEP, NEXT_STEP)]
    forgetful = [fit(*each) for each in runs]
    assert abs(one_persons_response(*forgetful) - Y[41]) < 0.1

    memories = Memory(), Memory()
    first, second, again = (fit(*runs[i], memories=memories) for i in (0, 1, 0))
    assert first.model.noise < 0.01 and second.model.noise * np.sqrt(NEXT_STEP.sum()) > 1.5
    assert again.coefficients == first.coefficients


def test_runs_that_differ_in_one_matched_row_are_found_out_on_shares():
    a, b = linked({"x": X}, {"y": Y})
    matched, memories = np.isin(a["id"], b["id"]), (Memory(), Memory())
    a["d"] = 1.0 * (matched & (np.cumsum(matched) > 40))
    a["e"] = 1.0 * (~matched | (np.cumsum(matched) > 41))
    noises = [fit(f"y ~ {x}", a, b, id="id", memories=memories).model.noise for x in "de"]
    assert noises[0] < 0.01 and noises[1] > 0.15


def test_a_run_with_one_row_fewer_gets_noise():
    memories, gap = (Memory(), Memory()), np.where(ROWS == 3, np.nan, Z)
    fit("y ~ x", {"x": X}, {"y": Y}, memories=memories)
    assert fit("y ~ x + z", {"x": X}, {"y": Y, "z": gap}, memories=memories).model.noise > 0.1


def test_a_partners_columns_add_up_over_runs():
    memories, b = (Memory(), Memory()), {"d": 1.0 * (ROWS < 5), "y": Y}
    a = {f"x{index}": x for index, x in enumerate(normals(6, seed=1))}
    fit("y ~ x0 + x1 + x2 + d", a, b, memories=memories)
    with pytest.raises(hushfit.Refusal, match="rule equations"):
        fit("y ~ x3 + x4 + x5 + d", a, b, memories=memories)


def test_refusals_are_counted():
    memories, rules = (Memory(), Memory()), {"stopped_runs": 2}
    for message, row in ("leverage", 0), ("leverage", 1), ("leverage", 1), ("stopped_runs", 2):
        with pytest.raises(hushfit.Refusal, match=message):
            fit("y ~ x", {"x": X + 99 * (row == ROWS)}, {"y": Y}, memories=memories, rules=rules)


def test_a_later_extract_in_another_order_is_checked_person_by_person(tmp_path):
    def noise(size, cut):
        ids = np.random.default_rng(size).permutation(size)
        d = 1.0 * np.where(ids < N, ids > cut, np.random.default_rng(cut).random(size) < 0.5)
        a, b = {"id": ids, "d": d}, {"id": ROWS, "y": Y}
        memories = [
            Remembered(Ledger(tmp_path / k), k, open_table(t))
            for k, t in zip("ab", (a, b), strict=True)
        ]
        return fit("y ~ d", a, b, id="id", memories=memories).model.noise

    assert noise(N + 60, 40) < 0.01 and noise(N + 80, 41) > 0.15


@pytest.mark.parametrize("change", [np.nan, 0])
def test_outcomes_of_a_dozen_people_are_not_left_to_a_search(change):
    memories, b = (Memory(), Memory()), {"y": 1.0 * (Y > 0)}
    tables = ({"x": X, "z": Z}, {"x": np.where(ROWS < 12, change, X), "z": Z * (ROWS >= 12)})
    first, second = (fit("y ~ x + z", a, b, family="binomial", memories=memories) for a in tables)
    assert first.model.noise < 0.01 and second.model.noise > 0.15


def test_noise_that_hides_one_matched_row_grows_with_each_repeat():
    def noise(ids, factor):
        a = {"id": np.arange(N + 40), "x": np.where(ids, factor * np.r_[X, Z[:40]], np.nan)}
        return fit("y ~ x", a, {"id": ROWS, "y": Y}, id="id", memories=memories).model.noise

    memories, rows = (Memory(), Memory()), np.arange(N + 40)
    noise(rows >= 0, 1)
    noises = [noise(rows < N - 1, factor) for factor in range(1, 19)]
    assert 0.1 < 2 * noises[0] < noises[-1]


@pytest.mark.parametrize("way", [fit, ideal])
def test_a_small_level_with_its_own_slopes_cannot_be_solved_for_its_outcomes(way):
    def attempt(rows):
        a = {"f": 1.0 * (rows > ROWS), "x": X, "z": Z}
        return way("y ~ f*x + f*z", a, {"y": 1.0 * (Y > 0)}, family="binomial")

    with pytest.raises(hushfit.Refusal, match="equations: a level of f has under 8 rows"):
        attempt(23)
    attempt(24)


def predictors_and_outcome(rows, predictors, cases):
    columns = {f"x{k}": x for k, x in enumerate(normals(predictors, 0, rows))}
    return columns, {"y": 1 * (np.arange(rows) < cases)}


def test_a_small_tables_coefficients_hold_fewer_bits_than_it_takes_to_name_its_cases():
    """Lattice reduction gave all 12 cases from the first of these."""
    a, b = predictors_and_outcome(50, 6, 12)
    with pytest.raises(hushfit.Refusal, match="rule equations"):
        fit("y ~ " + " + ".join(a), a, b, family="binomial")
    assert fit("y ~ x0 + x1", a, b, family="binomial").n == 50


def test_each_probit_model_adds_equations_of_its_own():
    a, b = predictors_and_outcome(200, 12, 30)
    models = ["y ~ " + " + ".join(list(a)[:count]) for count in (8, 10, 12)]
    with pytest.raises(hushfit.Refusal, match="rule equations"):
        fit(models, a, b, family="binomial", link="probit")
    assert fit(models[-1], a, b, family="binomial", link="probit").n == 200


def test_a_gamma_fit_with_a_tiny_dispersion_keeps_its_errors():
    x, noise = normals(2)
    tables = {"x": x, "z": x**2}, {"y": np.exp(x / 2 + noise / 5000)}
    options = {"family": "Gamma", "link": "log", "rules": {"explained": 1}}
    assert_ideal("y ~ x", *tables, within=0.05, relative=0.02, deviance=5, **options)


@pytest.mark.parametrize(
    "term", ['s(day, bs="cc", boundary=c(0, 100))', "ns(day, df=3, boundary=c(0, 100))"]
)
def test_rows_on_a_lower_boundary_lie_within_it(term):
    day = np.arange(200) % 100
    y = np.cos(day / 16) + np.random.default_rng(0).normal(size=200)
    assert fit(f"y ~ {term}", {"day": day}, {"y": y}).model.n == 200


def test_a_surface_that_lost_knots_says_so():
    random = np.random.default_rng(0)
    x, z = random.integers(0, 3, 200), random.uniform(size=200)
    model = fit("y ~ te(x, z, k=4)", {"x": x, "z": z}, {"y": z + random.normal(size=200)}).model
    assert any("te(x, z, k=4) has fewer knots" in each for each in model.warnings)
