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
        return cls(cells, np.full(cells.row.shape, 1 / cells.row.shape[1]), False, np.zeros(len(cells.row), np.int64))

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
    weight: np.ndarray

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
        columns = map(self.column, range(levels.shape[1]))
        return np.stack(
            [
                place[(weight.cumsum()[:-1] / weight.sum()).searchsorted(own)]
                for (place, weight), own in zip(columns, levels.T, strict=True)
            ],
            1,
        )

    def reference(self, grid: Grid, owners: np.ndarray | None = None) -> Reference:
        counts = np.diff(self.start)
        is_entry = np.arange(counts.max()) < counts[:, None]
        place, weight = np.zeros(is_entry.shape, np.float32), np.zeros(is_entry.shape)
        place[is_entry], weight[is_entry] = self.place, self.weight
        owners = np.arange(len(counts)) if owners is None else owners
        return Reference(grid.cells(place.T), weight / weight.sum(1, keepdims=True), True, owners)
