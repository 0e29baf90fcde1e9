"""Which rows a fit learns from, and which it holds out."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from viashap.tables.encoder import Encoder
from viashap.tables.table import Table

NEVER_HELD = -1
ALWAYS_HELD = -2  # the user's own validation rows

FEWEST_VALIDATION_ROWS = 8  # fewer would pick the epoch by chance, and are better learned from
_COPIES_MERGED = 4


@dataclass(frozen=True)
class Sample:
    """Rows of an aligned table. `source` is each one's position there, and `key` a hash of its content."""

    table: Table
    source: np.ndarray
    key: np.ndarray
    y: np.ndarray
    weight: np.ndarray

    def __len__(self) -> int:
        return len(self.source)

    def encoded(self, encoder: Encoder, step: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return encoder.encode(self.table, step)[self.source]


def canonical(encoder: Encoder, table: Table, y: np.ndarray, weight: np.ndarray, warn: bool = False) -> Sample:
    """Rows in an order that their content decides, without those of weight 0, and with weights whose mean is 1.

    Up to four copies of a row become one heavier row: left apart, they would be both learned and validated on.
    A row that recurs more often is a common case, which belongs on both sides.
    """
    key = np.zeros(table.n_rows, dtype=np.uint64)
    for rows, numbers in encoder.chunks(table, warn):
        for cells in [*numbers.T, *y[rows].reshape(len(numbers), -1).T]:
            key[rows] = pd.util.hash_array(
                key[rows] + pd.util.hash_array(np.where(np.isnan(cells), np.inf, cells + 0.0))
            )
    order = np.lexsort([weight, key])
    order = order[weight[order] > 0]
    copy_number = np.arange(len(order)) - np.searchsorted(key[order], key[order])
    starts = np.flatnonzero(copy_number % _COPIES_MERGED == 0)
    merged, source = np.add.reduceat(weight[order], starts), order[starts]
    return Sample(table, source, key[source], y[source], merged / merged.mean())


def held_out_share(validation_fraction: Any, n_rows: int) -> float:
    """0 for None. A whole number is a count of rows."""
    if validation_fraction is None:
        return 0.0
    if isinstance(validation_fraction, Real) and not isinstance(validation_fraction, bool):
        share = float(validation_fraction) / (n_rows if isinstance(validation_fraction, Integral) else 1)
        if 0 < share < 1:
            return share
    raise ValueError(
        f"validation_fraction must be a share between 0 and 1, a number of rows below {n_rows}, or None, "
        f"not {validation_fraction!r}."
    )


def assign_folds(y: np.ndarray, share: float, generator: np.random.Generator) -> np.ndarray:
    """Fold numbers, each for `share` of the rows: stratified by class, or by the rank of the first target."""
    folds = np.full(len(y), NEVER_HELD)
    if not share:
        return folds
    is_class = y.ndim == 1
    order = np.lexsort([generator.random(len(y)), y if is_class else y[:, 0]])
    # Steps of the golden ratio spread every stretch of this order evenly over the folds.
    place = (generator.random() + np.arange(len(y)) * (5**0.5 - 1) / 2) % 1
    folds[order] = np.where(place < fold_count(share) * share, place // share, NEVER_HELD)
    if is_class:
        # No fold may take the whole of a class.
        _, first = np.unique(y, return_index=True)
        in_one_fold = np.bincount(y, folds != folds[first][np.searchsorted(y[first], y)])[y[first]] == 0
        folds[first[in_one_fold]] = NEVER_HELD
    elif (folds == folds[0]).all():
        folds[0] = NEVER_HELD
    return folds


def fold_count(share: float) -> int:
    return max(1, int(1 / share + 1e-9)) if share else 1


def oversampled(positions: np.ndarray, y: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """`positions`, and random repeats of the smaller of two classes until it is as large as the other."""
    small, large = sorted((positions[y[positions] == label] for label in (0, 1)), key=len)
    return np.concatenate([positions, generator.choice(small, len(large) - len(small))]) if len(small) else positions
