"""A 3 × 3 convolution with a quarter of the multiplications: F(4 × 4, 3 × 3) of Lavin and Gray (2016).

A tile of 6 × 6 inputs and a kernel are both taken to the values of polynomials at six points a side, where convolving
is multiplying. Interpolation then gives 4 × 4 outputs.
"""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

_POINTS = 0, 0.6, -0.6, 1.5, -1.5  # and infinity; points near 1 and their reciprocals round the least
_READ, _WRITTEN = 6, 4  # pixels a side, for one tile
_FEWEST_CHANNELS, _FEWEST_TILES = 128, 64  # below which the transforms cost more than they save


def is_worth_it(x: Tensor, outputs: int) -> bool:
    count, channels, height, width = x.shape
    tiles = math.ceil(height / _WRITTEN) * math.ceil(width / _WRITTEN)
    is_tiled_well = 2 * height * width > tiles * _WRITTEN**2
    return x.is_cpu and is_tiled_well and min(channels, outputs) >= _FEWEST_CHANNELS and count * tiles >= _FEWEST_TILES


def convolve(x: Tensor, weight: Tensor) -> Tensor:
    """`x` (B, C, H, W) with a border of zeros, by `weight` (outputs, 3 × 3 × C). The result is channels-last."""
    count, channels, height, width = x.shape
    rows, columns = math.ceil(height / _WRITTEN), math.ceil(width / _WRITTEN)
    of_tiles, of_kernels, of_products = (each.to(x.dtype) for each in _transforms())
    border = 0, 0, 1, columns * _WRITTEN + 1 - width, 1, rows * _WRITTEN + 1 - height
    padded = functional.pad(x.permute(0, 2, 3, 1), border)
    pixels = torch.arange(padded.shape[:3].numel()).view(padded.shape[:3])
    pixels = pixels.unfold(1, _READ, _WRITTEN).unfold(2, _READ, _WRITTEN).permute(3, 4, 0, 1, 2)
    tiles = padded.reshape(-1, channels).index_select(0, pixels.flatten()).view(_READ**2, -1)
    kernels = weight.view(len(weight), 9, channels).transpose(0, 1).flatten(1)
    products = torch.bmm(
        (of_tiles @ tiles).view(_READ**2, -1, channels), (of_kernels @ kernels).view(_READ**2, -1, channels).mT
    )
    maps = (of_products @ products.flatten(1)).view(_WRITTEN, _WRITTEN, count, rows, columns, -1)
    maps = maps.permute(2, 3, 0, 4, 1, 5).reshape(count, rows * _WRITTEN, columns * _WRITTEN, -1)
    return maps[:, :height, :width].permute(0, 3, 1, 2)


@cache
def _transforms() -> tuple[Tensor, ...]:
    def powers(count: int) -> np.ndarray:
        return np.vstack([np.vander(_POINTS, count, increasing=True), np.eye(count)[-1]])

    sides = np.linalg.inv(powers(_READ)).T, powers(3), powers(_WRITTEN).T
    return tuple(torch.from_numpy(np.kron(side, side)) for side in sides)
