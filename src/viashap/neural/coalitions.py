"""Coalitions drawn from the Shapley kernel."""

import torch
from torch import Tensor


def sample_coalitions(rows: int, count: int, players: int, generator: torch.Generator) -> Tensor:
    """Boolean (rows, count, players), on the generator's device. Each odd coalition complements the one before.

    The size k has weight 1/(k(n − k)), and the members are uniform. One player has no proper coalition, so it gets
    the full and the empty one.
    """
    device, pairs = generator.device, (count + 1) // 2
    sizes = torch.arange(1, max(players, 2), device=device)
    cumulative = (1 / (sizes * (players - sizes)).clamp(min=1)).cumsum(0)
    drawn = torch.rand(rows, pairs, 1, generator=generator, device=device) * cumulative[-1]
    size = 1 + torch.searchsorted(cumulative[:-1], drawn)
    present = torch.rand(rows, pairs, players, generator=generator, device=device).argsort(-1) < size
    return torch.stack([present, ~present], 2).flatten(1, 2)[:, :count]
