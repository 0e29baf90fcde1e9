"""The parts of a date, against pandas."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from viashap.tables.encoder import Encoder
from viashap.tables.expansions.calendar import Calendar
from viashap.tables.table import as_table


def calendar_of(times):
    table = as_table(pd.DataFrame({"when": times}))
    (column,) = Encoder.fit(table, np.ones(len(times))).columns
    return column, Calendar.fit(0, column, column.read(table.columns[0]))


@pytest.mark.parametrize("zone", [None, "Europe/Paris", "Australia/Lord_Howe", "+05:30"])
@pytest.mark.parametrize("as_text", [False, True])
def test_parts_follow_the_clock_of_the_columns_zone_past_its_range(zone, as_text):
    times = pd.date_range("2018-01-01", periods=2000, freq="631min", tz=zone)
    column, calendar = calendar_of(times.astype(str) if as_text else times)
    later = pd.date_range("2016-01-01" if as_text else "1950-01-01", "2036-01-01", freq="7013min", tz=zone)
    in_a_leap_year = pd.to_datetime({"year": 2000, "month": later.month, "day": later.day}).dt.day_of_year
    expected = [later.hour + later.minute / 60, later.day_of_week + 1, later.day, in_a_leap_year]
    np.testing.assert_allclose(calendar.parts(column.read(later.array)), np.transpose(expected), atol=1e-6)


@pytest.mark.parametrize(
    ("step", "count", "parts"),
    [
        ("min", 600, None),
        ("h", 100, ("hour",)),
        ("D", 60, ("weekday",)),
        ("D", 600, ("weekday", "day", "season")),
        ("W", 100, ("day", "season")),
        ("MS", 40, ("season",)),
        ("YS", 30, None),
    ],
)
def test_only_parts_that_the_cells_support_are_taken(step, count, parts):
    _, calendar = calendar_of(pd.date_range("2000-01-01", periods=count, freq=step, tz="America/Chicago"))
    assert (calendar and calendar.names) == parts


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas, lambda frame: frame.to_dict("records")])
def test_every_kind_of_table_keeps_its_zone(convert):
    frame = pd.DataFrame({"when": pd.date_range("2020-01-01", periods=9, freq="5h", tz="Asia/Tokyo")})
    assert Encoder.fit(as_table(convert(frame)), np.ones(9)).columns[0].zone == "Asia/Tokyo"
