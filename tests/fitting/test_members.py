from types import SimpleNamespace

import numpy as np
import pytest
import torch

from tests.fitting.units_in_torch import scores_in_torch
from viashap.fitting.units.kinds import Kind
from viashap.fitting.units.learner import mean_of_members
from viashap.fitting.units.members import Members, SeenColumns
from viashap.kernels.adamw import Moments, adamw_step
from viashap.kernels.members import Batch
from viashap.terms.grid import Grid

GRID = Grid(np.concatenate([np.arange(size, dtype=float) for size in (7, 5, 7, 7)]), np.array([0, 7, 12, 19, 26]))


def build(outputs, directions=(0, 0, 0, 0)):
    rng = np.random.default_rng(outputs)
    x = rng.uniform(1, 6, (70, 4)).astype(np.float32)
    x[:, 1] = rng.integers(1, 5, 70)
    x[rng.random((70, 4)) < 0.1] = 0
    columns = SeenColumns(GRID, GRID.frequency(x), GRID.knots - 3, np.arange(4) == 1, np.array(directions))
    kind = Kind("test", "a test", blocks=2, width=3, scale=1.0, ramps=2.0, spread=2.0, jagged_blocks=1)
    members = Members(kind, columns, [[[0, 1, 2], [1, 3]], [[2], [0, 1, 3]]], outputs)
    flat = members.first_parameters(rng) + rng.normal(0, 0.1, members.size).astype(np.float32)
    cells = GRID.cells(x)
    keep = ((rng.random((80, 16)) < 0.8) / 0.8).astype(np.float32)
    return x, members, flat, Batch(cells.row, cells.fraction, rng.random((2, 70)) < 0.8, keep, np.array([0, 5, 9, 2]))


@pytest.mark.parametrize(("outputs", "directions"), [(1, (0, 0, 0, 0)), (3, (0, 0, 0, 0)), (2, (1, 0, 0, -1))])
def test_scores_and_gradients_match_torchs_autograd(outputs, directions):
    _, members, flat, batch = build(outputs, directions)
    done = members.forward(members.split(flat), batch)
    gradient = np.zeros_like(flat)
    members.backward(done, np.cos(done.scores) * batch.used[..., None], members.split(gradient))

    tensor = torch.tensor(flat, dtype=torch.float64, requires_grad=True)
    scores = scores_in_torch(members, tensor, batch)[torch.tensor(batch.used)]
    (expected,) = torch.autograd.grad(scores.sin().sum(), tensor)
    np.testing.assert_allclose(done.scores[batch.used], scores.detach(), atol=2e-5)
    for found, wanted in zip(members.split(gradient), members.split(expected.numpy()), strict=True):
        np.testing.assert_allclose(found, wanted, atol=3e-5 * np.abs(wanted).max(initial=0))


def test_the_optimiser_moves_as_torchs_adamw_does():
    rng = np.random.default_rng(0)
    parameters = rng.normal(size=37).astype(np.float32)
    tensor = torch.tensor(parameters, requires_grad=True)
    optimiser = torch.optim.AdamW([tensor], lr=0.05, weight_decay=0.3)
    moments = Moments(np.zeros_like(parameters), np.zeros_like(parameters), parameters.copy())
    average = parameters.copy()
    for step in range(1, 21):
        gradient = rng.normal(size=37).astype(np.float32)
        tensor.grad = torch.tensor(gradient)
        optimiser.step()
        average += 0.25 * (tensor.detach().numpy() - average)
        adamw_step(0, 37, parameters, gradient, moments, step, 0.05, 0.3, 0.25)
    np.testing.assert_allclose(parameters, tensor.detach(), atol=1e-5)
    np.testing.assert_allclose(moments.average, average, atol=1e-5)


def test_the_terms_score_as_the_mean_of_the_members_does():
    x, members, flat, batch = build(3, directions=(0, 0, 0, -1))
    everything = batch._replace(used=np.ones((2, 70), dtype=bool), keep=np.ones_like(batch.keep))
    expected = members.forward(members.split(flat), everything).scores.mean(0)
    task = SimpleNamespace(columns=SimpleNamespace(grid=GRID), loss=SimpleNamespace(is_centred=False))
    terms, bias = mean_of_members(members, members.split(flat), np.arange(4), task)
    scores = np.tile(bias, (70, 1))
    for term in terms:
        term.add_scores(GRID.cells(x), scores)
    np.testing.assert_allclose(scores, expected, atol=1e-5)
