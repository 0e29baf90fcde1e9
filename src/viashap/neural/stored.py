"""A network's weights, to and from the arrays of a model file."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from viashap.model.base import Arrays
from viashap.neural.runtime import in_float32, seeded

_SPARE_FACTOR, _SPARE_NUMBERS = 4, 2**22  # for the buffers that a module derives rather than stores

Module = TypeVar("Module", bound=nn.Module)


def weights_of(**modules: nn.Module) -> Arrays:
    return {
        f"{owner}.{name}": tensor.numpy()
        for owner, each in modules.items()
        for name, tensor in each.state_dict().items()
    }


@in_float32()
def restore(build: Callable[[], Module], arrays: Arrays, prefix: str) -> Module:
    """Build a module from the arrays whose names start with `prefix`, in about as much memory as they take."""
    stored = {
        name.removeprefix(prefix): torch.tensor(array) for name, array in arrays.items() if name.startswith(prefix)
    }
    with seeded(0), _Allowance(_SPARE_FACTOR * sum(map(Tensor.numel, stored.values())) + _SPARE_NUMBERS):
        module = build()
    expected = module.state_dict()
    for name in sorted(expected.keys() | stored.keys()):
        wanted, found = ((each[name].dtype, *each[name].shape) if name in each else None for each in (expected, stored))
        if wanted != found:
            raise ValueError(f"the tensor {prefix}{name} should be {wanted}, and is {found}")
        if stored[name].is_floating_point() and not stored[name].isfinite().all():
            raise ValueError(f"the tensor {prefix}{name} is not finite")
    module.load_state_dict(stored)
    return module.eval()


class _Allowance(TorchFunctionMode):
    """Refuses a new tensor before it is made, once this thread has asked for more than `numbers` in all.

    A trial on torch's meta device would do, but that imports its compiler, which takes seconds and writes to disk.
    """

    def __init__(self, numbers: int) -> None:
        super().__init__()
        self.left = numbers

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function in (torch.empty, torch.zeros, torch.ones, torch.full, torch.rand, torch.randn):
            shape = args or (kwargs["size"],)
            self.left -= abs(math.prod(map(int, shape[0] if isinstance(shape[0], tuple | list) else shape)))
            if self.left < 0:
                raise ValueError("its header describes a larger network than its tensors hold")
        return function(*args, **kwargs or {})
