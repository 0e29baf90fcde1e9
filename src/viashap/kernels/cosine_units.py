"""Scores and Shapley values of a trained sum of cosine units, f = Σ_r w_r cos(b_r + Σ_i ψ_ri(x_i)) + Σ_i h_i(x_i).

`docs/method.md` derives the closed form. `cosine_twin` computes the same in torch.
"""

from typing import Any, NamedTuple

import numpy as np

from viashap.kernels.lane_math import TURNS, Lanes, add_to, cos, half_cos, half_sin, scratch, wrap
from viashap.kernels.lanes import LANES, load, splat, store, total
from viashap.kernels.quadrature import four_seats, many_seats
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
    slots: Any  # ordered by seat
    seat_start: Any  # a seat's first entry in `slots`
    seat_player: Any
    block_start: Any  # a block's first seat


class Cells(NamedTuple):
    row: Any  # (P, B), from `locate`
    share: Any


_TILE_FLOATS = 2**16  # a tile's sums stay in the second-level cache, while a block's tables stay in the first
_GROUP_FLOATS = 2**12


@inline
def _psi(units: Units, slot: int, cells: Cells, b: int) -> Lanes:
    cell = np.uint64(units.slot_column[np.uint64(slot)]), np.uint64(b)  # unsigned, to skip the check for wrap-around
    at = (units.slot_start[np.uint64(slot)] + cells.row[cell]) * LANES
    low = load(units.tables, at)
    return low + (load(units.tables, at + LANES) - low) * cells.share[cell]


@inline
def _additive(units: Units, column: int, cells: Cells, b: int, output: int) -> float:
    # In float64, where rounding cannot undo the order of a monotone table.
    at = np.uint64(units.column_start[column] + cells.row[column, b])
    low = np.float64(units.additive[at, output])
    return low + (units.additive[at + np.uint64(1), output] - low) * cells.share[column, b]


@kernel
def add_scores(units: Units, cells: Cells, scores: np.ndarray) -> None:
    """Add the units' and the additive term's part to `scores` (B, O)."""
    size, outputs = scores.shape
    tile = max(1, min(size, 256, _TILE_FLOATS // (outputs * LANES)))
    sums, angles = scratch(tile * outputs * LANES), scratch(tile * LANES)
    for start in range(0, size, tile):
        rows = min(tile, size - start)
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
def _seat_angles(
    angles: np.ndarray, units: Units, seats: Seats, seat: int, cells: Cells, start: int, rows: int
) -> None:
    """Σ ψ over a seat's slots, for `rows` rows."""
    first, last = seats.seat_start[seat], seats.seat_start[seat + 1]
    for b in range(rows):
        store(angles, b * LANES, _psi(units, seats.slots[first], cells, start + b))
    for slot in seats.slots[first + 1 : last]:
        for b in range(rows):
            add_to(angles, b * LANES, _psi(units, slot, cells, start + b))


@kernel
def _add_unit_values(
    sums: np.ndarray, units: Units, seats: Seats, rules: np.ndarray, cells: Cells, start: int, references: Cells, z: int
) -> None:
    """Add each unit's values against reference `z` to `sums` (rows, players, O, 16), for the rows from `start`."""
    rows, players, outputs, _ = sums.shape
    most = 4 * rules.shape[1] * LANES
    group = min(rows, max(1, _GROUP_FLOATS // most))
    reference, angles, middles, pairs = scratch(most), scratch(group * LANES), scratch(group * LANES), scratch(4 * most)
    sines, cosines, values = scratch(group * most), scratch(group * most), scratch(group * most)
    for block in range(len(units.phase)):
        first_seat = seats.block_start[block]
        count, theta = seats.block_start[block + 1] - first_seat, load(units.phase, block * LANES) * TURNS
        padded = max(4, count + count % 2)
        for seat in range(count):
            _seat_angles(angles, units, seats, first_seat + seat, references, z, 1)
            store(reference, seat * LANES, load(angles, 0))
            theta = wrap(theta + load(angles, 0) * TURNS)  # a large sum would round coarsely
        for b in range(group):
            for seat in range(count, padded):  # a factor of 1
                store(sines, (b * padded + seat) * LANES, splat(0))
                store(cosines, (b * padded + seat) * LANES, splat(1))
        # Each step runs over a group of rows, which do not wait on each other.
        for first in range(0, rows, group):
            size = min(group, rows - first)
            for b in range(size):
                store(middles, b * LANES, splat(0))
            for seat in range(count):
                _seat_angles(angles, units, seats, first_seat + seat, cells, start + first, size)
                for b in range(size):
                    # Wrapping a by whole turns changes no coalition's worth.
                    a = wrap((load(angles, b * LANES) - load(reference, seat * LANES)) * TURNS)
                    add_to(middles, b * LANES, a)
                    store(sines, (b * padded + seat) * LANES, half_sin(a))
                    store(cosines, (b * padded + seat) * LANES, half_cos(a))
            for b in range(size):
                half = half_sin(wrap(load(middles, b * LANES) * 0.5 + (theta - 0.25)))
                store(middles, b * LANES, 4 * half * half - 2)  # −2 sin(θ + A/2)
            for b in range(size):
                if padded == 4:
                    four_seats(values, sines, cosines, b * padded * LANES, load(middles, b * LANES))
                else:
                    many_seats(
                        values, sines, cosines, b * padded * LANES, padded, load(middles, b * LANES), rules, pairs
                    )
            for seat in range(count):
                for o in range(outputs):
                    readout = load(units.readout, (block * outputs + o) * LANES)
                    into = (first * players + seats.seat_player[first_seat + seat]) * outputs + o
                    for b in range(size):
                        add_to(
                            sums,
                            (into + b * players * outputs) * LANES,
                            load(values, (b * padded + seat) * LANES) * readout,
                        )


@kernel
def add_values(
    units: Units, seats: Seats, rules: np.ndarray, cells: Cells, references: Cells, values: np.ndarray
) -> None:
    """Add to `values` (B, players, O) the Shapley values, averaged over the reference rows."""
    size, players, outputs = values.shape
    population = references.row.shape[1]
    tile = max(1, min(size, _TILE_FLOATS // (players * outputs * LANES)))
    sums = scratch(tile * players * outputs * LANES).reshape(tile, players, outputs, LANES)
    for start in range(0, size, tile):
        rows = min(tile, size - start)
        for z in range(population):
            _add_unit_values(sums[:rows], units, seats, rules, cells, start, references, z)
            # Emptied for each reference, so that a large population adds up in float64.
            for b in range(rows):
                for column in range(len(cells.row)):
                    player = seats.column_player[column]
                    for o in range(outputs):
                        at = ((b * players + player) * outputs + o) * LANES
                        gap = _additive(units, column, cells, start + b, o) - _additive(units, column, references, z, o)
                        values[start + b, player, o] += (total(load(sums, at)) + gap) / population
                        store(sums, at, splat(0))
