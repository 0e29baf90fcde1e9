"""The model file: safetensors, with a JSON header and a checksum in its metadata. See `docs/model-file.md`."""

import datetime as dt
import hashlib
import json
import os
from collections.abc import Callable, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import safetensors.torch
import torch
from torch import Tensor, nn

from viashap.files import replacing
from viashap.settings import Settings

FORMAT_VERSION = 1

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
    try:
        with Path(path).open("rb"), safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
    except safetensors.SafetensorError as error:
        raise ModelFileError(f"{path} is not a viashap model file, or is cut short or damaged ({error}).") from None
    if "viashap_format" not in metadata:
        raise ModelFileError(f"{path} is not a viashap model file, or is damaged: it has no format version.")
    if metadata["viashap_format"] != str(FORMAT_VERSION):
        raise ModelFileError(
            f"{path} has format version {metadata['viashap_format']}, and this viashap reads up to {FORMAT_VERSION}. "
            "Upgrade viashap if a newer release wrote it."
        )
    content = bytearray(Path(path).read_bytes())
    place = _checksum_place(content)
    stated, content[place] = bytes(content[place]), _UNSIGNED
    if stated != hashlib.sha256(content).hexdigest().encode() or "model" not in metadata:
        raise ModelFileError(f"{path} is damaged: its content does not match its checksum. Copy or save it again.")
    return metadata["model"], safetensors.torch.load(bytes(content))


def restore(build: Callable[[], Module], tensors: Mapping[str, Tensor], prefix: str) -> Module:
    """Build a module with the stored tensors whose names start with `prefix`. Shapes are checked before it allocates."""
    stored = {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
    with torch.device("meta"):
        expected = build().state_dict()
    for name in sorted(expected.keys() | stored.keys()):
        wanted, found = ((each[name].dtype, *each[name].shape) if name in each else None for each in (expected, stored))
        if wanted != found:
            raise ValueError(f"the tensor {prefix}{name} should be {wanted}, and is {found}")
    with torch.random.fork_rng(devices=[]):
        module = build()
    module.load_state_dict(stored)
    return module.eval()


def encode_json(value: Any) -> str:
    """JSON, with each value that it lacks as an object whose "$" names the type."""
    return json.dumps(_tagged(value), allow_nan=True)


def decode_json(text: str, settings: Mapping[str, type[Settings]]) -> Any:
    readers: dict[str, Callable[[Any], Any]] = {
        "dict": dict,
        "tuple": tuple,
        "array": lambda parts: _array(*parts),
        "decimal": Decimal,
        "bytes": bytes.fromhex,
        "timestamp": lambda parts: pd.Timestamp(parts[0]).tz_convert(parts[1]) if parts[1] else pd.Timestamp(parts[0]),
        "date": dt.date.fromisoformat,
        "timedelta": pd.Timedelta,
        "period": lambda parts: pd.Period(*parts),
        "interval": lambda parts: pd.Interval(*parts),
        "settings": lambda parts: settings[parts[0]](**parts[1]),
    }
    return json.loads(text, object_hook=lambda each: readers[each["$"]](each["value"]) if "$" in each else each)


def _tagged(value: Any) -> Any:
    def tag(kind: str, content: Any) -> dict[str, Any]:
        return {"$": kind, "value": content}

    match value:
        case np.datetime64():
            return _tagged(pd.Timestamp(value))
        case np.timedelta64() | dt.timedelta():
            return tag("timedelta", str(pd.Timedelta(value)))
        case np.generic():
            return _tagged(value.item())
        case None | bool() | int() | float() | str():
            return value
        case Settings():
            return tag("settings", [value.name, _tagged(value.get_params(deep=False))])
        case Mapping():
            if all(isinstance(key, str) and key != "$" for key in value):
                return {key: _tagged(item) for key, item in value.items()}
            return tag("dict", [[_tagged(key), _tagged(item)] for key, item in value.items()])
        case tuple():
            return tag("tuple", [_tagged(item) for item in value])
        case np.ndarray():
            return tag("array", [value.dtype.str, [_tagged(item) for item in value.ravel()], list(value.shape)])
        case set() | frozenset():
            return [_tagged(item) for item in sorted(value, key=str)]
        case Decimal():
            return tag("decimal", str(value))
        case bytes():
            return tag("bytes", value.hex())
        case dt.datetime():
            return tag("timestamp", [value.isoformat(), getattr(value.tzinfo, "key", None)])
        case dt.date():
            return tag("date", value.isoformat())
        case pd.Period():
            return tag("period", [str(value), value.freqstr])
        case pd.Interval():
            return tag("interval", [_tagged(value.left), _tagged(value.right), value.closed])
        case np.random.RandomState():
            return None
        case torch.device() | os.PathLike():
            return str(value)
    if np.iterable(value):
        return [_tagged(item) for item in value]
    raise TypeError(f"A model file cannot hold {value!r}, of type {type(value).__name__}. Use text or numbers.")


def _array(dtype: str, items: list[Any], shape: list[int]) -> np.ndarray:
    cells = np.fromiter(items, dtype=object)
    # Text takes the width that it needs, so that a header cannot ask for any amount of memory.
    return cells.astype(np.dtype(dtype).kind if np.dtype(dtype).kind in "USV" else dtype).reshape(shape)


def _checksum_place(content: bytearray) -> slice:
    start = content.find(_CHECKSUM_KEY) + len(_CHECKSUM_KEY)
    return slice(start, start + len(_UNSIGNED))
