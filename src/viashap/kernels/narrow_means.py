"""Shapley values of narrow blocks of cosine units against any distribution, from the moments of their phasors.

A block of up to four players has 16 coalitions. The worth of a coalition S is Re[Π_{j∈S} u_j · moment(S)], where u_j is
a player's phasor exp(𝐢 Σψ), and the moment is the reference's mean of exp(𝐢b) times the other players' phasors. So a
reference of any size costs the same.
"""

import numpy as np

from viashap.kernels.complex_lanes import COMPLEX, Complex, get, phasor, plus_scaled, put, real_of_product, times
from viashap.kernels.cosine_units import Cells, Factors, Units, empty_into, factor_angles, psi, read_out
from viashap.kernels.lane_math import TURNS, Lanes
from viashap.kernels.lanes import LANES, load, splat, store
from viashap.kernels.runtime import inline, kernel_in_place

NARROW = 4  # factors
COALITIONS = 2**NARROW


@kernel_in_place
def average_phasors(units: Units, cells: Cells, chance: np.ndarray, means: np.ndarray) -> None:
    """Fill `means` (wires, 2, 16) with the mean of exp(𝐢ψ) over each wire's column."""
    for wire in range(len(means)):
        column = units.wire_column[wire]
        total = splat(0.0), splat(0.0)
        for entry in range(chance.shape[1]):
            if chance[column, entry] > 0:
                own = phasor(psi(units, wire, cells, entry) * TURNS)
                total = plus_scaled(total, own, splat(chance[column, entry]))
        put(means, wire * COMPLEX, total)


@inline
def _four_worths(
    u0: Complex, u1: Complex, both: Complex, others: Complex, moments: np.ndarray, at: int
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Of the coalitions that have the `others`, and neither, the first, the second or both of the first two players."""
    return (
        real_of_product(others, get(moments, at)),
        real_of_product(times(others, u0), get(moments, at + COMPLEX)),
        real_of_product(times(others, u1), get(moments, at + 2 * COMPLEX)),
        real_of_product(times(others, both), get(moments, at + 3 * COMPLEX)),
    )


@inline
def _solve(own: np.ndarray, into: int, phasors: np.ndarray, at: int, moments: np.ndarray, first: int) -> None:
    """Shapley's formula, written out. The worth vS is that of the coalition whose players are the bits of S."""
    u0 = get(phasors, at)
    u1 = get(phasors, at + COMPLEX)
    u2 = get(phasors, at + 2 * COMPLEX)
    u3 = get(phasors, at + 3 * COMPLEX)
    low = times(u0, u1)
    v0, v1, v2, v3 = _four_worths(u0, u1, low, (splat(1.0), splat(0.0)), moments, first)
    v4, v5, v6, v7 = _four_worths(u0, u1, low, u2, moments, first + 4 * COMPLEX)
    v8, v9, v10, v11 = _four_worths(u0, u1, low, u3, moments, first + 8 * COMPLEX)
    v12, v13, v14, v15 = _four_worths(u0, u1, low, times(u2, u3), moments, first + 12 * COMPLEX)
    # A coalition counts for its members as its complement counts against them, so only their differences matter.
    only_0 = v1 - v14
    only_1 = v2 - v13
    only_2 = v4 - v11
    only_3 = v8 - v7
    pair_01 = v3 - v12
    pair_02 = v5 - v10
    pair_03 = v9 - v6
    common = (v15 - v0) * 0.25 - (only_0 + only_1 + only_2 + only_3) * (1 / 12)
    store(own, into, common + only_0 * (1 / 3) + (pair_01 + pair_02 + pair_03) * (1 / 12))
    store(own, into + LANES, common + only_1 * (1 / 3) + (pair_01 - pair_02 - pair_03) * (1 / 12))
    store(own, into + 2 * LANES, common + only_2 * (1 / 3) + (pair_02 - pair_01 - pair_03) * (1 / 12))
    store(own, into + 3 * LANES, common + only_3 * (1 / 3) + (pair_03 - pair_01 - pair_02) * (1 / 12))


@kernel_in_place
def add_narrow_values(
    units: Units,
    factors: Factors,
    blocks: np.ndarray,
    moments: np.ndarray,
    cells: Cells,
    sums: np.ndarray,
    work: np.ndarray,
    values: np.ndarray,
) -> None:
    """Add to `values` (B, players, O) those of the `blocks`, whose `moments` are (blocks, 16 coalitions, 2, 16)."""
    angles = work[0]
    phasors = work[1]
    own = work[2]
    # Each step runs over a group of rows, which do not wait on each other, and which stay in the first-level cache.
    most_rows = len(phasors) // (2 * NARROW * COMPLEX)
    for start in range(0, len(values), len(sums)):
        rows = min(len(sums), len(values) - start)
        group = min(rows, most_rows)
        for number, block in enumerate(blocks):
            origin = factors.block_start[block]
            count = factors.block_start[block + 1] - origin
            for b in range(group):
                for factor in range(count, NARROW):  # a factor of 1
                    put(phasors, (b * NARROW + factor) * COMPLEX, (splat(1.0), splat(0.0)))
            for first in range(0, rows, group):
                size = min(group, rows - first)
                for factor in range(count):
                    factor_angles(angles, units, factors, origin + factor, cells, start + first, size)
                    for b in range(size):
                        put(phasors, (b * NARROW + factor) * COMPLEX, phasor(load(angles, b * LANES) * TURNS))
                for b in range(size):
                    _solve(
                        own, b * NARROW * LANES, phasors, b * NARROW * COMPLEX, moments, number * COALITIONS * COMPLEX
                    )
                read_out(sums, own, units, factors, block, first, size, NARROW)
        empty_into(values, sums, start, rows, 1.0)
