"""The rows of one sheet of a workbook."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook
from xlsxwriter.utility import xl_cell_to_rowcol

from viashap.io.header import HEAD_ROWS, tidy
from viashap.notices import InputError, warn_user
from viashap.tables.selection import some

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
UNCALCULATED = "\0=\0"  # stands in a cell whose formula has no result


class WorkbookRows:
    """As `TextRows`. Numbers and dates stay as the sheet stores them, and need no reading."""

    separator = None

    def __init__(self, path: Path, name: str | None) -> None:
        try:
            with path.open("rb") as file:
                sheet = _choose_sheet(CalamineWorkbook.from_filelike(file), name, path)
            rows = [list(map(_as_typed, row)) for row in sheet.to_python(skip_empty_area=False)]
            for row, column in _uncalculated(path, sheet.name) if path.suffix.lower() in (".xlsx", ".xlsm") else []:
                if row < len(rows) and column < len(rows[row]):
                    rows[row][column] = UNCALCULATED
        except (CalamineError, LookupError, NotImplementedError, ElementTree.ParseError, zipfile.BadZipFile) as error:
            raise InputError(f"{path} cannot be read as a workbook: {error}") from None
        except BaseException as error:
            if type(error).__name__ != "PanicException":  # Calamine's own crash, whose class cannot be imported
                raise
            raise InputError(
                f"{path} cannot be read as a workbook: {error}. Look for a huge number that is formatted as a date."
            ) from None
        cells = pd.DataFrame(rows, range(1, len(rows) + 1), dtype=object)
        self._cells = cells.loc[:, (is_filled := cells != "").any().cummax()]
        self.head = {
            row: list(map(str, each)) for row, each in self._cells[is_filled.any(axis=1)][:HEAD_ROWS].iterrows()
        }

    def blocks(self, first: int, width: int, size: int) -> Iterator[pd.DataFrame]:
        """There is one, since the file was read whole."""
        yield self._cells.loc[first:]


def _choose_sheet(workbook: CalamineWorkbook, name: str | None, path: Path) -> CalamineSheet:
    names = [each.name for each in workbook.sheets_metadata if "Chart" not in str(each.typ)]
    asked = [each for each in names if name is None or tidy(each).casefold() == tidy(name).casefold()]
    sheet = next((each for each in map(workbook.get_sheet_by_name, asked) if each.height), None)
    if sheet is None:
        called = "" if name is None else f" {name!r}"
        raise InputError(f"{path} has no sheet{called} with cells. Its sheets are {some(workbook.sheet_names)}.")
    if name is None and len(names) > 1:
        which = "the first" if sheet.name == names[0] else repr(sheet.name)
        warn_user(f"{path} has the sheets {some(names)}. Reading {which}; --sheet picks another.")
    return sheet


def _as_typed(cell: Any) -> Any:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)  # a workbook holds every number as a float, and an id must not come out as 17.0
    return tidy(cell) if isinstance(cell, str) else cell


def _uncalculated(path: Path, sheet: str) -> list[tuple[int, int]]:
    """The rows and columns of formulas that no spreadsheet has run. Calamine gives them as blanks or zeros."""
    with zipfile.ZipFile(path) as archive:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        entry = {each.get("name"): each.attrib for each in book.iterfind(".//{*}sheet")}[sheet]
        target = {link.get("Id"): link.attrib["Target"] for link in links}[next(entry[k] for k in entry if "}id" in k)]
        content = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    if not re.search(rb"[<:]f[ >]", content):
        return []
    formulas = ElementTree.fromstring(content).findall(".//{*}c[@r]/{*}f/..")
    # XlsxWriter stores 0 for every result, and asks for a calculation when the workbook is opened.
    are_stubs = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
    if not (are_stubs and all(cell.findtext("{*}v") == "0" for cell in formulas)):
        formulas = [cell for cell in formulas if not cell.findtext("{*}v") and cell.get("t") != "str"]
    return [xl_cell_to_rowcol(cell.attrib["r"]) for cell in formulas]
