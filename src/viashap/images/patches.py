"""Networks whose players are the patches of an image. They take (B, H, W, C), centred on the mean colour."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from numba.core.codegen import get_host_cpu_features
from torch import Tensor, nn
from torch.nn import functional

from viashap.images.convolutions import Convolution, Residual, Size, convolutions, resized
from viashap.images.trunks import Trunk
from viashap.neural.base import ShapleyNetwork

_GATE_SHARPNESS = 1000  # a patch 0.03 deviations from the mean colour is two thirds present
_HAS_MATRIX_UNITS = "+amx-bf16" in get_host_cpu_features()  # Intel's AMX, which multiplies matrices of bfloat16
_FEWEST_CELLS_IN_BFLOAT16 = 2**18  # of a batch on a CPU; small fits are quick anyway, and keep float32


@dataclass(frozen=True)
class PatchLayout:
    shape: tuple[int, int, int]  # height, width, channels
    patch_size: int
    outputs: int

    @property
    def grid(self) -> Size:
        return self.shape[0] // self.patch_size, self.shape[1] // self.patch_size

    @property
    def players(self) -> int:
        return self.grid[0] * self.grid[1]

    def player_of_pixels(self) -> Tensor:
        """(H, W, 1). Patches are numbered row by row."""
        rows, columns = (torch.arange(side) // self.patch_size for side in self.shape[:2])
        return (rows[:, None] * self.grid[1] + columns)[..., None]


class PatchNetwork(ShapleyNetwork):
    scale: Tensor  # on all values: the temperature that calibrates the probabilities

    def __init__(self, layout: PatchLayout, trunk: nn.Module) -> None:
        super().__init__()
        self.layout, self.trunk = layout, trunk
        self.bias = nn.Parameter(torch.zeros(layout.outputs), requires_grad=self.absent_is_zero)
        self.register_buffer("scale", torch.ones(()))

    def hidden_matrices(self) -> list[Tensor]:
        return [layer.weight for layer in convolutions(self)[1:] if layer.weight.requires_grad]

    def precision(self, x: Tensor) -> AbstractContextManager[Any]:
        """Training multiplies in bfloat16 where that is faster. Scores and values are always in float32."""
        is_mixed = self.training and _is_faster_in_bfloat16(x)
        return torch.autocast(x.device.type, torch.bfloat16) if is_mixed else nullcontext()

    def _as_values(self, output: Tensor) -> Tensor:
        """(B, P, O), from (B, O, h, w). Outputs of about 1 add up to a score of about 1."""
        values = resized(output.float(), self.layout.grid).flatten(2).transpose(1, 2)
        if self.layout.outputs > 1:
            values = values - values.mean(2, keepdim=True)
        return values * (self.scale / self.layout.players)


def _is_faster_in_bfloat16(batch: Tensor) -> bool:
    if batch.is_cuda:
        return torch.cuda.is_bf16_supported(including_emulation=False)
    is_large = batch.numel() >= _FEWEST_CELLS_IN_BFLOAT16
    return batch.is_cpu and _HAS_MATRIX_UNITS and is_large


class PlainNetwork(PatchNetwork):
    """The paper's: a 1 × 1 convolution gives the map."""

    def __init__(self, layout: PatchLayout, trunk: Trunk) -> None:
        super().__init__(layout, trunk)
        self.last = trunk.last
        self.head = nn.Conv2d(trunk.widths[trunk.last], layout.outputs, 1)

    def attribute(self, x: Tensor) -> Tensor:
        with self.precision(x):
            output = self.head(self.trunk(x.permute(0, 3, 1, 2))[self.last])
        return self._as_values(4 * output)


class GatedNetwork(PatchNetwork):
    """A patch's value is its own evidence, plus a transfer from the other patches. Both are 0 if it is absent.

    A patch also changes what the network sees in the others, and its Shapley value includes that. The decoder learns
    this part. Transfers sum to 0, so they cost no accuracy, and a score alone needs no decoder.
    """

    absent_is_zero = True

    def __init__(self, layout: PatchLayout, trunk: Trunk, width: int) -> None:
        super().__init__(layout, trunk)
        self.evidence = nn.ModuleList(nn.Conv2d(inputs, layout.outputs, 1) for inputs in trunk.widths[1:])
        self.decoder = Decoder(trunk.widths, width, layout.outputs + 1, layout.grid)

    def forward(self, x: Tensor) -> Tensor:
        return self.bias + self._evidence(x)[0].sum(1)

    def attribute(self, x: Tensor) -> Tensor:
        return self.scores_and_values(x, len(x))[1]

    def scores_and_values(self, x: Tensor, explained: int) -> tuple[Tensor, Tensor]:
        evidence, gate, maps = self._evidence(x)
        gains, gate = evidence.sum(1), gate[:explained]
        with self.precision(x):
            output = self.decoder([each[:explained] for each in maps]).float()
        # The last channel is a patch's share in every class's score.
        shares = output[:, -1:] * (gains[:explained, :, None, None].detach() / self.scale)
        transfers = self._as_values(8 * output[:, :-1] + 2 * shares) * gate
        transfers = transfers - gate * transfers.sum(1, keepdim=True) / gate.sum(1, keepdim=True).clamp(min=1e-12)
        return self.bias + gains, evidence[:explained] + transfers

    def _evidence(self, x: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """(B, P, O), each patch's presence (B, P, 1), and the trunk's maps."""
        contrast = functional.avg_pool2d(x.square().mean(3)[:, None], self.layout.patch_size)
        gate = -torch.expm1(-_GATE_SHARPNESS * contrast)
        # Told which patches are absent, the trunk need not mistake their borders for edges.
        inputs = torch.cat([x, resized(gate, x.shape[1:3]).permute(0, 2, 3, 1)], 3).permute(0, 3, 1, 2)
        with self.precision(x):
            maps = self.trunk(inputs)
            outputs = [head(each) for head, each in zip(self.evidence, maps[1:], strict=True)]
        output = torch.stack([resized(each.float(), self.layout.grid) for each in outputs]).sum(0)
        gate = gate.flatten(1)[..., None]
        return self._as_values(output) * gate, gate, maps


class Decoder(nn.Module):
    """Merges a trunk's maps, the coarsest first, at no finer than the grid of patches."""

    def __init__(self, widths: list[int], width: int, outputs: int, grid: Size) -> None:
        super().__init__()
        self.grid = grid
        self.laterals = nn.ModuleList(Convolution(inputs, width, 1) for inputs in widths)
        self.blocks = nn.ModuleList(Residual(width, width) for _ in range(2))
        self.head = nn.Conv2d(width, outputs, 1, bias=False)
        nn.init.zeros_(self.head.weight)

    def forward(self, maps: list[Tensor]) -> Tensor:
        sizes = [(min(each.shape[2], self.grid[0]), min(each.shape[3], self.grid[1])) for each in maps]
        parts = [lateral(resized(each, size)) for lateral, each, size in zip(self.laterals, maps, sizes, strict=True)]
        merged = parts[2]
        for part in parts[3:]:
            merged = merged + resized(part, sizes[2])
        merged = self.blocks[0](merged)
        return self.head(self.blocks[1](parts[0] + resized(parts[1], sizes[0]) + resized(merged, sizes[0])))
