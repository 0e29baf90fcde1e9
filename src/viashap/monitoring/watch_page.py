"""A watch as one HTML page."""

import os

import numpy as np
import pandas as pd

from viashap.evaluation.forecasts.base import ACTUAL_OVER_EXPECTED
from viashap.evaluation.wording import UNDEFINED, Ranged, Row, figure_text, percent_text
from viashap.explanation.wording import count_text
from viashap.monitoring import plots
from viashap.monitoring.bins import FAR_ABOVE_BIN, FAR_BELOW_BIN, MISSING_BIN, NEW_LEVEL_BIN
from viashap.monitoring.findings import Findings
from viashap.monitoring.periods import UNKNOWN
from viashap.report.figures import picture
from viashap.report.fingerprints import model_fingerprint
from viashap.report.page import MOST_OUTPUTS, Section, TextTable, outputs_left_out, write_page, written_now

# The tables of the watch hold everything. These bounds keep the page short enough to read.
_MOST_ALERTS = 200
_MOST_COLUMNS = 40
_COLUMNS_IN_MOVES = 6
_COLUMNS_IN_STABILITY = 20

_INDEX_SCALE = 0.1  # This gives a stability index three decimals.


def write_watch(findings: list[Findings], alerts: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    training = findings[0].tally.training
    latest = next((each for each in reversed(findings) if each.period != UNKNOWN.label), findings[-1])
    rows = sum(each.tally.rows for each in findings)
    facts = {
        "Model": f"fingerprint {model_fingerprint(training.as_given)[:16]}, fitted on {training.rows:,.0f} rows",
        "Watched": f"{count_text(rows, 'row')} in {count_text(len(findings), 'period')}",
        "Written": written_now(),
    }
    sections = [_alert_section(findings, latest, alerts), _score_section(findings, latest)]
    if any(each.forecasts is not None for each in findings):
        sections.append(_outcome_section(findings))
    sections.append(_column_section(findings, latest))
    write_page(path, "Model monitoring", facts, sections)


def _alert_section(findings: list[Findings], latest: Findings, alerts: pd.DataFrame) -> Section:
    note = (
        "An alert is raised only where a change is both beyond chance and large enough to matter. A column's effect "
        "says how far its change has moved a row's raw score, on average and at the least. The largest come first."
    )
    periods = sum(bool(each.alerts) for each in findings)
    summary = {"Alerts": "None."}
    if len(alerts):
        summary["Alerts"] = f"{len(alerts):,}, in {periods:,} of {count_text(len(findings), 'period')}."
        first = latest.alerts[0] if latest.alerts else None
        summary[f"Latest period, {latest.period}"] = (
            "No alert." if first is None else f"{first.column}: {first.message}" if first.column else first.message
        )
    if len(alerts) > _MOST_ALERTS:
        note += f" These are the first {_MOST_ALERTS}."
    scale = np.nanmax([0, *alerts["effect"]])
    rows: list[Row] = [
        {
            "Period": alert.period,
            "Column": alert.column or "",
            "What happened": alert.message,
            "Effect": figure_text(alert.effect, scale),
        }
        for alert in alerts.head(_MOST_ALERTS).itertuples()
    ]
    return Section("Alerts", note, [TextTable("", rows, text_columns=3)] if rows else [], findings=summary)


def _score_section(findings: list[Findings], latest: Findings) -> Section:
    outputs = findings[0].outputs
    tables = []
    pictures = []
    for number, output in enumerate(outputs[:MOST_OUTPUTS]):
        scale = findings[0].score_spreads[number] / 10
        rows: list[Row] = [
            {
                "Period": each.period,
                "Largest part": each.column_names[np.abs(each.moves[:, number]).argmax()],
                "Rows": f"{each.tally.rows:,}",
                f"Mean {output.noun}": figure_text(each.mean_predictions[number], each.mean_predictions[number] / 10),
                "Mean raw score": figure_text(each.mean_scores[number], scale),
                "Move": figure_text(each.moves[:, number].sum(), scale, signed=True),
                "PSI": figure_text(each.score_indices[number], _INDEX_SCALE),
            }
            for each in findings
        ]
        tables.append(TextTable(f"In {output.quantity}", rows, text_columns=2))
        pictures.append(picture(plots.plot_moves_by_period(findings, number, _COLUMNS_IN_MOVES, None)))
    note = (
        "The move is that of the mean raw score, from the training rows'. It is split exactly among the columns. The "
        "population stability index (PSI) is customarily read as stable under 0.1, and as a large shift from 0.25."
    )
    line = tables[0].rows[findings.index(latest)]
    summary = (
        f"In {latest.period}, the mean score has moved by {line['Move']}, in {outputs[0].quantity}. The largest part "
        f"is that of {line['Largest part']}."
    )
    return Section("The score", note + outputs_left_out(len(outputs)), tables, pictures, findings={"Score": summary})


def _outcome_section(findings: list[Findings]) -> Section:
    judged = [each for each in findings if each.forecasts is not None]
    outputs = findings[0].outputs
    tables = []
    pictures = []
    for number, output in enumerate(outputs[:MOST_OUTPUTS]):
        tables.append(TextTable(f"For {output.label!r}", [_outcome_line(each, number) for each in judged]))
        pictures.append(picture(plots.plot_level(findings, number, None)))
    pictures.append(picture(plots.plot_measure(findings, 0, None)))
    line = tables[0].rows[-1]
    figures = "; ".join(f"{name} {cell}" for name, cell in line.items() if isinstance(cell, Ranged))
    note = "Only the rows whose outcome is known are judged. Each figure has its 95% interval, in grey."
    return Section("Outcomes", note, tables, pictures, findings={f"Outcomes of {judged[-1].period}": f"{figures}."})


def _outcome_line(findings: Findings, output: int) -> Row:
    assert findings.forecasts is not None
    level = findings.tally.levels[output]
    forecast = findings.forecasts.each[output]
    line: Row = {
        "Period": findings.period,
        "Known": f"{level.rows:,} of {findings.tally.rows:,}",
        "Actual": figure_text(level.actual_rate, forecast.scale),
        "Expected": figure_text(level.expected_rate, forecast.scale),
        ACTUAL_OVER_EXPECTED: Ranged.of(level.ratio, 1),
    }
    return line | {
        name: Ranged.of(forecast.quick_estimates[name], forecast.scale_of(name)) for name in forecast.leading
    }


def _column_section(findings: list[Findings], latest: Findings) -> Section:
    effects = latest.effects[:, 0]
    scale = latest.score_spreads[0] / 10
    rows: list[Row] = []
    for position in np.argsort(-effects, kind="stable")[:_MOST_COLUMNS]:
        shares = latest.column_shares[position]
        has_levels = not latest.tally.training.columns[position].watched.bins.is_ordered
        far = shares.actual[FAR_BELOW_BIN] + shares.actual[FAR_ABOVE_BIN]
        rows.append(
            {
                "Column": latest.column_names[position],
                "PSI": figure_text(shares.index, _INDEX_SCALE),
                "Missing": percent_text(shares.actual[MISSING_BIN]),
                "Missing in training": percent_text(shares.expected[MISSING_BIN]),
                "New levels": percent_text(shares.actual[NEW_LEVEL_BIN]) if has_levels else UNDEFINED,
                "Far outside": UNDEFINED if has_levels else percent_text(far),
                "Move": figure_text(latest.moves[position, 0], scale, signed=True),
                "Effect": figure_text(effects[position], scale),
            }
        )
    caption = f"In {latest.period}, the largest effect on the {latest.outputs[0].quantity} first"
    note = (
        "Each column against its training cells. On few rows an index is raised by chance, which the alerts allow for. "
        "Dates go on with the calendar, so a later date is no shift."
    )
    pictures = [picture(plots.plot_stability(findings, _COLUMNS_IN_STABILITY, None))]
    return Section("The columns", note, [TextTable(caption, rows)], pictures)
