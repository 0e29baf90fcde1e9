"""Columns of flags that together spell one category, as `pd.get_dummies` and `OneHotEncoder` make them.

The model learns each flag as a column of its own. The sets are kept so that a counterfactual raises one flag at a time.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from viashap.tables.cells import FLAGS
from viashap.tables.columns import Category, Column
from viashap.tables.table import Table

# Two independent flags that should share this many rows share none less than once in a thousand tables.
_EXPECTED_OVERLAP = 7
# Fewer rows with no flag raised are slips in the table, and not a level that was dropped.
_FEWEST_ROWS_WITH_NONE = 5
_NAME_STEM = re.compile(r"[^_.=:\[]*")


class FlagNumbers(NamedTuple):
    """The numbers that a column reads its two cells as. `on` is None if training had too few such rows to keep it."""

    off: float
    on: float | None


@dataclass(frozen=True)
class OneHot:
    """Columns of which no training row had more than one raised."""

    columns: tuple[int, ...]
    may_be_empty: bool  # training rows had none raised, as they do when the first level is dropped

    @classmethod
    def from_dict(cls, stored: dict[str, Any], columns: Sequence[Column]) -> Self:
        positions = tuple(stored["columns"])
        are_columns = all(type(position) is int and 0 <= position < len(columns) for position in positions)
        if not are_columns or any(flag_numbers(columns[position]) is None for position in positions):
            raise ValueError("a set of one-hot columns holds one that is no flag")
        return cls(positions, bool(stored["may_be_empty"]))


def flag_numbers(column: Column) -> FlagNumbers | None:
    """None if the column cannot be a flag."""
    if not isinstance(column, Category):
        if column.kind != "number" or column.ends is None or not 0 <= column.ends[0] <= column.ends[1] <= 1:
            return None
        return FlagNumbers(0.0, 1.0 if column.ends[1] == 1 else None)
    codes = {level.lower(): column.codes[level] for level in column.levels}
    for off, on in FLAGS:
        if off in codes and codes.keys() <= {off, on}:
            return FlagNumbers(codes[off], codes.get(on))
    return None


@dataclass
class _Flags:
    """Some columns, and the rows in which one of them is raised."""

    is_raised: np.ndarray
    stem: str  # of the first one's name: home, for home_rent
    columns: list[int] = field(default_factory=list)

    @property
    def rows(self) -> int:
        return int(np.count_nonzero(self.is_raised))

    def excludes(self, other: "_Flags") -> bool:
        return not (self.is_raised & other.is_raised).any()

    def joined(self, other: "_Flags") -> "_Flags":
        return _Flags(self.is_raised | other.is_raised, self.stem, [*self.columns, *other.columns])


def find_one_hot(columns: Sequence[Column], table: Table) -> tuple[OneHot, ...]:
    """First the neighbouring flags that cover every row once, and then others that exclude each other beyond chance."""
    flags = [_read_flag(position, column, table) for position, column in enumerate(columns)]
    complete, others = _complete_runs([flag for flag in flags if flag is not None])
    return tuple(
        OneHot(tuple(sorted(each.columns)), table.n_rows - each.rows >= _FEWEST_ROWS_WITH_NONE)
        for each in [*complete, *_exclusive_sets(others)]
        if len(each.columns) > 1
    )


def _read_flag(position: int, column: Column, table: Table) -> _Flags | None:
    if (known := flag_numbers(column)) is None:
        return None
    numbers = column.read(table.columns[position])
    is_raised = (numbers != known.off) & ~np.isnan(numbers)
    if not is_raised.any() or (numbers[is_raised] % 1).any():
        return None
    return _Flags(is_raised, _NAME_STEM.findall(column.name)[0], [position])


def _complete_runs(flags: list[_Flags]) -> tuple[list[_Flags], list[_Flags]]:
    """The runs in which each row has exactly one flag raised, and the flags that are in none."""
    complete = []
    others = []
    first = 0
    while first < len(flags):
        run = flags[first]
        for flag in flags[first + 1 :]:
            if not run.excludes(flag):
                break
            run = run.joined(flag)
        if run.is_raised.all():
            complete.append(run)
            first += len(run.columns)
        else:
            others.append(flags[first])
            first += 1
    return complete, others


def _exclusive_sets(flags: list[_Flags]) -> list[_Flags]:
    """The commonest flags are placed first, since a rare one may miss the rows of several sets by chance."""
    sets: list[_Flags] = []
    for flag in sorted(flags, key=lambda each: -each.rows):
        fitting = [number for number, each in enumerate(sets) if each.excludes(flag)]
        namesakes = [number for number in fitting if sets[number].stem == flag.stem]
        best = max(namesakes or fitting, key=lambda number: sets[number].rows, default=None)
        if best is not None and (namesakes or sets[best].rows * flag.is_raised.mean() >= _EXPECTED_OVERLAP):
            sets[best] = sets[best].joined(flag)
        else:
            sets.append(flag)
    return sets
