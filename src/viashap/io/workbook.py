"""The rows of one sheet of a workbook."""

import datetime as dt
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum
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
            is_open_xml = path.suffix.lower() in (".xlsx", ".xlsm")
            self.day_zero = _day_zero(path) if is_open_xml else None
            for row, column in _uncalculated(path, sheet.name) if is_open_xml else []:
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
        is_filled = cells != ""
        self._cells = cells.loc[:, is_filled.any().cummax()]
        self.head = {
            row: list(map(str, each)) for row, each in self._cells[is_filled.any(axis=1)][:HEAD_ROWS].iterrows()
        }

    def blocks(self, first: int, width: int, size: int) -> Iterator[pd.DataFrame]:
        """There is one, since the file was read whole."""
        yield self._cells.loc[first:]


def _choose_sheet(workbook: CalamineWorkbook, name: str | None, path: Path) -> CalamineSheet:
    """The first that has cells, among those of that `name`. A hidden sheet is read only if it is named."""
    sheets = [each for each in workbook.sheets_metadata if each.typ != SheetTypeEnum.ChartSheet]
    names = [each.name for each in sheets if name is not None or each.visible == SheetVisibleEnum.Visible]
    asked = [each for each in names if name is None or tidy(each).casefold() == tidy(name).casefold()]
    sheet = next((each for each in map(workbook.get_sheet_by_name, asked) if each.height), None)
    if sheet is None:
        wanted = "visible sheet" if name is None else f"sheet {name!r}"
        raise InputError(f"{path} has no {wanted} with cells. --sheet picks one of {some(workbook.sheet_names)}.")
    if name is None and len(names) > 1:
        which = "the first" if sheet.name == names[0] else repr(sheet.name)
        warn_user(f"{path} has the sheets {some(names)}. Reading {which}; --sheet picks another.")
    return sheet


def _as_typed(cell: Any) -> Any:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)  # a workbook holds every number as a float, and an id must not come out as 17.0
    return tidy(cell) if isinstance(cell, str) else cell


def _day_zero(path: Path) -> dt.datetime:
    """The day from which the workbook counts its dates. Old Macintosh workbooks have another than the rest."""
    with zipfile.ZipFile(path) as archive:
        properties = ElementTree.fromstring(archive.read("xl/workbook.xml")).find("{*}workbookPr")
    is_macintosh = properties is not None and properties.get("date1904") in ("1", "true")
    return dt.datetime(1904, 1, 1) if is_macintosh else dt.datetime(1899, 12, 30)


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
