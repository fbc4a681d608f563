"""Table 1: against pandas and its ideal, and against a site that subtracts."""

import numpy as np
import pandas as pd
import pytest
from command import hushfit_command
from hypothesis import given, settings
from hypothesis import strategies as st

import hushfit
from hushfit.protocols.description import membership, releases
from hushfit.protocols.description.describe import site_for, table_one
from hushfit.protocols.description.strength import strengths_for
from hushfit.protocols.description.table import Request
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows import exposure
from hushfit.sim import run
from hushfit.sim.audit.leaves import disagreement
from hushfit.sim.worlds import HybridWorld
from hushfit.tables import open_table

EXACT = Rules(blur=0)


def people(n=600, seed=0):
    rng = np.random.default_rng(seed)
    columns = {"age": rng.normal(60, 10, n), "dose": rng.lognormal(size=n)}
    columns |= {"ill": rng.integers(0, 2, n), "stage": rng.choice(["I", "II", "III"], n)}
    frame = pd.DataFrame({**columns, "arm": rng.choice(["control", "treated"], n)})
    return frame.assign(dose=frame.dose.mask(rng.random(n) < 0.1))


def deal(frame):
    return {name: frame[frame.index % 3 == site] for site, name in enumerate("abc")}


def sites_of(frame, request, rules, memories=None):
    tables = {name: open_table(part).select(request.needs()) for name, part in deal(frame).items()}
    memories = memories or {name: Memory() for name in tables}
    return {n: site_for(request, n, rows, rules, memories[n]) for n, rows in tables.items()}


def outcome(frame, *columns, by=None, subset=None, rules=None, memories=None):
    """On ideal sub-protocols, which is quicker."""
    request = Request(columns, by, subset)
    sites = sites_of(frame, request, rules or Rules(), memories)
    return run(table_one, sites, request, seed=0, world=HybridWorld()).outputs["a"]


def groups(*arguments, **options):
    return outcome(*arguments, **options).unwrap().groups


def test_the_command_gives_the_pooled_figures(tmp_path):
    frame, arguments = people(), ["describe", "--by", "arm", "--subset", "age > 45"]
    for name, part in deal(frame).items():
        part.to_csv(tmp_path / f"{name}.csv", index=False)
        arguments += ["--party", f"{name}={tmp_path / name}.csv"]
    arguments += [word for column in ("dose", "stage", "ill") for word in ("--column", column)]
    found = hushfit_command(*arguments, "--json").json[0]["groups"]
    frame = frame[frame.age > 45]
    for name, rows in [*frame.groupby("arm"), ("all", frame)]:
        dose, own = rows.dose.dropna(), found[name]
        assert own["dose"]["mean"] == pytest.approx(dose.mean(), abs=dose.sem())
        assert own["dose"]["sd"] == pytest.approx(dose.std(), rel=0.25)  # it has far rows
        assert own["dose"]["missing"] == pytest.approx(len(rows) - len(dose), abs=3)
        for figure, share in ("q1", 0.25), ("median", 0.5), ("q3", 0.75):
            assert (dose < own["dose"][figure]).sum() == pytest.approx(share * len(dose), abs=4)
        assert own["stage"]["levels"] == pytest.approx(dict(rows.stage.value_counts()), abs=3)
        assert own["ill"]["mean"] == pytest.approx(rows.ill.mean(), abs=0.02)
        assert own["stage"]["missing"] == 0
        assert sum(own["stage"]["levels"].values()) == own["stage"]["n"] == own["ill"]["n"]
    assert found["all"]["dose"]["n"] == sum(found[arm]["dose"]["n"] for arm in set(frame.arm))


def test_the_result_shows_itself(tmp_path):
    frame = people().assign(rare=lambda t: np.where(t.index < 7, "<b>yes", "no"))
    table = hushfit.describe(["age", "rare"], deal(frame), by="arm", report=tmp_path / "t.html")
    assert "median (q1, q3)" in table.summary() and "<5" in table.summary()
    assert "&lt;b&gt;yes" in (tmp_path / "t.html").read_text(encoding="utf-8")
    means = table.frame().filter(figure="mean", group="all")["value"]
    assert means.to_list() == [table.groups["all"]["age"]["mean"]]


@settings(max_examples=6)
@given(st.integers(0, 2**32), st.sampled_from([45, 300]), st.sampled_from([None, "arm"]))
def test_without_blur_it_equals_its_ideal(seed, n, by):
    frame, columns = people(n, seed), ("age", "ill", "stage", "age > 75", "factor(round(age/9))")
    frame.loc[:1, "stage"], frame.loc[3:5, "stage"] = None, "IV"
    frame.loc[frame.age < 45, "ill"], subset = 2, "age > 45" if n > 100 else None
    request = Request(columns, by, subset)
    ideal = table_one.ideal(None, list(sites_of(frame, request, EXACT).values()), request)[0]
    real = outcome(frame, *columns, by=by, subset=subset, rules=EXACT)
    assert not disagreement(real.result, ideal.result, 1e-6)


def with_a_small_cell(count):
    """So many treated people are frail, and 40 controls."""
    frame = people().assign(frail="no")
    for arm, rows in ("treated", count), ("control", 40):
        frame.loc[frame.index[frame.arm == arm][:rows], "frail"] = "yes"
    return frame


def test_nothing_that_is_opened_depends_on_a_small_count():
    found = [
        outcome(with_a_small_cell(c), "frail", "ill", by="arm", rules=EXACT) for c in (0, 1, 4)
    ]
    assert found[0].result.groups["treated"]["frail"].levels["yes"] is None
    assert found[0].result == found[1].result == found[2].result
    assert len({repr(each.values(releases.COUNTS)) for each in found}) == 1


@pytest.mark.parametrize(("column", "value"), [("arm", "other"), ("arm", None), ("dose", np.nan)])
def test_a_small_group_or_a_few_missing_values_do_not_come_back(column, value):
    def counts(rows):
        frame = people().fillna({"dose": 1.0})
        frame.loc[: rows - 1, column] = value
        found = groups(frame, "dose", by="arm", rules=EXACT)
        rest = found["all"]["dose"].n - found["control"]["dose"].n - found["treated"]["dose"].n
        return list(found), rest, len(frame) - found["all"]["dose"].n if column == "dose" else 0

    assert counts(1) == counts(3) == (["control", "treated", "all"], 0, 0)


def test_a_rare_level_is_not_named_and_many_rare_rows_are_not_lost():
    frame = people()
    frame.loc[:11, "stage"] = [f"secret {row // 2}" for row in range(12)]
    levels = groups(frame, "stage", rules=EXACT)["all"]["stage"].levels
    assert list(levels) == ["I", "II", "III", "(other)"] and levels["(other)"] == 12


def test_a_row_that_would_decide_a_mean_hides_it():
    frame = people()
    frame.loc[frame.index[frame.arm == "treated"][0], "age"] = 2e6
    found = outcome(frame, "age", by="arm").unwrap()
    hidden = [name for name, each in found.groups.items() if each["age"].mean is None]
    assert hidden == ["control", "treated", "all"] and found.dominated == ("age",)
    assert found.groups["treated"]["age"].quartiles[2] < 70
    exact = groups(frame, "age", by="arm", rules=EXACT)
    assert [name for name, each in exact.items() if each["age"].mean] == ["control"]
    mended = outcome(frame, "age", by="arm", subset="age < 200").unwrap()
    assert not mended.dominated and mended.noise < 0.5


def test_an_ordinary_table_keeps_its_figures_and_has_no_warning():
    frame = people(1500).assign(height=lambda t: np.random.default_rng(1).normal(170, 9, len(t)))
    columns = ["age", "height", "age / height", "stage", "ill"]
    table = hushfit.describe(columns, deal(frame), by="arm", subset="age > 55")
    assert not table.warnings and table.noise < 0.4
    for name, rows in frame[frame.age > 55].groupby("arm"):
        height = table.groups[name]["height"]
        assert height["mean"] == pytest.approx(rows.height.mean(), abs=0.05)
        assert height["sd"] == pytest.approx(rows.height.std(), rel=0.02)


@pytest.mark.parametrize("by", [None, "arm"])
@pytest.mark.parametrize(
    ("column", "subset"),
    [
        ("hit / tries", None),
        ("cost / (end - start)", None),
        ("ifelse(wait > 1, cost / wait, NA)", None),
        ("cost / wait", "wait > 1"),
        ("cost / wait", "cost / wait < 5000"),
    ],
)
def test_a_ratio_of_columns_that_go_together_keeps_its_figures(column, subset, by):
    rng, frame = np.random.default_rng(1), people(n := 900)
    tries, start, stay = rng.integers(5, 200, n), rng.integers(0, 1500, n), rng.integers(2, 15, n)
    frame = frame.assign(tries=tries, hit=rng.binomial(tries, 0.3), start=start, end=start + stay)
    frame = frame.assign(cost=stay * rng.normal(500, 80, n), wait=rng.uniform(0, 2, n))
    found, exact = (
        groups(frame, column, by=by, subset=subset, rules=rules)["all"][column]
        for rules in (Rules(), EXACT)
    )
    assert found.mean == pytest.approx(exact.mean, abs=0.2 * exact.sd / exact.n**0.5)
    assert found.sd == pytest.approx(exact.sd, rel=0.03)


def test_groups_of_about_one_size_share_the_work_on_their_shields(monkeypatch):
    def calls(count):
        made, frame = [], people(1200).assign(ward=lambda t: t.index // 3 % count)
        monkeypatch.setattr(membership, "shield", lambda *each: made.append(1) or shield(*each))
        groups(frame, "age", "stage", by="ward")
        return len(made)

    shield = membership.shield
    assert calls(10) == calls(2)


@pytest.mark.parametrize(
    ("slip", "cause"),
    [({"by": "arm", "subset": "age > 500"}, "party_rows"), ({"by": "ward"}, "over 50 groups")],
)
def test_a_refused_table_brings_no_noise_to_the_next(slip, cause):
    frame, memories = people(900).assign(ward=lambda t: t.index // 15), {n: Memory() for n in "abc"}
    assert cause in outcome(frame, "age", memories=memories, **slip).refusal
    after, fresh = (outcome(frame, "age", by="arm", memories=m).unwrap() for m in (memories, None))
    assert after == fresh


def test_the_noise_for_far_rows_is_reported_and_what_it_would_swamp_is_hidden():
    frame = people().assign(cost=lambda t: t.age)
    frame.loc[1, "age"], frame.loc[1:6, "cost"] = 230, [900, 700, 500, 600, 800, 400]
    frame.loc[100:140, "arm"] = "few"
    table = hushfit.describe(["age", "cost"], deal(frame), by="arm")
    noisy, swamped = table.warnings
    assert "more noise in age" in noisy and "cost are hidden" in swamped
    assert table.groups["few"]["cost"]["sd"] is None and "hidden" in table.summary()
    for name, rows in frame.groupby("arm"):
        mean = table.groups[name]["age"]["mean"]
        assert mean == pytest.approx(rows.age.mean(), abs=table.noise * rows.age.sem())
    assert table.groups["all"]["age"]["sd"] == pytest.approx(frame.age.std(), rel=0.15)


def errors_of(guess, trials=12):
    """In standard deviations of age, for an insider who knows every age but that of row 1."""
    frames = [people(150, seed) for seed in range(trials)]
    return np.sqrt(np.mean([(guess(frame) - frame.age[1]) ** 2 for frame in frames])) / 10


def test_two_tables_one_row_apart_do_not_give_that_row():
    def guess(frame):
        frame = frame.assign(row=frame.index)
        both = (groups(frame, "age", subset=text)["all"]["age"] for text in (None, "row != 1"))
        return np.dot([each.mean - 60 for each in both], [150, -149]) + 60

    assert errors_of(guess) > 1 / 3


def test_many_spellings_of_a_column_do_not_average_the_noise_out():
    def guess(frame):
        found = groups(frame, *(f"age + 0 * {turn}" for turn in range(9)))["all"].values()
        return 150 * np.mean([each.mean for each in found]) - frame.age.drop(1).sum()

    assert errors_of(guess, 16) > 1 / 3


def test_a_table_repeats_exactly_and_later_ones_get_more_noise():
    frame, memories = people(), {name: Memory() for name in "abc"}
    first = groups(frame, "age", memories=memories)
    fresh, later = groups(frame, "dose"), groups(frame, "dose", memories=memories)
    assert groups(frame, "age", memories=memories) == first
    error = [each["all"]["dose"].sd ** 2 - frame.dose.var() for each in (fresh, later)]
    assert error[1] / error[0] == pytest.approx(1.2, abs=0.1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"columns": "agee"}, "agee"),
        ({"columns": ["age", "age"]}, "twice"),
        ({"columns": "log(age - 60)"}, "log needs positive values"),
        ({"columns": "age", "subset": "age > 200"}, "party_rows"),
        ({"columns": "age", "by": "round(age * 2)"}, "over 50 groups"),
    ],
)
def test_bad_input_names_its_cause(options, cause):
    with pytest.raises(hushfit.HushfitError, match=cause):
        hushfit.describe(parties=deal(people(1500)), **options)


def test_too_many_levels_by_group_are_refused(monkeypatch):
    monkeypatch.setattr("hushfit.protocols.description.table.MOST_CELLS", 8)
    with pytest.raises(hushfit.Refusal, match="levels in all"):
        groups(people(), "stage", "ill", by="arm")


def test_a_few_hidden_missing_values_do_not_shrink_the_standard_deviation():
    frame = people(36)
    frame.loc[:3, "age"] = np.nan
    age = groups(frame, "age", rules=EXACT)["all"]["age"]
    assert age.missing is None and age.sd == pytest.approx(frame.age.std(), rel=0.03)


@pytest.mark.parametrize("values", [np.nan, 7.0, "same", [0.0] * 597 + [1.0, 2.0, 3.0]])
def test_a_column_with_next_to_nothing_in_it_is_described(values):
    found = groups(people().assign(odd=values), "odd", by="arm")["all"]["odd"]
    assert (found.n or 0) + (found.missing or 0) == pytest.approx(600, abs=3)


def test_a_series_of_tables_that_all_leave_out_one_row_does_not_give_it():
    def guess(frame):
        frame, memories = frame.assign(row=frame.index), {name: Memory() for name in "abc"}
        subsets = (" & ".join(["row != 1"] * (1 + turn)) for turn in range(6))
        found = [groups(frame, "age", subset=s, memories=memories)["all"]["age"] for s in subsets]
        later = np.mean([each.mean for each in found[1:]])
        return frame.age.sum() - 149 * later

    assert errors_of(guess, 5) > 0.6


def test_sums_get_more_noise_after_a_fit_and_a_repeat_keeps_its_own():
    request, memory = Request(("age",)), Memory()
    assert strengths_for(request, memory, b"first", True)[:3] == ([1], [1], 1)
    memory.keep(exposure.KIND, b"")
    assert strengths_for(request, memory, b"first", True)[:3] == ([1], [1], 1)
    later = strengths_for(Request(("age", "dose")), memory, b"second", True)
    assert later.counts + later.sums == pytest.approx([4.8, 1.2, 4.8, 3.6])
