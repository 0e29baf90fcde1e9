"""Knots for every column. An exact model knows a cell by its *place* among them, which keeps its order at any scale.

A missing cell's place is 0, the first knot's 1, and a cell halfway from the first knot to the second has 1.5. A cell
beyond the ends has the place of the end. An *open* place also tells how far beyond it lies, and so the number itself:
u training ranges above the last knot add u to the place, and u below the first give the place −1 − u.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from viashap.kernels.knots import locate
from viashap.kernels.places import split_places
from viashap.terms.frozen import FrozenArrays, require, starts

ABSENT = 1  # the place of a category's absent level
FARTHEST = 1e15  # training ranges past an end, which keeps an open place and its square finite in float32
_CHUNK_CELLS = 2**20  # bounds the memory of counting a large table


class Cells(NamedTuple):
    """A batch, as terms read it. Each field is (P, B)."""

    place: Any  # float32
    row: Any  # of the column's table, at or below the place
    fraction: Any  # of the way to the next row
    beyond: Any  # float32: training ranges above the last knot, or minus those below the first; else 0


@dataclass(frozen=True, eq=False)
class Grid(FrozenArrays):
    """Column p owns the rows `start[p]:start[p + 1]` of a table: one for missing, then one for each knot."""

    knots: np.ndarray
    start: np.ndarray

    @classmethod
    def of(cls, columns: list[np.ndarray]) -> "Grid":
        """From each column's rows."""
        return cls(np.concatenate(columns), starts([len(column) for column in columns]))

    def columns(self) -> list[np.ndarray]:
        return np.split(self.knots, self.start[1:-1])

    def check(self, columns: int) -> None:
        self.check_layout(start=(np.int64, columns + 1))
        require(self.start[0] == 0 and (self.sizes >= 3).all(), "list of grid sizes")
        self.check_layout(knots=(np.float64, self.start[-1]))
        require((self.knots[1:] > self.knots[:-1]) | (self.row_numbers[1:] <= 1), "order of knots")

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.start)

    @cached_property
    def row_columns(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def row_numbers(self) -> np.ndarray:
        """0 for a column's missing row, 1 for its first knot, and so on."""
        return np.arange(len(self.knots)) - self.start[self.row_columns]

    def places(self, numbers: np.ndarray) -> np.ndarray:
        """From float64 (B, P) to float32 (B, P)."""
        row, fraction = locate(numbers, self.knots, self.start)
        return np.add(row, fraction, dtype=np.float32).T

    def open_places(self, numbers: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """As `places`, with open places in the chosen `columns`."""
        places = self.places(numbers)
        first, last = self.half_ends(columns)
        halves = numbers[:, columns] / 2
        with np.errstate(over="ignore"):
            below = np.minimum((first - halves) / (last - first), FARTHEST)
            above = np.minimum((halves - last) / (last - first), FARTHEST)
        places[:, columns] = np.where(below > 0, -1 - below, places[:, columns] + np.fmax(above, 0))
        return places

    def half_ends(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Half of each column's first knot, and half of its last. No difference of halves overflows."""
        return self.knots[self.start[columns] + 1] / 2, self.knots[self.start[columns + 1] - 1] / 2

    def numbers(self, places: np.ndarray, column: int) -> np.ndarray:
        """The reverse of `places`, for one column."""
        knots = self.knots[self.start[column] + 1 : self.start[column + 1]]
        return np.where(places > 0, np.interp(places, np.arange(len(knots)) + 1, knots), np.nan)

    def cells(self, places: np.ndarray) -> Cells:
        """From places (B, P), which may be open."""
        place = np.array(places.T, np.float32, order="C")
        if len(place) != len(self.sizes):  # the kernel checks no bounds
            raise ValueError(f"These rows have {len(place)} places, and the grid has {len(self.sizes)} columns.")
        cells = Cells(place, np.empty(place.shape, np.int64), np.empty_like(place), np.empty_like(place))
        split_places(self.sizes, cells)
        return cells

    def frequency(self, places: np.ndarray) -> np.ndarray:
        """The share of the cells that falls on each row; a column's shares sum to 1."""
        counts = np.zeros(len(self.knots))
        for chunk in np.array_split(places, 1 + places.size // _CHUNK_CELLS):
            cells = self.cells(chunk)
            row = (cells.row + self.start[:-1, None]).ravel()
            fraction = cells.fraction.ravel()
            counts += np.bincount(row, 1 - fraction, len(counts)) + np.bincount(row + 1, fraction, len(counts))
        return counts / len(places)


def look_up(table: np.ndarray, start: np.ndarray, cells: Cells, columns: np.ndarray) -> np.ndarray:
    """(columns, B, width), from the rows of `table` that begin at each `start`.

    In float64, where rounding cannot undo the order of a monotone table.
    """
    row = cells.row[columns] + start[:, None]
    low = table[row].astype(float)
    return low + (table[row + 1] - low) * cells.fraction[columns, :, None]
