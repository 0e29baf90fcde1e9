"""The section on a protected column."""

import math

import numpy as np

from viashap.evaluation.intervals import Estimate
from viashap.explanation.outputs import Output, each_output
from viashap.explanation.wording import MISSING, shorten
from viashap.plots.canvas import contribution_to
from viashap.report import fairness
from viashap.report.decisions import outcome_among, outcome_heading, rule_text
from viashap.report.fairness import Gap, Groups
from viashap.report.figures import largest_moves, picture, plot_moves
from viashap.report.forecasts.base import Forecast
from viashap.report.forecasts.classes import Chance
from viashap.report.page import MOST_OUTPUTS, Ranged, Row, Section, TextTable, figure_text, outputs_left_out
from viashap.report.performance import INTERVALS, parts_table
from viashap.report.subject import Subject

_FOUR_FIFTHS = 0.8
_MOST_COLUMNS = 30
_GROUPS_ABREAST = 5
_MOST_PLOTS = 3


def fairness_section(subject: Subject, name: str, groups: Groups, cutoff: float | None) -> Section:
    own, names, usual = subject.model.each[0], subject.explanation.feature_names, fairness.largest(groups)
    reads = "a column of this name" if name in names else "no column of this name, though others may stand in for it"
    notes = [f"The model reads {reads}.", INTERVALS]
    tables = [
        parts_table(f"The groups, for {each.name}", "Group", each, groups) for each in subject.model.each[:MOST_OUTPUTS]
    ]
    finding = ""
    if cutoff is None and isinstance(own, Chance) and len(subject.explanation.classes or []) == 2:
        cutoff = 0.5
        notes.append("No cutoff was given, so the decisions are those of predict.")
    if cutoff is not None:
        approvals, finding = _approval_table(own.predicted <= cutoff, groups)
        tables += [approvals, *_outcome_tables(own, cutoff, groups), _disparity_table(subject, cutoff, groups)]
        notes += [rule_text(own, cutoff), "The adverse impact ratio is a group's approval rate over the highest one."]
        notes += ["By custom, a ratio under four fifths calls for a closer look."]
    if MISSING in groups:
        notes.append("Rows whose group is missing are shown, and no other group is measured against them.")

    pictures = []
    outputs = each_output(subject.explanation, subject.output)[:MOST_OUTPUTS]
    for output in outputs:
        gaps = fairness.score_gaps(output, groups)
        tables += _gap_tables(output, gaps, usual, names)
        for label in _clearest_first(gaps)[: max(1, _MOST_PLOTS // len(outputs))]:
            title = f"Why the mean score of {shorten(label, 24)!r} differs from that of {shorten(usual, 24)!r} by"
            x_label = f"gap in mean {contribution_to(output.quantity)}"
            pictures.append(picture(plot_moves(gaps[label].parts, names, title, x_label)))
        finding = finding or _gap_finding(output, gaps, usual, names)
    notes.append("A gap in mean score is split exactly among the columns, as the gaps in their mean contributions.")
    note = " ".join(notes) + outputs_left_out(len(subject.model.each))
    return Section(f"Fairness: {name}", note, tables, pictures, finding=finding)


def _approval_table(approved: np.ndarray, groups: Groups) -> tuple[TextTable, str]:
    """And what it comes to, in a sentence."""
    rates, usual = fairness.approval_rates(approved, groups), fairness.largest(groups)
    highest = fairness.most_approved(rates, groups)
    ratios, to_usual = (fairness.impact_ratios(rates, against) for against in (highest, usual))
    rows: list[Row] = [
        {
            "Group": name,
            "Reading": "the highest rate" if name == highest else _reading(ratios[name]),
            "Approved": f"{approved[members].sum():,}",
            "Approval rate": Ranged.of(rates[name]),
            "Adverse impact ratio": Ranged.of(ratios[name]),
            # A handful of rows may have the highest rate by luck.
            **({} if highest == usual else {"Ratio to the largest group": Ranged.of(to_usual[name])}),
        }
        for name, members in groups.items()
    ]
    lowest = min(fairness.compared(groups), key=lambda name: (rates[name].value, name == highest))
    finding = (
        f"The adverse impact ratio of {lowest!r} to {highest!r} is {Ranged.of(ratios[lowest])}, which is "
        f"{_reading(ratios[lowest])}."
    )
    return TextTable("Approvals", rows, text_columns=2), "" if lowest == highest else finding


def _reading(ratio: Estimate) -> str:
    if math.isnan(ratio.value):
        return "not defined"
    side = "under four fifths" if round(ratio.value, 12) < _FOUR_FIFTHS else "at least four fifths"
    return side + ", but not clearly" * bool(ratio.low < _FOUR_FIFTHS < ratio.high)


def _outcome_tables(forecast: Forecast, cutoff: float, groups: Groups) -> list[TextTable]:
    if forecast.observed is None:
        return []
    approved, heading = forecast.predicted <= cutoff, f"{outcome_heading(forecast)} of the approved"
    rows: list[Row] = [
        {"Group": name, heading: outcome_among(forecast.take(members), approved[members])}
        for name, members in groups.items()
    ]
    if (is_bad := _is_bad(forecast)) is not None:
        for kind, among in (("good", ~is_bad), ("bad", is_bad)):
            for row, rate in zip(rows, fairness.approval_rates(approved, groups, among).values(), strict=True):
                row[f"Approval rate of {kind} rows"] = Ranged.of(rate)
    return [TextTable("Decisions against outcomes", rows)]


def _disparity_table(subject: Subject, cutoff: float, groups: Groups) -> TextTable:
    rows: list[Row] = []
    for name, each in subject.rivals.items():
        found = fairness.disparities(each.predicted <= cutoff, _is_bad(each), groups)
        rows.append({"Decided by": name, **{measure: figure_text(value) for measure, value in found.items()}})
    return TextTable("Between the groups that lie farthest apart", rows)


def _is_bad(forecast: Forecast) -> np.ndarray | None:
    return forecast.observed == 1 if isinstance(forecast, Chance) and forecast.observed is not None else None


def _gap_tables(output: Output, gaps: dict[str, Gap], usual: str, names: list[str]) -> list[TextTable]:
    tables = []
    for start in range(0, len(gaps), _GROUPS_ABREAST):
        shown = {repr(label): gap for label, gap in list(gaps.items())[start : start + _GROUPS_ABREAST]}
        parts, columns = largest_moves(np.transpose([gap.parts for gap in shown.values()]), names, _MOST_COLUMNS)
        scale = _gap_scale(parts)
        rows: list[Row] = [
            {
                "Column": column,
                **{label: figure_text(part, scale, True) for label, part in zip(shown, row, strict=True)},
            }
            for column, row in zip(columns, parts, strict=True)
        ]
        wholes = {label: Ranged.of(gap.whole, scale, signed=True) for label, gap in shown.items()}
        caption = f"The gap in mean score from the largest group, {usual!r}, in {output.quantity}"
        tables.append(TextTable(caption, [*rows, {"Column": "The whole gap", **wholes}], has_total=True))
    return tables


def _clearest_first(gaps: dict[str, Gap]) -> list[str]:
    """By how far the interval lies from 0, since a group of a few rows may have the widest gap by luck."""
    distances = {label: max(gap.whole.low, -gap.whole.high) for label, gap in gaps.items()}
    return sorted(gaps, key=lambda label: math.inf if math.isnan(distances[label]) else -distances[label])


def _gap_scale(parts: np.ndarray) -> float:
    return float(np.abs(parts).max()) / 10


def _gap_finding(output: Output, gaps: dict[str, Gap], usual: str, names: list[str]) -> str:
    if not gaps:
        return "All the rows are in one group."
    gap = gaps[label := _clearest_first(gaps)[0]]
    return (
        f"The mean score of {label!r} differs from that of {usual!r} by "
        f"{Ranged.of(gap.whole, _gap_scale(gap.parts), signed=True)}, in {output.quantity}. The largest part is that "
        f"of {names[np.abs(gap.parts).argmax()]}."
    )
