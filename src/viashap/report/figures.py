"""The plots that only the report has, and any plot as an image inside the page."""

import base64
import io
import warnings
from dataclasses import dataclass
from typing import cast

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from viashap.explanation.plots import canvas
from viashap.explanation.plots.canvas import GREY, SERIES, name_rows, new_axes, write_legend, write_title
from viashap.explanation.wording import count_text, number_text, shorten
from viashap.report.drift import ScoreShift
from viashap.report.performance import Forecast, deciles, roc

_SIZE = 3.9, 5.4
_MOST_MOVES = 12


@dataclass(frozen=True)
class Picture:
    source: str  # a data address
    description: str


def picture(ax: Axes) -> Picture:
    """SVG whose text the browser sets, so that it is sharp in print and has every script's letters."""
    image = io.BytesIO()
    for text in ax.figure.findobj(matplotlib.text.Text):
        text.set_fontfamily(["DejaVu Sans", "sans-serif"])
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "viashap"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        cast(Figure, ax.figure).savefig(image, format="svg", dpi=110, metadata={"Date": None, "Creator": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
    return Picture(source, ax.get_title("left").replace("\n", ", "))


def plot_roc(forecasts: list[Forecast]) -> Axes:
    ax = new_axes(None, *_SIZE)
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
    curves = {each.name: curve for each in forecasts if (curve := roc(each)) is not None}
    lines = [ax.plot(*curve, color=colour)[0] for curve, colour in zip(curves.values(), SERIES, strict=False)]
    write_legend(ax, lines, list(curves)[: len(lines)], loc="lower right")
    write_title(ax, "ROC curve", "false positive rate", "true positive rate")
    return ax


def plot_calibration(forecasts: list[Forecast]) -> Axes:
    ax = new_axes(None, *_SIZE)
    groups = [deciles(each) for each in forecasts]
    lines = [
        ax.plot(each["predicted"], each["observed"], "o-", color=colour, markersize=4)[0]
        for each, colour in zip(groups, SERIES, strict=False)
    ]
    points = np.concatenate([each[["predicted", "observed"]] for each in groups])
    ax.plot(*[[points.min(), points.max()]] * 2, color=GREY, linewidth=0.8, zorder=0)
    write_legend(ax, lines, [each.name for each in forecasts[: len(lines)]], loc="lower right")
    labels = ("mean probability", "observed rate") if forecasts[0].is_class else ("mean prediction", "observed mean")
    write_title(ax, "Calibration, by decile of the prediction", *labels)
    return ax


def plot_spread(forecast: Forecast) -> Axes:
    ax = new_axes(None, *_SIZE)
    low, high = (0, 1) if forecast.is_class else (forecast.predicted.min(), forecast.predicted.max())
    margin = max(abs(high) * 1e-6, 1e-12)
    ax.hist(forecast.predicted, 40, range=(low - margin, high + margin), color=canvas.LOWERS)
    what = "probability" if forecast.is_class else "prediction"
    write_title(ax, "Spread of the predictions", f"{what} of {shorten(forecast.name, 40)}", "rows")
    return ax


def plot_moves(shift: ScoreShift, feature_names: list[str]) -> Axes:
    order = np.argsort(-np.abs(shift.moves), kind="stable")
    names = [shorten(feature_names[position], canvas.LABEL_WIDTH) for position in order[:_MOST_MOVES]]
    moves = shift.moves[order[:_MOST_MOVES]]
    if len(rest := order[_MOST_MOVES:]):
        names, moves = [*names, count_text(len(rest), "other column")], np.append(moves, shift.moves[rest].sum())
    ax, scale = new_axes(None, 1.2 + 0.28 * len(moves)), np.abs(moves).max()
    bars = ax.barh(range(len(moves)), moves, 0.64, color=np.where(moves > 0, canvas.RAISES, canvas.LOWERS).tolist())
    ax.bar_label(bars, [number_text(move, scale, signed=True) for move in moves], padding=4, fontsize=9)
    ax.axvline(0, color=GREY, linewidth=0.7)
    ax.set_xlim(min(moves.min(), 0) - 0.35 * (scale or 1), max(moves.max(), 0) + 0.35 * (scale or 1))
    name_rows(ax, names)
    title = f"What moved the mean score by {number_text(shift.moves.sum(), scale, signed=True)}"
    write_title(ax, title, f"change of mean {canvas.contribution_to(shift.quantity)}")
    return ax
