"""The scores of the members' cosine units, with gradients: by the kernels on a CPU, and in plain torch elsewhere."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from viashap.fitting.runtime import array, interpolate, use_kernel
from viashap.kernels.lane_math import scratch
from viashap.kernels.lanes import LANES
from viashap.kernels.members import Batch, Weights, Wiring, backward, forward
from viashap.kernels.runtime import in_parallel


class Parameters(NamedTuple):
    """What is trained. `kernels.members` gives the tables that they make."""

    steps: Any
    slope: Any
    phase: Any
    readout: Any
    bias: Any  # (members, 1, O)
    column_scale: Any  # (members, P): the log of a factor on all of a column's tables, which mutes a useless one
    smooth_steps: Any  # (members, rows of the grid): the ramps of the shape that a member's units share


@dataclass(frozen=True, eq=False)
class Layout:
    """What stays fixed in training. The arrays have an entry for each row of the grid."""

    shapes: list[tuple[int, ...]]  # of the `Parameters`
    wiring: Wiring
    gain: Any
    smooth: Any
    smooth_gain: Any
    row_columns: Any
    column_rate: float
    readout_scale: float

    def split(self, flat: Any) -> Parameters:
        return Parameters(*(flat[run].reshape(shape) for run, shape in zip(self._runs, self.shapes, strict=True)))

    def on(self, device: torch.device) -> "Layout":
        """With tensors in place of arrays."""
        if device not in self._copies:
            move = partial(torch.tensor, device=device)
            arrays = {name: move(getattr(self, name)) for name in ("gain", "smooth", "smooth_gain", "row_columns")}
            self._copies[device] = replace(self, wiring=Wiring(*map(move, self.wiring)), **arrays)  # type: ignore[arg-type]
        return self._copies[device]

    @cached_property
    def _runs(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(accumulate(map(math.prod, self.shapes), initial=0))]

    @cached_property
    def _copies(self) -> dict[torch.device, "Layout"]:
        return {}

    def __deepcopy__(self, _: Any) -> "Layout":
        return self


def weights_of(layout: Layout, parameters: Parameters, xp: Any) -> Weights:
    """Of tensors if `xp` is torch, and of arrays if it is NumPy."""
    scale = xp.exp(parameters.column_scale * layout.column_rate)[:, layout.row_columns]
    running = (parameters.smooth_steps * layout.smooth_gain).cumsum(1)
    smooth = layout.smooth + (running - running[:, layout.wiring.column_start[:-1]][:, layout.row_columns])
    gain, shape = (layout.gain * scale).flatten(), (smooth * scale).flatten()
    return Weights(
        parameters.steps, parameters.slope, gain, shape, parameters.phase, parameters.readout * layout.readout_scale
    )


def member_scores(layout: Layout, flat: Tensor, batch: Batch) -> Tensor:
    """Every member's score of every row that it uses: (members, B, O)."""
    return _MemberScores.apply(layout, flat, batch) if use_kernel(flat) else member_scores_in_torch(layout, flat, batch)


def member_scores_in_torch(layout: Layout, flat: Tensor, batch: Batch) -> Tensor:
    layout, parameters = layout.on(flat.device), layout.split(flat)
    wiring, weights = layout.wiring, weights_of(layout, parameters, torch)
    members, rows = batch.used.shape
    columns = wiring.wire_column
    terms = interpolate(
        tables(wiring, weights), wiring.wire_start[:-1, None] + batch.row[columns], batch.fraction[columns]
    )
    angles = weights.phase[:, None] + sum_runs(terms, wiring.block_start)
    units = angles.cos() * batch.keep[batch.keep_start[:, None] + torch.arange(rows, device=angles.device)]
    scores = sum_runs(units @ weights.readout.mT, wiring.member_start)
    return scores * batch.used.reshape(members, rows, 1) + parameters.bias


def tables(wiring: Wiring, weights: Weights) -> Tensor:
    """ψ at every row of every wire: (rows, 16)."""
    wire = owners(wiring.wire_start, len(weights.steps))
    within = torch.arange(len(wire), device=wire.device) - wiring.wire_start[wire]
    own, shared = wiring.wire_gain[wire] + within, wiring.column_start[wiring.wire_column[wire]] + within
    steps = weights.steps * weights.gain[own, None]
    running = steps.T.double().cumsum(1).T  # one sum runs through all wires, so it needs the precision
    running = (running - running[wiring.wire_start[wire]]).to(steps.dtype)
    table = torch.where((wiring.is_chained[wire] & (within > 0))[:, None], running, steps)
    table = table + weights.slope[wire] * weights.shape[own, None]
    mean = sum_runs(table * wiring.frequency[shared, None], wiring.wire_start)
    return table - mean[wire] * wiring.is_centred[shared, None]


def owners(start: Tensor, count: int) -> Tensor:
    """For each of `count` items, the run that holds it."""
    return torch.repeat_interleave(start.diff(), output_size=count)


def sum_runs(items: Tensor, start: Tensor) -> Tensor:
    return items.new_zeros(len(start) - 1, *items.shape[1:]).index_add(0, owners(start, len(items)), items)


class _MemberScores(torch.autograd.Function):
    @staticmethod
    @np.errstate(all="ignore")  # the training loop reports a loss that is not finite
    def forward(context: Any, layout: Layout, flat: Tensor, batch: Batch) -> Tensor:
        (members, rows), parameters = batch.used.shape, layout.split(array(flat))
        blocks, outputs, _ = parameters.readout.shape
        scores, angles = np.zeros((members, rows, outputs), np.float32), scratch(blocks * rows * LANES)
        context.layout, context.parameters, context.work = layout, parameters, len(parameters.slope) * rows * LANES * 8
        context.inputs = (
            layout.wiring,
            weights_of(layout, parameters, np),
            Batch(*(each.numpy() for each in batch)),
            angles,
        )
        in_parallel(forward, members, *context.inputs, scores, work=context.work)
        return torch.from_numpy(scores + parameters.bias)

    @staticmethod
    @np.errstate(all="ignore")
    def backward(context: Any, incoming: Tensor) -> tuple[None, Tensor, None]:
        layout, weights, members = context.layout, context.inputs[1], len(incoming)
        flat = torch.empty(sum(map(math.prod, layout.shapes)))
        to, to_scores = layout.split(flat.numpy()), array(incoming)
        to_weights = Weights(
            to.steps, to.slope, np.zeros_like(weights.gain), np.zeros_like(weights.shape), to.phase, to.readout
        )
        in_parallel(backward, members, *context.inputs, to_scores, to_weights, work=context.work)
        # The rest is the chain rule through `weights_of`.
        start, to_scale = layout.wiring.column_start, to_weights.gain * weights.gain + to_weights.shape * weights.shape
        scale = np.exp(context.parameters.column_scale * layout.column_rate)[:, layout.row_columns]
        to_smooth = to_weights.shape.reshape(members, -1) * scale
        running = to_smooth.cumsum(1)
        at_column_end = running[:, start[1:] - 1][:, layout.row_columns]
        to.smooth_steps[:] = (at_column_end - running + to_smooth) * layout.smooth_gain
        to.column_scale[:] = np.add.reduceat(to_scale.reshape(members, -1), start[:-1], 1) * layout.column_rate
        to.readout[:] *= layout.readout_scale
        to.bias[:] = to_scores.sum(1, keepdims=True)
        return None, flat, None
