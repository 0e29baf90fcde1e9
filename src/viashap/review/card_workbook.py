"""A scorecard as an Excel workbook. Numbers are held in full, and shown rounded."""

import io
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import xlsxwriter

from viashap.io.atomic import replacing
from viashap.io.sheet_text import write_text
from viashap.review.card import Card, PointsTable
from viashap.review.card_edges import written_edges
from viashap.review.card_evidence import figure_names
from viashap.review.card_text import CONTRARY

_REMEDY = "Write the scorecard's to_frame() as CSV."
_FORMATS = {"bad_rate": "0.00%", "exposure": "#,##0.00", "claims": "#,##0.00", "events": "#,##0"}
_USUAL_FORMAT = "0.0000"
_LAST_COLUMN = 16_383  # of a sheet


class _Number(NamedTuple):
    value: float
    format: str = "General"


class _Line(NamedTuple):
    cells: list[Any]  # text, a `_Number`, or None for an empty cell
    is_heading: bool = False


def write_workbook(card: Card, path: str | os.PathLike[str]) -> None:
    sections = list(card.sections())
    # Each sheet has its lines and the widths of its columns, the last of which stands for all the rest.
    sheets = {
        "Scorecard": (_summary(card), [28, 90]),
        "Columns": (_columns(card, sections), [34, 40, 14, 14, 12]),
        "Pairs": (_pairs(card, sections), [44, 16]),
    }
    packed = io.BytesIO()
    workbook = xlsxwriter.Workbook(packed, {"in_memory": True})
    heading = workbook.add_format({"bold": True, "bg_color": "#E8EBEF", "text_wrap": True, "valign": "top"})
    text = workbook.add_format({"text_wrap": True, "valign": "top"})
    formats = {"General", _USUAL_FORMAT, _points_format(card), *_FORMATS.values()}
    numbers = {each: workbook.add_format({"num_format": each, "valign": "top"}) for each in sorted(formats)}
    for name, (lines, widths) in sheets.items():
        sheet = workbook.add_worksheet(name)
        for column, width in enumerate(widths):
            sheet.set_column(column, _LAST_COLUMN if column == len(widths) - 1 else column, width)
        if name == "Columns":
            sheet.freeze_panes(1, 0)
        for row, line in enumerate(lines):
            for column, cell in enumerate(line.cells):
                if isinstance(cell, str):
                    write_text(sheet, row, column, cell, _REMEDY, heading if line.is_heading else text)
                elif cell is not None and np.isfinite(cell.value):
                    sheet.write_number(row, column, cell.value, numbers[cell.format])
    workbook.close()
    with replacing(path) as draft:
        draft.write_bytes(packed.getbuffer())


def _points_format(card: Card) -> str:
    if card.is_whole:
        return "0"
    return _USUAL_FORMAT if card.factor == 1 else "0.0"


def _as_points(card: Card, points: np.ndarray) -> list[_Number]:
    return [_Number(each, _points_format(card)) for each in points]


def _summary(card: Card) -> Iterator[_Line]:
    yield _Line(["Scorecard", "A row starts with the points below, and adds one entry from each table."], True)
    yield _Line(["Scale", card.meaning])
    for name, points in zip(card.point_names, _as_points(card, np.atleast_1d(card.constant)), strict=True):
        yield _Line([f"Starting {name}", points])
    if card.has_multipliers:
        yield _Line([f"Starting {card.model.outputs.log_of}", _Number(np.exp(card.constant))])
    if card.added_column is not None:
        name, points_a_unit = card.added_column
        yield _Line([f"Points for each unit of {name}", _Number(points_a_unit)])
    for edit in card.model.edits:
        yield _Line(["Edit of", edit.column], True)
        yield _Line(["Change", edit.change])
        yield _Line(["Note", edit.note])


def _columns(card: Card, sections: list[PointsTable]) -> Iterator[_Line]:
    """A bin of numbers also has its edges as numbers, for formulas to look up."""
    headings = ["column", "bin", "from", "below", "rows", *figure_names(card.model, card.good), *card.point_names]
    if card.has_multipliers:
        headings.append("multiplier")
    yield _Line([*headings, "note"] if card.good is not None else headings, True)
    for section in sections:
        evidence = section.evidence
        if evidence is None:
            continue
        is_contrary = card.is_contrary(section)
        for number, own in enumerate(section.bins[0]):
            edges = np.array([own.low, own.high] if section.parts[0].column.kind == "number" else [np.nan, np.nan])
            edges[np.isfinite(edges)] = written_edges(edges[np.isfinite(edges)])
            cells: list[Any] = [section.columns[0], section.labels[0][number]]
            cells += [*map(_Number, edges), _Number(int(evidence.rows[number]))]
            for name, figures in evidence.figures.items():
                cells.append(_Number(figures[number], _FORMATS.get(name, _USUAL_FORMAT)))
            cells += _as_points(card, section.points[number])
            if card.has_multipliers:
                cells.append(_Number(np.exp(section.points[number, 0]), _USUAL_FORMAT))
            yield _Line([*cells, CONTRARY if is_contrary[number] else None])


def _pairs(card: Card, sections: list[PointsTable]) -> Iterator[_Line]:
    for section in sections:
        if len(section.parts) == 1:
            continue
        for title, table in section.grids(card.point_names):
            yield _Line([title, *section.labels[1]], True)
            for label, points in zip(section.labels[0], table, strict=True):
                yield _Line([label, *_as_points(card, points)])
            yield _Line([])
