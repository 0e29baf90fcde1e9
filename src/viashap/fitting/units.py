"""The fit of one kind of cosine units."""

import math
from dataclasses import replace

import numpy as np
import torch
from sklearn.ensemble import ExtraTreesRegressor
from torch import Tensor, nn

from viashap.fitting.loop import History, train
from viashap.fitting.members import Columns, Kind, Members
from viashap.fitting.optimisers import Schedule
from viashap.fitting.problem import Batch, Problem
from viashap.fitting.runtime import seeded
from viashap.fitting.sampling import ALWAYS_HELD, fold_count
from viashap.losses.base import Loss

_VALIDATION_BATCH = 2048

# Members grow overconfident while they still rank rows better. The stack will shrink them, so that must not stop them.
_SHRINKS = (0.85, 0.7, 0.55)

# No one kind suits every table. These were chosen together, by validation loss over the benchmark suite.
KINDS = {
    "smooth": Kind(blocks=3, scale=0.35, ramps=0.7, spread=2.0, by_order=0.25, shape_rate=4.0, narrowing=0.6),
    "wavy": Kind(
        blocks=4,
        scale=0.8,
        ramps=0.6,
        shape_rate=5.0,
        column_rate=5.0,
        narrowing=0.3,
        readout=0.5,
        swaps=0.01,
        weight_decay=0.5,
    ),
    "sparse": Kind(
        blocks=10, width=4, scale=0.4, ramps=2.5, jagged_blocks=2, shape_rate=2.0, dropout=0.3, weight_decay=0.07
    ),
    "local": Kind(blocks=12, width=4, scale=1.5, ramps=2.0, spread=4.5, column_rate=1.0, dropout=0.3),
}


def fit_units(
    problem: Problem, name: str, columns: Columns, odds: np.ndarray, rows: Batch, held: Batch
) -> tuple[Members, np.ndarray, History]:
    """The members of a kind, what they add to the start on the `held` rows, and the epochs."""
    kind, generator = KINDS[name], np.random.default_rng([problem.run.seed, *name.encode()])
    run = replace(problem.run, seed=int(generator.integers(2**31)), stage=name)
    block_columns = [_draw_blocks(kind, odds, generator) for _ in range(problem.backbone.members)]
    with seeded(run.seed):
        members = Members(kind, columns, block_columns, problem.loss.outputs)
    objective = _Objective(members, torch.from_numpy(problem.start()), problem.loss, fold_count(problem.held_out_share))
    history = train(
        objective, rows.tensors(), held.tensors(), _schedule(problem, kind, run.ranks.total(len(rows.y))), run
    )
    parts = zip(*(torch.from_numpy(each).split(_VALIDATION_BATCH) for each in (held.x, held.fold)), strict=True)
    scores = torch.cat([objective.held_out_scores(*part) for part in parts])
    return members, scores.numpy(), [{"kind": name} | epoch for epoch in history]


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
        patience=6,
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
        self.register_buffer("member_folds", torch.arange(len(members.bias))[:, None] % folds, persistent=False)

    def forward(self, batch: tuple[Tensor, ...], generator: torch.Generator) -> dict[str, Tensor]:
        x, y, weight, fold = batch
        used = self._holds_out(fold) != self.training
        scores, shares = self.members(x, used, generator), used * weight / used.sum().clamp(min=1)
        loss = (self.loss.value(self.constant + scores, y, torch) * shares).sum()
        best = loss
        for shrink in () if self.training else _SHRINKS:
            best = best.minimum((self.loss.value(self.constant + shrink * scores, y, torch) * shares).sum())
        return {"loss": best, "prediction_loss": loss}

    @torch.no_grad()
    def held_out_scores(self, x: Tensor, fold: Tensor) -> Tensor:
        """Each row's mean score among the members that did not learn from it."""
        used = self._holds_out(fold)
        return (self.members(x, used) * used[..., None]).sum(0) / used.sum(0)[:, None]

    def _holds_out(self, fold: Tensor) -> Tensor:
        return (fold == self.member_folds) | (fold == ALWAYS_HELD)
