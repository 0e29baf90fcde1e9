"""A scorecard's tables of bins and points, which are the whole of its model."""

from typing import Any

import numpy as np

from viashap.evaluation.wording import Row, figure_text
from viashap.explanation.wording import count_text, shorten
from viashap.model.exact import ExactModel
from viashap.report.page import MOST_OUTPUTS, Section, TextTable, outputs_left_out
from viashap.report.subject import Subject
from viashap.review.card import Card, PointsTable, shown_scale, unused_columns

_BINS_ABREAST = 7
_LABEL_WIDTH = 1000  # a bin may list thousands of levels


def points_section(model: ExactModel, subject: Subject, good: Any) -> Section:
    """`good` is the class whose odds rise with the points, if there are two classes and it is known."""
    card = _card(model, good)
    parts = list(card.sections())
    outputs = model.loss.output_names
    if len(outputs) == 1:
        names = {0: "Points"}
    else:
        names = {place: f"Points for {outputs[place]!r}" for place in subject.outcomes.positions[:MOST_OUTPUTS]}
    places = list(names)
    scale = shown_scale(card, parts)

    tables = [_column_table(each, names, scale) for each in parts if len(each.columns) == 1]
    tables += [table for each in parts if len(each.columns) == 2 for table in _pair_tables(each, names, scale)]
    start = ", ".join(figure_text(np.atleast_1d(card.constant)[place], scale) for place in places)
    note = f"{card.meaning} A row starts with {start} points, and adds one entry from each table."
    if unused := unused_columns(card, parts):
        note += f" There are no points for {count_text(len(unused), 'column')}: {shorten(', '.join(unused), 400)}."
    return Section("Scorecard", note + outputs_left_out(len(subject.model.each)), tables)


def _card(model: ExactModel, good: Any) -> Card:
    classes = model.loss.description["classes"] or []
    if len(classes) != 2 or good is not None:
        return Card.of(model, good)
    meaning = f"No class was named as the good one, so the points are plain log-odds of {classes[1]!r}."
    return Card(model, 1.0, 0.0, meaning)


def _column_table(part: PointsTable, names: dict[int, str], scale: float) -> TextTable:
    assert part.rows is not None
    rows: list[Row] = [
        {
            "Bin": shorten(label, _LABEL_WIDTH),
            "Training rows": f"{count:,}",
            **{name: figure_text(points[place], scale, signed=True) for place, name in names.items()},
        }
        for label, count, points in zip(part.labels[0], part.rows, part.points, strict=True)
    ]
    return TextTable(part.columns[0], rows, is_half_width=len(names) == 1)


def _pair_tables(part: PointsTable, names: dict[int, str], scale: float) -> list[TextTable]:
    """A wide table is cut into several, so that it fits on paper."""
    down, across = part.columns
    tables = []
    headings = [shorten(label, _LABEL_WIDTH) for label in part.labels[1]]
    for place, name in names.items():
        for first in range(0, len(headings), _BINS_ABREAST):
            shown = range(first, min(first + _BINS_ABREAST, len(headings)))
            rows: list[Row] = [
                {"": shorten(label, _LABEL_WIDTH), **{headings[i]: figure_text(line[i], scale, True) for i in shown}}
                for label, line in zip(part.labels[0], part.points[..., place], strict=True)
            ]
            caption = f"{name} of {down} (down) with {across} (across)"
            tables.append(TextTable(f"{caption}, continued" if first else caption, rows))
    return tables
