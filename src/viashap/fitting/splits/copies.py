"""Copies of a row: which may fall into different folds, and which must not."""

import numpy as np

from viashap.notices import RepeatedRowsWarning, warn_user

_MOST_COPIES = 8  # that come from stacking a table on itself; a row that recurs more often is a common case
_LEAST_SINGLES = 0.4  # of the different rows. Where rows repeat by chance, many still occur once.

# A class counts as oversampled if all of these hold.
_LEAST_GROWTH = 1.5  # of the class, by its copies
_LEAST_REPEATED = 0.1  # of its different rows
_LEAST_CONTRAST = 5  # between that share and the largest class's
_MOST_REPEATED_IN_LARGEST = 0.05
_FEWEST_IN_LARGEST = 50  # different rows, to tell that it has no copies
_FEWEST_IN_CLASS = 5
_LEAST_BALANCE = 0.1  # of the largest class's size, which anyone who oversamples reaches


def merge_copies(key: np.ndarray, classes: np.ndarray, weight: np.ndarray, warn: bool) -> tuple[np.ndarray, np.ndarray]:
    """The positions and weights of the rows to learn from, among rows that are sorted by `key`.

    Natural copies stay apart: later rows will repeat as well, and a held-out copy shows what remembering is worth.
    Copies that come from repeating the table, or one class, become one heavier row. A weight never makes copies, so a
    weighted row lies in one fold.
    """
    first = np.flatnonzero(np.append(True, key[1:] != key[:-1]))
    counts = np.diff(first, append=len(key))
    classes = classes[first]
    is_oversampled = _in_oversampled_class(counts, classes)
    if warn:
        _warn_of_oversampling(counts, classes, is_oversampled)

    for label in np.unique(classes):
        stacked = np.gcd.reduce(counts[classes == label])
        if stacked <= _MOST_COPIES:
            counts[classes == label] //= stacked
    few = counts[counts <= _MOST_COPIES]
    if np.count_nonzero(few == 1) < _LEAST_SINGLES * len(few):
        # Rows were repeated on purpose. A very common one still belongs on both sides of a split.
        counts = np.ceil(counts / _MOST_COPIES).astype(np.int64)
    counts[is_oversampled] = 1
    return first.repeat(counts), (np.add.reduceat(weight, first) / counts).repeat(counts)


def _in_oversampled_class(counts: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """For each different row: whether much of its class is repeated, while the largest class is not."""
    sizes = np.bincount(classes)
    repeated = np.bincount(classes, counts > 1) / sizes.clip(min=1)
    in_largest = repeated[sizes.argmax()]
    if sizes.max() < _FEWEST_IN_LARGEST or in_largest >= _MOST_REPEATED_IN_LARGEST:
        return np.zeros(len(classes), dtype=bool)
    is_repeated = repeated > max(_LEAST_REPEATED, _LEAST_CONTRAST * in_largest)
    has_grown = np.bincount(classes, counts) >= _LEAST_GROWTH * sizes
    return (is_repeated & has_grown & (sizes >= _FEWEST_IN_CLASS))[classes]


def _warn_of_oversampling(counts: np.ndarray, classes: np.ndarray, is_oversampled: np.ndarray) -> None:
    totals = np.bincount(classes, counts)
    is_balanced = (totals >= _LEAST_BALANCE * totals.max())[classes]
    copies = (counts - 1)[is_oversampled & is_balanced].sum()
    if copies:
        message = (
            f"{copies:,} rows are copies of others, in the smaller classes alone, as after oversampling. "
            "They are learned as weights, which shifts the probabilities."
        )
        warn_user(RepeatedRowsWarning(message, "Pass each row once, with {balanced}.", parameter="class_weight"))
