"""The exact backbone while it trains: several members of one kind, side by side."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from viashap.kernels.knots import interpolate
from viashap.kernels.lanes import LANES
from viashap.kernels.members import Batch, Weights, Wiring, member_scores, tables
from viashap.networks.exact import ExactNetwork, starts
from viashap.networks.grid import Grid, soft_clip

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
    by_rank: float = 1.0  # the smooth part starts as the column's rank (1) or its z-score (0)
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
    frequency: Tensor  # of each row of the grid
    is_category: Tensor
    directions: Tensor  # 1 or −1 for a monotone column, else 0


class MonotoneTerm(nn.Module):
    """An additive term of the monotone columns, whose every step is a square with the column's sign."""

    sign: Tensor
    frequency: Tensor
    is_missing: Tensor
    columns: Tensor

    def __init__(self, columns: Columns, width: int) -> None:
        super().__init__()
        chosen = columns.directions.nonzero()[:, 0]
        self.register_buffer("columns", chosen, persistent=False)
        self.rows = torch.isin(columns.grid.row_columns(), chosen)
        self.sizes = [columns.grid.sizes[column] for column in chosen]
        ranks = columns.grid.row_ranks()[self.rows, None]
        sign = columns.directions[columns.grid.row_columns()][self.rows, None] * (ranks > 1)
        self.register_buffer("sign", sign.float(), persistent=False)
        self.register_buffer("is_missing", (ranks == 0).float(), persistent=False)
        self.register_buffer("frequency", columns.frequency[self.rows, None], persistent=False)
        self.steps = nn.Parameter(torch.full((len(ranks), width), 0.05))

    def table(self) -> Tensor:
        parts = []
        for steps, sign, is_missing, frequency in zip(
            *(each.split(self.sizes) for each in (self.steps, self.sign, self.is_missing, self.frequency)), strict=True
        ):
            part = (steps.square() * sign).cumsum(0) + steps * is_missing * 4
            parts.append(part - (part * frequency).sum(0))
        return torch.cat(parts)

    def forward(self, row: Tensor, share: Tensor) -> Tensor:
        first = starts(self.sizes)[:-1, None].to(row.device)
        return interpolate(self.table(), row[self.columns] + first, share[self.columns]).sum(0)


class Members(nn.Module):
    """`block_columns[m]` lists the columns of each of member m's blocks."""

    gain: Tensor
    smooth: Tensor
    smooth_gain: Tensor
    row_columns: Tensor
    row_starts: Tensor
    keep: Tensor

    def __init__(self, kind: Kind, columns: Columns, block_columns: list[list[list[int]]], outputs: int) -> None:
        super().__init__()
        self.kind, self.grid = kind, columns.grid
        self.blocks = [block for member in block_columns for block in member]
        wiring = _wire(columns, block_columns, kind.jagged_blocks)
        width = max(map(len, self.blocks), default=1)
        fixed = wiring._asdict() | _row_factors(kind, columns, width)
        fixed["keep"] = (torch.rand(_DROPOUT_MASKS, LANES) >= kind.dropout) / (1 - kind.dropout)
        for name, tensor in fixed.items():
            self.register_buffer(name, tensor, persistent=False)

        members, spread = len(block_columns), kind.spread / math.sqrt(width)
        self.steps = nn.Parameter(torch.randn(int(wiring.slot_start[-1]), LANES) * spread)
        self.slope = nn.Parameter(torch.randn(len(wiring.slot_column), LANES) * spread)
        self.phase = nn.Parameter(torch.rand(len(self.blocks), LANES) * 2 * math.pi)
        self.readout = nn.Parameter(torch.randn(len(self.blocks), outputs, LANES) * 0.1)
        self.bias = nn.Parameter(torch.zeros(members, 1, outputs))
        self.column_scale = nn.Parameter(torch.zeros(members, len(self.grid.sizes)))
        self.smooth_steps = nn.Parameter(torch.zeros(members, len(self.grid.knots)))
        self.monotone = MonotoneTerm(columns, members * outputs) if columns.directions.any() else None

    def forward(self, x: Tensor, used: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """(members, B, O). Where `used` (members, B) is false, the score is not computed."""
        if self.training:
            if self.kind.swaps:
                swapped = torch.rand(x.shape, generator=generator, device=x.device) < self.kind.swaps
                x = torch.where(swapped, x.roll(1, 0), x)
            keep = self.keep if 2 * len(x) <= _DROPOUT_MASKS else self.keep.repeat(2 + len(x) // _DROPOUT_MASKS, 1)
            keep_start = torch.randint(_DROPOUT_MASKS // 2, (len(self.blocks),), generator=generator, device=x.device)
        else:
            keep, keep_start = x.new_ones(len(x), LANES), x.new_zeros(len(self.blocks), dtype=torch.int64)
        row, share = self.grid(x)
        scores = member_scores(self.wiring(), self.weights(), Batch(row, share, used, keep, keep_start))
        if self.monotone is not None:
            scores = scores + self.monotone(row, share).unflatten(1, (len(used), -1)).transpose(0, 1)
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
def merge(ensemble: list[tuple[float, Members]], constant: Tensor, is_centred: bool) -> ExactNetwork:
    """One network whose score is `constant` plus the weighted sum of each kind's mean score."""
    grid, outputs = ensemble[0][1].grid, ensemble[0][1].bias.shape[-1]
    network = ExactNetwork(grid.sizes, [block for _, members in ensemble for block in members.blocks], outputs)
    network.grid.knots.copy_(grid.knots)
    network.tables.copy_(torch.cat([tables(members.wiring(), members.weights()) for _, members in ensemble]))
    network.phase.copy_(torch.cat([members.phase for _, members in ensemble]))
    network.readout.copy_(torch.cat([each.weights().readout * (weight / len(each.bias)) for weight, each in ensemble]))
    network.bias.copy_(constant)
    for weight, members in ensemble:
        network.bias += weight * members.bias.mean((0, 1))
        if members.monotone is not None:
            for table in members.monotone.table().split(
                outputs, 1
            ):  # in one order for all rows: rounding stays monotone
                network.additive[members.monotone.rows] += table * (weight / len(members.bias))
    if is_centred:
        network.readout -= network.readout.mean(1, keepdim=True)
        network.bias -= network.bias.mean()
    return network.eval()


def _wire(columns: Columns, block_columns: list[list[list[int]]], jagged_blocks: int) -> Wiring:
    grid, blocks = columns.grid, [block for member in block_columns for block in member]
    slots = [(m, b, column) for m, own in enumerate(block_columns) for b, block in enumerate(own) for column in block]
    slot_member, slot_block, slot_column = torch.tensor(slots, dtype=torch.int64).reshape(-1, 3).T.contiguous()
    is_absent_level = columns.is_category[grid.row_columns()] & (grid.row_ranks() == 1)
    return Wiring(
        member_start=starts([len(own) for own in block_columns]),
        block_start=starts([len(block) for block in blocks]),
        slot_start=starts(grid.first.diff()[slot_column].tolist()),
        slot_column=slot_column,
        slot_gain=slot_member * len(grid.knots) + grid.first[slot_column],
        is_chained=~columns.is_category[slot_column] & (slot_block >= jagged_blocks),
        column_start=grid.first,
        frequency=columns.frequency,
        is_centred=(~is_absent_level).float(),
    )


def _row_factors(kind: Kind, columns: Columns, width: int) -> dict[str, Tensor]:
    grid, frequency, row_columns = columns.grid, columns.frequency, columns.grid.row_columns()
    scale = kind.scale * min(1, 8 / width) ** kind.narrowing
    is_ramp = ~columns.is_category[row_columns] & (grid.row_ranks() > 0)
    ramp_gain = kind.ramps / (grid.first.diff()[row_columns] - 2).sqrt()
    gain = scale * torch.where(is_ramp, ramp_gain, kind.levels * (frequency > 0))
    rank = (frequency.double().cumsum(0) - frequency / 2 - row_columns - 0.5).float() * math.sqrt(12)
    return {
        "gain": gain,
        "smooth": scale * is_ramp * soft_clip(grid.knots).lerp(rank, kind.by_rank),
        "smooth_gain": gain * is_ramp * kind.shape_rate,
        "row_columns": row_columns,
        "row_starts": grid.first[row_columns],
    }
