"""The objectives of image networks. With hundreds of players, coalitions must be spent with more care."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from viashap.images.patches import GatedNetwork, PatchLayout, PatchNetwork
from viashap.losses.base import Loss
from viashap.neural.objectives import Losses, ViaShapObjective
from viashap.neural.value_functions import MarginalValue
from viashap.settings.shapley_loss import ShapleyLoss

_MASKED_SHARE = 0.5  # of each batch; masked images are the main cost
_SMOOTHING = 0.1
_LEAST_SHARE_PRESENT = 0.05


class PredictionObjective(nn.Module):
    def __init__(self, network: PatchNetwork, loss: Loss) -> None:
        super().__init__()
        self.network, self.loss = network, loss

    def hidden_matrices(self) -> list[Tensor]:
        return self.network.hidden_matrices()

    def forward(self, batch: tuple[Tensor, ...], generator: torch.Generator) -> Losses:
        x, y, weight = batch
        prediction = (_smoothed_loss(self.loss, self.network(x), y) * weight).mean()
        return {"loss": prediction, "prediction_loss": prediction}


class MixedObjective(PredictionObjective):
    """CutMix (Yun et al., 2019) by whole patches, which keeps a network from remembering its training images.

    A rectangle of each image comes from its neighbour in the batch, and each label counts by its share of the area.
    """

    def forward(self, batch: tuple[Tensor, ...], generator: torch.Generator) -> Losses:
        if not self.training:
            return super().forward(batch, generator)
        x, y, weight = batch
        is_swapped = rectangles(len(x), self.network.layout, generator)
        scores = self.network(torch.where(is_swapped[..., None], x.roll(1, 0), x))
        share = is_swapped.float().mean((1, 2))
        own = _smoothed_loss(self.loss, scores, y) * weight
        neighbours = _smoothed_loss(self.loss, scores, y.roll(1, 0)) * weight.roll(1, 0)
        prediction = ((1 - share) * own + share * neighbours).mean()
        return {"loss": prediction, "prediction_loss": prediction}


class PatchObjective(PredictionObjective):
    """ViaSHAP's two losses, and the prediction loss of the masked images.

    A network that recognises an image from any part of it, with a score in proportion to that part, has a nearly
    additive game. The third loss asks for that.
    """

    network: GatedNetwork

    def __init__(self, network: GatedNetwork, game: MarginalValue, loss: Loss, settings: ShapleyLoss) -> None:
        super().__init__(network, loss)
        self.game, self.settings = game, settings

    def forward(self, batch: tuple[Tensor, ...], generator: torch.Generator) -> Losses:
        x, y, weight = batch
        count, bias = max(1, int(len(x) * _MASKED_SHARE)), self.network.bias
        present, importance = even_coalitions(count, self.settings.coalitions, self.network.layout.players, generator)
        masked = self.game.fill(x[:count], present, self.game.background).flatten(0, 1)
        # One call, so that batch norm has one set of statistics and the game trained is the game served.
        scores, values = self.network.scores_and_values(torch.cat([x, masked]), count)
        worth = scores[len(x) :].unflatten(0, present.shape[:2])

        claimed = bias + torch.bmm(present.float(), values)
        residual = (
            self.loss.link(worth, torch) - self.loss.link(claimed, torch)
            if self.settings.link == "both"
            else worth - claimed
        )
        if self.settings.pair_difference:
            residual, importance = (residual[:, ::2] - residual[:, 1::2]) / 2, importance[:, ::2]
        shapley = (residual.square().mean(2) * importance).mean()

        share = present.float().mean(2).T
        whole = bias + (worth.transpose(0, 1) - bias) / share.clamp(min=_LEAST_SHARE_PRESENT)[..., None]
        partial = (_smoothed_loss(self.loss, whole, y[:count]) * 2 * share * weight[:count]).mean()
        prediction = (_smoothed_loss(self.loss, scores[: len(x)], y) * weight).mean()
        return {
            "loss": prediction + partial + self.settings.beta * shapley,
            "prediction_loss": prediction,
            "masked_loss": partial,
            "shapley_loss": shapley,
        }


class UnlinkedObjective(ViaShapObjective):
    """The paper's objective for images, whose scores fit the labels by squared error."""

    def _prediction_loss(self, scores: Tensor, y: Tensor) -> Tensor:
        # The values are centred across the classes, so the flags must be too. Two classes have one output.
        classes = max(2, self.loss.outputs)
        flags = functional.one_hot(y, classes)[:, -self.loss.outputs :] - 1 / classes
        return (scores - flags).square().mean(1)


def _smoothed_loss(loss: Loss, scores: Tensor, y: Tensor) -> Tensor:
    """Label smoothing bounds the scores, and with them the residuals."""
    logits = torch.cat([torch.zeros_like(scores), scores], -1) if loss.outputs == 1 else scores
    return (1 - _SMOOTHING) * loss.value(scores, y, torch) - _SMOOTHING * logits.log_softmax(-1).mean(-1)


def rectangles(count: int, layout: PatchLayout, generator: torch.Generator) -> Tensor:
    """Masks (count, H, W) of the pixels of all patches between two that are drawn at random."""

    def span(patches: int) -> Tensor:
        ends = torch.randint(patches, (count, 2), generator=generator, device=generator.device).sort().values
        patch = torch.arange(patches * layout.patch_size, device=generator.device) // layout.patch_size
        return (ends[:, :1] <= patch) & (patch <= ends[:, 1:])

    rows, columns = map(span, layout.grid)
    return rows[:, :, None] & columns[:, None]


def even_coalitions(rows: int, count: int, players: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """Paired coalitions (rows, count, players) with all sizes equally likely, and weights that restore the kernel.

    The kernel spends most draws on nearly empty or full images, which say little of most patches.
    """
    device, pairs = generator.device, (count + 1) // 2
    sizes = torch.arange(1, players, device=device)
    kernel = 1 / (sizes * (players - sizes))
    size = torch.randint(1, players, (rows, pairs), generator=generator, device=device)
    present = torch.rand(rows, pairs, players, generator=generator, device=device).argsort(-1) < size[..., None]
    importance = (kernel / kernel.mean())[size - 1].repeat_interleave(2, 1)
    return torch.stack([present, ~present], 2).flatten(1, 2)[:, :count], importance[:, :count]
