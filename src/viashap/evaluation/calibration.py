"""Predictions beside outcomes, in groups from the lowest prediction to the highest, and in total."""

import math
from dataclasses import dataclass
from functools import singledispatch

import numpy as np

from viashap.evaluation.forecasts.amounts import Bound
from viashap.evaluation.forecasts.base import ACTUAL_OVER_EXPECTED, Forecast
from viashap.evaluation.forecasts.classes import Chance
from viashap.evaluation.forecasts.rates import Rate
from viashap.evaluation.forecasts.survival import RISK_GROUPS, Risk
from viashap.evaluation.level import Level
from viashap.evaluation.wording import Ranged, Row, figure_text
from viashap.explanation.wording import cell_text, number_text


@dataclass(frozen=True)
class GroupTable:
    caption: str
    rows: list[Row]


@singledispatch
def calibration_table(forecast: Forecast) -> GroupTable:
    """The table that is usual in the forecast's field."""
    rows: list[Row] = [
        {
            "Group": str(number),
            "Rows": f"{len(group.predicted):,}",
            "Predicted": figure_text(group.mean_prediction(), forecast.scale),
            "Observed": figure_text(group.mean_outcome(), forecast.scale),
            "Gap": figure_text(group.mean_outcome() - group.mean_prediction(), forecast.scale, signed=True),
        }
        for number, group in enumerate(forecast.groups(), 1)
    ]
    return GroupTable(f"Calibration of {forecast.name}, from the lowest predictions to the highest", rows)


@calibration_table.register
def _coverage_table(forecast: Bound) -> GroupTable:
    rows: list[Row] = [
        {
            "Group": str(number),
            "Rows": f"{len(group.predicted):,}",
            "Mean prediction": figure_text(group.mean_prediction(), forecast.scale),
            "Observed quantile": figure_text(group.observed_quantile, forecast.scale),
            "Coverage": Ranged.of(group.coverage),
        }
        for number, group in enumerate(forecast.groups(), 1)
    ]
    return GroupTable(f"Coverage of {forecast.name}, from the lowest predictions to the highest", rows)


@calibration_table.register
def _lift_table(forecast: Rate) -> GroupTable:
    groups = forecast.groups()
    overall = forecast.mean_outcome()
    usual_mass = forecast.mass.sum() / len(groups)
    usual_total = usual_mass * forecast.mean_prediction()
    rows: list[Row] = []
    for number, group in enumerate(groups, 1):
        level = group.level
        assert level is not None
        rows.append(
            {
                "Group": str(number),
                "Rows": f"{level.rows:,}",
                "Exposure": figure_text(level.mass, usual_mass),
                "Expected": figure_text(level.expected, usual_total),
                "Actual": figure_text(level.actual, usual_total),
                ACTUAL_OVER_EXPECTED: figure_text(level.ratio.value, 0.1),
                "Predicted rate": figure_text(level.expected_rate, forecast.scale),
                "Observed rate": figure_text(level.actual_rate, forecast.scale),
                "Lift": figure_text(level.actual_rate / overall if overall else math.nan, 1),
            }
        )
    return GroupTable("Actual against expected, in tenths of the exposure, from the lowest predicted rate", rows)


@calibration_table.register
def _survival_table(forecast: Risk) -> GroupTable:
    times = telling_times(forecast)
    rows: list[Row] = []
    for number, group in enumerate(forecast.groups(RISK_GROUPS), 1):
        level = group.level
        assert level is not None
        row: Row = {
            "Risk group": str(number),
            "Rows": f"{level.rows:,}",
            "Events": f"{level.actual:,.0f}",
            "Expected events": figure_text(level.expected, 10),
        }
        curves = zip(times, group.observed_curve(times), group.predicted_curve(times), strict=True)
        for time, observed, predicted in curves:
            row[f"Observed at {cell_text(time)}"] = figure_text(observed, 0.1)
            row[f"Predicted at {cell_text(time)}"] = figure_text(predicted, 0.1)
        rows.append(row)
    return GroupTable("From the lowest risk: events, and the share with no event by a time", rows)


def telling_times(forecast: Risk) -> np.ndarray:
    """The quartiles of the times of events, to two digits."""
    times = forecast.time[forecast.event > 0] if forecast.event.any() else forecast.time
    return np.unique([float(f"{time:.2g}") for time in np.quantile(times, [0.25, 0.5, 0.75])])


@singledispatch
def level_text(forecast: Forecast, level: Level) -> str:
    """The expected and the actual level in words, such as "predicted 1.99% against 1.35% observed"."""
    predicted = figure_text(level.expected_rate, forecast.scale)
    return f"predicted a mean of {predicted} against {figure_text(level.actual_rate, forecast.scale)} observed"


@level_text.register
def _chance_text(forecast: Chance, level: Level) -> str:
    scale = 100 * max(level.expected_rate, level.actual_rate)
    predicted, observed = (number_text(100 * rate, scale) for rate in (level.expected_rate, level.actual_rate))
    return f"predicted {predicted}% against {observed}% observed"


@level_text.register
def _coverage_text(forecast: Bound, level: Level) -> str:
    return f"covered {level.actual_rate:.1%} of the outcomes against an aim of {100 * forecast.q:g}%"


@level_text.register
def _total_text(forecast: Rate, level: Level) -> str:
    predicted, observed = (figure_text(total, level.expected) for total in (level.expected, level.actual))
    return f"predicted a total of {predicted} against {observed} observed"


@level_text.register
def _events_text(forecast: Risk, level: Level) -> str:
    return f"predicted {level.expected:,.1f} events against {level.actual:,.0f} observed"
