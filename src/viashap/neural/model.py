"""The paper's network as a fitted model."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from torch import nn

from viashap.games.enumeration import Game
from viashap.model.base import Arrays, Model, Step
from viashap.model.onnx_cells import write_scale
from viashap.neural.embeddings import RampEmbedding
from viashap.neural.grid import Grid
from viashap.neural.layers import Surrogate
from viashap.neural.network import Layout, LearnedNetwork
from viashap.neural.runtime import in_float32, scoring_device
from viashap.neural.stored import restore, weights_of
from viashap.neural.value_functions import ConditionalValue, MarginalValue, ValueFunction
from viashap.settings import Settings
from viashap.settings.value_functions import Baseline, Conditional
from viashap.terms.frozen import require

if TYPE_CHECKING:
    from viashap.nodes import Nodes

_ONNX_ROWS = 256  # a network holds thousands of numbers for each
_GAME_CELLS = 2**22
_GPU_CELLS = 2**25


@dataclass(frozen=True, eq=False, kw_only=True)
class LearnedModel(Model):
    network: LearnedNetwork
    worth: ValueFunction  # of a coalition

    def encode(self, numbers: np.ndarray) -> np.ndarray:
        return self.encoder.scale(numbers)

    def score_rows(self, x: np.ndarray) -> np.ndarray:
        return self._call(self.network, x)

    def value_step(self, players: np.ndarray | None, pairwise: bool) -> Step:
        if pairwise or players is not None:
            self.refuse("explain_interactions" if pairwise else "groups")
        return lambda x: self._call(self.network.attribute, x)

    @property
    def base(self) -> np.ndarray:
        return self.network.bias.detach().cpu().double().numpy() * self.scale + self.shift

    @property
    def base_name(self) -> str:
        return "the mean of the training rows" if isinstance(self.worth, ConditionalValue) else super().base_name

    def game(self, x: np.ndarray) -> Game:
        if not isinstance(self.worth, ConditionalValue):
            return super().game(x)
        rows = torch.from_numpy(x)

        def predict(masked: torch.Tensor) -> torch.Tensor:
            return torch.from_numpy(self.score_rows(masked.numpy()))

        @torch.no_grad()
        @in_float32()
        def worth(present: np.ndarray) -> np.ndarray:
            parts = torch.from_numpy(present).split(max(1, _GAME_CELLS // x.size))
            scores = torch.cat([self.worth(predict, rows, part.expand(len(x), -1, -1)) for part in parts], 1)
            return scores.transpose(0, 1).numpy() * self.scale + self.shift

        return worth

    def on(self, device: Any) -> Self:
        if (found := scoring_device(device)).type == "cpu":
            return self
        if found not in self._copies:
            self._copies[found] = replace(self, network=copy.deepcopy(self.network).to(found))
        return self._copies[found]

    def write_values(self, node: "Nodes", numbers: str) -> str:
        from viashap.neural.onnx import learned_values

        shape = len(self.encoder.columns), self.loss.outputs
        x = write_scale(node, numbers, self.encoder)
        return node.in_chunks(
            x, _ONNX_ROWS, shape[0], shape, lambda node, x: learned_values(node, x, self.network, shape[0])
        )

    def to_file(self) -> tuple[dict[str, Any], Arrays]:
        (state, arrays), grids = super().to_file(), _grids(self.network, self.worth)
        state["grid_sizes"] = grids[0].sizes if grids else []
        return state, arrays | weights_of(network=self.network, game=self.worth)

    @classmethod
    def from_file(cls, state: dict[str, Any], arrays: Arrays) -> Self:
        common, sizes, value_function = cls.common_fields(state, arrays), state["grid_sizes"], state["value_function"]
        encoder, background = common["encoder"], common["background"]
        require(
            len(sizes) in (0, len(encoder.columns)) and all(type(size) is int for size in sizes), "list of grid sizes"
        )
        layout, may_gate = Layout.of(encoder, common["loss"]), isinstance(value_function, Baseline)
        rows = encoder.scale(encoder.absent if background is None else background)
        network = restore(lambda: LearnedNetwork(state["backbone"], layout, sizes, may_gate), arrays, "network.")
        worth = restore(lambda: build_worth(value_function, layout, sizes, rows), arrays, "game.")
        for grid in _grids(network, worth):
            require(((grid.knots.diff() > 0) | (grid.row_numbers()[1:] <= 1)).numpy(), "order of knots")
        return cls(**common, network=network, worth=worth)

    @cached_property
    def _copies(self) -> dict[torch.device, Self]:
        return {}

    @torch.no_grad()
    @in_float32()
    def _call(self, function: Any, x: np.ndarray) -> np.ndarray:
        return function(torch.from_numpy(x).to(self.network.bias.device)).cpu().numpy()

    def _run(self, step: Step, rows: np.ndarray, out: np.ndarray) -> np.ndarray:
        if self.network.bias.is_cpu:
            return super()._run(step, rows, out)
        size = max(1, min(2**15, _GPU_CELLS // (rows.shape[1] * self.loss.outputs)))
        for start in range(0, len(rows), size):
            out[start : start + size] = step(rows[start : start + size])
        return out


def build_worth(value_function: Settings, layout: Layout, grid_sizes: list[int], rows: np.ndarray) -> ValueFunction:
    """`rows` are those whose cells stand in for absent ones."""
    if not isinstance(value_function, Conditional):
        return MarginalValue(torch.from_numpy(rows))
    embedding = RampEmbedding(grid_sizes, layout.level_counts)
    inputs = embedding.outputs + len(grid_sizes)
    return ConditionalValue(Surrogate(embedding, inputs, tuple(value_function.hidden), layout.outputs))


def _grids(*modules: nn.Module) -> list[Grid]:
    return [each for module in modules for each in module.modules() if isinstance(each, Grid)]
