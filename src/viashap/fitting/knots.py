"""Where the knots of each column go."""

from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeRegressor

_SAMPLE_ROWS = 50_000
_TREE_CELLS = 2_000_000  # bounds the time spent on choosing knots
_CROWDED, _MOST_HALVINGS, _MOST_GROWTH = 0.002, 10, 3


def sampled(rows: int) -> slice:
    """Enough of the rows to choose knots by."""
    return slice(None, None, max(1, rows // _SAMPLE_ROWS))


def choose_knots(
    x: np.ndarray, ends: np.ndarray, level_counts: list[int], bins: int, target: np.ndarray | None
) -> list[np.ndarray]:
    """Each column's rows of a grid, in the type of `x`.

    A quantity has about `bins` intervals between its `ends` (2, P). With a `target` (B, O), half go where it changes.
    """
    tree_rows = _TREE_CELLS // len(level_counts)
    columns = [
        np.arange(max(levels, 2)) if levels else _knots(x[:, position], ends[:, position], bins, target, tree_rows)
        for position, levels in enumerate(level_counts)
    ]
    return [np.append(0, knots).astype(x.dtype) for knots in columns]


def uncrowded(rows: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """A column's rows of a grid, with more knots wherever most cells crowd at one end of an interval.

    That happens beside a wild value, and where the cells span many powers of ten. Their places would be all but equal.
    """
    knots, different = rows[1:], np.unique(cells[~np.isnan(cells)])
    for _ in range(_MOST_HALVINGS):
        first, last = different.searchsorted(knots[:-1], "right"), different.searchsorted(knots[1:])
        low = knots[:-1][first < last]
        high = knots[1:][first < last]
        middle = different[((first + last) // 2)[first < last]]
        is_crowded = np.minimum(middle / 2 - low / 2, high / 2 - middle / 2) < _CROWDED * (high / 2 - low / 2)
        if not is_crowded.any() or len(knots) > _MOST_GROWTH * len(rows):
            break
        knots = np.union1d(knots, middle[is_crowded])
    return np.append(0, knots)


def soft_clip(z: Any) -> Any:
    return z / (1 + (z / 3) ** 2) ** 0.5


def _knots(cells: np.ndarray, ends: np.ndarray, bins: int, target: np.ndarray | None, tree_rows: int) -> np.ndarray:
    present = ~np.isnan(cells)
    values = cells[present]
    different = np.unique(np.concatenate([values, ends], dtype=cells.dtype))
    if len(different) <= bins or not len(values):
        return different if len(different) > 1 else np.array([0, 1])
    chosen = [different[[0, -1]]]
    if target is not None:
        bins //= 2
        every = slice(None, None, max(1, len(values) // tree_rows))
        chosen.append(_sides_of_splits(values[every], target[present][every], different, max(2, bins // 2)))
    # Quantiles of the rows leave a column that is mostly one value with few knots; those of its values fill in.
    by_rows = np.unique(np.quantile(values, np.linspace(0, 1, bins + 1), method="nearest"))
    by_values = np.quantile(different, np.linspace(0, 1, bins + 3 - len(by_rows)), method="nearest")
    return np.unique(np.concatenate([*chosen, by_rows, by_values]))


def _sides_of_splits(values: np.ndarray, target: np.ndarray, different: np.ndarray, leaves: int) -> np.ndarray:
    """The values on both sides of a small tree's splits, so that the function can step there."""
    order = np.searchsorted(different, values)
    tree = DecisionTreeRegressor(max_leaf_nodes=leaves, min_samples_leaf=10, random_state=0).fit(order[:, None], target)
    below = np.floor(tree.tree_.threshold[tree.tree_.feature >= 0]).astype(int)
    return different[np.concatenate([below, below + 1])]
