"""The cosine units while they train: several members of one kind, side by side.

`kernels.members` gives a unit's formula. This file holds what is around it: the parameters, the shapes that a member's
units share, and the chain rule through those.
"""

import math
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from viashap.fitting.knots import soft_clip
from viashap.fitting.units.kinds import Kind
from viashap.fitting.units.monotone import FIRST_STEP, MonotoneTables
from viashap.kernels.lane_math import scratch
from viashap.kernels.lanes import LANES
from viashap.kernels.members import Batch, Weights, Wiring, backward, build_tables, forward
from viashap.kernels.runtime import in_parallel
from viashap.terms.frozen import runs, starts
from viashap.terms.grid import ABSENT, Grid

_FIRST_READOUT = 0.1  # its spread, so that a member starts near 0
_PLAIN_WIDTH = 8  # columns; a wider block gives each a smaller part of the angle
_WORK_A_WIRE = 8 * LANES  # multiply-adds for each row, about


@dataclass(frozen=True)
class SeenColumns:
    """The columns that the units see, on a grid of their own."""

    grid: Grid
    frequency: np.ndarray  # of each row of the grid
    z_scores: np.ndarray  # of each row's knot
    is_category: np.ndarray
    directions: np.ndarray  # 1 or −1 for a monotone column, else 0


class Parameters(NamedTuple):
    """What is trained: views of one flat float32 array, so that the optimiser takes them all in one pass."""

    steps: np.ndarray  # (rows of all wires, 16)
    slope: np.ndarray  # (wires, 16)
    phase: np.ndarray  # (blocks, 16)
    readout: np.ndarray  # (blocks, O, 16)
    bias: np.ndarray  # (members, 1, O)
    column_scale: np.ndarray  # (members, P): the log of a factor on all of a column's tables, which mutes a useless one
    smooth_steps: np.ndarray  # (members, rows of the grid): the ramps of the shape that a member's units share
    monotone_steps: np.ndarray  # (rows of the monotone columns, members × O)


class Pass(NamedTuple):
    """A forward pass, with what its backward pass needs."""

    scores: np.ndarray  # (members, B, O)
    parameters: Parameters
    weights: Weights
    scale: np.ndarray  # (members, rows of the grid), from `column_scale`
    batch: Batch
    angles: np.ndarray


class Members:
    """`block_columns[m]` lists the columns of each of member m's blocks."""

    def __init__(self, kind: Kind, columns: SeenColumns, block_columns: list[list[list[int]]], outputs: int) -> None:
        self.kind = kind
        self.grid = columns.grid
        self.count = len(block_columns)
        self.outputs = outputs
        self.blocks = [block for member in block_columns for block in member]
        self.wiring = _wire(columns, block_columns, kind.jagged_blocks)
        self.width = max(map(len, self.blocks), default=1)
        self.gain, self.smooth, self.smooth_gain = _row_factors(kind, columns, self.width)
        self.readout_scale = kind.readout * math.sqrt(4 * self.count / max(1, len(self.blocks)))

        self.monotone_columns = np.flatnonzero(columns.directions)
        self.monotone = _monotone_tables(columns, self.monotone_columns)
        monotone_rows = int(self.grid.sizes[self.monotone_columns].sum())
        self._shapes = [
            (int(self.wiring.wire_start[-1]), LANES),
            (len(self.wiring.wire_column), LANES),
            (len(self.blocks), LANES),
            (len(self.blocks), outputs, LANES),
            (self.count, 1, outputs),
            (self.count, len(self.grid.sizes)),
            (self.count, len(self.grid.knots)),
            (monotone_rows, self.count * outputs),
        ]
        ends = list(accumulate(map(math.prod, self._shapes), initial=0))
        self._runs = [slice(first, end) for first, end in pairwise(ends)]
        self.size = ends[-1]

    def split(self, flat: np.ndarray) -> Parameters:
        return Parameters(*(flat[run].reshape(shape) for run, shape in zip(self._runs, self._shapes, strict=True)))

    def first_parameters(self, generator: np.random.Generator) -> np.ndarray:
        flat = scratch(self.size)
        first = self.split(flat)
        spread = self.kind.spread / math.sqrt(self.width)
        first.steps[:] = generator.standard_normal(first.steps.shape, np.float32) * spread
        first.slope[:] = generator.standard_normal(first.slope.shape, np.float32) * spread
        first.phase[:] = generator.uniform(0, 2 * math.pi, first.phase.shape)
        first.readout[:] = generator.standard_normal(first.readout.shape, np.float32) * _FIRST_READOUT
        first.monotone_steps[:] = FIRST_STEP
        return flat

    def forward(self, parameters: Parameters, batch: Batch) -> Pass:
        """Every member's score of every row. Where `batch.used` is false, the score means nothing."""
        rows = batch.used.shape[1]
        weights, scale = self._weights(parameters)
        scores = np.zeros((self.count, rows, self.outputs), np.float32)
        angles = np.empty(len(self.blocks) * rows * LANES, np.float32)
        in_parallel(forward, self.count, self.wiring, weights, batch, angles, scores, work=self._work(rows))
        scores += parameters.bias
        if self.monotone is not None:
            added = self.monotone.scores(parameters.monotone_steps, *self._monotone_cells(batch))
            scores += added.reshape(rows, self.count, self.outputs).swapaxes(0, 1)
        return Pass(scores, parameters, weights, scale, batch, angles)

    def backward(self, done: Pass, to_scores: np.ndarray, gradient: Parameters) -> None:
        """Write the gradient in the parameters, from that in the scores, which is 0 where a row is not used."""
        rows = to_scores.shape[1]
        weights = done.weights
        to_gain = np.zeros_like(weights.gain)
        to_shape = np.zeros_like(weights.shape)
        to_weights = Weights(gradient.steps, gradient.slope, to_gain, to_shape, gradient.phase, gradient.readout)
        arguments = (self.wiring, weights, done.batch, done.angles, to_scores, to_weights)
        in_parallel(backward, self.count, *arguments, work=self._work(rows))

        # The rest is the chain rule through `_weights`.
        start = self.grid.start
        to_scale = (to_gain * weights.gain + to_shape * weights.shape).reshape(self.count, -1)
        gradient.column_scale[:] = np.add.reduceat(to_scale, start[:-1], 1) * self.kind.column_rate
        to_smooth = to_shape.reshape(self.count, -1) * done.scale
        running = to_smooth.cumsum(1)
        at_column_end = running[:, start[1:] - 1].repeat(self.grid.sizes, 1)
        gradient.smooth_steps[:] = (at_column_end - running + to_smooth) * self.smooth_gain
        gradient.readout[:] *= self.readout_scale
        gradient.bias[:] = to_scores.sum(1, keepdims=True)
        if self.monotone is not None:
            to_added = to_scores.swapaxes(0, 1).reshape(rows, -1)
            steps = done.parameters.monotone_steps
            gradient.monotone_steps[:] = self.monotone.gradient(steps, *self._monotone_cells(done.batch), to_added)

    def tables(self, parameters: Parameters) -> np.ndarray:
        """ψ at every row of every wire: (rows, 16)."""
        tables = np.zeros(parameters.steps.size, np.float32)
        build_tables(self.wiring, self._weights(parameters)[0], tables)
        return tables.reshape(-1, LANES)

    def _weights(self, parameters: Parameters) -> tuple[Weights, np.ndarray]:
        """What the kernels take, and each column's learned scale at each row of the grid."""
        sizes = self.grid.sizes
        scale = np.exp(parameters.column_scale * np.float32(self.kind.column_rate)).repeat(sizes, 1)
        running = (parameters.smooth_steps * self.smooth_gain).cumsum(1)
        smooth = self.smooth + running - running[:, self.grid.start[:-1]].repeat(sizes, 1)
        weights = Weights(
            steps=parameters.steps,
            slope=parameters.slope,
            gain=(self.gain * scale).ravel(),
            shape=(smooth * scale).ravel(),
            phase=parameters.phase,
            readout=parameters.readout * np.float32(self.readout_scale),
        )
        return weights, scale

    def _monotone_cells(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        return batch.row[self.monotone_columns], batch.fraction[self.monotone_columns]

    def _work(self, rows: int) -> int:
        return len(self.wiring.wire_column) * rows * _WORK_A_WIRE


def _monotone_tables(columns: SeenColumns, chosen: np.ndarray) -> MonotoneTables | None:
    if not len(chosen):
        return None
    rows = runs(columns.grid.start, chosen)
    grid = Grid(columns.grid.knots[rows], starts(columns.grid.sizes[chosen]))
    return MonotoneTables(grid, columns.directions[chosen], columns.frequency[rows])


def _wire(columns: SeenColumns, block_columns: list[list[list[int]]], jagged_blocks: int) -> Wiring:
    grid = columns.grid
    wires = [
        (member, number, column)
        for member, blocks in enumerate(block_columns)
        for number, block in enumerate(blocks)
        for column in block
    ]
    wire_member, wire_block, wire_column = np.array(wires, dtype=np.int64).reshape(-1, 3).T.copy()
    is_absent_level = columns.is_category[grid.row_columns] & (grid.row_numbers == ABSENT)
    return Wiring(
        member_start=starts([len(blocks) for blocks in block_columns]),
        block_start=starts([len(block) for blocks in block_columns for block in blocks]),
        wire_start=starts(grid.sizes[wire_column]),
        wire_column=wire_column,
        wire_gain=wire_member * len(grid.knots) + grid.start[wire_column],
        is_chained=~columns.is_category[wire_column] & (wire_block >= jagged_blocks),
        column_start=grid.start.copy(),
        frequency=columns.frequency.astype(np.float32),
        is_centred=(~is_absent_level).astype(np.float32),
    )


def _row_factors(kind: Kind, columns: SeenColumns, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row of the grid: the gain of a unit's own step, the first smooth shape, and the gain of its ramp."""
    grid = columns.grid
    frequency = columns.frequency
    scale = kind.scale * min(1, _PLAIN_WIDTH / width) ** kind.narrowing
    is_ramp = ~columns.is_category[grid.row_columns] & (grid.row_numbers > 0)
    # The ramps add up like a random walk, so finer knots get smaller steps.
    ramp_gain = kind.ramps / np.sqrt(grid.sizes[grid.row_columns] - 2)
    gain = scale * np.where(is_ramp, ramp_gain, kind.levels * (frequency > 0))
    # Each column's frequencies add up to 1, so its quantiles follow from one running sum. They get a variance of 1.
    quantile = (frequency.cumsum() - frequency / 2 - grid.row_columns - 0.5) * math.sqrt(12)
    smooth = scale * is_ramp * (soft_clip(columns.z_scores) * (1 - kind.by_order) + quantile * kind.by_order)
    smooth_gain = gain * is_ramp * kind.shape_rate
    return gain.astype(np.float32), smooth.astype(np.float32), smooth_gain.astype(np.float32)
