"""The tables of the data and of its drift, as text that is ready to be set."""

from collections.abc import Container

import numpy as np

from viashap.evaluation.stability import verdict
from viashap.evaluation.wording import UNDEFINED
from viashap.explanation.columns import ShownColumn, read_column
from viashap.explanation.explanation import Explanation
from viashap.explanation.wording import cell_text, number_text, shorten
from viashap.report.drift import ScoreShift
from viashap.report.page import TextTable
from viashap.report.privacy import number_label
from viashap.tables.columns import ABSENT_LEVEL


def column_summary(explanation: Explanation, left_out: Container[int]) -> TextTable:
    rows = []
    reference = explanation.reference_data
    for position in range(len(explanation.feature_names)):
        column = read_column(explanation, position)
        kind = explanation.feature_kinds[position] if explanation.feature_kinds else column.kind
        row = {"Column": column.name, "Read as": kind, "Contents": _contents(column)}
        if position in left_out:
            row |= {"Read as": "left out", "Contents": "It names people or rows, so the model does not use it."}
        if reference is not None:
            row["Baseline"] = cell_text(reference[position]).replace(ABSENT_LEVEL, "no level (absent)")
        rows.append(row | {"Missing": UNDEFINED if position in left_out else _share(column.is_missing.mean())})
    return TextTable("", rows, text_columns=len(rows[0]) - 1)


def shift_table(shifts: list[ScoreShift]) -> TextTable:
    rows = []
    for shift in shifts:
        scale = np.abs(shift.moves).max() or abs(shift.before)
        rows.append(
            {
                "Score": shift.quantity,
                "Reading": verdict(shift.stability),
                "PSI": f"{shift.stability:.3f}",
                "Mean, first table": number_text(shift.before, scale),
                "Mean, second table": number_text(shift.after, scale),
                "Change": number_text(shift.after - shift.before, scale, signed=True),
            }
        )
    return TextTable("The score", rows, text_columns=2)


def drift_table(names: list[str], stability: np.ndarray, shifts: list[ScoreShift]) -> TextTable:
    rows = [
        {"Column": names[position], "Reading": verdict(stability[position]), "PSI": f"{stability[position]:.3f}"}
        | {
            f"Move in {shift.quantity}": number_text(shift.moves[position], np.abs(shift.moves).max(), signed=True)
            for shift in shifts
        }
        for position in np.argsort(-stability, kind="stable")
    ]
    return TextTable("The columns, least stable first", rows, text_columns=2)


def _contents(column: ShownColumn) -> str:
    known = column.numbers[~column.is_missing]
    if len(known) == 0:
        return UNDEFINED
    if column.kind == "category":
        shares = np.bincount(known.astype(int)) / len(column.numbers)
        common = [
            f"{shorten(level, 30)} {_share(share)}" for level, share in zip(column.levels[:3], shares, strict=False)
        ]
        if len(shares) > len(common):
            common.append(f"{len(shares) - len(common):,} more")
        return ", ".join(common)
    least, median, most = (number_label(column, each) for each in np.quantile(known, [0, 0.5, 1], method="nearest"))
    return f"{least} to {most}, median {median}"


def _share(share: float) -> str:
    return "0" if share == 0 else "<0.1%" if share < 0.001 else f"{share:.1%}"
