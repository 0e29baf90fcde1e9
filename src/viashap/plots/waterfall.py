"""One row's way from the base to its score, or to its prediction."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from viashap.explanation.attributions import Attributions
from viashap.explanation.columns import feature_cell_text
from viashap.explanation.outputs import Output, multiplied, one_output
from viashap.explanation.predictions import (
    PROBABILITY,
    as_prediction,
    asks_for_prediction,
    prediction_text,
    prediction_unit,
)
from viashap.explanation.printing import row_probability
from viashap.explanation.wording import count_text, exponential_text, factor_text, number_text, shorten
from viashap.plots.canvas import GREY, INK, LOWERS, RAISES, name_rows, new_axes, write_title
from viashap.plots.factors import label_exponentials
from viashap.settings import check_whole

_LINE_WIDTH = 46  # letters, of a feature's name with its cell


class _Words(NamedTuple):
    notes: list[str]  # beside the base, each step and the end
    end: str  # the name of the last line
    outcome: str
    quantity: str


def plot_waterfall(explanation: Attributions, ax: Axes | None, output: Any, top: int, unit: str) -> Axes:
    row = explanation.with_row_axis()
    if len(row) != 1:
        raise ValueError(
            f"A waterfall shows one row, and this explanation has {len(row):,}. Use e[0].plot.waterfall()."
        )
    in_prediction = asks_for_prediction(unit)
    chosen = one_output(row, output)
    if in_prediction:
        chosen = as_prediction(row, chosen)
    names, steps = _steps(row, chosen.values[0], check_whole(top, "top"))

    ax = new_axes(ax, 1.7 + 0.3 * len(steps))
    if in_prediction:
        words = _of_prediction(ax, row, chosen, steps)
    elif multiplied(row):
        words = _of_factors(ax, row, chosen, steps)
    else:
        words = _of_score(row, chosen, steps)
    _draw(ax, chosen.base_values[0], steps, words.notes)
    name_rows(ax, [f"base: {row.base_name}", *names, words.end])
    labels = ax.get_yticklabels()
    for end in labels[0], labels[-1]:
        end.set_fontweight("bold")
    write_title(ax, f"Row {shorten(row.index.tolist()[0], 24)}: {words.outcome}", words.quantity)
    return ax


def _draw(ax: Axes, base: float, steps: np.ndarray, notes: list[str]) -> None:
    """The base is on line 0, each step on a line of its own, and the end on the last."""
    levels = base + np.append(0, steps.cumsum())
    lines = np.arange(len(levels))
    ax.barh(lines[1:], steps, 0.64, left=levels[:-1], color=np.where(steps > 0, RAISES, LOWERS).tolist())
    ax.vlines(levels, lines, lines + 1, GREY, linewidth=0.7, zorder=0)
    ax.plot([base, levels[-1]], [0, len(levels)], "o", color=INK, markersize=6)
    right_ends = [base, *np.maximum(levels[:-1], levels[1:]), levels[-1]]
    for line, (x, note) in enumerate(zip(right_ends, notes, strict=True)):
        weight = "bold" if line in (0, len(levels)) else "normal"
        ax.annotate(note, (x, line), (6, 0), textcoords="offset points", va="center", fontsize=9, weight=weight)
    span = np.ptp(levels) or max(abs(base), 1.0)
    ax.set_xlim(levels.min() - 0.04 * span, levels.max() + 0.2 * span)  # the notes need room on the right


def _of_score(row: Attributions, chosen: Output, steps: np.ndarray) -> _Words:
    scale = np.abs(steps).max()
    score = number_text(chosen.scores[0], scale)
    notes = [number_text(chosen.base_values[0], scale), *(number_text(s, scale, signed=True) for s in steps), score]
    if row.is_change:
        outcome = f"the score changes by {number_text(chosen.scores[0], scale, signed=True)}"
        return _Words(notes, "change", outcome, shorten(chosen.quantity, 60))
    probability = row_probability(row, chosen)
    ending = f"is predicted at {score}" if probability is None else f"has probability {probability:.3f}"
    return _Words(notes, "score", f"{_label(chosen)} {ending}", shorten(chosen.quantity, 60))


def _of_factors(ax: Axes, row: Attributions, chosen: Output, steps: np.ndarray) -> _Words:
    label_exponentials(ax.xaxis, as_factors=False)
    word = str(multiplied(row))
    notes = [exponential_text(chosen.base_values[0]), *map(factor_text, steps), exponential_text(chosen.scores[0])]
    quantity = f"{word} of {_label(chosen)}"
    return _Words(notes, word, f"the {quantity} is {notes[-1]}", f"{quantity}, on a log scale")


def _of_prediction(ax: Axes, row: Attributions, chosen: Output, steps: np.ndarray) -> _Words:
    unit = prediction_unit(row)
    scale = np.abs(steps).max()
    start = prediction_text(chosen.base_values[0], unit, scale)
    end = prediction_text(chosen.scores[0], unit, scale)
    notes = [start, *(prediction_text(step, unit, scale, signed=True) for step in steps), end]
    if unit == PROBABILITY:
        # Opposite steps can carry the way past 0% or 100%, where there is no probability to name.
        ax.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{100 * x:zg}%" if -1e-9 < x < 1 + 1e-9 else ""))
    noun = "prediction" if unit.startswith("target") else unit
    verb = "rises" if steps.sum() > 0 else "falls"
    move = f"stays at {end}" if start == end else f"{verb} from {start} to {end}"
    return _Words(notes, noun, f"the {noun} of {_label(chosen)} {move}", shorten(chosen.quantity, 60))


def _label(chosen: Output) -> str:
    return shorten(repr(chosen.labels[0]), 30)


def _steps(row: Attributions, values: np.ndarray, top: int) -> tuple[list[str], np.ndarray]:
    """The largest values with their names, and the sum of the others. A single other one is shown as it is."""
    order = np.argsort(-np.abs(values), kind="stable")
    count = len(order) if len(order) <= top + 1 else top
    shown = order[:count]
    rest = order[count:]
    names = []
    for position in shown:
        cell = shorten(feature_cell_text(row, row.feature_names[position], row.data[0, position]), 24)
        names.append(f"{shorten(row.feature_names[position], _LINE_WIDTH - 3 - len(cell))} = {cell}")
    if len(rest):
        return [*names, count_text(len(rest), "other feature")], np.append(values[shown], values[rest].sum())
    return names, values[shown]
