"""The reasons that a scorecard gives against a row, though that row's bin has a better bad rate than the average."""

from dataclasses import dataclass

import numpy as np

from viashap.evaluation.wording import Row
from viashap.explanation.outputs import one_output
from viashap.explanation.wording import count_text, shorten
from viashap.report.page import Section, TextTable
from viashap.report.subject import Subject
from viashap.review.card import Card
from viashap.review.card_parts import CELL
from viashap.review.card_sections import PointsTable
from viashap.tables.table import Table

_TITLE = "Reasons against the bad rates"
_REASONS = 4  # This is the default of `reasons`, and the usual number on a notice.
_NAMED_COLUMNS = 6
_LABEL_WIDTH = 80


@dataclass(frozen=True)
class _Contrary:
    column: str
    bin: str
    bad_rate: float
    costs_points: bool  # by the column's own table
    rows: int  # of the report, which get the column as a reason
    first_rows: int  # which get it as their first


def contrary_section(card: Card, table: Table, subject: Subject, cutoff: float | None) -> Section:
    """Of a card that knows its good class, and its bins' outcomes in training. `table` is aligned."""
    assert card.model.counts is not None
    assert card.good is not None
    overall = 1 - card.model.counts.totals[card.good] / card.model.counts.totals.sum()
    ranks = _reason_ranks(subject)
    if cutoff is not None:
        ranks[subject.model.each[0].predicted <= cutoff] = 0
    numbers = card.model.read(table)
    places = card.model.encode(numbers)
    found = [
        each
        for section in card.sections()
        if section.evidence is not None
        for each in _of_column(card, section, overall, _row_bins(section, numbers, places), ranks)
    ]
    found.sort(key=lambda each: -each.rows)

    whose = "rows" if cutoff is None else "declined rows"
    note = (
        f"The training rows' bad rate is {overall:.1%}. A bin with a lower one can still count against a row: by its "
        "own points, where the other columns explain its good record, or through a pair. Such a reason is true of the "
        "model, but may be hard to defend."
    )
    if not found:
        finding = f"No bin with a better bad rate than the average costs points, or is a reason for these {whose}."
        return Section(_TITLE, f"{note} This card has none.", findings={_TITLE: finding})
    rows: list[Row] = [
        {
            "Column": each.column,
            "Bin": shorten(each.bin, _LABEL_WIDTH),
            "Counts against": "by its own points" if each.costs_points else "through a pair, or only slightly",
            "Bad rate in training": f"{each.bad_rate:.1%}",
            f"Among the top {_REASONS} reasons": f"{each.rows:,}",
            "First reason": f"{each.first_rows:,}",
        }
        for each in found
    ]
    columns = list(dict.fromkeys(each.column for each in found))
    named = ", ".join(columns[:_NAMED_COLUMNS])
    if len(columns) > _NAMED_COLUMNS:
        named += f" and {count_text(len(columns) - _NAMED_COLUMNS, 'other column')}"
    finding = (
        f"Look again at {count_text(len(found), 'bin')} of {named}: each counts against a row though its bad rate is "
        f"below the average. They give {count_text(sum(each.rows for each in found), 'reason')} for these {whose}."
    )
    return Section(_TITLE, note, [TextTable(f"With the counts of {whose}", rows, 3)], findings={_TITLE: finding})


def _reason_ranks(subject: Subject) -> np.ndarray:
    """(B, P): each column's rank from 1 among a row's top reasons toward the bad class, or 0 if it is none."""
    values = one_output(subject.explanation, subject.output).values
    ranks = 1 + np.argsort(np.argsort(-values, axis=1, kind="stable"), axis=1)
    return np.where((values > 0) & (ranks <= _REASONS), ranks, 0)


def _row_bins(section: PointsTable, numbers: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Each row's bin, or −1 for a part of a calendar, which is only one of the things that make up its reason."""
    (part,) = section.parts
    found = np.full(len(numbers), -1)
    if part.role != CELL:
        return found
    grid_rows = places[:, part.owner].astype(int)
    (bins,) = section.bins
    for number, own in enumerate(bins):
        is_only_a_code = bool(own.codes) and np.isnan(own.low) and not own.has_missing
        if not is_only_a_code:
            found[np.isin(grid_rows, own.rows)] = number
    for number, own in enumerate(bins):
        found[np.isin(numbers[:, part.owner], own.codes)] = number
    return found


def _of_column(
    card: Card, section: PointsTable, overall: float, row_bins: np.ndarray, ranks: np.ndarray
) -> list[_Contrary]:
    assert section.evidence is not None
    bad_rates = section.evidence.figures["bad_rate"]
    is_contrary = card.is_contrary(section)
    found = []
    for number in np.flatnonzero(bad_rates < overall):
        own_ranks = ranks[row_bins == number, section.parts[0].owner]
        if is_contrary[number] or own_ranks.any():
            found.append(
                _Contrary(
                    column=section.columns[0],
                    bin=section.labels[0][number],
                    bad_rate=bad_rates[number],
                    costs_points=bool(is_contrary[number]),
                    rows=int(np.count_nonzero(own_ranks)),
                    first_rows=int(np.count_nonzero(own_ranks == 1)),
                )
            )
    return found
