"""Writing a table a batch at a time, as CSV, TSV, Parquet or Excel. The file is complete, or absent."""

import csv
import io
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from viashap.files import replacing
from viashap.tables.files.parquet_source import PARQUET_SUFFIXES

_SEPARATORS = {".csv": ",", ".txt": ",", ".tsv": "\t"}
_SUFFIXES = (*_SEPARATORS, *PARQUET_SUFFIXES, ".xlsx")
_SHEET_ROWS, _SHEET_COLUMNS = 1_048_575, 16_384
_FORMULA = r"(?s)^[=+\-@\t\r]."
_NUMBER = r"^[+-]?[\d.,]+([eE][+-]?\d+)?$"


def check_table_name(path: Path | None) -> None:
    if path is not None and path.suffix.lower() not in _SUFFIXES:
        raise ValueError(f"Cannot write {path}: its name must end in one of {', '.join(_SUFFIXES)}.")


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
    for position, table in enumerate(tables):
        if position == 0:
            header = io.StringIO()
            names = _inert(pa.array(table.column_names)).to_pylist()
            csv.writer(header, delimiter=separator, lineterminator="\n").writerow(names)
            file.write(header.getvalue().encode())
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
    import xlsxwriter

    options = {"constant_memory": True, "remove_timezone": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with xlsxwriter.Workbook(file, options) as workbook:
        sheet, written = workbook.add_worksheet(), 0
        for table in tables:
            if written + len(table) > _SHEET_ROWS or table.num_columns > _SHEET_COLUMNS:
                raise ValueError(
                    f"A sheet holds {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns. Write .parquet or .csv."
                )
            rows = zip(*(cells.to_pylist() for cells in table.columns), strict=True)
            for row, cells in enumerate(rows if written else [table.column_names, *rows], written + bool(written)):
                for column, cell in enumerate(cells):
                    # `write` would make formulas and links of text, and keep only 15 digits of a long id.
                    if isinstance(cell, str) or (isinstance(cell, int) and abs(cell) >= 10**15):
                        sheet.write_string(row, column, str(cell))
                    else:
                        sheet.write(row, column, cell)
            written += len(table)
