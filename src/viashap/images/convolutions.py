"""The layers that image networks are made of. They take (B, channels, H, W), laid out channels-last."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from viashap.images import winograd

Size = tuple[int, int]

_SMALLEST_HALVED = 5


class Convolution(nn.Module):
    """A convolution and batch norm. The kernel is held as a matrix, so that Muon can move it."""

    def __init__(self, inputs: int, outputs: int, side: int = 3, stride: int = 1) -> None:
        super().__init__()
        self.side, self.stride = side, stride
        bound = (side * side * inputs) ** -0.5
        self.weight = nn.Parameter(torch.empty(outputs, side * side * inputs).uniform_(-bound, bound))
        self.norm = nn.BatchNorm2d(outputs)

    @property
    def kernel(self) -> Tensor:
        return self.weight.unflatten(1, (self.side, self.side, -1)).permute(0, 3, 1, 2)

    def forward(self, x: Tensor) -> Tensor:
        if self.side == 1 and self.stride > 1:
            # The same as a stride, whose backward pass crashes on CPUs for few channels.
            return self.norm(functional.conv2d(x[:, :, :: self.stride, :: self.stride], self.kernel))
        if self.training and (self.side, self.stride) == (3, 1) and winograd.is_worth_it(x, len(self.weight)):
            return self.norm(winograd.convolve(x, self.weight))
        return self.norm(functional.conv2d(x, self.kernel, stride=self.stride, padding=self.side // 2))


class Residual(nn.Module):
    """The basic or the bottleneck block of He et al. (2016)."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1, bottleneck: bool = False) -> None:
        super().__init__()
        inner = outputs // 4
        self.shortcut = Convolution(inputs, outputs, 1, stride) if inputs != outputs or stride > 1 else nn.Identity()
        self.path = (
            rectified(
                Convolution(inputs, inner, 1), Convolution(inner, inner, 3, stride), Convolution(inner, outputs, 1)
            )
            if bottleneck
            else rectified(Convolution(inputs, outputs, 3, stride), Convolution(outputs, outputs))
        )[:-1]

    def forward(self, x: Tensor) -> Tensor:
        return (self.path(x) + self.shortcut(x)).relu_()


def rectified(*layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(*(part for layer in layers for part in (layer, nn.ReLU(inplace=True))))


def convolutions(module: nn.Module) -> list[Convolution]:
    return [each for each in module.modules() if isinstance(each, Convolution)]


def resized(x: Tensor, size: Size | torch.Size) -> Tensor:
    """Averaged down, or repeated up."""
    height, width = x.shape[2:]
    if (height, width) == tuple(size):
        return x
    if height % size[0] == width % size[1] == 0:
        return functional.avg_pool2d(x, (height // size[0], width // size[1]))
    if height > size[0] or width > size[1]:
        return functional.adaptive_avg_pool2d(x, (size[0], size[1]))
    with torch.autocast(x.device.type, enabled=False):  # it would copy in float32
        return functional.interpolate(x, size, mode="nearest-exact")


def strides(side: int, stages: int) -> list[int]:
    """Each stage after the first halves the resolution, until little is left."""
    return [2 if stage and side / 2 ** (stage - 1) >= _SMALLEST_HALVED else 1 for stage in range(stages)]
