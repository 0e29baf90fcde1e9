"""From the user's pixels to a network's input, in which the mean colour is 0."""

import numpy as np
import torch
from torch import Tensor, nn

from viashap.images.sources import Images

_SAMPLED_IMAGES = 2000
_REACH = 50  # deviations


class PixelScaler(nn.Module):
    colour: Tensor
    deviation: Tensor
    brightest: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("colour", torch.zeros(channels))
        self.register_buffer("deviation", torch.ones(channels))
        self.register_buffer("brightest", torch.ones(()))

    @classmethod
    def fit(cls, images: Images, positions: np.ndarray) -> "PixelScaler":
        """From a sample of the images at `positions`."""
        sample = np.sort(np.random.default_rng(0).permutation(positions)[:_SAMPLED_IMAGES])
        means, variances, brightest, is_whole = [], [], -np.inf, True
        for _, pixels in images.batches(positions=sample):
            means.append(pixels.mean((1, 2), dtype=float))
            variances.append(pixels.var((1, 2), dtype=float))
            brightest, is_whole = max(brightest, float(pixels.max())), is_whole and bool((pixels % 1 == 0).all())
        mean = np.concatenate(means)
        deviation = np.sqrt(np.concatenate(variances).mean(0) + mean.var(0))
        scaler = cls(images.shape[2])
        # A whole colour can be painted into the user's own integer images, to check a value from outside.
        scaler.colour[:] = torch.from_numpy(mean.mean(0).round() if is_whole and brightest > 1 else mean.mean(0))
        scaler.deviation[:] = torch.from_numpy(np.where(deviation > 0, deviation, 1))
        scaler.brightest.fill_(brightest)
        return scaler

    def forward(self, pixels: Tensor) -> Tensor:
        return ((pixels.float() - self.colour) / self.deviation).clamp(-_REACH, _REACH)

    def check_range(self, images: Images, argument: str = "X") -> None:
        """Refuse pixels in 0 to 1 for a model of 0 to 255, and the reverse, judging by the first images."""
        pixels = next(images.batches(64))[1]
        given, trained = float(pixels.max()), float(self.brightest)
        if (trained > 100 and 0 < given <= 1 and (pixels % 1).any()) or (0 < trained <= 1 and given > 100):
            raise ValueError(
                f"The pixels of {argument} reach {given:g}, and those that the model learned from reached {trained:g}. "
                f"Put them on the same scale, such as {argument} {'*' if trained > 1 else '/'} 255."
            )
