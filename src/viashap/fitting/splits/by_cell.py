"""Tables whose rows are cells of a cross-table, such as counts of good and bad loans by grade and channel."""

import math

import numpy as np

from viashap.fitting.problem import Problem

_FEW_CELLS = 50  # with more, held-out cells can tell how much to learn
_LEAST_FILL = 0.25  # of all the combinations of the columns' values. Rows of individuals fill far fewer.
_MOST_ROWS = 5_000


def holds_classes_apart(problem: Problem) -> bool:
    """Whether the table has a weighted row for each class of a cell. Held out alone, each would be guessed wrongly."""
    sample = problem.sample
    if problem.loss.classes is None or not _has_unequal_weights(problem):
        return False
    return len(np.unique(sample.cells_key)) < len(np.unique(sample.key)) == len(sample)


def is_small_cross_table(problem: Problem) -> bool:
    """Whether each row sums up many cases, and the cells are so few that the fit cannot do without any of them."""
    sample = problem.sample
    if problem.rank_share is not None or len(sample) > _MOST_ROWS:
        return False
    if not (_has_unequal_weights(problem) or problem.loss.exposure_name is not None):
        return False
    cells = len(np.unique(sample.cells_key))
    has_row_for_each_outcome = sample.y.ndim == 1 or problem.loss.is_survival
    different_rows = len(np.unique(sample.key)) if has_row_for_each_outcome else cells
    if different_rows < len(sample):
        return False
    values = [len(np.unique(sample.column(position))) for position in range(len(problem.encoder.columns))]
    is_filled = cells >= _LEAST_FILL * math.prod(values)
    # A cell is missed too if the columns have about as many values as there are cells.
    is_nearly_saturated = cells < 2 * sum(np.minimum(values, problem.encoder.level_counts))
    return is_filled and (cells <= _FEW_CELLS or is_nearly_saturated)


def _has_unequal_weights(problem: Problem) -> bool:
    """Weights that only tell the classes apart do not count."""
    sample = problem.sample
    classes = sample.y if sample.y.ndim == 1 else np.zeros(len(sample))
    return len(np.unique(np.stack([classes, sample.weight], 1), axis=0)) > len(np.unique(classes))
