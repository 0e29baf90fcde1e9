"""The fit of one kind of cosine units."""

import math
from functools import partial
from typing import Any

import numpy as np
import torch
from sklearn.ensemble import ExtraTreesRegressor
from torch import Tensor, nn

from viashap.fitting.loop import History, Run, train
from viashap.fitting.members import Columns, Kind, Members
from viashap.fitting.optimisers import Schedule
from viashap.fitting.problem import Batch, Problem
from viashap.fitting.runtime import array, seeded, use_kernel
from viashap.fitting.sampling import ALWAYS_HELD, fold_count
from viashap.losses.base import Loss

_VALIDATION_BATCH = 2048

# Members grow overconfident while they still rank rows better. The stack will shrink them, so that must not stop them.
_SHRINKS = (0.85, 0.7, 0.55)


def fit_units(
    problem: Problem, kind: Kind, count: int, columns: Columns, odds: np.ndarray, rows: Batch, held: Batch, run: Run
) -> tuple[Members, np.ndarray, History]:
    """`count` members of a kind, what they add to the start on the `held` rows, and the epochs."""
    generator = np.random.default_rng(run.seed)
    block_columns = [_draw_blocks(kind, odds, generator) for _ in range(count)]
    with seeded(run.seed):
        members = Members(kind, columns, block_columns, problem.loss.outputs)
    objective = _Objective(members, torch.from_numpy(problem.start()), problem.loss, fold_count(problem.held_out_share))
    history = train(
        objective, rows.tensors(), held.tensors(), _schedule(problem, kind, run.ranks.total(len(rows.y))), run
    )
    parts = zip(*(torch.from_numpy(each).split(_VALIDATION_BATCH) for each in (held.x, held.fold)), strict=True)
    return members, torch.cat([objective.held_out_scores(*part) for part in parts]).numpy(), history


def column_odds(x: np.ndarray, target: np.ndarray, is_allowed: np.ndarray) -> np.ndarray:
    """How likely a block is to see each column: more so if a few random trees find it useful."""
    sample = slice(None, None, max(1, len(x) // 5000))
    trees = ExtraTreesRegressor(10, max_features=0.5, min_samples_leaf=10, random_state=0, n_jobs=1)
    trees.fit(x[sample], target[sample, 0] if target.shape[1] == 1 else target[sample])
    with np.errstate(invalid="ignore"):  # 0 / 0 where no split gains anything
        importances = np.nan_to_num(trees.feature_importances_).clip(min=0)
    return (importances + 1e-3 / len(is_allowed)) ** 0.4 * is_allowed


def _draw_blocks(kind: Kind, odds: np.ndarray, generator: np.random.Generator) -> list[list[int]]:
    width = min(kind.width, int(np.count_nonzero(odds)))
    draws = range(kind.blocks if width else 0)
    return [sorted(generator.choice(len(odds), width, replace=False, p=odds / odds.sum()).tolist()) for _ in draws]


def _schedule(problem: Problem, kind: Kind, rows: int) -> Schedule:
    batch_size = int(max(32, min(rows // 16, max(256, rows // 96), 2048)))
    # Decay acts at every step, and should not grow with the table.
    decay = kind.weight_decay * min(1, 24 / math.ceil(rows / batch_size))
    default = Schedule(
        kind.learning_rate,
        batch_size,
        max_epochs=100,
        patience=4,
        tolerance=3e-4,
        weight_decay=decay,
        average_epochs=2.0,
        validation_batch_size=_VALIDATION_BATCH,
    )
    return problem.schedule(default)


class _Objective(nn.Module):
    """The prediction loss alone. A member learns from all folds but its own.

    Members learn what to add to `constant`, the best score that ignores the row, which weight decay then spares.
    """

    constant: Tensor
    member_folds: Tensor

    def __init__(self, members: Members, constant: Tensor, loss: Loss, folds: int) -> None:
        super().__init__()
        self.members, self.loss = members, loss
        self.register_buffer("constant", constant, persistent=False)
        self.register_buffer("member_folds", torch.arange(members.count)[:, None] % folds, persistent=False)

    def forward(self, batch: tuple[Tensor, ...], generator: torch.Generator) -> dict[str, Tensor]:
        x, y, weight, fold = batch
        used = self._holds_out(fold) != self.training
        scores = self.members(x, used, generator)
        if use_kernel(scores):
            shares = used.numpy() * weight.numpy() / max(1, int(np.count_nonzero(used.numpy())))
            total = partial(_TotalLoss.apply, self.loss, self.constant.numpy(), y.numpy(), shares)
        else:
            total = partial(_total_loss, self.loss, self.constant, y, used * weight / used.sum().clamp(min=1))
        best = loss = total(scores)
        for shrink in () if self.training else _SHRINKS:
            best = best.minimum(total(shrink * scores))
        return {"loss": best, "prediction_loss": loss}

    @torch.no_grad()
    def held_out_scores(self, x: Tensor, fold: Tensor) -> Tensor:
        """Each row's mean score among the members that did not learn from it."""
        used = self._holds_out(fold)
        return (self.members(x, used) * used[..., None]).sum(0) / used.sum(0)[:, None]

    def _holds_out(self, fold: Tensor) -> Tensor:
        return (fold == self.member_folds) | (fold == ALWAYS_HELD)


def _total_loss(loss: Loss, constant: Tensor, y: Tensor, shares: Tensor, scores: Tensor) -> Tensor:
    return (loss.value(constant + scores, y, torch) * shares).sum()


class _TotalLoss(torch.autograd.Function):
    """`_total_loss` in NumPy, which takes a fraction of torch's time on a batch this small."""

    @staticmethod
    def forward(
        context: Any, loss: Loss, constant: np.ndarray, y: np.ndarray, shares: np.ndarray, scores: Tensor
    ) -> Tensor:
        members, rows = np.nonzero(shares)
        context.inputs = loss, constant + array(scores)[members, rows], y[rows], shares[members, rows, None]
        context.places, context.shape = (members, rows), scores.shape
        with np.errstate(all="ignore"):  # the training loop reports a loss that is not finite
            return torch.tensor((loss.value(*context.inputs[1:3]) * shares[members, rows]).sum(), dtype=torch.float32)

    @staticmethod
    def backward(context: Any, incoming: Tensor) -> tuple[Tensor | None, ...]:
        (loss, scores, y, shares), gradient = context.inputs, np.zeros(context.shape, np.float32)
        with np.errstate(all="ignore"):
            gradient[context.places] = loss.derivatives(scores, y)[0] * shares * incoming.item()
        return None, None, None, None, torch.from_numpy(gradient)
