"""Plots of all rows and all features: bar, beeswarm, and the heat map of interactions."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from scipy.stats import rankdata

from viashap.explanation.attributions import Attributions
from viashap.explanation.columns import ShownColumn, read_column
from viashap.explanation.outputs import each_output, multiplied, one_output, quantity_of_all
from viashap.explanation.wording import count_text, factor_text, number_text, shorten
from viashap.plots import canvas
from viashap.plots.canvas import contribution_to, heading, name_rows, new_axes, write_title
from viashap.plots.factors import label_exponentials, multiplier_on
from viashap.settings import check_whole

_MOST_DOTS = 2000  # of one feature
_SWARM_BINS = 80


def plot_bar(explanation: Attributions, ax: Axes | None, output: Any, top: int) -> Axes:
    sizes, quantity = mean_sizes(explanation, output)
    order = _largest(sizes, top)
    ax = new_axes(ax, 1.3 + 0.28 * len(order))
    bars = ax.barh(range(len(order)), sizes[order], 0.64, color=canvas.LOWERS)
    notes = [number_text(size, sizes.max()) for size in sizes[order]]
    label = f"mean absolute {contribution_to(quantity)}"
    if multiplied(explanation):
        notes = [*map(factor_text, sizes[order])]
        label = f"typical {multiplier_on(quantity)}, up or down"
        label_exponentials(ax.xaxis)
    ax.bar_label(bars, notes, padding=4, fontsize=9)
    ax.set_xlim(0, 1.16 * sizes.max() or 1)
    name_rows(ax, _names(explanation, order))
    write_title(ax, _heading("Importance", explanation, order), label)
    return ax


def plot_beeswarm(explanation: Attributions, ax: Axes | None, output: Any, top: int) -> Axes:
    batch = explanation.with_row_axis()
    chosen = one_output(explanation, output)
    order = _largest(np.abs(chosen.values).mean(0), top)
    rows = sampled_rows(len(batch))
    sample = batch[rows]
    values = chosen.values[rows]
    ax = new_axes(ax, 1.7 + 0.34 * len(order))
    ax.axvline(0, color=canvas.GREY, linewidth=0.7, zorder=0)
    shades = canvas.LOW_TO_HIGH.with_extremes(bad=canvas.GREY)
    names = _names(batch, order)
    for line, position in enumerate(order):
        column = read_column(sample, position)
        heights = line + _swarm(values[:, position], np.ptp(values[:, order]))
        ax.scatter(values[:, position], heights, 7, shades(_ranks(column)), linewidths=0, rasterized=True)
        if len(column.levels) == 2 and column.level_order() is None:
            low, high = (shorten(level, 12) for level in sorted(column.levels))
            names[line] = f"{shorten(column.name, 24)} (blue: {low}, red: {high})"
    name_rows(ax, names)
    key = ax.figure.colorbar(ScalarMappable(cmap=shades), ax=ax, aspect=8 + 3 * len(order), pad=0.02)
    key.set_ticks([0, 1], labels=["low", "high"], fontsize=8)
    key.set_label("cell (grey: no order, or missing)", fontsize=8, labelpad=-12 if len(order) > 4 else 0)
    key.outline.set_visible(False)
    if multiplied(batch):
        label_exponentials(ax.xaxis)
    what, label = ("Multipliers", multiplier_on) if multiplied(batch) else ("Contributions", contribution_to)
    write_title(ax, _heading(what, batch, order, len(rows)), label(chosen.quantity))
    return ax


def plot_heatmap(interactions: Attributions, ax: Axes | None, output: Any, top: int) -> Axes:
    halves, quantity = mean_sizes(interactions, output)
    pairs = halves + halves.T
    np.fill_diagonal(pairs, 0)
    order = _largest(pairs.sum(1), top)
    # The diagonal would drown the pairs.
    shown = np.ma.masked_array(pairs[np.ix_(order, order)], np.eye(len(order), dtype=bool))
    ax = new_axes(ax, 6.8)
    image = ax.imshow(shown, cmap="Blues", vmin=0, vmax=pairs.max() or 1, aspect="auto")
    names = [shorten(name, 24) for name in _names(interactions, order)]
    ax.set_xticks(range(len(order)), names, rotation=45, ha="right", rotation_mode="anchor", **canvas.PLAIN)
    ax.set_yticks(range(len(order)), names, **canvas.PLAIN)
    key = ax.figure.colorbar(image, ax=ax, pad=0.02, aspect=30)
    key.ax.tick_params(labelsize=9)
    label = f"mean absolute interaction of a pair, in {shorten(quantity, 60)}"
    write_title(ax, _heading("Interactions", interactions, order), label)
    return ax


def mean_sizes(attributions: Attributions, output: Any) -> tuple[np.ndarray, str]:
    """Mean absolute values, and what of. Classes share a unit, so their mean makes sense; targets do not."""
    outputs = each_output(attributions, output) if attributions.classes else [one_output(attributions, output)]
    sizes = np.mean([np.abs(each.values).mean(0) for each in outputs], 0)
    return sizes, outputs[0].quantity if len(outputs) == 1 else quantity_of_all(attributions)


def sampled_rows(n_rows: int) -> np.ndarray:
    """As many rows as can be told apart as dots; always the same ones."""
    if n_rows <= _MOST_DOTS:
        return np.arange(n_rows)
    return np.random.default_rng(0).choice(n_rows, _MOST_DOTS, replace=False)


def rows_text(n_rows: int, drawn: int | None = None) -> str:
    return count_text(n_rows, "row") if drawn in (None, n_rows) else f"{drawn:,} of {n_rows:,} rows"


def _largest(sizes: np.ndarray, top: int) -> np.ndarray:
    return np.argsort(-sizes, kind="stable")[: check_whole(top, "top")]


def _names(attributions: Attributions, order: np.ndarray) -> list[str]:
    return [shorten(attributions.feature_names[position], canvas.LABEL_WIDTH) for position in order]


def _heading(what: str, attributions: Attributions, order: np.ndarray, drawn: int | None = None) -> str:
    features = len(attributions.feature_names)
    cut = f", top {len(order)} of {features:,} features" if len(order) < features else ""
    return heading(f"{what} in {rows_text(len(attributions.index), drawn)}{cut}", attributions.base_name)


def _ranks(column: ShownColumn) -> np.ndarray:
    """From 0 for the lowest cell to 1 for the highest. NaN for what has no order."""
    numbers = column.numbers
    if column.kind == "category":
        order = column.level_order()
        if order is None and len(column.levels) == 2:
            order = np.argsort(column.levels)
        by_level = np.full(len(column.levels), np.nan) if order is None else order
        numbers = np.append(by_level, np.nan)[np.nan_to_num(numbers, nan=-1).astype(int)]
    if np.isnan(numbers).all():
        return numbers
    ranks = rankdata(numbers, nan_policy="omit")
    low = np.nanmin(ranks)
    high = np.nanmax(ranks)
    return (ranks - low) / (high - low) if low < high else ranks * 0 + 0.5


def _swarm(values: np.ndarray, span: float) -> np.ndarray:
    """Offsets that spread the dots of each bin in proportion to their number."""
    _, bins, counts = np.unique(np.round(values / (span or 1) * _SWARM_BINS), return_inverse=True, return_counts=True)
    widths = (counts[bins] - 1) / counts.max()
    return 0.4 * np.sqrt(widths) * np.random.default_rng(0).uniform(-1, 1, len(values))
