import itertools

import numpy as np
import pytest
import torch
from scipy.special import comb

from viashap import ShapleyLoss
from viashap.games import enumerate_shapley
from viashap.losses.log_loss import LogLoss
from viashap.losses.squared_error import SquaredError
from viashap.neural.shapley_loss import shapley_loss, shapley_weight

LOSSES = {
    "binary": LogLoss(np.arange(2)),
    "multiclass": LogLoss(np.arange(3)),
    "regression": SquaredError(["y"], np.zeros(1), np.ones(1)),
}

PROPER = [s for s in itertools.product([False, True], repeat=4) if 0 < sum(s) < 4]
# Every coalition in proportion to the Shapley kernel, each followed by its complement.
PRESENT = np.array(
    [each for s in PROPER for each in [s, np.logical_not(s)] * round(24 / (comb(4, sum(s)) * sum(s) * (4 - sum(s))))]
)


def loss_of(values, game, **settings):
    worth = torch.tensor(game(PRESENT))[None, None, :, None]
    return shapley_loss(ShapleyLoss(**settings), values[None, :, None], torch.tensor(PRESENT)[None], worth, 0)


@pytest.mark.parametrize("pair_difference", [True, False])
def test_the_minimum_is_at_the_shapley_values(pair_difference):
    worths = np.append(0, np.random.default_rng(0).normal(size=15))

    def game(present):
        return worths[present @ 2 ** np.arange(4)]

    values = torch.tensor(enumerate_shapley(game, 4), requires_grad=True)
    (gradient,) = torch.autograd.grad(loss_of(values, game, pair_difference=pair_difference), values)
    # Among values with the right sum: the gradient is the same for every player.
    np.testing.assert_allclose(gradient - gradient.mean(), 0, atol=1e-12)


def test_only_the_plain_residual_charges_for_a_pair():
    def game(present):
        return 1.0 * (present[:, 0] & present[:, 1])

    values = torch.tensor([0.5, 0.5, 0, 0]).double()
    assert loss_of(values, game, pair_difference=True) == 0
    assert loss_of(values, game, pair_difference=False) > 0.05


def test_the_link_adds_the_probabilities_of_the_base_and_of_the_values():
    present, values, worth = torch.tensor([[[True, True]]]), torch.tensor([[[1.0], [2.0]]]), torch.tensor([[[[0.0]]]])
    loss = shapley_loss(
        ShapleyLoss(link="both", pair_difference=False), values, present, worth, torch.tensor(-1.0), LOSSES["binary"]
    )
    assert loss.item() == pytest.approx((0.5 - 1 / (1 + np.exp(1)) - 1 / (1 + np.exp(-3))) ** 2)


def test_noise_in_the_worth_adds_nothing_on_average():
    worth = torch.randn(2, 50_000, 2, 1, generator=torch.Generator().manual_seed(0))
    present = torch.tensor([[True, False], [False, True]]).expand(50_000, 2, 2)
    assert abs(shapley_loss(ShapleyLoss(), torch.zeros(50_000, 2, 1), present, worth, 0)) < 0.01


@pytest.mark.parametrize(
    ("task", "size", "relative", "expected"),
    [
        ("binary", 50, True, 2),
        ("binary", 2, True, 8),
        ("multiclass", 0, True, 64),
        ("regression", 2, True, 2),
        ("regression", 0.25, True, 8),
        ("binary", 2, False, 2),
    ],
)
def test_small_values_raise_the_weight_of_the_shapley_loss(task, size, relative, expected):
    values = torch.full((3, 4, 5), (size / 4) ** 0.5, requires_grad=True)
    weight = torch.as_tensor(shapley_weight(ShapleyLoss(relative=relative), LOSSES[task], values))
    assert weight.item() == pytest.approx(expected) and not weight.requires_grad
