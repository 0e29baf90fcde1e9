"""Codes such as −9 and 999 in a column of numbers, which say why there is no number.

To the terms, such a cell is missing, and so it stands outside the column's order. One part tells the codes apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from viashap.tables.columns import Category, Column, Quantity
from viashap.tables.expansions.base import Expansion

if TYPE_CHECKING:
    from viashap.nodes import Nodes


@dataclass(frozen=True, eq=False)
class SpecialCodes(Expansion):
    """The part is a category: 0 for any other cell, and else the number of the code, from 1."""

    codes: np.ndarray  # those that training rows had

    kind = "special_codes"

    @classmethod
    def of(cls, columns: Sequence[Column]) -> tuple[Self, ...]:
        """One for each column that has special codes."""
        return tuple(
            cls(position, np.setdiff1d(column.special_codes, column.unseen_codes))
            for position, column in enumerate(columns)
            if isinstance(column, Quantity) and column.special_codes
        )

    @property
    def count(self) -> int:
        return 1

    @property
    def described(self) -> Category:
        """The part, as a column."""
        return Category(self.kind, tuple(map(str, self.codes)), is_pooled=True)

    def check(self, column: Column) -> bool:
        if not isinstance(column, Quantity) or self.codes.dtype != float:
            return False
        return np.array_equal(self.codes, np.setdiff1d(column.special_codes, column.unseen_codes))

    def parts(self, cells: np.ndarray) -> np.ndarray:
        return (cells[:, None] == self.codes) @ np.arange(1.0, len(self.codes) + 1)[:, None]

    def without_codes(self, cells: np.ndarray, column: Column) -> np.ndarray:
        """The column's own inner cells."""
        for code, stand_in in self._stand_ins(column).items():
            cells = np.where(cells == code, stand_in, cells)
        return cells

    def write_parts(self, node: "Nodes", cells: str) -> str:
        cells = node("Unsqueeze", cells, [1])
        # No cell equals NaN, and it keeps the list from being empty.
        is_code = node.cast(node("Equal", cells, np.append(np.nan, self.codes)), np.float64)
        return node("MatMul", is_code, np.arange(len(self.codes) + 1.0)[:, None])

    def write_without_codes(self, node: "Nodes", cells: str, columns: Sequence[Column]) -> str:
        """`without_codes` as ONNX nodes, for the cells of all columns."""
        is_own = np.arange(len(columns)) == self.column
        for code, stand_in in self._stand_ins(columns[self.column]).items():
            cells = node("Where", node("Equal", cells, np.where(is_own, code, np.nan)), stand_in, cells)
        return cells

    def _stand_ins(self, column: Column) -> dict[float, float]:
        """A code that no training row had is read as a missing cell is, which is absent if none was missing."""
        assert isinstance(column, Quantity)
        for_missing = np.nan if column.has_missing else column.centre
        return dict.fromkeys(self.codes.tolist(), np.nan) | dict.fromkeys(column.unseen_codes, for_missing)
