"""A scorecard as text for a terminal, and as HTML for a notebook."""

from html import escape
from typing import NamedTuple

import numpy as np
import pandas as pd

from viashap.explanation.wording import count_text, exponential_text, number_text
from viashap.review.card import Card, PointsTable, shown_scale, unused_columns

CONTRARY = "against the bad rate"

_WIDEST_CELL = 60  # so that one very long label does not push all the others' numbers away
_MOST_FIGURES = 3  # the share of each of many classes would crowd out the points


class _Shown(NamedTuple):
    title: str
    cells: pd.DataFrame


def as_text(card: Card) -> str:
    sections = list(card.sections())
    tables = [f"{title}\n{_aligned(cells)}" for title, cells in _tables(card, sections)]
    return "\n\n".join(["\n".join(_heading(card, sections)), *tables])


def as_html(card: Card) -> str:
    sections = list(card.sections())
    parts = [f"<p>{'<br>'.join(map(escape, _heading(card, sections)))}</p>"]
    with pd.option_context("display.max_colwidth", None):
        for title, cells in _tables(card, sections):
            parts.append(f"<h4>{escape(title)}</h4>{cells.to_html(border=0, index=False)}")
    return "".join(parts)


def figure_texts(name: str, figures: np.ndarray) -> list[str]:
    """One of the `figures` of a column's evidence, for each bin. One that is not known is blank."""
    is_known = np.isfinite(figures)
    if name == "bad_rate" or name.startswith("share_"):
        texts = [f"{figure:.1%}" for figure in figures]
    else:
        scale = {"woe": 1.0, "iv": 0.1}.get(name, np.abs(figures[is_known]).max(initial=0))
        texts = [number_text(figure, scale, signed=name == "woe") for figure in figures]
    return np.where(is_known, texts, "").tolist()


def _heading(card: Card, sections: list[PointsTable]) -> list[str]:
    unused = unused_columns(card, sections)
    columns = count_text(len(card.model.encoder.names) - len(unused), "column")
    pairs = count_text(sum(len(each.parts) == 2 for each in sections), "pair")
    scale = shown_scale(card, sections)
    start = ", ".join(number_text(points, scale) for points in np.atleast_1d(card.constant))
    lines = [
        f"Scorecard of {columns} and {pairs}",
        card.meaning,
        f"A row starts with {start} points, and adds one entry from each table.",
    ]
    if card.has_multipliers:
        lines.append(f"That is {exponential_text(card.constant)}, times one multiplier from each table.")
    if card.added_column is not None:
        name, points = card.added_column
        lines.append(f"It also adds its {name}, times {points:.6g}.")
    if unused:
        lines.append(f"No points: {', '.join(unused)}")
    for edit in card.model.edits:
        lines.append(f"Edit of {edit.column}: {edit.change}" + (f" Note: {edit.note}" if edit.note else ""))
    return lines


def _tables(card: Card, sections: list[PointsTable]) -> list[_Shown]:
    scale = shown_scale(card, sections)
    as_points = np.vectorize(lambda points: number_text(points, scale, signed=True), otypes=[object])
    tables = []
    for section in sections:
        if len(section.parts) == 1:
            tables.append(_column_table(card, section, as_points(section.points)))
            continue
        for title, points in section.grids(card.point_names):
            cells = np.column_stack([section.labels[0], as_points(points)])
            tables.append(_Shown(title, pd.DataFrame(cells, columns=["bin", *section.labels[1]])))
    return tables


def _column_table(card: Card, section: PointsTable, points: np.ndarray) -> _Shown:
    evidence = section.evidence
    assert evidence is not None
    cells = {"bin": section.labels[0], "rows": [f"{count:,}" for count in evidence.rows]}
    if len(evidence.figures) <= _MOST_FIGURES:
        cells |= {name: figure_texts(name, own) for name, own in evidence.figures.items() if name != "iv"}
    cells |= dict(zip(card.point_names, points.T.tolist(), strict=True))
    if card.has_multipliers:
        cells["multiplier"] = [f"{factor:.3f}" for factor in np.exp(section.points[:, 0])]
    is_contrary = card.is_contrary(section)
    if is_contrary.any():
        cells[""] = np.where(is_contrary, CONTRARY, "").tolist()
    title = section.columns[0]
    if evidence.information_value is not None:
        title = f"{title} (information value {evidence.information_value:.3f})"
    return _Shown(title, pd.DataFrame(cells))


def _aligned(table: pd.DataFrame) -> str:
    """Labels to the left and numbers to the right."""
    lines = [[" ".join(str(cell).split()) for cell in line] for line in [table.columns, *table.to_numpy()]]
    widths = [min(_WIDEST_CELL, max(map(len, cells))) for cells in zip(*lines, strict=True)]
    aligned = [["", label.ljust(widths[0]), *map(str.rjust, numbers, widths[1:])] for label, *numbers in lines]
    return "\n".join("  ".join(cells).rstrip() for cells in aligned)
