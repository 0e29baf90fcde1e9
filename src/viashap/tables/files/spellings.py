"""Numbers and dates as people and spreadsheets write them, read under each convention that could apply.

A reading is float64: NaN where the cell is missing, or is no number or date under that convention.
"""

import datetime as dt
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from viashap.tables.cells import MISSING_MARKS, as_time, convert

_BLANKS = [*MISSING_MARKS, "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"]
_NUMBERS = {
    "point": r"(\d+|[1-9]\d{0,2}([, ']\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?|\.\d+",
    "comma": r"(\d+|[1-9]\d{0,2}([. ']\d{3})+)(,\d+)?|,\d+",
}
_GROUP_MARKS = {"point": "[, ']", "comma": "[. ']"}
_SIGNS = str.maketrans("−–—‐‑’", "-----'")

_DAY_AND_TIME = re.compile(r"(\w{1,9}[-/. ]+\w{1,9}[-/., ]+\d{1,4})(?:(?:,? |T)(\d\d?:\d\d.*))?", re.ASCII)
_VERSION = re.compile(r"(\d\.\d\d?|\d\d\.\d)\.\d\d")  # such as 1.2.10
_NAMED_DAYS = [form.replace("b", month) for form in ("%d %b %Y", "%b %d %Y", "%Y %b %d") for month in "bB"]
_NUMBERED_DAYS = {"day-first": "%d %m %Y", "month-first": "%m %d %Y", "year-first": "%Y %m %d"}
SHORT_YEAR = r"^\w{1,2}[-/. ]+\w+[-/., ]+\d\d?($|[, T])|^[A-Za-z]+[-/. ]+\d+[-/., ]+\d\d($|[, T])"

DECIMAL_MARKS, DATE_ORDERS = tuple(_NUMBERS), tuple(_NUMBERED_DAYS)


def typed_text(cells: pd.Series) -> pa.ChunkedArray:
    """The cells that are text. Those that a workbook holds as numbers or dates are null."""
    if cells.dtype == object:
        return pa.chunked_array([[cell if isinstance(cell, str) else None for cell in cells]], pa.large_string())
    return cells.array.__arrow_array__()


def is_blank(text: Any) -> np.ndarray:
    """Where a column of numbers or dates has none."""
    return np.asarray(pc.is_in(pc.ascii_lower(text), pa.array(_BLANKS, text.type)))


def joined_text(columns: Sequence[pd.Series]) -> pa.Array:
    """One column after another. They are read as one, since each call to Arrow has a price."""
    return pa.concat_arrays([chunk for cells in columns for chunk in typed_text(cells).chunks])


def number_readings(text: pa.Array, marks: Sequence[str]) -> dict[str, np.ndarray]:
    if list(marks) == ["point"]:
        with suppress(pa.ArrowInvalid):  # plain numbers need no pattern. Arrow is slow to fail, so a sample goes first
            for cells in text[:: 1 + len(text) // 200], text:
                numbers = pc.if_else(pc.is_in(cells, pa.array(["", "NA"], text.type)), None, cells).cast(pa.float64())
            return {"point": np.asarray(numbers)}
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        different = text.dictionary_encode()
        text = pa.array(map(_plain_signs, different.dictionary.to_pylist()), text.type).take(different.indices)
    if pc.any(pc.or_(pc.ends_with(text, "-"), pc.ends_with(text, ")"))).as_py():  # accountants' (12) and 12-
        text = pc.replace_substring_regex(text, r"^\((.*)\)$|^(.+)-$", r"-\1\2")
    return {mark: _numbers(text, mark) for mark in marks}


def date_readings(cells: pd.Series, orders: Sequence[str]) -> dict[str, np.ndarray]:
    """In seconds since 1970."""
    if not pc.any(pc.match_substring_regex(typed_text(cells), r"^\w{1,2}[-/. ]")).as_py():
        return dict.fromkeys(orders, convert(cells.array, partial(_as_date, order=orders[0]))[0])
    return {order: convert(cells.array, partial(_as_date, order=order))[0] for order in orders}


def _numbers(text: pa.Array, mark: str) -> np.ndarray:
    is_number = pc.match_substring_regex(text, rf"^[+-]?({_NUMBERS[mark]})([eE][+-]?\d+)?$")
    text = pc.if_else(is_number, text, None)
    if pc.any(pc.match_substring_regex(text, _GROUP_MARKS[mark])).as_py():
        text = pc.replace_substring_regex(text, _GROUP_MARKS[mark], "")
    return np.asarray((pc.replace_substring(text, ",", ".") if mark == "comma" else text).cast(pa.float64()))


def _plain_signs(text: str) -> str:
    # Folding would turn 10² into 102, so only spaces and full-width forms are folded.
    folded = (unicodedata.normalize("NFKC", c) if c.isspace() or "\uff01" <= c <= "\uff5e" else c for c in text)
    return text if text.isascii() else "".join(folded).translate(_SIGNS)


def _as_date(cell: Any, order: str) -> float | None:
    parts = _DAY_AND_TIME.fullmatch(cell) if isinstance(cell, str) else None
    if parts is None:
        return as_time(cell)
    day = _as_day(parts[1], order)
    return None if day is None else as_time(f"{day} {parts[2]}" if parts[2] else day)


@lru_cache(2**17)
def _as_day(text: str, order: str) -> dt.date | None:
    words = re.sub(r"[-/., ]+", " ", text.lower()).replace("sept ", "sep ")
    # Nobody who writes dots puts the month first.
    if _VERSION.fullmatch(text) or (order == "month-first" and re.match(r"\d\d?\.\d", text)):
        return None
    forms = _NAMED_DAYS if words.islower() else [_NUMBERED_DAYS["year-first" if words[:4].isdigit() else order]]
    for form in [*forms, *(form.replace("Y", "y") for form in forms)]:
        with suppress(ValueError):
            return dt.datetime.strptime(words, form).date()
    return None
