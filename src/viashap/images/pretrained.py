"""A ResNet's published weights, copied into our own layers, so that the saved model needs no other library."""

from typing import Any

import torch
from torch import nn

from viashap.images.convolutions import convolutions
from viashap.settings.image_backbones import ResNet, ResNetPlan


def read_pretrained(backbone: ResNet) -> tuple[ResNetPlan, Any]:
    """The layout, and the transformers model that holds the weights."""
    try:
        from transformers import AutoConfig, ResNetModel
    except ImportError as error:
        raise ImportError("Pretrained weights need transformers: pip install 'viashap[pretrained]'.") from error

    name, blocks = str(backbone.pretrained), "bottleneck" if backbone.bottleneck else "basic"
    needed = {
        "model_type": "resnet",
        "layer_type": blocks,
        "hidden_act": "relu",
        "downsample_in_first_stage": False,
        "downsample_in_bottleneck": False,
    }
    try:
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        for field, value in needed.items():
            if getattr(config, field, False) != value:
                raise ValueError(f"its {field} is {getattr(config, field, None)!r}, and must be {value!r}")
        loaded: Any = ResNetModel.from_pretrained(name, use_safetensors=True, output_loading_info=True)
        source, report = loaded
        if report["missing_keys"]:
            raise ValueError(f"it lacks the weights {min(report['missing_keys'])}")
    except (OSError, ValueError) as error:
        raise ValueError(f"pretrained={name!r} is not a ResNet that {backbone.name} can start from: {error}") from error
    plan = ResNetPlan(config.embedding_size, list(config.hidden_sizes), list(config.depths), backbone.bottleneck, True)
    return plan, source


@torch.no_grad()
def copy_weights(source: nn.Module, trunk: nn.Module, channels: int) -> None:
    """Inputs past the image's `channels` start with no weight."""
    kernels = [each.weight for each in source.modules() if isinstance(each, nn.Conv2d)]
    norms = [each for each in source.modules() if isinstance(each, nn.BatchNorm2d)]
    if kernels[0].shape[1] != channels:
        # An image whose channels are all equal then gets the response of that grey.
        kernels[0] = kernels[0].sum(1, keepdim=True).expand(-1, channels, -1, -1) / channels
    for layer, kernel, norm in zip(convolutions(trunk), kernels, norms, strict=True):
        layer.kernel.zero_()[:, : kernel.shape[1]] = kernel
        layer.norm.load_state_dict(norm.state_dict())
