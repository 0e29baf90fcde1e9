"""Folds of single rows."""

from numbers import Integral, Real
from typing import Any

import numpy as np

NEVER_HELD = -1
ALWAYS_HELD = -2  # the user's own validation rows

FEWEST_VALIDATION_ROWS = 8  # fewer would pick the epoch by chance, and are better learned from

_GOLDEN_RATIO = (5**0.5 - 1) / 2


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


def fold_count(share: float) -> int:
    """How many folds of that share of the rows there is room for."""
    return max(1, int(1 / share + 1e-9)) if share else 1


def row_folds(y: np.ndarray, share: float, generator: np.random.Generator) -> np.ndarray:
    """Fold numbers, each for `share` of the rows: stratified by class, or by the rank of the first target."""
    folds = np.full(len(y), NEVER_HELD)
    if not share:
        return folds
    is_class = y.ndim == 1
    order = np.lexsort([generator.random(len(y)), y if is_class else y[:, 0]])
    # Steps of the golden ratio spread every stretch of this order evenly over the folds.
    place = (generator.random() + np.arange(len(y)) * _GOLDEN_RATIO) % 1
    folds[order] = np.where(place < fold_count(share) * share, place // share, NEVER_HELD)
    # No fold may take the whole of a class, or the whole table.
    strata = y if is_class else np.zeros(len(y), dtype=int)
    _, first, stratum = np.unique(strata, return_index=True, return_inverse=True)
    in_other_folds = np.bincount(stratum, folds != folds[first][stratum])
    folds[first[in_other_folds == 0]] = NEVER_HELD
    return folds


def oversampled(y: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Every row's position, and random repeats of the smaller of two classes until it is as large as the other."""
    positions = np.arange(len(y))
    small, large = sorted((positions[y == label] for label in (0, 1)), key=len)
    if not len(small):
        return positions
    return np.concatenate([positions, generator.choice(small, len(large) - len(small))])
