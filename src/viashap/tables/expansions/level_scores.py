"""A few numbers for each level of a category that has too many for the units to weigh one by one."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from viashap.tables.columns import Category, Column
from viashap.tables.expansions.base import Expansion

if TYPE_CHECKING:
    from viashap.nodes import Nodes


@dataclass(frozen=True, eq=False)
class LevelScores(Expansion):
    table: np.ndarray  # a row for missing, and then one for each code

    kind = "level_scores"

    @property
    def count(self) -> int:
        return self.table.shape[1]

    def check(self, column: Column) -> bool:
        is_sound = self.table.ndim == 2 and self.table.dtype == np.float32 and np.isfinite(self.table).all()
        return bool(is_sound and isinstance(column, Category) and len(self.table) == len(column.levels) + 2)

    def parts(self, cells: np.ndarray) -> np.ndarray:
        return self.table[np.nan_to_num(np.maximum(cells, 0) + 1).astype(np.int64)]

    def widened(self, column: Column) -> Self:
        """A new level has the scores that it had while it was absent."""
        assert isinstance(column, Category)
        new_rows = self.table[1:2].repeat(len(column.levels) + 2 - len(self.table), 0)
        return replace(self, table=np.vstack([self.table, new_rows]))

    def write_parts(self, node: "Nodes", cells: str) -> str:
        row = node("Where", node("IsNaN", cells), 0.0, node("Add", node("Max", cells, 0.0), 1.0))
        return node.cast(node("Gather", self.table, node.cast(row, np.int64)), np.float64)
