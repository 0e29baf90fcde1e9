"""The settings of the image backbones."""

import os
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

from viashap.settings import Settings, check_option, check_whole


@dataclass(frozen=True)
class ResNetPlan:
    stem_width: int
    widths: list[int]
    depths: list[int]
    bottleneck: bool
    imagenet_stem: bool = False


@dataclass(repr=False)
class ImageBackbone(Settings):
    """A convolutional network that emits one value for each patch and class."""

    width: int = 64
    _: KW_ONLY
    head: str = "gated"

    def check(self) -> None:
        check_whole(self.width, "width")
        check_option(self.head, ("gated", "plain"), "head")


@dataclass(repr=False, kw_only=True)
class ResNet(ImageBackbone):
    pretrained: str | os.PathLike[str] | None = None

    depths: ClassVar[tuple[int, ...]]
    bottleneck: ClassVar[bool]

    def plan(self) -> ResNetPlan:
        widths = [int(self.width) * (4 if self.bottleneck else 1) * 2**stage for stage in range(len(self.depths))]
        return ResNetPlan(int(self.width), widths, list(self.depths), self.bottleneck)


class ResNet18(ResNet):
    """A ResNet with basic blocks, which learns its maps.

    Args:
        width: Channels in the first stage. The cost grows with its square.
        head: `"gated"` gives an absent patch exactly 0, and has a decoder that refines the map. `"plain"` is the
            paper's: one 1 × 1 convolution, on a ResNet that keeps the full resolution until its last stage.
        pretrained: A name on the Hugging Face Hub, or a folder, of a transformers ResNet with the same kind of blocks.
            Its widths and depths then replace these.

    Examples:
        >>> from viashap import ResNet18, ViaShapImageClassifier
        >>> ViaShapImageClassifier(ResNet18(width=32), patch_size=8).backbone
        ResNet18(width=32)
    """

    name, depths, bottleneck = "resnet18", (2, 2, 2, 2), False


class ResNet50(ResNet):
    """A ResNet with bottleneck blocks, which learns its maps. Its settings are those of `ResNet18`.

    Examples:
        >>> from viashap import ResNet50, ViaShapImageClassifier
        >>> ViaShapImageClassifier(ResNet50(pretrained='microsoft/resnet-50'), patch_size=8).backbone
        ResNet50(pretrained='microsoft/resnet-50')
    """

    name, depths, bottleneck = "resnet50", (3, 4, 6, 3), True


class UNet(ImageBackbone):
    """A small U-Net, which learns its maps.

    Args:
        width: Channels in the first stage. The cost grows with its square.
        head: `"gated"` gives an absent patch exactly 0, and has a decoder that refines the map. `"plain"` is the
            paper's: one 1 × 1 convolution.

    Examples:
        >>> from viashap import UNet, ViaShapImageClassifier
        >>> ViaShapImageClassifier(UNet(width=16), patch_size=8).backbone
        UNet(width=16)
    """

    name = "unet"


@dataclass(repr=False)
class ExactCNN(Settings):
    """A network that sees each patch alone, under a sum of cosine units. Its maps are exact Shapley values.

    Args:
        width: Channels in the first layer. All other layers, and the number of units, grow in proportion to it, so
            the cost grows with its square.

    Examples:
        >>> from viashap import ExactCNN, ViaShapImageClassifier
        >>> ViaShapImageClassifier(ExactCNN(width=16), patch_size=8).backbone
        ExactCNN(width=16)
    """

    width: int = 48

    name = "exact"

    def check(self) -> None:
        check_whole(self.width, "width")


PAPER_IMAGE_BACKBONES = (ResNet18, ResNet50, UNet)
IMAGE_BACKBONES = (*PAPER_IMAGE_BACKBONES, ExactCNN)
