"""The state of an unfinished fit, written after every epoch."""

import io
import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch

from viashap.io.atomic import replacing

_UNREADABLE = (EOFError, LookupError, RuntimeError, TypeError, ValueError, pickle.UnpicklingError, zipfile.BadZipFile)


class Checkpoint:
    """One file for all stages of a fit. `fingerprint` stands for the data and settings that it belongs to."""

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
        """That of the fit's first start, which matters when `random_state` is None."""
        return self._content["seed"]

    def read(self, stage: str) -> dict[str, Any] | None:
        return self._content["stages"].get(stage)

    def write(self, stage: str, state: dict[str, Any]) -> None:
        self._content["stages"][stage] = state
        content = io.BytesIO()  # torch's own writer would report a full disk as a failed assertion
        torch.save(self._content, content)
        with replacing(self.path) as draft:
            draft.write_bytes(content.getbuffer())

    def _load(self) -> dict[str, Any]:
        file = io.BytesIO(self.path.read_bytes())
        try:
            if zipfile.ZipFile(file).testzip():  # torch writes checksums, but does not read them
                raise zipfile.BadZipFile
            file.seek(0)
            content = torch.load(file, map_location="cpu", weights_only=True)
            return {name: dict(content)[name] for name in self._content}
        except _UNREADABLE as error:
            raise ValueError(
                f"{self.path} is damaged, or is not a viashap checkpoint. Delete it, or choose another path."
            ) from error
