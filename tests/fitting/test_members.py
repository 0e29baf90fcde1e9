import numpy as np
import pytest
import torch

from tests.estimators.tiny import classifier
from viashap.fitting.member_scores import member_scores, member_scores_in_torch
from viashap.fitting.members import Columns, Kind, Members, merge
from viashap.fitting.runtime import seeded
from viashap.kernels.members import Batch
from viashap.terms.additive import Additive
from viashap.terms.grid import Grid

GRID = Grid(np.concatenate([np.arange(size, dtype=float) for size in (7, 5, 7, 7)]), np.array([0, 7, 12, 19, 26]))


def build(outputs, directions=(0, 0, 0, 0)):
    with seeded(outputs):
        x = 1 + 5 * torch.rand(70, 4)
        x[:, 1] = 1 + torch.randint(4, (70,))
        x[torch.rand(70, 4) < 0.1] = 0
        columns = Columns(GRID, GRID.frequency(x.numpy()), GRID.knots - 3, np.arange(4) == 1, np.array(directions))
        kind = Kind(blocks=2, width=3, scale=1.0, ramps=2.0, spread=2.0, jagged_blocks=1)
        members = Members(kind, columns, [[[0, 1, 2], [1, 3]], [[2], [0, 1, 3]]], outputs)
        for parameter in members.parameters():
            parameter.data += 0.1 * torch.randn_like(parameter)
        cells = map(torch.from_numpy, GRID.cells(x.numpy())[1:3])
        return x, members, Batch(*cells, torch.rand(2, 70) < 0.8, members.keep, torch.tensor([0, 5, 9, 2]))


@pytest.mark.parametrize("outputs", [1, 3])
def test_the_kernel_matches_plain_torch(outputs):
    _, members, batch = build(outputs)
    results = []
    for score, dtype in (member_scores, torch.float32), (member_scores_in_torch, torch.float64):
        flat = members.flat.detach().to(dtype).requires_grad_()
        scores = score(members.layout, flat, batch)
        results.append([scores.detach(), *members.layout.split(torch.autograd.grad(scores.sin().sum(), flat)[0])])
    for found, expected in zip(*results, strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-5 * expected.abs().max())


def test_plain_torchs_gradients_match_finite_differences():
    _, members, batch = build(1)
    flat = members.flat.detach().double().requires_grad_()
    assert torch.autograd.gradcheck(
        lambda flat: member_scores_in_torch(members.layout, flat, batch), flat, fast_mode=True
    )


def test_merged_terms_score_as_their_members_do():
    x, members, _ = build(3, directions=(0, 0, 0, -1))
    with torch.no_grad():
        mean = members.eval()(x, torch.ones(2, 70, dtype=torch.bool)).mean(0)
    units, additive, bias = merge([(0.25, members), (0.5, members)], GRID, is_centred=False)
    scores = np.tile(bias, (70, 1))
    for term in units, Additive.of(additive, GRID):
        term.add_scores(GRID.cells(x.numpy()), scores)
    np.testing.assert_allclose(scores, 0.75 * mean, atol=1e-5)


@pytest.mark.parametrize("task", ["multiclass", "binary"])
def test_a_fit_in_plain_torch_as_on_a_gpu_is_the_fit_of_the_kernels(customers, task, monkeypatch):
    X, y = customers[0], customers[1][task]
    model = classifier(monotonic_cst={"age": -1} if task == "binary" else None)
    expected = model.fit(X, y).history_.val_loss
    for module in "member_scores", "units":
        monkeypatch.setattr(f"viashap.fitting.{module}.use_kernel", lambda _: False)
    np.testing.assert_allclose(model.fit(X, y).history_.val_loss, expected, rtol=1e-3)
