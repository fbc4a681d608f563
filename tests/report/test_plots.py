import asyncio
import dataclasses
import io

import numpy as np
import pytest
from bs4 import BeautifulSoup
from matplotlib.collections import LineCollection, PatchCollection
from msgspec.structs import replace
from report.pages import DOSE, GROUP, HOSTILE, PEOPLE, SITES, read, row_fit, words

import hushfit
from hushfit.protocols.statistics.diagnostics import Diagnostics
from hushfit.protocols.statistics.residual_graph import count_edges, drawn_edges, standardise
from hushfit.render.plots import sheet
from hushfit.results.effects import effects
from hushfit.results.figures import Band, Figure, Intervals


@pytest.mark.parametrize(
    ("formula", "along"),
    [
        ("y ~ s(x) * sex", "x"),
        ("y ~ sex + sex:ns(x, df=3)", "x"),
        ("y ~ z * bs(x, df=4)", "x"),
        ("y ~ sex * town", "town"),
    ],
)
def test_an_interaction_is_the_prediction_less_its_mean(formula, along):
    fit = row_fit(formula, exact=True)
    (effect,) = effects(fit.model)
    assert len(effect.series) > 1
    for name, curve in effect.series.items():
        setting = name if effect.by == "sex" else float(name)
        rows = {along: list(curve.levels) or curve.x, effect.by: [setting] * len(curve.x)}
        expected, mean = fit.predict(rows), PEOPLE["y"].mean()
        assert curve.effect + mean == pytest.approx(expected.values, abs=1e-5)
        assert curve.upper + mean == pytest.approx(expected.upper, abs=1e-5)


def test_plot_draws_the_curves():
    fit = row_fit("visits ~ s(x)", family="poisson")
    spline, bins, *_ = fit.plot().axes
    assert spline.lines[0].get_ydata() == pytest.approx(fit.curves()[0].effect)
    assert list(bins.lines[1].get_ydata()) == fit.binned_residuals()["mean_residual"].to_list()


@pytest.mark.filterwarnings("ignore:Glyph")
def test_a_figure_does_not_typeset_names():
    figure = row_fit(HOSTILE).plot()
    figure.savefig(io.BytesIO(), dpi=30)  # the names are not valid mathtext
    assert figure.axes[0].get_xlabel().endswith(DOSE)


def test_a_model_with_nothing_to_draw(tmp_path):
    fit = row_fit("ill ~ 1", family="binomial")
    fit = dataclasses.replace(fit, models=(replace(fit.model, diagnostics=Diagnostics(fit.n)),))
    page = read(fit.report(tmp_path / "null.html"))
    assert not page.select("figure") and "nothing along which" in words(page)
    with pytest.raises(hushfit.BadInput, match="no curve"):
        fit.plot()


def test_blocking_calls_work_in_a_running_event_loop():
    async def cell():
        score = hushfit.score(PEOPLE["x"][:40], PEOPLE["y"][:40], order_by="rows")
        fit = hushfit.fit("visits ~ x", SITES, split="rows", family="poisson")
        await asyncio.sleep(0)
        return score, fit

    score, fit = asyncio.run(cell())
    assert score.edges == count_edges((PEOPLE["y"] - PEOPLE["x"])[:40])
    assert score.frame().select("n", "edges", "rounds").row(0) == (
        40,
        score.edges,
        score.cost.rounds,
    )
    for result in score, fit:
        assert repr(result.summary()) == repr(result) == str(result)
    assert f"{score.connectedness:.3f}" in score._repr_html_()
    assert f"{fit.coefficients['x']:.5g}" in fit._repr_html_()


def test_a_notebook_cell_keeps_names_as_text():
    cell = BeautifulSoup(row_fit(HOSTILE)._repr_html_(), "html.parser")
    assert GROUP in words(cell) and not cell.select("img, b, script")
    assert "mathjax_ignore" in cell.div["class"]


@pytest.mark.parametrize("n", [12, 170])
def test_the_residual_graph_has_every_circle_and_edge(n):
    residuals, keys = np.random.default_rng(n).standard_t(4, size=(2, n))
    figure = hushfit.plot_residual_graph([*residuals, np.nan], order_by=[*keys, 0])
    ordered = residuals[np.argsort(keys)]
    circles, edges = {}, set()
    for collection in (each for axes in figure.axes for each in axes.collections):
        if isinstance(collection, LineCollection):
            edges |= {tuple(ends[:, 0] - 1) for ends in collection.get_segments()}
        if isinstance(collection, PatchCollection):
            for box in (path.get_extents() for path in collection.get_paths()):
                circles[round(box.x0 + box.width / 2)] = box.y0 + box.y1, box.width
    z = standardise(ordered)
    assert edges == set(drawn_edges(ordered))
    drawn = np.array([circles[row + 1] for row in range(n)])
    assert drawn == pytest.approx(np.column_stack([2 * z, 2 * abs(z)]), abs=1e-6)
    assert f"Edges: {len(edges)} in {n} rows" in figure.axes[0].get_title("left")


@pytest.mark.parametrize(
    ("residuals", "order_by", "message"),
    [
        ([1, np.inf], None, "infinite"),
        (["a", "b"], None, "must be numbers"),
        (np.ones((3, 3)), None, "one column"),
        ([1, 2, 3], [1, 2], "order_by has 2"),
        ([], None, "from 2 to"),
        (np.ones(1001), None, "plot a slice"),
    ],
)
def test_the_residual_graph_refuses(residuals, order_by, message):
    with pytest.raises(hushfit.BadInput, match=message):
        hushfit.plot_residual_graph(residuals, order_by=order_by)


def test_a_factor_is_drawn_as_the_table_has_it():
    fit = row_fit("y ~ town + z")
    curve = effects(fit.model)[0].series[""]
    names = ["town[b]", "town[c]"]
    assert list(curve.lower) == pytest.approx([0, *(fit.conf_low[name] for name in names)])
    assert list(curve.effect) == pytest.approx([0, *(fit.coefficients[name] for name in names)])


def test_long_labels_stay_whole_distinct_and_within_the_picture():
    levels = [f"Aspirin, enteric coated, {dose} mg daily" for dose in (75, 150, 300)]
    band, axis = Band(*np.ones((3, 3))), "effect on log odds of readmitted_within_thirty_days"
    figure = sheet(
        [Figure("dose", "", Intervals(levels, dict.fromkeys(levels, band), "arm"), axis)]
    )
    figure.draw_without_rendering()
    [axes], [legend] = figure.axes, figure.subfigs[0].legends
    labels = [*axes.get_yticklabels(), *legend.get_texts(), axes.xaxis.label]
    assert [label.get_text().replace("\n", " ") for label in labels] == [*levels, *levels, axis]
    for label in labels:
        assert all(figure.bbox.contains(*corner) for corner in label.get_window_extent().corners())


def test_two_values_are_two_points_and_a_line_stays_among_the_data():
    sites = {
        name: table.with_columns(
            male=2 * (table["sex"] == "m").cast(int) + 1, cost=table["w0"].exp()
        )
        for name, table in SITES.items()
    }
    fit = hushfit.fit("y ~ male + cost", sites, split="rows", seed=1)
    male, cost = (effect.series[""] for effect in effects(fit.model))
    assert male.levels == ("1", "3")
    assert list(male.upper) == pytest.approx([0, 2 * fit.conf_high["male"]])
    costs = PEOPLE["w0"].exp()
    assert costs.min() <= cost.x[0] < costs.median() < cost.x[-1] <= costs.max()


def test_a_cox_curve_and_its_band_are_the_predicted_ratio():
    fit = row_fit("Surv(exp(-y), ill == 'yes') ~ ns(x, df=3) + strata(.party)", family="cox")
    [curve] = fit.curves()
    predicted = fit.predict({"x": curve.x})
    assert np.exp([curve.effect, curve.upper]) == pytest.approx(
        np.array([predicted.values, predicted.upper])
    )


def test_a_notebook_shows_table_one():
    table = hushfit.describe("sex", SITES, seed=1)
    cell = BeautifulSoup(table._repr_html_(), "html.parser")
    assert [words(name) for name in cell.select(".nested .name")] == ["f", "m"]
