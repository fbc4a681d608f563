import dataclasses

import pytest
from browser import chromium, visit  # noqa: F401
from report.pages import (
    DOSE,
    GROUP,
    HOSTILE,
    LEVELS,
    OUTCOME,
    PEOPLE,
    effect_titles,
    plotted_text,
    read,
    row_fit,
    titles,
    words,
)

import hushfit

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def check_layout(page, pictures):
    widths = page.eval_on_selector_all("img", "all => all.map(each => each.naturalWidth)")
    assert len(widths) == pictures and all(widths)
    for width in 1440, 380:
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_score(visit, tmp_path):  # noqa: F811
    path = tmp_path / "score.html"
    score = hushfit.score(PEOPLE["x"] / 100, PEOPLE["y"], network="wan", report=path)
    page = visit(path)
    assert "probably misses a pattern" in page.inner_text(".verdict")
    assert f"{score.edges} edges among 360 rows" in page.inner_text(".verdict")
    assert "Both learned only the number of edges" in page.inner_text(".learned")
    assert "This was a simulation" in page.inner_text(".learned")
    assert f"Rounds\n{score.cost.rounds}\nOn the modelled wan" in page.inner_text(".cost")
    assert f"this model: {score.connectedness:.3f}" in plotted_text(read(path))
    check_layout(page, 1)


def test_several_models_come_best_first(visit, tmp_path):  # noqa: F811
    fit = row_fit("y ~ x", "y ~ s(x) * sex + z")
    path = fit.report(tmp_path / "fit.html")
    page = visit(path)
    assert "The best of 2 models, by AIC, is y ~ s(x) * sex + z" in page.inner_text(".verdict")
    best, other, nested = page.locator(".comparison tbody tr").all_inner_texts()
    assert f"{fit.aic:.1f}" in best and "follow a pattern along x" in other
    assert "against y ~ x" in nested
    first, second = read(path).select(".model")
    assert titles(first) == ["z", "s(x):sex", "Residuals by x", "Residual score"]
    assert f"{fit.coefficients['z']:.5g}" in words(first)
    assert "Breusch-Godfrey" in " ".join(map(words, second.select(".flagged")))
    assert "belong to one party" not in page.content()
    check_layout(page, len(titles(read(path))))


def test_hostile_names_stay_text(visit, tmp_path):  # noqa: F811
    fit = row_fit(HOSTILE)
    path = fit.report(tmp_path / "hostile.html")
    page = visit(path)
    assert page.title() == f"Model of {OUTCOME} · hushfit"
    assert f"{GROUP}[{LEVELS[1]}]" in page.inner_text("main")
    assert page.locator("b, script").count() == 0
    assert "\u202e" not in page.content()
    labels = {DOSE, f"effect on {OUTCOME}", *LEVELS[:3], r"東京\x1b\u202e"}
    assert labels <= plotted_text(read(path))
    check_layout(page, len(titles(read(path))))


def test_terms_that_are_not_drawn_are_named(tmp_path):
    slopes = [f"w{index}" for index in range(13)]
    fit = row_fit(f"ill ~ {' + '.join(slopes)} + w0:x:z + town", family="binomial")
    page = read(fit.report(tmp_path / "many.html"))
    assert effect_titles(page) == ["town"]
    assert f"not drawn: {', '.join(slopes)}, w0:x:z." in words(page)
    assert "effect on log odds of ill" in plotted_text(page)


def test_a_saved_model_has_a_report_without_a_cost(tmp_path):
    row_fit("visits ~ s(x)", family="poisson").save(tmp_path / "model.json")
    page = read(hushfit.load(tmp_path / "model.json").report(tmp_path / "saved.html"))
    assert titles(page) == ["s(x)", "Residuals by x", "Residual score"]
    assert "effect on log visits" in plotted_text(page)
    assert page.select(".learned") and not page.select(".cost")
    assert "simulation" not in words(page).lower()


def test_a_party_sees_only_its_own_binned_residuals(stage):
    stage.cast("clinic", "bureau")
    stage.study(task="fit", split="columns", models=["y ~ x + sex"])
    stage.tables(clinic=PEOPLE[:120]["x", "sex"], bureau=PEOPLE[:120]["y", "z"])
    results = stage.together(**{name: {"report": f"{name}.html"} for name in stage.addresses})
    clinic, bureau = (read(stage.folder / f"{name}.html") for name in stage.addresses)
    position = f"{results['clinic'].diagnostics.binned_residuals.bins[0].position:.6g}"

    assert "Residuals by x" in titles(clinic) and position in words(clinic)
    assert "Only clinic learned them" in words(clinic)
    assert "Residuals by x" not in titles(bureau) and position not in words(bureau)
    assert "There are no binned residuals here" in words(bureau)
    assert "holds only what bureau learned" in words(bureau)
    assert "simulation" not in words(bureau).lower()
    assert "x" in plotted_text(bureau)

    simulated = dataclasses.replace(results["clinic"], viewer=None)
    page = read(simulated.report("simulated.html"))
    assert "In a real run they go only to the holder of x" in words(page)
