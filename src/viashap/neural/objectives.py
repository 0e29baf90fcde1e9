"""Objectives: modules that turn a batch `(x, y, weight)` into named losses. The one named "loss" is minimised."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from viashap.losses.base import Loss
from viashap.neural.base import ShapleyNetwork
from viashap.neural.coalitions import sample_coalitions
from viashap.neural.shapley_loss import shapley_loss, shapley_weight
from viashap.neural.value_functions import ConditionalValue, MarginalValue
from viashap.settings.shapley_loss import ShapleyLoss

Losses = dict[str, Tensor]

_BACKGROUND_DRAWS = 2  # the fewest that give an unbiased squared residual


class _NetworkObjective(nn.Module):
    def __init__(self, network: ShapleyNetwork, players: int, loss: Loss, settings: ShapleyLoss) -> None:
        super().__init__()
        self.network = network
        self.players = players
        self.loss = loss
        self.settings = settings

    def hidden_matrices(self) -> list[Tensor]:
        return self.network.hidden_matrices()

    def _prediction_loss(self, scores: Tensor, y: Tensor) -> Tensor:
        if self.settings.link == "both" and self.loss.is_centred:
            # The authors' code has squared error here. Beside cross-entropy, their Shapley loss is too weak.
            flags = functional.one_hot(y, self.loss.outputs)
            return (self.loss.link(scores, torch) - flags).square().mean(1)
        return self.loss.value(scores, y, torch)

    def _losses(self, batch: tuple[Tensor, ...], values: Tensor, shapley: Tensor, empty: Tensor) -> Losses:
        _, y, weight, *_ = batch
        prediction = (self._prediction_loss(self.network.bias + values.sum(1), y) * weight).mean()
        if self.settings.pair_difference and self.settings.efficiency:
            # v(∅) cancels in a pair's difference, so efficiency needs a term of its own.
            shapley = shapley + (empty - self.network.bias).square().mean()
        # With no gate the first residuals are large, and more weight on them would keep the network from learning.
        beta = shapley_weight(self.settings, self.loss, values) if self.network.absent_is_zero else self.settings.beta
        return {
            "loss": prediction + beta * shapley,
            "prediction_loss": prediction,
            "shapley_loss": shapley,
        }


class ViaShapObjective(_NetworkObjective):
    """The network is its own black box: a coalition's worth is its score of the masked row."""

    def __init__(
        self, network: ShapleyNetwork, game: MarginalValue, players: int, loss: Loss, settings: ShapleyLoss
    ) -> None:
        super().__init__(network, players, loss, settings)
        self.game = game

    def forward(self, batch: tuple[Tensor, ...], generator: torch.Generator) -> Losses:
        x, background = batch[0], self.game.background
        present = sample_coalitions(len(x), self.settings.coalitions, self.players, generator)
        draws = min(_BACKGROUND_DRAWS, len(background))
        drawn = torch.randint(len(background), (draws, len(x)), generator=generator, device=x.device)
        masked = [self.game.fill(x, present, background[rows]).flatten(0, 1) for rows in drawn]
        empty_rows = background[:0] if self.network.absent_is_zero else background

        # One call, so that batch norm has one set of statistics and the game trained is the game served.
        scores, values = self.network.scores_and_values(torch.cat([x, *masked, empty_rows]), len(x))
        _, worth, empty = scores.tensor_split([len(x), len(scores) - len(empty_rows)])
        empty = empty if len(empty) else self.network.bias[None]
        base = empty[drawn][:, :, None] if self.settings.efficiency else self.network.bias
        shapley = shapley_loss(
            self.settings, values, present, worth.unflatten(0, (draws, *present.shape[:2])), base, self.loss
        )
        return self._losses(batch, values, shapley, empty.mean(0))


class ConditionalObjective(_NetworkObjective):
    """A surrogate learns the network's expected score given a coalition, while the network learns its values."""

    def __init__(
        self, network: ShapleyNetwork, game: ConditionalValue, players: int, loss: Loss, settings: ShapleyLoss
    ) -> None:
        super().__init__(network, players, loss, settings)
        self.game = game

    def forward(self, batch: tuple[Tensor, ...], generator: torch.Generator) -> Losses:
        x = batch[0]
        present = sample_coalitions(len(x), self.settings.coalitions, self.players, generator)
        # Batch norm needs two rows, and the extra one is free to be anything.
        values = self.network.attribute(torch.cat([x, torch.zeros_like(x[:1])]))[:-1]
        estimates = self.game.estimate(x, torch.cat([present, torch.zeros_like(present[:, :1])], 1))
        scores = (self.network.bias + values.sum(1)).detach()
        surrogate = ((estimates - scores[:, None]).square().mean((1, 2)) * batch[2]).mean()

        worth, empty = estimates.detach()[None, :, :-1], estimates.detach()[0, -1]
        base = empty if self.settings.efficiency else self.network.bias
        losses = self._losses(
            batch, values, shapley_loss(self.settings, values, present, worth, base, self.loss), empty
        )
        # Most of the surrogate's error is variance that it cannot remove, and that grows with the model's confidence.
        # It must train the surrogate without counting against an epoch.
        return losses | {"loss": losses["loss"] + surrogate - surrogate.detach(), "surrogate_loss": surrogate}
