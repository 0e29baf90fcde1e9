"""The hour, weekday, day of the month and season of a time, in SQL.

They are found by arithmetic on its seconds, and by the clock changes that the model stores. So every engine gives what
`Calendar.parts` gives, whatever its own functions for dates and its own rules for time zones are.
"""

from typing import Any

import numpy as np
from sqlglot import exp

from viashap.export.sql_cells import stepwise
from viashap.export.sql_select import Select, number, ratio
from viashap.tables.expansions.calendar import MONTH_STARTS, Calendar

_HOUR = 3600
_DAY = 86_400
# Years that begin on 1 March have their leap day last, which makes them easy to count.
_DAYS_FROM_MARCH_OF_YEAR_0 = 719_468  # to 1 January 1970
_DAYS_IN_400_YEARS = 146_097
_DAYS_IN_100_YEARS = 36_524  # but the last century of the 400 years has one more
_DAYS_IN_4_YEARS = 1461
_DAYS_FROM_MARCH_TO_JANUARY = 306
_DAYS_FROM_MONDAY = 3  # to 1 January 1970


def calendar_part(select: Select, calendar: Calendar, seconds: Any, part: str) -> Any:
    """NULL for a missing time. The weekday counts from 1 on Monday, and the season has the days of a leap year."""
    name = f"cell_{calendar.column}"
    local = select.step(f"{name}_local", seconds + stepwise(seconds, calendar.changes, calendar.offsets))
    if part == "hour":
        return select.step(f"{name}_hour", ratio(_remainder(local, _DAY), number(_HOUR)))
    days = select.step(f"{name}_days", _quotient(local, _DAY))
    if part == "weekday":
        return select.step(f"{name}_weekday", _remainder(days + number(_DAYS_FROM_MONDAY), 7) + number(1))

    of_cycle = select.step(
        f"{name}_of_cycle", _remainder(days + number(_DAYS_FROM_MARCH_OF_YEAR_0), _DAYS_IN_400_YEARS)
    )
    of_century = select.step(f"{name}_of_century", _since_start(of_cycle, _DAYS_IN_100_YEARS))
    of_leap_cycle = select.step(f"{name}_of_leap_cycle", _remainder(of_century, _DAYS_IN_4_YEARS))
    from_march = select.step(f"{name}_from_march", _since_start(of_leap_cycle, 365))
    shifts = np.array([MONTH_STARTS[2], 1 - _DAYS_FROM_MARCH_TO_JANUARY])
    season = select.step(f"{name}_season", from_march + stepwise(from_march, [_DAYS_FROM_MARCH_TO_JANUARY], shifts))
    if part == "season":
        return season
    return select.step(f"{name}_day", season - stepwise(season, MONTH_STARTS[1:], MONTH_STARTS - 1))


def _since_start(day: Any, length: int) -> Any:
    """The day within one of four spans of that length. The last span takes the one day that is left over."""
    starts = length * np.arange(4)
    return day - stepwise(day, starts[1:], starts)


def _quotient(value: Any, divisor: int) -> Any:
    return exp.Floor(this=ratio(exp.paren(value), number(divisor)))


def _remainder(value: Any, divisor: int) -> Any:
    """Never negative. The engines' own differ in that, and some take only integers."""
    return exp.paren(value - number(divisor) * _quotient(value, divisor))
