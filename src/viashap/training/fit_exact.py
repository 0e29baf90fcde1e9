"""The fit of the exact backbone: an ensemble of several kinds of member, weighted by their held-out scores."""

import math
from dataclasses import replace

import numpy as np
import torch
from sklearn.ensemble import ExtraTreesRegressor
from torch import Tensor

from viashap.networks.backbones import Exact
from viashap.networks.base import seeded
from viashap.networks.exact import ExactNetwork
from viashap.networks.grid import Grid
from viashap.networks.members import Columns, Kind, Members, merge
from viashap.training.ensemble import VALIDATION_BATCH, MembersObjective, stack
from viashap.training.loop import History, TensorRows, train
from viashap.training.optimisers import Schedule
from viashap.training.problem import Problem
from viashap.training.sampling import ALWAYS_HELD, NEVER_HELD, assign_folds, fold_count, oversampled

# No one kind suits every table. These were chosen together, by validation loss over the benchmark suite.
KINDS = {
    "smooth": Kind(blocks=3, scale=0.35, ramps=0.7, spread=2.0, by_rank=0.25, shape_rate=4.0, narrowing=0.6),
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


def fit_exact(problem: Problem, backbone: Exact, directions: np.ndarray) -> tuple[ExactNetwork, History]:
    layout, x, target = problem.layout, torch.from_numpy(problem.sample.x), problem.numeric_target()
    generator = np.random.default_rng(problem.run.seed)
    grid = Grid.fit(x, layout.level_counts, _bins(backbone, x.shape[1]), target)
    columns = Columns(grid, grid.frequency(x), torch.tensor(layout.level_counts) > 0, torch.from_numpy(directions))
    odds = _column_odds(x, target, np.array(layout.varies) & (directions == 0))
    rows, validation = _split(problem, backbone.members)

    objectives, history = [], []
    for name, kind in KINDS.items():
        schedule, seed = _schedule(problem, kind, problem.run.ranks.total(len(rows))), int(generator.integers(2**31))
        block_columns = [_draw_blocks(kind, odds, generator) for _ in range(backbone.members)]
        with seeded(seed):
            members = Members(kind, columns, block_columns, layout.outputs)
        objectives.append(
            MembersObjective(members, problem.constant_score(), problem.task, fold_count(problem.held_out_share))
        )
        epochs = train(objectives[-1], rows, validation, schedule, replace(problem.run, seed=seed, stage=name))
        history += [{"kind": name} | epoch for epoch in epochs]

    weights = stack(objectives, validation, problem.run.ranks)
    ensemble = [(float(weight), each.members) for weight, each in zip(weights, objectives, strict=True) if weight]
    return merge(ensemble, problem.constant_score(), layout.is_centred), history


def _bins(backbone: Exact, columns: int) -> int:
    return backbone.bins if columns <= 64 else max(min(backbone.bins, 16), backbone.bins * 64 // columns)


def _column_odds(x: Tensor, target: Tensor, is_allowed: np.ndarray) -> np.ndarray:
    """How likely a block is to see each column: more so if a few random trees find it useful."""
    sample = slice(None, None, max(1, len(x) // 5000))
    trees = ExtraTreesRegressor(10, max_features=0.5, min_samples_leaf=10, random_state=0, n_jobs=1)
    trees.fit(x[sample].nan_to_num(-1e3).numpy(), target[sample].squeeze(1).numpy())
    with np.errstate(invalid="ignore"):  # 0 / 0 where no split gains anything
        importances = np.nan_to_num(trees.feature_importances_).clip(min=0)
    return (importances + 1e-3 / len(is_allowed)) ** 0.4 * is_allowed


def _draw_blocks(kind: Kind, odds: np.ndarray, generator: np.random.Generator) -> list[list[int]]:
    width = min(kind.width, int(np.count_nonzero(odds)))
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
    return sample.rows(positions, folds), problem.weighed_as_trained(validation)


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
        validation_batch_size=VALIDATION_BATCH,
    )
    return problem.schedule(default)
