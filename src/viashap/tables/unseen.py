"""Cells that are unlike any in training. They are scored all the same, and a warning counts them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from viashap.notices import UnseenCellsWarning, warn_user
from viashap.tables.columns import Category, Column, Quantity

_NAMED_COLUMNS = 10  # in one warning


class _Finding(NamedTuple):
    text: str
    advice_with_no_time: str = ""


# In the order of the rows of the counts.
_FINDINGS = (
    _Finding("Levels that were unseen, or too rare, in training count as absent"),
    _Finding("Missing values in columns that had none in training count as absent"),
    _Finding(
        "Numbers far outside the training range or later than it have no rows to back their scores",
        "If such a column is a time, such as a year, fit with it in {time}.",
    ),
)


class UnseenCells:
    """Counts are arrays (findings, columns), so that those of many batches can be added up."""

    def __init__(self, columns: Sequence[Column]) -> None:
        quantities = {position: each for position, each in enumerate(columns) if isinstance(each, Quantity)}
        self._names = [column.name for column in columns]
        self._with_codes = {position: column for position, column in quantities.items() if column.special_codes}
        self._has_time = any(column.is_time_column for column in quantities.values())
        self._lowest = np.array([column.plausible[0] for column in columns])
        self._highest = np.array([column.plausible[1] for column in columns])
        self._knows_levels = np.array([isinstance(column, Category) and bool(column.levels) for column in columns])
        self._expects_no_missing = np.array([column.low < column.high and not column.has_missing for column in columns])

    def no_counts(self) -> np.ndarray:
        return np.zeros((len(_FINDINGS), len(self._names)), dtype=int)

    def count(self, numbers: np.ndarray) -> np.ndarray:
        """In the numbers (rows, columns) that the columns read."""
        new_levels = (numbers == Category.UNSEEN).sum(0)
        missing = np.isnan(numbers).sum(0)
        is_far = (numbers < self._lowest) | (numbers > self._highest)
        for position, column in self._with_codes.items():
            is_far[:, position] &= ~column.is_special(numbers[:, position])
            missing[position] += np.isin(numbers[:, position], column.unseen_codes).sum()
        return np.array([new_levels * self._knows_levels, missing * self._expects_no_missing, is_far.sum(0)])

    def warn(self, counts: np.ndarray) -> None:
        if not counts.any():
            return
        for own_counts, finding in zip(counts, _FINDINGS, strict=True):
            positions = np.flatnonzero(own_counts)
            if not len(positions):
                continue
            places = [f"{own_counts[each]:,} in {self._names[each]!r}" for each in positions[:_NAMED_COLUMNS]]
            if len(positions) > _NAMED_COLUMNS:
                places.append("…")
            advice = "" if self._has_time else finding.advice_with_no_time
            warn_user(UnseenCellsWarning(f"{finding.text}: {', '.join(places)}.", advice, self._names[positions[0]]))
