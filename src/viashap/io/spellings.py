"""A file's numbers and dates, read a whole column at a time under one convention.

A reading is float64: NaN where the cell is missing, or is no number or date under that convention.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from viashap.tables.amounts import DIGITS, PLAIN_CHARACTERS
from viashap.tables.cells import MISSING_MARKS, as_number, as_time, convert
from viashap.tables.dates import as_iso

_MARKS = [*MISSING_MARKS, "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"]
_BLANKS = pa.array([*_MARKS, *map(str.upper, _MARKS), "None"])
_SAMPLED_CELLS = 200  # mostly show whether a column has more than plain numbers


def map_foreign(cells: pa.ChunkedArray, function: Callable[[str], str]) -> pa.ChunkedArray:
    """Applies a function that ASCII does not need, once to each different cell."""
    if pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        return cells
    different = cells.combine_chunks().dictionary_encode()
    return pa.chunked_array([map(function, different.dictionary.to_pylist())], cells.type).take(different.indices)


def joined(columns: dict[str, pd.Series]) -> pd.Series:
    """One column under another. They are read as one, since each call to Arrow has a price."""
    return pd.concat(columns.values(), ignore_index=True)


def any_match(cells: pd.Series, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(_text(cells), pattern)).as_py())


def any_holds(cells: pd.Series, sign: str) -> bool:
    return bool(pc.any(pc.match_substring(_text(cells), sign)).as_py())


def is_blank(cells: pd.Series) -> np.ndarray:
    """Where a column of numbers or dates has none."""
    return np.asarray(pc.is_in(pc.ascii_lower(_text(cells)), _BLANKS))


def read_numbers(cells: pd.Series, mark: str) -> np.ndarray:
    """Those that have no unit."""
    text = _text(cells)
    if mark == "comma":
        text = pc.replace_substring(pc.replace_substring(text, ".", "'"), ",", ".")
    try:
        _plain_numbers(text[:: 1 + len(text) // _SAMPLED_CELLS])  # Arrow is slow to fail, so a sample goes first
        numbers = _plain_numbers(text)
    except pa.ArrowInvalid:
        numbers = _grouped_numbers(text)
    if cells.dtype != object:
        return np.asarray(numbers)
    stored = [None if isinstance(cell, str | bool) else as_number(cell) for cell in cells]
    return np.fmax(numbers, np.array(stored, float))


def read_times(cells: pd.Series, order: str, latest_year: int | None) -> np.ndarray:
    """In seconds since 1970."""
    return convert(cells.array, lambda cell: as_time(as_iso(cell, order, latest_year)))[0]


def _plain_numbers(text: pa.ChunkedArray) -> pa.ChunkedArray:
    blanks = pc.is_in(text, _BLANKS)
    if pc.any(blanks).as_py():
        text = pc.if_else(blanks, None, text)
    return text.cast(pa.float64())


def _grouped_numbers(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """With thousands marks, or negative as accountants write it: (12) and 12-. Any other cell is null."""
    if pc.any(pc.or_(pc.ends_with(text, "-"), pc.ends_with(text, ")"))).as_py():
        text = pc.replace_substring_regex(text, r"^\((.*)\)$|^(.+)-$", r"-\1\2")
    text = pc.if_else(pc.match_substring_regex(text, rf"^[+-]?{DIGITS}$"), text, None)
    for thousands_mark in ", '":
        text = pc.replace_substring(text, thousands_mark, "")
    return text.cast(pa.float64())


def _text(cells: pd.Series) -> pa.ChunkedArray:
    """With plain signs and digits. Cells that a workbook holds as numbers or dates are null."""
    if cells.dtype == object:
        cells = cells.where([isinstance(cell, str) for cell in cells]).astype("string[pyarrow]")
    text = pa.array(cells.array)
    if isinstance(text, pa.Array):
        text = pa.chunked_array([text])
    return map_foreign(text, lambda cell: cell.translate(PLAIN_CHARACTERS))
