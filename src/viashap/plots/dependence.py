"""One feature's values against its cells: numbers, times or levels, with a place for the missing ones."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from viashap.explanation.attributions import Attributions
from viashap.explanation.columns import ShownColumn, date_part, read_column
from viashap.explanation.outputs import Output, each_output, multiplied, one_output, quantity_of_all
from viashap.explanation.wording import MISSING, count_text, shorten
from viashap.plots.canvas import (
    GREY,
    INK,
    SERIES,
    heading,
    name_ticks,
    new_axes,
    write_legend,
    write_title,
)
from viashap.plots.factors import label_exponentials, multiplier_on
from viashap.plots.overviews import rows_text, sampled_rows
from viashap.plots.scales import show_the_bulk
from viashap.tables.selection import select_columns

_MOST_LEVELS = 15  # whose names still fit along the axis
_PART_NAMES = {"hour": "hour of the day", "day": "day of the month", "season": "month"}
_FAR = 10  # in widths of the middle 90% of the cells: one wild cell would squeeze the others into a line
_MARKS = np.array([-0.04, 0.04, 0.06, 0.13, 0.2])  # in spans: the margins, and the strip of missing cells
_SECONDS_A_DAY = 86_400
# Beyond these, an axis with its margins would leave the range of floats, or the years 1 to 9999.
_DRAWABLE = {"number": (-1e300, 1e300), "time": (-3e10, 1e11)}


def plot_dependence(
    explanation: Attributions, feature: str | int, ax: Axes | None, output: Any, part: str | None = None
) -> Axes:
    batch = explanation.with_row_axis()
    (position,) = select_columns([feature], batch.feature_names, "feature")
    outputs = each_output(batch, output) if batch.classes else [one_output(batch, output)]
    quantity = outputs[0].quantity if len(outputs) == 1 else quantity_of_all(batch)
    outputs = _strongest(outputs, position)
    column = read_column(batch, position)
    column = column if part is None else date_part(column, batch.data[:, position], part)
    rows = sampled_rows(len(batch))
    jitter = np.random.default_rng(0).uniform(-1, 1, len(batch))

    ax = new_axes(ax, 3.9, 5.4)
    ax.axhline(0, color=GREY, linewidth=0.7, zorder=0)
    if column.kind != "category" and not _is_drawable(column).any():
        texts = [None if np.isnan(number) else column.text(number) for number in column.numbers]
        column = ShownColumn.of(column.name, np.array(texts, dtype=object), "category")
    has_levels = column.kind == "category"
    x, note = _place_levels(ax, column) if has_levels else _place_numbers(ax, column, jitter)
    for each, colour, offset in zip(outputs, SERIES, np.arange(len(outputs)) - (len(outputs) - 1) / 2, strict=False):
        values = each.values[:, position]
        dots = x + (offset + 0.4 * jitter) * 0.7 / len(outputs) if has_levels else x
        opacity = float(np.clip(300 / len(rows), 0.3, 0.8))
        ax.scatter(dots[rows], values[rows], 9, colour, alpha=opacity, linewidths=0, rasterized=True)
        if has_levels:
            means = np.bincount(x, values) / np.bincount(x)
            middles = np.arange(len(means)) + offset * 0.7 / len(outputs)
            ax.hlines(means, middles - 0.35 / len(outputs), middles + 0.35 / len(outputs), INK, linewidth=1.2)
        elif part is not None:  # the date's other parts scatter the dots
            means = pd.DataFrame({"x": column.numbers, "y": values}).groupby(np.floor(column.numbers)).mean()
            ax.plot(means.x, means.y, color=INK if len(outputs) == 1 else colour, linewidth=1.2)
            note = " (lines are means)"
    if len(outputs) > 1:
        marks = [Line2D([], [], color=colour, marker="o", linestyle="") for colour in SERIES[: len(outputs)]]
        write_legend(ax, marks, [each.labels[0] for each in outputs], loc="upper left", bbox_to_anchor=(1, 1))
    name = shorten(column.name, 32)
    by = "" if part is None else f", by {_PART_NAMES.get(part, part)}"
    title = heading(f"Effect of {name} in {rows_text(len(batch), len(rows))}", batch.base_name)
    label = f"contribution, in\n{shorten(quantity, 30)}"
    if multiplied(batch):
        label = multiplier_on(quantity, 30, "\n")
        label_exponentials(ax.yaxis)
    write_title(ax, title, name + by + note, label)
    return ax


def _strongest(outputs: list[Output], position: int) -> list[Output]:
    """No more outputs than there are colours, in their own order."""
    sizes = np.array([np.abs(each.values[:, position]).mean() for each in outputs])
    return [outputs[i] for i in np.sort(np.argsort(-sizes)[: len(SERIES)])]


def _place_levels(ax: Axes, column: ShownColumn) -> tuple[np.ndarray, str]:
    """The common levels in alphabetical order, then the rare ones together, then the missing."""
    common = column.levels[:_MOST_LEVELS]
    common = (
        common if column.is_ordered else sorted(common, key=lambda level: (len(level) if level.isdigit() else 0, level))
    )
    rare = len(column.levels) - len(common)
    names = list(common)
    if rare:
        names.append(count_text(rare, "other level"))
    if column.is_missing.any():
        names.append(MISSING)
    places = [common.index(level) for level in column.levels[:_MOST_LEVELS]] + [len(common)] * rare + [len(names) - 1]
    name_ticks(ax, range(len(names)), [shorten(name, 18) for name in names])
    ax.set_xlim(-0.6, len(names) - 0.4)
    return np.array(places)[np.nan_to_num(column.numbers, nan=-1).astype(int)], " (lines are means)"


def _is_drawable(column: ShownColumn) -> np.ndarray:
    least, most = _DRAWABLE[column.kind]
    return (least < column.numbers) & (column.numbers < most)


def _place_numbers(ax: Axes, column: ShownColumn, jitter: np.ndarray) -> tuple[np.ndarray, str]:
    """Numbers or times along the axis, and the missing in a strip to their right."""
    near = _is_drawable(column)
    # A placeholder can fill many rows, and is still just one of the different cells.
    for cells in column.numbers[near], np.unique(column.numbers[near]):
        lower, upper = np.percentile(cells, [5, 95], method="nearest")
        if lower < upper:
            reach = _FAR * (upper - lower)
            near &= (lower - reach <= column.numbers) & (column.numbers <= upper + reach)
    far = int(np.count_nonzero(~near & ~column.is_missing))
    x = column.numbers.clip(column.numbers[near].min(), column.numbers[near].max())
    if column.kind == "time":
        x = x / _SECONDS_A_DAY + dates.date2num(np.datetime64("1970-01-01"))
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)
        ax.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
    else:
        show_the_bulk(ax, x)
    # The strip and the margins are measured along the axis, whatever its scale.
    scale = ax.xaxis.get_transform()
    cell_at = scale.inverted().transform
    low, high = scale.transform(np.array([np.nanmin(x), np.nanmax(x)]))
    span = high - low or (10 if column.kind == "time" else max(abs(high), 1.0))
    left, right, strip, middle, end = cell_at(np.array([low, high, high, high, high]) + span * _MARKS)
    ax.set_xlim(left, right)
    if column.is_missing.any():
        x = np.where(column.is_missing, cell_at(high + span * (0.13 + 0.04 * jitter)), x)
        ax.set_xticks([tick for tick in ax.get_xticks() if left <= tick <= right])
        ax.axvspan(strip, end, color=GREY, alpha=0.12, linewidth=0, zorder=0)
        ax.text(middle, 0.99, MISSING, transform=ax.get_xaxis_transform(), ha="center", va="top", size=8)
        ax.set_xlim(left, end)
        ax.set_ymargin(0.1)
    return x, f" ({count_text(far, 'far cell')} drawn at the edge)" if far else ""
