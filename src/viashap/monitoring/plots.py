"""The plots of a watch, which show the periods side by side, and that of two models' differences."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from viashap.evaluation.intervals import Z_95
from viashap.evaluation.stability import LARGE_SHIFT, SOME_SHIFT
from viashap.explanation.wording import count_text, number_text, shorten
from viashap.monitoring.findings import Findings
from viashap.notices import InputError
from viashap.plots.canvas import (
    GREY,
    INK,
    LABEL_WIDTH,
    LOWERS,
    RAISES,
    SERIES,
    name_rows,
    name_ticks,
    new_axes,
    write_legend,
    write_title,
)
from viashap.plots.moves import largest_moves

_HEIGHT = 3.6  # in inches
_MOST_TICKS = 13  # This names every month of a year.
_BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
_READINGS = {"stable": "#e8edf3", "some shift": "#f0c987", "large shift": RAISES}


def plot_moves_by_period(findings: list[Findings], output: int, top: int, ax: Axes | None) -> Axes:
    """Stacked bars of the columns' parts, which rise or fall from 0, and a line through their sums."""
    moves = np.transpose([each.moves[:, output] for each in findings])
    top = min(top, len(SERIES))
    shown, names = largest_moves(moves, findings[0].column_names, top)
    ax = new_axes(ax, _HEIGHT)
    places = np.arange(len(findings))
    above = np.zeros(len(findings))
    below = np.zeros(len(findings))
    bars = []
    for parts, colour in zip(shown, [*SERIES[:top], GREY], strict=False):
        bars.append(ax.bar(places, parts, 0.7, bottom=np.where(parts > 0, above, below), color=colour))
        above += parts.clip(min=0)
        below += parts.clip(max=0)
    (whole,) = ax.plot(places, moves.sum(0), "o-", color=INK, markersize=4, linewidth=1)
    ax.axhline(0, color=GREY, linewidth=0.7)
    ax.use_sticky_edges = False
    write_legend(ax, [whole, *bars], ["the whole move", *names], longest=24, **_BESIDE)
    _name_periods(ax, findings)
    quantity = shorten(findings[0].outputs[output].quantity, 40)
    write_title(ax, "What moved the mean score from that of the training rows", y_label=f"move, in {quantity}")
    return ax


def plot_stability(findings: list[Findings], top: int, ax: Axes | None) -> Axes:
    """A cell for each column and period. The columns with alerts come first, and then the least stable."""
    names = findings[0].column_names
    indices = np.transpose([[shares.index for shares in each.column_shares] for each in findings])
    alerted = [{alert.column for alert in each.alerts} for each in findings]
    has_alert = np.array([[name in columns for columns in alerted] for name in names])
    order = np.lexsort([-indices.max(1), ~has_alert.any(1)])[:top]

    ax = new_axes(ax, 1.4 + 0.28 * len(order))
    ax.pcolormesh(
        np.arange(len(findings) + 1) - 0.5,
        np.arange(len(order) + 1) - 0.5,
        indices[order],
        cmap=ListedColormap(list(_READINGS.values())),
        norm=BoundaryNorm([SOME_SHIFT, LARGE_SHIFT], len(_READINGS), extend="both"),
        edgecolors="white",
        linewidth=min(1.5, 40 / len(findings)),
    )
    rows, periods = np.nonzero(has_alert[order])
    ax.plot(periods, rows, "o", color=INK, markersize=4)
    marks = [*(Patch(color=colour) for colour in _READINGS.values()), Line2D([], [], c=INK, marker="o", ms=4, ls="")]
    write_legend(ax, marks, [*_READINGS, "alert"], **_BESIDE)
    name_rows(ax, [shorten(names[position], LABEL_WIDTH) for position in order])
    _name_periods(ax, findings)
    which = "each column" if len(order) == len(names) else f"the least stable {count_text(len(order), 'column')}"
    write_title(ax, f"The stability index of {which}")
    return ax


def plot_level(findings: list[Findings], output: int, ax: Axes | None) -> Axes:
    """The actual rate, against the range that chance leaves around the expected one."""
    _first_judged(findings)
    levels = [each.tally.levels[output] for each in findings]
    actual = np.array([level.actual_rate for level in levels])
    expected = np.array([level.expected_rate for level in levels])
    reach = np.array([Z_95 * math.sqrt(level.variance) / level.mass if level.mass else math.nan for level in levels])
    ax = new_axes(ax, _HEIGHT)
    places = np.arange(len(findings))
    band = ax.bar(places, 2 * reach, 0.7, bottom=expected - reach, color=LOWERS, alpha=0.2)
    (line,) = ax.plot(places, expected, "_-", color=LOWERS, linewidth=1)
    (dots,) = ax.plot(places, actual, "o", color=INK, markersize=5)
    ax.use_sticky_edges = False
    write_legend(ax, [dots, line, band], ["actual", "expected", "within chance"], **_BESIDE)
    _name_periods(ax, findings)
    label = shorten(repr(findings[0].outputs[output].label), 40)
    write_title(ax, f"Actual against expected for {label}, among the rows whose outcome is known", y_label="mean")
    return ax


def plot_measure(findings: list[Findings], output: int, ax: Axes | None) -> Axes:
    """The first of the field's measures, with its 95% interval."""
    name = _first_judged(findings).first_measure(output)
    places = [place for place, each in enumerate(findings) if each.measures]
    estimates = [findings[place].measures[name] for place in places]
    ax = new_axes(ax, _HEIGHT)
    ax.vlines(places, [each.low for each in estimates], [each.high for each in estimates], INK, linewidth=1)
    marks = ax.plot(places, [each.value for each in estimates], "o", color=INK, markersize=5)
    record = findings[0].tally.training.model.record
    if record is not None and record.validation is not None and record.validation.measure == name:
        marks.append(ax.axhline(record.validation.score, color=LOWERS, linewidth=1))
    write_legend(ax, marks, ["each period", "held out in the fit"][: len(marks)], longest=24, **_BESIDE)
    _name_periods(ax, findings)
    write_title(ax, f"{name}, with its 95% interval", y_label=name)
    return ax


def plot_spreads(spreads: pd.Series, quantity: str, ax: Axes | None) -> Axes:
    """A bar for each column's standard deviation of its change of value."""
    ax = new_axes(ax, 1.2 + 0.28 * len(spreads))
    bars = ax.barh(range(len(spreads)), spreads, 0.64, color=LOWERS)
    ax.bar_label(bars, [number_text(each, spreads.max()) for each in spreads], padding=4, fontsize=9)
    ax.set_xlim(0, 1.15 * spreads.max() or 1)
    name_rows(ax, [shorten(name, LABEL_WIDTH) for name in spreads.index])
    write_title(ax, "Where the two models differ", f"spread of the {shorten(quantity, 60)}")
    return ax


def _first_judged(findings: list[Findings]) -> Findings:
    judged = [each for each in findings if each.forecasts is not None]
    if not judged:
        raise InputError("This plot needs outcomes, and no row has one. Pass them to monitor as y.", parameter="kind")
    return judged[0]


def _name_periods(ax: Axes, findings: list[Findings]) -> None:
    places = range(0, len(findings), math.ceil(len(findings) / _MOST_TICKS))
    name_ticks(ax, places, [shorten(findings[place].period, 16) for place in places])
    ax.set_xlim(-0.6, len(findings) - 0.4)
