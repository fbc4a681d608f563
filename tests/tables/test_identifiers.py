import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hushfit
from hushfit.actors.errors import BadInput, Refusal
from hushfit.linking import records_of
from hushfit.tables import batches, open_table
from hushfit.tables.ids import canonical, to_match


@pytest.mark.parametrize("name", ["id", "ID", "patient_id", "PatientID", "USUBJID", "Case no."])
def test_an_id_column_is_found_by_its_name(name):
    assert open_table({"age": [30, 40, 50], name: ["a", None, "c"]}).identifier() == name


@pytest.mark.parametrize(
    "table",
    [
        {"paid": [1, 2, 3], "lipid": [4, 5, 6]},
        {"site_id": [1, 1, 2]},
        {"id": [None, None, 1]},
        {"id": [2.0**60, 1.0]},
        {"id": []},
    ],
)
def test_other_columns_identify_nobody(table):
    assert open_table(table).identifier() is None


def test_a_person_comes_before_other_things_with_ids():
    table = {"row_id": [1, 2], "id": [7, 7], "subject_id": [8, 9]}
    assert open_table(table).identifier() == "subject_id"


@pytest.mark.parametrize(
    "spellings",
    [
        ["200000", "0200000", "2e+05", "2E+05", "200000.0", "200,000", "200 000", "200000,00"],
        ["12000000", "1.2e+07"],
        ["ab-007", "AB-007"],
        ["0", "000"],
    ],
)
def test_what_programs_do_to_an_id_is_undone(spellings):
    assert canonical(spellings) == [spellings[0]] * len(spellings)


def test_other_ids_stay_apart():
    ids = ["p7", "p07", "1.1", "1.10", "1.000", "1", "2e5", "200000", "0a", "a", "1-02", "1-2"]
    assert canonical(ids) == ids


@given(st.lists(st.text("019eE+.,a\u0301 ", min_size=1, max_size=8), max_size=5))
def test_an_id_does_not_depend_on_its_neighbours(ids):
    try:
        together = canonical(ids)
    except BadInput as error:
        assert "lost digits" in str(error)
    else:
        assert together == [canonical([each])[0] for each in ids]


@pytest.mark.parametrize(
    ("ids", "words"),
    [
        (["1", "1.23457E+11"], "lost digits"),
        (["1", "1.23457e+06"], "lost digits"),
        (["1", "1e+20"], "lost digits"),
        (["007", "7"], "'007' and '7' are one ID"),
        (["aB", "Ab"], "'aB' and 'Ab' are one ID"),
    ],
)
def test_ids_that_cannot_be_mended_are_refused(ids, words):
    with pytest.raises(BadInput, match=words):
        records_of(open_table({"id": ids, "x": [1, 2]}), {"x": "number"}, "id")


F, Y = np.random.default_rng(0).normal(size=(2, 30))
NUMBERS = np.arange(1, 31) * 50_000
SWAPPED = [*range(28), 29, 28]


def score(a, b, **options):
    return hushfit.score("f", "y", parties={"a": {"f": F, **a}, "b": {"y": Y, **b}}, **options)


def test_every_row_matches_whatever_became_of_its_id():
    by_r = [f"{n:.0e}" if n in (100_000, 200_000) else str(n) for n in NUMBERS]
    assert score({"id": [f"{n:07}" for n in NUMBERS]}, {"id": by_r}, id="id").n == 30


@pytest.mark.parametrize("ids", [NUMBERS, np.array([f"p{n}" for n in NUMBERS])])
@pytest.mark.parametrize("name", ["ID", "patient_id"])
def test_a_forgotten_id_is_refused_only_if_the_orders_differ(monkeypatch, ids, name):
    monkeypatch.setattr(batches, "BATCH_ROWS", 8)
    with pytest.raises(Refusal, match="--id"):
        score({"id": ids}, {name: ids[SWAPPED]})
    assert score({"id": ids}, {name: [f"{each}".upper() for each in ids]}).n == 30


def test_unrelated_ids_leave_the_rows_paired_by_position():
    assert score({"mrn": NUMBERS}, {"sample_id": NUMBERS[::-1] + 1}).n == 30
    assert score({"id": NUMBERS}, {}).n == 30


def test_zeros_after_a_prefix_count_only_in_a_table_that_needs_them():
    assert to_match(["P007", "s2-010", "P000", "1.01"]) == ["p7", "s2-10", "p0", "1.01"]
    both, one = to_match(["P07", "P7", "P08"]), to_match(["P07", "P8"])
    assert len(set(both)) == 3 and set(both) & set(one) == {"p8"}
