"""How close each row's values are to the true ones.

Both arguments are (rows, players) or (rows, players, outputs), and the result has one number a row: with several
outputs, their mean. Where the truth is degenerate (all zero, or all equal), a match scores 1 and anything else 0.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata


def cosine(values: ArrayLike, truth: ArrayLike) -> np.ndarray:
    """The cosine of the angle between the two."""
    return _cosine(*_paired(values, truth)).mean(1)


def spearman(values: ArrayLike, truth: ArrayLike) -> np.ndarray:
    """The correlation of their ranks."""
    # Rounded, so that noise in the last bits does not order what are really ties.
    ranks = [rankdata(each.round(9), axis=1) for each in _paired(values, truth)]
    return _cosine(*(each - each.mean(1, keepdims=True) for each in ranks)).mean(1)


def r2(values: ArrayLike, truth: ArrayLike) -> np.ndarray:
    """1 less the squared error over the truth's variance across players."""
    values, truth = _paired(values, truth)
    error = ((values - truth) ** 2).mean(1)
    variance = truth.var(1)
    return np.where(variance > 1e-18, 1 - error / np.maximum(variance, 1e-18), error < 1e-8).mean(1)


def _cosine(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    norm_a = np.linalg.norm(a, axis=1)
    norm_b = np.linalg.norm(b, axis=1)
    both_zero = (norm_a == 0) & (norm_b == 0)
    return np.where(both_zero, 1, (a * b).sum(1) / np.maximum(norm_a * norm_b, 1e-300)).clip(-1, 1)


def _paired(values: ArrayLike, truth: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Both as (rows, players, outputs), in units of the largest value of that row and output."""
    values = np.asarray(values, dtype=float)
    truth = np.asarray(truth, dtype=float)
    if values.shape != truth.shape or values.ndim not in (2, 3):
        raise ValueError(
            f"values and truth must both be (rows, players) or (rows, players, outputs), not {values.shape} and "
            f"{truth.shape}."
        )
    values, truth = np.atleast_3d(values, truth)
    unit = np.maximum(np.abs(values), np.abs(truth)).max(1, keepdims=True).clip(min=1e-300)
    return values / unit, truth / unit
