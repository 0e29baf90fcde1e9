"""The loss of a network's values against the worth of coalitions."""

import torch
from torch import Tensor

from viashap.losses.base import Loss
from viashap.settings.shapley_loss import ShapleyLoss

_MOST_BOOST = 32


def shapley_weight(settings: ShapleyLoss, loss: Loss, values: Tensor) -> Tensor | float:
    """The factor on the Shapley loss of a batch's `values` (B, P, O). No gradient passes, or they would inflate."""
    if not settings.relative:
        return settings.beta
    # The Σφ² below which values count as small. At even odds, squared error is 8 times as curved as the log loss.
    small = 1.0 if loss.classes is None else 8.0
    return settings.beta * (small / values.detach().square().sum(1).mean()).clamp(1, _MOST_BOOST)


def shapley_loss(
    settings: ShapleyLoss, values: Tensor, present: Tensor, worth: Tensor, base: Tensor, loss: Loss | None = None
) -> Tensor:
    """The mean squared residual v(S) − base − Σ_S φ.

    `values` is (B, P, O), `present` (B, K, P), and `worth` (D, B, K, O) holds D independent estimates of v(S).
    `base` broadcasts to `worth`. The link, if the settings ask for one, is that of `loss`.
    """
    claimed = torch.bmm(present.to(values.dtype), values)
    if settings.link == "both" and loss is not None:
        residual = _linked_residual(settings, claimed, worth.mean(0), base.expand_as(worth).mean(0), loss)[None]
    else:
        residual = worth - base - claimed
    if settings.pair_difference:
        residual = (residual[:, :, ::2] - residual[:, :, 1::2]) / 2
    squares = residual.mean(0).square()
    if len(residual) > 1:
        # The square of a noisy mean is too high by its variance; left in, that would push the model to be constant.
        squares = squares - residual.var(0) / len(residual)
    return squares.mean()


def _linked_residual(settings: ShapleyLoss, claimed: Tensor, worth: Tensor, base: Tensor, loss: Loss) -> Tensor:
    """The residual in the prediction's units."""
    if settings.efficiency and loss.classes is not None:
        # The authors' code adds two probabilities, σ(v(∅)) + σ(Σ_S φ), and the published results rest on that.
        return loss.link(worth, torch) - loss.link(base, torch) - loss.link(claimed, torch)
    return loss.link(worth, torch) - loss.link(base + claimed, torch)
