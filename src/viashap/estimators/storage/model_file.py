"""The model file: safetensors, with a JSON header and a checksum in its metadata. See `docs/model-file.md`."""

import hashlib
import json
import math
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from viashap.estimators.storage.tagged_json import encode_json
from viashap.files import replacing
from viashap.networks.base import seeded
from viashap.settings import check_float32

FORMAT_VERSION = 1

_MOST_HEADER_BYTES = 100_000_000  # safetensors reads no more
_SPARE_FACTOR, _SPARE_NUMBERS = 4, 2**22  # for the buffers that a module derives rather than stores
_UNSIGNED = b"0" * 64
_CHECKSUM_KEY = b'"sha256":"'

Module = TypeVar("Module", bound=nn.Module)


class ModelFileError(ValueError):
    """A file that is not a whole viashap model that this release can read."""


def write_model_file(path: str | os.PathLike[str], header: dict[str, Any], tensors: Mapping[str, Tensor]) -> None:
    metadata = {"viashap_format": str(FORMAT_VERSION), "model": encode_json(header), "sha256": _UNSIGNED.decode()}
    owned = {
        name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format) for name, tensor in tensors.items()
    }
    content = bytearray(safetensors.torch.save(owned, metadata))
    place = _checksum_place(content)
    content[place] = hashlib.sha256(content).hexdigest().encode()
    with replacing(path) as draft:
        draft.write_bytes(content)


def read_model_file(path: str | os.PathLike[str]) -> tuple[str, dict[str, Tensor]]:
    """The JSON header and the tensors, once the checksum has vouched for every byte."""
    check_float32()
    # Opened once, so that a save by another process cannot give us one model's header and another's tensors.
    with Path(path).open("rb") as file:
        start, metadata = _read_header(file)
        if "viashap_format" not in metadata:
            raise ModelFileError(f"{path} is not a viashap model file, or is cut short or damaged.")
        if metadata["viashap_format"] != str(FORMAT_VERSION):
            raise ModelFileError(
                f"{path} has format version {metadata['viashap_format']}, and this viashap reads up to "
                f"{FORMAT_VERSION}. Upgrade viashap if a newer release wrote it."
            )
        content = bytearray(start + file.read())
    place = _checksum_place(content)
    stated, content[place] = bytes(content[place]), _UNSIGNED
    if stated != hashlib.sha256(content).hexdigest().encode():
        raise ModelFileError(
            f"{path} is cut short or damaged: its content does not match its checksum. Copy or save it again."
        )
    try:
        return metadata["model"], safetensors.torch.load(bytes(content))
    except (safetensors.SafetensorError, LookupError, RuntimeError, ValueError) as error:
        raise ModelFileError(f"{path} has tensors that do not match its header ({error}).") from None


def restore(build: Callable[[], Module], tensors: Mapping[str, Tensor], prefix: str) -> Module:
    """Build a module from the tensors whose names start with `prefix`, in about as much memory as they take."""
    stored = {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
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


def _read_header(file: BinaryIO) -> tuple[bytes, dict[str, str]]:
    """The first bytes and the metadata in them. A foreign file has none, and is not read further."""
    start = file.read(8)
    size = int.from_bytes(start, "little")
    header = file.read(size) if size <= _MOST_HEADER_BYTES else b""
    try:
        return start + header, dict(json.loads(header)["__metadata__"])
    except (LookupError, RecursionError, TypeError, ValueError):
        return start, {}


def _checksum_place(content: bytearray) -> slice:
    start = content.find(_CHECKSUM_KEY) + len(_CHECKSUM_KEY)
    return slice(start, start + len(_UNSIGNED))
