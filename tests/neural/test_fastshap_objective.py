import torch
from torch import nn

from viashap.fitting.run import Run
from viashap.neural.base import ShapleyNetwork
from viashap.neural.fastshap.objective import FastShapObjective
from viashap.neural.loop import TensorRows, train
from viashap.neural.optimisers import Schedule
from viashap.neural.value_functions import MarginalValue


class Constant(ShapleyNetwork):
    def __init__(self, players):
        super().__init__()
        self.values = nn.Parameter(torch.zeros(players, 1))

    def attribute(self, x):
        return self.values.expand(len(x), -1, -1)


def test_its_minimum_is_at_the_shapley_values_of_patches():
    def predict(images):
        return (5 + images[:, 0].sum(1) + 3 * images[:, :3, 0].prod(1))[:, None]

    x, rows_as_players = torch.ones(256, 4, 2), torch.arange(4)[:, None].expand(4, 2)
    objective = FastShapObjective(Constant(4), predict, MarginalValue(torch.zeros(1, 4, 2), rows_as_players), 4)
    train(objective, TensorRows(x), TensorRows(x), Schedule(0.1, 64, 25, 25), Run(0, torch.device("cpu")))
    torch.testing.assert_close(objective.values(x[:1]).flatten(), torch.tensor([3.0, 1, 1, 0]), atol=0.06, rtol=0)


def test_the_model_is_out_of_reach_of_training():
    model = nn.Linear(3, 1).eval()
    objective = FastShapObjective(Constant(3), model, MarginalValue(torch.zeros(1, 3)), 3).train()
    objective((torch.ones(2, 3),), torch.Generator())["loss"].backward()
    assert not model.training and model.weight.grad is None and len(list(objective.parameters())) == 1
