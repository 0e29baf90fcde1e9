"""The fine bins that a scorecard's fit starts from. Their edges are numbers that a person would choose."""

import math
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Decimal
from typing import NamedTuple, Self

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from viashap.fitting.knots import soft_clip
from viashap.fitting.population import between_rare_cells
from viashap.review.card_edges import stored_edges
from viashap.tables.columns import Quantity

_LEEWAY = 0.3  # of a bin's rows, by which an edge may move to be rounder
_STEP_LEEWAY = 0.05  # the same, where the target steps
_HEAVY = 1.5  # bins' worth of rows. A value that has more, such as 0, gets a bin of its own.
_EVEN_SPACING = 0.25  # the rest of the spacing is a cosine's, which is finer in the tails
_TREE_ROWS = 20_000  # more would not move a clear step
_TREE_LEAF_ROWS = 10
_CLEAR_STEP = 12  # the χ² at which a split that a tree finds is no accident
_TIME_UNITS = ("Y", "M", "D", "h", "m", "s")
_FLOAT_DIGITS = 17


@dataclass(frozen=True)
class NumberBins:
    """Bin 0 is for missing cells, and bin k for those from edge k − 2 up to, but not including, edge k − 1."""

    edges: np.ndarray
    sizes: np.ndarray | None = None  # the mean z-score in each bin after the first, if the edges were found
    is_discrete: bool = False  # the column has so few values that each can have a bin

    unordered = 1  # the leading bins, which stand outside the order of the rest

    def __len__(self) -> int:
        return len(self.edges) + 2

    def of(self, cells: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(cells), 0, self.edges.searchsorted(cells, "right") + 1)


@dataclass(frozen=True)
class LevelBins:
    """Bin 0 is for missing cells, bin 1 for the absent level, and the others for the known levels."""

    by_code: np.ndarray
    is_ordered: bool

    sizes = None

    @classmethod
    def of_groups(cls, groups: np.ndarray, is_ordered: bool) -> Self:
        """Levels that have one number in `groups` share a bin. The bins are in the order of those numbers."""
        _, numbers = np.unique(groups, return_inverse=True)
        return cls(np.append(1, numbers + 2), is_ordered)

    @property
    def unordered(self) -> int:
        return 2 if self.is_ordered else len(self)

    def __len__(self) -> int:
        return int(self.by_code.max()) + 1

    def of(self, codes: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(codes), 0, self.by_code.take(np.nan_to_num(codes).astype(int), mode="clip"))


Bins = NumberBins | LevelBins


class _Cut(NamedTuple):
    position: int  # among the sorted cells
    leeway: int  # the rows by which it may move


def number_bins(column: Quantity, cells: np.ndarray, target: np.ndarray, count: int, fewest_rows: int) -> NumberBins:
    """About `count` bins: by the shares of the rows, finer in the tails, and wherever the `target` (B, O) steps."""
    order = np.argsort(cells, kind="stable")[: np.count_nonzero(~np.isnan(cells))]
    cells = cells[order]
    if not len(cells) or column.low == column.high:
        return NumberBins(np.zeros(0))
    is_whole = not (np.append(cells, column.ends or ()) % 1).any()

    found: dict[int, float] = {}  # each edge, by the number of rows below it
    for position, leeway in _cuts(cells, target[order], count):
        low = float(cells[max(position - 1 - leeway, 0)])
        high = float(cells[min(position + leeway, len(cells) - 1)])
        if low == high:
            continue
        edge = _roundest_time(low, high) if column.kind == "time" else _roundest(low, high, is_whole)
        below = int(cells.searchsorted(edge))
        if all(abs(below - other) >= max(leeway, fewest_rows) for other in (0, len(cells), *found)):
            found[below] = edge
    edges = np.sort(np.array(list(found.values())))
    if column.kind == "time":  # a round number tells of nobody, but a day may be one person's birthday
        edges = between_rare_cells(edges, cells)

    # Edges that have moved may have left no row between them.
    edges = stored_edges(edges[edges <= cells[-1]])
    below_each, kept = np.unique(cells.searchsorted(edges), return_index=True)
    edges = edges[kept][below_each > 0]
    first = np.append(0, below_each[below_each > 0])
    z_scores = soft_clip((cells.clip(column.low, column.high) / 2 - column.centre / 2) / (column.scale / 2))
    sizes = np.add.reduceat(z_scores, first) / np.diff(first, append=len(cells))
    return NumberBins(edges, sizes, is_discrete=len(np.unique(cells)) <= count)


def _cuts(cells: np.ndarray, target: np.ndarray, count: int) -> list[_Cut]:
    """The most wanted come first: around heavy values, at the target's steps, and then by the shares of the rows."""
    changes = np.flatnonzero(cells[1:] != cells[:-1]) + 1
    if len(changes) < count:
        return [_Cut(position, 0) for position in changes.tolist()]
    rows_a_bin = len(cells) / count
    bounds = np.r_[0, changes, len(cells)]
    is_heavy = np.diff(bounds) > _HEAVY * rows_a_bin
    cuts = [_Cut(int(position), 0) for position in np.union1d(bounds[:-1][is_heavy], bounds[1:][is_heavy])]
    cuts += [_Cut(position, int(_STEP_LEEWAY * rows_a_bin)) for position in _steps(cells, target, count // 4)]

    others = np.flatnonzero(~is_heavy.repeat(np.diff(bounds)))
    if len(others):
        even = np.linspace(0, 1, max(count // 2, round(len(others) / rows_a_bin)) + 1)
        shares = _EVEN_SPACING * even + (1 - _EVEN_SPACING) * (1 - np.cos(np.pi * even)) / 2
        leeways = (np.gradient(shares) * len(others) * _LEEWAY).astype(int)
        wanted = others[(shares[1:-1] * len(others)).astype(int)]
        nearest = changes[np.abs(changes[:, None] - wanted).argmin(0)]
        cuts += map(_Cut, nearest.tolist(), leeways[1:-1].tolist())
    return cuts


def _steps(cells: np.ndarray, target: np.ndarray, most: int) -> list[int]:
    """The positions among the sorted cells at which a small regression tree splits."""
    every = slice(None, None, 1 + len(cells) // _TREE_ROWS)
    below = cells.searchsorted(cells[every])
    tree = DecisionTreeRegressor(
        max_leaf_nodes=most + 2,
        min_samples_leaf=_TREE_LEAF_ROWS,
        min_impurity_decrease=_CLEAR_STEP * float(target[every].var(0).mean()) / len(below),
        random_state=0,
    ).fit(below[:, None], target[every])
    thresholds = tree.tree_.threshold[tree.tree_.feature >= 0]
    return below[below.searchsorted(thresholds, "right").clip(max=len(below) - 1)].tolist()


def _roundest_time(low: float, high: float) -> float:
    """The start of the longest unit of the calendar that begins after `low`, and no later than `high`."""
    moment = np.datetime64(math.floor(high), "s")
    for unit in _TIME_UNITS:
        start = float(moment.astype(f"datetime64[{unit}]").astype(moment.dtype).astype(np.int64))
        if start > low:
            return start
    return high


def _roundest(low: float, high: float, is_whole: bool) -> float:
    """The number above `low`, and at most `high`, that is shortest to write."""
    if low < 0 <= high:
        return 0.0
    if is_whole and high - low == 1:
        return high
    exact = Decimal(repr(high))
    for power in range(exact.adjusted() + 1, exact.adjusted() - _FLOAT_DIGITS, -1):
        for multiple in (Decimal(1), Decimal("0.5")):
            unit = multiple.scaleb(power)
            floor = float((exact / unit).to_integral_value(ROUND_FLOOR) * unit)
            if floor > low:
                return floor
    return high
