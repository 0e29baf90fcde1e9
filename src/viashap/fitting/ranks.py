"""The processes that share one fit. A fit on one process is the case of one rank."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from torch import distributed, nn

T = TypeVar("T")


@dataclass(frozen=True)
class Ranks:
    """Every rank must call these methods at the same points, or the others would wait for it."""

    own: int = 0
    count: int = 1

    def gather(self, item: T) -> list[T]:
        """Every rank's item, in the order of the ranks."""
        items: list[Any] = [item] * self.count
        if self.count > 1:
            distributed.all_gather_object(items, item)
        return items

    def concatenate(self, *arrays: np.ndarray) -> list[np.ndarray]:
        """Each of the arrays, with the rows of all ranks."""
        return [np.concatenate(parts) for parts in zip(*self.gather(arrays), strict=True)]

    def total(self, number: int | np.integer) -> int:
        return sum(self.gather(int(number)))

    def add_up(self, array: np.ndarray) -> np.ndarray:
        """The sum of every rank's array."""
        if self.count == 1:
            return array
        total = torch.tensor(array, device="cuda" if distributed.get_backend() == "nccl" else "cpu")
        distributed.all_reduce(total)
        return total.cpu().numpy()

    def wrap(self, objective: nn.Module, device: torch.device) -> nn.Module:
        """The objective, with its gradients averaged over the ranks."""
        if self.count == 1:
            return objective
        devices = [device] if device.type == "cuda" else None
        # Buffers are fixed, or running statistics that no gradient depends on; sending them would cost every step.
        unsent: dict[str, Any] = {"forward_sync_buffers" if torch.__version__ >= "2.13" else "broadcast_buffers": False}
        return nn.parallel.DistributedDataParallel(objective, devices, **unsent)


@contextmanager
def joined(device: torch.device) -> Iterator[tuple[Ranks, torch.device]]:
    """The caller's process group if there is one, else one that lasts for the block; and this rank's device."""
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
        torch.cuda.set_device(device)
    is_ours = not distributed.is_initialized()
    if is_ours:
        # NCCL refuses two ranks on one GPU.
        has_own_gpu = device.type == "cuda" and int(os.environ["LOCAL_WORLD_SIZE"]) <= torch.cuda.device_count()
        distributed.init_process_group("nccl" if has_own_gpu else "gloo")
    try:
        yield Ranks(distributed.get_rank(), distributed.get_world_size()), device
    finally:
        if is_ours:
            distributed.destroy_process_group()
