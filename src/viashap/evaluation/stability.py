"""The population stability index: how far the rows' shares of some bins have shifted."""

import numpy as np

SOME_SHIFT = 0.1  # These two are the customary thresholds in credit risk.
LARGE_SHIFT = 0.25

_LEAST_SHARE = 1e-4  # An empty bin would make the index infinite.


def stability_index(expected: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """Σ (a − e) ln(a / e) over the bins, which lie along the last axis. Both are counts, or shares."""
    before = np.maximum(expected / expected.sum(-1, keepdims=True), _LEAST_SHARE)
    after = np.maximum(actual / actual.sum(-1, keepdims=True), _LEAST_SHARE)
    return ((after - before) * np.log(after / before)).sum(-1)


def verdict(index: float) -> str:
    """The customary reading of an index."""
    if index < SOME_SHIFT:
        return "stable"
    return "some shift" if index < LARGE_SHIFT else "large shift"
