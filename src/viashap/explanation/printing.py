"""How an explanation shows itself in a terminal and a notebook."""

from html import escape

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from viashap.explanation.attributions import Attributions
from viashap.explanation.columns import feature_cell_text
from viashap.explanation.outputs import Output, multiplied, one_output, quantity_of_all, raw_scores
from viashap.explanation.wording import count_text, exponential_text, factor_text, number_text, shorten

_SHOWN = 12  # features, which fit on a screen with the lines above them
_WIDTH = 36  # letters of a name or a cell, so that a line with both fits in 100


class Printable(Attributions):
    def __repr__(self) -> str:
        lines, table = _with_fidelity(self)
        return "\n".join(lines if table is None else [*lines, table.to_string()])

    def _repr_html_(self) -> str:
        lines, table = _with_fidelity(self)
        return f"<p>{'<br>'.join(map(escape, lines))}</p>{'' if table is None else table.to_html(border=0)}"


def row_probability(row: Attributions, output: Output) -> float | None:
    """The probability of the class explained, in an explanation of one row. None for a regression."""
    if not row.classes or row.is_change:
        return None
    if len(row.classes) == 2:
        return float(expit(output.scores[0]))
    return float(softmax(raw_scores(row.with_row_axis())[0])[output.numbers[0]])


def _with_fidelity(attributions: Attributions) -> tuple[list[str], pd.DataFrame | None]:
    lines, table = _summary(attributions)
    if attributions.fidelity is not None:
        lines.append(str(attributions.fidelity))
    return lines, table


def _summary(attributions: Attributions) -> tuple[list[str], pd.DataFrame | None]:
    batch = attributions.with_row_axis()
    kind = type(attributions).__name__
    if len(batch) == 0:
        return [f"{kind} of 0 rows"], None
    has_one_value_a_feature = batch.values.ndim == batch.base_values.ndim + 1
    if len(batch) == 1 and has_one_value_a_feature:
        return _one_row(batch, kind)
    lines = [
        f"{kind} of {count_text(len(batch), 'row')}, in {quantity_of_all(batch)}; "
        f"values have shape {attributions.shape}",
        f"The base is the score of {batch.base_name}",
    ]
    if not has_one_value_a_feature:
        return lines, None
    sizes = np.atleast_3d(np.abs(batch.values)).mean((0, 2))
    order = np.argsort(-sizes, kind="stable")[:_SHOWN]
    shown = {"mean |contribution|": [number_text(size, sizes.max()) for size in sizes[order]]}
    table = pd.DataFrame(shown, [shorten(batch.feature_names[i], _WIDTH) for i in order])
    if len(sizes) > _SHOWN:
        table.loc[count_text(len(sizes) - _SHOWN, "other feature")] = "…"
    return lines, table


def _one_row(batch: Attributions, kind: str) -> tuple[list[str], pd.DataFrame]:
    output = one_output(batch)
    values = output.values[0]
    scale = np.abs(values).max()
    order = np.argsort(-np.abs(values), kind="stable")
    names = [batch.feature_names[position] for position in order[:_SHOWN]]
    cells = [feature_cell_text(batch, batch.feature_names[i], batch.data[0, i]) for i in order[:_SHOWN]]
    shown = values[order[:_SHOWN]]
    if len(rest := order[_SHOWN:]):
        names.append(count_text(len(rest), "other feature"))
        cells.append("")
        shown = np.append(shown, values[rest].sum())

    table = pd.DataFrame(index=[shorten(name, _WIDTH) for name in names])
    table["value"] = [shorten(cell, _WIDTH) for cell in cells]
    table["contribution"] = [number_text(value, scale, signed=True) for value in shown]
    probability = row_probability(batch, output)
    meaning = "" if probability is None else f" (probability {probability:.3f})"
    if word := multiplied(batch):
        table["multiplier"] = list(map(factor_text, shown))
        meaning = f" ({word} {exponential_text(output.scores[0])})"
    lines = [
        f"{kind} of row {batch.index.tolist()[0]!r}, in {output.quantity}",
        f"score {number_text(output.scores[0], scale)}{meaning}, "
        f"from a base of {number_text(output.base_values[0], scale)} ({batch.base_name})",
    ]
    return lines, table
