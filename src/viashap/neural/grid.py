"""Knots for every column, on which embeddings draw piecewise-linear functions."""

import numpy as np
import torch
from torch import Tensor, nn

from viashap.fitting.knots import choose_knots, sampled
from viashap.kernels.knots import locate
from viashap.neural.runtime import array, use_kernel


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
    def fit(cls, x: Tensor, level_counts: list[int], bins: int, target: np.ndarray | None = None) -> "Grid":
        """About `bins` intervals for each quantity. With a `target` (B, O), half of them go where it changes."""
        cells, rows = x.numpy(), sampled(len(x))
        ends = np.fmin.reduce(cells, initial=0), np.fmax.reduce(cells, initial=0)
        columns = choose_knots(
            cells[rows], np.array(ends), level_counts, bins, None if target is None else target[rows]
        )
        grid = cls([len(column) for column in columns])
        grid.knots.copy_(torch.from_numpy(np.concatenate(columns)))
        return grid

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Each cell's row within its column, and the fraction of the way to the next: both (P, B)."""
        if not use_kernel(x):
            return self.locate_in_torch(x)
        row, fraction = locate(array(x), array(self.knots), array(self.first))
        return torch.from_numpy(row), torch.from_numpy(fraction)

    def locate_in_torch(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x, knots, start = x.T, self.knots, self.first[:-1, None]
        below = start + torch.ones_like(x, dtype=torch.int64)
        # An unrolled binary search: `searchsorted` takes no ragged rows, and ONNX lacks it.
        for power in reversed(range(self._most_rows.bit_length())):
            candidate = torch.minimum(below + 2**power, self.first[1:, None] - 2)
            below = torch.where(knots[candidate] <= x, candidate, below)
        fraction = ((x - knots[below]) / (knots[below + 1] - knots[below])).clamp(0, 1)
        return torch.where(x.isnan(), 0, below - start), torch.where(x.isnan(), 0, fraction)

    def row_columns(self) -> Tensor:
        return torch.repeat_interleave(self.first.diff(), output_size=len(self.knots))

    def row_numbers(self) -> Tensor:
        """0 for a column's missing row, 1 for its first knot, and so on."""
        return torch.arange(len(self.knots), device=self.knots.device) - self.first[self.row_columns()]

    def frequency(self, x: Tensor) -> Tensor:
        """The share of `x` that falls on each row; a column's shares sum to 1."""
        counts = torch.zeros(len(self.knots), dtype=torch.float64)
        for chunk in x.split(max(1, 2**20 // x.shape[1])):
            row, fraction = self(chunk)
            row, fraction = (row + self.first[:-1, None]).flatten(), fraction.flatten().double()
            counts += torch.bincount(row, 1 - fraction, len(counts)) + torch.bincount(row + 1, fraction, len(counts))
        return (counts / len(x)).float()
