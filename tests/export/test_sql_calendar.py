import numpy as np
import pandas as pd
import pytest

from tests.estimators.test_sql import engine  # noqa: F401
from viashap.export.sql_calendar import calendar_part
from viashap.export.sql_dialects import dialect_named
from viashap.export.sql_select import Select
from viashap.tables.expansions.calendar import PARTS, Calendar
from viashap.tables.zones import clock_changes


@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_the_parts_of_a_time_are_those_that_pandas_gives(engine, zone):  # noqa: F811
    dialect, run = engine
    # The years around 1900 and 2000 end a century, with a leap day and without one.
    starts = ["1900-02-20", "1969-12-20", "2000-02-20", "2023-10-30"]
    times = pd.DatetimeIndex(np.concatenate([pd.date_range(start, periods=60, freq="317min") for start in starts]))
    times = times.append(pd.date_range("2023-01-01", "2024-12-31", freq="25h")).tz_localize("UTC")
    select = Select("t", dialect_named(dialect))
    seconds = select.step("seconds", select.source("seconds"))
    for part in PARTS:
        select.result(part, calendar_part(select, Calendar(0, PARTS, *clock_changes(zone)), seconds, part))
    rows = pd.DataFrame({"seconds": (times - pd.Timestamp(0, tz="UTC")).total_seconds()})
    result = run(rows, "t", select.sql())

    local = times.tz_convert(zone)
    np.testing.assert_allclose(result.hour, local.hour + local.minute / 60)
    np.testing.assert_array_equal(result.weekday, local.day_of_week + 1)
    np.testing.assert_array_equal(result.day, local.day)
    np.testing.assert_array_equal(result.season, local.day_of_year + ((local.month > 2) & ~local.is_leap_year))
