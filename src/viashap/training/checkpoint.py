"""The state of an unfinished fit, written after every epoch."""

import pickle
from pathlib import Path
from typing import Any

import torch

from viashap.files import replacing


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
                    f"The checkpoint {path} belongs to a fit with other data or settings. "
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
        with replacing(self.path) as draft, draft.open("wb") as file:
            torch.save(self._content, file)

    def _load(self) -> dict[str, Any]:
        try:
            content = torch.load(self.path, map_location="cpu", weights_only=True)
            return {name: content[name] for name in self._content}
        except (RuntimeError, EOFError, LookupError, TypeError, ValueError, pickle.UnpicklingError) as error:
            raise ValueError(f"{self.path} is not a viashap checkpoint. Delete it, or choose another path.") from error
