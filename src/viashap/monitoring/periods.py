"""The period that each row belongs to."""

import math
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from viashap.explanation.wording import MISSING
from viashap.tables.cells import as_level, as_number, as_time, as_timestamp, convert, distinct
from viashap.tables.columns import CellError
from viashap.tables.table import Cells

PERIODS = ("day", "week", "month", "quarter", "year")
ALL_ROWS = "all"

_SECONDS_A_DAY = 86_400
_FIRST_MONDAY = 4  # Days count from 1 January 1970, which was a Thursday.
# Such as 03/04/2024, whose day and month cannot be told apart, and which must not become a period of its own.
_UNCLEAR_DATE = re.compile(r"\s*\d{1,4}[/.-]\w{1,3}[/.-]\d{1,4}")


@dataclass(frozen=True, order=True)
class Period:
    """Periods sort by time or by number, then by name, and the rows with no time come last."""

    is_unknown: bool
    start: float
    label: str


WHOLE_TABLE = Period(False, 0.0, ALL_ROWS)
UNKNOWN = Period(True, 0.0, MISSING)


def periods_of(name: str, cells: Cells, length: str) -> tuple[np.ndarray, list[Period]]:
    """Each row's position in a list of periods, in which one may stand twice.

    Dates fall into periods of that `length`. Numbers, such as years, each are a period.
    """
    if cells.dtype.kind == "M":
        # A row belongs to the day on its own clock, and not to the day in UTC.
        local = pd.DatetimeIndex(cells).tz_localize(None).to_numpy("datetime64[s]")
        return _calendar_periods(np.where(np.isnat(local), np.nan, local.astype(np.int64)), length)
    seconds, not_times = convert(cells, _local_seconds)
    if len(not_times) == 0:
        return _calendar_periods(seconds, length)
    if len(not_times) < np.count_nonzero(np.isfinite(seconds)) or _UNCLEAR_DATE.match(str(cells[not_times[0]])):
        row = int(not_times[0])
        raise CellError(name, row, cells[row], "is not a date, so it has no period.", "Write it as 2024-12-31.")
    positions, different = distinct(cells)
    return positions, [_named_period(cell) for cell in different]


def _local_seconds(cell: object) -> float | None:
    """As `as_time`, on the cell's own clock."""
    time = as_timestamp(cell)
    return as_time(cell) if time is None else time.tz_localize(None).timestamp()


def _named_period(cell: object) -> Period:
    label = as_level(cell)
    if label is None:
        return UNKNOWN
    number = as_number(cell)
    return Period(False, math.inf if number is None or math.isnan(number) else number, label)


def _calendar_periods(seconds: np.ndarray, length: str) -> tuple[np.ndarray, list[Period]]:
    days, positions = np.unique(seconds // _SECONDS_A_DAY, return_inverse=True)
    return positions, [UNKNOWN if np.isnan(day) else _calendar_period(int(day), length) for day in days]


def _calendar_period(day: int, length: str) -> Period:
    """A week is named by its Monday."""
    if length in ("day", "week"):
        first = day - (day - _FIRST_MONDAY) % 7 if length == "week" else day
        return Period(False, first, str(np.datetime64(first, "D")))
    month = np.datetime64(day, "D").astype("datetime64[M]")
    year = month.astype("datetime64[Y]")
    if length == "year":
        return Period(False, int(year.astype(int)), str(year))
    if length == "month":
        return Period(False, int(month.astype(int)), str(month))
    quarter = int(month.astype(int)) // 3
    return Period(False, quarter, f"{year}Q{quarter % 4 + 1}")
