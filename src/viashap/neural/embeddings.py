"""From encoded cells (B, P) to the flat vector (B, `outputs`) that a backbone reads."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from viashap.fitting.knots import soft_clip
from viashap.neural.grid import Grid
from viashap.neural.runtime import interpolate

RAMP_BINS = 32
RAMP_WIDTH = 4
_LEVEL_WIDTH = 32


class RampEmbedding(nn.Module):
    """4 numbers a column, all 0 when it is absent: a z-score plus ramps between knots, or a level's centred vector."""

    frequency: Tensor
    is_ramp: Tensor
    is_centred: Tensor
    columns: Tensor

    def __init__(self, grid_sizes: list[int], level_counts: list[int]) -> None:
        super().__init__()
        self.grid = Grid(grid_sizes)
        self.outputs = len(grid_sizes) * RAMP_WIDTH
        columns, numbers = self.grid.row_columns(), self.grid.row_numbers()
        is_category = (torch.tensor(level_counts) > 0)[columns]
        self.register_buffer("frequency", torch.zeros(len(columns)))
        self.register_buffer("columns", columns, persistent=False)
        self.register_buffer("is_ramp", (~is_category & (numbers > 0))[:, None], persistent=False)
        self.register_buffer("is_centred", (~is_category | (numbers != 1))[:, None], persistent=False)
        self.steps = nn.Parameter(torch.randn(len(columns), RAMP_WIDTH) * torch.where(self.is_ramp, 0.05, 0.3))
        self.slope = nn.Parameter(torch.randn(len(grid_sizes), RAMP_WIDTH) * 0.3)

    def adapt(self, grid: Grid, x: Tensor) -> None:
        self.grid.knots.copy_(grid.knots)
        self.frequency.copy_(grid.frequency(x))

    def forward(self, x: Tensor) -> Tensor:
        row, fraction = self.grid(torch.cat([torch.zeros_like(x[:1]), x]))
        embedded = interpolate(self._table(), row + self.grid.first[:-1, None], fraction)
        return (embedded[:, 1:] - embedded[:, :1]).transpose(0, 1).flatten(1)

    def _table(self) -> Tensor:
        steps = self.steps * (self.frequency[:, None] > 0)
        running = steps.double().cumsum(0)  # one sum runs through all columns, so it needs the precision
        ramps = (running - running.index_select(0, self.grid.first[self.columns])).to(steps.dtype)
        line = self.slope.index_select(0, self.columns) * soft_clip(self.grid.knots)[:, None]
        table = torch.where(self.is_ramp, ramps + line, steps)
        weighted = (table * self.frequency[:, None]).double().cumsum(0)
        weighted = torch.cat([torch.zeros_like(weighted[:1]), weighted]).index_select(0, self.grid.first)
        mean = (weighted[1:] - weighted[:-1]).to(table.dtype)
        return table - mean.index_select(0, self.columns) * self.is_centred


@dataclass(frozen=True)
class Levels:
    """A batch as `StandardEmbedding` gives it, but with each level's vector once, and not in every row that has it."""

    numbers: Tensor  # (B, inputs)
    vectors: tuple[Tensor, ...]  # for each category: (levels, 32)
    rows: Tensor  # (B, categories): each cell's place among all the vectors

    def through(self, times: Callable[[Tensor, Tensor], Tensor], weight: Tensor) -> Tensor:
        """`times(embedded, weight)`, for a layer that adds up functions of single inputs."""
        widths = [self.numbers.shape[1], *[_LEVEL_WIDTH] * len(self.vectors)]
        of_numbers, *of_levels = (part.flatten(1) for part in weight.unflatten(1, (-1, sum(widths))).split(widths, 2))
        table = torch.cat(list(map(times, self.vectors, of_levels)))
        sums = nn.functional.embedding_bag(self.rows, table, mode="sum")
        return sums + times(self.numbers, of_numbers) if widths[0] else sums


class StandardEmbedding(nn.Module):
    """The paper's: a z-score for a quantity, with a flag if it can be missing, and 32 numbers for a level."""

    quantities: Tensor
    flagged: Tensor
    categories: Tensor
    missing_row: Tensor

    def __init__(self, level_counts: list[int], has_missing: list[bool]) -> None:
        super().__init__()
        quantities = [i for i, levels in enumerate(level_counts) if not levels]
        categories = [i for i, levels in enumerate(level_counts) if levels]
        flagged = [i for i in quantities if has_missing[i]]
        self._sizes = [level_counts[i] + 1 for i in categories]
        sizes = torch.tensor(self._sizes, dtype=torch.int64)
        for name, positions in (("quantities", quantities), ("flagged", flagged), ("categories", categories)):
            self.register_buffer(name, torch.tensor(positions, dtype=torch.int64), persistent=False)
        self.register_buffer("missing_row", sizes.cumsum(0) - sizes, persistent=False)
        self.levels = nn.Parameter(torch.randn(sum(level_counts) + len(categories), _LEVEL_WIDTH), bool(categories))
        self.outputs = len(quantities) + len(flagged) + len(categories) * _LEVEL_WIDTH

    def forward(self, x: Tensor) -> Tensor:
        parts = self._numbers(x)
        if len(self.categories):
            parts.append(nn.functional.embedding(self._rows(x), self.levels).flatten(1))
        return torch.cat(parts, 1)

    def by_level(self, x: Tensor) -> Levels:
        numbers = torch.cat([x[:, :0], *self._numbers(x)], 1)
        return Levels(numbers, self.levels.split(self._sizes), self._rows(x))

    def _numbers(self, x: Tensor) -> list[Tensor]:
        missing = x.isnan()
        parts = [torch.where(missing, 0, x)[:, self.quantities]] if len(self.quantities) else []
        if len(self.flagged):
            parts.append(missing[:, self.flagged].to(x.dtype))
        return parts

    def _rows(self, x: Tensor) -> Tensor:
        return self.missing_row + torch.where(x.isnan(), 0, x + 1)[:, self.categories].long()
