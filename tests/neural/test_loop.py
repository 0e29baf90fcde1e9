import pytest
import torch

from viashap.fitting.run import Run
from viashap.neural.loop import TensorRows, train
from viashap.neural.optimisers import Schedule

RUN = Run(0, torch.device("cpu"))


class Mean(torch.nn.Module):
    """Its best weight is the mean of the rows."""

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.seen = []

    def forward(self, batch, generator):
        self.seen += batch[0].tolist() * self.training
        return {"loss": (batch[0] - self.weight).square().mean()}


def test_every_row_is_learned_from_once_an_epoch():
    objective = Mean()
    train(objective, TensorRows(torch.arange(5.0)), None, Schedule(0.1, 4, 2, 5), RUN)
    assert sorted(objective.seen) == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]


def test_the_best_epoch_is_kept_and_patience_ends_the_fit():
    objective = Mean()
    history = train(
        objective, TensorRows(torch.full([4], 100.0)), TensorRows(torch.ones(4)), Schedule(0.1, 4, 99, 3), RUN
    )
    assert objective.weight.item() == pytest.approx(1, abs=0.01)
    assert len(history) == 13


def test_a_decaying_rate_settles_at_the_minimum():
    objective, schedule = Mean(), Schedule(0.3, 5, 40, 40, warm_up_steps=5, cosine_decay=True, average_epochs=2)
    rows = TensorRows(torch.arange(20.0) / 10)
    train(objective, rows, rows, schedule, RUN)
    assert objective.weight.item() == pytest.approx(0.95, abs=0.01)
