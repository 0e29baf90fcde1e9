"""A scorecard as an Excel workbook. Points are held in full, and shown rounded."""

import io
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import xlsxwriter

from viashap.io.atomic import replacing
from viashap.io.sheet_text import write_text

if TYPE_CHECKING:
    from viashap.review.card import Card, PointsTable

_REMEDY = "Write the scorecard's to_frame() as CSV."

Line = tuple[bool, list[Any]]  # whether it is a heading, and its cells


def write_workbook(card: "Card", path: str | os.PathLike[str]) -> None:
    sections = list(card.sections())
    sheets = {
        "Scorecard": (_summary(card), [28, 90]),
        "Columns": (_columns(card, sections), [34, 40, 14, 14, 12, 12]),
        "Pairs": (_pairs(card, sections), [44, 16]),
    }
    workbook = xlsxwriter.Workbook(packed := io.BytesIO(), {"in_memory": True})
    heading = workbook.add_format({"bold": True, "bg_color": "#E8EBEF", "text_wrap": True, "valign": "top"})
    text = workbook.add_format({"text_wrap": True, "valign": "top"})
    points = workbook.add_format({"num_format": "0.0000" if card.factor == 1 else "0.0", "valign": "top"})
    for name, (lines, widths) in sheets.items():
        sheet = workbook.add_worksheet(name)
        for column, width in enumerate(widths):
            sheet.set_column(column, column + 30 * (column == len(widths) - 1), width)
        sheet.freeze_panes(int(name == "Columns"), 0)
        for row, (is_heading, cells) in enumerate(lines):
            for column, cell in enumerate(cells):
                if isinstance(cell, str):
                    write_text(sheet, row, column, cell, _REMEDY, heading if is_heading else text)
                elif cell is not None:
                    style = points if isinstance(cell, np.floating) else None
                    sheet.write_number(row, column, cell, style)
    workbook.close()
    with replacing(path) as draft:
        draft.write_bytes(packed.getbuffer())


def _summary(card: "Card") -> Iterator[Line]:
    yield True, ["Scorecard", "A row starts with the points below, and adds one entry from each table."]
    yield False, ["Scale", card.meaning]
    for name, points in zip(card.point_names, np.atleast_1d(card.constant), strict=True):
        yield False, [f"Starting {name}", points]
    for edit in card.model.edits:
        yield True, ["Edit of", edit["column"]]
        yield False, ["Change", edit["change"]]
        yield False, ["Note", edit["note"]]


def _columns(card: "Card", sections: list["PointsTable"]) -> Iterator[Line]:
    """A bin of numbers also has its edges as numbers, for formulas to look up."""
    kinds = {column.name: column.kind for column in card.model.encoder.columns}
    yield True, ["column", "bin", "from", "below", "rows", *card.point_names]
    for each in sections:
        if each.rows is not None:
            name = each.columns[0]
            for own, label, rows, points in zip(each.bins[0], each.labels[0], each.rows, each.points, strict=True):
                edges = [
                    edge if np.isfinite(edge) and kinds[name] == "number" else None for edge in (own.low, own.high)
                ]
                yield False, [name, label, *edges, int(rows), *points]


def _pairs(card: "Card", sections: list["PointsTable"]) -> Iterator[Line]:
    for each in (each for each in sections if each.rows is None):
        for title, table in each.grids(card.point_names):
            yield True, [title, *each.labels[1]]
            yield from ((False, [label, *points]) for label, points in zip(each.labels[0], table, strict=True))
            yield False, []
