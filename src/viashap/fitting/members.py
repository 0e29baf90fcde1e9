"""The cosine units while they train: several members of one kind, side by side."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from viashap.fitting.knots import soft_clip
from viashap.fitting.member_scores import member_scores, tables
from viashap.fitting.runtime import array, interpolate
from viashap.kernels.lanes import LANES
from viashap.kernels.members import Batch, Weights, Wiring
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
    shape_rate: float = 1.0  # of the smooth part's own ramps, which a member's units fraction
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
    """`block_columns[m]` lists the columns of each of member m's blocks."""

    gain: Tensor
    smooth: Tensor
    smooth_gain: Tensor
    row_columns: Tensor
    row_starts: Tensor
    keep: Tensor
    last_interval: Tensor

    def __init__(self, kind: Kind, columns: Columns, block_columns: list[list[list[int]]], outputs: int) -> None:
        super().__init__()
        self.kind, self.grid = kind, columns.grid
        self.blocks = [block for member in block_columns for block in member]
        wiring = _wire(columns, block_columns, kind.jagged_blocks)
        width = max(map(len, self.blocks), default=1)
        _fix(self, **wiring._asdict(), **_row_factors(kind, columns, width), last_interval=self.grid.sizes[:, None] - 2)
        _fix(self, keep=array((torch.rand(_DROPOUT_MASKS, LANES) >= kind.dropout) / (1 - kind.dropout)))

        members, spread = len(block_columns), kind.spread / math.sqrt(width)
        self.steps = nn.Parameter(torch.randn(int(wiring.wire_start[-1]), LANES) * spread)
        self.slope = nn.Parameter(torch.randn(len(wiring.wire_column), LANES) * spread)
        self.phase = nn.Parameter(torch.rand(len(self.blocks), LANES) * 2 * math.pi)
        self.readout = nn.Parameter(torch.randn(len(self.blocks), outputs, LANES) * 0.1)
        self.bias = nn.Parameter(torch.zeros(members, 1, outputs))
        self.column_scale = nn.Parameter(torch.zeros(members, len(self.grid.sizes)))
        self.smooth_steps = nn.Parameter(torch.zeros(members, len(self.grid.knots)))
        self.monotone = MonotoneTerm(columns, members * outputs) if columns.directions.any() else None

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
        fraction = place - row
        scores = member_scores(self.wiring(), self.weights(), Batch(row, fraction, used, keep, keep_start))
        if self.monotone is not None:
            scores = scores + self.monotone(row, fraction).unflatten(1, (len(used), -1)).transpose(0, 1)
        return scores + self.bias

    def wiring(self) -> Wiring:
        return Wiring(*(self._buffers[name] for name in Wiring._fields))

    def weights(self) -> Weights:
        scale = (self.column_scale * self.kind.column_rate).exp().index_select(1, self.row_columns)
        running = (self.smooth_steps * self.smooth_gain).cumsum(1)
        smooth = self.smooth + (running - running.index_select(1, self.row_starts))
        readout = self.readout * (self.kind.readout * math.sqrt(4 * len(self.bias) / max(1, len(self.blocks))))
        return Weights(
            self.steps, self.slope, (self.gain * scale).flatten(), (smooth * scale).flatten(), self.phase, readout
        )


@torch.no_grad()
def merge(
    ensemble: list[tuple[float, Members]], grid: Grid, is_centred: bool
) -> tuple[CosineUnits, np.ndarray, np.ndarray]:
    """The weighted sum of each kind's mean score: its units, its additive table (rows of the grid, O), and its bias."""
    outputs = ensemble[0][1].bias.shape[-1]
    readout = torch.cat([each.weights().readout * (weight / len(each.bias)) for weight, each in ensemble])
    units = CosineUnits.of(
        [block for _, members in ensemble for block in members.blocks],
        grid,
        array(torch.cat([tables(members.wiring(), members.weights()) for _, members in ensemble])),
        array(torch.cat([members.phase for _, members in ensemble])),
        array(readout - readout.mean(1, keepdim=True) if is_centred else readout),
    )
    additive, bias = np.zeros((len(grid.knots), outputs)), np.zeros(outputs)
    for weight, members in ensemble:
        bias += weight * array(members.bias.mean((0, 1)))
        if members.monotone is not None:
            for table in members.monotone.table().split(
                outputs, 1
            ):  # in one order for all rows: rounding stays monotone
                additive[members.monotone.rows] += array(table) * (weight / len(members.bias))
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
        column_start=grid.start,
        frequency=columns.frequency,
        is_centred=1.0 - is_absent_level,
    )


def _row_factors(kind: Kind, columns: Columns, width: int) -> dict[str, np.ndarray]:
    grid, frequency, row_columns = columns.grid, columns.frequency, columns.grid.row_columns
    scale = kind.scale * min(1, 8 / width) ** kind.narrowing
    is_ramp = ~columns.is_category[row_columns] & (grid.row_numbers > 0)
    gain = scale * np.where(is_ramp, kind.ramps / np.sqrt(grid.sizes[row_columns] - 2), kind.levels * (frequency > 0))
    quantile = (frequency.cumsum() - frequency / 2 - row_columns - 0.5) * math.sqrt(12)
    return {
        "gain": gain,
        "smooth": scale * is_ramp * (soft_clip(columns.z_scores) * (1 - kind.by_order) + quantile * kind.by_order),
        "smooth_gain": gain * is_ramp * kind.shape_rate,
        "row_columns": row_columns,
        "row_starts": grid.start[row_columns],
    }
