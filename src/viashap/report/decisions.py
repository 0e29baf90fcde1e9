"""What a cutoff would decide: who is approved, and how the approved and the declined turned out."""

import math

import numpy as np
from matplotlib.axes import Axes

from viashap.evaluation.intervals import Estimate, share
from viashap.explanation.wording import cell_text
from viashap.plots.canvas import INK
from viashap.report.figures import picture, plot_lines
from viashap.report.forecasts.base import Forecast
from viashap.report.forecasts.classes import Chance
from viashap.report.page import Ranged, Row, Section, TextTable, figure_text
from viashap.report.performance import INTERVALS
from viashap.report.subject import Subject

_OTHER_RATES = 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0


def rule_text(forecast: Forecast, cutoff: float) -> str:
    rule = f"A row is approved if its {forecast.noun} of {forecast.name} is at most {cell_text(cutoff)}"
    return rule + (f", and is bad if it turned out {forecast.name}." if isinstance(forecast, Chance) else ".")


def outcome_heading(forecast: Forecast) -> str:
    return "Bad rate" if isinstance(forecast, Chance) else forecast.outcome_name


def outcome_among(forecast: Forecast, is_chosen: np.ndarray) -> Ranged:
    estimate = forecast.take(is_chosen).outcome() if is_chosen.any() else Estimate(math.nan)
    return Ranged.of(estimate, forecast.scale)


def cutoff_section(subject: Subject, cutoff: float) -> Section:
    rivals, own = subject.rivals, subject.model.each[0]
    rows = [{"Decided by": name, **_decided(each, cutoff)} for name, each in rivals.items()]
    if "Challenger" in rivals and (rate := float(np.mean(own.predicted <= cutoff))) > 0:
        alike = _decided(rivals["Challenger"], _cutoff_for(rivals["Challenger"], rate))
        rows.append({"Decided by": "Challenger, approving as many", **alike})
    others = [_decided(own, each) for each in dict.fromkeys(_cutoff_for(own, rate) for rate in _OTHER_RATES)]
    tables = [TextTable("At the cutoff", rows), TextTable("The model at other cutoffs", others, text_columns=0)]
    note, pictures = f"{rule_text(own, cutoff)} {INTERVALS}", []
    finding = f"At a cutoff of {cell_text(cutoff)}, the approval rate is {rows[0]['Approval rate']}."
    if own.observed is not None:
        heading = f"{outcome_heading(own)} of the approved"
        finding += f" The {heading.lower()} is {rows[0][heading]}."
        pictures = [picture(_plot_trade_off(rivals, cutoff)), picture(_plot_cut_histogram(own, cutoff))]
    return Section("Decisions at the cutoff", note, tables, pictures, is_two_abreast=True, finding=finding)


def _cutoff_for(forecast: Forecast, rate: float) -> float:
    """The lowest that approves this share of the rows."""
    return float(np.sort(forecast.predicted)[max(1, round(rate * len(forecast.predicted))) - 1])


def _decided(forecast: Forecast, cutoff: float) -> Row:
    approved, heading = forecast.predicted <= cutoff, outcome_heading(forecast)
    row: Row = {
        "Cutoff": figure_text(cutoff, min(forecast.predicted.std() / 10, abs(cutoff) or np.inf)),
        "Approved": f"{approved.sum():,}",
        "Approval rate": Ranged.of(share(approved)),
    }
    if forecast.observed is not None:
        row[f"{heading} of the approved"] = outcome_among(forecast, approved)
        row[f"{heading} of the declined"] = outcome_among(forecast, ~approved)
    return row


def _plot_trade_off(rivals: dict[str, Forecast], cutoff: float) -> Axes:
    def points(forecast: Forecast, cutoffs: np.ndarray) -> np.ndarray:
        choices = ((forecast.predicted <= each).astype(float) for each in cutoffs)
        return np.array([(approved.mean(), forecast.mean_outcome(approved)) for approved in choices]).T

    own, rates = rivals["Model"], np.linspace(0.1, 1, 46)
    curves = {name: points(each, np.quantile(each.predicted, rates)) for name, each in rivals.items()}
    label = f"{outcome_heading(own).lower()} of the approved"
    ax = plot_lines(curves, "What approving more would cost", "approval rate (the dot is the cutoff)", label)
    ax.plot(*points(own, np.array([cutoff])), "o", color=INK)
    return ax


def _plot_cut_histogram(forecast: Forecast, cutoff: float) -> Axes:
    ax = forecast.plot_histogram()
    ax.axvline(cutoff, color=INK, linestyle="--", linewidth=1)
    ax.annotate("cutoff", (cutoff, 1), (4, -10), xycoords=ax.get_xaxis_transform(), textcoords="offset points", size=9)
    return ax
