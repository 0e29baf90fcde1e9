"""The paper's network: a backbone that emits one value for each column and output."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from viashap.losses.base import Loss
from viashap.neural.base import ShapleyNetwork
from viashap.neural.embeddings import RAMP_WIDTH, RampEmbedding, StandardEmbedding
from viashap.neural.layers import backbone_layers
from viashap.settings.backbones import LearnedBackbone
from viashap.tables.encoder import Encoder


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
        embedded = self.embedding(x)
        values = self.layers(embedded)
        if self.absent_is_zero:
            gate = (embedded if self.gate is None else self.gate(x)).unflatten(1, (-1, RAMP_WIDTH))
            values = (values.unflatten(1, (self.layout.outputs, -1, RAMP_WIDTH)) * gate[:, None]).sum(3)
        else:
            values = values.unflatten(1, (self.layout.outputs, -1))
        values = values.transpose(1, 2).contiguous()
        if self.layout.is_centred:
            values = values - values.mean(2, keepdim=True)
        return (values + self.offset) * self.varies

    def hidden_matrices(self) -> list[Tensor]:
        return [layer.get_parameter("weight") for layer in list(self.layers)[:-1]]

    @torch.no_grad()
    def move_base_to(self, base: Tensor) -> None:
        """Make `base` the bias, and share the difference among the columns. No score changes."""
        if self.varies.any():
            self.offset += (self.bias - base) / self.varies.sum()
            self.bias.copy_(base)
