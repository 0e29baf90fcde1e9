import numpy as np
import pytest
import torch

from viashap.kernels.members import Batch, Weights, member_scores, member_scores_twin
from viashap.networks.base import seeded
from viashap.networks.grid import Grid
from viashap.networks.members import Columns, Kind, Members, merge


def build(outputs, directions=(0, 0, 0, 0)):
    with seeded(outputs):
        x = torch.randn(70, 4)
        x[:, 1] = torch.randint(4, (70,))
        x[torch.rand(70, 4) < 0.1] = torch.nan
        grid = Grid.fit(x, [0, 4, 0, 0], 6)
        columns = Columns(grid, grid.frequency(x), torch.tensor([False, True, False, False]), torch.tensor(directions))
        kind = Kind(blocks=2, width=3, scale=1.0, ramps=2.0, spread=2.0, jagged_blocks=1)
        members = Members(kind, columns, [[[0, 1, 2], [1, 3]], [[2], [0, 1, 3]]], outputs)
        for parameter in members.parameters():
            parameter.data += 0.1 * torch.randn_like(parameter)
        return x, members, Batch(*grid(x), torch.rand(2, 70) < 0.8, members.keep, torch.tensor([0, 5, 9, 2]))


def leaves(members, dtype):
    return Weights(*(each.detach().to(dtype).requires_grad_() for each in members.weights()))


@pytest.mark.parametrize("outputs", [1, 3])
def test_the_kernel_matches_its_twin(outputs):
    _, members, batch = build(outputs)
    results = []
    for score, dtype in (member_scores, torch.float32), (member_scores_twin, torch.float64):
        weights = leaves(members, dtype)
        scores = score(members.wiring(), weights, batch)
        results.append([scores.detach(), *torch.autograd.grad(scores.sin().sum(), weights)])
    for found, expected in zip(*results, strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-5 * expected.abs().max())


def test_the_twins_gradients_match_finite_differences():
    _, members, batch = build(1)

    def score(*weights):
        return member_scores_twin(members.wiring(), Weights(*weights), batch)

    assert torch.autograd.gradcheck(score, tuple(leaves(members, torch.float64)), fast_mode=True)


def test_a_merged_network_scores_as_its_members_do():
    x, members, _ = build(3, directions=(0, 0, 0, -1))
    with torch.no_grad():
        mean = members.eval()(x, torch.ones(2, 70, dtype=torch.bool)).mean(0)
    np.testing.assert_allclose(
        merge([(0.25, members), (0.5, members)], torch.ones(3), is_centred=False)(x), 1 + 0.75 * mean, atol=1e-5
    )
