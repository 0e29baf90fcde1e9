"""The additive term through which units see monotone columns."""

import numpy as np

from viashap.terms.grid import Grid

FIRST_STEP = 0.05  # small, but not 0, where a square has no gradient
_MISSING_GAIN = 4.0  # a missing cell has one step to get as far as the others do in many


class MonotoneTables:
    """From one knot to the next, a table moves by the square of a parameter, in its column's direction.

    The missing row is free. Each table has a mean of 0 over the training rows. The parameters, `steps`, have a row for
    each row of `grid` and a column for each table, and so have the tables.
    """

    def __init__(self, grid: Grid, directions: np.ndarray, frequency: np.ndarray) -> None:
        self.grid = grid
        self._frequency = frequency[:, None].astype(np.float32)
        self._sign = (directions[grid.row_columns] * (grid.row_numbers > 1))[:, None].astype(np.float32)
        self._free_gain = (_MISSING_GAIN * (grid.row_numbers == 0))[:, None].astype(np.float32)

    def tables(self, steps: np.ndarray) -> np.ndarray:
        tables = steps * self._free_gain
        for rows in self._rows_of_each_column():
            tables[rows] += (np.square(steps[rows]) * self._sign[rows]).cumsum(0)
            tables[rows] -= (tables[rows] * self._frequency[rows]).sum(0)
        return tables

    def scores(self, steps: np.ndarray, row: np.ndarray, fraction: np.ndarray) -> np.ndarray:
        """(B, tables), of cells whose `row` and `fraction` are (columns, B)."""
        tables = self.tables(steps)
        below = row + self.grid.start[:-1, None]
        share = fraction[..., None]
        return (tables[below] * (1 - share) + tables[below + 1] * share).sum(0)

    def gradient(self, steps: np.ndarray, row: np.ndarray, fraction: np.ndarray, to_scores: np.ndarray) -> np.ndarray:
        """The gradient in `steps`, from that in the scores (B, tables)."""
        below = row + self.grid.start[:-1, None]
        share = fraction[..., None]
        to_tables = np.zeros_like(steps)
        np.add.at(to_tables, below, to_scores * (1 - share))
        np.add.at(to_tables, below + 1, to_scores * share)
        to_steps = np.empty_like(steps)
        for rows in self._rows_of_each_column():
            uncentred = to_tables[rows] - to_tables[rows].sum(0) * self._frequency[rows]
            at_or_above = uncentred[::-1].cumsum(0)[::-1]
            to_steps[rows] = at_or_above * 2 * steps[rows] * self._sign[rows] + uncentred * self._free_gain[rows]
        return to_steps

    def _rows_of_each_column(self) -> list[slice]:
        return [slice(first, end) for first, end in zip(self.grid.start[:-1], self.grid.start[1:], strict=True)]
