"""A table of held-out errors, from which prediction intervals are read.

Each row of the table is a score, and then the quantiles of the errors that were made near that score.
"""

import numpy as np
from scipy.special import ndtr, ndtri

_PROBITS = np.linspace(-3.6, 3.6, 49)  # the quantiles' levels, which lie closer together in the tails
_ROWS_A_WINDOW, _MOST_WINDOWS = 150, 20
_FEWEST_ROWS = 8


def error_table(scores: np.ndarray, errors: np.ndarray, weight: np.ndarray) -> np.ndarray | None:
    """From rows that the scores did not learn from, all (B,). None if they are too few."""
    if len(scores) < _FEWEST_ROWS:
        return None
    windows = int(np.clip(len(scores) // _ROWS_A_WINDOW, 1, _MOST_WINDOWS))
    table = []
    for rows in np.array_split(np.argsort(scores, kind="stable"), windows):
        middle = weighted_quantiles(scores[rows], weight[rows], np.array([0.5]))
        table.append(np.append(middle, weighted_quantiles(errors[rows], weight[rows], ndtr(_PROBITS))))
    return np.array(table)


def error_bounds(table: np.ndarray, scores: np.ndarray, coverage: float) -> np.ndarray:
    """(B, 2): the errors that are passed, on each side, by half of the rows that are not covered."""
    reach = ndtri((1 + coverage) / 2)
    bounds = np.array([np.interp([-reach, reach], _PROBITS, quantiles) for quantiles in table[:, 1:]])
    return np.stack([np.interp(scores, table[:, 0], side) for side in bounds.T], 1)


def check_table(table: np.ndarray | None) -> None:
    if table is not None and not (len(table) and table.shape[1:] == (1 + len(_PROBITS),) and np.isfinite(table).all()):
        raise ValueError("its table of errors is impossible")


def weighted_quantiles(values: np.ndarray, weight: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Of n equal weights, the k-th least value has the level k / (n + 1): the chance that a new one is below it."""
    order = np.argsort(values, kind="stable")
    weight = weight[order] / weight.mean(dtype=float)
    return np.interp(levels, (weight.cumsum(dtype=float) + (1 - weight) / 2) / (len(values) + 1), values[order])
