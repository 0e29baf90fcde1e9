"""A scorecard's tables of bins and points, which are the whole of its model."""

from typing import Any

import numpy as np

from viashap.evaluation.wording import Row, figure_text
from viashap.explanation.wording import count_text, exponential_text, shorten
from viashap.model.exact import ScorecardModel
from viashap.report.page import MOST_OUTPUTS, Section, TextTable, outputs_left_out
from viashap.report.subject import Subject
from viashap.review.card import Card, shown_scale, unused_columns
from viashap.review.card_sections import PointsTable
from viashap.review.card_text import CONTRARY, figure_texts

_BINS_ABREAST = 7  # More would not fit across a sheet of paper.
_MOST_FIGURES = 4  # The share of each of many classes would crowd out the points.
_LABEL_WIDTH = 1000  # A bin may list thousands of levels.
_HEADINGS = {"woe": "Weight of evidence", "iv": "Information value"}


def card_of(model: ScorecardModel, good: Any) -> Card:
    """`good` is the class whose odds rise with the points, if there are two classes and it is known."""
    classes = model.loss.description["classes"] or []
    if len(classes) != 2 or good is not None:
        return Card.of(model, good)
    meaning = f"No class was named as the good one, so the points are plain log-odds of {classes[1]!r}."
    return Card(model, 1.0, 0.0, meaning)


def points_section(card: Card, subject: Subject) -> Section:
    parts = list(card.sections())
    outputs = card.model.loss.output_names
    if len(outputs) == 1:
        names = {0: "Points"}
    else:
        names = {place: f"Points for {outputs[place]!r}" for place in subject.outcomes.positions[:MOST_OUTPUTS]}
    scale = shown_scale(card, parts)
    tables = [_column_table(card, each, names, scale) for each in parts if len(each.columns) == 1]
    tables += [table for each in parts if len(each.columns) == 2 for table in _pair_tables(each, names, scale)]

    start = ", ".join(figure_text(np.atleast_1d(card.constant)[place], scale) for place in names)
    notes = [card.meaning, f"A row starts with {start} points, and adds one entry from each table."]
    if card.has_multipliers:
        notes.append(f"That is {exponential_text(card.constant)}, times one multiplier from each table.")
    if card.added_column is not None:
        name, points = card.added_column
        notes.append(f"It also adds its {name}, times {points:.6g}.")
    unused = unused_columns(card, parts)
    if unused:
        notes.append(f"There are no points for {count_text(len(unused), 'column')}: {shorten(', '.join(unused), 400)}.")
    if tables:
        notes.append("A bin's other figures are those of its training rows, whatever their other columns were.")
    findings = {} if tables else {"Scorecard": "The card is empty: the training rows supported no column."}
    return Section("Scorecard", " ".join(notes) + outputs_left_out(len(subject.model.each)), tables, findings=findings)


def _column_table(card: Card, part: PointsTable, names: dict[int, str], scale: float) -> TextTable:
    evidence = part.evidence
    assert evidence is not None
    is_contrary = card.is_contrary(part)
    columns = {"Bin": [shorten(label, _LABEL_WIDTH) for label in part.labels[0]]}
    if is_contrary.any():
        columns["Note"] = np.where(is_contrary, CONTRARY, "").tolist()
    text_columns = len(columns)
    columns["Training rows"] = [f"{count:,}" for count in evidence.rows]
    if len(evidence.figures) <= _MOST_FIGURES:
        columns |= {_heading(name): figure_texts(name, own) for name, own in evidence.figures.items()}
    for place, name in names.items():
        columns[name] = [figure_text(points, scale, signed=True) for points in part.points[:, place]]
    if card.has_multipliers:
        columns["Multiplier"] = [f"{factor:.3f}" for factor in np.exp(part.points[:, 0])]
    rows: list[Row] = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    caption = part.columns[0]
    if evidence.information_value is not None:
        caption += f", with an information value of {evidence.information_value:.3f}"
    return TextTable(caption, rows, text_columns)


def _heading(figure: str) -> str:
    """A figure's name in `Card.to_frame`, such as `bad_rate` or `share_high`, as the heading of a column."""
    kind, _, rest = figure.partition("_")
    return _HEADINGS.get(figure, f"{kind.capitalize()} {rest}".rstrip())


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
