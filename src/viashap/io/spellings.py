"""Numbers and dates as people and spreadsheets write them, read under one convention.

A reading is float64: NaN where the cell is missing, or is no number or date under that convention.
"""

import datetime as dt
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, reduce
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from viashap.tables.cells import MISSING_MARKS, as_number, as_time, convert

_MARKS = [*MISSING_MARKS, "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"]
_BLANKS = pa.array([*_MARKS, *map(str.upper, _MARKS), "None"])
_NUMBER = r"^[+-]?((\d+|[1-9]\d{0,2}([, ']\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?|\.\d+)([eE][+-]?\d+)?$"
# NFKC would turn 10² into 102, so it is kept to spaces and full-width forms.
_WIDE = [*range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000, *range(0xFF01, 0xFF5F)]
_SIGNS = {code: unicodedata.normalize("NFKC", chr(code)) for code in _WIDE} | str.maketrans("−–—‐‑’", "-----'")

_DAY_AND_TIME = re.compile(r"(\w{1,9}[-/. ]+\w{1,9}[-/., ]+\d{1,4})(?:(?:,? |T)(\d\d?:\d\d.*))?", re.ASCII)
_VERSION = re.compile(r"(\d\.\d\d?|\d\d\.\d)\.\d\d")  # such as 1.2.10
_NAMED_DAYS = [form.replace("b", month) for form in ("%d %b %Y", "%b %d %Y", "%Y %b %d") for month in "bB"]
DATE_ORDERS = {"day-first": "%d %m %Y", "month-first": "%m %d %Y", "year-first": "%Y %m %d"}


def map_foreign(cells: pa.ChunkedArray, function: Callable[[str], str]) -> pa.ChunkedArray:
    """Applies a function that ASCII does not need, once to each different cell."""
    if pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        return cells
    different = cells.combine_chunks().dictionary_encode()
    return pa.chunked_array([map(function, different.dictionary.to_pylist())], cells.type).take(different.indices)


def any_match(cells: pd.Series, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(_text(cells), pattern)).as_py())


def any_holds(cells: pd.Series, sign: str) -> bool:
    return bool(pc.any(pc.match_substring(_text(cells), sign)).as_py())


def is_blank(cells: pd.Series) -> np.ndarray:
    """Where a column of numbers or dates has none."""
    return np.asarray(pc.is_in(pc.ascii_lower(_text(cells)), _BLANKS))


def read_numbers(cells: pd.Series, mark: str) -> np.ndarray:
    text = _text(cells)
    if mark == "comma":
        text = pc.replace_substring(pc.replace_substring(text, ".", "'"), ",", ".")
    try:
        for some in text[:: 1 + len(text) // 200], text:  # Arrow is slow to fail, so a sample goes first
            blanks = pc.is_in(some, _BLANKS)
            numbers = (pc.if_else(blanks, None, some) if pc.any(blanks).as_py() else some).cast(pa.float64())
    except pa.ArrowInvalid:
        if pc.any(pc.or_(pc.ends_with(text, "-"), pc.ends_with(text, ")"))).as_py():  # accountants' (12) and 12-
            text = pc.replace_substring_regex(text, r"^\((.*)\)$|^(.+)-$", r"-\1\2")
        text = pc.if_else(pc.match_substring_regex(text, _NUMBER), text, None)
        numbers = reduce(lambda text, mark: pc.replace_substring(text, mark, ""), ", '", text).cast(pa.float64())
    if cells.dtype != object:
        return np.asarray(numbers)
    return np.fmax(numbers, np.array([None if isinstance(c, str | bool) else as_number(c) for c in cells], float))


def read_times(cells: pd.Series, order: str) -> np.ndarray:
    """In seconds since 1970."""
    return convert(cells.array, lambda cell: as_time(as_iso(cell, order)))[0]


def as_iso(cell: Any, order: str) -> Any:
    """The cell with its day written as 2024-12-31, if it begins with one."""
    parts = _DAY_AND_TIME.fullmatch(cell) if isinstance(cell, str) else None
    return f"{day} {parts[2] or ''}".strip() if parts and (day := _as_day(parts[1], order)) else cell


def _text(cells: pd.Series) -> pa.ChunkedArray:
    """With plain signs and digits. Cells that a workbook holds as numbers or dates are null."""
    if cells.dtype == object:
        cells = cells.where([isinstance(cell, str) for cell in cells]).astype("string[pyarrow]")
    return map_foreign(cells.array.__arrow_array__(), lambda cell: cell.translate(_SIGNS))


@lru_cache(2**17)
def _as_day(text: str, order: str) -> dt.date | None:
    words = re.sub(r"[-/., ]+", " ", text.lower()).replace("sept ", "sep ")
    # Nobody who writes dots puts the month first.
    if _VERSION.fullmatch(text) or (order == "month-first" and re.match(r"\d\d?\.\d", text)):
        return None
    forms = _NAMED_DAYS if words.islower() else [DATE_ORDERS["year-first" if words[:4].isdigit() else order]]
    for form in [*forms, *(form.replace("Y", "y") for form in forms)]:
        with suppress(ValueError):
            return dt.datetime.strptime(words, form).date()
    return None
