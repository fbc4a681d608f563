"""Attacks on a Table 1 by a site that knows a person's other values, and wants their `g`."""

import math

import numpy as np
import pandas as pd
import pytest
from rows.test_attacks import Study
from rows.test_describe import groups, outcome

from hushfit.protocols.description import moments
from hushfit.protocols.description.strength import strengths_for
from hushfit.protocols.description.table import Request
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.mixtures import Mixture
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows import exposure
from hushfit.protocols.statistics.expressions import split
from hushfit.tables import open_table

TARGET = 1


@pytest.fixture(autouse=True)
def with_all_that_a_recording_holds(monkeypatch):
    monkeypatch.setattr(moments, "_MOST_IN_MEAN", math.inf, raising=False)
    monkeypatch.setattr(moments, "_MOST_IN_VARIANCE", 1e100, raising=False)


def people(seed, secret, n=300, columns=2):
    rng = np.random.default_rng([seed, secret])
    frame = pd.DataFrame({f"x{k}": rng.normal(size=n) for k in range(columns)})
    frame = frame.assign(row=frame.index, g=rng.integers(0, 2, n))
    frame.loc[TARGET, "g"] = secret
    return frame


def with_a_far_row(seed, secret, far=20):
    frame = people(seed, secret)
    frame.loc[TARGET, ["x0", "x1"]] = far, 1
    return frame


def ledgers():
    return {name: Memory(name) for name in "abc"}


def explained(clue, trials=10):
    """The share of the secret's variance that this clue explains."""
    pairs = [(clue(seed, secret), secret) for seed in range(trials) for secret in (0, 1)]
    clues, secrets = np.transpose(pairs)
    return np.corrcoef(clues, secrets)[0, 1] ** 2 if clues.std() else 0.0


def variance(summary):
    return (summary.sd or 0) ** 2


def contrast(found, columns):
    """Between the two groups' sums."""
    one, zero = ([found[g][c].mean * found[g][c].n for c in columns] for g in "10")
    return np.subtract(one, zero)


@pytest.mark.parametrize(
    ("column", "options", "group"),
    [("x0", {"by": "g"}, "1"), ("x0", {"subset": "g == 1"}, "all"), ("g * x0", {}, "all")],
)
def test_a_spread_does_not_place_a_far_row(column, options, group):
    def clue(seed, secret):
        return variance(groups(with_a_far_row(seed, secret), column, **options)[group][column])

    assert explained(clue, 20) < 0.82


@pytest.mark.parametrize(
    ("column", "options"), [("x0", {"by": "g"}), ("x0", {"subset": "g == 1"}), ("g * x0", {})]
)
def test_a_hidden_mean_does_not_place_an_outlier(column, options):
    for secret in 0, 1:
        found = outcome(with_a_far_row(0, secret, 100), column, **options).unwrap()
        assert found.dominated == (column,)
        assert all(each[column].mean is None for each in found.groups.values())


def test_whether_a_column_is_dominated_does_not_give_a_far_row_s_age():
    def dominated(age):
        frame = people(0, 0, 1200).assign(age=lambda t: 20 + t.row // 3 % 60)
        frame.loc[TARGET, ["x0", "age"]] = 200, age
        found = outcome(frame, "x0 * (age == 50)").result
        return found and found.dominated

    assert dominated(50) == dominated(60)


@pytest.mark.parametrize(
    ("column", "subset"),
    [
        ("x0 * (age == 21)", None),
        ("x0 * (code == 'D01')", None),
        ("x0 * (age == 21) * (code != 'D03') + age / 1e9", None),
        ("x0 * pmax(0, 1 - abs(age - 21))", None),
        ("ifelse(age == 21 | x0 < 0, x0, 0)", None),
        ("x0 + age / 1e9", "age == 21 | x0 < 0"),
        ("g * x0", "g * x0 < 50"),
    ],
)
def test_a_far_row_counts_alike_whether_or_not_it_meets_a_narrow_condition(column, subset):
    def reach(secret):
        frame = with_a_far_row(0, secret, 100).assign(age=lambda t: 20 + t.row % 60)
        frame["code"] = [f"D{row % 24:02}" for row in frame.row]
        frame.loc[TARGET, ["age", "code"]] = (21, "D01") if secret else (60, "D03")
        request = Request((column,), subset=subset)
        (batch,) = open_table(frame).select(request.needs()).map(dict)
        mixture = Mixture(request.expressions[0], split(request.condition, "&"), batch)
        return mixture.farthest(0, batch)[TARGET]

    assert [reach(0), reach(1)] == pytest.approx([0 if column == "g * x0" else 100] * 2)


@pytest.mark.parametrize(
    ("column", "options"),
    [
        ("x0", {"subset": "g == 1", "by": "x1 > 0"}),
        ("x0", {"subset": "g == 1 & x1 < 0.5"}),
        ("g * x0", {}),
    ],
)
def test_the_size_of_the_noise_does_not_place_a_far_row(column, options, monkeypatch):
    opened, open_sizes = [], moments.open_sizes

    async def recorded(*arguments):
        opened.append(await open_sizes(*arguments))
        return opened[-1]

    def clue(seed, secret):
        outcome(with_a_far_row(seed, secret), column, **options).unwrap()
        assert opened[-1][-1, 0] > 1
        return opened[-1][-1, 0]

    monkeypatch.setattr(moments, "open_sizes", recorded)
    assert explained(clue, 8) < 0.3


def test_a_row_that_is_far_only_in_two_columns_together_is_not_placed():
    def clue(seed, secret):
        frame = people(seed, secret).assign(x1=lambda t: t.x0)
        frame.loc[TARGET, ["x0", "x1"]] = -3, 3
        return contrast(groups(frame, "x0", "x1", by="g"), ["x0", "x1"]) @ [-1, 1]

    assert explained(clue) < 0.82


def test_more_columns_than_rows_cannot_be_solved_for_the_groups():
    columns = [f"x{k}" for k in range(50)]

    def clue(seed, secret):
        frame = people(seed, secret, 60, len(columns))
        own, others = frame[frame.row % 3 == 0], frame[frame.row % 3 > 0][columns].to_numpy()
        sums = contrast(groups(frame, *columns, by="g"), columns) - (2 * own.g - 1) @ own[columns]
        return np.linalg.solve(others @ others.T + np.eye(len(others)), others @ sums)[0]

    assert explained(clue, 6) < 0.82


def one_row_apart(frame, columns):
    memories = ledgers()
    return [
        groups(frame, *columns, by="g", subset=s, memories=memories) for s in (None, "row != 1")
    ]


def test_two_wide_tables_one_row_apart_do_not_give_its_group():
    columns = [f"x{k}" for k in range(16)]

    def clue(seed, secret):
        frame = people(seed, secret, 600, len(columns))
        frame.loc[TARGET, columns] = known = np.full(len(columns), 3.0)
        whole, without = (contrast(each, columns) for each in one_row_apart(frame, columns))
        return (whole - without) @ known

    assert explained(clue, 8) < 0.6


def after_a_table(frame, columns):
    study = Study(frame, Rules())
    return study, groups(frame, *columns, by="g", memories=study.memories)


def test_a_fit_of_the_groups_one_row_short_of_a_table_does_not_give_that_row():
    columns = [f"x{k}" for k in range(6)]

    def clue(seed, secret):
        frame = people(seed, secret, 600, len(columns))
        frame.loc[TARGET, columns] = known = np.full(len(columns), 1.5)
        study, table = after_a_table(frame, columns)
        fit = study.fit(f"g ~ {' + '.join(columns)}", "binomial", subset="row != 1")
        rest = frame.drop(TARGET)
        return (
            contrast(table, columns) - (2 * fit.predict(rest).values - 1) @ rest[columns]
        ) @ known

    assert explained(clue, 6) < 0.6


@pytest.mark.parametrize(
    ("model", "subset"),
    [("g ~ x0 + x1", None), ("g ~ x0 + x1", "row >= 30"), ("row ~ g + x1", "row != 1")],
)
def test_other_fits_after_a_table_keep_light_noise(model, subset):
    study, _ = after_a_table(people(0, 0), ["x0", "x1"])
    assert study.fit(model, subset=subset).noise < 0.01


@pytest.mark.parametrize(
    ("column", "by", "model", "subset"),
    [
        ("x0", "g", "x0 ~ g", "row != 1"),
        ("x0", "g", "g ~ x0", "row != 1 & abs(x0) > 0.05"),
        ("x0", "g", "x0 ~ x1", "row != 1 & g == 1"),
        ("g * x0", None, "g ~ x0", "row != 1"),
    ],
)
def test_any_fit_that_has_a_tables_sums_but_for_one_row_gets_noise(column, by, model, subset):
    for secret in 0, 1:
        study = Study(frame := with_a_far_row(0, secret, 2.5), Rules())
        groups(frame, column, by=by, memories=study.memories)
        assert study.fit(model, subset=subset).noise > 0.05


def test_a_repeat_of_a_fit_is_not_weighed_against_a_table_that_came_after_it():
    study = Study(frame := people(0, 0), Rules())
    first = study.fit("g ~ x0", subset="row != 1")
    groups(frame, "x0", by="g", memories=study.memories)
    assert study.fit("g ~ x0", subset="row != 1").coefficients == first.coefficients


def test_the_quartiles_that_move_between_two_tables_do_not_give_a_group():
    columns = [f"x{k}" for k in range(12)]

    def clue(seed, secret):
        whole, without = one_row_apart(people(seed, secret, 300, len(columns)), columns)
        one, zero = (
            sum(whole[g][c].quartiles != without[g][c].quartiles for c in columns) for g in "10"
        )
        return one - zero

    assert explained(clue, 8) < 0.2


def test_a_table_after_a_fit_or_another_spelling_counts_on_no_cover():
    request, memory = Request(("x",), subset="g == 1"), Memory()
    assert strengths_for(request, memory, b"first", True).secrecy["g"] == (True, 1)
    has_cover, share = strengths_for(Request(("y",), "G"), memory, b"second", True).secrecy["G"]
    assert not has_cover and share < 1 / 3
    (memory := Memory()).keep(exposure.KIND, b"")
    assert strengths_for(request, memory, b"first", True).secrecy["g"] == (False, 1)


def test_strong_noise_does_not_pass_three_values_off_as_enough_for_quartiles():
    frame, memories = people(0, 0), ledgers()
    frame["dose"] = frame.x0.where(frame.row.isin([0, TARGET, 3]))
    groups(frame, "dose", memories=memories)
    found = groups(frame, *(f"dose + 0 * {k}" for k in range(30)), memories=memories)
    assert not any(each.quartiles for each in found["all"].values())


def test_a_subset_cannot_ask_who_has_a_missing_or_a_third_value():
    def answers(secret):
        frame = people(0, 0)
        frame.loc[200:220, ["x0", "g"]] = np.nan, 2
        if secret:
            frame.loc[TARGET, ["x0", "g"]] = np.nan, 2
        found = groups(frame, "x0", "g", subset="row < 90")["all"]
        return found["x0"].missing, found["g"].levels

    assert answers(0) == answers(1)


def test_a_search_over_subsets_does_not_find_the_fifth_person_in_a_level():
    def is_found(seed):
        frame, memories, low, high = people(seed, 0), ledgers(), 32, 288
        frame["g"] = (np.random.default_rng(seed).random(len(frame)) < 0.05) * 1
        while high - low > 1:
            middle = (low + high) // 2
            found = groups(frame, "g", subset=f"row <= {middle}", memories=memories)
            low, high = (low, middle) if "1" in found["all"]["g"].levels else (middle, high)
        return frame.g[high]

    assert sum(map(is_found, range(4))) <= 1
