"""The fit of the paper's backbones."""

import math
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import torch

from viashap.fitting.model_fields import model_fields
from viashap.fitting.problem import Fit, Problem
from viashap.fitting.ranks import Ranks
from viashap.fitting.splits.by_row import FEWEST_VALIDATION_ROWS, NEVER_HELD
from viashap.fitting.splits.split import Rows, Split
from viashap.losses.squared_error import SquaredError
from viashap.model.fidelity import Fidelity
from viashap.neural.embeddings import RAMP_BINS, RampEmbedding
from viashap.neural.grid import Grid
from viashap.neural.loop import TensorRows, train
from viashap.neural.model import LearnedModel, build_worth
from viashap.neural.network import Layout, LearnedNetwork
from viashap.neural.objectives import ConditionalObjective, ViaShapObjective
from viashap.neural.optimisers import Schedule
from viashap.neural.own_audit import MOST_ROWS, own_audit, spread_over
from viashap.neural.published import published_schedule, published_validation_weights, published_weights
from viashap.neural.runtime import seeded
from viashap.neural.value_functions import MarginalValue
from viashap.settings.shapley_loss import ShapleyLoss
from viashap.settings.value_functions import Baseline


def fit_learned(problem: Problem, settings: ShapleyLoss, optimizer: str) -> Fit:
    fields, encoder, loss = model_fields(problem), problem.encoder, problem.loss
    is_baseline = isinstance(problem.value_function, Baseline)
    layout, encoded = Layout.of(encoder, loss), problem.sample.encoded(encoder, encoder.scale)
    x = torch.from_numpy(encoded)
    background = encoder.absent if fields["background"] is None else fields["background"]
    grid = Grid.fit(x, layout.level_counts, RAMP_BINS, problem.numeric_target())
    with seeded(problem.run.seed):
        network = LearnedNetwork(problem.backbone, layout, grid.sizes, may_gate=is_baseline)
        worth = build_worth(problem.value_function, layout, grid.sizes, encoder.scale(background))
    for module in [*network.modules(), *worth.modules()]:
        if isinstance(module, RampEmbedding):
            module.adapt(grid, x)

    split = Split.of(problem, 1, FEWEST_VALIDATION_ROWS)
    rows, held = split.encoded(problem, encoder.scale)
    rows = rows.take(rows.fold == NEVER_HELD)
    if optimizer == "adam":
        held = held._replace(weight=published_validation_weights(problem))
    if settings.link == "none" and loss.classes is not None:
        loss = SquaredError([""] * loss.outputs, *loss.units[::-1])
        rows, held = _flagged(rows, layout), _flagged(held, layout)
        # The network fits probabilities. The link's tangent at even odds turns them into raw scores.
        scale, shift = (float(layout.outputs), 0.0) if layout.is_centred else (4.0, -2.0)
        fields |= {"scale": np.full(layout.outputs, scale), "shift": np.full(layout.outputs, shift)}
    elif problem.backbone.bias:
        network.bias.data.copy_(torch.from_numpy(problem.constant))

    objective = (
        ViaShapObjective(network, worth, x.shape[1], loss, settings)
        if isinstance(worth, MarginalValue)
        else ConditionalObjective(network, worth, x.shape[1], loss, settings)
    )
    schedule = _schedule(problem, problem.run.ranks.total(len(rows.y)), settings, optimizer)
    with published_weights(network, problem.run.seed) if optimizer == "adam" else nullcontext():
        history = train(objective, _tensors(rows), _tensors(held), schedule, problem.run)
    if not is_baseline:
        with torch.no_grad():
            network.move_base_to(worth(network, x[:1], torch.zeros(1, 1, x.shape[1], dtype=torch.bool))[0, 0].float())
    model = LearnedModel(**fields, network=network, worth=worth)
    model = replace(model, fidelity=_fidelity(model, rows, held, problem.run.ranks))
    unscaled = replace(model, scale=np.ones(loss.outputs), shift=np.zeros(loss.outputs))
    scores = unscaled.raw_scores(held.x) if len(held.x) else np.zeros((0, loss.outputs))
    return Fit(model, history, split.scored(problem, scores))


def _fidelity(model: LearnedModel, rows: Rows, held: Rows, ranks: Ranks) -> Fidelity:
    """The same on every rank."""
    is_held_out = ranks.total(len(held.x)) > 0
    own = held.x if is_held_out else rows.x
    (x,) = ranks.concatenate(own[spread_over(len(own), MOST_ROWS)])
    return own_audit(model, x, is_held_out)


def _tensors(rows: Rows) -> TensorRows:
    return TensorRows(*map(torch.from_numpy, (rows.x, rows.y, rows.weight, rows.fold)))


def _flagged(rows: Rows, layout: Layout) -> Rows:
    """Labels as the 0-or-1 targets of a squared error. Centred outputs need centred flags."""
    flags = np.eye(layout.outputs)[rows.y] - 1 / layout.outputs if layout.is_centred else rows.y[:, None]
    return rows._replace(y=flags.astype(np.float32))


def _schedule(problem: Problem, rows: int, loss: ShapleyLoss, optimizer: str) -> Schedule:
    validation_batch_size = max(64, 4096 // (loss.coalitions + 1))
    if optimizer == "adam":
        return published_schedule(problem, validation_batch_size)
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
    schedule = replace(default, **problem.schedule_choices)
    steps = math.ceil(rows / (schedule.batch_size * problem.run.ranks.count)) * schedule.max_epochs
    return replace(schedule, warm_up_steps=min(100, steps // 10))
