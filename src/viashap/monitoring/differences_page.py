"""The differences between two models as one HTML page."""

import os
from typing import TYPE_CHECKING

from viashap.evaluation.wording import Row, figure_text, percent_text
from viashap.explanation.wording import count_text
from viashap.report.figures import picture
from viashap.report.page import Section, TextTable, write_page, written_now

if TYPE_CHECKING:
    from viashap.monitoring.differences import Differences

# The summary's own tables hold everything. These bounds keep the page short enough to read.
_MOST_COLUMNS = 40
_MOST_REASONS = 15


def write_differences(differences: "Differences", sentences: dict[str, str], path: str | os.PathLike[str]) -> None:
    sections = [_score_section(differences, sentences)]
    if differences.cutoff is not None:
        sections.append(_swap_section(differences))
    sections.append(_reason_section(differences))
    facts = {"Compared": f"the new model less the old, on {count_text(differences.rows, 'row')}"}
    write_page(path, "Model comparison", facts | {"Written": written_now()}, sections)


def _score_section(differences: "Differences", sentences: dict[str, str]) -> Section:
    table = differences.columns.head(_MOST_COLUMNS)
    scale = table["spread"].iloc[0]
    rows = []
    for name, figures in table.iterrows():
        row: Row = {"Column": str(name), "Spread of its change": figure_text(figures["spread"], scale)}
        if "mean" in figures:
            row["Mean change"] = figure_text(figures["mean"], scale, signed=True)
        rows.append(row)
    note = (
        "Each row's change of raw score is the change of the base, plus the change of each column's value. A column "
        "that one model does not read has the value 0 there. A column's spread is the standard deviation of its "
        "change over the rows, and says how differently the models treat it. A change that all rows share may come "
        "from the models' training populations alone."
    )
    tables = [TextTable(f"The {differences.quantity}", rows)]
    return Section("Scores", note, tables, [picture(differences.plot())], findings=sentences)


def _swap_section(differences: "Differences") -> Section:
    rows: list[Row] = [
        {"Group": group.Index, "Rows": f"{group.rows:,}", "Share": percent_text(group.share)}
        for group in differences.swaps.itertuples()
    ]
    note = "A row is swapped in if only the new model approves it, and out if only the old one does."
    return Section("Decisions", note, [TextTable("", rows)])


def _reason_section(differences: "Differences") -> Section:
    reasons = differences.reasons
    changed = reasons[reasons.old_reason != reasons.new_reason].head(_MOST_REASONS)
    rows: list[Row] = [
        {"Old reason": line.old_reason or "none", "New reason": line.new_reason or "none", "Rows": f"{line.rows:,}"}
        for line in changed.itertuples()
    ]
    if differences.cutoff is None:
        note = "A row's top reason is the column with the largest value."
    else:
        note = "A row that both models decline has as its top reason the column that pushes hardest toward that."
    if not rows:
        return Section("Reasons", f"{note} No row's top reason changes.")
    return Section("Reasons", note, [TextTable("The commonest changes", rows, text_columns=2)])
