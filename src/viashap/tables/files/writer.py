"""Writing a table a batch at a time, as CSV, TSV, Parquet or Excel. The file is complete, or absent."""

import csv
import datetime as dt
import io
import math
import sys
import tempfile
import traceback
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import xlsxwriter

from viashap.files import replacing
from viashap.notices import InputError, warn_user
from viashap.tables.files.parquet_source import PARQUET_SUFFIXES
from viashap.tables.selection import some

_SEPARATORS = {".csv": ",", ".txt": ",", ".tsv": "\t"}
_SUFFIXES = (*_SEPARATORS, *PARQUET_SUFFIXES, ".xlsx")
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_LETTERS = 1_048_575, 16_384, 32_767
_FORMULA = r"(?s)^[=+\-@\t\r]."
_NUMBER = r"^[+-]?[\d.,]+([eE][+-]?\d+)?$"


def check_table_name(path: Path | None) -> None:
    if path is not None and path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"Cannot write {path}: its name must end in one of {', '.join(_SUFFIXES)}.")


def write_table(frames: Iterable[pd.DataFrame], path: Path | None) -> None:
    """The form follows the name's ending. None is CSV on standard output."""
    check_table_name(path)
    tables = _in_one_schema(frames)
    if path is None:
        _write_text(tables, sys.stdout.buffer, ",")
        return
    suffix = path.suffix.lower()
    with replacing(path) as draft, draft.open("wb") as file:
        if suffix in _SEPARATORS:
            _write_text(tables, file, _SEPARATORS[suffix])
        else:
            (_write_workbook if suffix == ".xlsx" else _write_parquet)(tables, file)


def _in_one_schema(frames: Iterable[pd.DataFrame]) -> Iterator[pa.Table]:
    schema = None
    for frame in frames:
        table = pa.table([_as_arrow(column) for _, column in frame.items()], names=list(frame.columns))
        schema = schema or table.schema
        yield table.cast(schema)


def _as_arrow(column: pd.Series) -> Any:
    if column.dtype == object:  # it may mix numbers, dates and text, and another batch may hold just one of them
        return pa.array([None if pd.isna(cell) is True else str(cell) for cell in column], pa.large_string())
    cells = pa.array(column)
    return cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells


def _write_parquet(tables: Iterator[pa.Table], file: BinaryIO) -> None:
    first = next(tables)
    with pq.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _write_text(tables: Iterator[pa.Table], file: BinaryIO, separator: str) -> None:
    first = next(tables)
    names = _inert(pa.array(first.column_names)).to_pylist()
    header = io.StringIO()
    csv.writer(header, delimiter=separator).writerow(names)  # it quotes just the line ends of its own dialect
    file.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
    for table in chain([first], tables):
        columns = [_inert(cells) if _is_text(cells) else cells for cells in table.columns]
        # Arrow quotes all text or none.
        special = (pc.match_substring_regex(cells, f'["\r\n{separator}]') for cells in columns if _is_text(cells))
        quoting = "needed" if any(pc.any(found).as_py() for found in special) else "none"
        options = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator, quoting_style=quoting)
        text = pa.BufferOutputStream()
        pyarrow.csv.write_csv(pa.table(columns, names=table.column_names), text, options)
        file.write(text.getvalue())
    file.flush()


def _is_text(cells: Any) -> bool:
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)


def _inert(text: Any) -> Any:
    """A spreadsheet would run text that begins like a formula. An apostrophe in front keeps it text."""
    is_formula = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _NUMBER))
    return pc.if_else(is_formula, pc.utf8_replace_slice(text, 0, 0, "'"), text)


def _write_workbook(tables: Iterator[pa.Table], file: BinaryIO) -> None:
    first = next(tables)
    if zoned := [field.name for field in first.schema if getattr(field.type, "tz", None)]:
        warn_user(f"A workbook holds no time zones, so the times of {some(zoned)} are in UTC.")
    options = {"constant_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    body = chain.from_iterable(zip(*table.to_pydict().values(), strict=True) for table in chain([first], tables))
    # After a failure XlsxWriter leaves its scratch files behind, and tries again to finish a file that it was handed.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        workbook = xlsxwriter.Workbook(packed := io.BytesIO(), options | {"tmpdir": scratch})
        sheet = workbook.add_worksheet()
        for row, cells in enumerate(chain([first.column_names], body)):
            if row > _SHEET_ROWS or len(cells) > _SHEET_COLUMNS:
                raise InputError(
                    f"A sheet holds {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns. Write .parquet or .csv."
                )
            for column, cell in enumerate(map(_for_sheet, cells)):
                if not isinstance(cell, str):
                    sheet.write(row, column, cell)
                elif len(cell) > _CELL_LETTERS:
                    raise InputError(
                        f"Row {row + 1} of column {first.column_names[column][:40]!r} has {len(cell):,} characters, "
                        f"and a workbook's cell holds {_CELL_LETTERS:,}. Write .parquet or .csv."
                    )
                elif cell.startswith("<r>"):  # in one piece, XlsxWriter would take it for markup of its own
                    sheet.write_rich_string(row, column, "<", "r", cell[2:])
                else:
                    sheet.write_string(row, column, cell)  # `write` would make formulas and links of text
        try:
            workbook.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            traceback.clear_frames(error.args[0].__traceback__)  # else its open archive complains at exit
            raise error.args[0] from None
    file.write(packed.getbuffer())


def _for_sheet(cell: Any) -> Any:
    """As text, what a sheet would change or refuse: an id of over 15 digits, an infinity, a date before March 1900."""
    if isinstance(cell, dt.datetime) and cell.tzinfo:
        cell = cell.astimezone(dt.UTC).replace(tzinfo=None)
    if isinstance(cell, dt.date):
        return cell if (cell.year, cell.month) >= (1900, 3) else str(cell)
    is_held = abs(cell) < 10**15 if isinstance(cell, int) else isinstance(cell, float) and math.isfinite(cell)
    return cell if is_held or cell is None else str(cell)
