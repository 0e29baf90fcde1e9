"""A 3 × 3 convolution with a quarter of the multiplications: F(4 × 4, 3 × 3) of Lavin and Gray (2016).

A tile of 6 × 6 inputs and a kernel are both taken to the values of polynomials at six points a side, where convolving
is multiplying. Interpolation then gives 4 × 4 outputs. It is used only in training, since it rounds more than a plain
convolution. On one core with AVX2, it cuts a quarter from a step of the default network.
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
_FEWEST_CHANNELS_OF_ONE_TILE = 40
_CACHED_TILES = 256


def is_worth_it(x: Tensor, outputs: int) -> bool:
    count, channels, height, width = x.shape
    tiles = math.ceil(height / _WRITTEN) * math.ceil(width / _WRITTEN)
    is_tiled_well = 2 * height * width > tiles * _WRITTEN**2
    is_large = min(channels, outputs) >= _FEWEST_CHANNELS and count * tiles >= _FEWEST_TILES
    return _is_precise_on_a_cpu(x) and is_tiled_well and is_large


def suits_one_tile(x: Tensor) -> bool:
    """A map that is exactly one tile needs no gathering, so it pays with far fewer channels."""
    is_one_tile = x.shape[2:] == (_WRITTEN, _WRITTEN)
    return _is_precise_on_a_cpu(x) and is_one_tile and x.shape[1] >= _FEWEST_CHANNELS_OF_ONE_TILE


def _is_precise_on_a_cpu(x: Tensor) -> bool:
    """In bfloat16, the transforms would magnify the rounding until it hid the signal."""
    return x.is_cpu and not torch.is_autocast_enabled("cpu")


def convolve_and_pool(x: Tensor, weight: Tensor) -> Tensor:
    """As `convolve`, for maps of 4 × 4, followed by the maximum of each quarter."""
    channels, outputs = x.shape[1], len(weight)
    of_tiles, of_kernels, of_products = (each.to(x.dtype) for each in _transforms())
    # The border is 0, so only the transform's columns for the inner pixels are needed.
    of_pixels = of_tiles.view(-1, _READ, _READ)[:, 1:-1, 1:-1].flatten(1)
    kernels = of_kernels @ weight.view(outputs, 9, channels).permute(1, 2, 0).flatten(1)
    pooled = []
    for part in x.split(_CACHED_TILES):
        tiles = of_pixels @ part.permute(2, 3, 0, 1).reshape(_WRITTEN**2, -1)
        products = torch.bmm(tiles.view(_READ**2, -1, channels), kernels.view(_READ**2, channels, outputs))
        # All the maps of the part are pooled as the channels of one image, which is how they lie in memory.
        maps = (of_products @ products.flatten(1)).view(1, _WRITTEN, _WRITTEN, -1).permute(0, 3, 1, 2)
        quarters = functional.max_pool2d(maps, 2).permute(0, 2, 3, 1).reshape(2, 2, len(part), outputs)
        pooled.append(quarters.permute(2, 0, 1, 3))
    return torch.cat(pooled).contiguous().permute(0, 3, 1, 2)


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
