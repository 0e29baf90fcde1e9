"""Dates as people type them, such as 31/12/2024, 25-Mar-24 and Mar-2018. A month or a quarter is its first day."""

import datetime as dt
import re
from functools import lru_cache
from typing import Any, NamedTuple

DATE_ORDERS = ("day-first", "month-first", "year-first")
POSIX_LATEST_YEAR = 2068  # by custom, 68 is 2068 and 69 is 1969

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 9)} | {"sept": 9}
_DAY_AND_TIME = re.compile(r"(\w{1,9}[-/. ]+\w{1,9}[-/., ]+\d{1,4})(?:(?:,? |T)(\d\d?:\d\d.*))?", re.ASCII)
_VERSION = re.compile(r"(\d\.\d\d?|\d\d\.\d)\.\d\d")  # such as 1.2.10
_YEAR = r"(?P<year>(?:1[89]|2[01])\d\d)"  # other numbers of four digits are more likely codes
_WHOLE_PERIODS = [
    re.compile(pattern, re.ASCII | re.IGNORECASE)
    for pattern in (
        rf"(?P<month>[a-z]+)[-/., ]*{_YEAR}",
        r"(?P<month>[a-z]+)[-'](?P<year>\d\d)",
        rf"(?P<month>\d\d?)[-/]{_YEAR}",
        rf"{_YEAR}[-/ ](?P<month>[a-z]+)",
        rf"{_YEAR}[-/m](?P<month>\d\d)",
        rf"{_YEAR}[-/ ]?q(?P<quarter>[1-4])",
        rf"q(?P<quarter>[1-4])[-/ ]?{_YEAR}",
    )
]
_LONGEST_DATE = 60  # characters, so that no time is spent on a column of notes


class _TypedDate(NamedTuple):
    """Its parts, each as it was typed."""

    year: str
    month: str
    day: str
    time: str = ""


def as_iso(cell: Any, order: str | None, latest_year: int | None) -> Any:
    """The cell with its day written as 2024-12-31, if it begins with one, and else the cell itself.

    With no `order`, 01/02/2024 is not read. With no `latest_year`, a year of two digits is not.
    """
    typed = _parse(cell, order)
    if typed is None:
        return cell
    year = int(typed.year)
    if len(typed.year) == 2:
        if latest_year is None:
            return cell
        year = latest_year - (latest_year - year) % 100
    try:
        day = dt.date(year, _MONTHS.get(typed.month) or int(typed.month), int(typed.day))
    except ValueError:
        return cell
    return f"{day} {typed.time}".strip()


def has_short_year(cell: Any, order: str | None) -> bool:
    typed = _parse(cell, order)
    return typed is not None and len(typed.year) == 2


def has_doubtful_century(cell: Any, order: str | None) -> bool:
    """Whether custom would put its year of two digits in the future, as it does a birth date in 68."""
    typed = _parse(cell, order)
    if typed is None or len(typed.year) != 2:
        return False
    # Rows often hold a due date in the year after they were written.
    return dt.date.today().year + 1 < 2000 + int(typed.year) <= POSIX_LATEST_YEAR


def latest_year_around(first: float, last: float) -> int | None:
    """The end of the century that is centred on these seconds since 1970. None if they do not fit in one."""
    seconds_a_year = 365.2425 * 86_400
    first_year, last_year = (int(1970 + seconds // seconds_a_year) for seconds in (first, last))
    return (first_year + last_year) // 2 + 50 if last_year - first_year < 98 else None


def _parse(cell: Any, order: str | None) -> _TypedDate | None:
    if not isinstance(cell, str) or len(cell) > _LONGEST_DATE:
        return None
    if parts := _DAY_AND_TIME.fullmatch(cell.strip()):
        day = _parse_day(parts[1].lower(), order)
        return day and day._replace(time=parts[2] or "")
    return _parse_period(cell.strip().lower())


@lru_cache(2**17)  # a column of times has far fewer different days than cells
def _parse_day(text: str, order: str | None) -> _TypedDate | None:
    first, second, third = re.split(r"[-/., ]+", text)
    if len(first) == 4 and first.isdigit():
        typed = _TypedDate(year=first, month=second, day=third)
    elif first in _MONTHS:
        typed = _TypedDate(year=third, month=first, day=second)
    elif second in _MONTHS or order == "day-first":
        typed = _TypedDate(year=third, month=second, day=first)
    elif order == "month-first" and not text.startswith(f"{first}."):  # nobody who writes dots puts the month first
        typed = _TypedDate(year=third, month=first, day=second)
    elif order == "year-first":
        typed = _TypedDate(year=first, month=second, day=third)
    else:
        return None
    has_digits = re.fullmatch(r"\d\d(\d\d)?", typed.year) and re.fullmatch(r"\d\d?", typed.day)
    return typed if has_digits and _is_month(typed.month) and not _VERSION.fullmatch(text) else None


def _parse_period(text: str) -> _TypedDate | None:
    for pattern in _WHOLE_PERIODS:
        if match := pattern.fullmatch(text):
            parts = match.groupdict()
            month = parts.get("month") or str(3 * int(parts["quarter"]) - 2)
            if _is_month(month):
                return _TypedDate(parts["year"], month, day="1")
    return None


def _is_month(text: str) -> bool:
    return text in _MONTHS or (len(text) <= 2 and text.isdigit())
