"""A sum of cosine units, Σ w cos(b + Σ_i ψ_i(x_i)), where each ψ is a piecewise-linear function of one column.

Units come in *blocks* of 16 that see the same columns. A *wire* joins one column to one block.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from viashap.kernels.cosine_units import Units, add_scores, tile_sums
from viashap.kernels.lanes import LANES
from viashap.terms.base import Explainer, Term
from viashap.terms.frozen import require, runs, starts
from viashap.terms.grid import Cells, Grid
from viashap.terms.reference import Reference
from viashap.terms.unit_values import UnitsExplainer, factors_of

_WIDEST_BLOCK = 512  # columns; finding the quadrature rules takes the fourth power of this


def _no_members() -> np.ndarray:
    return np.zeros((0, 0, 0, 0), np.float32)


@dataclass(frozen=True, eq=False)
class CosineUnits(Term):
    block_start: np.ndarray  # a block's first wire
    wire_start: np.ndarray  # a wire's first row of `tables`
    wire_column: np.ndarray
    tables: np.ndarray  # ψ: (rows, 16)
    phase: np.ndarray  # b: (blocks, 16)
    readout: np.ndarray  # w: (blocks, O, 16)
    # (members, blocks, O, 16), whose mean is `readout`. If it is empty, each member is one run of the blocks.
    member_readouts: np.ndarray = field(default_factory=_no_members)

    kind = "cosine_units"

    @classmethod
    def of(cls, blocks: list[list[int]], grid: Grid, *weights: np.ndarray) -> "CosineUnits":
        """`blocks` lists the columns that each block sees, and `weights` are the fields from `tables` on."""
        columns = np.array([column for block in blocks for column in block], dtype=np.int64)
        return cls(starts([len(block) for block in blocks]), starts(grid.sizes[columns]), columns, *weights)

    def check(self, grid: Grid, outputs: int) -> None:
        blocks = len(self.phase)
        wires = len(self.wire_column)
        self.check_layout(
            block_start=(np.int64, blocks + 1), wire_start=(np.int64, wires + 1), wire_column=(np.int64, wires)
        )
        widths = np.diff(self.block_start)
        require(self.block_start[[0, -1]] == [0, wires], "block of units")
        require((widths > 0) & (widths <= _WIDEST_BLOCK), "block of units")
        require((self.wire_column >= 0) & (self.wire_column < len(grid.sizes)), "list of the units' columns")
        require(self.wire_start == starts(grid.sizes[self.wire_column]), "table of units")
        self.check_layout(
            tables=(np.float32, self.wire_start[-1], LANES),
            phase=(np.float32, blocks, LANES),
            readout=(np.float32, blocks, outputs, LANES),
        )
        if members := len(self.member_readouts):
            self.check_layout(member_readouts=(np.float32, members, blocks, outputs, LANES))

    def scaled(self, factor: float) -> Self:
        readout = self.readout * np.float32(factor)
        return replace(self, readout=readout, member_readouts=self.member_readouts * np.float32(factor))

    def with_blocks(self, chosen: np.ndarray) -> Self:
        wires = runs(self.block_start, chosen)
        return type(self)(
            block_start=starts(np.diff(self.block_start)[chosen]),
            wire_start=starts(np.diff(self.wire_start)[wires]),
            wire_column=self.wire_column[wires],
            tables=self.tables[runs(self.wire_start, wires)],
            phase=self.phase[chosen],
            readout=self.readout[chosen],
            member_readouts=self.member_readouts[:, chosen] if len(self.member_readouts) else _no_members(),
        )

    def of_member(self, number: int, count: int) -> Self:
        if len(self.member_readouts) == count:
            return replace(self, readout=self.member_readouts[number], member_readouts=_no_members())
        size, rest = divmod(len(self.phase), count)
        if rest or len(self.member_readouts):
            return self
        return self.with_blocks(np.arange(size) + number * size).scaled(count)

    @cached_property
    def units(self) -> Units:
        """The arrays as kernels take them."""
        return Units(*(getattr(self, name) for name in Units._fields))

    def add_scores(self, cells: Cells, scores: np.ndarray) -> None:
        sums = tile_sums(*scores.shape)
        angles = tile_sums(len(sums), 1).ravel()
        add_scores(self.units, cells, sums, angles, scores)

    def against(self, reference: Reference, players: np.ndarray) -> Explainer:
        return UnitsExplainer(self.units, factors_of(self.units, players), reference)
