"""Sums over the rows that fall into each two bins. `bins` is (tables, B): each row's bin in each table."""

import numpy as np

from viashap.kernels.runtime import kernel_in_place


@kernel_in_place
def add_crossings(table: int, bins: np.ndarray, start: np.ndarray, amounts: np.ndarray, sums: np.ndarray) -> None:
    """Add `amounts` (B,) to `sums`, whose rows are one table's bins.

    Its columns are the bins of that table and of all before it. Those of table t begin at `start[t]`.
    """
    down = bins[table]
    for other in range(table + 1):
        across, first = bins[other], np.uint64(start[other])
        for b in range(len(amounts)):
            sums[down[b], first + across[b]] += amounts[b]


@kernel_in_place
def add_pairs(first: int, end: int, bins: np.ndarray, pairs: np.ndarray, amounts: np.ndarray, sums: np.ndarray) -> None:
    """Add `amounts` (B, 3) to `sums` (pairs, bins, bins, 3), for the `pairs` of tables from `first` to `end`."""
    for pair in range(first, end):
        down, across = bins[pairs[pair, 0]], bins[pairs[pair, 1]]
        for b in range(len(amounts)):
            row, column = down[b], across[b]
            for part in range(3):
                sums[pair, row, column, part] += amounts[b, part]
