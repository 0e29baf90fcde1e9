"""The plots by which each field judges its forecasts."""

from functools import singledispatch
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from viashap.evaluation.calibration import telling_times
from viashap.evaluation.forecasts.amounts import Bound
from viashap.evaluation.forecasts.base import DECILES, Forecast
from viashap.evaluation.forecasts.classes import Chance
from viashap.evaluation.forecasts.rates import Rate
from viashap.evaluation.forecasts.survival import RISK_GROUPS, Risk
from viashap.evaluation.measures import risk_groups
from viashap.explanation.wording import cell_text
from viashap.plots.canvas import GREY
from viashap.report.figures import plot_by_group, plot_histogram, plot_lines, plot_survival

_CURVE_STEPS = 200


def plot_forecasts(forecasts: dict[str, Forecast]) -> list[Axes]:
    """Of forecasts of one kind, by their names in the legend: several classes, or a model and its challenger."""
    return _plots(next(iter(forecasts.values())), forecasts)


def plot_predictions(forecast: Forecast) -> Axes:
    ends = (0, 1) if isinstance(forecast, Chance) else None
    return plot_histogram(forecast.predicted, forecast.weight, forecast.noun, forecast.name, ends)


@singledispatch
def _plots(first: Forecast, forecasts: dict[str, Any]) -> list[Axes]:
    return [_plot_calibration(first, forecasts)]


@_plots.register
def _chance_plots(first: Chance, forecasts: dict[str, Chance]) -> list[Axes]:
    curves = {name: each.roc(each.weight) for name, each in forecasts.items()}
    roc = plot_lines(curves, "ROC curve", "false positive rate", "true positive rate", diagonal=True)
    return [roc, _plot_calibration(first, forecasts)]


@_plots.register
def _quantile_plots(first: Bound, forecasts: dict[str, Bound]) -> list[Axes]:
    shares = {name: [group.coverage.value for group in each.groups()] for name, each in forecasts.items()}
    ax = plot_by_group(shares, "Coverage, against the line of its aim", "decile of the prediction", "coverage")
    ax.axhline(first.q, color=GREY, linewidth=0.8, zorder=0)
    return [ax]


@_plots.register
def _tariff_plots(first: Rate, forecasts: dict[str, Rate]) -> list[Axes]:
    curves = {name: each.lorenz() for name, each in forecasts.items()}
    x_label = "share of the exposure, from the lowest predicted rate"
    lorenz = plot_lines(curves, "Lorenz curve", x_label, "share of the observed total", diagonal=True)
    return [_plot_lift(first) if len(forecasts) == 1 else _plot_double_lift(forecasts), lorenz]


@_plots.register
def _survival_plots(first: Risk, forecasts: dict[str, Risk]) -> list[Axes]:
    times = np.linspace(0, first.time.max(), _CURVE_STEPS)
    plots = []
    for name, each in forecasts.items():
        whose = f", of the {name.lower()}" if len(forecasts) > 1 else ""
        groups = each.groups(RISK_GROUPS)
        observed = np.array([group.observed_curve(times) for group in groups])
        predicted = np.array([group.predicted_curve(times) for group in groups])
        plots.append(plot_survival(times, observed, predicted, f"Kaplan–Meier curves by risk group{whose}"))
    if len(forecasts) == 1:
        plots.append(_plot_survival_calibration(first))
    return plots


def _plot_calibration(first: Forecast, forecasts: dict[str, Any]) -> Axes:
    points = {
        name: np.transpose([(group.mean_prediction(), group.mean_outcome()) for group in each.groups()])
        for name, each in forecasts.items()
    }
    title = "Calibration, by decile of the prediction"
    return plot_lines(points, title, f"mean {first.noun}", first.outcome_name.lower(), marker="o", diagonal=True)


def _plot_lift(forecast: Rate) -> Axes:
    groups = forecast.groups()
    rates = {
        "actual": [group.mean_outcome() for group in groups],
        "expected": [group.mean_prediction() for group in groups],
    }
    return plot_by_group(rates, "Lift", "tenths of the exposure, from the lowest predicted rate", "rate")


def _plot_double_lift(forecasts: dict[str, Rate]) -> Axes:
    """Where two tariffs disagree most, the better one follows the actual rate."""
    own, rival = forecasts.values()
    numbers = risk_groups(rival.predicted / own.predicted, own.mass, DECILES)
    groups = [numbers == number for number in range(numbers.max() + 1)]
    rates = {name: [each.mean_prediction(group) for group in groups] for name, each in forecasts.items()}
    rates["Actual"] = [own.mean_outcome(group) for group in groups]
    x_label = "tenths of the exposure, by the challenger's rate over the model's"
    return plot_by_group(rates, "Double lift", x_label, "rate")


def _plot_survival_calibration(forecast: Risk) -> Axes:
    times = telling_times(forecast)
    middle = times[[len(times) // 2]]
    survival = [(group.predicted_curve(middle)[0], group.observed_curve(middle)[0]) for group in forecast.groups()]
    points = {forecast.name: 1 - np.transpose(survival)}
    x_label = f"predicted chance of the event by {cell_text(middle[0])}"
    return plot_lines(points, "Calibration, by decile of risk", x_label, "Kaplan–Meier estimate", "o", diagonal=True)
