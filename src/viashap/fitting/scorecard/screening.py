"""A first look at the columns, one at a time: which to fit if they are too many, and which merely repeat another."""

import numpy as np
from scipy.stats import rankdata

from viashap.fitting.problem import Problem
from viashap.fitting.scorecard.choices import Choices
from viashap.fitting.scorecard.columns import BinnedColumn, budget
from viashap.fitting.scorecard.rows import BinnedRows
from viashap.notices import warn_user
from viashap.tables.columns import Quantity
from viashap.tables.selection import some

_MOST_COLUMNS = 250  # a step takes time in proportion to their square
_SMOOTH_PATTERNS = 3  # that a column has, besides about one for each bin
_SCREENED_OUTPUTS = 8  # those with the most at stake, which bounds the time for very many classes
_TWIN_CORRELATION = 0.995  # between ranks. One number in two units has more, even if one of them is rounded.
_TWIN_ROWS = 5000  # are enough to tell such a correlation


def affordable(problem: Problem, choices: Choices, rows: BinnedRows, varying: list[int]) -> list[int]:
    """Of a table that is too wide, only the owner's columns and those that say most on their own."""
    sizes = np.array([np.count_nonzero(rows.masses[position]) + _SMOOTH_PATTERNS for position in varying])
    most = budget(problem.loss.outputs)
    if sizes.sum() <= most and len(varying) <= _MOST_COLUMNS:
        return varying
    owners = problem.encoder.owners[varying]
    is_named = np.isin(owners, list(choices.cut_columns | choices.paired_columns))
    order = np.lexsort([-_strengths(problem, rows, varying), ~is_named])
    count = min(_MOST_COLUMNS, int(sizes[order].cumsum().searchsorted(most, "right")))
    kept = np.sort(order[: max(1, count, np.count_nonzero(is_named))])

    left_out = [problem.encoder.names[owner] for owner in np.setdiff1d(owners, owners[kept])]
    if left_out and choices.settings.columns is None:
        warn_user(
            f"The scorecard chooses among the {len(np.unique(owners[kept])):,} columns that say most on their own, and "
            f"gives no points to the other {len(left_out):,}: {some(left_out)}. Choose the columns yourself, or use "
            "backbone='exact'.",
            parameter="backbone",
        )
    return [varying[number] for number in kept]


def twins(problem: Problem, columns: list[BinnedColumn], positions: list[int]) -> dict[int, set[int]]:
    """For each inner column, the others that are missing in the same rows and put the rest in the same order."""
    found: dict[int, set[int]] = {position: set() for position in positions}
    of_numbers = [position for position in positions if isinstance(columns[position].part.column, Quantity)]
    cells = problem.encoder.expand(problem.sample.numbers(problem.encoder, slice(_TWIN_ROWS)))[:, of_numbers]
    is_missing = np.isnan(cells)
    ranks = np.nan_to_num(rankdata(cells, axis=0, nan_policy="omit") - ((~is_missing).sum(0) + 1) / 2)
    ranks /= np.linalg.norm(ranks, axis=0).clip(min=1)
    for first, second in np.argwhere(np.abs(ranks.T @ ranks) >= _TWIN_CORRELATION):
        if first != second and (is_missing[:, first] == is_missing[:, second]).all():
            found[of_numbers[first]].add(of_numbers[second])
    return found


def _strengths(problem: Problem, rows: BinnedRows, positions: list[int]) -> np.ndarray:
    """By how many deviations each column's χ² exceeds what chance would give."""
    add_up = problem.run.ranks.add_up
    training = rows.training
    gradient = problem.loss.derivatives(np.array(training.start), training.y)[0] * training.weight[:, None]
    squares = add_up((gradient**2).sum(0, dtype=float))
    outputs = np.argsort(-squares, kind="stable")[:_SCREENED_OUTPUTS]
    strengths = []
    for position in positions:
        counts = rows.counts[position]
        variances = squares[outputs, None] / counts.sum() * counts
        sums = np.stack([np.bincount(rows.fine[position], gradient[:, output], len(counts)) for output in outputs])
        chi_square = (add_up(sums) ** 2 / variances.clip(min=1e-30)).sum(1).mean()
        freedom = np.count_nonzero(counts) - 1
        strengths.append((chi_square - freedom) / freedom**0.5)
    return np.array(strengths)
