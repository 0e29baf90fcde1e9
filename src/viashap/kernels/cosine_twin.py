"""The torch twin of `cosine_units`, with every quadrature node, and the pairwise interaction values."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from viashap.kernels.cosine_units import Cells, Seats, Units
from viashap.kernels.knots import interpolate
from viashap.kernels.quadrature import quadrature


class Rank(NamedTuple):
    """The blocks that have one number of seats, so that they make a rectangle."""

    blocks: Tensor
    seats: Tensor  # (blocks, seats)


def ranks(block_start: Tensor) -> list[Rank]:
    counts = block_start.diff()
    groups = [(counts == count).nonzero()[:, 0] for count in counts.unique()]
    return [Rank(g, block_start[g, None] + torch.arange(int(counts[g[0]]), device=g.device)) for g in groups]


def scores_twin(units: Units, slot_ranks: list[Rank], cells: Cells) -> Tensor:
    """(B, O)."""
    psi = _psi(units, cells)
    scores = _additive(units, cells).sum(0)
    for blocks, slots in slot_ranks:
        angles = units.phase[blocks, None] + psi[slots].sum(1)
        scores = scores + torch.einsum("kbr,kor->bo", angles.cos(), units.readout[blocks])
    return scores


def values_twin(
    units: Units, seats: Seats, seat_ranks: list[Rank], cells: Cells, reference: Cells, players: int
) -> Tensor:
    """The Shapley values against one reference row: (B, players, O)."""
    values = _sum_into(_additive(units, cells) - _additive(units, reference), seats.column_player, players)
    for rank, middle, half in _games(units, seats, seat_ranks, cells, reference):
        integral = torch.zeros_like(half)
        for weight, (real, imaginary), (own_real, own_imaginary) in _factors(half):
            integral = integral + weight * (real * own_real - imaginary * own_imaginary)
        own = torch.einsum("ksbr,kor->ksbo", -2 * middle.sin() * integral, units.readout[rank.blocks])
        values = values + _sum_into(own.flatten(0, 1), seats.seat_player[rank.seats].flatten(), players)
    return values.transpose(0, 1)


def pair_interactions(
    units: Units, seats: Seats, seat_ranks: list[Rank], cells: Cells, reference: Cells, players: int
) -> Tensor:
    """Half of each pair's Shapley interaction index, with 0 on the diagonal: (B, players, players, O)."""
    pairs = units.phase.new_zeros(players * players, cells.row.shape[1], units.readout.shape[1])
    for rank, middle, half in _games(units, seats, seat_ranks, cells, reference):
        player = seats.seat_player[rank.seats]
        pair = (player[:, :, None] * players + player[:, None]).flatten()
        for weight, (real, imaginary), (own_real, own_imaginary) in _factors(half):
            scale = -2 * weight * middle.cos()
            left = [real * own_real - imaginary * own_imaginary, real * own_imaginary + imaginary * own_real]
            readout = units.readout[rank.blocks].repeat(1, 1, 2)
            weighted = torch.einsum("kibr,kor->kibor", torch.cat([scale * part for part in left], -1), readout)
            block_pairs = torch.einsum("kibor,kjbr->kijbo", weighted, torch.cat([own_real, -own_imaginary], -1))
            pairs.index_add_(0, pair, block_pairs.flatten(0, 2))
    pairs[:: players + 1] = 0
    pairs = pairs.unflatten(0, (players, players)).permute(2, 0, 1, 3)
    return (pairs + pairs.transpose(1, 2)) / 2


def _games(
    units: Units, seats: Seats, seat_ranks: list[Rank], cells: Cells, reference: Cells
) -> Iterator[tuple[Rank, Tensor, Tensor]]:
    """For each rank: θ + A/2 as (blocks, 1, B, 16), and a/2 as (blocks, seats, B, 16)."""
    angles, start = _psi(units, cells), _psi(units, reference)
    angles, start = (_sum_into(each, seats.slot_seat, len(seats.seat_player)) for each in (angles, start))
    for rank in seat_ranks:
        half = (angles[rank.seats] - start[rank.seats]) / 2
        yield rank, units.phase[rank.blocks, None, None] + (start[rank.seats] + half).sum(1, keepdim=True), half


def _factors(half: Tensor) -> Iterator[tuple[float, tuple[Tensor, Tensor], tuple[Tensor, Tensor]]]:
    """For each node: its weight, the product of all seats' factors, and each seat's sine over its own factor."""
    sine, cosine = half.sin(), half.cos()
    nodes = math.ceil(half.shape[1] / 4)
    for s, weight in quadrature(4 * nodes)[nodes].tolist():
        imaginary = s * sine
        inverse = sine / (cosine * cosine + imaginary * imaginary)
        yield weight, _product(cosine, imaginary), (cosine * inverse, -imaginary * inverse)


def _product(real: Tensor, imaginary: Tensor) -> tuple[Tensor, Tensor]:
    """A complex product along axis 1, by halves: ONNX has neither complex numbers nor `cumprod`."""
    while (count := real.shape[1]) > 1:
        a, b = real[:, : count // 2], imaginary[:, : count // 2]
        c, d = real[:, count // 2 : count // 2 * 2], imaginary[:, count // 2 : count // 2 * 2]
        odd_real, odd_imaginary = ([part[:, -1:]] * (count % 2) for part in (real, imaginary))
        real, imaginary = torch.cat([a * c - b * d, *odd_real], 1), torch.cat([a * d + b * c, *odd_imaginary], 1)
    return real, imaginary


def _psi(units: Units, cells: Cells) -> Tensor:
    columns = units.slot_column
    return interpolate(units.tables, units.slot_start[:-1, None] + cells.row[columns], cells.share[columns])


def _additive(units: Units, cells: Cells) -> Tensor:
    return interpolate(units.additive, units.column_start[:-1, None] + cells.row, cells.share)


def _sum_into(items: Tensor, owner: Tensor, count: int) -> Tensor:
    return items.new_zeros(count, *items.shape[1:]).index_add(0, owner, items)
