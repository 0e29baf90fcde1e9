"""How a second table differs from the first: in its columns, and in what they did to the mean score."""

from dataclasses import dataclass

import numpy as np

from viashap.explanation.columns import ShownColumn, read_column
from viashap.explanation.explanation import Explanation
from viashap.explanation.outputs import Output
from viashap.report.bins import stability_bins

_LEAST_SHARE = 1e-4  # of a bin: an empty one would make the index infinite


@dataclass(frozen=True)
class ScoreShift:
    """The base is the same for both tables, so `moves` add up to `after − before`."""

    quantity: str
    before: float
    after: float
    stability: float
    moves: np.ndarray  # each column's change of mean contribution


def stability_index(expected: ShownColumn, actual: ShownColumn) -> float:
    """The population stability index, Σ (a − e) ln(a / e) over the bins' shares."""
    bins = stability_bins(expected, actual)
    count = 1 + max(each.max() for each in bins)
    before, after = (np.maximum(np.bincount(each, minlength=count) / len(each), _LEAST_SHARE) for each in bins)
    return float(((after - before) * np.log(after / before)).sum())


def column_stability(first: Explanation, second: Explanation) -> np.ndarray:
    positions = range(len(first.feature_names))
    return np.array([stability_index(_watched(first, i), _watched(second, i)) for i in positions])


def _watched(explanation: Explanation, position: int) -> ShownColumn:
    """New free text is no drift in itself, so such a column is watched through its contributions."""
    if explanation.feature_kinds and explanation.feature_kinds[position] == "text":
        return ShownColumn.of("", explanation.values[:, position].reshape(len(explanation), -1)[:, 0], "number")
    return read_column(explanation, position)


def score_shift(first: Output, second: Output) -> ScoreShift:
    before, after = (ShownColumn.of("score", each.scores, "number") for each in (first, second))
    return ScoreShift(
        first.quantity,
        float(before.numbers.mean()),
        float(after.numbers.mean()),
        stability_index(before, after),
        second.values.mean(0) - first.values.mean(0),
    )


def verdict(index: float) -> str:
    """The customary reading of a population stability index."""
    return "stable" if index < 0.1 else "some shift" if index < 0.25 else "large shift"
