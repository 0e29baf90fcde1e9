"""Whether a learner that is still training can earn a weight beside those that were learned before it."""

from functools import cached_property

import numpy as np

from viashap.fitting.learner import Task
from viashap.fitting.stack import Judged, best_weights, judged_by

_FIRST_EPOCH = 3  # earlier epochs tell too little
_EVERY = 2  # epochs; a check costs about a tenth of one
_LEAST_SHARE = 0.05  # half of what the stack asks for in the end
_JUDGED_CELLS = 20_000  # enough for a handful of weights


class Prospects:
    """A learner is hopeless if the stack would give it next to no weight now, and it is not catching up either.

    It is catching up if, at its latest pace, as many epochs again would bring it to the loss of its rivals' stack.
    """

    def __init__(self, task: Task) -> None:
        self._task = task

    def is_hopeless(self, history: list[dict[str, float]], held_out_scores: np.ndarray) -> bool:
        epochs = len(history)
        if not self._task.rivals or epochs < _FIRST_EPOCH or (epochs - _FIRST_EPOCH) % _EVERY:
            return False
        losses = [entry["val_loss"] for entry in history]
        if np.isnan(losses[-1]):
            return False
        pace = max(0, losses[-2] - losses[-1])
        if min(losses) - epochs * pace <= self._rivals_loss:
            return False
        weights = self._weights(judged_by(self._task, [*self._rivals_scores, held_out_scores], _JUDGED_CELLS))
        return bool(weights[-1] < _LEAST_SHARE * weights.sum())

    @property
    def _rivals_scores(self) -> list[np.ndarray]:
        return [each.held_out_scores for each in self._task.rivals]

    @cached_property
    def _rivals_loss(self) -> float:
        task = self._task
        weights = self._weights(judged_by(task, self._rivals_scores, _JUDGED_CELLS))
        rows = task.held_out
        scores = rows.start + np.stack(self._rivals_scores, -1) @ weights
        total, count = task.run.ranks.add_up(np.array([task.loss.value(scores, rows.y) @ rows.weight, len(rows.y)]))
        return float(total / count)

    def _weights(self, rows: Judged) -> np.ndarray:
        count = rows.scores.shape[-1]
        return best_weights(self._task.loss, rows, np.full(count, 1 / count))
