"""From the settings of an image backbone to its network."""

from viashap.images.exact import ExactNetwork
from viashap.images.patches import GatedNetwork, PatchLayout, PatchNetwork, PlainNetwork
from viashap.images.pretrained import copy_weights, read_pretrained
from viashap.images.trunks import ResNetTrunk, UNetTrunk
from viashap.neural.runtime import seeded
from viashap.settings.image_backbones import ExactCNN, ImageBackbone, ResNet, ResNetPlan


def build_network(
    backbone: ImageBackbone | ExactCNN, layout: PatchLayout, plan: ResNetPlan | None = None
) -> PatchNetwork:
    """`plan` is that of a pretrained ResNet."""
    if isinstance(backbone, ExactCNN):
        return ExactNetwork(layout, int(backbone.width))
    is_gated, width = backbone.head == "gated", int(backbone.width)
    channels, side = layout.shape[2] + is_gated, max(layout.shape[:2])
    trunk = (
        ResNetTrunk(plan or backbone.plan(), channels, side, keep_resolution=not is_gated)
        if isinstance(backbone, ResNet)
        else UNetTrunk(width, channels, side)
    )
    return GatedNetwork(layout, trunk, width) if is_gated else PlainNetwork(layout, trunk)


def start_network(
    backbone: ImageBackbone | ExactCNN, layout: PatchLayout, seed: int
) -> tuple[PatchNetwork, ResNetPlan | None]:
    """A network with its first weights, and its plan if they are pretrained."""
    with seeded(seed):
        if not isinstance(backbone, ResNet) or backbone.pretrained is None:
            return build_network(backbone, layout), None
        plan, source = read_pretrained(backbone)
        network = build_network(backbone, layout, plan)
    copy_weights(source, network.trunk, layout.shape[2])
    return network, plan
