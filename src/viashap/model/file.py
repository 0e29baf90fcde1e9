"""The model file: safetensors, with a JSON header and a checksum in its metadata. See `docs/model-file.md`."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import safetensors.numpy

from viashap.io.atomic import replacing
from viashap.model.tagged_json import encode_json
from viashap.notices import InputError

FORMAT_VERSION = 3

_MOST_HEADER_BYTES = 100_000_000  # safetensors reads no more
_SURROGATE = re.compile("[\ud800-\udfff]")
_UNSIGNED = b"0" * 64
_CHECKSUM_KEY = b'"sha256":"'


class ModelFileError(InputError):
    """A file that is not a whole viashap model that this release can read."""


def write_model_file(path: str | os.PathLike[str], header: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    try:
        check_text(header["state"])
    except ValueError as error:
        raise ModelFileError(f"Cannot write {path}: {error}. Correct it, and fit again.") from None
    metadata = {"viashap_format": str(FORMAT_VERSION), "model": encode_json(header), "sha256": _UNSIGNED.decode()}
    if len(metadata["model"]) > _MOST_HEADER_BYTES / 2:  # its quotes are escaped once more
        raise ModelFileError(f"Cannot write {path}: the model's names and levels are too long for a model file.")
    contiguous = {name: np.array(array, order="C") for name, array in arrays.items()}
    content = bytearray(safetensors.numpy.save(contiguous, metadata))
    place = _checksum_place(content)
    content[place] = hashlib.sha256(content).hexdigest().encode()
    with replacing(path) as draft:
        draft.write_bytes(content)


def read_model_file(path: str | os.PathLike[str]) -> tuple[int, str, dict[str, np.ndarray]]:
    """The format, the JSON header and the arrays, once the checksum has vouched for every byte."""
    # Opened once, so that a save by another process cannot give us one model's header and another's tensors.
    with Path(path).open("rb") as file:
        start, metadata = _read_header(file)
        if "viashap_format" not in metadata:
            raise ModelFileError(f"{path} is not a viashap model file, or is cut short or damaged.")
        if metadata["viashap_format"] not in map(str, range(1, FORMAT_VERSION + 1)):
            raise ModelFileError(
                f"{path} has format version {metadata['viashap_format']}, and this viashap reads up to "
                f"{FORMAT_VERSION}. Upgrade viashap if a newer release wrote it."
            )
        content = bytearray(start + file.read())
    place = _checksum_place(content)
    stated = bytes(content[place])
    content[place] = _UNSIGNED
    if stated != hashlib.sha256(content).hexdigest().encode():
        raise ModelFileError(
            f"{path} is cut short or damaged: its content does not match its checksum. Copy or save it again."
        )
    try:
        return int(metadata["viashap_format"]), metadata["model"], safetensors.numpy.load(bytes(content))
    except (safetensors.SafetensorError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise ModelFileError(f"{path} has tensors that do not match its header ({error}).") from None


def check_text(state: dict[str, Any]) -> None:
    """Refuse a name, a level or a note with half of a surrogate pair, which no page, query or graph can hold."""
    pending = [state.get(part) for part in ("encoder", "target", "edits", "record")]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            pending.extend(value.values())
        elif isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.dtype.kind in "OU"):
            pending.extend(value)
        elif isinstance(value, str) and _SURROGATE.search(value):
            raise ValueError(f"the name or level {value!a} is not valid Unicode text")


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
