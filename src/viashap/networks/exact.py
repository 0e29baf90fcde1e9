"""The trained exact backbone: a sum of cosine units and an additive term, with closed-form Shapley values."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from viashap.kernels.cosine_twin import Rank, pair_interactions, ranks, scores_twin, values_twin
from viashap.kernels.cosine_units import Cells, Seats, Units, add_scores, add_values
from viashap.kernels.knots import locate_arrays
from viashap.kernels.lanes import LANES
from viashap.kernels.quadrature import quadrature
from viashap.kernels.runtime import array, use_kernel
from viashap.networks.base import ShapleyNetwork
from viashap.networks.grid import Grid

_TWIN_FLOATS = 2**25  # in the twin's largest tensor


class ExactNetwork(ShapleyNetwork):
    """`block_columns` lists, for each block of 16 units, the columns that it sees.

    A `reference` is (N, P), and the values are the mean over its rows; None is the row with every column absent.
    `players` gives each column's player number; None makes each column a player.
    """

    absent_is_zero = True
    tables: Tensor
    phase: Tensor
    readout: Tensor
    additive: Tensor
    block_start: Tensor
    slot_start: Tensor
    slot_column: Tensor

    def __init__(self, grid_sizes: list[int], block_columns: list[list[int]], outputs: int) -> None:
        super().__init__()
        columns = [column for block in block_columns for column in block]
        if not all(block_columns) or not all(0 <= column < len(grid_sizes) for column in columns):
            raise ValueError("A block of units sees no column, or one that the table lacks.")
        self.grid = Grid(grid_sizes)
        self.block_columns = block_columns
        rows = [grid_sizes[column] for column in columns]
        self.register_buffer("tables", torch.zeros(sum(rows), LANES))
        self.register_buffer("phase", torch.zeros(len(block_columns), LANES))
        self.register_buffer("readout", torch.zeros(len(block_columns), outputs, LANES))
        self.register_buffer("additive", torch.zeros(sum(grid_sizes), outputs))
        self.register_buffer("bias", torch.zeros(outputs))
        self.register_buffer("block_start", starts([len(block) for block in block_columns]), persistent=False)
        self.register_buffer("slot_start", starts(rows), persistent=False)
        self.register_buffer("slot_column", torch.tensor(columns, dtype=torch.int64), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        if not use_kernel(x):
            return self._in_parts(x, lambda cells: self.bias + scores_twin(self._units(), self._ranks, cells))
        scores = np.tile(array(self.bias).astype(float), (len(x), 1))
        add_scores(self._unit_arrays, self._locate(x), scores)
        return torch.from_numpy(scores)

    def attribute(self, x: Tensor, reference: Tensor | None = None, players: np.ndarray | None = None) -> Tensor:
        reference = torch.zeros_like(x[:1]) if reference is None else reference
        if not use_kernel(x):
            return self._mean_over(values_twin, x, reference, players)
        seats = self._own_seats if players is None else self._seats(players)
        values = np.zeros((len(x), seats.column_player.max() + 1, len(self.bias)))
        add_values(self._unit_arrays, seats, self._rules, self._locate(x), self._locate(reference), values)
        return torch.from_numpy(values)

    def interactions(self, x: Tensor, reference: Tensor | None = None, players: np.ndarray | None = None) -> Tensor:
        """(B, players, players, O): half of a pair's index off the diagonal, and the rest of the value on it."""
        reference = torch.zeros_like(x[:1]) if reference is None else reference
        values = self.attribute(x, reference, players)
        pairs = self._mean_over(pair_interactions, x, reference, players).to(values.dtype)
        pairs.diagonal(dim1=1, dim2=2).copy_((values - pairs.sum(2)).mT)
        return pairs

    def _mean_over(
        self, twin: Callable[..., Tensor], x: Tensor, reference: Tensor, players: np.ndarray | None
    ) -> Tensor:
        arrays = self._own_seats if players is None else self._seats(players)
        seats = Seats(*(torch.as_tensor(each, device=x.device) for each in arrays))
        seat_ranks = self._ranks if players is None else ranks(seats.block_start)
        count = len(self.grid.sizes) if players is None else int(players.max()) + 1

        def mean(cells: Cells) -> Tensor:
            each = (
                twin(self._units(), seats, seat_ranks, cells, Cells(*self.grid(z)), count) for z in reference.split(1)
            )
            return sum(each, x.new_zeros(())) / len(reference)

        return self._in_parts(x, mean)

    def _in_parts(self, x: Tensor, twin: Callable[[Cells], Tensor]) -> Tensor:
        if torch.compiler.is_compiling():
            return twin(Cells(*self.grid(x)))
        budget = _TWIN_FLOATS // (32 if x.is_cpu else 1)  # a CPU is faster within its cache
        rows = max(1, budget // (max(1, len(self.slot_column)) * max(LANES, len(self.bias))))
        return torch.cat([twin(Cells(*self.grid(part))) for part in x.split(rows)])

    def _units(self) -> Units:
        wiring = self.block_start, self.slot_start, self.slot_column
        return Units(*wiring, self.tables, self.phase, self.readout, self.grid.first, self.additive)

    def _locate(self, x: Tensor) -> Cells:
        return Cells(*locate_arrays(array(x), array(self.grid.knots), self._unit_arrays.column_start))

    def _seats(self, players: np.ndarray) -> Seats:
        block = np.repeat(np.arange(len(self.block_columns)), [len(columns) for columns in self.block_columns])
        columns = np.array([column for each in self.block_columns for column in each], dtype=np.int64)
        keys, slot_seat = np.unique(block * len(players) + players[columns], return_inverse=True)
        block_start = np.searchsorted(keys // len(players), np.arange(len(self.block_columns) + 1))
        slots, seat_start = np.argsort(slot_seat, kind="stable"), np.append(0, np.bincount(slot_seat).cumsum())
        return Seats(players.astype(np.int64), slot_seat, slots, seat_start, keys % len(players), block_start)

    @cached_property
    def _own_seats(self) -> Seats:
        return self._seats(np.arange(len(self.grid.sizes)))

    @cached_property
    def _unit_arrays(self) -> Units:
        return Units(*map(array, self._units()))

    @cached_property
    def _rules(self) -> np.ndarray:
        return quadrature(max(map(len, self.block_columns), default=1)).astype(np.float32)

    @cached_property
    def _ranks(self) -> list[Rank]:
        return ranks(self.block_start)

    def __getstate__(self) -> dict[str, Any]:
        # The caches share memory with the buffers, or a device; a copy must make its own.
        return {name: value for name, value in super().__getstate__().items() if name not in ("_unit_arrays", "_ranks")}


def starts(sizes: Any) -> Tensor:
    """Where each run begins, and where the last ends."""
    return torch.tensor([0, *np.cumsum(sizes, dtype=np.int64).tolist()])
