"""What values are measured from."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from viashap.terms.frozen import FrozenArrays, require, starts
from viashap.terms.grid import Cells, Grid

_NUMBERS_A_PART = 2**20  # bounds the memory of the work on a large reference


@dataclass(frozen=True, eq=False)
class Reference:
    """K cells for each column, of which an absent column takes one."""

    cells: Cells
    chance: np.ndarray  # (P, K), of each cell
    is_independent: bool  # each column draws on its own; otherwise all take their cells from one row
    owners: np.ndarray  # inner columns of one owner take the same entry

    @classmethod
    def of_rows(cls, cells: Cells) -> "Reference":
        columns, rows = cells.row.shape
        return cls(cells, np.full((columns, rows), 1 / rows), is_independent=False, owners=np.zeros(columns, np.int64))

    def __len__(self) -> int:
        return self.chance.shape[1]

    def part(self, entries: slice) -> Cells:
        return Cells(*(np.ascontiguousarray(each[:, entries]) for each in self.cells))

    def parts(self, numbers_an_entry: int) -> list[slice]:
        """Runs of entries, so that work on each takes bounded memory."""
        size = max(1, _NUMBERS_A_PART // max(1, numbers_an_entry))
        return [slice(first, first + size) for first in range(0, len(self), size)]


@dataclass(frozen=True, eq=False)
class Population(FrozenArrays):
    """Each column's training distribution, apart from the others': its places in order, with their weights.

    The inner columns of one owner have the same entries, in the owner's order.
    """

    start: np.ndarray  # each column's first entry
    place: np.ndarray
    weight: np.ndarray  # in a fitted model, each column's add up to the number of training rows

    @classmethod
    def of(cls, columns: Iterable[tuple[np.ndarray, np.ndarray]]) -> "Population":
        """From each column's entries: their places and their weights."""
        places, weights = zip(*columns, strict=True)
        return cls(starts(list(map(len, places))), np.concatenate(places, dtype=np.float32), np.concatenate(weights))

    def check(self, grid: Grid, owners: np.ndarray) -> None:
        self.check_layout(start=(np.int64, len(grid.start)))
        counts = np.diff(self.start)
        require(self.start[0] == 0 and (counts > 0).all() and (counts == counts[owners]).all(), "population")
        self.check_layout(place=(np.float32, self.start[-1]), weight=(np.float64, self.start[-1]))
        require((self.weight > 0) & (self.place >= 0) & (self.place < grid.sizes.repeat(counts)), "population")

    def column(self, position: int) -> tuple[np.ndarray, np.ndarray]:
        entries = slice(*self.start[position : position + 2])
        return self.place[entries], self.weight[entries]

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        """The places (N, P) at the `levels` (N, P), each between 0 and 1."""
        quantiles = np.empty(levels.shape, np.float32)
        for position in range(levels.shape[1]):
            places, weights = self.column(position)
            below = weights.cumsum()[:-1] / weights.sum()
            quantiles[:, position] = places[below.searchsorted(levels[:, position])]
        return quantiles

    def reference(self, grid: Grid, owners: np.ndarray | None = None) -> Reference:
        """With each column's entries side by side. Entries of no chance fill up the shorter columns."""
        counts = np.diff(self.start)
        is_entry = np.arange(counts.max()) < counts[:, None]
        place = np.zeros(is_entry.shape, np.float32)
        weight = np.zeros(is_entry.shape)
        place[is_entry] = self.place
        weight[is_entry] = self.weight
        owners = np.arange(len(counts)) if owners is None else owners
        chance = weight / weight.sum(1, keepdims=True)
        return Reference(grid.cells(place.T), chance, is_independent=True, owners=owners)
