"""The rows of a scorecard's fit, with each cell as the number of its fine bin."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from viashap.fitting.problem import Problem
from viashap.fitting.scorecard.columns import BinnedColumn
from viashap.fitting.splits.by_row import fold_count
from viashap.fitting.splits.split import Rows, Split

MEMBERS = 6  # as many as the default model has
_FOLD_SHARE = 0.15  # which leaves room for that many folds


@dataclass(frozen=True)
class BinnedRows:
    split: Split
    training: Rows  # this rank's
    validation: Rows | None  # the user's
    fine: np.ndarray  # (inner columns, B): the training rows' bins
    masses: list[np.ndarray]  # the weight in each of a column's bins, over all ranks
    counts: list[np.ndarray]  # and the number of rows

    @classmethod
    def of(cls, problem: Problem, columns: list[BinnedColumn]) -> Self:
        def to_bins(numbers: np.ndarray) -> np.ndarray:
            inner = problem.encoder.expand(numbers)
            return np.stack([column.bins.of(cells) for column, cells in zip(columns, inner.T, strict=True)], 1)

        # Members only show how sure the model is, so there are always some, and each leaves out a like share.
        share = problem.held_out_share if fold_count(problem.held_out_share) >= MEMBERS else _FOLD_SHARE
        plain = replace(problem, validation=None, held_out_share=share, oversample=False)
        split = Split.of(plain, MEMBERS)
        training, _ = split.encoded(plain, to_bins)
        training = _balanced(problem, training._replace(start=problem.start_of(problem.local_rows)))
        validation = None
        if problem.validation is not None:
            given = problem.validation
            x = given.encoded(problem.encoder, to_bins)
            rows = Rows(x, given.y, given.weight, np.zeros(len(given)), problem.start_of(given))
            validation = _balanced(problem, rows)

        fine = fine_bins_of(training)
        add_up = problem.run.ranks.add_up
        masses = []
        counts = []
        for cells, column in zip(fine, columns, strict=True):
            masses.append(add_up(np.bincount(cells, training.weight, len(column.bins))))
            counts.append(add_up(np.bincount(cells, minlength=len(column.bins))))
        return cls(split, training, validation, fine, masses, counts)


def fine_bins_of(rows: Rows) -> np.ndarray:
    return np.ascontiguousarray(rows.x.T, np.uint16)


def _balanced(problem: Problem, rows: Rows) -> Rows:
    """Oversampling is done by weights, since copies would count as more evidence."""
    if not problem.oversample:
        return rows
    return rows._replace(weight=rows.weight * problem.class_repeats[rows.y])
