"""The Shapley values of cosine units. Each block is a product game, with one factor for each of its players.

A factor is the phasor exp(𝐢 Σψ) of the wires of one player. A block takes one of three ways:

- One of up to four factors takes the reference's moments: `kernels.narrow_means`.
- A wider one, against independent columns, takes each factor's mean: `kernels.wide_means`.
- A wider one, against rows, takes each row in turn: `kernels.cosine_units`.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from viashap.kernels.cosine_units import Factors, Units, add_values, tile_sums, workspace
from viashap.kernels.lane_math import TURNS, scratch
from viashap.kernels.lanes import LANES
from viashap.kernels.narrow_means import NARROW, add_narrow_values, average_phasors
from viashap.kernels.quadrature import quadrature
from viashap.kernels.wide_means import RECORD, WideBlocks, add_wide_values, fixed_log_bound, gauss_rules
from viashap.terms.base import Explainer
from viashap.terms.cosine_onnx import write_mean_values, write_row_values
from viashap.terms.frozen import runs, starts
from viashap.terms.grid import Cells, look_up
from viashap.terms.reference import Reference

if TYPE_CHECKING:
    from viashap.nodes import Nodes

_FEW_ROWS = 2  # of a reference, which cost less one by one than through their moments


def factors_of(units: Units, players: np.ndarray) -> Factors:
    """The wires of each block, gathered by the player of their column."""
    keys, factor_of_wire = np.unique(
        _block_of_wires(units) * len(players) + players[units.wire_column], return_inverse=True
    )
    block, player = np.divmod(keys, len(players))
    return Factors(
        block_start=np.searchsorted(block, np.arange(len(units.phase) + 1)),
        player=player,
        wires=np.argsort(factor_of_wire, kind="stable"),
        wire_start=starts(np.bincount(factor_of_wire)),
    )


@dataclass(frozen=True, eq=False)
class UnitsExplainer(Explainer):
    units: Units
    factors: Factors
    reference: Reference

    def add_values(self, cells: Cells, values: np.ndarray) -> None:
        sums = tile_sums(*values.shape)
        if len(self._narrow):
            work = workspace(NARROW, arrays=3)
            add_narrow_values(self.units, self.factors, self._narrow, self._moments, cells, sums, work, values)
        if not len(self._others):
            return
        if self.reference.is_independent:
            size = self._wide_blocks.rules.shape[1] * RECORD
            add_wide_values(self._wide_blocks, cells, sums, scratch(3 * size).reshape(3, size), values)
        else:
            work = workspace(4 * self._rules.shape[1], arrays=7)
            rows = self.reference.cells
            add_values(self.units, self.factors, self._others, self._rules, cells, rows, sums, work, values)

    def add_interactions(self, cells: Cells, pairs: np.ndarray) -> None:
        for block in range(len(self.units.phase)):
            present = self._phasors(block, cells)
            absent = self._absent(block)
            player = self.factors.player[self._factors_in(block)]
            for each in absent:
                pairs[:, player[:, None], player] += _half_indices(present, each, self._weights(block)) / len(absent)

    def add_effects(self, cells: Cells, effects: np.ndarray) -> None:
        for block in range(len(self.units.phase)):
            (means,) = self._absent(block)
            changes = (self._phasors(block, cells) - means) * (means.prod(0) / means)
            effects[:, self.factors.player[self._factors_in(block)]] += (changes @ self._weights(block).T).real

    def write_values(self, node: "Nodes", cells: Cells, values: str) -> str:
        if self.reference.is_independent:
            return write_mean_values(node, self.units, self.factors, cells, self._factor_means, values)
        return write_row_values(node, self.units, self.factors, cells, self.reference.cells, values)

    @cached_property
    def _narrow(self) -> np.ndarray:
        """The blocks whose values come from moments."""
        are_worth_it = self.reference.is_independent or len(self.reference) > _FEW_ROWS
        return np.flatnonzero((np.diff(self.factors.block_start) <= NARROW) & are_worth_it)

    @cached_property
    def _others(self) -> np.ndarray:
        return np.setdiff1d(np.arange(len(self.units.phase)), self._narrow)

    @cached_property
    def _rules(self) -> np.ndarray:
        return quadrature(int(np.diff(self.factors.block_start).max(initial=1))).astype(np.float32)

    @cached_property
    def _moments(self) -> np.ndarray:
        """(narrow blocks, coalitions, 2, 16): the mean of exp(𝐢b) times the factors that each coalition lacks."""
        moments = []
        for block in self._narrow:
            absent = self._absent(block)
            absent = np.pad(absent, [(0, 0), (0, NARROW - absent.shape[1]), (0, 0)], constant_values=1)
            products = np.ones((len(absent), 1, LANES))
            for factor in range(NARROW):  # each doubles the coalitions: first those without it, then those with it
                products = np.concatenate([products * absent[:, factor, None], products], 1)
            moments.append(products.mean(0) * np.exp(1j * self.units.phase[block].astype(float)))
        return _on_cache_lines(np.stack([np.real(moments), np.imag(moments)], 2))

    @cached_property
    def _wide_blocks(self) -> WideBlocks:
        units = self.units
        factors = self.factors
        counts = np.diff(factors.block_start)[self._others]
        factor_start = starts(counts + counts % 2)
        own = runs(factors.block_start, self._others)
        positions = np.arange(len(own)) + (factor_start - starts(counts))[:-1].repeat(counts)

        # A factor that only fills up a pair keeps these: it has no wires, a mean of 1, and adds 0 to the first player.
        player = np.zeros(factor_start[-1], np.int64)
        wire_counts = np.zeros(factor_start[-1], np.int64)
        means = np.ones((factor_start[-1], LANES), complex)
        player[positions] = factors.player[own]
        wire_counts[positions] = np.diff(factors.wire_start)[own]
        means[positions] = self._factor_means[own]

        # The phase takes the centres as float32 rounds them, so that they cancel exactly.
        centres = (np.angle(means) * TURNS).astype(np.float32)
        moduli = np.abs(means)
        phases = units.phase[self._others].astype(float) * TURNS
        phases += np.add.reduceat(centres.astype(float), factor_start[:-1])
        bounds = np.add.reduceat(fixed_log_bound(moduli), factor_start[:-1])
        wires = factors.wires[runs(factors.wire_start, own)]
        return WideBlocks(
            factor_start=factor_start,
            player=player,
            wire_start=starts(wire_counts),
            wire_column=units.wire_column[wires],
            wire_row=units.wire_start[wires],
            tables=_on_cache_lines(units.tables),
            means=_on_cache_lines(np.stack([centres, moduli / 2], 1)),
            constants=_on_cache_lines(np.stack([phases - np.rint(phases), bounds], 1)),
            readout=_on_cache_lines(units.readout[self._others]),
            rules=gauss_rules(int(np.diff(factor_start).max()) // 2),
        )

    @cached_property
    def _factor_means(self) -> np.ndarray:
        """(factors, 16): the mean of each factor over independent columns."""
        parts = np.zeros((len(self.units.wire_column), 2, LANES), np.float32)
        average_phasors(self.units, self.reference.cells, self.reference.chance, parts)
        means = self._drawn_together(parts[:, 0].astype(float) + 1j * parts[:, 1])
        return np.multiply.reduceat(means[self.factors.wires], self.factors.wire_start[:-1])

    def _drawn_together(self, means: np.ndarray) -> np.ndarray:
        """Where a block has several wires of one owner, the first gets the mean of their product, and the rest 1."""
        units = self.units
        reference = self.reference
        keys = _block_of_wires(units) * len(reference.owners) + reference.owners[units.wire_column]
        different, counts = np.unique(keys, return_counts=True)
        for key in different[counts > 1]:
            wires = np.flatnonzero(keys == key)
            chance = reference.chance[units.wire_column[wires[0]]]
            entries = slice(np.count_nonzero(chance))
            cells = Cells(*(field[:, entries] for field in reference.cells))
            angles = look_up(units.tables, units.wire_start[wires], cells, units.wire_column[wires]).sum(0)
            means[wires[0]] = chance[entries] @ _phasors_of(angles)
            means[wires[1:]] = 1
        return means

    def _factors_in(self, block: int) -> slice:
        return slice(*self.factors.block_start[block : block + 2])

    def _weights(self, block: int) -> np.ndarray:
        """w exp(𝐢b): (O, 16)."""
        return self.units.readout[block] * np.exp(1j * self.units.phase[block].astype(float))

    def _phasors(self, block: int, cells: Cells) -> np.ndarray:
        """Each factor of a block, in each row: (B, factors, 16)."""
        own = self._factors_in(block)
        edges = self.factors.wire_start[own.start : own.stop + 1]
        wires = self.factors.wires[edges[0] : edges[-1]]
        angles = look_up(self.units.tables, self.units.wire_start[wires], cells, self.units.wire_column[wires])
        if len(wires) > len(edges) - 1:
            angles = np.add.reduceat(angles, edges[:-1] - edges[0])
        return _phasors_of(angles.swapaxes(0, 1))

    def _absent(self, block: int) -> np.ndarray:
        """(N, factors, 16): a block's factors at each reference row, or their one mean over independent columns."""
        if self.reference.is_independent:
            return self._factor_means[None, self._factors_in(block)]
        return self._phasors(block, self.reference.cells)


def _block_of_wires(units: Units) -> np.ndarray:
    return np.repeat(np.arange(len(units.phase)), np.diff(units.block_start))


def _phasors_of(angles: np.ndarray) -> np.ndarray:
    rounded = angles.astype(np.float32)[..., None]  # whose sines take a tenth of the time
    return np.concatenate([np.cos(rounded), np.sin(rounded)], -1, dtype=float).view(complex)[..., 0]


def _on_cache_lines(array: np.ndarray) -> np.ndarray:
    """A float32 copy, of which no load of lanes straddles two cache lines."""
    copy = scratch(array.size).reshape(array.shape)
    copy[:] = array
    return copy


def _half_indices(present: np.ndarray, absent: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """(B, factors, factors, O): half of Re[w d_i d_j ∫₀¹ Π_{k≠i,j} (m_k + t d_k) dt], with d the change from m."""
    change = present - absent
    total = np.zeros(())
    # An even number of nodes leaves out t = 1/2, the only place where a factor of a row can be 0.
    for node, node_weight in zip(*np.polynomial.legendre.leggauss(2 * math.ceil(len(absent) / 4)), strict=True):
        factor = absent + change * ((node + 1) / 2)
        ratio = np.ascontiguousarray(change / factor)
        left = ratio[:, None] * (factor.prod(1)[:, None] * weight * (node_weight / 4))[:, :, None]
        # Read as pairs of floats, a product with the conjugate is the real part of the complex product.
        total = total + left.view(float) @ ratio.conj()[:, None].view(float).swapaxes(2, 3)
    return total.transpose(0, 2, 3, 1)
