"""What a learned model found when it audited itself, at the end of its fit."""

from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Fidelity:
    """How close a model's learned values are to the true Shapley values. Print it for one sentence.

    Attributes:
        cosine: The mean cosine between a row's values and its true ones. A perfect match is 1.
        r2: The mean R² of a row's values against its true ones.
        passed: Whether they passed the audit.
        rows: The number of rows or images that were audited.
        is_held_out: Whether the fit had held those out. Otherwise it had none, and took training rows.
    """

    cosine: float
    r2: float
    passed: bool
    rows: int
    is_held_out: bool

    def __str__(self) -> str:
        rows = f"{self.rows:,} {'held-out' if self.is_held_out else 'training'} rows"
        if self.passed:
            return f"Learned Shapley values, with a cosine of {self.cosine:.3f} to the true ones on {rows}"
        return f"Learned contributions, not Shapley values: cosine {self.cosine:.2f} and R² {self.r2:.2f} on {rows}"

    @classmethod
    def from_dict(cls, stored: dict[str, Any] | None) -> Self | None:
        """The reverse of `dataclasses.asdict`. Exact models have none, and nor have files of formats 1 and 2."""
        if stored is None:
            return None
        return cls(
            cosine=float(stored["cosine"]),
            r2=float(stored["r2"]),
            passed=bool(stored["passed"]),
            rows=int(stored["rows"]),
            is_held_out=bool(stored["is_held_out"]),
        )
