"""What the terms that are one table have in common."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from viashap.terms.base import Term


@dataclass(frozen=True, eq=False, kw_only=True)
class TabledTerm(Term):
    table: np.ndarray  # (rows, O)
    # (members, rows, O): each member's table less their mean. It may be left empty.
    deviations: np.ndarray = field(default_factory=lambda: np.zeros((0, 0, 0), np.float32))

    def of_member(self, number: int, count: int) -> Self:
        if len(self.deviations) != count:
            return self
        return replace(self, table=self.table + self.deviations[number], deviations=self.deviations[:0, :0, :0])

    def scaled(self, factor: float) -> Self:
        return replace(self, table=self.table * np.float32(factor), deviations=self.deviations * np.float32(factor))

    def check_table(self, rows: int, outputs: int) -> None:
        self.check_layout(table=(np.float32, rows, outputs))
        if members := len(self.deviations):
            self.check_layout(deviations=(np.float32, members, rows, outputs))


def table_fields(tables: np.ndarray) -> dict[str, np.ndarray]:
    """From one table (rows, O), or from each member's (members, rows, O)."""
    if tables.ndim == 2:
        return {"table": tables.astype(np.float32)}
    mean = tables.mean(0, dtype=float)
    return {"table": mean.astype(np.float32), "deviations": (tables - mean).astype(np.float32)}
