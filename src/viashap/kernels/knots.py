"""Where a cell falls among its column's knots: the sparse form of a piecewise-linear basis.

A column's function is a table with one row for "missing", then one for each knot. Category codes are knots too.
`knots` holds all columns' rows end to end, and column p owns `knots[start[p]:start[p + 1]]`.
"""

import numpy as np

from viashap.kernels.runtime import kernel_in_place


def locate(x: np.ndarray, knots: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For `x` (B, P): the column's row at or below each cell, and the fraction of the way to the next, both (P, B)."""
    row = np.ones(x.shape[::-1], np.int64)
    fraction = np.zeros(x.shape[::-1], np.float32)
    _search(np.array(x.T, order="C"), knots, start, row, fraction)
    return row, fraction


@kernel_in_place
def _search(x: np.ndarray, knots: np.ndarray, start: np.ndarray, row: np.ndarray, fraction: np.ndarray) -> None:
    for column in range(x.shape[0]):
        # All cells take each step of the search together, so that no step waits on a mispredicted branch.
        first = start[column]
        span = start[column + 1] - first - 2
        while span > 1:
            half = span // 2
            for b in range(x.shape[1]):
                row[column, b] += half * (knots[np.uint64(first + row[column, b] + half)] <= x[column, b])
            span -= half
        for b in range(x.shape[1]):
            cell = x[column, b]
            low = knots[first + row[column, b]]
            high = knots[first + row[column, b] + 1]
            if cell != cell:
                row[column, b] = 0
            elif cell >= high:
                fraction[column, b] = 1
            elif cell > low:
                unit = 0.5 if high > 1 or low < -1 else 1.0  # halves, so that no difference of huge numbers overflows
                fraction[column, b] = (cell * unit - low * unit) / (high * unit - low * unit)
