"""What values are measured from."""

from dataclasses import dataclass

import numpy as np

from viashap.terms.grid import Cells


@dataclass(frozen=True, eq=False)
class Reference:
    """K cells for each column, of which an absent column takes one."""

    cells: Cells
    chance: np.ndarray  # (P, K), of each cell
    is_independent: bool  # each column draws on its own; otherwise all take their cells from one row

    @classmethod
    def of_rows(cls, cells: Cells) -> "Reference":
        return cls(cells, np.full(cells.row.shape, 1 / cells.row.shape[1]), is_independent=False)

    def __len__(self) -> int:
        return self.chance.shape[1]

    def part(self, entries: slice) -> Cells:
        return Cells(*(np.ascontiguousarray(each[:, entries]) for each in self.cells))

    def parts(self, numbers_an_entry: int) -> list[slice]:
        """Runs of entries, so that work on each takes bounded memory."""
        size = max(1, 2**20 // max(1, numbers_an_entry))
        return [slice(first, first + size) for first in range(0, len(self), size)]
