"""What a coalition is worth: `(predict, x, present[B, K, P]) -> (B, K, O)`. Training and the solvers share these."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

Predict = Callable[[Tensor], Tensor]


class MarginalValue(nn.Module):
    """Absent cells come from each `background` row (N, *cells) in turn. One row of zeros gives the baseline game.

    `players` (*cells) maps each cell to its player; None makes each cell of a flat row a player.
    """

    background: Tensor
    players: Tensor | None

    def __init__(self, background: Tensor, players: Tensor | None = None) -> None:
        super().__init__()
        self.register_buffer("background", background, persistent=False)
        self.register_buffer("players", players, persistent=False)

    def forward(self, predict: Predict, x: Tensor, present: Tensor) -> Tensor:
        worth = (predict(self.fill(x, present, row[None]).flatten(0, 1)).double() for row in self.background)
        return (sum(worth, torch.zeros(())) / len(self.background)).unflatten(0, present.shape[:2])

    def fill(self, x: Tensor, present: Tensor, absent: Tensor) -> Tensor:
        """(B, K, *cells): the rows `x`, with the cells of absent players from `absent` (B or 1, *cells)."""
        cells = present if self.players is None else present[:, :, self.players]
        return torch.where(cells, x[:, None], absent[:, None])


class ConditionalValue(nn.Module):
    """`surrogate(x, present)` stands in for the expected score, except for the full coalition, which is the score."""

    def __init__(self, surrogate: nn.Module) -> None:
        super().__init__()
        self.surrogate = surrogate

    def forward(self, predict: Predict, x: Tensor, present: Tensor) -> Tensor:
        return torch.where(present.all(2, keepdim=True), predict(x)[:, None], self.estimate(x, present))

    def estimate(self, x: Tensor, present: Tensor) -> Tensor:
        rows = x[:, None].expand(present.shape).flatten(0, 1)
        return self.surrogate(rows, present.flatten(0, 1)).unflatten(0, present.shape[:2])


ValueFunction = MarginalValue | ConditionalValue
