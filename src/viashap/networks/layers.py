"""The layers of the paper's backbones. Each maps (B, inputs) to (B, outputs), and keeps its matrix in `weight`."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from viashap.kernels.kan import BUMPS, TERMS, radial_layer, spline_layer
from viashap.kernels.product import linear


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight) + self.bias


class PerceptronLayer(Linear):
    """Linear, batch norm, ReLU."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.norm = nn.BatchNorm1d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(super().forward(x)).relu()


class SplineLayer(nn.Module):
    """y_o = Σ_i w_oi SiLU(x_i) + Σ_im c_oim B_m(x_i). `weight` is (outputs, 9, inputs), flattened; w comes last."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        weight = torch.empty(outputs, TERMS, inputs).uniform_(-1, 1) / math.sqrt(inputs)
        weight[:, :BUMPS] *= 0.1  # start close to a SiLU network
        self.weight = nn.Parameter(weight.flatten(1))

    def forward(self, x: Tensor) -> Tensor:
        return spline_layer(x, self.weight)


class RadialLayer(SplineLayer):
    """The same with 8 Gaussians, at even centres on [−2, 2], of the layer-normalised input."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.norm = nn.LayerNorm(inputs)

    def forward(self, x: Tensor) -> Tensor:
        return radial_layer(x, self.norm(x), self.weight)


class Surrogate(nn.Module):
    """Estimates E[f(X) | X_S = x_S] from the embedded, masked row and its mask."""

    def __init__(self, embedding: nn.Module, inputs: int, hidden: tuple[int, ...], outputs: int) -> None:
        super().__init__()
        self.embedding = embedding
        widths = [inputs, *hidden, outputs]
        self.layers = nn.ModuleList(map(Linear, widths[:-1], widths[1:]))

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        h = torch.cat([self.embedding(torch.where(present, x, 0)), present.to(x.dtype)], 1)
        for position, layer in enumerate(self.layers):
            h = layer(functional.silu(h) if position else h)
        return h
