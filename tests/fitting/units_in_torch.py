"""The members' scores in plain torch, whose autograd is the oracle for the kernels and their chain rule."""

import torch


def scores_in_torch(members, flat, batch):
    """(members, B, O), from a tensor of all the parameters."""
    parameters = members.split(flat)
    wiring, grid = members.wiring, members.grid
    scale = torch.exp(parameters.column_scale * members.kind.column_rate)
    scores = [parameters.bias[member].expand(batch.used.shape[1], -1) for member in range(members.count)]
    for member in range(members.count):
        for block in range(wiring.member_start[member], wiring.member_start[member + 1]):
            angles = parameters.phase[block]
            for wire in range(wiring.block_start[block], wiring.block_start[block + 1]):
                column = wiring.wire_column[wire]
                table = scale[member, column] * _table(members, parameters, member, wire)
                angles = angles + _look_up(table, batch, column)
            keep = torch.tensor(batch.keep[batch.keep_start[block] :][: len(angles)])
            scores[member] = (
                scores[member] + (angles.cos() * keep) @ parameters.readout[block].T * members.readout_scale
            )
    scores = torch.stack(scores)

    first = 0
    for column in members.monotone_columns:
        steps = parameters.monotone_steps[first : first + grid.sizes[column]]
        direction = float(members.monotone._sign[first + 2, 0])
        first += len(steps)
        table = torch.cat([4 * steps[:1], 0 * steps[:1], direction * steps[2:].square().cumsum(0)])
        table = table - _of_column(wiring.frequency, grid, column) @ table
        scores = scores + _look_up(table, batch, column).unflatten(1, (members.count, -1)).transpose(0, 1)
    return scores


def _table(members, parameters, member, wire):
    wiring, grid, column = members.wiring, members.grid, members.wiring.wire_column[wire]
    gain, smooth, smooth_gain, frequency, is_centred = (
        _of_column(each, grid, column)
        for each in (members.gain, members.smooth, members.smooth_gain, wiring.frequency, wiring.is_centred)
    )
    steps = parameters.steps[wiring.wire_start[wire] : wiring.wire_start[wire + 1]] * gain[:, None]
    if wiring.is_chained[wire]:
        steps = torch.cat([steps[:1], steps[1:].cumsum(0)])
    ramps = parameters.smooth_steps[member, grid.start[column] : grid.start[column + 1]] * smooth_gain
    table = steps + torch.outer(smooth + ramps.cumsum(0), parameters.slope[wire])
    return table - torch.outer(is_centred, frequency @ table)


def _of_column(by_row, grid, column):
    return torch.tensor(by_row[grid.start[column] : grid.start[column + 1]], dtype=torch.float64)


def _look_up(table, batch, column):
    row, fraction = torch.tensor(batch.row[column]), torch.tensor(batch.fraction[column])[:, None]
    return table[row] * (1 - fraction) + table[row + 1] * fraction
