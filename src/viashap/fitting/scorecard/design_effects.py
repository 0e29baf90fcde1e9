"""How many rows of one subject count as a single row, for each column."""

import numpy as np

from viashap.fitting.ranks import Ranks

_TINY = 1e-30  # keeps a ratio of two zeros at 1


def design_effects(gradient: np.ndarray, fine: np.ndarray, subject: np.ndarray, ranks: Ranks) -> np.ndarray:
    """(inner columns,), by Moulton's factor: 1 + (the design effect of the mean − 1) × the column's steadiness.

    The first grows with how alike the errors of one subject are. The steadiness is Cohen's κ between the `fine` bins
    of two rows of one subject: 1 for a column that never changes within a subject, and 0 for one that is drawn anew.
    """
    order = np.argsort(subject, kind="stable")
    is_same_subject = subject[order[1:]] == subject[order[:-1]]
    totals = np.add.reduceat(gradient[order], np.flatnonzero(np.append(True, ~is_same_subject)))
    by_subject, by_row = ranks.add_up(np.array([(totals**2).sum(), (gradient**2).sum()])) + _TINY

    neighbours = np.count_nonzero(is_same_subject)
    agreements = np.zeros((len(fine), 2))
    for column, bins in enumerate(fine[:, order]):
        agreements[column, 0] = np.count_nonzero((bins[1:] == bins[:-1]) & is_same_subject)
        agreements[column, 1] = neighbours * ((np.bincount(bins) / len(bins)) ** 2).sum()
    seen, by_chance = ranks.add_up(agreements).T
    steadiness = (seen - by_chance) / np.maximum(ranks.total(neighbours) - by_chance, _TINY)
    return 1 + max(by_subject / by_row - 1, 0) * steadiness.clip(0, 1)
