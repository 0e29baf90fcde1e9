"""Copies of a row, and weights that stand for them: which may fall into different folds, and which must not."""

import numpy as np

from viashap.notices import RepeatedRowsWarning, warn_user

_MOST_COPIES = 8  # that a weight can stand for; a larger one is a matter of importance, and not a count
_LEAST_SINGLES = 0.4  # of the different rows. Where rows repeat by chance, many still occur once.
_LEAST_GROWTH = 1.5  # of a class, by its copies
_LEAST_BALANCE = 0.1  # of the largest class, which anyone who oversamples reaches
_FEWEST_ROWS = 50  # different ones, of a class, to tell that it has no copies


def split_copies(key: np.ndarray, strata: np.ndarray, weight: np.ndarray, warn: bool) -> tuple[np.ndarray, np.ndarray]:
    """The positions and weights of the rows to learn from, among rows that are sorted by `key`.

    Natural copies stay apart: later rows will repeat as well, and a held-out copy shows what remembering is worth.
    Copies that come from repeating the table, or one class (its number is in `strata`), become one heavier row.
    """
    first = np.flatnonzero(np.append(True, key[1:] != key[:-1]))
    given, classes = np.diff(first, append=len(key)), strata[first]
    counts = np.add.reduceat(_counts(strata, weight), first)
    totals = np.bincount(classes, given)
    oversampled = _oversampled_classes(given, classes) & (totals >= _LEAST_BALANCE * totals.max())[classes]
    if warn and oversampled.any():
        warn_user(
            RepeatedRowsWarning(
                f"{(given - 1)[oversampled].sum():,} rows are copies of others, in the smaller classes alone, "
                "as after oversampling. They are learned as weights, which shifts the probabilities.",
                "Pass each row once, with {balanced}.",
                parameter="class_weight",
            )
        )
    is_merged = _oversampled_classes(counts, classes)
    for label in np.unique(classes):
        common = np.gcd.reduce(counts[classes == label])
        counts[classes == label] //= common if common <= _MOST_COPIES else 1
    few = counts[counts <= _MOST_COPIES]
    if np.count_nonzero(few == 1) < _LEAST_SINGLES * len(few):
        # A row that recurs more often is a common case, which belongs on both sides.
        counts = -(-counts // _MOST_COPIES)
    counts[is_merged] = 1
    return first.repeat(counts), (np.add.reduceat(weight, first) / counts).repeat(counts)


def _counts(strata: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """How many copies each weight stands for: 1, unless all are small multiples of one unit for each class."""
    least = np.full(strata.max() + 1, np.inf)
    np.minimum.at(least, strata, weight)
    counts = np.ones(len(weight), dtype=np.int64)
    is_open = np.ones(len(least), dtype=bool)
    for parts in range(1, _MOST_COPIES + 1):
        with np.errstate(over="ignore"):
            multiples = np.minimum(weight / least[strata] * parts, _MOST_COPIES + 0.5)
        is_whole = is_open & (np.bincount(strata, np.abs(multiples - multiples.round()) > 1e-9, len(least)) == 0)
        counts, is_open = np.where(is_whole[strata], multiples.round(), counts).astype(np.int64), is_open & ~is_whole
        if not is_open[strata].any():
            return counts
    return np.ones_like(counts)


def _oversampled_classes(counts: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """For each different row: whether much of its class is repeated, while the largest class is not."""
    sizes = np.bincount(classes)
    repeated = np.bincount(classes, counts > 1) / sizes.clip(min=1)
    is_largest_single = sizes.max() >= _FEWEST_ROWS and repeated[sizes.argmax()] < 0.05
    has_grown = np.bincount(classes, counts) >= _LEAST_GROWTH * sizes
    return ((repeated > max(0.1, 5 * repeated[sizes.argmax()])) & has_grown & (sizes >= 5) & is_largest_single)[classes]
