"""Batches of images for `train`: read when they are needed, then scaled and augmented on the device."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from viashap.images.pixels import PixelScaler
from viashap.images.sources import Images
from viashap.neural.loop import Rows, TensorRows
from viashap.neural.objectives import Losses

_CELLS_KEPT_ON_A_GPU = 2**29
_CROP_SHARE = 8  # an image moves by up to an eighth of its side


@dataclass(frozen=True)
class ImageRows:
    """As `(pixels, *labels)`. Each of `labels` has an entry for each of `positions`."""

    images: Images
    positions: np.ndarray
    labels: tuple[Tensor, ...] = ()
    device: torch.device | None = None

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, positions: Tensor) -> tuple[Tensor, ...]:
        chosen = positions.cpu()
        pixels = torch.from_numpy(self.images.take(self.positions[chosen.numpy()]))
        return tuple(each.to(self.device) for each in (pixels, *(label[chosen] for label in self.labels)))

    def to(self, device: torch.device) -> Rows:
        if device.type == "cuda" and len(self) * np.prod(self.images.shape) <= _CELLS_KEPT_ON_A_GPU:
            return TensorRows(*self.take(torch.arange(len(self)))).to(device)
        return replace(self, device=device)


class OnPixels(nn.Module):
    """An objective, for batches that start with raw pixels."""

    def __init__(self, objective: nn.Module, scaler: PixelScaler, crop: bool, flip: bool) -> None:
        super().__init__()
        self.objective, self.scaler, self.crop, self.flip = objective, scaler, crop, flip

    def hidden_matrices(self) -> list[Tensor]:
        return self.objective.hidden_matrices()  # type: ignore[operator]

    def forward(self, batch: tuple[Tensor, ...], generator: torch.Generator) -> Losses:
        x = self.scaler(batch[0])
        if self.training and (self.crop or self.flip):
            x = augmented(x, self.crop, self.flip, generator)
        return self.objective((x, *batch[1:]), generator)


def augmented(x: Tensor, crop: bool, flip: bool, generator: torch.Generator) -> Tensor:
    """Each of (B, H, W, C) shifted at random, with its border mirrored in, and half of them flipped left to right."""

    def shifted(side: int) -> Tensor:
        reach = side // _CROP_SHARE if crop else 0
        shift = torch.randint(-reach, reach + 1, (len(x), 1), generator=generator, device=x.device)
        places = (torch.arange(side, device=x.device) + shift).abs()
        return side - 1 - (side - 1 - places).abs()

    rows, columns = shifted(x.shape[1]), shifted(x.shape[2])
    if flip:
        is_flipped = torch.rand(len(x), 1, generator=generator, device=x.device) < 0.5
        columns = torch.where(is_flipped, columns.flip(1), columns)
    return x[torch.arange(len(x), device=x.device)[:, None, None], rows[:, :, None], columns[:, None]]
