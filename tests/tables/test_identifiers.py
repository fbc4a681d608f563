import pytest

from hushfit.tables import open_table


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
