"""The cosine units while they train: several members of one kind, side by side."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from viashap.fitting.knots import soft_clip
from viashap.fitting.member_scores import Layout, Parameters, member_scores, tables, weights_of
from viashap.fitting.runtime import array, interpolate
from viashap.kernels.lanes import LANES
from viashap.kernels.members import Batch, Wiring
from viashap.terms.cosine_units import CosineUnits
from viashap.terms.frozen import starts
from viashap.terms.grid import Grid

_DROPOUT_MASKS = 8192  # drawn once; each step and block reads a run of them from a random start


@dataclass(frozen=True)
class Kind:
    """How a member is shaped and regularised. Under Adam, a factor on a weight is also a factor on its rate."""

    blocks: int  # of 16 units
    scale: float  # of ψ: small keeps the cosines near their linear range
    ramps: float  # of ψ's ramps, against its smooth part
    width: int = 128  # the most columns that a block sees
    spread: float = 1.0  # of the first angles, before `scale`
    jagged_blocks: int = 0  # these give each knot a free value, for spikes at single values
    by_order: float = 1.0  # the smooth part starts as the cell's quantile (1) or its z-score (0)
    shape_rate: float = 1.0  # of the smooth part's own ramps, which a member's units share
    column_rate: float = 3.0  # of each column's learned log-scale, which mutes useless columns
    narrowing: float = 1.0  # ψ shrinks as (8 / width) to this power
    levels: float = 0.5  # of ψ for a level, or for missing
    readout: float = 1.0
    dropout: float = 0.2
    swaps: float = 0.0  # the share of cells taken from another row in training
    weight_decay: float = 0.1
    learning_rate: float = 0.01


@dataclass(frozen=True)
class Columns:
    """What members of every kind know of the table."""

    grid: Grid
    frequency: np.ndarray  # of each row of the grid
    z_scores: np.ndarray  # of each row's knot
    is_category: np.ndarray
    directions: np.ndarray  # 1 or −1 for a monotone column, else 0


class MonotoneTerm(nn.Module):
    """An additive term of the monotone columns, whose every step is a square with the column's sign."""

    sign: Tensor
    frequency: Tensor
    is_missing: Tensor
    columns: Tensor
    first: Tensor

    def __init__(self, columns: Columns, width: int) -> None:
        super().__init__()
        grid, chosen = columns.grid, np.flatnonzero(columns.directions)
        self.rows, self.sizes = np.isin(grid.row_columns, chosen), grid.sizes[chosen].tolist()
        numbers, directions = grid.row_numbers[self.rows, None], columns.directions[grid.row_columns][self.rows, None]
        _fix(self, columns=chosen, first=starts(self.sizes)[:-1, None], frequency=columns.frequency[self.rows, None])
        _fix(self, sign=directions * (numbers > 1.0) * 1.0, is_missing=(numbers == 0) * 1.0)
        self.steps = nn.Parameter(torch.full((len(numbers), width), 0.05))

    def table(self) -> Tensor:
        parts = []
        for steps, sign, is_missing, frequency in zip(
            *(each.split(self.sizes) for each in (self.steps, self.sign, self.is_missing, self.frequency)), strict=True
        ):
            part = (steps.square() * sign).cumsum(0) + steps * is_missing * 4
            parts.append(part - (part * frequency).sum(0))
        return torch.cat(parts)

    def forward(self, row: Tensor, fraction: Tensor) -> Tensor:
        return interpolate(self.table(), row[self.columns] + self.first, fraction[self.columns]).sum(0)


class Members(nn.Module):
    """`block_columns[m]` lists the columns of each of member m's blocks.

    Their parameters are one tensor, `flat`: on a small table, torch's cost for each tensor would be most of a step.
    """

    keep: Tensor
    last_interval: Tensor

    def __init__(self, kind: Kind, columns: Columns, block_columns: list[list[list[int]]], outputs: int) -> None:
        super().__init__()
        self.kind, self.count, self.outputs = kind, len(block_columns), outputs
        self.blocks = [block for member in block_columns for block in member]
        grid = columns.grid
        wiring = _wire(columns, block_columns, kind.jagged_blocks)
        width = max(map(len, self.blocks), default=1)
        spread = kind.spread / math.sqrt(width)
        first = Parameters(
            steps=torch.randn(int(wiring.wire_start[-1]), LANES) * spread,
            slope=torch.randn(len(wiring.wire_column), LANES) * spread,
            phase=torch.rand(len(self.blocks), LANES) * 2 * math.pi,
            readout=torch.randn(len(self.blocks), outputs, LANES) * 0.1,
            bias=torch.zeros(self.count, 1, outputs),
            column_scale=torch.zeros(self.count, len(grid.sizes)),
            smooth_steps=torch.zeros(self.count, len(grid.knots)),
        )
        self.flat = nn.Parameter(torch.cat([each.flatten() for each in first]))
        readout_scale = kind.readout * math.sqrt(4 * self.count / max(1, len(self.blocks)))
        shapes = [tuple(each.shape) for each in first]
        self.layout = Layout(shapes, wiring, *_row_factors(kind, columns, width), kind.column_rate, readout_scale)
        keep = array((torch.rand(_DROPOUT_MASKS, LANES) >= kind.dropout) / (1 - kind.dropout))
        _fix(self, keep=keep, last_interval=grid.sizes[:, None] - 2)
        self.monotone = MonotoneTerm(columns, self.count * outputs) if columns.directions.any() else None

    def forward(self, x: Tensor, used: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """(members, B, O), of the places `x`. Where `used` (members, B) is false, the score is not computed."""
        if self.training:
            if self.kind.swaps:
                swapped = torch.rand(x.shape, generator=generator, device=x.device) < self.kind.swaps
                x = torch.where(swapped, x.roll(1, 0), x)
            keep = self.keep if 2 * len(x) <= _DROPOUT_MASKS else self.keep.repeat(2 + len(x) // _DROPOUT_MASKS, 1)
            keep_start = torch.randint(_DROPOUT_MASKS // 2, (len(self.blocks),), generator=generator, device=x.device)
        else:
            keep, keep_start = x.new_ones(len(x), LANES), x.new_zeros(len(self.blocks), dtype=torch.int64)
        place = x.T.contiguous()
        row = place.long().minimum(self.last_interval)
        batch = Batch(row, place - row, used, keep, keep_start)
        scores = member_scores(self.layout, self.flat, batch)
        if self.monotone is not None:
            scores = scores + self.monotone(row, batch.fraction).unflatten(1, (len(used), -1)).transpose(0, 1)
        return scores


@torch.no_grad()
def merge(
    ensemble: list[tuple[float, Members]], grid: Grid, is_centred: bool
) -> tuple[CosineUnits, np.ndarray, np.ndarray]:
    """The weighted sum of each kind's mean score: its units, its additive table, and its bias.

    The table is each member's, (members, rows of the grid, O), so that a monotone column has a spread too.
    """
    outputs, parts = ensemble[0][1].outputs, []
    additive, bias = np.zeros((ensemble[0][1].count, len(grid.knots), outputs)), np.zeros(outputs)
    for weight, members in ensemble:
        layout, share = members.layout.on(members.flat.device), weight / members.count
        weights = weights_of(layout, parameters := layout.split(members.flat), torch)
        readout = weights.readout - weights.readout.mean(1, keepdim=True) if is_centred else weights.readout
        parts.append((tables(layout.wiring, weights), weights.phase, readout * share))
        bias += share * array(parameters.bias.sum((0, 1)))
        if members.monotone is not None:
            for own, table in zip(additive, members.monotone.table().split(outputs, 1), strict=True):
                own[members.monotone.rows] += array(table) * weight  # in one order for all rows, so still monotone
    blocks = [block for _, members in ensemble for block in members.blocks]
    units = CosineUnits.of(blocks, grid, *(array(torch.cat(each)) for each in zip(*parts, strict=True)))
    member = [np.arange(each.count).repeat(len(each.blocks) // each.count) for _, each in ensemble]
    units = units.with_blocks(np.concatenate(member).argsort(kind="stable"))
    return units, additive, bias - bias.mean() * is_centred


def _fix(module: nn.Module, **arrays: np.ndarray) -> None:
    """Buffers, which go to the device with the module but not into a checkpoint."""
    for name, each in arrays.items():
        module.register_buffer(name, torch.tensor(each, dtype=torch.float32 if each.dtype == float else None), False)


def _wire(columns: Columns, block_columns: list[list[list[int]]], jagged_blocks: int) -> Wiring:
    grid, blocks = columns.grid, [block for member in block_columns for block in member]
    wires = [(m, b, column) for m, own in enumerate(block_columns) for b, block in enumerate(own) for column in block]
    wire_member, wire_block, wire_column = np.array(wires, dtype=np.int64).reshape(-1, 3).T.copy()
    is_absent_level = columns.is_category[grid.row_columns] & (grid.row_numbers == 1)
    return Wiring(
        member_start=starts([len(own) for own in block_columns]),
        block_start=starts([len(block) for block in blocks]),
        wire_start=starts(grid.sizes[wire_column]),
        wire_column=wire_column,
        wire_gain=wire_member * len(grid.knots) + grid.start[wire_column],
        is_chained=~columns.is_category[wire_column] & (wire_block >= jagged_blocks),
        column_start=grid.start.copy(),
        frequency=columns.frequency.astype(np.float32),
        is_centred=(~is_absent_level).astype(np.float32),
    )


def _row_factors(kind: Kind, columns: Columns, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    grid, frequency, row_columns = columns.grid, columns.frequency, columns.grid.row_columns
    scale = kind.scale * min(1, 8 / width) ** kind.narrowing
    is_ramp = ~columns.is_category[row_columns] & (grid.row_numbers > 0)
    gain = scale * np.where(is_ramp, kind.ramps / np.sqrt(grid.sizes[row_columns] - 2), kind.levels * (frequency > 0))
    quantile = (frequency.cumsum() - frequency / 2 - row_columns - 0.5) * math.sqrt(12)
    smooth = scale * is_ramp * (soft_clip(columns.z_scores) * (1 - kind.by_order) + quantile * kind.by_order)
    return (
        gain.astype(np.float32),
        smooth.astype(np.float32),
        (gain * is_ramp * kind.shape_rate).astype(np.float32),
        row_columns,
    )
