"""Places among knots, split into what the terms read, and the piecewise-linear tables that are read at them."""

from typing import Any

import numpy as np

from viashap.kernels.runtime import kernel_in_place

Cells = Any  # `terms.grid.Cells`


@kernel_in_place
def split_places(sizes: np.ndarray, cells: Cells) -> None:
    """Close the places of `cells`, which may be open, and fill its other fields. `terms.grid` defines them."""
    zero = np.float32(0)
    one = np.float32(1)
    for column in range(np.uint64(len(sizes))):
        last = np.float32(sizes[column] - 1)
        last_row = np.int32(sizes[column] - 2)
        places = cells.place[column]
        rows = cells.row[column]
        fractions = cells.fraction[column]
        beyond = cells.beyond[column]
        for b in range(np.uint64(len(places))):
            given = places[b]
            place = one if given < zero else min(given, last)
            row = min(np.int32(place), last_row)
            beyond[b] = given + one if given < zero else given - place
            places[b] = place
            rows[b] = row
            fractions[b] = place - np.float32(row)


@kernel_in_place
def add_heights(
    table: np.ndarray,
    start: np.ndarray,
    columns: np.ndarray,
    cells: Cells,
    less: np.ndarray,
    targets: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add each column's height, `less` (columns, O), to its target in `sums` (B, targets, O).

    In float64, where rounding cannot undo the order of a monotone table.
    """
    for b in range(np.uint64(len(sums))):
        for own in range(np.uint64(len(columns))):
            column = np.uint64(columns[own])
            row = np.uint64(start[own] + cells.row[column, b])
            target = np.uint64(targets[own])
            for output in range(np.uint64(sums.shape[2])):
                low = np.float64(table[row, output])
                height = low + (table[row + np.uint64(1), output] - low) * cells.fraction[column, b]
                sums[b, target, output] += height - less[own, output]
