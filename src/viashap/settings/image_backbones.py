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
    """A convolutional network that emits one value for each patch and class.

    Parameters
    ----------
    width : int
        Channels in the first stage. The cost grows with its square.
    head : {"gated", "plain"}
        "gated" gives an absent patch exactly 0, and has a decoder that refines the map. "plain" is the paper's: one
        1 × 1 convolution, on a ResNet that keeps the full resolution until its last stage.
    """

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
    """`width` and `head` are those of every image backbone.

    `pretrained` is a name on the Hugging Face Hub, or a folder, of a transformers ResNet with basic blocks. Its
    widths and depths then replace these.
    """

    name, depths, bottleneck = "resnet18", (2, 2, 2, 2), False


class ResNet50(ResNet):
    """As `ResNet18`, with bottleneck blocks: `ResNet50(pretrained="microsoft/resnet-50")`."""

    name, depths, bottleneck = "resnet50", (3, 4, 6, 3), True


class UNet(ImageBackbone):
    """`width` and `head` are those of every image backbone."""

    name = "unet"


@dataclass(repr=False)
class ExactCNN(Settings):
    """A network that sees each patch alone, under a sum of cosine units. Its maps are exact Shapley values.

    Args:
        width: Channels in the first layer. All other layers, and the number of units, grow in proportion to it, so
            the cost grows with its square.
    """

    width: int = 48

    name = "exact"

    def check(self) -> None:
        check_whole(self.width, "width")


PAPER_IMAGE_BACKBONES = (ResNet18, ResNet50, UNet)
IMAGE_BACKBONES = (*PAPER_IMAGE_BACKBONES, ExactCNN)
