"""The search for a stratum: against its ideal, and as the doubt that it leaves a party."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import links_of, real_and_ideal

from hushfit.actors.errors import PeerError
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.columns import splits
from hushfit.protocols.columns.few_holes import Sizes, few_holes
from hushfit.protocols.columns.strata import STRATA, Known, doubt_of, strata_of
from hushfit.protocols.disclosure.rules import Rules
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
    """The first party's, with the search in a trusted party."""

    async def program(me, link):
        return await doubt_of(me, link, Known(table, ids) if me.first else None, Rules())

    links = dict(zip("ab", links_of([np.ones(len(used), bool), used], picked, seed), strict=True))
    return run(program, links, seed=0, world=HybridWorld(), views=False).outputs["a"][0].unused


@settings(max_examples=20)
@given(
    criteria=st.lists(st.sampled_from(list(CRITERIA)), min_size=1, max_size=2, unique=True),
    holes=st.sampled_from([0, 0, 1, 2, 7, 14]),
    exceptions=st.sampled_from([0, 0, 1, 4]),
    holder=st.integers(0, 1),
    seed=st.integers(0, 99),
)
def test_the_verdict_is_the_ideals(criteria, holes, exceptions, holder, seed):
    table, present = people(240, seed), np.arange(240) % 40 != seed
    partners = meeting(criteria, table, holes, seed)
    partners[np.flatnonzero(~partners)[:exceptions]] = True
    link = links_of([present, partners])[0]
    own = strata_of(Known(table), link)
    sizes = Sizes(holder, link.n, 240, len(own.orders.ranks), len(own.splits.is_below))
    real, ideal = real_and_ideal(few_holes, *[own, partners][:: 1 - 2 * holder], sizes)
    assert real[1 - holder] is None and real[holder].tolist() == ideal[holder].tolist()


CONJUNCTIONS = ["age bmi", "age bmi region", "region", "day smokes age", "day bmi"]


@pytest.mark.parametrize("criteria", CONJUNCTIONS)
@pytest.mark.parametrize(("rows", "picked"), [(1000, False), (6000, True)])
def test_only_the_holes_count_as_doubt(criteria, rows, picked):
    table = people(rows)
    found = [doubt(table, meeting(criteria.split(), table, k), picked) for k in (1, 3, 24)]
    assert found[:2] == [1, 1] and 5 <= found[2] <= 24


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


def test_levels_joined_by_or_that_are_used_whole_leave_the_doubt_alone():
    used = meeting(["A|smoker"], table := people(1500))
    assert doubt(table, used) == np.sum(~used)


@pytest.mark.parametrize("criteria", CONJUNCTIONS)
@pytest.mark.parametrize("holes", [0, 1])
def test_a_box_is_found_in_spite_of_rows_that_meet_none_of_its_criteria(criteria, holes):
    table = people(1500)
    used = meeting(criteria.split(), table, holes)
    meets_one = np.any([CRITERIA[each](table) for each in criteria.split()], axis=0)
    used[np.flatnonzero(~meets_one)[:2]] = True
    assert doubt(table, used) == 1


@pytest.mark.parametrize("spelling", ["{}", "P{}", "{:05}"])
@pytest.mark.parametrize(("holes", "least", "most"), [(0, 400, 400), (2, 1, 1), (20, 5, 20)])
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
def test_rows_unused_at_random_are_no_stratum_in_a_wide_table(rows, unused):
    for seed in range(5):
        random = np.random.default_rng(seed)
        table = {f"c{i}": random.normal(size=rows).round(i % 4) for i in range(64)}
        assert doubt(table, random.permutation(rows) >= unused) == unused


def test_the_strata_do_not_turn_on_the_order_of_the_slots():
    table, present = people(200), [np.ones(200, bool), np.arange(200) < 95]
    plain, shuffled = (links_of(present, picked)[0] for picked in (False, True))
    first, second = (strata_of(Known(table), link) for link in (plain, shuffled))
    for part in lambda x: x.orders.ranks, lambda x: x.splits.is_below, lambda x: x.weights:
        assert part(first).size and (part(first)[..., shuffled.rows] == part(second)).all()


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf, 1e308, -1e308, 5e-324])
def test_odd_values_in_another_column_do_no_harm(odd):
    table = people(1000)
    table["other"] = np.where(np.arange(1000) % 7, np.sin(np.arange(1000)), odd)
    assert doubt(table, meeting(["age", "bmi"], table, 1)) == 1


@pytest.mark.parametrize("counts", [(-1, 0), (999, 0), (4, -1), (4, 9999)])
def test_impossible_counts_are_blamed(counts):
    async def program(me, link):
        if me.first:
            return await doubt_of(me, link, None, Rules())
        return await STRATA.open(me, announcement, counts, tuple[int, int])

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
