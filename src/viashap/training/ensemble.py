"""The exact backbone's objective, and the weighting of its kinds by their held-out scores."""

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor, nn

from viashap.networks.members import Members
from viashap.training.loop import TensorRows
from viashap.training.losses import Task, prediction_loss
from viashap.training.ranks import Ranks
from viashap.training.sampling import ALWAYS_HELD

VALIDATION_BATCH = 2048

# Members grow overconfident while they still rank rows better. `stack` will shrink them, so that must not stop them.
_SHRINKS = (0.85, 0.7, 0.55)
_STACKED_CELLS = 500_000
_PULL_TO_EQUAL = 5.0  # in held-out rows: with few, the kinds keep about equal weights
_LEAST_SHARE = 0.1  # a lighter kind would cost `explain` more than it adds


class MembersObjective(nn.Module):
    """The prediction loss alone. A batch is `(x, y, weight, fold)`; a member learns from all folds but its own.

    Members learn what to add to `constant`, the best score that ignores the row, which weight decay then spares.
    """

    constant: Tensor
    member_folds: Tensor

    def __init__(self, members: Members, constant: Tensor, task: Task, folds: int) -> None:
        super().__init__()
        self.members, self.task = members, task
        self.register_buffer("constant", constant, persistent=False)
        self.register_buffer("member_folds", torch.arange(len(members.bias))[:, None] % folds, persistent=False)

    def forward(self, batch: tuple[Tensor, ...], generator: torch.Generator) -> dict[str, Tensor]:
        x, y, weight, fold = batch
        used = self._holds_out(fold) != self.training
        scores, shares = self.members(x, used, generator), used * weight / used.sum().clamp(min=1)
        loss = (prediction_loss(self.task, self.constant + scores, y) * shares).sum()
        best = loss
        for shrink in () if self.training else _SHRINKS:
            best = best.minimum((prediction_loss(self.task, self.constant + shrink * scores, y) * shares).sum())
        return {"loss": best, "prediction_loss": loss}

    @torch.no_grad()
    def held_out_scores(self, x: Tensor, fold: Tensor) -> Tensor:
        """Each row's mean score among the members that did not learn from it."""
        used = self._holds_out(fold)
        return (self.members(x, used) * used[..., None]).sum(0) / used.sum(0)[:, None]

    def _holds_out(self, fold: Tensor) -> Tensor:
        return (fold == self.member_folds) | (fold == ALWAYS_HELD)


def stack(objectives: list[MembersObjective], validation: TensorRows, ranks: Ranks) -> np.ndarray:
    """The kinds' weights, none negative, that minimise the held-out loss."""
    constant, kinds = objectives[0].constant, len(objectives)
    if not (rows := ranks.total(len(validation))):
        return np.full(kinds, 1 / kinds)
    x, y, weight, fold = (tensor[:: 1 + rows * len(constant) // _STACKED_CELLS] for tensor in validation.tensors)
    batches = list(zip(x.split(VALIDATION_BATCH), fold.split(VALIDATION_BATCH), strict=True))
    scores = torch.stack([torch.cat([each.held_out_scores(*batch) for batch in batches]) for each in objectives], -1)
    scores, y, weight = map(torch.cat, zip(*ranks.gather((scores.double(), y, weight)), strict=True))

    @torch.enable_grad()
    def cost(point: np.ndarray, equal: Tensor) -> tuple[float, np.ndarray]:
        weights = torch.tensor(point, requires_grad=True)
        loss = (prediction_loss(objectives[0].task, constant + (scores * weights).sum(-1), y) * weight).mean()
        total = (loss + 1e-6).log() + _PULL_TO_EQUAL / len(y) * (weights - equal).square().sum()
        return total.item(), torch.autograd.grad(total, weights)[0].numpy()

    def solve(kept: np.ndarray) -> np.ndarray:
        equal, bounds = kept / kept.sum(), [(1e-3, 2.0) if each else (0, 0) for each in kept]
        return minimize(cost, equal, (torch.from_numpy(equal),), jac=True, bounds=bounds).x

    weights = solve(np.ones(kinds, dtype=bool))
    kept = weights >= _LEAST_SHARE * weights.sum()
    return weights if kept.all() else solve(kept)
