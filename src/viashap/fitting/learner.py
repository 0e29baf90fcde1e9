"""What every learner of the exact backbone is given, and what it gives back."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
from sklearn.tree import ExtraTreeRegressor

from viashap.fitting.columns import Columns
from viashap.fitting.progress import History
from viashap.fitting.run import Run
from viashap.fitting.splits.by_row import ALWAYS_HELD
from viashap.fitting.splits.split import Rows
from viashap.losses.base import Loss
from viashap.terms.base import Term

_SCORED_ROWS = 4096  # at a time, which stay in the processor's cache
_SCORED_CELLS = 2**20
# A first look at the columns needs only a few small trees.
_LOOK_TREES = 10
_LOOK_ROWS = 5000
_LOOK_LEAF_ROWS = 10
_ODDS_POWER = 0.4  # evens the odds, since a column that is weak alone may be strong with others
_LEAST_IMPORTANCE = 1e-3  # shared among the columns, so that each has some chance


@dataclass(frozen=True)
class Candidate:
    """What one learner adds to the start: its terms, and a constant. The stack gives it a weight."""

    terms: tuple[Term, ...]
    bias: np.ndarray  # (O,)
    held_out_scores: np.ndarray  # (held-out rows, O): each row's, from members that did not learn from it
    history: History = field(default_factory=list)

    @classmethod
    def of_nothing(cls, task: "Task", history: History | None = None) -> Self:
        """The candidate that leaves the start as it is."""
        return cls((), np.zeros(task.loss.outputs), np.zeros(task.held_out.start.shape), history or [])


@dataclass(frozen=True)
class Task:
    """Encoded rows with their split. `x` holds their places on `columns.grid`. A learner changes none of it."""

    training: Rows  # this rank's
    held_out: Rows
    shared_x: np.ndarray  # places that are the same on every rank, for choices that all ranks must make alike
    shared_target: np.ndarray  # what those rows' scores lack at the start, for a first look at the columns
    columns: Columns
    loss: Loss
    members: int
    folds: int
    schedule_choices: dict[str, Any]
    run: Run
    # How far each held-out cell lies past its column's knots, as `Cells.beyond`. None unless they are the user's rows.
    held_out_beyond: np.ndarray | None = None
    rivals: tuple[Candidate, ...] = ()  # those that were learned before, from the same start

    @cached_property
    def frequency(self) -> np.ndarray:
        """The share of the cells that falls on each row of the grid."""
        return self.columns.grid.frequency(self.shared_x)

    @cached_property
    def column_odds(self) -> np.ndarray:
        return column_odds(self.shared_x, self.shared_target, self.columns.is_usable)

    def is_held_out(self, rows: Rows) -> np.ndarray:
        """(members, rows): whether a member is judged by the row, and so must not learn from it."""
        own_folds = np.arange(self.members)[:, None] % self.folds
        return (rows.fold == own_folds) | (rows.fold == ALWAYS_HELD)

    def scores_of(self, terms: tuple[Term, ...], bias: np.ndarray, x: np.ndarray) -> np.ndarray:
        """(rows, O): what the terms and the bias add to the start of rows with the places `x`."""
        scores = np.tile(bias.astype(float), (len(x), 1))
        size = max(1, min(_SCORED_ROWS, _SCORED_CELLS // (x.shape[1] * len(bias))))
        for first in range(0, len(x), size):
            cells = self.columns.grid.cells(x[first : first + size])
            for term in terms:
                term.add_scores(cells, scores[first : first + size])
        return scores

    def after(self, candidate: Candidate) -> Self:
        """The task of learning what a candidate has left."""
        if not candidate.terms and not candidate.bias.any():
            return self
        training_start = self.training.start + self.scores_of(candidate.terms, candidate.bias, self.training.x)
        held_out_start = self.held_out.start + candidate.held_out_scores
        return replace(
            self,
            training=self.training._replace(start=training_start.astype(np.float32)),
            held_out=self.held_out._replace(start=held_out_start.astype(np.float32)),
            rivals=(),
        )


class Learner(Protocol):
    @property
    def name(self) -> str:
        """Its `kind` in a history, and its stage in a checkpoint."""

    @property
    def title(self) -> str:
        """What it learns, in a user's words."""

    def fit(self, task: Task) -> Candidate | None:
        """None if it has nothing to offer. Every rank must give the same terms."""


def column_odds(x: np.ndarray, target: np.ndarray, is_usable: np.ndarray) -> np.ndarray:
    """How likely a learner should be to pick each column: more so if a few random trees find it useful."""
    rows = slice(None, None, max(1, len(x) // _LOOK_ROWS))
    importances = np.zeros(len(is_usable))
    for seed in range(_LOOK_TREES):
        tree = ExtraTreeRegressor(max_features=0.5, min_samples_leaf=_LOOK_LEAF_ROWS, random_state=seed)
        importances += tree.fit(x[rows], target[rows]).feature_importances_ / _LOOK_TREES
    return (np.nan_to_num(importances).clip(min=0) + _LEAST_IMPORTANCE / len(is_usable)) ** _ODDS_POWER * is_usable
