"""The KAN layer, y_o = Σ_i w_oi SiLU(x_i) + Σ_im c_oim B_m(x_i), with 8 cubic B-splines on 5 intervals of [−1, 1].

On even knots every B-spline is a shifted copy of one polynomial bump, so no recursion is needed. The kernel expands a
few rows at a time in the cache and multiplies them at once: the 9-fold basis never reaches memory. Reading
the weights of only the four splines that are not 0 is no faster: each product then needs a load of its own.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from viashap.kernels.lane_math import Lanes, scratch, sigmoid
from viashap.kernels.lanes import LANES, magnitude, maximum, store, with_sign_of
from viashap.kernels.product import TILE, load_part, multiply, pack, pack_transposed, store_part
from viashap.kernels.runtime import array, in_parallel, inline, kernel, use_kernel

SPLINES = 8
TERMS = SPLINES + 1  # the SiLU comes last
_PER_UNIT = 2.5  # knot intervals in one unit of x
_FIRST_CENTRE = -3.5  # of B_0, in knot intervals from x = 0
_ROWS = 8 * TILE


def spline_layer(x: Tensor, weight: Tensor) -> Tensor:
    """`x` is (B, I), and `weight` (O, 9·I) has the term as its slower index."""
    return _SplineLayer.apply(x, weight) if use_kernel(x) else spline_layer_twin(x, weight)


def spline_layer_twin(x: Tensor, weight: Tensor) -> Tensor:
    centres = _FIRST_CENTRE + torch.arange(SPLINES, dtype=x.dtype, device=x.device)
    distance = (x[:, None] * _PER_UNIT - centres[:, None]).abs()
    splines = ((2 - distance).relu() ** 3 - 4 * (1 - distance).relu() ** 3) / 6
    return functional.linear(torch.cat([splines, functional.silu(x)[:, None]], 1).flatten(1), weight)


class _SplineLayer(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(x, weight)
        y = torch.empty(len(x), len(weight))
        in_parallel(_forward, len(x), array(x), pack_transposed(array(weight)), y.numpy(), work=len(x) * weight.numel())
        return y

    @staticmethod
    def backward(context: Any, incoming: Tensor) -> tuple[Tensor | None, Tensor]:
        x, weight = map(array, context.saved_tensors)
        needs_x = context.needs_input_grad[0]
        to_x, to_weight = torch.empty(len(x) * needs_x, x.shape[1]), torch.empty(weight.shape)
        parts = 12  # each takes a share of both gradients, so that the threads are woken once
        arguments = parts, x, pack(weight), array(incoming), to_x.numpy(), to_weight.numpy()
        in_parallel(_backward, parts, *arguments, work=2 * len(x) * weight.size)
        return to_x if needs_x else None, to_weight


@inline
def _term(x: Lanes, term: int) -> Lanes:
    if term == SPLINES:
        return x * sigmoid(x)
    distance = magnitude(x * _PER_UNIT - (_FIRST_CENTRE + term))
    outer, inner = maximum(2 - distance, 0), maximum(1 - distance, 0)
    return outer * outer * (outer * (1 / 6)) - inner * inner * (inner * (4 / 6))


@inline
def _term_slope(x: Lanes, term: int) -> Lanes:
    if term == SPLINES:
        gate = sigmoid(x)
        return gate * (1 + x * (1 - gate))
    offset = (_FIRST_CENTRE + term) - x * _PER_UNIT
    outer, inner = maximum(2 - magnitude(offset), 0), maximum(1 - magnitude(offset), 0)
    return with_sign_of(outer * outer * (_PER_UNIT / 2) - inner * inner * (2 * _PER_UNIT), offset)


@kernel
def _forward(first: int, last: int, x: np.ndarray, panels: np.ndarray, y: np.ndarray) -> None:
    inputs, outputs = x.shape[1], y.shape[1]
    basis, spare = scratch(_ROWS * TERMS * inputs), scratch(LANES)
    for start in range(first, last, _ROWS):
        rows = min(_ROWS, last - start)
        for b in range(rows):
            for i in range(0, inputs, LANES):
                i = max(0, min(i, inputs - LANES))  # a last, partial vector overlaps the one before
                value = load_part(x, (start + b) * inputs + i, inputs, spare)
                for term in range(TERMS):
                    store_part(basis, (b * TERMS + term) * inputs + i, inputs, _term(value, term), spare)
        left = basis[: rows * TERMS * inputs].reshape(rows, TERMS * inputs)
        multiply(left, panels, outputs, y.reshape(-1), start * outputs, outputs, spare)


@kernel
def _backward(
    first: int,
    last: int,
    parts: int,
    x: np.ndarray,
    panels: np.ndarray,
    incoming: np.ndarray,
    to_x: np.ndarray,
    to_weight: np.ndarray,
) -> None:
    size, inputs = x.shape
    spare = scratch(LANES)

    to_basis = scratch(_ROWS * TERMS * inputs)
    for start in range(len(to_x) * first // parts, len(to_x) * last // parts, _ROWS):
        rows = min(_ROWS, len(to_x) * last // parts - start)
        multiply(incoming[start : start + rows], panels, TERMS * inputs, to_basis, 0, TERMS * inputs, spare)
        for b in range(rows):
            for i in range(0, inputs, LANES):
                i = max(0, min(i, inputs - LANES))
                value = load_part(x, (start + b) * inputs + i, inputs, spare)
                gradient = load_part(to_basis, b * TERMS * inputs + i, inputs, spare) * _term_slope(value, 0)
                for term in range(1, TERMS):
                    gradient += load_part(to_basis, (b * TERMS + term) * inputs + i, inputs, spare) * _term_slope(
                        value, term
                    )
                store_part(to_x, (start + b) * inputs + i, inputs, gradient, spare)

    # The weights' gradient is split by columns rather than by rows, so that no sum depends on the threads.
    outputs = incoming.shape[1]
    transposed = np.empty((outputs, size + 1), np.float32)  # an odd length, or its rows would share cache sets
    for start in range(0, size, LANES):
        for o in range(outputs):
            for b in range(start, min(start + LANES, size)):
                transposed[o, np.uint64(b)] = incoming[np.uint64(b), o]
    transposed[:, size] = 0
    panel = scratch((size + 1) * LANES)
    count = TERMS * -(-inputs // LANES)
    for each in range(count * first // parts, count * last // parts):
        i, term = max(0, min(each // TERMS * LANES, inputs - LANES)), each % TERMS
        for b in range(size):
            store(panel, b * LANES, _term(load_part(x, b * inputs + i, inputs, spare), term))
        multiply(transposed, panel, min(LANES, inputs), to_weight.reshape(-1), term * inputs + i, TERMS * inputs, spare)
