"""Forward and backward of the cosine units while they train.

Units come in blocks of 16 that see the same columns. A *wire* joins one column to one block, and owns a run of rows
of `steps`, one for each row of the column's table. With g the wire's gains and z its column's shape, the table is

    ψ = running sum of g·steps  +  slope·z        (no running sum for categories, or for the missing row)

less its mean over the training rows. Each table is built in the cache just before the batch reads it.
"""

from typing import Any, NamedTuple

import numpy as np

from viashap.kernels.lane_math import add_to, cos, scratch, sin
from viashap.kernels.lanes import LANES, load, splat, store, total
from viashap.kernels.runtime import inline, kernel


class Wiring(NamedTuple):
    """What does not change in training. Each `*_start` has one more entry than its owners."""

    member_start: Any  # a member's first block
    block_start: Any  # a block's first wire
    wire_start: Any  # a wire's first row of `steps`
    wire_column: Any
    wire_gain: Any  # where a wire's rows start in `gain` and `shape`
    is_chained: Any  # per wire: take the running sum
    column_start: Any  # where a column's rows start in `frequency` and `is_centred`
    frequency: Any
    is_centred: Any  # 0 for an absent category, which then sits at the mean


class Weights(NamedTuple):
    steps: Any  # (rows, 16)
    slope: Any  # (wires, 16)
    gain: Any  # flat
    shape: Any  # flat
    phase: Any  # (blocks, 16)
    readout: Any  # (blocks, O, 16)


class Batch(NamedTuple):
    row: Any  # (P, B), as in `Cells`
    fraction: Any  # (P, B)
    used: Any  # (members, B): other rows are skipped, and score 0
    keep: Any  # (masks, 16): dropout factors; block k gives row b the mask `keep_start[k] + b`
    keep_start: Any


@inline
def _build_table(table: np.ndarray, wire: int, wiring: Wiring, weights: Weights) -> None:
    start, own = wiring.wire_start[wire], wiring.wire_gain[wire]
    count, shared = wiring.wire_start[wire + 1] - start, wiring.column_start[wiring.wire_column[wire]]
    slope, running, mean = load(weights.slope, wire * LANES), splat(0), splat(0)
    for k in range(count):
        step = load(weights.steps, (start + k) * LANES) * weights.gain[np.uint64(own + k)]
        running = running + step if wiring.is_chained[wire] and k > 1 else step
        value = running + slope * weights.shape[np.uint64(own + k)]
        mean += value * wiring.frequency[np.uint64(shared + k)]
        store(table, k * LANES, value)
    for k in range(count):
        add_to(table, k * LANES, mean * -wiring.is_centred[np.uint64(shared + k)])


@inline
def _unbuild_table(table: np.ndarray, wire: int, wiring: Wiring, weights: Weights, gradients: Weights) -> None:
    """Carry the gradient in `table` back to the weights, and clear it."""
    start, own = wiring.wire_start[wire], wiring.wire_gain[wire]
    count, shared = wiring.wire_start[wire + 1] - start, wiring.column_start[wiring.wire_column[wire]]
    slope, running, mean, to_slope = load(weights.slope, wire * LANES), splat(0), splat(0), splat(0)
    for k in range(count):
        mean += load(table, k * LANES) * wiring.is_centred[np.uint64(shared + k)]
    for k in range(count - 1, -1, -1):
        at = np.uint64(own + k)
        value = load(table, k * LANES) - mean * wiring.frequency[np.uint64(shared + k)]
        store(table, k * LANES, splat(0))
        running = running + value if wiring.is_chained[wire] and k > 0 else value
        to_slope += value * weights.shape[at]
        store(gradients.steps, (start + k) * LANES, running * weights.gain[at])
        gradients.gain[at] += total(running * load(weights.steps, (start + k) * LANES))
        gradients.shape[at] += total(value * slope)
    store(gradients.slope, wire * LANES, to_slope)


@kernel
def build_tables(wiring: Wiring, weights: Weights, tables: np.ndarray) -> None:
    """Every wire's table, end to end."""
    for wire in range(len(wiring.wire_column)):
        _build_table(tables[wiring.wire_start[wire] * LANES :], wire, wiring, weights)


@kernel
def sum_wires(
    block_start: np.ndarray,
    wire_start: np.ndarray,
    wire_column: np.ndarray,
    tables: np.ndarray,
    row: np.ndarray,
    fraction: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add each wire's table at each cell to the `sums` of its block, which are flat (blocks, B, 16)."""
    size = row.shape[1]
    for block in range(len(block_start) - 1):
        for wire in range(block_start[block], block_start[block + 1]):
            column = wire_column[wire]
            for b in range(size):
                at = (wire_start[wire] + row[column, b]) * LANES
                low = load(tables, at)
                add_to(sums, (block * size + b) * LANES, low + (load(tables, at + LANES) - low) * fraction[column, b])


@kernel
def _used_cells(batch: Batch, member: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows = np.flatnonzero(batch.used[member])
    position = np.empty((len(batch.row), len(rows)), np.int64)
    fraction = np.empty((len(batch.row), len(rows)), np.float32)
    for column in range(len(batch.row)):
        for b in range(len(rows)):
            position[column, b] = batch.row[column, np.uint64(rows[b])] * LANES
            fraction[column, b] = batch.fraction[column, np.uint64(rows[b])]
    return rows, position, fraction


@kernel
def forward(
    first: int, last: int, wiring: Wiring, weights: Weights, batch: Batch, angles: np.ndarray, scores: np.ndarray
) -> None:
    _, size, outputs = scores.shape
    table = scratch(np.diff(wiring.column_start).max() * LANES)
    units = scratch(size * LANES)
    for member in range(first, last):
        rows, position, fraction = _used_cells(batch, member)
        if len(rows) == 0:
            continue
        sums = scratch(outputs * len(rows) * LANES)
        for block in range(wiring.member_start[member], wiring.member_start[member + 1]):
            for b in range(len(rows)):
                store(units, b * LANES, load(weights.phase, block * LANES))
            for wire in range(wiring.block_start[block], wiring.block_start[block + 1]):
                _build_table(table, wire, wiring, weights)
                column = np.uint64(wiring.wire_column[wire])
                for b in range(len(rows)):
                    low = load(table, position[column, b])
                    add_to(
                        units, b * LANES, low + (load(table, position[column, b] + LANES) - low) * fraction[column, b]
                    )
            for b in range(len(rows)):
                angle = load(units, b * LANES)
                store(angles, (block * size + b) * LANES, angle)
                keep = load(batch.keep, (batch.keep_start[block] + rows[b]) * LANES)
                store(units, b * LANES, keep * cos(angle))
            for o in range(outputs):
                readout = load(weights.readout, (block * outputs + o) * LANES)
                for b in range(len(rows)):
                    add_to(sums, (o * len(rows) + b) * LANES, load(units, b * LANES) * readout)
        for b in range(len(rows)):
            for o in range(outputs):
                scores[member, rows[b], o] = total(load(sums, (o * len(rows) + b) * LANES))


@kernel
def backward(
    first: int,
    last: int,
    wiring: Wiring,
    weights: Weights,
    batch: Batch,
    angles: np.ndarray,
    incoming: np.ndarray,
    gradients: Weights,
) -> None:
    _, size, outputs = incoming.shape
    table = scratch(np.diff(wiring.column_start).max() * LANES)
    units, rates, to_angle = scratch(size * LANES), scratch(size * LANES), scratch(size * LANES)
    for member in range(first, last):
        rows, position, fraction = _used_cells(batch, member)
        for block in range(wiring.member_start[member], wiring.member_start[member + 1]):
            for b in range(len(rows)):
                angle = load(angles, (block * size + b) * LANES)
                keep = load(batch.keep, (batch.keep_start[block] + rows[b]) * LANES)
                store(units, b * LANES, keep * cos(angle))
                store(rates, b * LANES, 0 - keep * sin(angle))
                store(to_angle, b * LANES, splat(0))
            for o in range(outputs):
                readout, to_readout = load(weights.readout, (block * outputs + o) * LANES), splat(0)
                for b in range(len(rows)):
                    gradient = incoming[member, np.uint64(rows[b]), o]
                    to_readout += load(units, b * LANES) * gradient
                    add_to(to_angle, b * LANES, readout * gradient)
                store(gradients.readout, (block * outputs + o) * LANES, to_readout)
            to_phase = splat(0)
            for b in range(len(rows)):
                store(to_angle, b * LANES, load(to_angle, b * LANES) * load(rates, b * LANES))
                to_phase += load(to_angle, b * LANES)
            store(gradients.phase, block * LANES, to_phase)
            for wire in range(wiring.block_start[block], wiring.block_start[block + 1]):
                column = np.uint64(wiring.wire_column[wire])
                for b in range(len(rows)):
                    whole, at = load(to_angle, b * LANES), position[column, b]
                    upper = whole * fraction[column, b]
                    add_to(table, at, whole - upper)
                    add_to(table, at + LANES, upper)
                _unbuild_table(table, wire, wiring, weights, gradients)
