"""The fine bins that a scorecard's fit starts from. Their edges are numbers that a person would choose."""

import math
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Decimal

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from viashap.fitting.knots import soft_clip
from viashap.tables.columns import Quantity

_FEWEST_ROWS = 3
_LEEWAY = 0.3  # of a bin's rows, by which an edge may move to be rounder
_TREE_ROWS = 20_000
_CLEAR_STEP = 12  # the χ² at which a split that a tree finds is no accident
_CALENDAR = ("Y", "M", "D", "h", "m", "s")


@dataclass(frozen=True)
class NumberBins:
    """Bin 0 is for missing cells, and bin k for those from edge k − 2 up to, but not including, edge k − 1."""

    edges: np.ndarray
    sizes: np.ndarray  # the mean z-score in each bin after the first
    is_discrete: bool = False  # the column has so few values that each can have a bin

    unordered = 1  # the leading bins, which stand outside the order of the rest

    def __len__(self) -> int:
        return len(self.edges) + 2

    def of(self, cells: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(cells), 0, self.edges.searchsorted(cells, "right") + 1)


@dataclass(frozen=True)
class LevelBins:
    """Bin 0 is for missing cells, bin 1 for absent and rare levels, and each other level has its own."""

    by_code: np.ndarray
    is_ordered: bool

    sizes = None

    @classmethod
    def fit(cls, counts: np.ndarray, fewest: int, is_ordered: bool) -> "LevelBins":
        is_kept = (counts >= fewest) | is_ordered
        is_kept[0] = False
        return cls(np.where(is_kept, is_kept.cumsum() + 1, 1), is_ordered)

    @property
    def unordered(self) -> int:
        return 2 if self.is_ordered else len(self)

    def __len__(self) -> int:
        return int(self.by_code.max()) + 1

    def of(self, codes: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(codes), 0, self.by_code.take(np.nan_to_num(codes).astype(int), mode="clip"))


Bins = NumberBins | LevelBins


def number_bins(column: Quantity, cells: np.ndarray, target: np.ndarray, count: int) -> NumberBins:
    """About `count` bins: by the shares of the rows, finer in the tails, and wherever the `target` (B, O) steps."""
    order = np.argsort(cells, kind="stable")[: np.count_nonzero(~np.isnan(cells))]
    cells, target = cells[order], target[order]
    if not len(cells) or column.low == column.high:
        return NumberBins(np.zeros(0), np.zeros(1))
    is_whole = not (np.append(cells, column.ends or ()) % 1).any()

    def edge(first: int, last: int) -> float:
        low, high = float(cells[max(first, 0)]), float(cells[min(last, len(cells) - 1)])
        return math.nan if low == high else _roundest(low, high, column.kind == "time", is_whole)

    edges: dict[int, float] = {}  # by the number of rows below
    for cut, leeway in _cuts(cells, target, count):
        found = edge(cut - 1 - leeway, cut + leeway)
        below = int(cells.searchsorted(found))
        if all(abs(below - other) >= max(leeway, _FEWEST_ROWS) for other in (0, len(cells), *edges)):
            edges[below] = found
    first = np.array([0, *sorted(edges)])
    z_scores = soft_clip((cells.clip(column.low, column.high) / 2 - column.centre / 2) / (column.scale / 2))
    sizes = np.add.reduceat(z_scores, first) / np.diff(first, append=len(cells))
    return NumberBins(np.sort(np.array(list(edges.values()))), sizes, len(np.unique(cells)) <= count)


def _cuts(cells: np.ndarray, target: np.ndarray, count: int) -> list[tuple[int, int]]:
    """Positions among the sorted cells, the most wanted first, and by how many rows each may move."""
    changes = np.flatnonzero(cells[1:] != cells[:-1]) + 1
    if len(changes) < count:
        return [(cut, 0) for cut in changes.tolist()]
    bounds = np.r_[0, changes, len(cells)]
    heavy = np.flatnonzero(np.diff(bounds) > 1.5 * len(cells) / count)  # values that fill a bin, such as 0 or a code
    cuts = [(int(cut), 0) for cut in np.union1d(bounds[heavy], bounds[heavy + 1])]
    cuts += [(cut, len(cells) // (20 * count)) for cut in _steps(cells, target, count // 4)]
    others = np.flatnonzero(~np.isin(np.arange(len(bounds) - 1), heavy).repeat(np.diff(bounds)))
    if len(others):
        even = np.linspace(0, 1, max(count // 2, round(count * len(others) / len(cells))) + 1)
        shares = 0.25 * even + 0.75 * (1 - np.cos(np.pi * even)) / 2
        leeways = (np.gradient(shares) * len(others) * _LEEWAY).astype(int)
        wanted = others[(shares[1:-1] * len(others)).astype(int)]
        nearest = changes[np.abs(changes[:, None] - wanted).argmin(0)]
        cuts += zip(nearest.tolist(), leeways[1:-1].tolist(), strict=True)
    return cuts


def _steps(cells: np.ndarray, target: np.ndarray, most: int) -> list[int]:
    every = slice(None, None, 1 + len(cells) // _TREE_ROWS)
    below, target = cells.searchsorted(cells[every]), target[every]
    tree = DecisionTreeRegressor(
        max_leaf_nodes=most + 2,
        min_samples_leaf=10,
        min_impurity_decrease=_CLEAR_STEP * float(target.var(0).mean()) / len(below),
        random_state=0,
    ).fit(below[:, None], target)
    thresholds = tree.tree_.threshold[tree.tree_.feature >= 0]
    return below[below.searchsorted(thresholds, "right").clip(max=len(below) - 1)].tolist()


def _roundest(low: float, high: float, is_time: bool, is_whole: bool) -> float:
    """The number above `low`, and at most `high`, that is shortest to write."""
    if is_time:
        moment = np.datetime64(math.floor(high), "s")
        floors = (
            float(moment.astype(f"datetime64[{unit}]").astype(moment.dtype).astype(np.int64)) for unit in _CALENDAR
        )
        return next((floor for floor in floors if floor > low), high)
    if low < 0 <= high:
        return 0.0
    if is_whole and high - low == 1:
        return high
    exact = Decimal(repr(high))
    for power in range(exact.adjusted() + 1, exact.adjusted() - 17, -1):
        for multiple in (Decimal(1), Decimal("0.5")):
            unit = multiple.scaleb(power)
            if (floor := float((exact / unit).to_integral_value(ROUND_FLOOR) * unit)) > low:
                return floor
    return high
