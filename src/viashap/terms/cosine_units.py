"""A sum of cosine units. `kernels.cosine_units` gives its formula, and defines blocks, wires and factors."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from viashap.kernels.cosine_units import Factors, Units, add_scores, add_values, tile_sums, workspace
from viashap.kernels.lanes import LANES
from viashap.kernels.quadrature import quadrature
from viashap.terms.base import Explainer, Term
from viashap.terms.cosine_onnx import write_row_values
from viashap.terms.frozen import require, starts
from viashap.terms.grid import Cells, Grid, look_up
from viashap.terms.reference import Reference

if TYPE_CHECKING:
    from viashap.nodes import Nodes

_WIDEST_BLOCK = 512  # columns; finding the quadrature rules takes the fourth power of this


@dataclass(frozen=True, eq=False)
class CosineUnits(Term):
    """The fields are those of the kernels' `Units`."""

    block_start: np.ndarray
    wire_start: np.ndarray
    wire_column: np.ndarray
    tables: np.ndarray
    phase: np.ndarray
    readout: np.ndarray

    kind = "cosine_units"

    @classmethod
    def of(cls, blocks: list[list[int]], grid: Grid, *weights: np.ndarray) -> "CosineUnits":
        """`blocks` lists the columns that each block sees, and `weights` are the last three fields."""
        columns = np.array([column for block in blocks for column in block], dtype=np.int64)
        return cls(starts([len(block) for block in blocks]), starts(grid.sizes[columns]), columns, *weights)

    def check(self, grid: Grid, outputs: int) -> None:
        blocks, wires, widths = len(self.phase), len(self.wire_column), np.diff(self.block_start)
        self.check_layout(
            block_start=(np.int64, blocks + 1), wire_start=(np.int64, wires + 1), wire_column=(np.int64, wires)
        )
        require(self.block_start[[0, -1]] == [0, wires], "block of units")
        require((widths > 0) & (widths <= _WIDEST_BLOCK), "block of units")
        require((self.wire_column >= 0) & (self.wire_column < len(grid.sizes)), "list of the units' columns")
        require(self.wire_start == starts(grid.sizes[self.wire_column]), "table of units")
        self.check_layout(
            tables=(np.float32, self.wire_start[-1], LANES),
            phase=(np.float32, blocks, LANES),
            readout=(np.float32, blocks, outputs, LANES),
        )

    @cached_property
    def units(self) -> Units:
        return Units(**self.arrays())

    def add_scores(self, cells: Cells, scores: np.ndarray) -> None:
        sums = tile_sums(*scores.shape)
        add_scores(self.units, cells, sums, tile_sums(len(sums), 1).ravel(), scores)

    def against(self, reference: Reference, players: np.ndarray) -> Explainer:
        block = np.repeat(np.arange(len(self.phase)), np.diff(self.block_start))
        keys, factor = np.unique(block * len(players) + players[self.wire_column], return_inverse=True)
        block_start = np.searchsorted(keys // len(players), np.arange(len(self.phase) + 1))
        factors = Factors(
            block_start, keys % len(players), np.argsort(factor, kind="stable"), starts(np.bincount(factor))
        )
        return _UnitsExplainer(self.units, factors, reference)


@dataclass(frozen=True, eq=False)
class _UnitsExplainer(Explainer):
    units: Units
    factors: Factors
    reference: Reference

    def add_values(self, cells: Cells, values: np.ndarray) -> None:
        sums, work = tile_sums(*values.shape), workspace(4 * self._rules.shape[1], 7)
        blocks = np.arange(len(self.units.phase))
        add_values(self.units, self.factors, blocks, self._rules, cells, self.reference.cells, sums, work, values)

    def add_interactions(self, cells: Cells, pairs: np.ndarray) -> None:
        for block, (first, last) in enumerate(
            zip(self.factors.block_start, self.factors.block_start[1:], strict=False)
        ):
            present, player = self._turns(block, cells), self.factors.player[first:last]
            weight = self.units.readout[block] * np.exp(1j * self.units.phase[block].astype(float))
            for absent, chance in self._absent(block):
                pairs[:, player[:, None], player] += _half_indices(present, absent, weight) * chance

    def write_values(self, node: "Nodes", cells: Cells, values: str) -> str:
        return write_row_values(node, self.units, cells, self.reference.cells, values)

    @cached_property
    def _rules(self) -> np.ndarray:
        return quadrature(int(np.diff(self.factors.block_start).max(initial=1))).astype(np.float32)

    def _turns(self, block: int, cells: Cells) -> np.ndarray:
        """exp(𝐢 Σ ψ) for each factor of a block: (B, factors, 16)."""
        edges = self.factors.wire_start[self.factors.block_start[block] : self.factors.block_start[block + 1] + 1]
        wires = self.factors.wires[edges[0] : edges[-1]]
        psi = look_up(self.units.tables, self.units.wire_start[wires], cells, self.units.wire_column[wires])
        return np.exp(1j * np.add.reduceat(psi, edges[:-1] - edges[0])).swapaxes(0, 1)

    def _absent(self, block: int) -> Iterator[tuple[np.ndarray, float]]:
        """What a block's factors (factors, 16) may be when their players are absent, each with its chance."""
        return ((row, 1 / len(self.reference)) for row in self._turns(block, self.reference.cells))


def _half_indices(present: np.ndarray, absent: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """(B, factors, factors, O): half of Re[w d_i d_j ∫₀¹ Π_{k≠i,j} (m_k + t d_k) dt], with d the change from m."""
    change, total = present - absent, np.zeros(())
    # An even number of nodes leaves out t = 1/2, the only place where a factor of a row can be 0.
    for node, node_weight in zip(*np.polynomial.legendre.leggauss(2 * math.ceil(len(absent) / 4)), strict=True):
        factor = absent + change * ((node + 1) / 2)
        ratio = np.ascontiguousarray(change / factor)
        left = ratio[:, None] * (factor.prod(1)[:, None] * weight * (node_weight / 4))[:, :, None]
        total = total + left.view(float) @ ratio.conj()[:, None].view(float).swapaxes(2, 3)
    return total.transpose(0, 2, 3, 1)
