"""ResNets and the U-Net: from an image to feature maps, the finest first."""

import torch
from torch import Tensor, nn

from viashap.images.convolutions import Convolution, Residual, rectified, resized, strides
from viashap.settings.image_backbones import ResNetPlan

_LARGEST_FIRST_STAGE = 64  # pixels a side; the stem shrinks larger images
_PRETRAINED_SIDE = 128  # ImageNet's features need about this many pixels, so smaller images are enlarged


class Trunk(nn.Module):
    widths: list[int]  # of the maps that it returns
    last: int  # the position of the map that it computes last


class ResNetTrunk(Trunk):
    def __init__(self, plan: ResNetPlan, channels: int, side: int, keep_resolution: bool) -> None:
        super().__init__()
        self.widths, self.last = plan.widths, len(plan.widths) - 1
        if plan.imagenet_stem:
            zoom = -(-_PRETRAINED_SIDE // side)
            self.stem = nn.Sequential(
                nn.Upsample(scale_factor=zoom, mode="bilinear") if zoom > 1 else nn.Identity(),
                *rectified(Convolution(channels, plan.stem_width, 7, 2)),
                nn.MaxPool2d(3, 2, 1),
            )
            steps = [1] + [2] * self.last
        else:
            self.stem, side = _stem(channels, plan.stem_width, side)
            steps = [1] * self.last + [2] if keep_resolution else strides(side, len(plan.widths))
        self.stages = nn.ModuleList(
            nn.Sequential(
                Residual(inputs, width, stride, plan.bottleneck),
                *(Residual(width, width, 1, plan.bottleneck) for _ in range(depth - 1)),
            )
            for inputs, width, depth, stride in zip(
                [plan.stem_width, *plan.widths[:-1]], plan.widths, plan.depths, steps, strict=True
            )
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        maps = [self.stem(x)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[1:]


class UNetTrunk(Trunk):
    """Two steps down and one up, as in the paper."""

    def __init__(self, width: int, channels: int, side: int) -> None:
        super().__init__()
        self.widths, self.last = [width, 2 * width, 4 * width], 1
        self.stem, side = _stem(channels, width, side)
        _, first, second = strides(side, 3)
        self.top = rectified(Convolution(width, width))
        self.middle = nn.Sequential(nn.MaxPool2d(first, ceil_mode=True), _twice(width, 2 * width))
        self.bottom = nn.Sequential(nn.MaxPool2d(second, ceil_mode=True), _twice(2 * width, 4 * width))
        self.up = _twice(6 * width, 2 * width)

    def forward(self, x: Tensor) -> list[Tensor]:
        top = self.top(self.stem(x))
        middle = self.middle(top)
        bottom = self.bottom(middle)
        return [top, self.up(torch.cat([middle, resized(bottom, middle.shape[2:])], 1)), bottom]


def _stem(channels: int, width: int, side: int) -> tuple[nn.Sequential, int]:
    """The first layer, and the side of its output."""
    stride = -(-side // _LARGEST_FIRST_STAGE)
    return rectified(Convolution(channels, width, max(3, 2 * stride - 1), stride)), -(-side // stride)


def _twice(inputs: int, outputs: int) -> nn.Sequential:
    return rectified(Convolution(inputs, outputs), Convolution(outputs, outputs))
