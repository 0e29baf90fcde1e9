"""Knots for every column, on which embeddings and the exact backbone draw piecewise-linear functions."""

import numpy as np
import torch
from sklearn.tree import DecisionTreeRegressor
from torch import Tensor, nn

from viashap.kernels.knots import locate

_SAMPLE_ROWS = 50_000
_TREE_CELLS = 2_000_000  # bounds the time spent on choosing knots


class Grid(nn.Module):
    """Column p owns the rows `first[p]:first[p + 1]` of a table: one for missing, then one for each knot."""

    knots: Tensor
    first: Tensor

    def __init__(self, sizes: list[int]) -> None:
        super().__init__()
        if min(sizes) < 3:
            raise ValueError("A column needs a missing row and two knots.")
        self.sizes = sizes
        self._most_rows = max(sizes)
        self.register_buffer("knots", torch.zeros(sum(sizes)))
        self.register_buffer("first", torch.tensor([0, *np.cumsum(sizes)]), persistent=False)

    @classmethod
    def fit(cls, x: Tensor, level_counts: list[int], bins: int, target: Tensor | None = None) -> "Grid":
        """About `bins` intervals for each quantity. With a `target` (B, O), half of them go where it changes."""
        sample = slice(None, None, max(1, len(x) // _SAMPLE_ROWS))
        columns = []
        for position, levels in enumerate(level_counts):
            if levels:
                knots = np.arange(max(levels, 2), dtype=np.float32)
            else:
                cells = x[:, position].numpy()
                ends = [np.nanmin(cells, initial=0), np.nanmax(cells, initial=0)]
                labels = None if target is None else target[sample].numpy()
                knots = _choose_knots(cells[sample], ends, bins, labels, _TREE_CELLS // len(level_counts))
            columns.append(np.concatenate([[0], knots], dtype=np.float32))
        grid = cls([len(column) for column in columns])
        grid.knots.copy_(torch.from_numpy(np.concatenate(columns)))
        return grid

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Each cell's row within its column, and the share that the next row takes: both (P, B)."""
        return locate(x, self.knots, self.first, self._most_rows)

    def row_columns(self) -> Tensor:
        return torch.repeat_interleave(self.first.diff(), output_size=len(self.knots))

    def row_ranks(self) -> Tensor:
        """0 for a column's missing row, 1 for its first knot, and so on."""
        return torch.arange(len(self.knots), device=self.knots.device) - self.first[self.row_columns()]

    def frequency(self, x: Tensor) -> Tensor:
        """The share of `x` that falls on each row; a column's shares sum to 1."""
        counts = torch.zeros(len(self.knots), dtype=torch.float64)
        for chunk in x.split(max(1, 2**20 // x.shape[1])):
            row, share = self(chunk)
            row, share = (row + self.first[:-1, None]).flatten(), share.flatten().double()
            counts += torch.bincount(row, 1 - share, len(counts)) + torch.bincount(row + 1, share, len(counts))
        return (counts / len(x)).float()


def soft_clip(z: Tensor) -> Tensor:
    return z / (1 + (z / 3) ** 2).sqrt()


def _choose_knots(
    cells: np.ndarray, ends: list[float], bins: int, target: np.ndarray | None, tree_rows: int
) -> np.ndarray:
    present = ~np.isnan(cells)
    values = cells[present]
    different = np.unique(np.concatenate([values, ends], dtype=np.float32))
    if len(different) <= bins:
        return different if len(different) > 1 else np.array([0, 1], dtype=np.float32)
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
    ranks = np.searchsorted(different, values)
    tree = DecisionTreeRegressor(max_leaf_nodes=leaves, min_samples_leaf=10, random_state=0).fit(ranks[:, None], target)
    below = np.floor(tree.tree_.threshold[tree.tree_.feature >= 0]).astype(int)
    return different[np.concatenate([below, below + 1])]
