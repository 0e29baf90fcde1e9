"""Scores and Shapley values of a sum of cosine units, f = Σ_r w_r cos(b_r + Σ_i ψ_ri(x_i)).

`docs/method.md` derives the closed form. Units come in blocks of 16 that see the same columns. A *wire* joins one
column to one block. A block is a product with one *factor* for each player, to which that player's wires lead.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from viashap.kernels.lane_math import TURNS, Lanes, add_to, cos, half_cos, half_sin, scratch, wrap
from viashap.kernels.lanes import LANES, load, splat, store, total
from viashap.kernels.quadrature import four_factors, many_factors
from viashap.kernels.runtime import inline, kernel_in_place


class Units(NamedTuple):
    block_start: np.ndarray  # a block's first wire
    wire_start: np.ndarray  # a wire's first row of `tables`
    wire_column: np.ndarray
    tables: np.ndarray  # ψ: (rows, 16)
    phase: np.ndarray  # b: (blocks, 16)
    readout: np.ndarray  # w: (blocks, O, 16)


class Factors(NamedTuple):
    block_start: np.ndarray  # a block's first factor
    player: np.ndarray
    wires: np.ndarray  # ordered by factor
    wire_start: np.ndarray  # a factor's first entry in `wires`


Cells = Any  # `terms.grid.Cells`

_TILE_FLOATS = 2**16  # a tile's sums stay in the second-level cache, while a block's tables stay in the first
_GROUP_FLOATS = 2**12  # what the steps pass on for a group of rows stays in the first-level cache


def tile_sums(rows: int, *sums_a_row: int) -> np.ndarray:
    """Room for the running sums of as many rows as a kernel should take at once."""
    floats = math.prod(sums_a_row) * LANES
    tile = max(1, min(rows, 256, _TILE_FLOATS // floats))
    return scratch(tile * floats).reshape(tile, *sums_a_row, LANES)


def workspace(most_factors: int, arrays: int) -> np.ndarray:
    """`arrays` rows, each with room for the factors of a group of rows, or for what quadrature keeps of one."""
    size = max(_GROUP_FLOATS, 9 * (most_factors + 4) * LANES)
    return scratch(arrays * size).reshape(arrays, size)


@inline
def psi(units: Units, wire: int, cells: Cells, b: int) -> Lanes:
    cell = np.uint64(units.wire_column[np.uint64(wire)]), np.uint64(b)  # unsigned, to skip the check for wrap-around
    at = (units.wire_start[np.uint64(wire)] + cells.row[cell]) * LANES
    low = load(units.tables, at)
    return low + (load(units.tables, at + LANES) - low) * cells.fraction[cell]


@kernel_in_place
def add_scores(units: Units, cells: Cells, sums: np.ndarray, angles: np.ndarray, scores: np.ndarray) -> None:
    """Add to `scores` (B, O). `sums` is (tile, O, 16), and `angles` has room for a tile."""
    size, outputs = scores.shape
    for start in range(0, size, len(sums)):
        rows = min(len(sums), size - start)
        for block in range(len(units.phase)):
            for b in range(rows):
                store(angles, b * LANES, load(units.phase, block * LANES))
            for wire in range(units.block_start[block], units.block_start[block + 1]):
                for b in range(rows):
                    add_to(angles, b * LANES, psi(units, wire, cells, start + b))
            for b in range(rows):
                unit = cos(load(angles, b * LANES))
                for o in range(outputs):
                    add_to(sums, (b * outputs + o) * LANES, unit * load(units.readout, (block * outputs + o) * LANES))
        for b in range(rows):
            for o in range(outputs):
                scores[start + b, o] += total(load(sums, (b * outputs + o) * LANES))
                store(sums, (b * outputs + o) * LANES, splat(0.0))


@inline
def factor_angles(
    angles: np.ndarray, units: Units, factors: Factors, factor: int, cells: Cells, start: int, rows: int
) -> None:
    """Σ ψ over a factor's wires, for `rows` rows."""
    first = factors.wire_start[factor]
    for b in range(rows):
        store(angles, b * LANES, psi(units, factors.wires[first], cells, start + b))
    for entry in range(first + 1, factors.wire_start[factor + 1]):
        for b in range(rows):
            add_to(angles, b * LANES, psi(units, factors.wires[entry], cells, start + b))


@inline
def read_out(
    sums: np.ndarray, own: np.ndarray, units: Units, factors: Factors, block: int, first: int, rows: int, padded: int
) -> None:
    """Add a block's values `own` (rows, padded, 16), times their weights, to the rows of `sums` from `first`."""
    _, players, outputs, _ = sums.shape
    for factor in range(factors.block_start[block + 1] - factors.block_start[block]):
        for o in range(outputs):
            readout = load(units.readout, (block * outputs + o) * LANES)
            into = (first * players + factors.player[factors.block_start[block] + factor]) * outputs + o
            for b in range(rows):
                add_to(sums, (into + b * players * outputs) * LANES, load(own, (b * padded + factor) * LANES) * readout)


@inline
def empty_into(values: np.ndarray, sums: np.ndarray, start: int, rows: int, weight: float) -> None:
    _, players, outputs, _ = sums.shape
    for b in range(rows):
        for player in range(players):
            for o in range(outputs):
                at = ((b * players + player) * outputs + o) * LANES
                values[start + b, player, o] += total(load(sums, at)) * weight
                store(sums, at, splat(0.0))


@kernel_in_place
def add_values(
    units: Units,
    factors: Factors,
    blocks: np.ndarray,
    rules: np.ndarray,
    cells: Cells,
    references: Cells,
    sums: np.ndarray,
    work: np.ndarray,
    values: np.ndarray,
) -> None:
    """Add to `values` (B, players, O) those of the `blocks`, averaged over the reference rows.

    Against one row, with a_j for the change in a player's angle, A for their sum and θ for the row's own angle,

        φ_i = −2 w sin(θ + A/2) sin(a_i/2) ∫₀¹ Re Π_{j≠i} (cos(a_j/2) + 𝐢 s sin(a_j/2)) ds
    """
    reference = work[0]
    angles = work[1]
    middles = work[2]
    pairs = work[3]
    sines = work[4]
    cosines = work[5]
    own = work[6]
    population = references.row.shape[1]
    for start in range(0, len(values), len(sums)):
        rows = min(len(sums), len(values) - start)
        for z in range(population):
            for block in blocks:
                origin = factors.block_start[block]
                count = factors.block_start[block + 1] - origin
                theta = load(units.phase, block * LANES) * TURNS
                padded = max(4, count + count % 2)
                group = min(rows, max(1, _GROUP_FLOATS // (2 * padded * LANES)))
                for factor in range(count):
                    factor_angles(angles, units, factors, origin + factor, references, z, np.int64(1))
                    store(reference, factor * LANES, load(angles, 0))
                    theta = wrap(theta + load(angles, 0) * TURNS)  # a large sum would round coarsely
                for b in range(group):
                    for factor in range(count, padded):  # a factor of 1
                        store(sines, (b * padded + factor) * LANES, splat(0.0))
                        store(cosines, (b * padded + factor) * LANES, splat(1.0))
                # Each step runs over a group of rows, which do not wait on each other.
                for first in range(0, rows, group):
                    size = min(group, rows - first)
                    for b in range(size):
                        store(middles, b * LANES, splat(0.0))
                    for factor in range(count):
                        factor_angles(angles, units, factors, origin + factor, cells, start + first, size)
                        for b in range(size):
                            # Wrapping a by whole turns changes no coalition's worth.
                            a = wrap((load(angles, b * LANES) - load(reference, factor * LANES)) * TURNS)
                            add_to(middles, b * LANES, a)
                            store(sines, (b * padded + factor) * LANES, half_sin(a))
                            store(cosines, (b * padded + factor) * LANES, half_cos(a))
                    for b in range(size):
                        half = half_sin(wrap(load(middles, b * LANES) * 0.5 + (theta - 0.25)))
                        store(middles, b * LANES, 4 * half * half - 2)  # −2 sin(θ + A/2)
                    for b in range(size):
                        at = b * padded * LANES
                        middle = load(middles, b * LANES)
                        if padded == 4:
                            four_factors(own, sines, cosines, at, middle)
                        else:
                            many_factors(own, sines, cosines, at, padded, middle, rules, pairs)
                    read_out(sums, own, units, factors, block, first, size, padded)
            empty_into(values, sums, start, rows, 1 / population)  # so that many references add up in float64
