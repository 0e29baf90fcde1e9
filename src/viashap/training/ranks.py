"""The processes that share one fit. A fit on one process is the case of one rank."""

from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import distributed, nn

T = TypeVar("T")


@dataclass(frozen=True)
class Ranks:
    """Every rank must call `gather`, `total` and `wrap` at the same points, or the others would wait for it."""

    own: int = 0
    count: int = 1

    def gather(self, item: T) -> list[T]:
        """Every rank's item, in the order of the ranks."""
        items: list[Any] = [item] * self.count
        if self.count > 1:
            distributed.all_gather_object(items, item)
        return items

    def total(self, number: int) -> int:
        return sum(self.gather(int(number)))

    def wrap(self, objective: nn.Module, device: torch.device) -> nn.Module:
        """The objective, with its gradients averaged over the ranks."""
        if self.count == 1:
            return objective
        devices = [device] if device.type == "cuda" else None
        # Buffers are fixed, or running statistics that no gradient depends on; sending them would cost every step.
        unsent: dict[str, Any] = {"forward_sync_buffers" if torch.__version__ >= "2.13" else "broadcast_buffers": False}
        return nn.parallel.DistributedDataParallel(objective, devices, **unsent)
