"""A user's text in a workbook's cell, where it stays text."""

from typing import Any

from xlsxwriter.utility import xl_rowcol_to_cell

from viashap.notices import InputError

_CELL_LETTERS = 32_767  # Excel's limit


def write_text(sheet: Any, row: int, column: int, text: str, remedy: str, *style: Any) -> None:
    """To an XlsxWriter sheet. `remedy` says what to do about a text that is too long."""
    if len(text) > _CELL_LETTERS:
        raise InputError(
            f"The text {text[:40]!r}…, for cell {xl_rowcol_to_cell(row, column)}, has {len(text):,} characters, "
            f"and a workbook's cell holds {_CELL_LETTERS:,}. {remedy}"
        )
    if text.startswith("<r>"):  # in one piece, XlsxWriter would take it for markup of its own
        sheet.write_rich_string(row, column, "<", "r", text[2:], *style)
    else:
        sheet.write_string(row, column, text, *style)  # `write` would make formulas and links of text
