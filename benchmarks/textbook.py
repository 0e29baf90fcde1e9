"""The KAN layer as a textbook gives it: the baseline that the fused kernel is timed against."""

import torch
from torch import Tensor
from torch.nn import functional


def textbook_layer(x: Tensor, weight: Tensor) -> Tensor:
    """The function of `viashap.neural.kernels.kan.spline_layer`, by the Cox–de Boor recursion."""
    knots, u = torch.linspace(-2.2, 2.2, 12, device=x.device)[:, None], x[:, None]
    basis = ((u >= knots[:-1]) & (u < knots[1:])).to(x.dtype)
    for k in 1, 2, 3:
        rising = (u - knots[: -k - 1]) / (knots[k:-1] - knots[: -k - 1])
        falling = (knots[k + 1 :] - u) / (knots[k + 1 :] - knots[1:-k])
        basis = rising * basis[:, :-1] + falling * basis[:, 1:]
    return functional.linear(torch.cat([basis, functional.silu(u)], 1).flatten(1), weight)
