"""The layers of the paper's backbones. Each maps (B, inputs) to (B, outputs), and keeps its matrix in `weight`."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from viashap.neural.embeddings import Levels
from viashap.neural.kernels.kan import BUMPS, TERMS, radial_layer, spline_layer
from viashap.neural.kernels.product import linear
from viashap.settings.backbones import KAN, LearnedBackbone, RbfKAN, WideMLP


class Linear(nn.Linear):
    def times(self, x: Tensor, weight: Tensor) -> Tensor:
        return linear(x, weight)

    def forward(self, x: Tensor | Levels) -> Tensor:
        return _product(self, x) + self.bias


class PerceptronLayer(Linear):
    """Linear, batch norm, ReLU."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.norm = nn.BatchNorm1d(outputs)

    def forward(self, x: Tensor | Levels) -> Tensor:
        return self.norm(super().forward(x)).relu()


class SplineLayer(nn.Module):
    """y_o = Σ_i w_oi SiLU(x_i) + Σ_im c_oim B_m(x_i). `weight` is (outputs, 9, inputs), flattened; w comes last."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        weight = torch.empty(outputs, TERMS, inputs).uniform_(-1, 1) / math.sqrt(inputs)
        weight[:, :BUMPS] *= 0.1  # start close to a SiLU network
        self.weight = nn.Parameter(weight.flatten(1))

    def times(self, x: Tensor, weight: Tensor) -> Tensor:
        return spline_layer(x, weight)

    def forward(self, x: Tensor | Levels) -> Tensor:
        return _product(self, x)


class RadialLayer(SplineLayer):
    """The same with `grid` Gaussians, at even centres on [−2, 2], of the layer-normalised input."""

    is_used: Tensor

    def __init__(self, inputs: int, outputs: int, grid: int = BUMPS) -> None:
        super().__init__(inputs, outputs)
        self.norm = nn.LayerNorm(inputs)
        # The kernel always has 8 Gaussians. A coarser grid is the middle ones, of an input that is shrunk to fit them.
        self.shrinkage = (grid - 1) / (BUMPS - 1)
        spare = (BUMPS - grid) // 2
        is_used = torch.ones(TERMS, inputs)
        is_used[:spare] = 0
        is_used[BUMPS - spare : BUMPS] = 0
        self.register_buffer("is_used", is_used.flatten(), persistent=False)

    def times(self, x: Tensor, weight: Tensor) -> Tensor:
        if self.shrinkage == 1:
            return radial_layer(x, self.norm(x), weight)
        return radial_layer(x, self.norm(x) * self.shrinkage, weight * self.is_used)


def _product(layer: Linear | SplineLayer, x: Tensor | Levels) -> Tensor:
    return x.through(layer.times, layer.weight) if isinstance(x, Levels) else layer.times(x, layer.weight)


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


def backbone_layers(backbone: LearnedBackbone, inputs: int, outputs: int, is_gated: bool) -> nn.Sequential:
    widths = [
        inputs,
        *(_widened(backbone, inputs, outputs, is_gated) if isinstance(backbone, WideMLP) else backbone.hidden),
    ]
    kind: Callable[[int, int], nn.Module] = PerceptronLayer
    if isinstance(backbone, RbfKAN):
        kind = partial(RadialLayer, grid=backbone.grid)
    elif isinstance(backbone, KAN):
        kind = SplineLayer
    hidden = [kind(*pair) for pair in pairwise(widths)]
    # A gated network has 4 outputs for each value; a spline layer there would be most of its cost.
    return nn.Sequential(*hidden, (Linear if is_gated or kind is PerceptronLayer else kind)(widths[-1], outputs))


def _widened(backbone: WideMLP, inputs: int, outputs: int, is_gated: bool) -> list[int]:
    first, last = inputs * backbone.hidden[0], backbone.hidden[-1] * outputs
    inner = sum(a * b for a, b in pairwise(backbone.hidden))
    kan = TERMS * (first + inner) + (1 if is_gated else TERMS) * last
    # Widening by w gives inner·w² + outer·w weights; each unit also has a bias and two for its norm.
    outer = first + last + 3 * sum(backbone.hidden)
    widening = 2 * kan / (outer + (outer**2 + 4 * inner * kan) ** 0.5)
    return [max(1, round(width * widening)) for width in backbone.hidden]
