"""The section on a protected column."""

import math

import numpy as np

from viashap.evaluation.forecasts.base import Forecast
from viashap.evaluation.forecasts.classes import Chance
from viashap.evaluation.intervals import Estimate
from viashap.evaluation.wording import Ranged, Row, figure_text
from viashap.explanation.outputs import Output, each_output
from viashap.explanation.wording import MISSING, count_text, shorten
from viashap.plots.canvas import contribution_to
from viashap.plots.moves import largest_moves, plot_moves
from viashap.report import fairness
from viashap.report.decisions import outcome_among, outcome_heading, rule_text
from viashap.report.fairness import FEWEST_COMPARED_ROWS, FOUR_FIFTHS, Gap, Groups
from viashap.report.figures import picture
from viashap.report.page import MOST_OUTPUTS, Section, TextTable, outputs_left_out
from viashap.report.performance import INTERVALS, parts_table
from viashap.report.subject import Subject

# These keep a table of gaps on one sheet of paper, and the section to a few pages.
_MOST_COLUMNS = 30
_GROUPS_ABREAST = 5
_MOST_PLOTS = 3

_NOTHING_TO_COMPARE = f"Fewer than two groups have {FEWEST_COMPARED_ROWS} rows, so there is nothing to compare."


def fairness_section(subject: Subject, name: str, groups: Groups, cutoff: float | None) -> Section:
    own = subject.model.each[0]
    names = subject.explanation.feature_names
    reads = "a column of this name" if name in names else "no column of this name, though others may stand in for it"
    notes = [f"The model reads {reads}.", INTERVALS]
    tables = [
        parts_table(f"The groups, for {each.name}", "Group", each, groups.rows)
        for each in subject.model.each[:MOST_OUTPUTS]
    ]
    if cutoff is None and len(subject.explanation.classes or []) == 2:
        cutoff = 0.5
        notes.append("No cutoff was given, so the decisions are those of predict.")
    if cutoff is not None:
        tables.append(_approval_table(own.predicted <= cutoff, groups))
        tables += _outcome_tables(own, cutoff, groups)
        tables.append(_disparity_table(subject, cutoff, groups))
        notes += [rule_text(own, cutoff), "The adverse impact ratio is a group's approval rate over the highest one."]
        notes += ["By custom, a ratio under four fifths calls for a closer look."]
    if MISSING in groups.rows:
        notes.append("Rows whose group is missing are shown, and no other group is measured against them.")

    pictures = []
    outputs = each_output(subject.explanation, subject.output)[:MOST_OUTPUTS]
    for output in outputs:
        gaps = fairness.score_gaps(output, groups)
        tables += _gap_tables(output, gaps, groups.largest, names)
        for label in _clearest_first(gaps, groups)[: max(1, _MOST_PLOTS // len(outputs))]:
            usual = shorten(groups.largest, 24)
            title = f"Why the mean score of {shorten(label, 24)!r} differs from that of {usual!r} by"
            x_label = f"gap in mean {contribution_to(output.quantity)}"
            pictures.append(picture(plot_moves(gaps[label].parts, names, title, x_label)))
    notes.append("A gap in mean score is split exactly among the columns, as the gaps in their mean contributions.")

    if cutoff is None:
        finding = _gap_finding(outputs[0], groups, names)
    else:
        finding = _impact_finding(own.predicted <= cutoff, groups)
    if groups.small and len(groups.compared) > 1:
        small = count_text(len(groups.small), "group")
        finding += f" The section also lists {small} of under {FEWEST_COMPARED_ROWS} rows, too few to judge."
    title = f"Fairness: {name}"
    note = " ".join(notes) + outputs_left_out(len(subject.model.each))
    return Section(title, note, tables, pictures, findings={title: finding})


def _approval_table(approved: np.ndarray, groups: Groups) -> TextTable:
    rates = groups.approval_rates(approved)
    highest = groups.most_approved(rates)
    ratios = fairness.impact_ratios(rates, highest)
    to_largest = fairness.impact_ratios(rates, groups.largest)
    readings = {name: _reading(each) for name, each in ratios.items()}
    readings[highest] = "the highest rate"
    readings |= dict.fromkeys(groups.small, "too few rows to judge")
    rows = []
    for name, members in groups.rows.items():
        row: Row = {
            "Group": name,
            "Reading": readings[name],
            "Approved": f"{approved[members].sum():,}",
            "Approval rate": Ranged.of(rates[name]),
            "Adverse impact ratio": Ranged.of(ratios[name]),
        }
        if highest != groups.largest:  # A smaller group may have the highest rate by luck.
            row["Ratio to the largest group"] = Ranged.of(to_largest[name])
        rows.append(row)
    return TextTable("Approvals", rows, text_columns=2)


def _impact_finding(approved: np.ndarray, groups: Groups) -> str:
    impact = fairness.worst_impact(groups.approval_rates(approved), groups)
    if impact is None:
        return _NOTHING_TO_COMPARE
    return (
        f"The adverse impact ratio of {impact.group!r} to {impact.against!r} is {Ranged.of(impact.ratio)}, which is "
        f"{_reading(impact.ratio)}."
    )


def _reading(ratio: Estimate) -> str:
    if math.isnan(ratio.value):
        return "not defined"
    # Rounding lets a ratio of exactly four fifths pass, though its float may lie just below.
    side = "under four fifths" if round(ratio.value, 12) < FOUR_FIFTHS else "at least four fifths"
    return f"{side}, but not clearly" if ratio.low < FOUR_FIFTHS < ratio.high else side


def _outcome_tables(forecast: Forecast, cutoff: float, groups: Groups) -> list[TextTable]:
    if forecast.observed is None:
        return []
    approved = forecast.predicted <= cutoff
    heading = f"{outcome_heading(forecast)} of the approved"
    rows: list[Row] = [
        {"Group": name, heading: outcome_among(forecast.take(members), approved[members])}
        for name, members in groups.rows.items()
    ]
    is_bad = _is_bad(forecast)
    if is_bad is not None:
        for kind, among in (("good", ~is_bad), ("bad", is_bad)):
            for row, rate in zip(rows, groups.approval_rates(approved, among).values(), strict=True):
                row[f"Approval rate of {kind} rows"] = Ranged.of(rate)
    return [TextTable("Decisions against outcomes", rows)]


def _disparity_table(subject: Subject, cutoff: float, groups: Groups) -> TextTable:
    rows: list[Row] = []
    for name, each in subject.rivals.items():
        found = fairness.disparities(each.predicted <= cutoff, _is_bad(each), groups)
        rows.append({"Decided by": name, **{measure: figure_text(value) for measure, value in found.items()}})
    return TextTable(f"Between the groups of at least {FEWEST_COMPARED_ROWS} rows that lie farthest apart", rows)


def _is_bad(forecast: Forecast) -> np.ndarray | None:
    return forecast.observed == 1 if isinstance(forecast, Chance) and forecast.observed is not None else None


def _gap_tables(output: Output, gaps: dict[str, Gap], usual: str, names: list[str]) -> list[TextTable]:
    tables = []
    for start in range(0, len(gaps), _GROUPS_ABREAST):
        shown = {repr(label): gap for label, gap in list(gaps.items())[start : start + _GROUPS_ABREAST]}
        parts, columns = largest_moves(np.transpose([gap.parts for gap in shown.values()]), names, _MOST_COLUMNS)
        scale = _gap_scale(parts)
        rows: list[Row] = []
        for column, own_parts in zip(columns, parts, strict=True):
            texts = (figure_text(part, scale, signed=True) for part in own_parts)
            rows.append({"Column": column, **dict(zip(shown, texts, strict=True))})
        wholes = {label: Ranged.of(gap.whole, scale, signed=True) for label, gap in shown.items()}
        caption = f"The gap in mean score from the largest group, {usual!r}, in {output.quantity}"
        tables.append(TextTable(caption, [*rows, {"Column": "The whole gap", **wholes}], has_total=True))
    return tables


def _clearest_first(gaps: dict[str, Gap], groups: Groups) -> list[str]:
    """The compared groups, by how far the interval lies from 0, since a smaller one may have the widest gap by luck."""
    labels = [label for label in groups.compared if label in gaps]
    return sorted(labels, key=lambda label: -max(gaps[label].whole.low, -gaps[label].whole.high))


def _gap_scale(parts: np.ndarray) -> float:
    return float(np.abs(parts).max()) / 10


def _gap_finding(output: Output, groups: Groups, names: list[str]) -> str:
    if len(groups.compared) < 2:
        return _NOTHING_TO_COMPARE
    gaps = fairness.score_gaps(output, groups)
    label = _clearest_first(gaps, groups)[0]
    gap = gaps[label]
    return (
        f"The mean score of {label!r} differs from that of {groups.largest!r} by "
        f"{Ranged.of(gap.whole, _gap_scale(gap.parts), signed=True)}, in {output.quantity}. The largest part is that "
        f"of {names[np.abs(gap.parts).argmax()]}."
    )
