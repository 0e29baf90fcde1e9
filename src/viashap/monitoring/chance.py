"""Whether two samples' shares differ by more than chance explains."""

import numpy as np
from scipy.special import ndtr, xlogy


def share_p_values(expected: np.ndarray, training_rows: float, actual: np.ndarray, rows: int) -> np.ndarray:
    """For each pair of shares, the chance of so wide a gap if the training rows and the period's have one source.

    It is the likelihood ratio test of a two-by-two table, with Yates's correction. That holds far into the tail, and
    for a share of 0, where Pearson's test raises false alarms.
    """
    total = training_rows + rows
    pooled = np.clip((expected * training_rows + actual * rows) / total, 0, 1)
    excess = (actual - pooled) * rows
    excess = np.sign(excess) * np.maximum(np.abs(excess) - 0.5, 0)
    fitted = np.array([pooled * rows, (1 - pooled) * rows, pooled * training_rows, (1 - pooled) * training_rows])
    counted = np.maximum(fitted + np.multiply.outer([1, -1, -1, 1], excess), 0)
    ratios = np.divide(counted, fitted, out=np.ones_like(fitted), where=fitted > 0)
    statistic = np.maximum(2 * xlogy(counted, ratios).sum(0), 0)
    return 2 * ndtr(-np.sqrt(statistic))


def shift_p_value(expected: np.ndarray, training_rows: float, actual: np.ndarray, rows: int, is_ordered: bool) -> float:
    """The chance of so clear a shift in any of the bins' shares, by Bonferroni's bound.

    Ordered bins are also tested below each edge, which finds a small shift of them all in one direction.
    """
    if is_ordered:
        expected = np.concatenate([expected, expected.cumsum()[1:-2]])
        actual = np.concatenate([actual, actual.cumsum()[1:-2]])
    return float(share_p_values(expected, training_rows, actual, rows).min() * len(expected))


def index_by_chance(expected: np.ndarray, training_rows: float, rows: int) -> float:
    """The mean stability index of two samples from one source."""
    return (np.count_nonzero(expected) - 1) * (1 / rows + 1 / training_rows)
