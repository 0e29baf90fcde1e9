"""The paper's networks, images and FastSHAP, in torch."""

from viashap.extras import require_torch

require_torch("A learned backbone")
