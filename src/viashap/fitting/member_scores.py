"""The scores of the members' cosine units, with gradients: by the kernels on a CPU, and in plain torch elsewhere."""

from typing import Any

import torch
from torch import Tensor

from viashap.fitting.runtime import array, interpolate, use_kernel
from viashap.kernels.lanes import LANES
from viashap.kernels.members import Batch, Weights, Wiring, backward, forward
from viashap.kernels.runtime import in_parallel


def member_scores(wiring: Wiring, weights: Weights, batch: Batch) -> Tensor:
    """Every member's score of every row that it uses: (members, B, O)."""
    if use_kernel(weights.steps):
        return _MemberScores.apply(wiring, batch, *weights)
    return member_scores_in_torch(wiring, weights, batch)


def member_scores_in_torch(wiring: Wiring, weights: Weights, batch: Batch) -> Tensor:
    members, rows = batch.used.shape
    columns = wiring.wire_column
    terms = interpolate(
        tables(wiring, weights), wiring.wire_start[:-1, None] + batch.row[columns], batch.fraction[columns]
    )
    angles = weights.phase[:, None] + sum_runs(terms, wiring.block_start)
    units = angles.cos() * batch.keep[batch.keep_start[:, None] + torch.arange(rows, device=angles.device)]
    scores = sum_runs(units @ weights.readout.mT, wiring.member_start)
    return scores * batch.used.reshape(members, rows, 1)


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
    def forward(context: Any, wiring: Wiring, batch: Batch, *weights: Tensor) -> Tensor:
        members, rows = batch.used.shape
        blocks, outputs, _ = weights[-1].shape
        scores, angles = torch.zeros(members, rows, outputs), torch.empty(blocks, rows, LANES)
        context.inputs = Wiring(*map(array, wiring)), Weights(*map(array, weights)), Batch(*map(array, batch))
        context.angles = angles.numpy()
        context.work = len(wiring.wire_column) * rows * LANES * 8
        in_parallel(forward, members, *context.inputs, context.angles, scores.numpy(), work=context.work)
        return scores

    @staticmethod
    def backward(context: Any, incoming: Tensor) -> tuple[Tensor | None, ...]:
        steps, *others = (torch.from_numpy(each) for each in context.inputs[1])
        gradients = [torch.empty_like(steps), *map(torch.zeros_like, others)]
        outgoing = Weights(*(each.numpy() for each in gradients))
        arguments = *context.inputs, context.angles, array(incoming), outgoing
        in_parallel(backward, len(incoming), *arguments, work=context.work)
        return None, None, *gradients
