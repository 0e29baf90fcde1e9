"""The state of an unfinished fit, written after every epoch.

The file is NumPy's zip of arrays, which has a checksum for each and holds no code. One of them is the JSON that says
where the others belong.
"""

import io
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from viashap.io.atomic import replacing
from viashap.model.tagged_json import decode_json, encode_json

_UNREADABLE = (EOFError, LookupError, OSError, TypeError, ValueError, zipfile.BadZipFile)
_ARRAY = "checkpoint array"  # the key of what stands for an array in the JSON


class Checkpoint:
    """One file for all stages of a fit. `fingerprint` stands for the data and settings that it belongs to.

    A stage's state is any nest of dicts, lists, arrays and plain values.
    """

    def __init__(self, path: Path, fingerprint: str, seed: int) -> None:
        self.path = path
        self._content: dict[str, Any] = {"fingerprint": fingerprint, "seed": seed, "stages": {}}
        if not path.parent.is_dir():
            raise FileNotFoundError(f"The folder of the checkpoint {path} does not exist.")
        if path.exists():
            self._content = self._load()
            if self._content["fingerprint"] != fingerprint:
                raise ValueError(
                    f"The checkpoint {path} belongs to a fit with other data, settings or release of viashap. "
                    "Delete it, or choose another path."
                )

    @property
    def seed(self) -> int:
        """The seed of the fit's first start, which matters when `random_state` is None."""
        return self._content["seed"]

    def read(self, stage: str) -> dict[str, Any] | None:
        return self._content["stages"].get(stage)

    def write(self, stage: str, state: dict[str, Any]) -> None:
        self._content["stages"][stage] = state
        arrays: dict[str, Any] = {}
        outline = encode_json(_without_arrays(self._content, arrays))
        with replacing(self.path) as draft, draft.open("wb") as file:
            np.savez(file, outline=np.frombuffer(outline.encode(), np.uint8), **arrays)

    def _load(self) -> dict[str, Any]:
        file = io.BytesIO(self.path.read_bytes())
        try:
            with np.load(file, allow_pickle=False) as arrays:
                content = _with_arrays(decode_json(arrays["outline"].tobytes().decode(), {}), arrays)
            return {name: content[name] for name in self._content}
        except _UNREADABLE as error:
            raise ValueError(
                f"{self.path} is damaged, or is not a viashap checkpoint. Delete it, or choose another path."
            ) from error


def _without_arrays(nest: Any, arrays: dict[str, Any]) -> Any:
    """The nest with a name in place of each array, which moves to `arrays`."""
    if isinstance(nest, np.ndarray):
        name = f"array {len(arrays)}"
        arrays[name] = nest
        return {_ARRAY: name}
    if isinstance(nest, dict):
        return {key: _without_arrays(item, arrays) for key, item in nest.items()}
    if isinstance(nest, list):
        return [_without_arrays(item, arrays) for item in nest]
    return nest


def _with_arrays(nest: Any, arrays: Any) -> Any:
    if isinstance(nest, dict) and _ARRAY in nest:
        return arrays[nest[_ARRAY]]
    if isinstance(nest, dict):
        return {key: _with_arrays(item, arrays) for key, item in nest.items()}
    if isinstance(nest, list):
        return [_with_arrays(item, arrays) for item in nest]
    return nest
