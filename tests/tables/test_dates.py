from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables.plain import read, refusal

import hushfit
from hushfit.actors.errors import BadInput

DATES = [date(2022, 2, 7), None, date(1969, 9, 30)]
DAYS = {"day": [19030, None, -93]}
STAMPS = pd.DataFrame({"day": pd.to_datetime(DATES)})


@pytest.mark.parametrize("kind", ["either", "number"])
@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d%b%Y", "%d %B %Y"),
        *("%b %d, %Y", "%Y-%m-%dT00:00:00Z", "%m/%d/%Y 12:00 AM", "%Y-%m-%d 02:00:00+02:00"),
    ],
)
def test_written_dates_are_days_since_1970(form, kind):
    assert read({"day": [day and day.strftime(form) for day in DATES]}, day=kind) == DAYS


def test_stored_dates_are_too(tmp_path):
    STAMPS.to_parquet(tmp_path / "t.parquet")
    STAMPS.assign(x=1.5).to_excel(tmp_path / "t.xlsx")
    STAMPS.to_stata(tmp_path / "t.dta", convert_dates={"day": "td"})
    frames = pl.DataFrame({"day": DATES}), STAMPS, STAMPS.apply(lambda x: x.dt.tz_localize("UTC"))
    for source in {"day": DATES}, {"day": np.array(DATES, "M8[D]")}, *frames, *tmp_path.iterdir():
        assert read(source, day="either") == DAYS
    assert read(STAMPS, day="text") == {"day": ["2022-02-07", None, "1969-09-30"]}


@pytest.mark.parametrize(
    ("model", "subset"), [("y ~ day", None), ("y ~ x", "day > 19010"), ("y ~ I(day / 7)", None)]
)
def test_dates_beside_serial_numbers_at_another_site_are_refused(model, subset):
    days = np.arange(19000, 19060)
    x, y = np.random.default_rng(0).normal(size=(2, len(days)))
    forms = {"a": days.astype("M8[D]"), "b": days.astype("M8[D]").astype(str), "c": days + 25569}
    sites = {name: {"day": day, "x": x, "y": y} for name, day in forms.items()}
    with pytest.raises(hushfit.Refusal, match="'day' holds dates at some sites and bare numbers"):
        hushfit.fit(model, sites, split="rows", subset=subset)


def test_times_and_durations_are_fractions_of_a_day():
    frame = pl.DataFrame({"at": [datetime(1970, 1, 2, 18)], "stay": [timedelta(hours=36)]})
    assert read(frame, at="either", stay="either") == {"at": [1.75], "stay": [1.5]}
    assert read({"at": ["1970-01-02 6:00 pm"]}, at="either") == {"at": [1.75]}


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["01/02/2024", "03/04/2024"], "ambiguous"),
        (["13/02/24", "14/02/24"], "no century"),
        (["13/02/2024", "14/02/2024", "02/15/2024"], "row 3"),
        (["2024-02-28", "2024-02-30"], "row 2: '2024-02-30' is not a date"),
        (["2024-02-28", "2024-02-29", "soon"], "--missing"),
    ],
)
def test_a_doubtful_date_is_refused(cells, words):
    assert words in refusal({"day": cells}, day="either")


PIECES = ["2024", "1", "02", "13", "99", "-", "/", ".", " ", "feb", "T", "10:30", "+01", "Z", "pm"]


@given(st.lists(st.sampled_from(PIECES), max_size=9).map("".join), st.dates(date(1000, 1, 1)))
def test_any_text_beside_a_date_is_read_or_refused(text, day):
    try:
        found = read({"day": [day.isoformat(), text]}, day="number")["day"]
    except BadInput as error:
        assert "row" in str(error)
    else:
        assert found[0] == (day - date(1970, 1, 1)).days
