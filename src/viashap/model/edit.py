"""What a model remembers of an edit."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from viashap.terms.frozen import require


@dataclass(frozen=True)
class Edit:
    """An edit only appends terms, so the terms before `first_term` are the model as it was."""

    column: str
    change: str  # in words
    note: str | None
    first_term: int
    moved_mean: tuple[float, ...]  # how far it moved the training rows' mean of each score, before `scale`

    @classmethod
    def from_dict(cls, stored: dict[str, Any], columns: list[str], terms: int, outputs: int) -> Self:
        """The reverse of `dataclasses.asdict`. A file can hold anything, so every field is checked."""
        moved_mean = np.broadcast_to(np.array(stored.get("moved_mean", 0), float), outputs)
        require(np.isfinite(moved_mean), "edit")
        require(stored["column"] in columns, "edit")
        require(stored["first_term"] in range(terms + 1), "edit")
        require(isinstance(stored["change"], str) and isinstance(stored["note"], str | None), "edit")
        return cls(
            column=stored["column"],
            change=stored["change"],
            note=stored["note"],
            first_term=int(stored["first_term"]),
            moved_mean=tuple(moved_mean.tolist()),
        )
