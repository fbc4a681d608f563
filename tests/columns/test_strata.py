"""The search for a stratum: against its ideal, and as the doubt that it leaves a party."""

from operator import attrgetter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import links_of, real_and_ideal

from hushfit.actors.composed import composed
from hushfit.actors.errors import PeerError
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.columns import eligibility, plain_strata, splits
from hushfit.protocols.columns.cores import cores
from hushfit.protocols.columns.eligibility import ROOTS, UNIT, scores_of
from hushfit.protocols.columns.few_holes import Sizes, few_holes
from hushfit.protocols.columns.strata import STRATA, Counts, Known, doubt_of, strata_of
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.linkage.link import ABSENT, Link
from hushfit.protocols.shares import Shared
from hushfit.protocols.statistics.table import Text
from hushfit.sim import run
from hushfit.sim.worlds import HybridWorld


def people(rows, seed=0):
    random = np.random.default_rng(seed)
    return {
        "age": 1.0 * random.integers(20, 90, rows),
        "bmi": random.normal(29, 5, rows).round(2),
        "region": Text(random.integers(0, 4, rows).astype(np.int32), tuple("ABCD")),
        "smokes": 1.0 * random.integers(0, 2, rows),
        "day": 1.0 + random.permutation(rows),
    }


CRITERIA = {
    "age": lambda t: (t["age"] >= 40) & (t["age"] <= 65),
    "bmi": lambda t: t["bmi"] > 30,
    "region": lambda t: t["region"].codes % 2 == 0,
    "thin": lambda t: abs(t["bmi"] - 31.87) < 0.6,
    "smokes": lambda t: t["smokes"] == 0,
    "day": lambda t: t["day"] <= len(t["age"]) // 2,
}

EITHER = {
    "old|smoker": lambda t: (t["age"] > 75) | (t["smokes"] == 1),
    "old|obese": lambda t: (t["age"] > 75) | (t["bmi"] > 33.3),
    "young|obese|A": lambda t: (t["age"] < 30) | (t["bmi"] > 35) | (t["region"].codes == 0),
    "A|smoker": lambda t: (t["region"].codes == 1) | (t["smokes"] == 0),
    "old|obese&smoker": lambda t: (t["age"] > 75) | (t["bmi"] > 30) & (t["smokes"] == 1),
}
CRITERIA |= EITHER


def meeting(criteria, table, holes=0, seed=0):
    used = np.all([np.ones(len(table["age"])), *(CRITERIA[each](table) for each in criteria)], 0)
    used[np.random.default_rng(seed).permutation(np.flatnonzero(used))[:holes]] = False
    return used


def doubt(table, used, picked=False, seed=0, ids=None):
    """The first party's. From 1,000 rows the search runs in a trusted party, which is quicker."""

    @composed(lambda _: None, [STRATA])
    async def program(me, link):
        return await doubt_of(me, link, Known(table, ids) if me.first else None, Rules())

    links = dict(zip("ab", links_of([np.ones(len(used), bool), used], picked, seed), strict=True))
    world = HybridWorld(lambda protocol: protocol is not few_holes or len(used) >= 1000)
    return run(program, links, seed=0, world=world, views=False).outputs["a"].result[0].unused


@settings(max_examples=20)
@given(
    criteria=st.lists(st.sampled_from(list(CRITERIA)), min_size=1, max_size=2, unique=True),
    holes=st.sampled_from([0, 0, 1, 2, 7, 14]),
    exceptions=st.sampled_from([0, 0, 1, 4]),
    holder=st.integers(0, 1),
    sample=st.sampled_from([None, 150]),
    seed=st.integers(0, 99),
)
def test_the_verdict_is_the_ideals(criteria, holes, exceptions, holder, sample, seed):
    table, present = people(240, seed), np.arange(240) % 40 != seed
    partners = meeting(criteria, table, holes, seed)
    partners[np.flatnonzero(~partners)[:exceptions]] = True
    link = links_of([present, partners])[0]
    own = strata_of(Known(table), link, length=sample)
    sizes = Sizes(holder, link.n, 240, *own.counts)
    real, ideal = real_and_ideal(few_holes, *[own, partners][:: 1 - 2 * holder], sizes)
    assert real[1 - holder] is None and real[holder].tolist() == ideal[holder].tolist()


@settings(max_examples=12)
@given(
    name=st.sampled_from(["obese", "normal weight", "a risk score", "a limit for each level"]),
    criteria=st.lists(st.sampled_from(["smokes", "old|obese"]), max_size=1),
    holes=st.sampled_from([0, 1, 9, 30]),
    seed=st.integers(0, 99),
)
def test_the_scores_and_cores_are_the_ideals(name, criteria, holes, seed):
    table, present = patients(500), np.arange(500) % 9 != seed
    partners = meeting(criteria, table) & FORMULAS[name](table)
    noises = np.random.default_rng(seed).normal(size=(12 * (seed % 2), 500))
    table |= {f"hint{i}": partners + 4 * each for i, each in enumerate(noises)}
    partners[np.random.default_rng(seed).permutation(500)[:holes]] = False
    boxed, link = present & (table["day"] > seed), links_of([present, partners])[0]
    own, used, unused = strata_of(Known(table), link), boxed & partners, boxed & ~partners

    async def program(me, _):
        flags = [
            Shared.input(me, i, x, (500,), bound=1, point=0)
            for i, x in enumerate((boxed, partners))
        ]
        counts = Shared.input(me, 0, [used.sum(), unused.sum()], (2,), bound=500, point=0)
        given = own.learner if me.first else None, own.standards if me.first else None
        scores, is_bent = await scores_of(0, given[0], own.counts[2], *flags[::-1], counts)
        are_few = await cores(0, *given, own.counts[2], *flags[::-1], link.n)
        return [await each.open(STRATA) for each in (scores, is_bent, are_few)]

    outputs = run(program, {"a": 0, "b": 0}, seed=0, world=HybridWorld()).outputs
    scores, is_bent, are_few = outputs["a"]
    ideal = plain_strata.scores_of(own.learner, *map(np.flatnonzero, (used, unused)))
    assert [*scores[used], *scores[unused]] == [*np.concatenate(ideal[:2]).clip(-UNIT, UNIT)]
    assert is_bent == ideal.is_bent
    assert [*are_few] == [*plain_strata.has_a_pure_core(own.standards, ideal, link.n)]


CONJUNCTIONS = ["age bmi", "age bmi region", "region", "day smokes age", "day bmi"]


@pytest.mark.parametrize("criteria", CONJUNCTIONS)
@pytest.mark.parametrize(("rows", "picked"), [(1000, False), (6000, True)])
def test_only_the_holes_count_as_doubt(criteria, rows, picked):
    table = people(rows)
    cases = (1, 0), (3, 0), (24, 1), (24, 2)
    found = [doubt(table, meeting(criteria.split(), table, *each), picked) for each in cases]
    # A core may miss the holes by chance, which errs on the safe side.
    assert found[:2] == [1, 1] and 5 <= max(found[2:]) <= 24


@pytest.mark.parametrize("criteria", CONJUNCTIONS)
def test_a_stratum_that_is_used_whole_leaves_the_doubt_alone(criteria):
    used = meeting(criteria.split(), table := people(4000))
    assert doubt(table, used) == np.sum(~used)


def test_a_range_within_a_level_is_found_in_spite_of_an_exception():
    table = people(1000)
    used = meeting(["smokes", "bmi"], table, 1)
    used[np.argmin(np.where(table["smokes"] == 1, table["bmi"], 99))] = True
    assert doubt(table, used) == 1


@pytest.mark.parametrize("criteria", [*EITHER, "day old|obese", "region old|smoker"])
def test_criteria_joined_by_or_are_found_unless_many_rows_fail_them(criteria):
    table = people(1500)
    assert [doubt(table, meeting(criteria.split(), table, k)) for k in (1, 3)] == [1, 1]
    assert doubt(table, meeting(criteria.split(), table, 120)) >= 33


def patients(rows, idle=0):
    random = np.random.default_rng(1)
    height, first = random.normal(1.7, 0.1, rows).round(2), 1.0 * random.integers(3650, size=rows)
    codes = tuple(f"{'AEIJKM'[i % 6]}{i}" for i in random.permutation(rows // 2))
    return people(rows) | {
        "height": height,
        "weight": (random.normal(27, 4, rows) * height**2).round(1),
        "first": first,
        "last": first + random.geometric(0.1, rows),
        "code": Text(random.integers(len(codes), size=rows, dtype=np.int32), codes),
        "clinic": Text(random.integers(150, size=rows, dtype=np.int32), codes[:150]),
        **{f"x{i}": random.normal(size=rows) for i in range(idle)},
    }


def begins_with(column, letters):
    return np.array([level[0] in letters for level in column.levels])[column.codes]


FORMULAS = {
    "obese": lambda t: t["weight"] / t["height"] ** 2 > 30,
    "normal weight": lambda t: abs(t["weight"] / t["height"] ** 2 - 26) < 3,
    "long stay": lambda t: t["last"] - t["first"] > 7,
    "a risk score": lambda t: t["age"] / 10 + t["bmi"] / 3 + 2 * t["smokes"] > 17,
    "two of three": lambda t: 1 * (t["age"] > 60) + (t["bmi"] > 30) + t["smokes"] >= 2,
    "a limit for each level": lambda t: np.where(t["smokes"], t["age"] < 40, t["age"] > 70),
    "a chapter, and old": lambda t: begins_with(t["code"], "EI") & (t["age"] > 40),
    "some clinics": lambda t: t["clinic"].codes % 3 == 0,
    "early rows, and old": lambda t: (np.arange(len(t["age"])) < 900) & (t["age"] > 40),
}


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize("idle", [0, 40])
def test_criteria_that_are_no_box_are_learnt(name, idle):
    used = FORMULAS[name](table := patients(1500, idle))
    used[np.flatnonzero(used)[17]] = False
    assert doubt(table, used) == 1


def test_criteria_are_learnt_wherever_their_columns_stand():
    table = patients(1000, 40)
    used = abs(table["age"] / 20 - 1.5 * table["smokes"] - 2) < 0.5
    used[used.argmax()] = False
    names = ["age", "height", *(f"x{i}" for i in range(40)), "weight", "smokes"]
    assert doubt({each: table[each] for each in names}, used) == 1


@pytest.mark.parametrize("seed", range(3))
def test_a_total_of_many_items_is_learnt(seed):
    items = 1.0 * np.random.default_rng(seed).integers(4, size=(20, 300))
    used = items.sum(axis=0) > 30
    used[used.argmax()] = False
    assert doubt(people(300) | {f"item{i}": each for i, each in enumerate(items)}, used) == 1


@pytest.mark.parametrize("seed", range(3))
def test_a_small_cohort_in_the_end_of_either_column_is_found(seed):
    table = people(5000, seed)
    used = (table["bmi"] > 40.5) | (table["day"] < 50)
    used[used.argmax()] = False
    assert doubt(table, used) == 1


def lab_panel(rows, seed):
    random = np.random.default_rng(seed)
    values = 20 + random.normal(size=rows) + random.normal(size=(60, rows))
    return {f"x{i}": each.round(1) for i, each in enumerate(values)}


BANDS = {
    "a score of four": (lambda t: t["x3"] - t["x17"] + t["x31"] - t["x52"] / 2, 0.2, 0.8),
    "a ratio": (lambda t: t["x8"] / t["x44"] ** 2, 0.2, 0.8),
    "off the middle": (lambda t: t["x8"] / t["x44"] ** 2, 0.45, 0.8),
}


def in_band(name, table):
    formula, *shares = BANDS[name]
    low, high = np.quantile(formula(table), shares)
    return (low < formula(table)) & (formula(table) < high)


@pytest.mark.parametrize("name", BANDS)
@pytest.mark.parametrize("rows", [1000, 10_000])
def test_a_band_of_a_formula_is_found_among_many_related_columns(name, rows):
    used = in_band(name, table := lab_panel(rows, rows))
    used[used.argmax()] = False
    assert doubt(table, used) == 1


@pytest.mark.parametrize("name", BANDS)
@pytest.mark.parametrize("rows", [1000, 10_000])
def test_a_band_that_half_the_rows_fail_leaves_much_doubt(name, rows):
    used = in_band(name, table := lab_panel(rows, 0))
    assert doubt(table, used & (np.random.default_rng(0).random(rows) < 0.5)) >= 33


def test_a_long_wide_table_has_the_products_of_distant_columns():
    table = patients(10_000, 40)
    used = (table["x2"] > 0) ^ (table["x37"] > 0)
    used[used.argmax()] = False
    assert doubt(table, used) == 1


def test_many_levels_do_not_crowd_out_the_products():
    random = np.random.default_rng(0)
    codes, levels = (
        random.integers(40, size=(6, 10_000), dtype=np.int32),
        tuple(map(str, range(40))),
    )
    table = {f"x{i}": random.normal(size=10_000) for i in range(10)}
    table |= {f"text{i}": Text(each, levels) for i, each in enumerate(codes)}
    used = (table["x2"] > 0) ^ (table["x7"] > 0)
    used[used.argmax()] = False
    assert doubt(table, used) == 1


def test_a_short_table_on_a_long_list_keeps_all_its_rows():
    rows = np.where(np.arange(3000) < 1000, np.arange(3000), ABSENT)
    own = strata_of(Known(lab_panel(1000, 0)), Link(rows, 500, 3000, (1000, 2500)))
    assert len(own.sample.chosen) == 1000 and own.counts[2:] == (2048, 1220, 500)


@pytest.mark.parametrize(("used", "unused"), [(134, 716), (305, 915), (1, 0)])
def test_the_residuals_length_is_rounded_down_exactly(used, unused):
    async def program(me, _):
        counts = Shared.sum_of(me, [used / 2, unused / 2], bound=610, point=1)
        return await (await eligibility._rate_and_root(await counts.round(0)))[1].open(STRATA)

    root = run(program, {"a": 0, "b": 0}, seed=0, world=HybridWorld()).outputs["a"]
    assert root == max(ROOTS[ROOTS**2 * (used + unused) <= 64 * used * unused], default=0)


def test_a_repeat_takes_the_same_sample():
    table, present = people(400), [np.arange(400) % 7 > 0, np.arange(400) < 195]
    links = [links_of(present, picked)[0] for picked in (False, True)]
    samples = [strata_of(Known(table), link, length=100).sample for link in links]
    first, second = (link.rows[x.places] for link, x in zip(links, samples, strict=True))
    assert len({*first[first >= 0]}) == 86 and np.array_equal(first, second)


def test_use_that_leans_on_many_related_columns_is_no_stratum():
    table = lab_panel(1000, 0)
    used = np.random.default_rng(1).logistic(size=1000) < (table["x3"] + table["x9"] - 40) / 3
    assert doubt(table, used) == np.sum(~used)


def test_a_column_with_no_link_to_use_takes_no_part_in_the_scores():
    used = meeting(["old|obese"], table := people(600))
    link = links_of([np.ones(600, bool), used])[0]
    learner, rows = strata_of(Known(table), link).learner, [*map(np.flatnonzero, (used, ~used))]
    of_days = learner.gates[:, [*table].index("day")]
    without = learner._replace(features=learner.features * ~of_days[:, None])
    found, wanted = (plain_strata.scores_of(x, *rows) for x in (learner, without))
    assert of_days.any() and found[0].mean() > 0 > found[1].mean()
    assert np.array_equal(np.concatenate(found[:2]), np.concatenate(wanted[:2]))


@pytest.mark.parametrize("name", FORMULAS)
def test_learnt_criteria_that_half_the_rows_fail_leave_much_doubt(name):
    used = FORMULAS[name](table := patients(1500))
    assert doubt(table, used & (np.random.default_rng(0).random(1500) < 0.5)) >= 33


@pytest.mark.parametrize("rows", [2000, 20_000])
@pytest.mark.parametrize("criteria", ["old|obese", "day old|obese&smoker"])
def test_a_regressions_errors_are_not_taken_for_holes(criteria, rows):
    table = patients(rows)
    used = meeting(criteria.split(), table) & FORMULAS["obese"](table)
    used[used.argmax()] = False
    assert doubt(table, used, picked=True) == 1


def test_a_formula_is_learnt_within_a_narrow_box():
    table = patients(8000)
    used = meeting(["age", "day", "smokes"], table) & FORMULAS["normal weight"](table)
    used[used.argmax()] = False
    assert doubt(table, used) == 1


def test_a_box_that_is_mostly_used_keeps_its_holes_as_doubt():
    table = people(8000)
    assert doubt(table, meeting(["age", "bmi"], table, holes=120)) >= 33


def test_use_that_only_leans_on_a_column_is_no_stratum():
    table = people(3000)
    used = np.random.default_rng(0).logistic(size=3000) < (table["age"] - 40) / 20
    assert doubt(table, used) == np.sum(~used)


def test_a_few_gaps_that_lean_on_a_column_are_no_stratum():
    table, found = people(1000), []
    for random in map(np.random.default_rng, range(4)):
        used = random.logistic(size=1000) < 4.3 + (table["age"] - 55) / 12
        found.append(doubt(table, used) == np.sum(~used))
    assert all(found)


def test_a_formula_that_shuts_out_few_rows_is_found():
    table = patients(1000)
    used = table["weight"] / table["height"] ** 2 > 20.5
    used[used.argmax()] = False
    assert used.mean() > 0.93 and doubt(table, used) == 1


def test_the_verdict_does_not_show_that_the_hole_is_alone_in_its_level():
    table = people(300)
    table["smokes"][7], table["region"].codes[:] = 1, table["region"].codes % 3
    table["region"].codes[7] = 3
    assert doubt(table, meeting(["A|smoker"], table)) == 1


@pytest.mark.parametrize("kind", ["empty", "a panel", "copies"])
def test_idle_columns_do_not_crowd_out_a_gap(kind):
    table, random = patients(1500), np.random.default_rng(2)
    is_filled = random.random(1500) < 0.3 * (kind == "a panel")
    for i in range(12):
        panel = np.where(is_filled, random.normal(size=1500), np.nan)
        table[f"idle{i}"] = table["age"] * (i + 2) if kind == "copies" else panel
    used = FORMULAS["long stay"](table)
    used[used.argmax()] = False
    with np.errstate(all="raise", under="ignore"):
        assert doubt(table, used) == 1


def test_many_levels_that_are_used_whole_leave_the_doubt_alone():
    codes = np.random.default_rng(0).integers(30, size=3000, dtype=np.int32)
    used = codes % 10 > 0
    assert doubt({"clinic": Text(codes, tuple(map(str, range(30))))}, used) == np.sum(~used)


def test_the_number_of_features_turns_on_no_value():
    link, rows = links_of([np.ones(200, bool), np.arange(200) % 3 > 0])[0], np.arange(200)
    tables = ({"age": rows % 50.0, "flag": 1.0 * (rows < flags)} for flags in (0, 1))
    assert len({len(strata_of(Known(each), link).learner.features) for each in tables}) == 1


@pytest.mark.parametrize("criteria", CONJUNCTIONS)
@pytest.mark.parametrize("holes", [0, 1])
def test_a_box_is_found_in_spite_of_rows_that_meet_none_of_its_criteria(criteria, holes):
    table = people(1500)
    used = meeting(criteria.split(), table, holes)
    meets_one = np.any([CRITERIA[each](table) for each in criteria.split()], axis=0)
    used[np.flatnonzero(~meets_one)[:2]] = True
    assert doubt(table, used) == 1


@pytest.mark.parametrize("spelling", ["{}", "P{}", "{:05}"])
@pytest.mark.parametrize(("holes", "least", "most"), [(0, 400, 400), (2, 1, 1), (40, 5, 40)])
def test_only_the_holes_in_a_range_of_ids_count(spelling, holes, least, most):
    random = np.random.default_rng(0)
    numbers = random.permutation(1000)
    used = (numbers >= 50) & (numbers < 650)
    used[random.permutation(np.flatnonzero(used))[:holes]] = False
    assert least <= doubt(people(1000), used, ids=[spelling.format(i) for i in numbers]) <= most


def test_only_the_holes_in_a_run_of_rows_count():
    rows = np.arange(1000)
    assert doubt(people(1000), (rows < 700) & (rows != 321)) == 1


def test_a_stratum_too_narrow_for_the_splits_is_taken_to_have_a_hole():
    table = people(2000)
    assert doubt(table, meeting(["thin", "smokes"], table, 1)) == 1


def test_a_narrow_range_of_days_that_is_half_used_is_no_stratum():
    table = people(20_000)
    used = (abs(table["day"] - 7000) < 200) & (np.arange(20_000) % 2 == 0)
    assert doubt(table, used, picked=True) == np.sum(~used)


@pytest.mark.parametrize("column", ["age", "bmi"])
@pytest.mark.parametrize("end", [np.argmin, np.argmax])
def test_the_verdict_does_not_show_that_the_hole_is_the_row_at_an_edge(column, end):
    table = people(1000)
    table["age"][table["age"] == 40] = 39
    [inside] = np.nonzero(used := meeting(["age", "bmi", "region"], table))
    table["age"][inside[0]] = 40  # now alone at that age
    used[inside[end(table[column][inside])]] = False
    assert doubt(table, used) == 1


def test_a_known_number_of_holes_does_not_show_that_the_row_at_an_edge_is_one():
    """With six holes, the verdict turns on whether they count as fewer."""
    table = people(1000)
    [inside] = np.nonzero(stratum := meeting(["age", "region"], table))
    table["age"][table["age"] == 40] = 41
    table["age"][inside[0]] = 40
    rates = []
    for is_hole in 0, 1:
        others = [np.random.default_rng(seed).permutation(inside[1:]) for seed in range(16)]
        holes = [[*inside[:is_hole], *each[: 6 - is_hole]] for each in others]
        used = [stratum & ~np.isin(np.arange(1000), each) for each in holes]
        rates.append(np.mean([doubt(table, each) == 1 for each in used]))
    assert abs(rates[1] - rates[0]) < 0.75


def test_a_hole_at_the_end_of_a_range_does_not_pass_for_a_whole_stratum():
    age = np.arange(400.0)
    assert doubt({"age": age}, (age >= 200) & (age < 399)) == 1


def test_a_whole_run_of_rows_leaves_the_doubt_alone_even_beside_a_rare_flag():
    assert doubt({"flag": 1.0 * (np.arange(250) % 125 == 7)}, np.arange(250) < 175) == 75


@pytest.mark.parametrize(("rows", "unused"), [(200, 12), (200, 100), (2000, 1960)])
def test_rows_unused_at_random_are_seldom_a_stratum_in_a_wide_table(rows, unused):
    found = []
    for random in map(np.random.default_rng, range(6)):
        table = {f"c{i}": random.normal(size=rows).round(i % 4) for i in range(64)}
        found.append(doubt(table, random.permutation(rows) >= unused))
    assert found.count(unused) >= 5


def test_the_strata_do_not_turn_on_the_order_of_the_slots():
    table, present = people(200), [np.ones(200, bool), np.arange(200) < 95]
    plain, shuffled = (links_of(present, picked)[0] for picked in (False, True))
    first, second = (strata_of(Known(table), link) for link in (plain, shuffled))
    for part in map(attrgetter, ("orders.ranks", "splits.is_below", "weights", "learner.features")):
        assert part(first).size and (part(first)[..., shuffled.rows] == part(second)).all()


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf, 1e308, -1e308, 5e-324])
def test_odd_values_in_another_column_do_no_harm(odd):
    table = people(1000)
    table["other"] = np.where(np.arange(1000) % 7, np.sin(np.arange(1000)), odd)
    assert doubt(table, meeting(["age", "bmi"], table, 1)) == 1


@pytest.mark.parametrize("place", range(5))
@pytest.mark.parametrize("count", [-1, 9999])
def test_impossible_counts_are_blamed(place, count):
    counts = tuple(count if i == place else 4 for i in range(5))

    async def program(me, link):
        if me.first:
            return await doubt_of(me, link, None, Rules())
        return await STRATA.open(me, announcement, counts, Counts)

    links = links_of([np.ones(20, bool), np.arange(20) < 15])
    with pytest.raises(PeerError, match="an impossible number of columns"):
        run(program, dict(zip("ab", links, strict=True)), seed=0)


def test_flags_find_room_among_the_splits_whatever_their_place(monkeypatch):
    monkeypatch.setattr(splits, "MOST_SPLITS", 32)
    random = np.random.default_rng(0)
    table = {f"x{i}": random.normal(size=1000) for i in range(4)}
    flags = {f"flag{i}": 1.0 * (random.random(1000) < 0.7) for i in range(3)}
    used = np.all(list(flags.values()), axis=0)
    used[used.argmax()] = False
    assert doubt(table | flags, used) == 1
