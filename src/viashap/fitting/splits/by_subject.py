"""Subjects, such as patients, that have several rows: how they are found, and their folds."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from viashap.fitting.problem import Problem
from viashap.fitting.ranks import Ranks
from viashap.fitting.sampling import Sample, hashed
from viashap.fitting.splits.by_row import row_folds
from viashap.losses.target_cells import label_column
from viashap.notices import InputError
from viashap.tables.cells import as_level, distinct

# These bound the time of the search.
_SEARCHED_ROWS = 20_000
_SEARCHED_CELLS = 2_000_000
_SINGLE_COLUMNS = 40
_COMBINED_COLUMNS = 6

_FEWEST_SUBJECTS = 30  # with fewer, a column is a category whose levels will come again
_FEWEST_VALUES = 5  # of a column that helps to name a subject
_LEAST_REPEATS = 0.3  # of the rows, that are a subject's second or later
_LEAST_ERROR = 0.5  # of guessing a target from the next subject, against guessing it from any other row
_LEAST_Z = 4  # standard errors between guessing from the same subject and from the next
# The error of guessing from the same subject, against guessing from the next. Neighbouring numbers should say the same,
# so any clear gap tells. The levels of an honest category differ too, so there the target must all but repeat.
_MOST_ERROR_OF_NUMBERS = 0.7
_MOST_ERROR_OF_LEVELS = 0.25


def group_keys(groups: Any, n_rows: int) -> np.ndarray | None:
    """A hash of each row's group, which is the same on every rank."""
    if groups is None:
        return None
    if isinstance(groups, str | Mapping):
        raise InputError("groups must hold each row's subject, such as table['patient'].", parameter="groups")
    keys, is_missing = _keys_of_cells(label_column(groups, n_rows, "groups", warn=False)[0])
    if is_missing.any():
        row = int(is_missing.argmax())
        raise InputError(f"groups is missing in row {row}. Give every row its subject.", row=row, parameter="groups")
    return keys


def subject_folds(group: np.ndarray, y: np.ndarray, share: float, seed: int, ranks: Ranks) -> np.ndarray:
    """As `row_folds`, with one fold for all the rows of a group, on whichever ranks they lie."""
    own_keys, first = np.unique(group, return_index=True)
    keys, labels = ranks.concatenate(own_keys, y[first])
    keys, first = np.unique(keys, return_index=True)
    if share and len(keys) == 1:
        raise InputError("groups names one subject for all rows, so none can be held out.", parameter="groups")
    folds = row_folds(labels[first], share, np.random.default_rng([seed, 0]))
    return folds[keys.searchsorted(group)]


def with_found_subjects(problem: Problem) -> Problem:
    """The problem with each row's subject, if the user gave none and some columns name them.

    With a time, a column that the model reads is not taken for a subject: later rows show whether its levels return.
    """
    if problem.local_rows.group is not None:
        return problem
    columns = _repeating_id(problem)
    if columns and problem.time is not None and not _share_their_targets(problem, columns):
        # Subjects that span the time would break up the periods, which then matter more.
        return problem
    if not columns and problem.time is None:
        columns = _naming_columns(problem)
    if not columns:
        return problem

    def with_subjects(sample: Sample) -> Sample:
        return replace(sample, group=_subjects_by(columns, sample, problem))

    rank_share = None if problem.rank_share is None else with_subjects(problem.rank_share)
    return replace(problem, sample=with_subjects(problem.sample), rank_share=rank_share, subject_columns=columns)


def _subjects_by(columns: tuple[int, ...], sample: Sample, problem: Problem) -> np.ndarray:
    """A row whose id is missing is a subject of its own."""
    if columns[0] in problem.encoder.left_out:
        keys, is_missing = _keys_of_cells(sample.table.columns[columns[0]][sample.source])
        return np.where(is_missing, sample.key, keys)
    cells = np.stack([sample.column(position) for position in columns], 1)
    keys = hashed(np.zeros(len(sample), np.uint64), np.nan_to_num(cells, nan=np.inf) + 0.0)
    return np.where(np.isnan(cells).all(1), sample.key, keys)


def _keys_of_cells(cells: Any) -> tuple[np.ndarray, np.ndarray]:
    """A hash of each cell, and whether it is missing."""
    positions, different = distinct(cells)
    names = np.array([as_level(each) for each in different], dtype=object)
    is_missing = pd.isna(names)
    names[is_missing] = ""
    return pd.util.hash_array(names)[positions], is_missing[positions]


def _repeating_id(problem: Problem) -> tuple[int, ...]:
    """Of the columns that were left out for naming people, the one that repeats and tells the most of them apart."""
    counts = {}
    for position in problem.encoder.left_out:
        count = len(np.unique(_subjects_by((position,), problem.sample, problem)))
        if _FEWEST_SUBJECTS <= count < len(np.unique(problem.sample.key)):
            counts[position] = count
    return (max(counts, key=lambda position: counts[position]),) if counts else ()


def _share_their_targets(problem: Problem, columns: tuple[int, ...]) -> bool:
    subjects = _subjects_by(columns, problem.sample, problem)
    order = np.argsort(subjects, kind="stable")
    target = problem.numeric_target(order)
    is_same = subjects[order[1:]] == subjects[order[:-1]]
    from_same = np.square(np.diff(target, axis=0)[is_same]).sum(1).mean()
    return bool(from_same < _MOST_ERROR_OF_NUMBERS * 2 * target.var(0).sum())


def _naming_columns(problem: Problem) -> tuple[int, ...]:
    """A few columns name a subject if rows that agree in them have like targets, and rows that nearly agree do not.

    A run of neighbours in the user's table is searched, since a subject's rows often lie together.
    """
    sample = problem.sample
    encoder = problem.encoder
    _, different = np.unique(sample.key, return_index=True)
    count = min(_SEARCHED_ROWS, _SEARCHED_CELLS // len(encoder.columns))
    rows = np.sort(different[np.argsort(sample.source[different])[:count]])
    cells = np.nan_to_num(sample.table_numbers[sample.source[rows]], nan=np.inf)
    target = problem.numeric_target(rows)
    target = target / np.sqrt(2 * target.var(0).sum() or 1)  # so that two random targets differ by 1

    codes = {}
    for position, column in enumerate(encoder.columns):
        values, code = np.unique(cells[:, position], return_inverse=True)
        # The rows of one day share its weather or its weekday, and a day is no subject.
        if column.kind != "time" and _FEWEST_VALUES <= len(values) <= len(rows) * (1 - _LEAST_REPEATS):
            codes[position] = code
    candidates = sorted(codes, key=lambda position: -codes[position].max())
    singles = candidates[:_SINGLE_COLUMNS]
    few = candidates[:_COMBINED_COLUMNS]

    leaks = {}
    for columns in [*combinations(singles, 1), *combinations(few, 2), *combinations(few, 3)]:
        has_levels = any(encoder.level_counts[position] for position in columns)
        most_error = _MOST_ERROR_OF_LEVELS if has_levels or len(columns) > 1 else _MOST_ERROR_OF_NUMBERS
        leaks[columns] = _least_leak([codes[position] for position in columns], target, most_error)
    # A measurement that is only sometimes carried over between visits leaks too, but it would split its subjects.
    worst = max(leaks, key=lambda columns: leaks[columns], default=())
    return worst if worst and leaks[worst] > 0 else ()


def _least_leak(codes: list[np.ndarray], target: np.ndarray, most_error: float) -> float:
    """Each column in turn is the one in which neighbours differ, lest another be a true cause."""
    least = np.inf
    for first in range(len(codes)):
        least = min(least, _leak(codes[first:] + codes[:first], target, most_error))
        if least <= 0:
            break
    return least


def _leak(codes: list[np.ndarray], target: np.ndarray, most_error: float) -> float:
    """The squared error that the rows would save by seeing their subject's others, or 0 if the codes name no subject.

    It compares two guesses of a row's target: from another row with the same codes, and from one with the next codes.
    """
    key = np.ravel_multi_index(codes, [int(each.max()) + 1 for each in codes])
    rows = np.argsort(key, kind="stable")
    first = np.flatnonzero(np.diff(key[rows], prepend=-1))
    sizes = np.diff(first, append=len(rows))[:-1]
    # Each subject counts once, so that one common cell, such as 0, cannot speak for the table.
    repeated = np.flatnonzero((sizes > 1) & (sizes <= len(rows) / _FEWEST_SUBJECTS))
    later_rows = (sizes[repeated] - 1).sum()
    if len(repeated) < _FEWEST_SUBJECTS or later_rows < _LEAST_REPEATS * len(rows):
        return 0
    own = target[rows[first[repeated]]]
    from_same = np.square(own - target[rows[first[repeated] + 1]]).sum(1)
    from_next = np.square(own - target[rows[first[repeated + 1]]]).sum(1)
    gaps = from_next - from_same
    is_clear = gaps.mean() * len(gaps) ** 0.5 > _LEAST_Z * gaps.std()
    is_large = from_next.mean() > _LEAST_ERROR and from_same.mean() < most_error * from_next.mean()
    return float(gaps.mean() * later_rows) if is_clear and is_large else 0
