"""The fit of the paper's backbones."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from viashap.games.value_functions import (
    Baseline,
    Conditional,
    ConditionalValue,
    Marginal,
    MarginalValue,
    ValueFunction,
)
from viashap.networks.backbones import LearnedBackbone
from viashap.networks.base import seeded
from viashap.networks.embeddings import RAMP_BINS, RampEmbedding
from viashap.networks.grid import Grid
from viashap.networks.layers import Surrogate
from viashap.networks.learned import Layout, LearnedNetwork
from viashap.training.loop import History, TensorRows, train
from viashap.training.losses import ShapleyLoss
from viashap.training.objectives import ConditionalObjective, ViaShapObjective
from viashap.training.optimisers import Schedule
from viashap.training.problem import Problem
from viashap.training.sampling import FEWEST_VALIDATION_ROWS, assign_folds, oversampled


def fit_learned(
    problem: Problem,
    backbone: LearnedBackbone,
    value_function: Baseline | Marginal | Conditional,
    loss: ShapleyLoss,
    background: Tensor,
    optimizer: str,
) -> tuple[LearnedNetwork, ValueFunction, History]:
    layout, x = problem.layout, torch.from_numpy(problem.sample.x)
    grid = Grid.fit(x, layout.level_counts, RAMP_BINS, problem.numeric_target())
    with seeded(problem.run.seed):
        network = LearnedNetwork(backbone, layout, grid.sizes, may_gate=isinstance(value_function, Baseline))
        game = build_game(value_function, layout, grid.sizes, background)
    for module in [*network.modules(), *game.modules()]:
        if isinstance(module, RampEmbedding):
            module.adapt(grid, x)

    rows, validation = _split(problem)
    task = problem.task
    if loss.link == "none" and task != "regression":
        task = "regression"
        rows, validation = _with_flags(rows, layout), validation and _with_flags(validation, layout)
    elif backbone.bias:
        network.bias.data.copy_(problem.constant_score())

    objective = (
        ViaShapObjective(network, game, x.shape[1], task, loss)
        if isinstance(game, MarginalValue)
        else ConditionalObjective(network, game, x.shape[1], task, loss)
    )
    history = train(
        objective,
        rows,
        validation,
        _schedule(problem, problem.run.ranks.total(len(rows)), loss, optimizer),
        problem.run,
    )
    if not isinstance(value_function, Baseline):
        with torch.no_grad():
            network.move_base_to(game(network, x[:1], torch.zeros(1, 1, x.shape[1], dtype=torch.bool))[0, 0].float())
    return network, game, history


def build_game(
    value_function: Baseline | Marginal | Conditional, layout: Layout, grid_sizes: list[int], background: Tensor
) -> ValueFunction:
    if not isinstance(value_function, Conditional):
        return MarginalValue(background)
    embedding = RampEmbedding(grid_sizes, layout.level_counts)
    inputs = embedding.outputs + len(grid_sizes)
    return ConditionalValue(Surrogate(embedding, inputs, tuple(value_function.hidden), layout.outputs))


def _split(problem: Problem) -> tuple[TensorRows, TensorRows | None]:
    sample, generator = problem.own_rows, problem.split_generator()
    held = assign_folds(sample.y, problem.held_out_share, generator) == 0
    held &= problem.validation is None and held.sum() >= FEWEST_VALIDATION_ROWS
    positions = np.flatnonzero(~held)
    if problem.oversample:
        positions = oversampled(positions, sample.y, generator)
    validation = problem.validation.rows() if problem.validation else sample.rows(held) if held.any() else None
    return sample.rows(positions), validation and problem.weighed_as_trained(validation)


def _with_flags(rows: TensorRows, layout: Layout) -> TensorRows:
    """Labels as the 0-or-1 targets of a squared error. Centred outputs need centred flags."""
    x, y, weight = rows.tensors
    flags = y[:, None].float() if layout.outputs == 1 else torch.eye(layout.outputs)[y] - 1 / layout.outputs
    return TensorRows(x, flags, weight)


def _schedule(problem: Problem, rows: int, loss: ShapleyLoss, optimizer: str) -> Schedule:
    validation_batch_size = max(64, 4096 // (loss.coalitions + 1))
    if optimizer == "adam":
        return problem.schedule(Schedule(1e-3, 64, 200, 10, validation_batch_size=validation_batch_size))
    # Past 256 rows, a batch grows only on tables that still give it many steps.
    batch_size = int(np.clip(min(rows // 16, max(256, rows // 160)), 32, 1024))
    # Small tables need more passes for the same number of steps; a million rows need only a few.
    epochs = int(np.clip(2_000_000 // rows, 10, 80))
    default = Schedule(
        4e-3,
        batch_size,
        epochs,
        patience=20,
        cosine_decay=True,
        weight_decay=0.1,
        max_gradient_norm=1.0,
        average_epochs=1.0,
        muon=True,
        validation_batch_size=validation_batch_size,
    )
    schedule = problem.schedule(default)
    steps = math.ceil(rows / (schedule.batch_size * problem.run.ranks.count)) * schedule.max_epochs
    return replace(schedule, warm_up_steps=min(100, steps // 10))
