"""What a cutoff would decide: who is approved, and how the approved and the declined turned out."""

import math

import numpy as np
from matplotlib.axes import Axes

from viashap.evaluation.forecasts.base import Forecast
from viashap.evaluation.forecasts.classes import Chance
from viashap.evaluation.intervals import Estimate, share
from viashap.evaluation.measures import quantile
from viashap.evaluation.wording import Ranged, Row, figure_text
from viashap.explanation.wording import cell_text
from viashap.plots.canvas import INK
from viashap.report.figures import picture, plot_lines
from viashap.report.forecast_plots import plot_predictions
from viashap.report.page import Section, TextTable
from viashap.report.performance import INTERVALS
from viashap.report.subject import Subject

_OTHER_RATES = 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0  # The table shows the cutoffs that approve these shares.
_DRAWN_RATES = np.linspace(0.1, 1, 46)  # Below a tenth, too few rows are approved to draw their outcome.


def rule_text(forecast: Forecast, cutoff: float) -> str:
    rule = f"A row is approved if its {forecast.noun} of {forecast.name} is at most {cell_text(cutoff)}"
    return rule + (f", and is bad if it turned out {forecast.name}." if isinstance(forecast, Chance) else ".")


def outcome_heading(forecast: Forecast) -> str:
    return "Bad rate" if isinstance(forecast, Chance) else forecast.outcome_name


def outcome_among(forecast: Forecast, is_chosen: np.ndarray) -> Ranged:
    estimate = forecast.take(is_chosen).outcome() if is_chosen.any() else Estimate(math.nan)
    return Ranged.of(estimate, forecast.scale)


def cutoff_section(subject: Subject, cutoff: float) -> Section:
    rivals = subject.rivals
    own = rivals["Model"]
    rows = [{"Decided by": name, **_decided(each, cutoff)} for name, each in rivals.items()]
    rate = _approval_rate(own, cutoff).value
    if "Challenger" in rivals and rate > 0:
        alike = _decided(rivals["Challenger"], _cutoff_for(rivals["Challenger"], rate))
        rows.append({"Decided by": "Challenger, approving as many", **alike})
    others = [_decided(own, each) for each in dict.fromkeys(_cutoff_for(own, rate) for rate in _OTHER_RATES)]
    tables = [TextTable("At the cutoff", rows), TextTable("The model at other cutoffs", others, text_columns=0)]
    finding = f"At a cutoff of {cell_text(cutoff)}, the approval rate is {rows[0]['Approval rate']}."
    pictures = []
    if own.observed is not None:
        heading = f"{outcome_heading(own)} of the approved"
        finding += f" The {heading.lower()} is {rows[0][heading]}."
        pictures = [picture(_plot_trade_off(rivals, cutoff)), picture(_plot_cut_histogram(own, cutoff))]
    title = "Decisions at the cutoff"
    note = f"{rule_text(own, cutoff)} {INTERVALS}"
    return Section(title, note, tables, pictures, is_two_abreast=True, findings={title: finding})


def _approval_rate(forecast: Forecast, cutoff: float) -> Estimate:
    return share(forecast.predicted <= cutoff, forecast.weight, forecast.subject)


def _cutoff_for(forecast: Forecast, rate: float) -> float:
    """The lowest that approves this share of the rows."""
    return float(quantile(forecast.predicted, rate, forecast.weight))


def _decided(forecast: Forecast, cutoff: float) -> Row:
    approved = forecast.predicted <= cutoff
    row: Row = {
        "Cutoff": figure_text(cutoff, min(forecast.predicted.std() / 10, abs(cutoff) or np.inf)),
        "Approved": f"{approved.sum():,}",
        "Approval rate": Ranged.of(_approval_rate(forecast, cutoff)),
    }
    if forecast.observed is not None:
        row[f"{outcome_heading(forecast)} of the approved"] = outcome_among(forecast, approved)
        row[f"{outcome_heading(forecast)} of the declined"] = outcome_among(forecast, ~approved)
    return row


def _plot_trade_off(rivals: dict[str, Forecast], cutoff: float) -> Axes:
    def point(forecast: Forecast, cutoff: float) -> tuple[float, float]:
        return _approval_rate(forecast, cutoff).value, forecast.mean_outcome(forecast.predicted <= cutoff)

    curves = {
        name: np.transpose([point(each, other) for other in quantile(each.predicted, _DRAWN_RATES, each.weight)])
        for name, each in rivals.items()
    }
    own = rivals["Model"]
    label = f"{outcome_heading(own).lower()} of the approved"
    ax = plot_lines(curves, "What approving more would cost", "approval rate (the dot is the cutoff)", label)
    ax.plot(*point(own, cutoff), "o", color=INK)
    return ax


def _plot_cut_histogram(forecast: Forecast, cutoff: float) -> Axes:
    ax = plot_predictions(forecast)
    ax.axvline(cutoff, color=INK, linestyle="--", linewidth=1)
    ax.annotate("cutoff", (cutoff, 1), (4, -10), xycoords=ax.get_xaxis_transform(), textcoords="offset points", size=9)
    return ax
