"""Several processes that share one fit, as `torchrun` starts them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import torch
from torch import distributed, nn

from viashap.fitting.ranks import Ranks

T = TypeVar("T")


class TorchRanks(Ranks):
    """The ranks of torch's default process group."""

    def __init__(self) -> None:
        self.own = distributed.get_rank()
        self.count = distributed.get_world_size()

    def gather(self, item: T) -> list[T]:
        items: list[Any] = [item] * self.count
        distributed.all_gather_object(items, item)
        return items

    def add_up(self, array: np.ndarray) -> np.ndarray:
        total = torch.tensor(array, device="cuda" if distributed.get_backend() == "nccl" else "cpu")
        distributed.all_reduce(total)
        return total.cpu().numpy()


def shared_among(ranks: Ranks, objective: nn.Module, device: torch.device) -> nn.Module:
    """The objective, with its gradients averaged over the ranks."""
    if ranks.count == 1:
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
        yield TorchRanks(), device
    finally:
        if is_ours:
            distributed.destroy_process_group()
