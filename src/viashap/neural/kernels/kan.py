"""The KAN layer, y_o = Σ_i w_oi SiLU(x_i) + Σ_im c_oim B_m(u_i), with 8 bumps B_m at even centres.

They are cubic B-splines on 5 intervals of [−1, 1], with u = x; or Gaussians on [−2, 2], of a normalised u. On even
knots every B-spline is a shifted copy of one polynomial bump, so no recursion is needed. The kernel expands a few rows
at a time in the cache and multiplies them at once: the 9-fold basis never reaches memory. Reading the weights of only
the four splines that are not 0 is no faster: each product then needs a load of its own.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from viashap.kernels.lane_math import Lanes, exp_of_minus, scratch, sigmoid
from viashap.kernels.lanes import LANES, magnitude, maximum, minimum, splat, store, with_sign_of
from viashap.kernels.runtime import in_parallel, inline, kernel
from viashap.neural.kernels.product import SPAN, TILE, load_part, multiply, pack, pack_transposed, store_part
from viashap.neural.runtime import array, use_kernel

BUMPS = 8
TERMS = BUMPS + 1  # the SiLU comes last
_SPLINES_A_UNIT, _GAUSSIANS_A_UNIT = 2.5, 1.75  # centres in one unit of u
_FIRST_CENTRE = -3.5  # of B_0, in centres from u = 0
_DEEPEST_TAIL = 30  # of a Gaussian's exponent: further out, gradients would be denormal numbers, which are slow
_ROWS = 8 * TILE


def spline_layer(x: Tensor, weight: Tensor) -> Tensor:
    """`x` is (B, I), and `weight` (O, 9·I) has the term as its slower index."""
    return _Layer.apply(x, None, weight) if use_kernel(x) else spline_layer_in_torch(x, weight)


def radial_layer(x: Tensor, u: Tensor, weight: Tensor) -> Tensor:
    """As `spline_layer`, with Gaussians of `u`."""
    return _Layer.apply(x, u, weight) if use_kernel(x) else radial_layer_in_torch(x, u, weight)


def spline_layer_in_torch(x: Tensor, weight: Tensor) -> Tensor:
    distance = _from_centres(x * _SPLINES_A_UNIT).abs()
    return _weighed(((2 - distance).relu() ** 3 - 4 * (1 - distance).relu() ** 3) / 6, x, weight)


def radial_layer_in_torch(x: Tensor, u: Tensor, weight: Tensor) -> Tensor:
    distance = _from_centres(u * _GAUSSIANS_A_UNIT)
    return _weighed((distance * -distance).clamp(min=-_DEEPEST_TAIL).exp(), x, weight)


def _from_centres(u: Tensor) -> Tensor:
    return u[:, None] - (_FIRST_CENTRE + torch.arange(BUMPS, dtype=u.dtype, device=u.device))[:, None]


def _weighed(bumps: Tensor, x: Tensor, weight: Tensor) -> Tensor:
    return functional.linear(torch.cat([bumps, functional.silu(x)[:, None]], 1).flatten(1), weight)


class _Layer(torch.autograd.Function):
    """With no `u`, the bumps are splines of `x`."""

    @staticmethod
    def forward(context: Any, x: Tensor, u: Tensor | None, weight: Tensor) -> Tensor:
        context.save_for_backward(x, u, weight)
        y = torch.empty(len(x), len(weight))
        arguments = array(x), None if u is None else array(u), pack_transposed(array(weight)), y.numpy()
        in_parallel(_forward, len(x), *arguments, work=len(x) * weight.numel())
        return y

    @staticmethod
    def backward(context: Any, incoming: Tensor) -> tuple[Tensor | None, Tensor | None, Tensor]:
        x, u, weight = (None if each is None else array(each) for each in context.saved_tensors)
        assert x is not None and weight is not None
        needs_x, needs_u, _ = context.needs_input_grad
        to_x, to_weight = torch.empty(len(x) * (needs_x or needs_u), x.shape[1]), torch.empty(weight.shape)
        to_u = to_x if u is None else torch.empty_like(to_x)
        parts = 12  # each takes a share of all gradients, so that the threads are woken once
        arguments = parts, x, u, pack(weight), array(incoming), to_x.numpy(), to_u.numpy(), to_weight.numpy()
        in_parallel(_backward, parts, *arguments, work=2 * len(x) * weight.size)
        return to_x if needs_x else None, to_u if needs_u else None, to_weight


@inline
def _bump(u: Lanes, term: int, is_radial: bool) -> Lanes:
    if is_radial:
        offset = u * _GAUSSIANS_A_UNIT - (_FIRST_CENTRE + term)
        return exp_of_minus(minimum(offset * offset, _DEEPEST_TAIL))
    distance = magnitude(u * _SPLINES_A_UNIT - (_FIRST_CENTRE + term))
    outer, inner = maximum(2 - distance, 0), maximum(1 - distance, 0)
    return outer * outer * (outer * (1 / 6)) - inner * inner * (inner * (4 / 6))


@inline
def _bump_slope(u: Lanes, term: int, is_radial: bool) -> Lanes:
    if is_radial:
        return _bump(u, term, True) * ((_FIRST_CENTRE + term) - u * _GAUSSIANS_A_UNIT) * (2 * _GAUSSIANS_A_UNIT)
    offset = (_FIRST_CENTRE + term) - u * _SPLINES_A_UNIT
    outer, inner = maximum(2 - magnitude(offset), 0), maximum(1 - magnitude(offset), 0)
    return with_sign_of(outer * outer * (_SPLINES_A_UNIT / 2) - inner * inner * (2 * _SPLINES_A_UNIT), offset)


@inline
def _silu_slope(x: Lanes) -> Lanes:
    gate = sigmoid(x)
    return gate * (1 + x * (1 - gate))


@kernel
def _forward(first: int, last: int, x: np.ndarray, u: np.ndarray | None, panels: np.ndarray, y: np.ndarray) -> None:
    """Numba compiles it once for each kind of bump, by the type of `u`."""
    inputs, outputs = x.shape[1], y.shape[1]
    basis, spare, source = scratch(_ROWS * TERMS * inputs), scratch(LANES), x if u is None else u
    for start in range(first, last, _ROWS):
        rows = min(_ROWS, last - start)
        for b in range(rows):
            for i in range(0, inputs, LANES):
                i = max(0, min(i, inputs - LANES))  # a last, partial vector overlaps the one before
                value = load_part(source, (start + b) * inputs + i, inputs, spare)
                for term in range(BUMPS):
                    store_part(basis, (b * TERMS + term) * inputs + i, inputs, _bump(value, term, u is not None), spare)
                value = load_part(x, (start + b) * inputs + i, inputs, spare)
                store_part(basis, (b * TERMS + BUMPS) * inputs + i, inputs, value * sigmoid(value), spare)
        left = basis[: rows * TERMS * inputs].reshape(rows, TERMS * inputs)
        multiply(left, panels, outputs, y.reshape(-1), start * outputs, outputs, spare)


@kernel
def _backward(
    first: int,
    last: int,
    parts: int,
    x: np.ndarray,
    u: np.ndarray | None,
    panels: np.ndarray,
    incoming: np.ndarray,
    to_x: np.ndarray,
    to_u: np.ndarray,
    to_weight: np.ndarray,
) -> None:
    size, inputs = x.shape
    spare, source = scratch(LANES), x if u is None else u

    to_basis = scratch(_ROWS * TERMS * inputs)
    for start in range(len(to_x) * first // parts, len(to_x) * last // parts, _ROWS):
        rows = min(_ROWS, len(to_x) * last // parts - start)
        multiply(incoming[start : start + rows], panels, TERMS * inputs, to_basis, 0, TERMS * inputs, spare)
        for b in range(rows):
            for i in range(0, inputs, LANES):
                i = max(0, min(i, inputs - LANES))
                cell, terms = (start + b) * inputs + i, b * TERMS * inputs + i
                value = load_part(source, cell, inputs, spare)
                gradient = load_part(to_basis, terms, inputs, spare) * _bump_slope(value, 0, u is not None)
                for term in range(1, BUMPS):
                    slope = _bump_slope(value, term, u is not None)
                    gradient += load_part(to_basis, terms + term * inputs, inputs, spare) * slope
                if u is not None:
                    store_part(to_u, cell, inputs, gradient, spare)
                    value, gradient = load_part(x, cell, inputs, spare), splat(0)
                gradient += load_part(to_basis, terms + BUMPS * inputs, inputs, spare) * _silu_slope(value)
                store_part(to_x, cell, inputs, gradient, spare)

    # The weights' gradient is split by columns rather than by rows, so that no sum depends on the threads.
    outputs = incoming.shape[1]
    transposed = np.empty((outputs, size + 1), np.float32)  # an odd length, or its rows would share cache sets
    for start in range(0, size, LANES):
        for o in range(outputs):
            for b in range(start, min(start + LANES, size)):
                transposed[o, np.uint64(b)] = incoming[np.uint64(b), o]
    transposed[:, size] = 0
    panel, width = scratch((size + 1) * SPAN), min(SPAN if inputs >= SPAN else LANES, inputs)
    count = TERMS * -(-inputs // width)
    for each in range(count * first // parts, count * last // parts):
        i, term = min(each // TERMS * width, inputs - width), each % TERMS
        for b in range(size):
            for lane in range(0, width, LANES):
                value = load_part(source if term < BUMPS else x, b * inputs + i + lane, inputs, spare)
                value = _bump(value, term, u is not None) if term < BUMPS else value * sigmoid(value)
                store(panel, lane * (size + 1) + b * LANES, value)
        multiply(transposed, panel, width, to_weight.reshape(-1), term * inputs + i, TERMS * inputs, spare)
