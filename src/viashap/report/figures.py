"""The plots that only the report has, and any plot as an image inside the page."""

import base64
import io
import warnings
from collections.abc import Mapping
from itertools import cycle
from typing import Any, cast

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from viashap.explanation.wording import shorten
from viashap.plots import canvas
from viashap.plots.canvas import GREY, SERIES, new_axes, write_legend, write_title
from viashap.plots.scales import show_the_bulk
from viashap.report.page import Picture

_SIZE = 3.9, 5.4  # The height and the width, in inches, let two plots stand abreast on a page.
_HISTOGRAM_BARS = 40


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


def plot_lines(
    curves: dict[str, np.ndarray], title: str, x_label: str, y_label: str, marker: str = "", diagonal: bool = False
) -> Axes:
    """Each curve is (2, points). Those past the last colour are left out."""
    ax = new_axes(None, *_SIZE)
    shown = list(curves.items())[: len(SERIES)]
    styles = zip(shown, SERIES, cycle(["-", "--"]), strict=False)  # The dashes are for a printer with no colour.
    lines = [ax.plot(*curve, dashes, c=colour, marker=marker, ms=4)[0] for (_, curve), colour, dashes in styles]
    points = np.concatenate([curve.ravel() for _, curve in shown])
    points = points[np.isfinite(points)]
    if diagonal and len(points):
        ends = [points.min(), points.max()]
        ax.plot(ends, ends, color=GREY, linewidth=0.8, zorder=0)
    write_legend(ax, lines, [name for name, _ in shown], loc="lower right" if diagonal else "best")
    write_title(ax, title, x_label, y_label)
    return ax


def plot_by_group(figures: Mapping[str, Any], title: str, x_label: str, y_label: str) -> Axes:
    """Each entry has a figure for each group, and the groups are numbered from 1."""
    curves = {name: np.array([np.arange(len(each)) + 1, each]) for name, each in figures.items()}
    ax = plot_lines(curves, title, x_label, y_label, marker="o")
    ax.set_xticks(range(1, 1 + max(map(len, figures.values()))))
    return ax


def plot_survival(times: np.ndarray, observed: np.ndarray, predicted: np.ndarray, title: str) -> Axes:
    """The curves are (groups, times), from the lowest risk. A challenger's predicted ones are NaN."""
    ax = new_axes(None, *_SIZE)
    lines = []
    for number, colour in enumerate(canvas.LOW_TO_HIGH(np.linspace(0, 1, len(observed)))):
        lines += ax.step(times, observed[number], where="post", color=colour)
        ax.plot(times, predicted[number], "--", color=colour, linewidth=1)
    names = [str(number + 1) for number in range(len(observed))]
    if len(names) > 1:
        names[0] += ", lowest"
        names[-1] += ", highest"
    write_legend(ax, lines, names, loc="lower left")
    ax.set_xlim(left=0)
    if np.isfinite(predicted).any():
        title += "\nthe dashed curves are predicted"
    write_title(ax, title, "time", "share with no event")
    return ax


def plot_histogram(
    predicted: np.ndarray, weight: np.ndarray, noun: str, name: str, ends: tuple[float, float] | None = None
) -> Axes:
    ax = new_axes(None, *_SIZE)
    if ends is None:
        show_the_bulk(ax, predicted)
    low, high = ends or (predicted.min(), predicted.max())
    margin = max(abs(high) * 1e-6, 1e-12)  # Equal predictions still get a bar of some width.
    along = ax.xaxis.get_transform()
    left, right = along.transform(np.array([low - margin, high + margin]))
    edges = along.inverted().transform(np.linspace(left, right, _HISTOGRAM_BARS + 1))
    ax.hist(predicted, edges.tolist(), weights=weight / weight.mean(), color=canvas.LOWERS)
    write_title(ax, "Spread of the predictions", f"{noun} of {shorten(name, 40)}", "rows")
    return ax
