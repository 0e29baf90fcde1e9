"""Where a cell falls among its column's knots: the sparse form of a piecewise-linear basis.

A column's function is a table with one row for "missing", then one for each knot. Category codes are knots too.
`knots` holds all columns' rows end to end, and column p owns `knots[first[p]:first[p + 1]]`.
"""

import numpy as np
import torch
from torch import Tensor

from viashap.kernels.runtime import array, kernel, use_kernel


def locate(x: Tensor, knots: Tensor, first: Tensor, most_rows: int) -> tuple[Tensor, Tensor]:
    """For `x` (B, P): the column's row at or below each cell, and the share that the next row takes, both (P, B)."""
    if not use_kernel(x):
        return locate_twin(x, knots, first, most_rows)
    row, share = locate_arrays(array(x), array(knots), array(first))
    return torch.from_numpy(row), torch.from_numpy(share)


def locate_twin(x: Tensor, knots: Tensor, first: Tensor, most_rows: int) -> tuple[Tensor, Tensor]:
    x = x.T
    missing = x.isnan()
    start, last_interval = first[:-1, None], first[1:, None] - 2
    below = start + torch.ones_like(x, dtype=torch.int64)
    # An unrolled binary search: `searchsorted` takes no ragged rows, and ONNX lacks it.
    for power in reversed(range(most_rows.bit_length())):
        candidate = torch.minimum(below + 2**power, last_interval)
        below = torch.where(knots[candidate] <= x, candidate, below)
    share = ((x - knots[below]) / (knots[below + 1] - knots[below])).clamp(0, 1)
    return torch.where(missing, 0, below - start), torch.where(missing, 0, share)


def interpolate(table: Tensor, row: Tensor, share: Tensor) -> Tensor:
    """Blend each `row` of `table` (rows, width) with the next. Exact at both ends."""
    flat, share = row.reshape(-1), share[..., None]
    low, high = (table.index_select(0, rows).reshape(*row.shape, table.shape[1]) for rows in (flat, flat + 1))
    return low * (1 - share) + high * share


@kernel
def locate_arrays(x: np.ndarray, knots: np.ndarray, first: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    row = np.zeros((x.shape[1], x.shape[0]), np.int64)
    share = np.zeros((x.shape[1], x.shape[0]), np.float32)
    for column in range(x.shape[1]):
        own = knots[first[column] : first[column + 1]]
        below, cells = row[column], np.ascontiguousarray(x[:, column])
        below[:] = 1
        # All cells take each step of the search together, so that no step waits on a mispredicted branch.
        span = len(own) - 2
        while span > 1:
            half = span // 2
            for b in range(len(cells)):
                below[b] += half * (own[np.uint64(below[b] + half)] <= cells[b])
            span -= half
        for b in range(len(cells)):
            if np.isnan(cells[b]):
                below[b] = 0
            else:
                low, high = own[np.uint64(below[b])], own[np.uint64(below[b] + 1)]
                share[column, b] = min(max((cells[b] - low) / (high - low), np.float32(0)), np.float32(1))
    return row, share
