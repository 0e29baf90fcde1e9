"""The cells of a table as an explanation shows them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from viashap.tables.cells import is_missing
from viashap.tables.columns import Category, Quantity
from viashap.tables.encoder import Encoder
from viashap.tables.table import Cells, Table


@dataclass(frozen=True)
class ShownCells:
    """Numbers and times as the model read them, and levels as the user gave them. Call it for the array.

    Making a Python object of each cell takes about as long as explaining it, so that waits until someone looks.
    """

    numbers: np.ndarray  # (B, P)
    levels: dict[int, Cells]  # copies, so that a later change to the user's table does not show
    times: dict[int, Quantity]

    @classmethod
    def of(cls, encoder: Encoder, table: Table, numbers: np.ndarray) -> Self:
        levels = {}
        times = {}
        for position, column in enumerate(encoder.columns):
            if isinstance(column, Category):
                levels[position] = table.columns[position].copy()
            elif column.kind == "time":
                times[position] = column
        return cls(numbers[:, : len(encoder.columns)], levels, times)

    def __call__(self) -> np.ndarray:
        if not self.levels and not self.times:
            return self.numbers
        data = self.numbers.astype(object)
        for position, cells in self.levels.items():
            data[:, position] = _as_objects(cells)
        for position, column in self.times.items():
            data[:, position] = _as_objects(column.write(self.numbers[:, position]))
        data[np.isnan(self.numbers)] = None
        return data


def joined_by_group(data: np.ndarray, players: np.ndarray) -> np.ndarray:
    """A cell for each player. That of a group lists its columns' cells as text."""
    joined = np.empty((len(data), players.max() + 1), dtype=object)
    for player in range(joined.shape[1]):
        own = data[:, players == player]
        if own.shape[1] == 1:
            joined[:, player] = own[:, 0]
        else:
            joined[:, player] = [", ".join(map(_short, cells)) for cells in own.tolist()]
    return joined


def _as_objects(cells: Cells) -> np.ndarray:
    return cells if cells.dtype == object else pd.Series(cells).astype(object).to_numpy()


def _short(cell: Any) -> str:
    if is_missing(cell):
        return "missing"
    return f"{cell:.6g}" if isinstance(cell, float) else str(cell)
