"""The paper's network: a backbone that emits one value for each column and output."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from viashap.losses.base import Loss
from viashap.neural.base import ShapleyNetwork
from viashap.neural.embeddings import RAMP_WIDTH, RampEmbedding, StandardEmbedding
from viashap.neural.layers import Linear, RadialLayer, backbone_layers
from viashap.neural.runtime import use_kernel
from viashap.settings.backbones import LearnedBackbone
from viashap.tables.encoder import Encoder

# From these sizes on, each of two shortcuts in training saves more than it costs.
_MANY_ROWS, _MANY_VALUES = 1024, 48


@dataclass(frozen=True)
class Layout:
    """What a network must know of its table and its task. The lists have an entry for each column."""

    level_counts: list[int]  # 0 for a quantity
    has_missing: list[bool]
    varies: list[bool]
    outputs: int
    is_centred: bool  # the outputs are logits, which a shared shift does not change

    @classmethod
    def of(cls, encoder: Encoder, loss: Loss) -> "Layout":
        has_missing = [column.has_missing for column in encoder.columns]
        return cls(encoder.level_counts, has_missing, encoder.varies.tolist(), loss.outputs, loss.is_centred)


class LearnedNetwork(ShapleyNetwork):
    varies: Tensor
    offset: Tensor

    def __init__(self, backbone: LearnedBackbone, layout: Layout, grid_sizes: list[int], may_gate: bool) -> None:
        super().__init__()
        self.layout = layout
        self.embedding: RampEmbedding | StandardEmbedding = (
            RampEmbedding(grid_sizes, layout.level_counts)
            if backbone.embedding == "ramps"
            else StandardEmbedding(layout.level_counts, layout.has_missing)
        )
        self.absent_is_zero = backbone.gate and may_gate
        self.gate: RampEmbedding | None = None
        if self.absent_is_zero and backbone.embedding != "ramps":
            self.gate = RampEmbedding(grid_sizes, layout.level_counts)
        outputs = len(layout.varies) * layout.outputs * (RAMP_WIDTH if self.absent_is_zero else 1)
        self.layers = backbone_layers(backbone, self.embedding.outputs, outputs, self.absent_is_zero)
        self.bias = nn.Parameter(torch.zeros(layout.outputs), requires_grad=backbone.bias)
        self.register_buffer("offset", torch.zeros(layout.outputs))
        self.register_buffer("varies", torch.tensor(layout.varies).float()[:, None], persistent=False)

    def attribute(self, x: Tensor) -> Tensor:
        embedded = self._embed(x)
        output = self.layers(embedded)
        if self.absent_is_zero:
            gate = (embedded if self.gate is None else self.gate(x)).unflatten(1, (-1, RAMP_WIDTH))
            output = (output.unflatten(1, (self.layout.outputs, -1, RAMP_WIDTH)) * gate[:, None]).sum(3).flatten(1)
        return self._as_values(output)

    def scores_and_values(self, x: Tensor, explained: int) -> tuple[Tensor, Tensor]:
        """With no gate, a score is linear in the last layer's weights, which can be summed over the columns first."""
        if self.absent_is_zero or len(self.varies) * self.layout.outputs < _MANY_VALUES:
            return super().scores_and_values(x, explained)
        last: Any = self.layers[-1]
        hidden = self.layers[:-1](self._embed(x))
        sums = last.times(hidden, self._summed(last.weight))
        if isinstance(last, Linear):
            sums = sums + self._summed(last.bias[:, None]).T
        return self.bias + sums + self.offset * self.varies.sum(), self._as_values(last(hidden[:explained]))

    def hidden_matrices(self) -> list[Tensor]:
        return [layer.get_parameter("weight") for layer in list(self.layers)[:-1]]

    @torch.no_grad()
    def move_base_to(self, base: Tensor) -> None:
        """Make `base` the bias, and share the difference among the columns. No score changes."""
        if self.varies.any():
            self.offset += (self.bias - base) / self.varies.sum()
            self.bias.copy_(base)

    def _embed(self, x: Tensor) -> Any:
        """A tensor, or in training `Levels`. They round differently, and a served score may not depend on its batch."""
        if isinstance(self.embedding, StandardEmbedding) and self.training and use_kernel(x):
            is_additive = not isinstance(self.layers[0], RadialLayer)  # whose norm mixes the inputs
            if is_additive and len(x) >= _MANY_ROWS and len(self.embedding.categories) > 1:
                return self.embedding.by_level(x)
        return self.embedding(x)

    def _as_values(self, output: Tensor) -> Tensor:
        values = output.unflatten(1, (self.layout.outputs, -1)).transpose(1, 2).contiguous()
        if self.layout.is_centred:
            values = values - values.mean(2, keepdim=True)
        return (values + self.offset) * self.varies

    def _summed(self, weights: Tensor) -> Tensor:
        """From a row for each value to a row for each output."""
        sums = (weights.unflatten(0, (self.layout.outputs, -1)) * self.varies).sum(1)
        return sums - sums.mean(0) if self.layout.is_centred else sums
