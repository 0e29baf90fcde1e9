"""How a second table differs from the first: in its columns, and in what they did to the mean score."""

from dataclasses import dataclass

import numpy as np

from viashap.evaluation.stability import stability_index
from viashap.explanation.columns import ShownColumn, read_column
from viashap.explanation.explanation import Explanation
from viashap.explanation.outputs import Output
from viashap.report.bins import stability_bins


@dataclass(frozen=True)
class ScoreShift:
    """The base is the same for both tables, so `moves` add up to `after − before`."""

    quantity: str
    before: float
    after: float
    stability: float
    moves: np.ndarray  # each column's change of mean contribution


def shift_index(expected: ShownColumn, actual: ShownColumn, weight: np.ndarray | None = None) -> float:
    """The population stability index of a column. `weight` is that of the expected rows."""
    before, after = stability_bins(expected, actual)
    count = 1 + max(before.max(), after.max())
    return float(stability_index(np.bincount(before, weight, count), np.bincount(after, None, count)))


def column_stability(first: Explanation, second: Explanation, weight: np.ndarray) -> np.ndarray:
    positions = range(len(first.feature_names))
    return np.array([shift_index(_watched(first, i), _watched(second, i), weight) for i in positions])


def _watched(explanation: Explanation, position: int) -> ShownColumn:
    """New free text is no drift in itself, so such a column is watched through its contributions."""
    if explanation.feature_kinds and explanation.feature_kinds[position] == "text":
        return ShownColumn.of("", explanation.values[:, position].reshape(len(explanation), -1)[:, 0], "number")
    return read_column(explanation, position)


def score_shift(first: Output, second: Output, weight: np.ndarray) -> ScoreShift:
    before, after = (ShownColumn.of("score", each.scores, "number") for each in (first, second))
    return ScoreShift(
        quantity=first.quantity,
        before=float(np.average(before.numbers, weights=weight)),
        after=float(after.numbers.mean()),
        stability=shift_index(before, after, weight),
        moves=second.values.mean(0) - np.average(first.values, axis=0, weights=weight),
    )
