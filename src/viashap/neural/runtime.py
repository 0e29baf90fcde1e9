"""Where torch runs, and how its tensors reach a kernel."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from viashap.notices import InputError, warn_user

_SEEDING, _SETTING = threading.RLock(), threading.Lock()
_set_aside: list[torch.dtype] = []  # the user's default type, once for each call that is under way


def use_kernel(x: Tensor) -> bool:
    """Kernels take float32 on the CPU. Anything else, and a graph being exported, takes plain torch."""
    return x.is_cpu and x.dtype == torch.float32 and not torch.compiler.is_compiling()


def array(x: Tensor) -> np.ndarray:
    """A contiguous view of a tensor, for a kernel."""
    return x.detach().contiguous().numpy()


def interpolate(table: Tensor, row: Tensor, fraction: Tensor) -> Tensor:
    """Blend each `row` of `table` (rows, width) with the next. Exact at both ends."""
    flat, fraction = row.reshape(-1), fraction[..., None]
    low, high = (table.index_select(0, rows).reshape(*row.shape, table.shape[1]) for rows in (flat, flat + 1))
    return low * (1 - fraction) + high * fraction


def training_device(asked: object) -> torch.device:
    if asked == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(asked)  # type: ignore[call-overload]
    except (RuntimeError, TypeError):
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise InputError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:<number>', not {asked!r}.", parameter="device")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"device is {asked!r}, but torch sees no such GPU. Use 'auto' or 'cpu'.", parameter="device")
    return device


def scoring_device(asked: object) -> torch.device:
    """A GPU only if it was asked for by name, and is here: for a request of a few rows the CPU is faster."""
    if str(asked).startswith("cuda"):
        if (torch.device(str(asked)).index or 0) < torch.cuda.device_count():
            return torch.device(str(asked))
        warn_user(f"device is {asked!r}, which is not here: scoring on the CPU.", parameter="device")
    return torch.device("cpu")


@contextmanager
def in_float32() -> Iterator[None]:
    """Torch's default type is set for the whole process, so another is set aside until our last thread is done."""
    if torch.get_default_dtype() == torch.float32 and not _set_aside:
        yield
        return
    with _SETTING:
        _set_aside.append(_set_aside[0] if _set_aside else torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
    try:
        yield
    finally:
        with _SETTING:
            own = _set_aside.pop()
            torch.set_default_dtype(torch.float32 if _set_aside else own)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For building modules, which draw their first weights from the global generator. It is left as it was."""
    with _SEEDING, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


@contextmanager
def training_mode() -> Iterator[None]:
    """Whatever mode the caller has put torch in."""
    with in_float32(), torch.inference_mode(False), torch.autocast("cpu", enabled=False):
        yield
