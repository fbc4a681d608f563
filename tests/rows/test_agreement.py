"""What the sites agree on before a fit: against the ideal, and against a curious site."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rows.sites import inputs, plain_site

from hushfit.actors.composed import composed
from hushfit.actors.errors import Refusal
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.agreed import Wanted
from hushfit.protocols.rows.agreement import agree, agree_knots
from hushfit.protocols.rows.plain_agreement import plain_agreement
from hushfit.protocols.rows.settings import RowSettings
from hushfit.protocols.statistics.expressions import Name
from hushfit.protocols.statistics.parser import parse
from hushfit.sim import run
from hushfit.sim.worlds import HybridWorld
from hushfit.tables import open_table


def plain(sites, wanted, rules):
    return plain_agreement([list(site.stream()) for site in sites], wanted, rules)


@composed(plain, releases.RELEASES)
async def agreement(me, site, wanted, rules):
    return await agree(me, site, wanted, rules, np.array([site.inspection.rows, 0]))


def sites_of(parts, formula, family="gaussian"):
    tables = (open_table(part).select(formula.needs(family)) for part in parts)
    return {f"site{i}": plain_site(rows) for i, rows in enumerate(tables)}


def outcome(model, parts, family="gaussian", is_real=False):
    """It must be the same at every site, and the ideal's."""
    formula = parse(model)
    sites, public = (
        sites_of(parts, formula, family),
        (Wanted([formula], family != "gaussian"), Rules()),
    )
    done = run(agreement, sites, *public, seed=0, world=None if is_real else HybridWorld())
    ideal = agreement.ideal(None, list(sites.values()), *public)[0]
    for each in done.outputs.values():
        assert (each.result, each.refusal) == (ideal.result, ideal.refusal)
    return done if is_real else done.outputs["site0"]


def people(n=240, seed=0):
    rng = np.random.default_rng(seed)
    columns = {"y": rng.normal(size=n), "x": rng.lognormal(size=n), "flag": rng.integers(0, 2, n)}
    columns["dose"] = rng.uniform(0, 9, n) * (rng.random(n) < 0.3)
    return pd.DataFrame({**columns, "f": rng.choice(["a", "B", "größe"], n)})


def deal(frame):
    return [frame[site::3] for site in range(3)]


def levels(*at_each_site, term="f"):
    """A list is repeated. A Categorical stays one."""
    columns = (pd.concat([pd.Series(each)] * 10, ignore_index=True) for each in at_each_site)
    parts = [pd.DataFrame({"f": f, "y": np.arange(len(f)) / 7}) for f in columns]
    formula = parse(f"y ~ {term}")
    return outcome(formula.text, parts).unwrap().encodings[formula.variables[0].expression]


def test_the_real_protocol_equals_its_ideal_in_few_rounds():
    done = outcome("y ~ s(x) + f*flag", deal(people()), is_real=True)
    assert done.outputs["site0"].result.n == 240 and done.cost.rounds <= 70


@settings(max_examples=6)
@given(st.integers(0, 2**32), st.sampled_from([1e-9, 1, 1e12]), st.sampled_from([0, -1e6]))
def test_the_agreement_does_not_depend_on_how_rows_are_dealt(seed, unit, offset):
    frame, model = people(seed=seed), "y ~ ns(x, df=4) + s(dose) + bs(log(dose + 2), df=5)"
    frame["x"] = unit * (frame.x + offset)
    by_size = frame.sort_values("x")
    one, other = deal(frame), [by_size[:27], by_size[27:54], by_size[54:]]
    assert outcome(model, one).unwrap() == outcome(model, other).unwrap()


@pytest.mark.parametrize(("known", "bins"), [(240, 8), (150, 8), (40, 2), (27, 1), (0, 1)])
def test_the_bins_of_a_column_with_gaps_are_the_ideals_and_name_no_value(known, bins):
    frame = people()
    frame.loc[known:, "x"] = np.nan
    options = RowSettings(("y ~ 1",), order_by="x")
    sites = inputs(options, {f"site{i}": part for i, part in enumerate(deal(frame))})
    public = options.wanted, Rules()
    found = run(agreement, sites, *public, seed=0, world=HybridWorld()).outputs["site0"].unwrap()
    assert found == agreement.ideal(None, list(sites.values()), *public)[0].unwrap()
    edges = found.edges.get(Name("x"), ())
    assert bins <= len(edges) + 1 <= max(known // 10, 1) and not {*edges} & {*frame.x}


def test_a_grown_smooth_gets_the_knots_that_it_would_have_had():
    small, large = parse("y ~ s(x, k=5)"), parse("y ~ s(x, k=12)")

    async def grow(me, site):
        agreed = await agree(
            me, site, Wanted([small]), Rules(), np.array([site.inspection.rows, 0])
        )
        return (await agree_knots(me, site, agreed, large, Rules())).design(large)

    grown = run(grow, sites_of(deal(people()), small), seed=0, world=HybridWorld()).outputs["site0"]
    assert grown == outcome(large.text, deal(people())).unwrap().design(large) and grown.size == 12


def public_values(found):
    """All that was opened, but for the table of names, whose weights are random."""
    kept = (each for each in found.opened if each.release != releases.LEVELS)
    return [(each.path, repr(each.value)) for each in kept]


def test_nothing_opened_shows_an_outlier_a_response_or_the_count_of_a_level():
    frame, model = people(), "y ~ s(x) + f + flag"
    other = frame.copy()
    other.loc[frame.x.idxmax(), "x"] = 2e6
    other.loc[frame.y.idxmin(), "y"] = -5000
    other.loc[:20, ["f", "flag"]] = "a", 1
    assert public_values(outcome(model, deal(frame))) == public_values(outcome(model, deal(other)))


def test_leaving_out_one_row_says_little_of_its_value():
    """The guess is the mean of all whose absence gives the same agreement."""
    frame, wanted = people(300).assign(x=lambda t: np.log(t.x)), Wanted([parse("y ~ s(x)")])

    def without(row):
        left = frame.drop(row)
        tables = [[{"x": part.x.to_numpy(), "y": part.y.to_numpy()}] for part in deal(left)]
        return repr(plain_agreement(tables, wanted, Rules()))

    seen = [without(row) for row in frame.index[:150]]
    for column in frame.x[:150], frame.y[:150]:
        assert (column - column.groupby(seen).transform("mean")).std() > 0.4 * column.std()


@pytest.mark.parametrize(
    ("model", "named"),
    [
        ("y ~ x + rare", "level_rows.*rare"),
        ("y ~ I(x * rare)", "level_rows.*rare"),
        ("y ~ x + factor(rare)", "level_rows.*rare"),
        ("y ~ x + flag*nearly", "level_rows.*flag:nearly"),
        ("y ~ f + bs(x, knots=c(1, 11))", "interval_rows.*bs"),
        ("y ~ bs(dose, knots=c(0, 4))", "interval_rows.*bs"),
        ("y ~ bs(x, knots=1) + ns(x, knots=1.06)", "interval_rows.* x "),
    ],
)
def test_a_refused_run_opens_no_statistic(model, named):
    frame = people().assign(rare=lambda t: 1 * (t.index < 3), nearly=lambda t: t.flag ^ t.rare)
    found = outcome(model, deal(frame))
    with pytest.raises(Refusal, match=named):
        found.unwrap()
    assert "statistic" not in {each.release.kind for each in found.opened}


def test_a_site_with_too_few_rows_answers_nothing_else():
    def opened(values):
        return public_values(outcome("y ~ x", [{"y": values, "x": values}] * 3))

    assert opened([1.0, 2.0, 3.0]) == opened([1.0, 1.0, 1.0])


def test_many_levels_are_agreed_and_a_rare_one_cannot_hide_among_them():
    names = [f"level {i}" for i in range(99)] + ["x" * 255]
    assert set(levels(names, names[1:], names[2:]).levels) == set(names)
    parts = [pd.DataFrame({"f": names * 5 + extra, "y": 1.0}) for extra in ([], ["rare"], [])]
    assert "level_rows" in outcome("y ~ f", parts).refusal


def test_spellings_that_are_plainly_one_level_agree():
    assert levels(["Male", "Female"], ["male", "female"], ["MALE "]).levels == ("female", "male")
    assert levels(["TRUE", "FALSE"], [0, 1], [1]) == levels([0, 1], [0, 1], [0, 1])


@pytest.mark.parametrize(
    ("odd", "usual", "term"),
    [
        (["M", "F"], ["male", "female"], "f"),
        (["M"], ["male", "female"], "factor(f)"),
        (["Y", "N"], ["yes", "no", "unknown"], "f"),
        (["non-smoker", "smoker"], ["nonsmoker", "smoker"], "f"),
        (["Fall", "Kontrolle"], ["case", "control"], "f"),
        ([1, 2], ["left", "right"], "factor(f)"),
        ([0, 1], ["no", "yes"], "f"),
        (["TRUE", "FALSE"], [1, 2], "f"),
        (["TRUE", "FALSE"], [0, 1, 2], "f"),
    ],
)
def test_spellings_that_only_may_be_one_level_are_refused(odd, usual, term):
    with pytest.raises(Refusal, match=r"f[)']? holds .* at some sites"):
        levels(odd, usual, usual, term=term)


@pytest.mark.parametrize(
    "sets",
    [
        (["A", "AB", "O"], ["A", "O"], ["AB", "B"]),
        (["I"], ["II"], ["III", "IV"]),
        (["South"], ["Southwest"], ["South"]),
        (["ward 1", "ward 2"], ["ward 3", "ward 4"], ["ward 10", "ward 11"]),
        (["2003", "2004"], ["2003", "2004"], ["2005", "2006"]),
    ],
)
def test_sites_may_have_levels_of_their_own(sets):
    assert set(levels(*sets).levels) == set().union(*sets)


def test_a_declared_order_decides_the_reference_level():
    def stored(values, order):
        return pd.Categorical(values, order)

    order = ["none", "unused", "mild", "bad"]
    sites = stored(["none", "bad"], order), stored(["mild"], order[2:]), ["Bad", "mild"]
    assert levels(*sites).levels == ("none", "mild", "bad")
    assert levels(*sites, term="relevel(f, 'bad')").levels == ("bad", "none", "mild")
    with pytest.raises(Refusal, match="levels of f in different orders"):
        levels(*sites[:2], stored(["none", "bad"], order[::-1]))


def test_a_two_valued_column_has_its_values_and_no_bins():
    agreed = outcome("flag ~ x + I(5 * flag)", deal(people()), "binomial").unwrap()
    assert agreed.encodings[Name("flag")].span == (0, 1) and list(agreed.edges) == [Name("x")]
    assert "two classes" in outcome("f ~ x", deal(people()), "binomial").refusal
