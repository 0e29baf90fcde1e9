"""One row's way from the base to its score."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from viashap.explanation.attributions import Attributions
from viashap.explanation.outputs import multiplied, one_output
from viashap.explanation.printing import row_probability
from viashap.explanation.wording import cell_text, count_text, exponential_text, factor_text, number_text, shorten
from viashap.plots.canvas import GREY, INK, LOWERS, RAISES, name_rows, new_axes, write_title
from viashap.plots.factors import label_exponentials
from viashap.settings import check_whole

_LINE_WIDTH = 46


def plot_waterfall(explanation: Attributions, ax: Axes | None, output: Any, top: int) -> Axes:
    row = explanation.with_row_axis()
    if len(row) != 1:
        raise ValueError(
            f"A waterfall shows one row, and this explanation has {len(row):,}. Use e[0].plot.waterfall()."
        )
    chosen = one_output(row, output)
    names, steps = _steps(row, chosen.values[0], check_whole(top, "top"))
    base, score, scale = chosen.base_values[0], chosen.scores[0], np.abs(steps).max()
    levels = base + np.append(0, steps.cumsum())

    ax = new_axes(ax, 1.7 + 0.3 * len(steps))
    lines = np.arange(1, len(steps) + 1)
    ax.barh(lines, steps, 0.64, left=levels[:-1], color=np.where(steps > 0, RAISES, LOWERS).tolist())
    ax.vlines(levels, np.arange(len(levels)), np.arange(len(levels)) + 1, GREY, linewidth=0.7, zorder=0)
    ax.plot([base, score], [0, len(levels)], "o", color=INK, markersize=6)
    notes = [number_text(base, scale), *(number_text(s, scale, signed=True) for s in steps), number_text(score, scale)]
    if word := multiplied(row):
        notes = [exponential_text(base), *map(factor_text, steps), exponential_text(score)]
        label_exponentials(ax.xaxis, as_factors=False)
    for line, (x, note) in enumerate(zip([base, *np.maximum(levels[:-1], levels[1:]), score], notes, strict=True)):
        weight = "normal" if line in lines else "bold"
        ax.annotate(note, (x, line), (6, 0), textcoords="offset points", va="center", fontsize=9, weight=weight)
    span = np.ptp(levels) or max(abs(base), 1.0)
    ax.set_xlim(levels.min() - 0.04 * span, levels.max() + 0.2 * span)
    name_rows(ax, [f"base: {row.base_name}", *names, word or "score"])
    for end in ax.get_yticklabels()[:: len(levels)]:
        end.set_fontweight("bold")

    label, probability = shorten(repr(chosen.labels[0]), 30), row_probability(row, chosen)
    outcome = (
        f"{label} is predicted at {notes[-1]}" if probability is None else f"{label} has probability {probability:.3f}"
    )
    quantity = shorten(chosen.quantity, 60)
    if word:
        outcome, quantity = f"the {word} of {label} is {notes[-1]}", f"{word} of {label}, on a log scale"
    write_title(ax, f"Row {shorten(row.index.tolist()[0], 24)}: {outcome}", quantity)
    return ax


def _steps(row: Attributions, values: np.ndarray, top: int) -> tuple[list[str], np.ndarray]:
    order = np.argsort(-np.abs(values), kind="stable")
    shown, rest = (order, order[:0]) if len(order) <= top + 1 else (order[:top], order[top:])
    names = []
    for position in shown:
        cell = shorten(cell_text(row.data[0, position]), 24)
        names.append(f"{shorten(row.feature_names[position], _LINE_WIDTH - 3 - len(cell))} = {cell}")
    if len(rest):
        return [*names, count_text(len(rest), "other feature")], np.append(values[shown], values[rest].sum())
    return names, values[shown]
