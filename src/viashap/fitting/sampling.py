"""Which rows a fit learns from, and which it holds out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from viashap.fitting.copies import split_copies
from viashap.fitting.ranks import Ranks
from viashap.losses.target_cells import label_column
from viashap.notices import InputError
from viashap.tables.cells import as_level, distinct
from viashap.tables.encoder import Encoder
from viashap.tables.table import Table

NEVER_HELD = -1
ALWAYS_HELD = -2  # the user's own validation rows

FEWEST_VALIDATION_ROWS = 8  # fewer would pick the epoch by chance, and are better learned from


@dataclass(frozen=True)
class Sample:
    """Rows of an aligned table. `source` is each one's position there, and `key` a hash of its content."""

    table: Table
    source: np.ndarray
    key: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    group: np.ndarray | None
    row_count: int  # of the table's rows that have any weight, before copies were merged

    def __len__(self) -> int:
        return len(self.source)

    def encoded(self, encoder: Encoder, step: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return encoder.encode(self.table, step)[self.source]


def canonical(
    encoder: Encoder,
    table: Table,
    y: np.ndarray,
    weight: np.ndarray,
    group: np.ndarray | None = None,
    is_training: bool = True,
) -> Sample:
    """Rows in an order that their content decides, without those of weight 0, and with weights whose mean is 1."""
    key = np.zeros(table.n_rows, dtype=np.uint64) if group is None else group.copy()
    key += encoder.text_keys(table)
    for rows, numbers in encoder.chunks(table, warn=not is_training):
        for cells in [*_fingerprints(numbers, encoder.scale(numbers)).T, *(y[rows] + 0.0).reshape(len(numbers), -1).T]:
            key[rows] = pd.util.hash_array(key[rows] + pd.util.hash_array(cells))
    order = np.lexsort([weight, key])
    order = order[weight[order] > 0]
    strata = y[order] if y.ndim == 1 else np.zeros(len(order), dtype=int)
    positions, weight = split_copies(key[order], strata, weight[order], warn=is_training)
    source = order[positions]
    group = None if group is None else group[source]
    return Sample(table, source, key[source], y[source], weight / weight.mean(), group, len(order))


def _fingerprints(numbers: np.ndarray, z_scores: np.ndarray) -> np.ndarray:
    """Cells differ if their first seven digits or their z-scores do. So a spreadsheet's rounding changes no row."""
    digits = (np.where(np.isnan(numbers), np.inf, numbers + 0.0).view(np.uint64) + np.uint64(2**28)) >> np.uint64(29)
    return digits << np.uint64(29) ^ np.nan_to_num(z_scores + np.float32(0)).view(np.uint32)


def group_keys(groups: Any, n_rows: int) -> np.ndarray | None:
    """A hash of each row's group, which is the same on every rank."""
    if groups is None:
        return None
    if isinstance(groups, str | Mapping):
        raise InputError("groups must hold each row's subject, such as table['patient'].", parameter="groups")
    positions, different = distinct(label_column(groups, n_rows, "groups", warn=False)[0])
    names = np.array([as_level(each) for each in different], dtype=object)
    for row in np.flatnonzero(pd.isna(names)[positions])[:1]:
        raise InputError(
            f"groups is missing in row {row}. Give every row its subject.", row=int(row), parameter="groups"
        )
    return pd.util.hash_array(names)[positions]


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


def assign_group_folds(group: np.ndarray, y: np.ndarray, share: float, seed: int, ranks: Ranks) -> np.ndarray:
    """As `assign_folds`, with one fold for all the rows of a group, on whichever ranks they lie."""
    own, first = np.unique(group, return_index=True)
    keys, labels = ranks.concatenate(own, y[first])
    keys, first = np.unique(keys, return_index=True)
    if share and len(keys) == 1:
        raise InputError("groups names one subject for all rows, so none can be held out.", parameter="groups")
    folds = assign_folds(labels[first], share, np.random.default_rng([seed, 0]))
    return folds[keys.searchsorted(group)]


def fold_count(share: float) -> int:
    return max(1, int(1 / share + 1e-9)) if share else 1


def oversampled(positions: np.ndarray, y: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """`positions`, and random repeats of the smaller of two classes until it is as large as the other."""
    small, large = sorted((positions[y[positions] == label] for label in (0, 1)), key=len)
    return np.concatenate([positions, generator.choice(small, len(large) - len(small))]) if len(small) else positions
