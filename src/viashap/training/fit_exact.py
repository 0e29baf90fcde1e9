"""The fit of the exact backbone: an ensemble of several kinds of member, weighted by their held-out scores."""

import math
from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import minimize
from sklearn.ensemble import ExtraTreesRegressor
from torch import Tensor, nn

from viashap.networks.backbones import Exact
from viashap.networks.base import seeded
from viashap.networks.exact import ExactNetwork
from viashap.networks.grid import Grid
from viashap.networks.members import Columns, Kind, Members, merge
from viashap.training.loop import History, TensorRows, train
from viashap.training.losses import Task, prediction_loss
from viashap.training.optimisers import Schedule
from viashap.training.problem import Problem
from viashap.training.ranks import Ranks
from viashap.training.sampling import ALWAYS_HELD, NEVER_HELD, assign_folds, fold_count, oversampled

# No one kind suits every table. These were chosen together, by validation loss over the benchmark suite.
KINDS = {
    "smooth": Kind(blocks=4, width=128, scale=0.25, ramps=2.0, spread=2.0),
    "noisy": Kind(blocks=4, width=128, scale=0.5, ramps=2.0, spread=2.0, swaps=0.05, weight_decay=0.4),
    "sparse": Kind(blocks=8, width=6, scale=0.5, ramps=3.0, spread=1.0),
}

_VALIDATION_BATCH = 2048
_STACKED_CELLS = 1_000_000
_PULL_TO_EQUAL = 5.0  # in held-out rows: with few, the kinds keep about equal weights
_LEAST_WEIGHT = 0.08  # a lighter kind would cost `explain` more than it adds


class MembersObjective(nn.Module):
    """The prediction loss alone. A batch is `(x, y, weight, fold)`; a member learns from all folds but its own."""

    member_folds: Tensor

    def __init__(self, members: Members, task: Task, folds: int) -> None:
        super().__init__()
        self.members, self.task = members, task
        self.register_buffer("member_folds", torch.arange(len(members.bias))[:, None] % folds, persistent=False)

    def forward(self, batch: tuple[Tensor, ...], generator: torch.Generator) -> dict[str, Tensor]:
        x, y, weight, fold = batch
        used = self._holds_out(fold) != self.training
        losses = prediction_loss(self.task, self.members(x, used, generator), y)
        loss = (losses * (used * weight)).sum() / used.sum().clamp(min=1)
        return {"loss": loss, "prediction_loss": loss}

    @torch.no_grad()
    def held_out_scores(self, x: Tensor, fold: Tensor) -> Tensor:
        """Each row's mean score among the members that did not learn from it."""
        used = self._holds_out(fold)
        return (self.members(x, used) * used[..., None]).sum(0) / used.sum(0)[:, None]

    def _holds_out(self, fold: Tensor) -> Tensor:
        return (fold == self.member_folds) | (fold == ALWAYS_HELD)


def fit_exact(problem: Problem, backbone: Exact, directions: np.ndarray) -> tuple[ExactNetwork, History]:
    layout, x, target = problem.layout, torch.from_numpy(problem.sample.x), problem.numeric_target()
    generator = np.random.default_rng(problem.run.seed)
    grid = Grid.fit(x, layout.level_counts, _bins(backbone, *x.shape), target)
    columns = Columns(grid, grid.frequency(x), torch.tensor(layout.level_counts) > 0, torch.from_numpy(directions))
    odds = _column_odds(x, target, np.array(layout.varies) & (directions == 0))
    rows, validation = _split(problem, backbone.members)

    objectives, history = [], []
    for name, kind in KINDS.items():
        schedule, seed = _schedule(problem, kind, problem.run.ranks.total(len(rows))), int(generator.integers(2**31))
        block_columns = [_draw_blocks(kind, odds, generator) for _ in range(backbone.members)]
        with seeded(seed):
            members = Members(kind, columns, block_columns, problem.constant_score())
        objectives.append(MembersObjective(members, problem.task, fold_count(problem.held_out_share)))
        epochs = train(objectives[-1], rows, validation, schedule, replace(problem.run, seed=seed, stage=name))
        history += [{"kind": name} | epoch for epoch in epochs]

    weights = _stack(objectives, validation, problem.run.ranks)
    ensemble = [(float(weight), each.members) for weight, each in zip(weights, objectives, strict=True) if weight]
    return merge(ensemble, layout.is_centred), history


def _bins(backbone: Exact, rows: int, columns: int) -> int:
    return backbone.bins if columns <= 64 else max(min(backbone.bins, 16), backbone.bins * 64 // columns)


def _column_odds(x: Tensor, target: Tensor, is_allowed: np.ndarray) -> np.ndarray:
    """How likely a block is to see each column: more so if a few random trees find it useful."""
    sample = slice(None, None, max(1, len(x) // 5000))
    trees = ExtraTreesRegressor(10, max_features=0.5, min_samples_leaf=10, random_state=0, n_jobs=1)
    trees.fit(x[sample].nan_to_num(-1e3).numpy(), target[sample].squeeze(1).numpy())
    return (trees.feature_importances_ + 1e-3 / len(is_allowed)) ** 0.4 * is_allowed


def _draw_blocks(kind: Kind, odds: np.ndarray, generator: np.random.Generator) -> list[list[int]]:
    width = min(kind.width, np.count_nonzero(odds))
    draws = range(kind.blocks if width else 0)
    return [sorted(generator.choice(len(odds), width, replace=False, p=odds / odds.sum()).tolist()) for _ in draws]


def _split(problem: Problem, members: int) -> tuple[TensorRows, TensorRows]:
    sample, generator = problem.own_rows, problem.split_generator()
    folds = assign_folds(sample.y, 0 if problem.validation else problem.held_out_share, generator)
    folds[folds >= members] = NEVER_HELD
    positions = oversampled(np.arange(len(sample)), sample.y, generator) if problem.oversample else slice(None)
    if problem.validation:
        validation = problem.validation.rows(slice(None), np.full(len(problem.validation), ALWAYS_HELD))
    else:
        held = np.flatnonzero(folds != NEVER_HELD)
        validation = sample.rows(held[:: 1 + len(held) // 200_000], folds)
    return sample.rows(positions, folds), validation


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


def _stack(objectives: list[MembersObjective], validation: TensorRows, ranks: Ranks) -> np.ndarray:
    """Weights of the kinds, none negative, that minimise the held-out loss."""
    if not (rows := ranks.total(len(validation))):
        return np.full(len(objectives), 1 / len(objectives))
    every = 1 + rows * objectives[0].members.bias.shape[-1] // _STACKED_CELLS
    x, y, weight, fold = (tensor[::every] for tensor in validation.tensors)
    batches = list(zip(x.split(_VALIDATION_BATCH), fold.split(_VALIDATION_BATCH), strict=True))
    scores = torch.stack([torch.cat([each.held_out_scores(*batch) for batch in batches]) for each in objectives], -1)
    scores, y, weight = map(torch.cat, zip(*ranks.gather((scores.double(), y, weight)), strict=True))

    @torch.enable_grad()
    def cost(point: np.ndarray, equal: Tensor) -> tuple[float, np.ndarray]:
        weights = torch.tensor(point, requires_grad=True)
        loss = (prediction_loss(objectives[0].task, (scores * weights).sum(-1), y) * weight).mean()
        total = (loss + 1e-6).log() + _PULL_TO_EQUAL / len(y) * (weights - equal).square().sum()
        return total.item(), torch.autograd.grad(total, weights)[0].numpy()

    def solve(kept: np.ndarray) -> np.ndarray:
        equal, bounds = kept / kept.sum(), [(1e-3, 2.0) if each else (0, 0) for each in kept]
        return minimize(cost, equal, (torch.from_numpy(equal),), jac=True, bounds=bounds).x

    weights = solve(np.ones(len(objectives), dtype=bool))
    kept = weights >= _LEAST_WEIGHT * weights.sum()
    return weights if kept.all() else solve(kept)
