"""Writing a table a batch at a time, as CSV, TSV, Parquet or Excel. The file is complete, or absent."""

import datetime as dt
import io
import math
import sys
import tempfile
import traceback
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, compress
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import xlsxwriter

from viashap.io.atomic import replacing
from viashap.io.sheet_text import write_text
from viashap.notices import InputError

_SEPARATORS = {".csv": ",", ".txt": ",", ".tsv": "\t"}
_SUFFIXES = (*_SEPARATORS, ".parquet", ".pq", ".xlsx")
_SHEET_ROWS = 1_048_575  # under the header
_SHEET_COLUMNS = 16_384
_REMEDY = "Write .parquet or .csv."
_FORMULA = r"(?s)^[=+\-@\t\r]."
_NUMBER = r"^[+-]?[\d.,]+([eE][+-]?\d+)?$"


def check_table_name(path: Path | None) -> None:
    if path is not None and path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"Cannot write {path}: its name must end in one of {', '.join(_SUFFIXES)}.")


def write_table(frames: Iterable[pd.DataFrame], path: Path | None) -> None:
    """The form follows the name's ending. None is CSV on standard output."""
    check_table_name(path)
    suffix = ".csv" if path is None else path.suffix.lower()
    with ExitStack() as stack:
        file = stack.enter_context(stack.enter_context(replacing(path)).open("wb")) if path else sys.stdout.buffer
        tables = (pa.table([_as_arrow(cells) for _, cells in frame.items()], list(frame.columns)) for frame in frames)
        first = next(tables)
        schema = first.schema
        alike = (table.cast(schema) for table in chain([first], tables))
        if suffix in _SEPARATORS:
            header = pa.table([[name] for name in schema.names], schema.names)
            file.writelines(_as_text(table, _SEPARATORS[suffix]) for table in chain([header], alike))
        elif suffix == ".xlsx":
            file.write(_as_workbook(schema, alike))
        else:
            writer = stack.enter_context(pq.ParquetWriter(file, schema))
            for table in alike:
                writer.write_table(table)
        file.flush()


def _as_arrow(column: pd.Series) -> Any:
    if column.dtype == object:  # it may mix numbers, dates and text, and another batch may hold just one of them
        return pa.array([None if pd.isna(cell) is True else str(cell) for cell in column], pa.large_string())
    cells = pa.array(column)
    return cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells


def _as_text(table: pa.Table, separator: str) -> pa.Buffer:
    is_text = [kind in (pa.string(), pa.large_string()) for kind in table.schema.types]
    columns = [_inert(cells) if is_text[i] else cells for i, cells in enumerate(table.columns)]
    # Arrow quotes all text or none.
    special = (pc.match_substring_regex(cells, f'["\r\n{separator}]') for cells in compress(columns, is_text))
    quoting = "needed" if any(pc.any(found).as_py() for found in special) else "none"
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator, quoting_style=quoting)
    text = pa.BufferOutputStream()
    pyarrow.csv.write_csv(pa.table(columns, table.column_names), text, options)
    return text.getvalue()


def _inert(text: Any) -> Any:
    """A spreadsheet would run text that begins like a formula. An apostrophe in front keeps it text."""
    is_formula = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _NUMBER))
    return pc.if_else(is_formula, pc.utf8_replace_slice(text, 0, 0, "'"), text)


def _as_workbook(schema: pa.Schema, tables: Iterator[pa.Table]) -> memoryview:
    # Without zip64, a sheet of over 2 GB of XML would fail once all of it is written. Smaller ones do not use it.
    options = {"constant_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss", "use_zip64": True}
    body = chain.from_iterable(zip(*table.to_pydict().values(), strict=True) for table in _that_fit_a_sheet(tables))
    # After a failure XlsxWriter leaves its scratch files behind, and tries again to finish a file that it was handed.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        packed = io.BytesIO()
        workbook = xlsxwriter.Workbook(packed, options | {"tmpdir": scratch})
        sheet = workbook.add_worksheet()
        for row, cells in enumerate(chain([schema.names], body)):
            for column, cell in enumerate(map(_for_sheet, cells)):
                if isinstance(cell, str):
                    write_text(sheet, row, column, cell, _REMEDY)
                else:
                    sheet.write(row, column, cell)
        try:
            workbook.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            traceback.clear_frames(error.args[0].__traceback__)  # else its open archive complains at exit
            raise error.args[0] from None
    return packed.getbuffer()


def _that_fit_a_sheet(tables: Iterator[pa.Table]) -> list[pa.Table]:
    """All are counted before any is written, since writing a full sheet takes many minutes."""
    counted = []
    rows = 0
    for table in tables:
        counted.append(table)
        rows += table.num_rows
        if rows > _SHEET_ROWS or table.num_columns > _SHEET_COLUMNS:
            raise InputError(f"A sheet holds {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns. {_REMEDY}")
    return counted


def _for_sheet(cell: Any) -> Any:
    """As text, what a sheet would change or refuse: a zoned time, a long id, an infinity, a date before March 1900."""
    if isinstance(cell, dt.datetime) and cell.tzinfo:
        return str(cell)
    if isinstance(cell, dt.date):
        return cell if (cell.year, cell.month) >= (1900, 3) else str(cell)
    is_held = abs(cell) < 10**15 if isinstance(cell, int) else isinstance(cell, float) and math.isfinite(cell)
    return cell if is_held or cell is None else str(cell)
