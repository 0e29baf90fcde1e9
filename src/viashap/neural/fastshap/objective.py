"""FastSHAP (Jethani et al., 2022): a second network learns the Shapley values of a frozen model."""

import torch
from torch import Tensor, nn

from viashap.neural.base import ShapleyNetwork
from viashap.neural.coalitions import sample_coalitions
from viashap.neural.shapley_loss import shapley_loss
from viashap.neural.value_functions import MarginalValue, Predict
from viashap.settings.shapley_loss import ShapleyLoss


class FastShapObjective(nn.Module):
    """A batch starts with the rows `x`; anything after them is ignored.

    `predict` maps rows to raw scores (B, O). If it is a module, put it in evaluation mode and on the training
    device first: it stays outside this objective, where neither the optimiser nor `train()` reaches it.
    """

    def __init__(
        self, explainer: ShapleyNetwork, predict: Predict, game: MarginalValue, players: int, coalitions: int = 32
    ) -> None:
        super().__init__()
        self.explainer, self.game, self.players = explainer, game, players
        self.predict: Predict = lambda x: predict(x)
        self.settings = ShapleyLoss(coalitions=coalitions, pair_difference=False)
        self.settings.check()

    def hidden_matrices(self) -> list[Tensor]:
        return self.explainer.hidden_matrices()

    def forward(self, batch: tuple[Tensor, ...], generator: torch.Generator) -> dict[str, Tensor]:
        x = batch[0]
        present = sample_coalitions(len(x), self.settings.coalitions, self.players, generator)
        with torch.no_grad():
            worth = (self.game(self.predict, x, present) - self._empty(x)).float()
        loss = shapley_loss(self.settings, self.values(x), present, worth[None], worth.new_zeros(()))
        return {"loss": loss}

    def values(self, x: Tensor) -> Tensor:
        """(B, P, O): the explainer's values, made to add up to the model's v(N) − v(∅)."""
        with torch.no_grad():
            gain = (self.predict(x) - self._empty(x)).float()
        return made_efficient(self.explainer.attribute(x), gain)

    def _empty(self, x: Tensor) -> Tensor:
        return self.predict(self.game.background.to(x.dtype)).double().mean(0)


def made_efficient(values: Tensor, gain: Tensor) -> Tensor:
    """`values` (B, P, O), with what they lack of `gain` (B, O) shared equally among the players."""
    return values + ((gain - values.sum(1)) / values.shape[1])[:, None]
