"""What every learner of the exact backbone is given, and what it gives back."""

from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np

from viashap.fitting.columns import Columns
from viashap.fitting.progress import History
from viashap.fitting.run import Run
from viashap.fitting.shared_rows import SharedRows
from viashap.fitting.splits.by_row import ALWAYS_HELD
from viashap.fitting.splits.split import Rows
from viashap.losses.base import Loss
from viashap.terms.base import Term

_SCORED_ROWS = 4096  # at a time, which stay in the processor's cache
_SCORED_CELLS = 2**20


@dataclass(frozen=True)
class Candidate:
    """What one learner adds to the start: its terms, and a constant. The stack gives it a weight."""

    terms: tuple[Term, ...]
    bias: np.ndarray  # (O,)
    held_out_scores: np.ndarray  # (held-out rows, O): each row's, from members that did not learn from it
    history: History = field(default_factory=list)
    # A held-out score is one member's, and the model is the mean of all. The more the members differ, the more that
    # mean gains, unseen by the stack. This factor on the candidate's share of the weights makes up for it.
    bagging_gain: float = 1.0

    @classmethod
    def of_nothing(cls, task: "Task", history: History | None = None) -> Self:
        """The candidate that leaves the start as it is."""
        return cls((), np.zeros(task.loss.outputs), np.zeros(task.held_out.start.shape), history or [])


@dataclass(frozen=True)
class Task:
    """Encoded rows with their split. `x` holds their places on `columns.grid`. A learner changes none of it."""

    training: Rows  # this rank's
    held_out: Rows
    shared: SharedRows
    columns: Columns
    loss: Loss
    members: int
    folds: int
    schedule_choices: dict[str, Any]
    run: Run
    # How far each held-out cell lies past its column's knots, as `Cells.beyond`. None unless they are the user's rows.
    held_out_beyond: np.ndarray | None = None
    rivals: tuple[Candidate, ...] = ()  # those that were learned before, from the same start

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
