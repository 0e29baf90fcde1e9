"""The two losses: of the prediction, and of the values against the worth of coalitions."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from viashap.settings import Settings, check_option, check_positive, check_whole

Task = Literal["binary", "multiclass", "regression"]

# The Σφ² below which values count as small. At even odds, the squared error is 8 times as curved as the cross-entropy.
_SMALL_VALUES = {"binary": 8.0, "multiclass": 8.0, "regression": 1.0}
_MOST_BOOST = 32


@dataclass(repr=False, kw_only=True)
class ShapleyLoss(Settings):
    """How a learned backbone is taught its own Shapley values.

    Parameters
    ----------
    beta : float
        The weight of the Shapley loss beside the prediction loss. With 0 the values are not Shapley values.
    coalitions : int
        Drawn for each row and step, in complementary pairs.
    pair_difference : bool
        Penalise half the difference of a pair's residuals. Its minimum is at the same values as the plain
        residual's, but it charges the model nothing for pairwise interactions.
    efficiency : bool
        Measure each coalition from the worth of the empty one, rather than from the bias.
    link : {"prediction", "both", "none"}
        Which losses see probabilities rather than raw scores. With "none", a classifier fits its labels by
        squared error.
    relative : bool
        Raise β while the values are small, so that a weak signal is explained as closely as a strong one. Only a gated
        network of a table does so.
    """

    beta: float = 2.0
    coalitions: int = 2
    pair_difference: bool = True
    efficiency: bool = True
    link: str = "prediction"
    relative: bool = True

    name = "shapley_loss"

    def check(self) -> None:
        check_positive(self.beta, "beta", or_zero=True)
        check_whole(self.coalitions, "coalitions")
        check_option(self.pair_difference, (True, False), "pair_difference")
        check_option(self.efficiency, (True, False), "efficiency")
        check_option(self.link, ("prediction", "both", "none"), "link")
        check_option(self.relative, (True, False), "relative")
        if self.pair_difference and self.coalitions % 2:
            raise ValueError(f"pair_difference needs an even number of coalitions, not {self.coalitions}.")


def prediction_loss(task: Task, scores: Tensor, y: Tensor) -> Tensor:
    """Each row's loss, for `scores` (..., B, O). `y` is (B,) class numbers, or (B, O) for regression."""
    if task == "regression":
        return (scores - y).square().mean(-1)
    if task == "binary":
        return functional.softplus(scores[..., 0] * (1 - 2 * y))
    return -scores.log_softmax(-1).gather(-1, y.expand(scores.shape[:-1])[..., None])[..., 0]


def link(task: Task, scores: Tensor) -> Tensor:
    if task == "regression":
        return scores
    return scores.sigmoid() if task == "binary" else scores.softmax(-1)


def shapley_weight(settings: ShapleyLoss, task: Task, values: Tensor) -> Tensor | float:
    """The factor on the Shapley loss of a batch's `values` (B, P, O). No gradient passes, or they would inflate."""
    if not settings.relative:
        return settings.beta
    return settings.beta * (_SMALL_VALUES[task] / values.detach().square().sum(1).mean()).clamp(1, _MOST_BOOST)


def shapley_loss(
    settings: ShapleyLoss, task: Task, values: Tensor, present: Tensor, worth: Tensor, base: Tensor
) -> Tensor:
    """The mean squared residual v(S) − base − Σ_S φ.

    `values` is (B, P, O), `present` (B, K, P), and `worth` (D, B, K, O) holds D independent estimates of v(S).
    `base` broadcasts to `worth`.
    """
    claimed = base + torch.bmm(present.to(values.dtype), values)
    if settings.link == "both":
        residual = link(task, worth.mean(0, keepdim=True)) - link(task, claimed.expand_as(worth).mean(0))
    else:
        residual = worth - claimed
    if settings.pair_difference:
        residual = (residual[:, :, ::2] - residual[:, :, 1::2]) / 2
    loss = residual.mean(0).square()
    if len(residual) > 1:
        # The square of a noisy mean is too high by its variance; left in, that would push the model to be constant.
        loss = loss - residual.var(0) / len(residual)
    return loss.mean()
