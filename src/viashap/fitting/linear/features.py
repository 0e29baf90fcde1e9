"""The features of the linear learner. Each is a function of one column, so their weighted sum is an additive table."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from viashap.fitting.columns import CELL
from viashap.fitting.learner import Task
from viashap.terms.grid import ABSENT, Grid

NO_FLAG = -1

_WIDEST_Z = 6.0  # a cell further out would steer its column's slope by itself
_BENDS = 5  # evenly spaced quantiles, at which a column's line may bend
_FEWEST_KNOTS_TO_BEND = 3
_CORRELATED_ROWS = 5000  # enough to rank the columns
# A cycle is a few waves, which cannot single out one day. For each: its length in its own unit, and its waves.
_CYCLES = {"hour": (24.0, 4), "season": (366.0, 3)}


class Group(IntEnum):
    """Features of one group share a penalty."""

    CONSTANT = 0
    SLOPE = 1
    LEVEL = 2
    BEND = 3


class Curves(NamedTuple):
    """The features of one column of numbers."""

    column: int
    heights: np.ndarray  # (the column's rows of the grid, features)
    groups: list[Group]
    has_slope: bool  # its first feature is then a straight line


@dataclass(frozen=True)
class Design:
    """Rows × features: the constant and the curves, which are dense, and then the flags of levels."""

    dense: np.ndarray
    flags: csr_array

    def take(self, rows: np.ndarray) -> "Design":
        return Design(self.dense[rows], self.flags[rows])

    def times(self, weights: np.ndarray) -> np.ndarray:
        count = self.dense.shape[1]
        return self.dense @ weights[:count] + self.flags @ weights[count:]

    def transposed_times(self, by_row: np.ndarray) -> np.ndarray:
        return np.concatenate([self.dense.T @ by_row, self.flags.T @ by_row])

    def gram(self, by_row: np.ndarray) -> np.ndarray:
        """Xᵀ diag(by_row) X, for `by_row` that is nowhere negative."""
        root = np.sqrt(by_row)[:, None]
        dense = self.dense * root
        if not self.flags.shape[1]:
            return dense.T @ dense
        flags = self.flags.copy()
        flags.data *= root[:, 0].repeat(np.diff(flags.indptr))
        mixed = flags.T @ dense
        return np.block([[dense.T @ dense, mixed.T], [mixed, (flags.T @ flags).toarray()]])


@dataclass(frozen=True)
class Features:
    grid: Grid
    curves: list[Curves]
    flag_of_row: np.ndarray  # for each row of the grid: the number of the flag that it raises, or `NO_FLAG`

    @classmethod
    def of(cls, task: Task, most_curves: int, most_levels: int) -> Self:
        """The most useful columns get their slopes first, and then their bends. The commonest levels get flags."""
        columns = task.columns
        grid = columns.grid
        is_ordered = ~columns.is_category | (columns.directions != 0)
        # The day of the month has no line worth the name, and trees find pay days.
        numbers = np.flatnonzero(columns.is_usable & is_ordered & ~columns.has_role("day"))
        if len(numbers) * (1 + _BENDS) > most_curves:
            usefulness = np.where(numbers == columns.time, np.inf, _correlations(task, numbers))
            numbers = numbers[np.argsort(-usefulness, kind="stable")][:most_curves]
        bent = (most_curves - len(numbers)) // _BENDS
        z_scores = columns.z_scores()
        curves = [_curves(task, column, z_scores, may_bend=rank < bent) for rank, column in enumerate(numbers.tolist())]

        is_level = (columns.is_usable & ~is_ordered)[grid.row_columns] & (task.shared.frequency > 0)
        level_rows = np.flatnonzero(is_level)
        commonest = level_rows[np.argsort(-task.shared.frequency[level_rows], kind="stable")[:most_levels]]
        flag_of_row = np.full(len(grid.knots), NO_FLAG)
        flag_of_row[np.sort(commonest)] = np.arange(len(commonest))
        return cls(grid, curves, flag_of_row)

    @property
    def flag_count(self) -> int:
        return int(self.flag_of_row.max()) + 1

    @property
    def groups(self) -> np.ndarray:
        of_curves = [group for each in self.curves for group in each.groups]
        return np.array([Group.CONSTANT, *of_curves, *[Group.LEVEL] * self.flag_count])

    @property
    def slope_features(self) -> dict[int, int]:
        """For each column that has a straight line, the number of that feature."""
        first = np.cumsum([1, *(len(each.groups) for each in self.curves)])
        return {each.column: int(first[number]) for number, each in enumerate(self.curves) if each.has_slope}

    def design(self, x: np.ndarray) -> Design:
        """Of the rows with the places `x`."""
        dense = [np.ones((len(x), 1))]
        for each in self.curves:
            place = x[:, each.column]
            row = np.minimum(place.astype(np.int64), len(each.heights) - 2)
            below = each.heights[row]
            dense.append(below + (each.heights[row + 1] - below) * (place - row)[:, None])

        flagged = np.unique(self.grid.row_columns[self.flag_of_row != NO_FLAG])
        flag = self.flag_of_row[x[:, flagged].astype(np.int64) + self.grid.start[flagged]]
        row_starts = np.append(0, (flag != NO_FLAG).sum(1).cumsum())
        entries = flag[flag != NO_FLAG]
        flags = csr_array((np.ones(len(entries)), entries, row_starts), (len(x), self.flag_count))
        return Design(np.hstack(dense), flags)

    def table(self, weights: np.ndarray) -> np.ndarray:
        """(rows of the grid, O), from the `weights` (features, O). The constant is not in it."""
        table = np.zeros((len(self.grid.knots), weights.shape[1]))
        first = 1
        for each in self.curves:
            end = first + len(each.groups)
            table[self.grid.start[each.column] : self.grid.start[each.column + 1]] = each.heights @ weights[first:end]
            first = end
        has_flag = self.flag_of_row != NO_FLAG
        table[has_flag] = weights[first + self.flag_of_row[has_flag]]
        return table


def _correlations(task: Task, columns: np.ndarray) -> np.ndarray:
    """How closely each column's place follows the target, up to one factor."""
    x = task.shared.x[:_CORRELATED_ROWS, columns]
    x = (x - x.mean(0)) / (x.std(0) + 1e-9)
    return np.square(x.T @ task.shared.target[:_CORRELATED_ROWS]).sum(1)


def _curves(task: Task, column: int, z_scores: np.ndarray, may_bend: bool) -> Curves:
    """Each feature has a mean of 0 over the training rows that have the cell, and is 0 where it is missing."""
    columns = task.columns
    rows = slice(columns.grid.start[column], columns.grid.start[column + 1])
    frequency = task.shared.frequency[rows]
    # The sample may lack every present cell of a column that is nearly always missing.
    shares = (frequency[1:] + 1e-12) / (frequency[1:] + 1e-12).sum()
    role = columns.roles[column]

    if role in _CYCLES:
        length, waves = _CYCLES[role]
        angles = np.outer(columns.grid.knots[rows][1:] * (2 * np.pi / length), np.arange(1, waves + 1))
        # Faster waves are smaller, which penalises them more.
        heights = np.hstack([np.cos(angles), np.sin(angles)]) / np.tile(np.arange(1, waves + 1), 2)
        heights -= shares @ heights
        groups = [Group.SLOPE] * heights.shape[1]
    else:
        heights = _line(z_scores[rows][1:], shares, columns.is_category[column])
        groups = [Group.SLOPE]
        if may_bend and not columns.directions[column] and len(shares) >= _FEWEST_KNOTS_TO_BEND:
            bends = _bends(heights[:, 0], shares)
            heights = np.hstack([heights, bends])
            groups += [Group.BEND] * bends.shape[1]

    heights = np.pad(heights, [(1, 0), (0, 0)])
    if frequency[0] > 0:
        is_missing = np.eye(len(heights), 1)
        heights = np.hstack([heights, is_missing])
        groups.append(Group.LEVEL)
    return Curves(column, heights, groups, has_slope=role not in _CYCLES)


def _line(z_scores: np.ndarray, shares: np.ndarray, is_category: bool) -> np.ndarray:
    """(knots, 1), with a mean of 0 and a variance of 1."""
    line = z_scores if is_category else z_scores.clip(-_WIDEST_Z, _WIDEST_Z)
    line = line - shares @ line
    if is_category:
        line[ABSENT - 1] = 0  # the absent level has no place in the order
    return line[:, None] / max(np.sqrt(shares @ line**2), 1e-3)


def _bends(line: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """(knots, bends): tents at a few quantiles, less their own best lines, so that the slope stays the overall one."""
    quantiles = shares.cumsum() - shares / 2
    peaks = np.unique(np.interp(np.linspace(0, 1, _BENDS), quantiles, line))
    tents = np.stack([np.interp(line, peaks, height) for height in np.eye(len(peaks))], 1)
    tents -= shares @ tents
    return tents - np.outer(line, (shares * line) @ tents)


def carries_on(task: Task, column: int) -> bool:
    """Whether a column's line may go on past its training range: a real number does, and a part of one does not."""
    return task.columns.roles[column] == CELL and not task.columns.is_category[column]
