"""The report's tables, as text that is ready to be set."""

import math
from dataclasses import dataclass

import numpy as np

from viashap.explanation.columns import ShownColumn, read_column
from viashap.explanation.explanation import Explanation
from viashap.explanation.wording import cell_text, number_text, shorten
from viashap.report.drift import ScoreShift, verdict
from viashap.report.performance import Forecast, deciles, measures, overall_measures

UNDEFINED = "–"


@dataclass(frozen=True)
class TextTable:
    caption: str
    rows: list[dict[str, str]]  # from heading to cell
    text_columns: int = 1  # these come first; the others hold numbers


def column_summary(explanation: Explanation) -> TextTable:
    rows = []
    for position in range(len(explanation.feature_names)):
        column, reference = read_column(explanation, position), explanation.reference_data
        row = {"Column": column.name, "Read as": column.kind, "Contents": _contents(column)}
        if reference is not None:
            row["Baseline"] = "no level (absent)" if column.kind == "category" else cell_text(reference[position])
        rows.append(row | {"Missing": _share(column.is_missing.mean())})
    return TextTable("", rows, text_columns=len(rows[0]) - 1)


def measure_table(caption: str, heading: str, forecasts: list[tuple[str, Forecast]]) -> TextTable:
    rows = [
        {heading: name, "Rows": f"{len(forecast.predicted):,}"} | _measure_texts(measures(forecast), forecast)
        for name, forecast in forecasts
    ]
    return TextTable(caption, rows)


def overall_table(
    heading: str, parts: dict[str, np.ndarray], probabilities: np.ndarray, labels: np.ndarray
) -> TextTable:
    rows = [
        {heading: name, "Rows": f"{len(part):,}"} | _measure_texts(overall_measures(probabilities[part], labels[part]))
        for name, part in parts.items()
    ]
    return TextTable("All classes together", rows)


def decile_table(forecast: Forecast) -> TextTable:
    groups, scale = deciles(forecast), _scale(forecast)
    rows = [
        {
            "Group": str(number),
            "Rows": f"{group.rows:,}",
            "Predicted": number_text(group.predicted, scale),
            "Observed": number_text(group.observed, scale),
            "Gap": number_text(group.observed - group.predicted, scale, signed=True),
        }
        for number, group in enumerate(groups.itertuples(), 1)
    ]
    return TextTable(f"Calibration of {forecast.name}, from the lowest predictions to the highest", rows)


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
        return ", ".join(common + [f"{len(shares) - 3:,} more"] * (len(shares) > 3))
    median = 2 * np.median(known / 2)  # the sum of two placeholders such as 1.797e308 would overflow
    return f"{column.text(known.min())} to {column.text(known.max())}, median {column.text(median)}"


def _share(share: float) -> str:
    return "0" if share == 0 else "<0.1%" if share < 0.001 else f"{share:.1%}"


def _scale(forecast: Forecast | None) -> float:
    """What sets the decimals: four for shares, and for a target a little finer than its spread."""
    if forecast is None or forecast.is_class:
        return 0.01
    return float((forecast.predicted if forecast.observed is None else forecast.observed).std()) / 10


def _measure_texts(numbers: dict[str, float], forecast: Forecast | None = None) -> dict[str, str]:
    return {
        name: UNDEFINED if math.isnan(number) else number_text(number, _scale(None if name == "R²" else forecast))
        for name, number in numbers.items()
    }
