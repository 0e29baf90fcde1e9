"""Scores and Shapley values of a trained sum of cosine units, f = Σ_r w_r cos(b_r + Σ_i ψ_ri(x_i)) + Σ_i h_i(x_i).

`docs/method.md` derives the closed form. `cosine_twin` computes the same in torch.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from viashap.kernels.lane_math import Lanes, add_to, cos, scratch, sin, wrap, wrapped_cos, wrapped_sin
from viashap.kernels.lanes import LANES, largest, load, magnitude, splat, store, total
from viashap.kernels.runtime import inline, kernel


class Units(NamedTuple):
    """Units come in blocks of 16 that see the same columns. A slot is one column of one block."""

    block_start: Any  # a block's first slot
    slot_start: Any  # a slot's first row of `tables`
    slot_column: Any
    tables: Any  # ψ: (rows, 16)
    phase: Any  # b: (blocks, 16)
    readout: Any  # w: (blocks, O, 16)
    column_start: Any  # a column's first row of `additive`
    additive: Any  # h: (rows, O)


class Seats(NamedTuple):
    """The players in each block. Slots whose columns are one player share a seat."""

    column_player: Any
    slot_seat: Any
    seat_player: Any
    block_start: Any  # a block's first seat


class Cells(NamedTuple):
    row: Any  # (P, B), from `locate`
    share: Any


# Gauss–Legendre with q positive nodes errs by at most (32/15) M ρ^(2 − 4q) / (ρ² − 1) on [0, 1], where M bounds the
# integrand on the Bernstein ellipse ρ (Trefethen, Approximation Theory and Approximation Practice, theorem 19.3).
# On the ellipse whose minor half-axis is α, log M ≤ α² Σ sin² / 2 + α (|Σ sin·cos| + 1/2).
_ALPHA = 3.0
_RHO = _ALPHA + math.hypot(_ALPHA, 1)
_TOLERANCE = 1e-7  # on an integral of at most 1: the size of float32's own rounding
_NODES_PER_LOG = 1 / (4 * math.log(_RHO))
_LOG_MARGIN = _ALPHA / 2 + math.log(32 / 15 * _RHO**2 / (_RHO**2 - 1) / _TOLERANCE)

_TILE_FLOATS = 2**16  # a tile's sums stay in the second-level cache, while a block's tables stay in the first


@cache
def quadrature(most_seats: int) -> np.ndarray:
    """`[q, :q]` holds the q positive nodes of the 2q-point rule with their weights. It is exact up to 4q seats."""
    most = max(1, math.ceil(most_seats / 4))
    rules = np.zeros((most + 1, most, 2))
    for count in range(1, most + 1):
        rules[count, :count] = np.transpose(np.polynomial.legendre.leggauss(2 * count))[count:]
    return rules


@inline
def _psi(units: Units, slot: int, cells: Cells, b: int) -> Lanes:
    column, b = np.uint64(units.slot_column[np.uint64(slot)]), np.uint64(b)
    at = (units.slot_start[np.uint64(slot)] + cells.row[column, b]) * LANES
    low = load(units.tables, at)
    return low + (load(units.tables, at + LANES) - low) * cells.share[column, b]


@inline
def _additive(units: Units, column: int, cells: Cells, b: int, output: int) -> float:
    # In float64, where rounding cannot undo the order of a monotone table.
    at = np.uint64(units.column_start[column] + cells.row[column, b])
    low = np.float64(units.additive[at, output])
    return low + (units.additive[at + np.uint64(1), output] - low) * cells.share[column, b]


@kernel
def add_scores(first: int, last: int, units: Units, cells: Cells, scores: np.ndarray) -> None:
    """Add the units' and the additive term's part to `scores` (B, O)."""
    outputs = scores.shape[1]
    tile = max(1, min(last - first, 256, _TILE_FLOATS // (outputs * LANES)))
    sums, angles = scratch(tile * outputs * LANES), scratch(tile * LANES)
    for start in range(first, last, tile):
        rows = min(tile, last - start)
        sums[:] = 0
        for block in range(len(units.phase)):
            for b in range(rows):
                store(angles, b * LANES, load(units.phase, block * LANES))
            for slot in range(units.block_start[block], units.block_start[block + 1]):
                for b in range(rows):
                    add_to(angles, b * LANES, _psi(units, slot, cells, start + b))
            for b in range(rows):
                unit = cos(load(angles, b * LANES))
                for o in range(outputs):
                    add_to(sums, (b * outputs + o) * LANES, unit * load(units.readout, (block * outputs + o) * LANES))
        for b in range(rows):
            for o in range(outputs):
                score = np.float64(total(load(sums, (b * outputs + o) * LANES)))
                for column in range(len(cells.row)):
                    score += _additive(units, column, cells, start + b, o)
                scores[start + b, o] += score


@inline
def _seat_angles(angles: np.ndarray, units: Units, seats: Seats, block: int, cells: Cells, b: int) -> None:
    first = seats.block_start[block]
    for seat in range(seats.block_start[block + 1] - first):
        store(angles, seat * LANES, splat(0))
    for slot in range(units.block_start[block], units.block_start[block + 1]):
        add_to(angles, (seats.slot_seat[np.uint64(slot)] - first) * LANES, _psi(units, slot, cells, b))


@inline
def _unit_values(
    values: np.ndarray,
    count: int,
    theta: Lanes,
    angles: np.ndarray,
    reference: np.ndarray,
    sines: np.ndarray,
    cosines: np.ndarray,
    rules: np.ndarray,
) -> None:
    """The Shapley values of one block's 16 games cos(θ + Σ_S a), with a = angles − reference."""
    squares, products, halves = splat(0), splat(0), splat(0)
    for seat in range(count):
        half = wrap((load(angles, seat * LANES) - load(reference, seat * LANES)) * 0.5)
        sine, cosine = wrapped_sin(half), wrapped_cos(half)
        store(sines, seat * LANES, sine)
        store(cosines, seat * LANES, cosine)
        store(values, seat * LANES, splat(0))
        halves += half
        squares += sine * sine
        products += sine * cosine
    nodes = (count + 3) // 4
    if nodes > 3:
        log_bound = largest(squares * (_ALPHA**2 / 2) + magnitude(products) * _ALPHA)
        nodes = min(nodes, math.ceil((log_bound + _LOG_MARGIN) * _NODES_PER_LOG))
    common = sin(theta + halves) * -2
    for node in range(nodes):
        s = splat(rules[nodes, node, 0])
        real, imaginary = splat(1), splat(0)
        for seat in range(count):
            c, i = load(cosines, seat * LANES), load(sines, seat * LANES) * s
            real, imaginary = real * c - imaginary * i, real * i + imaginary * c
        weight = common * rules[nodes, node, 1]
        real, imaginary = real * weight, imaginary * weight
        # Dividing a factor back out is safe: its modulus is at least s, and no node is 0.
        for seat in range(count):
            c, sine = load(cosines, seat * LANES), load(sines, seat * LANES)
            i = sine * s
            add_to(values, seat * LANES, sine * (real * c + imaginary * i) / (c * c + i * i))


@kernel
def add_values(
    first: int,
    last: int,
    units: Units,
    seats: Seats,
    rules: np.ndarray,
    cells: Cells,
    references: Cells,
    values: np.ndarray,
) -> None:
    """Add to `values` (B, players, O) the Shapley values, averaged over the reference rows."""
    _, players, outputs = values.shape
    population = references.row.shape[1]
    size = players * outputs * LANES
    tile = max(1, min(last - first, _TILE_FLOATS // size))
    most = 4 * rules.shape[1] * LANES
    sums, own, angles, reference = scratch(tile * size), scratch(most), scratch(most), scratch(most)
    sines, cosines = scratch(most), scratch(most)
    for start in range(first, last, tile):
        rows = min(tile, last - start)
        for z in range(population):
            for block in range(len(units.phase)):
                first_seat = seats.block_start[block]
                count = seats.block_start[block + 1] - first_seat
                _seat_angles(reference, units, seats, block, references, z)
                theta = load(units.phase, block * LANES)
                for seat in range(count):
                    theta = 2 * wrap((theta + load(reference, seat * LANES)) * 0.5)  # a large sum would round coarsely
                for b in range(rows):
                    _seat_angles(angles, units, seats, block, cells, start + b)
                    _unit_values(own, count, theta, angles, reference, sines, cosines, rules)
                    for o in range(outputs):
                        readout = load(units.readout, (block * outputs + o) * LANES)
                        for seat in range(count):
                            at = b * size + (seats.seat_player[np.uint64(first_seat + seat)] * outputs + o) * LANES
                            add_to(sums, at, load(own, seat * LANES) * readout)
            # Emptied for each reference, so that a large population adds up in float64.
            for b in range(rows):
                for column in range(len(cells.row)):
                    for o in range(outputs):
                        player = seats.column_player[column]
                        at = b * size + (player * outputs + o) * LANES
                        gap = _additive(units, column, cells, start + b, o) - _additive(units, column, references, z, o)
                        values[start + b, player, o] += (total(load(sums, at)) + gap) / population
                        store(sums, at, splat(0))
