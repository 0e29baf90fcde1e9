"""What an update does for a scorecard: its bins and its columns stay, and only their points move."""

from dataclasses import dataclass, replace

import numpy as np

from viashap.fitting.learner import Candidate, Task
from viashap.fitting.linear.features import NO_FLAG, Features
from viashap.fitting.linear.learner import glm_candidate
from viashap.fitting.problem import Problem
from viashap.fitting.scorecard.counts import bin_counts
from viashap.fitting.update.regrid import Regrid
from viashap.model.exact import ScorecardModel
from viashap.model.scorecard import BinCounts
from viashap.review.card_tables import Tables
from viashap.tables.expansions.special_codes import SpecialCodes


@dataclass(frozen=True)
class BinsLearner:
    """A GLM with a flag for each bin of the card, and for each new level. Monotone columns keep their points."""

    model: ScorecardModel  # on the new grid
    regrid: Regrid

    name = "bins"
    title = "the points of the bins"

    def fit(self, task: Task) -> Candidate | None:
        columns = task.columns
        may_move = columns.is_usable & (columns.directions == 0) & ~columns.has_role(SpecialCodes.kind)
        flag_of_row = np.full(len(columns.grid.knots), NO_FLAG)
        for position, table in enumerate(Tables.of(self.model).columns):
            _, bins = np.unique(table, axis=0, return_inverse=True)
            if may_move[position] and bins.any():
                bins = _with_new_levels_apart(bins.ravel(), self.regrid.old.sizes[position])
                flag_of_row[columns.grid.row_columns == position] = flag_of_row.max() + 1 + bins
        return glm_candidate(task, Features(columns.grid, [], flag_of_row))


def with_counts_of(problem: Problem, model: ScorecardModel, regrid: Regrid, x: np.ndarray) -> ScorecardModel:
    """The model on the new grid, with the new rows `x` added to the evidence for its bins."""
    old = model.counts
    if old is None:
        return model
    grid = regrid.new
    old_rows = regrid.source + regrid.old.start[grid.row_columns]
    is_old = grid.row_numbers < regrid.old.sizes[grid.row_columns]
    by_column = np.split(old.bins[old_rows], grid.start[1:-1])
    bins = [_with_new_levels_apart(own, size) for own, size in zip(by_column, regrid.old.sizes, strict=True)]
    new = bin_counts(problem, grid, x, bins, old.is_given, are_counts=False)
    counts = BinCounts(
        rows=new.rows + old.rows[old_rows] * is_old,
        exposure=new.exposure + old.exposure[old_rows] * is_old,
        outcomes=new.outcomes + old.outcomes[old_rows] * is_old[:, None],
        totals=new.totals + old.totals,
        bins=new.bins,
        is_given=old.is_given,
    )
    return replace(model, counts=counts)


def _with_new_levels_apart(bins: np.ndarray, old_size: int) -> np.ndarray:
    """The bin of each of a column's rows of the grid. The rows past `old_size` each get a new one."""
    return np.append(bins[:old_size], bins.max() + 1 + np.arange(len(bins) - old_size))
