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

from viashap.explanation.wording import count_text, number_text, shorten
from viashap.plots import canvas
from viashap.plots.canvas import GREY, SERIES, name_rows, new_axes, write_legend, write_title
from viashap.plots.scales import show_the_bulk
from viashap.report.page import Picture

_SIZE = 3.9, 5.4
_MOST_MOVES = 12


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
    ax, shown = new_axes(None, *_SIZE), list(curves.items())[: len(SERIES)]
    styles = zip(shown, SERIES, cycle(["-", "--"]), strict=False)  # the dashes are for a printer with no colour
    lines = [ax.plot(*curve, dashes, c=colour, marker=marker, ms=4)[0] for (_, curve), colour, dashes in styles]
    points = np.concatenate([curve.ravel() for _, curve in shown])
    if diagonal and len(points := points[np.isfinite(points)]):
        ax.plot(*[[points.min(), points.max()]] * 2, color=GREY, linewidth=0.8, zorder=0)
    write_legend(ax, lines, [name for name, _ in shown], loc="lower right" if diagonal else "best")
    write_title(ax, title, x_label, y_label)
    return ax


def plot_by_group(figures: Mapping[str, Any], title: str, x_label: str, y_label: str) -> Axes:
    """Each entry has a figure for each group, and the groups are numbered from 1."""
    curves = {name: np.array([np.arange(len(each)) + 1, each]) for name, each in figures.items()}
    ax = plot_lines(curves, title, x_label, y_label, marker="o")
    ax.set_xticks(range(1, 1 + max(map(len, figures.values()))))
    return ax


def plot_survival(times: np.ndarray, groups: list[np.ndarray], title: str) -> Axes:
    """Each group, from the lowest risk, has (2, times): its observed curve, and its predicted one or NaN."""
    ax, lines = new_axes(None, *_SIZE), []
    for (observed, predicted), colour in zip(groups, canvas.LOW_TO_HIGH(np.linspace(0, 1, len(groups))), strict=True):
        lines += ax.step(times, observed, where="post", color=colour)
        ax.plot(times, predicted, "--", color=colour, linewidth=1)
    names = [f"{n}{', lowest' * (n == 1)}{', highest' * (n == len(groups) > 1)}" for n in range(1, len(groups) + 1)]
    write_legend(ax, lines, names, loc="lower left")
    ax.set_xlim(left=0)
    dashes = "\nthe dashed curves are predicted" * bool(np.isfinite(groups[0][1]).any())
    write_title(ax, title + dashes, "time", "share with no event")
    return ax


def plot_histogram(predicted: np.ndarray, noun: str, name: str, ends: tuple[float, float] | None = None) -> Axes:
    ax = new_axes(None, *_SIZE)
    if ends is None:
        show_the_bulk(ax, predicted)
    low, high = ends or (predicted.min(), predicted.max())
    margin, along = max(abs(high) * 1e-6, 1e-12), ax.xaxis.get_transform()
    left, right = along.transform(np.array([low - margin, high + margin]))
    edges = along.inverted().transform(np.linspace(left, right, 41))
    ax.hist(predicted, edges.tolist(), color=canvas.LOWERS)
    write_title(ax, "Spread of the predictions", f"{noun} of {shorten(name, 40)}", "rows")
    return ax


def largest_moves(moves: np.ndarray, names: list[str], most: int) -> tuple[np.ndarray, list[str]]:
    """The largest of `moves` (columns, ...) and their names, and then the sum of the others."""
    order = np.argsort(-np.abs(moves).reshape(len(moves), -1).max(1), kind="stable")
    kept, kept_names = moves[order[:most]], [names[position] for position in order[:most]]
    if len(rest := order[most:]) == 0:
        return kept, kept_names
    return np.concatenate([kept, moves[rest].sum(0)[None]]), [*kept_names, count_text(len(rest), "other column")]


def plot_moves(moves: np.ndarray, feature_names: list[str], title: str, x_label: str) -> Axes:
    """Parts of a change in the mean score. Their sum ends the title."""
    moves, names = largest_moves(moves, feature_names, _MOST_MOVES)
    ax, scale = new_axes(None, 1.2 + 0.28 * len(moves)), np.abs(moves).max()
    bars = ax.barh(range(len(moves)), moves, 0.64, color=np.where(moves > 0, canvas.RAISES, canvas.LOWERS).tolist())
    ax.bar_label(bars, [number_text(move, scale, signed=True) for move in moves], padding=4, fontsize=9)
    ax.axvline(0, color=GREY, linewidth=0.7)
    ax.set_xlim(min(moves.min(), 0) - 0.35 * (scale or 1), max(moves.max(), 0) + 0.35 * (scale or 1))
    name_rows(ax, [shorten(name, canvas.LABEL_WIDTH) for name in names])
    write_title(ax, f"{title} {number_text(moves.sum(), scale, signed=True)}", x_label)
    return ax
