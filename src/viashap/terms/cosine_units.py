"""A sum of cosine units. `kernels.cosine_units` gives its formula, and defines blocks, wires and factors."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from viashap.kernels.cosine_means import NARROW, add_mean_values, average_turns
from viashap.kernels.cosine_units import Factors, Units, add_scores, add_values, tile_sums, workspace
from viashap.kernels.lanes import LANES
from viashap.kernels.quadrature import quadrature
from viashap.terms.base import Explainer, Term
from viashap.terms.cosine_onnx import write_mean_values, write_row_values
from viashap.terms.frozen import require, runs, starts
from viashap.terms.grid import Cells, Grid, look_up
from viashap.terms.reference import Reference

if TYPE_CHECKING:
    from viashap.nodes import Nodes

_FEW_ROWS = 2  # which cost less one by one than through their means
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
    # (members, blocks, O, 16), whose mean is `readout`. If it is empty, each member is one run of the blocks.
    member_readouts: np.ndarray = field(default_factory=lambda: np.zeros((0, 0, 0, 0), np.float32))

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
        if members := len(self.member_readouts):
            self.check_layout(member_readouts=(np.float32, members, blocks, outputs, LANES))

    def scaled(self, factor: float) -> Self:
        readout = self.readout * np.float32(factor)
        return replace(self, readout=readout, member_readouts=self.member_readouts * np.float32(factor))

    def with_blocks(self, chosen: np.ndarray) -> Self:
        wires = runs(self.block_start, chosen)
        return type(self)(
            starts(np.diff(self.block_start)[chosen]),
            starts(np.diff(self.wire_start)[wires]),
            self.wire_column[wires],
            self.tables[runs(self.wire_start, wires)],
            self.phase[chosen],
            self.readout[chosen],
            self.member_readouts[:, chosen] if len(self.member_readouts) else self.member_readouts,
        )

    def of_member(self, number: int, count: int) -> Self:
        if len(self.member_readouts):
            if len(self.member_readouts) != count:
                return self
            none = self.member_readouts[:0, :0, :0, :0]
            return replace(self, readout=self.member_readouts[number], member_readouts=none)
        size, rest = divmod(len(self.phase), count)
        own = self.with_blocks(np.arange(size) + number * size)
        return self if rest else replace(own, readout=own.readout * np.float32(count))

    @cached_property
    def units(self) -> Units:
        return Units(*(getattr(self, name) for name in Units._fields))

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
        by_means, by_rows = self._routes
        if len(by_means):
            add_mean_values(self.units, self.factors, by_means, self._rules, cells, *self._means, sums, work, values)
        if len(by_rows):
            add_values(self.units, self.factors, by_rows, self._rules, cells, self.reference.cells, sums, work, values)

    def add_interactions(self, cells: Cells, pairs: np.ndarray) -> None:
        for block in range(len(self.units.phase)):
            present, player, absent = self._turns(block, cells), self._players(block), self._absent(block)
            for each in absent:
                pairs[:, player[:, None], player] += _half_indices(present, each, self._weights(block)) / len(absent)

    def add_effects(self, cells: Cells, effects: np.ndarray) -> None:
        for block in range(len(self.units.phase)):
            (means,) = self._absent(block)
            changes = (self._turns(block, cells) - means) * (means.prod(0) / means)
            effects[:, self._players(block)] += (changes @ self._weights(block).T).real

    def write_values(self, node: "Nodes", cells: Cells, values: str) -> str:
        if self.reference.is_independent:
            return write_mean_values(node, self.units, self.factors, cells, self._factor_means, values)
        return write_row_values(node, self.units, self.factors, cells, self.reference.cells, values)

    @cached_property
    def _rules(self) -> np.ndarray:
        return quadrature(int(np.diff(self.factors.block_start).max(initial=1))).astype(np.float32)

    @cached_property
    def _routes(self) -> tuple[np.ndarray, np.ndarray]:
        """The blocks whose values come from means, and those that take each reference row in turn."""
        is_narrow = np.diff(self.factors.block_start) <= NARROW
        by_means = (is_narrow & (len(self.reference) > _FEW_ROWS)) | self.reference.is_independent
        return np.flatnonzero(by_means), np.flatnonzero(~by_means)

    @cached_property
    def _means(self) -> tuple[np.ndarray, np.ndarray]:
        """What `add_mean_values` takes for each of its blocks, end to end, and where each block's begin."""
        tables = []
        for block in self._routes[0]:
            absent, phase = self._absent(block), np.exp(1j * self.units.phase[block : block + 1].astype(float))
            count = absent.shape[1]
            absent = np.pad(absent, [(0, 0), (0, max(NARROW - count, count % 2)), (0, 0)], constant_values=1)
            products = np.ones((len(absent), 1, 1))
            for factor in range(NARROW):  # over the factors that each coalition lacks
                products = np.concatenate([products * absent[:, factor, None], products * np.ones(LANES)], 1)
            tables.append(products.mean(0) * phase if count <= NARROW else np.concatenate([phase, absent[0] / 2]))
        means = np.concatenate(tables)
        return np.stack([means.real, means.imag], 1, dtype=np.float32), starts([len(table) for table in tables])

    @cached_property
    def _factor_means(self) -> np.ndarray:
        means = np.zeros((len(self.units.wire_column), 2, LANES), np.float32)
        average_turns(self.units, self.reference.cells, self.reference.chance, means)
        turns = self._drawn_together(means[:, 0].astype(float) + 1j * means[:, 1])
        return np.multiply.reduceat(turns[self.factors.wires], self.factors.wire_start[:-1])

    def _drawn_together(self, means: np.ndarray) -> np.ndarray:
        """Where a block has several wires of one owner, the first gets the mean of their product, and the rest 1."""
        units, reference = self.units, self.reference
        block = np.repeat(np.arange(len(units.phase)), np.diff(units.block_start))
        keys = block * len(reference.owners) + reference.owners[units.wire_column]
        shared, counts = np.unique(keys, return_counts=True)
        for key in shared[counts > 1]:
            wires = np.flatnonzero(keys == key)
            chance = reference.chance[units.wire_column[wires[0]]]
            cells = Cells(*(each[:, : np.count_nonzero(chance)] for each in reference.cells))
            angles = look_up(units.tables, units.wire_start[wires], cells, units.wire_column[wires]).sum(0)
            chance, angles = chance[: len(angles)], angles.astype(np.float32)
            means[wires[0]], means[wires[1:]] = chance @ np.cos(angles) + 1j * (chance @ np.sin(angles)), 1
        return means

    def _players(self, block: int) -> np.ndarray:
        return self.factors.player[self.factors.block_start[block] : self.factors.block_start[block + 1]]

    def _weights(self, block: int) -> np.ndarray:
        """w exp(𝐢 b): (O, 16)."""
        return self.units.readout[block] * np.exp(1j * self.units.phase[block].astype(float))

    def _wires(self, block: int) -> tuple[np.ndarray, np.ndarray]:
        """A block's wires, and where each factor's begin among them."""
        edges = self.factors.wire_start[self.factors.block_start[block] : self.factors.block_start[block + 1] + 1]
        return self.factors.wires[edges[0] : edges[-1]], edges[:-1] - edges[0]

    def _turns(self, block: int, cells: Cells) -> np.ndarray:
        """exp(𝐢 Σ ψ) for each factor of a block: (B, factors, 16)."""
        wires, first = self._wires(block)
        angles = look_up(self.units.tables, self.units.wire_start[wires], cells, self.units.wire_column[wires])
        angles = (angles if len(first) == len(wires) else np.add.reduceat(angles, first)).swapaxes(0, 1)
        angles = angles.astype(np.float32)[..., None]  # whose sines take a tenth of the time
        return np.concatenate([np.cos(angles), np.sin(angles)], -1, dtype=float).view(complex)[..., 0]

    def _absent(self, block: int) -> np.ndarray:
        """(N, factors, 16): a block's factors at each reference row, or their one mean over independent columns."""
        if not self.reference.is_independent:
            return self._turns(block, self.reference.cells)
        return self._factor_means[None, self.factors.block_start[block] : self.factors.block_start[block + 1]]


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
