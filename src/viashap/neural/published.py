"""How the paper's networks start, move and stop, after its text, its authors' code and the libraries that it names."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from viashap.fitting.problem import Problem
from viashap.fitting.splits.by_row import FEWEST_VALIDATION_ROWS
from viashap.fitting.splits.split import Split
from viashap.neural.kernels.kan import BUMPS, TERMS
from viashap.neural.layers import SplineLayer
from viashap.neural.optimisers import Schedule
from viashap.neural.runtime import seeded

_SPLINE_START = 0.01  # efficient-kan's bound on the noise that a spline starts as


def published_schedule(problem: Problem, validation_batch_size: int) -> Schedule:
    """Adam, whose rate is halved whenever more than a third of the patience passes with no progress."""
    schedule = Schedule(1e-3, 64, 300, 10, validation_batch_size=validation_batch_size)
    schedule = replace(schedule, **problem.schedule_choices)
    return replace(schedule, halving_epochs=schedule.patience // 3 + 1)


def published_validation_weights(problem: Problem) -> np.ndarray:
    """The paper oversamples the training rows alone, so validation rows keep the weights that they came with."""
    return Split.of(replace(problem, oversample=False), 1, FEWEST_VALIDATION_ROWS).held_out.weight


class _EdgeScale(nn.Module):
    """A learned factor on each edge's spline. It starts small, so under Adam splines move slower than the SiLU."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.empty(outputs, 1, inputs).uniform_(-1, 1) / math.sqrt(inputs))

    def forward(self, weight: Tensor) -> Tensor:
        splines, silu = weight.unflatten(1, (TERMS, -1)).split(BUMPS, 1)
        return torch.cat([splines * self.scale, silu], 1).flatten(1)


@contextmanager
def published_weights(network: nn.Module, seed: int) -> Iterator[None]:
    """Start spline layers as efficient-kan does. On leaving, each edge's scale is folded into its spline.

    Gaussians keep their own start, which is about a tenth of fast-kan's.
    """
    scaled = [each for each in network.modules() if type(each) is SplineLayer]
    with seeded(seed + 1):  # not the draws that the network was built from
        for layer in scaled:
            bumps = layer.weight.detach().unflatten(1, (TERMS, -1))[:, :BUMPS]
            bumps.uniform_(-_SPLINE_START, _SPLINE_START)
            parametrize.register_parametrization(layer, "weight", _EdgeScale(bumps.shape[2], len(bumps)))
    yield
    for layer in scaled:
        parametrize.remove_parametrizations(layer, "weight")
