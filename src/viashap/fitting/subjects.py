"""Whether the rows of a table look like several visits of the same subjects."""

from itertools import combinations

import numpy as np

from viashap.notices import RepeatedRowsWarning, warn_user

_PROBED_COLUMNS, _COMBINED_COLUMNS = 40, 6
_FEWEST_SUBJECTS = 30
_LEAST_REPEATS = 0.3  # of the rows
_LEAST_ERROR, _MOST_ERROR_RATIO = 0.5, 0.25  # against the error of guessing from any other row, and from a near one
_LEAST_Z = 4  # standard errors between those two


def warn_of_subjects(numbers: np.ndarray, target: np.ndarray, names: list[str]) -> None:
    """Some columns name a subject if rows that agree in them share their target, and rows that nearly agree do not.

    `numbers` (B, P) holds no two equal rows, and `target` is (B, O).
    """
    cells = np.nan_to_num(numbers, nan=np.inf)
    levels = [np.unique(column) for column in cells.T]
    distinct = np.array([len(each) for each in levels])
    candidates = [
        p for p in np.argsort(-distinct, kind="stable") if 5 <= distinct[p] <= len(cells) * (1 - _LEAST_REPEATS)
    ]
    order = {p: levels[p].searchsorted(cells[:, p]) for p in candidates[:_PROBED_COLUMNS]}
    few, chance = candidates[:_COMBINED_COLUMNS], 2 * target.var(0).sum()
    target = target / np.sqrt(chance or 1)
    for columns in [*combinations(order, 1), *combinations(few, 2), *combinations(few, 3)]:
        # Each column takes its turn as the one in which neighbours differ, lest another be a true cause.
        turns = ([order[p] for p in np.roll(columns, turn)] for turn in range(len(columns)))
        subjects = _count_subjects(target, next(turns))
        if subjects and all(_count_subjects(target, codes) for codes in turns):
            message = (
                f"The rows look like repeated visits of about {subjects:,} subjects: those that agree in "
                f"{' and '.join(repr(names[p]) for p in columns)} mostly share their target. The fit may "
                "remember subjects, and score new ones badly."
            )
            advice = "If you will score new subjects, give each row's subject as {groups}."
            warn_user(RepeatedRowsWarning(message, advice, names[columns[0]], parameter="groups"))
            return


def _count_subjects(target: np.ndarray, codes: list[np.ndarray]) -> int:
    """The number of different rows of `codes` if they name subjects, else 0. Two random targets differ by 1."""
    key = np.ravel_multi_index(codes, [int(each.max()) + 1 for each in codes])
    rows = np.argsort(key, kind="stable")
    first = np.flatnonzero(np.diff(key[rows], prepend=-1))
    sizes = np.diff(first, append=len(rows))
    # Each subject counts once, so that one common cell, such as 0, cannot speak for the table.
    repeated = np.flatnonzero((sizes[:-1] > 1) & (sizes[:-1] <= len(rows) / _FEWEST_SUBJECTS))
    if len(repeated) < _FEWEST_SUBJECTS or (sizes[repeated] - 1).sum() < _LEAST_REPEATS * len(rows):
        return 0
    own, others = target[rows[first[repeated]]], (first[repeated] + 1, first[repeated + 1])
    same, near = (np.square(own - target[rows[other]]).sum(1) for other in others)
    is_clear = (near - same).mean() * len(near) ** 0.5 > _LEAST_Z * (near - same).std()
    return len(first) * bool(is_clear and near.mean() > _LEAST_ERROR and same.mean() < _MOST_ERROR_RATIO * near.mean())
