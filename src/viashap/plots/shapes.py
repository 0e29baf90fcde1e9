"""One column's effect with its band, above the count of training rows."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from viashap.explanation.wording import cell_text, shorten
from viashap.plots.canvas import GREY, SERIES, name_ticks, new_axes, write_legend, write_title
from viashap.plots.factors import label_exponentials, multiplier_on

_MOST_LEVELS = 30  # whose names still fit along the axis
_MOST_LABELS = 12  # of numbers along the axis
_TOO_LONG_FOR_HOURS = pd.Timedelta(days=180)  # over such a span, a label needs only its date
_BARS = 0.18  # of the plot's height, for the counts of rows


class _Layout(NamedTuple):
    """Where the lines of the table stand. They are evenly apart, so a skewed column's bulk gets room."""

    shown: np.ndarray  # positions in the table
    x: np.ndarray  # of each one's start
    is_on_curve: np.ndarray  # the others stand alone: levels, special codes and the missing cell
    has_steps: bool  # each is a bin, one unit wide

    @property
    def middles(self) -> np.ndarray:
        return self.x + 0.5 if self.has_steps else self.x


def plot_shape(shape: pd.DataFrame, name: str, quantity: str, codes: tuple[float, ...], ax: Axes | None) -> Axes:
    """`codes` are the column's special codes."""
    ax = new_axes(ax, 4.4)
    tables = [each for _, each in shape.groupby("output", sort=False)] if "output" in shape else [shape]
    first = tables[0]
    layout = _layout(first, codes)
    curves = [_draw_effects(ax, table, layout, colour) for table, colour in zip(tables, SERIES, strict=False)]
    ax.axhline(0, color=GREY, linewidth=0.6, zorder=0)
    rows = first.rows.to_numpy()[layout.shown]
    _draw_counts(ax, rows, layout)
    _name_cells(ax, first, layout)
    if len(tables) > 1:
        write_legend(ax, curves, [table.output.iloc[0] for table in tables[: len(curves)]])

    key = f"The band spans the members. Bars count training rows, up to {rows.max():,}."
    if len(rows) < len(first):
        key += f" The {len(rows)} commonest of {len(first):,} levels."
    x_label = shorten(name, 60)
    if layout.is_on_curve.any():
        x_label = f"{shorten(name, 50)}, spaced by rank and not to scale"
    y_label = f"effect, in {shorten(quantity, 40)}"
    if "multiplier" in shape:
        y_label = multiplier_on(quantity, 36)
        label_exponentials(ax.yaxis)
    write_title(ax, f"The effect of {shorten(name, 50)}\n{key}", x_label, y_label)
    return ax


def _layout(table: pd.DataFrame, codes: tuple[float, ...]) -> _Layout:
    if table.cell.dtype.kind not in "fmM":
        shown = np.sort(np.argsort(-table.rows.to_numpy(), kind="stable")[:_MOST_LEVELS])
        return _Layout(shown, np.arange(len(shown), dtype=float), np.zeros(len(shown), bool), has_steps=False)
    is_on_curve = (table.cell.notna() & ~table.cell.isin(codes)).to_numpy()
    gaps = (~is_on_curve).cumsum() * len(table) / _MOST_LABELS  # so that each lone cell has room for its label
    shown = np.arange(len(table))
    return _Layout(shown, shown + gaps, is_on_curve, has_steps="bin" in table)


def _draw_effects(ax: Axes, table: pd.DataFrame, layout: _Layout, colour: str) -> Line2D:
    lines = table.iloc[layout.shown]
    curve = lines[layout.is_on_curve]
    x = layout.x[layout.is_on_curve]
    if layout.has_steps:
        x = np.column_stack([x, x + 1]).ravel()
        curve = curve.iloc[np.arange(len(curve)).repeat(2)]
    ax.fill_between(x, curve.low, curve.high, color=colour, alpha=0.2, linewidth=0)
    (drawn,) = ax.plot(x, curve.effect.to_numpy(), color=colour, marker="" if layout.has_steps else ".")

    alone = lines[~layout.is_on_curve]
    x = layout.middles[~layout.is_on_curve]
    ax.vlines(x, alone.low, alone.high, color=colour, alpha=0.3, linewidth=7)
    ax.plot(x, alone.effect.to_numpy(), "o", color=colour, markersize=4)
    return drawn


def _draw_counts(ax: Axes, rows: np.ndarray, layout: _Layout) -> None:
    bottom, top = ax.get_ylim()
    ax.set_ylim(bottom - (top - bottom) * 1.4 * _BARS, top)
    heights = _BARS * rows / max(rows.max(), 1)
    ax.bar(layout.middles, heights, 0.9, color=GREY, alpha=0.35, transform=ax.get_xaxis_transform())


def _name_cells(ax: Axes, table: pd.DataFrame, layout: _Layout) -> None:
    count = len(layout.x)
    is_labelled = ~layout.is_on_curve | (np.arange(count) % math.ceil(count / _MOST_LABELS) == 0)
    cells = table.cell.iloc[layout.shown[is_labelled]]
    if cells.dtype.kind == "M" and cells.max() - cells.min() > _TOO_LONG_FOR_HOURS:
        cells = cells.dt.date
    # A bin is named at its left edge, which is its least cell.
    places = np.where(layout.is_on_curve, layout.x, layout.middles)
    name_ticks(ax, places[is_labelled], [shorten(cell_text(cell), 22) for cell in cells])
