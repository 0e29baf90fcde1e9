"""The training of one kind of units.

Each member minimises the mean loss of the rows outside its fold, by AdamW on shuffled batches, with dropout. After each
epoch, a moving average of the parameters is scored on the held-out rows. The members stop together when that score no
longer improves, and the best average is kept.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from viashap.fitting.learner import Task
from viashap.fitting.splits.split import Rows
from viashap.fitting.units.members import Members
from viashap.kernels.adamw import Moments, adamw_step
from viashap.kernels.lane_math import scratch
from viashap.kernels.lanes import LANES
from viashap.kernels.members import Batch
from viashap.kernels.runtime import in_parallel
from viashap.notices import warn_user

_MOST_EPOCHS = 100
_PATIENCE = 3  # epochs
_LEAST_PROGRESS = 3e-4  # of the held-out loss, for an epoch to count against the patience
_STEPS_WITH_FULL_DECAY = 24  # in an epoch. Decay acts at every step, and should not grow with the table.
_AVERAGED_EPOCHS = 2.0  # the memory of the moving average
_AVERAGE_EVERY = 4  # steps; a pass over the average at every step would cost a tenth of the fit
_DROPOUT_MASKS = 8192  # drawn once; each step and block reads a run of them from a random start
_HELD_OUT_BATCH = 2048  # rows whose angles fit in the processor's cache
_WORK_A_PARAMETER = 10  # multiply-adds, in a step of the optimiser
# Members grow overconfident while they still rank rows better. The stack will shrink them, so that must not stop them.
_SHRINKS = (1.0, 0.85, 0.7, 0.55)


@dataclass(frozen=True)
class Schedule:
    learning_rate: float
    batch_size: int
    max_epochs: int = _MOST_EPOCHS
    patience: int = _PATIENCE


def batch_size_for(rows: int) -> int:
    """At least 16 steps an epoch. Past 256 rows a batch grows only where there would be more than 96."""
    return max(32, min(rows // 16, max(256, rows // 96), 2048))


class UnitsTrainer:
    """`columns` gives the position in the task's rows of each column that the members see.

    `is_hopeless` gets the history and the best held-out scores after each epoch, and may end the training.
    """

    def __init__(
        self,
        members: Members,
        columns: np.ndarray,
        task: Task,
        generator: np.random.Generator,
        is_hopeless: Callable[[list[dict[str, float]], np.ndarray], bool],
    ) -> None:
        self.history: list[dict[str, float]] = []
        self.is_given_up = False
        self._members = members
        self._columns = columns
        self._task = task
        self._is_hopeless = is_hopeless

        ranks = task.run.ranks
        rows = ranks.total(len(task.training.y))
        default = Schedule(members.kind.learning_rate, batch_size_for(rows))
        self._schedule = replace(default, **task.schedule_choices)
        self.max_epochs = self._schedule.max_epochs
        # All ranks take as many steps, so that uneven shares cannot leave one waiting.
        self._steps_an_epoch = math.ceil(rows / ranks.count / self._schedule.batch_size)
        self._decay = members.kind.weight_decay * min(1, _STEPS_WITH_FULL_DECAY / math.ceil(rows / default.batch_size))
        learned = ranks.total(np.count_nonzero(~task.is_held_out(task.training)))
        self._learned_a_step = max(1, learned) / self._steps_an_epoch

        self._parameters = members.first_parameters(generator)
        self._gradient = scratch(members.size)
        self._parameter_views = members.split(self._parameters)
        self._gradient_views = members.split(self._gradient)
        self._moments = Moments(scratch(members.size), scratch(members.size), self._parameters.copy())
        is_kept = generator.random((_DROPOUT_MASKS, LANES)) >= members.kind.dropout
        self._keep = (is_kept / (1 - members.kind.dropout)).astype(np.float32)

        self.best_parameters = self._parameters.copy()
        self.held_out_scores = np.zeros(task.held_out.start.shape, np.float32)  # of the best parameters
        self._best_loss = math.inf
        self._stalled_epochs = 0

    @property
    def is_finished(self) -> bool:
        is_stalled = self._stalled_epochs >= self._schedule.patience
        return is_stalled or self.is_given_up or len(self.history) >= self.max_epochs

    @np.errstate(all="ignore")  # a loss that is not finite gets a message of its own
    def run_epoch(self) -> dict[str, float]:
        epoch = len(self.history) + 1
        loss = self._train(epoch)
        held_out_scores, held_out_loss = self._judge()
        self.history.append({"epoch": epoch, "loss": loss, "val_loss": held_out_loss})
        # With no held-out rows, the training loss picks the epoch.
        deciding = held_out_loss if self._has_held_out_rows() else loss
        if not math.isfinite(deciding + loss):
            self._end_at_overflow(epoch)
            return self.history[-1]
        is_progress = deciding < self._best_loss - _LEAST_PROGRESS * abs(deciding)
        self._stalled_epochs = 0 if is_progress else self._stalled_epochs + 1
        if deciding < self._best_loss:
            self._best_loss = deciding
            self.best_parameters = self._moments.average.copy()
            self.held_out_scores = held_out_scores
        self.is_given_up = not self.is_finished and self._is_hopeless(self.history, self.held_out_scores)
        return self.history[-1]

    def state(self) -> dict[str, Any]:
        state = {
            "history": list(self.history),
            "is_given_up": self.is_given_up,
            "best_loss": self._best_loss,
            "stalled_epochs": self._stalled_epochs,
            "best_parameters": self.best_parameters,
            "held_out_scores": self.held_out_scores,
        }
        if not self.is_finished:
            state["moving"] = np.stack([self._parameters, *self._moments])
        return state

    def restore(self, state: dict[str, Any]) -> None:
        self.history = list(state["history"])
        self.is_given_up = state["is_given_up"]
        self._best_loss = state["best_loss"]
        self._stalled_epochs = state["stalled_epochs"]
        self.best_parameters = state["best_parameters"]
        self.held_out_scores = state["held_out_scores"]
        if "moving" in state:
            for array, saved in zip([self._parameters, *self._moments], state["moving"], strict=True):
                array[:] = saved

    def _train(self, epoch: int) -> float:
        """One pass over the training rows. It gives their mean loss."""
        task = self._task
        ranks = task.run.ranks
        # Each epoch has its own seed, so that a resumed fit draws what an unbroken one would.
        generator = np.random.default_rng([task.run.seed, epoch, ranks.own])
        order = generator.permutation(len(task.training.y))
        total = 0.0
        # Batches differ by at most one row: none is dropped, and the last is not a noisy remainder.
        for number, positions in enumerate(np.array_split(order, self._steps_an_epoch), 1):
            total += self._find_gradient(task.training.take(positions), generator)
            self._move((epoch - 1) * self._steps_an_epoch + number, ranks.add_up(self._gradient))
        return float(ranks.add_up(np.array([total]))[0]) / self._steps_an_epoch

    def _find_gradient(self, rows: Rows, generator: np.random.Generator) -> float:
        """Write the gradient of this rank's part of a batch's loss, and give that part."""
        members = self._members
        loss = self._task.loss
        x = rows.x[:, self._columns]
        if members.kind.swaps:
            x = np.where(generator.random(x.shape, np.float32) < members.kind.swaps, np.roll(x, 1, 0), x)
        keep = self._keep
        if 2 * len(x) > _DROPOUT_MASKS:
            keep = np.tile(keep, (2 + len(x) // _DROPOUT_MASKS, 1))
        keep_start = generator.integers(_DROPOUT_MASKS // 2, size=len(members.blocks))
        is_learned = ~self._task.is_held_out(rows)
        done = members.forward(self._parameter_views, self._batch(x, is_learned, keep, keep_start))

        scores = (rows.start + done.scores).reshape(-1, members.outputs)
        y = np.concatenate([rows.y] * members.count)
        shares = (is_learned * rows.weight).ravel() / np.float32(self._learned_a_step)
        to_scores = (loss.derivatives(scores, y)[0] * shares[:, None]).reshape(done.scores.shape)
        members.backward(done, to_scores, self._gradient_views)
        return float(loss.value(scores, y) @ shares)

    def _move(self, step: int, gradient: np.ndarray) -> None:
        every = min(_AVERAGE_EVERY, self._steps_an_epoch)
        # The memory starts short, so that the average soon forgets the random start.
        memory = min(_AVERAGED_EPOCHS * self._steps_an_epoch, step / 4)
        averaging = min(1.0, every / memory) if step % every == 0 else 0.0
        rate = float(self._schedule.learning_rate)
        arguments = (self._parameters, gradient, self._moments, step, rate, self._decay, averaging)
        in_parallel(adamw_step, len(gradient), *arguments, work=_WORK_A_PARAMETER * len(gradient))

    def _judge(self) -> tuple[np.ndarray, float]:
        """Each held-out row's mean score among the members that it judges, and the loss of those members."""
        task = self._task
        members = self._members
        parameters = members.split(self._moments.average)
        mean_scores = np.zeros_like(self.held_out_scores)
        totals = np.zeros(len(_SHRINKS) + 1)  # the loss at each shrink, and then the count
        no_dropout = np.ones((_HELD_OUT_BATCH, LANES), np.float32), np.zeros(len(members.blocks), np.int64)
        for first in range(0, len(mean_scores), _HELD_OUT_BATCH):
            part = slice(first, first + _HELD_OUT_BATCH)
            rows = task.held_out.take(part)
            is_judged = task.is_held_out(rows)
            scores = members.forward(parameters, self._batch(rows.x[:, self._columns], is_judged, *no_dropout)).scores
            mean_scores[part] = (scores * is_judged[..., None]).sum(0) / is_judged.sum(0)[:, None]
            member, row = np.nonzero(is_judged)
            for number, shrink in enumerate(_SHRINKS):
                losses = task.loss.value(rows.start[row] + np.float32(shrink) * scores[member, row], rows.y[row])
                totals[number] += (losses * rows.weight[row]).sum(dtype=float)
            totals[-1] += len(row)
        totals = task.run.ranks.add_up(totals)
        return mean_scores, float(totals[:-1].min() / totals[-1])

    def _batch(self, x: np.ndarray, used: np.ndarray, keep: np.ndarray, keep_start: np.ndarray) -> Batch:
        place = np.ascontiguousarray(x.T)
        row = np.minimum(place.astype(np.int64), self._members.grid.sizes[:, None] - 2)
        return Batch(row, np.subtract(place, row, dtype=np.float32), used, keep, keep_start)

    def _has_held_out_rows(self) -> bool:
        return self._task.run.ranks.total(len(self._task.held_out.y)) > 0

    def _end_at_overflow(self, epoch: int) -> None:
        advice = f"The loss was not finite in epoch {epoch}: lower learning_rate from {self._schedule.learning_rate}."
        if math.isinf(self._best_loss):
            raise FloatingPointError(advice)
        warn_user(f"{advice} The best weights before it are kept.", parameter="learning_rate")
        self._stalled_epochs = self._schedule.patience
