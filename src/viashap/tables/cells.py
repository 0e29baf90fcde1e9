"""What one cell means as a number, a time or a level. Every entry point reads cells through these."""

import datetime as dt
import math
import re
from collections.abc import Callable
from decimal import Decimal
from numbers import Complex, Real
from typing import Any

import numpy as np
import pandas as pd

from viashap.tables.table import Cells

# Among numbers or dates these mean "missing". Among text they stay as typed: NA is also Namibia.
MISSING_MARKS = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "nat", "null", "none"})

# Many steps turn booleans into 0 and 1, or back. Each spelling stands for the other where only one is known.
BOOLEAN_TWINS = {"True": "1", "False": "0", "1": "True", "0": "False"}

FLAGS = ("false", "true"), ("0", "1"), ("no", "yes"), ("n", "y"), ("f", "t")  # each has its "no" first
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.IGNORECASE | re.ASCII)
_WHOLE_WITH_POINT = re.compile(r"(-?(?:0|[1-9]\d*))\.0+")
_INTERVAL = re.compile(r"[(\[]-?[\d.inf]+, -?[\d.inf]+[)\]]")
_EMPTY_FRACTION = re.compile(r"\.0(?!\d)")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T].*)?")


def is_missing(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else pd.isna(cell) is True


def as_number(cell: Any) -> float | None:
    """NaN if the cell is missing, None if it is not a number. A duration is its seconds."""
    if isinstance(cell, str):
        text = cell.strip()
        if text.lower() in MISSING_MARKS:
            return math.nan
        return float(text) if _NUMBER.fullmatch(text) else None
    if isinstance(cell, dt.timedelta | np.timedelta64):
        return math.nan if pd.isna(cell) else pd.Timedelta(cell).total_seconds()
    if isinstance(cell, float | int | Real | Decimal | np.bool_):
        try:
            return float(cell)
        except OverflowError:
            return math.inf
    return math.nan if is_missing(cell) else None


def holds_durations(cells: Cells) -> bool:
    if cells.dtype != object:
        return cells.dtype.kind == "m"
    first = next((cell for cell in cells if not is_missing(cell)), None)
    return isinstance(first, dt.timedelta | np.timedelta64)


def as_time(cell: Any) -> float | None:
    """Seconds since 1970, with UTC for times that name no zone. NaN if missing, None if not a time."""
    if is_missing(cell) or (isinstance(cell, str) and cell.strip().lower() in MISSING_MARKS):
        return math.nan
    time = as_timestamp(cell)
    return None if time is None else time.timestamp()


def as_timestamp(cell: Any) -> pd.Timestamp | None:
    """With the zone or the offset that the cell names. None if it is missing, or is not a time."""
    if isinstance(cell, pd.Period):
        return cell.to_timestamp()
    if isinstance(cell, dt.date | np.datetime64) or (isinstance(cell, str) and _ISO_DATE.fullmatch(cell.strip())):
        try:
            time = pd.Timestamp(cell)
        except (ValueError, OverflowError):
            return None
        return None if time is pd.NaT else time
    return None


def as_level(cell: Any) -> str | None:
    """The text that a level is matched by, so that 10, 10.0 and "10" are one. None if the cell is missing."""
    if is_missing(cell):
        return None
    text = cell if type(cell) is str else _spelling(cell)
    if text.lower() in ("true", "false"):
        return text.capitalize()
    if _INTERVAL.fullmatch(text):  # pandas turns (0, 10] into (0.0, 10.0] when its column gains a NaN
        return _EMPTY_FRACTION.sub("", text)
    whole = _WHOLE_WITH_POINT.fullmatch(text)
    return whole[1] if whole else text


def _spelling(cell: Any) -> str:
    """One text for a value, whichever library's type holds it."""
    if isinstance(cell, float | np.floating | Decimal) and math.isfinite(cell):
        return str(int(cell)) if cell == int(cell) else repr(float(str(cell)))
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, dt.date | np.datetime64):
        time = pd.Timestamp(cell)
        return str(time.tz_convert(None) if time.tz else time).removesuffix(" 00:00:00")
    if isinstance(cell, dt.timedelta | np.timedelta64):
        return str(pd.Timedelta(cell))
    if isinstance(cell, Complex) and not isinstance(cell, Real):
        raise ValueError(f"Complex data not supported: {cell!r}.")
    if isinstance(cell, list | dict | set | np.ndarray):
        raise TypeError(f"a cell argument must be a string, a date or a number, not {type(cell).__name__}: {cell!r}.")
    return str(cell)


def distinct(cells: Cells) -> tuple[np.ndarray, list[Any]]:
    """Each cell's position in a list of the different cells."""
    if len(cells) > 1:
        try:
            positions, different = pd.factorize(cells)
            if cells.dtype == object and pd.api.types.infer_dtype(cells).startswith("mixed"):
                # True equals 1, and pandas keeps whichever comes first. The order of rows must not decide.
                flags = {cell: cell for cell in cells if isinstance(cell, bool | np.bool_)}
                different = [flags.get(cell, cell) for cell in different]
            return np.where(positions < 0, len(different), positions), [*different, None]
        except (LookupError, NotImplementedError, TypeError, ValueError):
            pass  # pandas cannot hash some cell, or this type of array; reading each cell will say what is wrong
    return np.arange(len(cells)), list(cells)


def convert(cells: Cells, read: Callable[[Any], float | None]) -> tuple[np.ndarray, np.ndarray]:
    """Read each different cell once. Gives float64 numbers, and the rows that could not be read."""
    if len(cells) == 1:  # a request's one row, whose time would go on the arrays below
        result = read(cells[0])
        return np.array([result], dtype=float), np.arange(int(result is None))
    positions, different = distinct(cells)
    results = [read(cell) for cell in different]
    numbers = np.array(results, dtype=float)[positions]
    if None not in results:
        return numbers, positions[:0]
    return numbers, np.flatnonzero(np.array([result is None for result in results])[positions])
