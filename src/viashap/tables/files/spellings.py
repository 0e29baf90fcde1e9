"""Numbers and dates as people and spreadsheets write them, read under each convention that could apply.

A reading is float64: NaN where the cell is missing, or is no number or date under that convention.
"""

import datetime as dt
import math
import re
import unicodedata
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from viashap.tables.cells import as_number, as_time, convert

DECIMAL_MARKS = ("point", "comma")
DATE_ORDERS = ("day-first", "month-first", "year-first")

_EXPONENT = r"(?:[eE][+-]?\d+)?"
_NUMBERS = {
    "point": r"[+-]?(?:(?:\d+|[1-9]\d{0,2}(?:[, ']\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d*)?|\.\d+)" + _EXPONENT,
    "comma": r"[+-]?(?:(?:\d+|[1-9]\d{0,2}(?:[. ']\d{3})+)(?:,\d+)?|,\d+)" + _EXPONENT,
}
_GROUP_MARKS = {"point": "[, ']", "comma": "[. ']"}
_SIGNS = str.maketrans("−–—‐‑’", "-----'")

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:cut]: i for i, name in enumerate(_MONTHS.split(), 1) for cut in (3, 4, None)}
_DATE = re.compile(
    r"(\d{1,4}|[a-z]{3,9})[-/. ]+(\d\d?|[a-z]{3,9})[-/., ]+(\d{1,4})(?:(?:,? |T)(\d\d?:\d\d.*))?",
    re.IGNORECASE | re.ASCII,
)
_FIRST_SHORT_YEAR = 1969  # as POSIX has it


def typed_text(cells: pd.Series) -> pd.Series:
    """The cells that are text, and "" for those that a workbook holds as numbers or dates."""
    if cells.dtype != object:
        return cells
    return pd.Series([cell if isinstance(cell, str) else "" for cell in cells], cells.index, "string[pyarrow]")


def number_readings(cells: pd.Series, marks: Sequence[str]) -> dict[str, np.ndarray]:
    text = typed_text(cells)
    if text.str.contains("[^ -~]").any():
        text = text.map(_plain_signs).astype(text.dtype)
    if text.str.endswith(("-", ")")).any():  # accountants' (12) and 12-
        text = text.str.replace(r"^\((.*)\)$|^(.+)-$", r"-\1\2", regex=True)
    readings = {mark: _numbers(text, mark) for mark in marks}
    if cells.dtype == object:
        stored = [math.nan if isinstance(cell, str | bool) else as_number(cell) for cell in cells]
        readings = {mark: np.fmax(each, np.array(stored, dtype=float)) for mark, each in readings.items()}
    return readings


def date_readings(cells: pd.Series, orders: Sequence[str]) -> dict[str, np.ndarray]:
    """In seconds since 1970."""
    if not typed_text(cells).str.match(r"\w{1,2}[-/. ]").any():
        return dict.fromkeys(orders, convert(cells.array, partial(_as_date, order=orders[0]))[0])
    return {order: convert(cells.array, partial(_as_date, order=order))[0] for order in orders}


def _plain_signs(text: str) -> str:
    # Folding would turn 10² into 102, so only spaces and full-width forms are folded.
    folded = (unicodedata.normalize("NFKC", c) if c.isspace() or "\uff01" <= c <= "\uff5e" else c for c in text)
    return "".join(folded).translate(_SIGNS)


def _numbers(text: pd.Series, mark: str) -> np.ndarray:
    plain = text.where(text.str.fullmatch(_NUMBERS[mark]))
    if plain.str.contains(_GROUP_MARKS[mark]).any():
        plain = plain.str.replace(_GROUP_MARKS[mark], "", regex=True)
    if mark == "comma":
        plain = plain.str.replace(",", ".")
    return plain.astype("float64[pyarrow]").to_numpy(float, na_value=math.nan)


def _as_date(cell: Any, order: str) -> float | None:
    parts = _DATE.fullmatch(cell) if isinstance(cell, str) else None
    if parts is None:
        return as_time(cell)
    first, second, third, time = parts.groups()
    if first.isalpha():
        month, day, year = first, second, third
    elif len(first) == 4 or (order == "year-first" and second.isdigit()):
        year, month, day = first, second, third
    elif second.isalpha() or order == "day-first":
        day, month, year = first, second, third
    else:
        month, day, year = first, second, third
    if order == "month-first" and first.isdigit() and len(first) < 4 and second.isdigit() and cell[len(first)] == ".":
        return None  # nobody who writes dots puts the month first
    if len(year) not in (2, 4) or len(day) > 2 or (len(year) == 2 and "." in cell[:6] and len(day + month) < 4):
        return None  # such as the version 1.2.10
    try:
        full_year = int(year) if len(year) == 4 else _FIRST_SHORT_YEAR + (int(year) - _FIRST_SHORT_YEAR) % 100
        date = dt.date(full_year, _MONTH_NUMBERS.get(month.lower()) or int(month), int(day))
    except ValueError:
        return None
    return as_time(f"{date} {time}" if time else str(date))
