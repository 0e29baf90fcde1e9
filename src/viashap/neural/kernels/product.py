"""A matrix product whose every row is computed the same way, whatever the batch or the number of threads.

A BLAS picks its method by shape, so a row's score would depend on its neighbours; it can also hang after a fork.
"""

from typing import Any

import numpy as np
import torch
from numba.core.codegen import get_host_cpu_features
from torch import Tensor
from torch.nn import functional

from viashap.kernels.lane_math import Lanes, scratch
from viashap.kernels.lanes import LANES, load, load_one, splat, store
from viashap.kernels.runtime import in_parallel, inline, kernel
from viashap.neural.runtime import array, use_kernel

TILE = 6  # rows at once: with 16 lanes, that fills 12 of AVX2's 16 registers
# Columns at once. AVX-512 has room for two panels, and needs both to keep its multipliers busy. No sum changes.
SPAN = 2 * LANES if "+avx512f" in get_host_cpu_features() else LANES


def linear(x: Tensor, weight: Tensor) -> Tensor:
    """`x @ weight.T` for `x` (B, I) and `weight` (O, I)."""
    return _Linear.apply(x, weight) if use_kernel(x) else functional.linear(x, weight)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(x, weight)
        return _times(x, pack_transposed(array(weight)), len(weight))

    @staticmethod
    def backward(context: Any, incoming: Tensor) -> tuple[Tensor, Tensor]:
        x, weight = context.saved_tensors
        return _times(incoming, pack(array(weight)), x.shape[1]), _times(incoming.T, pack(array(x)), x.shape[1])


def _times(left: Tensor, panels: np.ndarray, width: int) -> Tensor:
    result = torch.empty(len(left), width)
    in_parallel(_multiply_rows, len(left), array(left), panels, result.numpy(), work=left.numel() * width)
    return result


@inline
def load_part(source: np.ndarray, position: int, count: int, spare: np.ndarray) -> Lanes:
    """The first `count` lanes, and zeros; reads nothing beyond them."""
    if count >= LANES:
        return load(source, position)
    store(spare, 0, splat(0))
    for lane in range(count):
        spare[lane] = source.flat[position + lane]
    return load(spare, 0)


@inline
def store_part(target: np.ndarray, position: int, count: int, value: Lanes, spare: np.ndarray) -> None:
    if count >= LANES:
        store(target, position, value)
    else:
        store(spare, 0, value)
        for lane in range(count):
            target.flat[position + lane] = spare[lane]


@kernel
def pack(matrix: np.ndarray) -> np.ndarray:
    """A right-hand side (K, N) as panels of 16 columns: flat (N/16, K, 16), padded with zeros."""
    depth, width = matrix.shape
    panels, spare = scratch(-(-width // LANES) * depth * LANES), scratch(LANES)
    for k in range(depth):
        for start in range(0, width, LANES):
            store(panels, start * depth + k * LANES, load_part(matrix, k * width + start, width - start, spare))
    return panels


@kernel
def pack_transposed(matrix: np.ndarray) -> np.ndarray:
    width, depth = matrix.shape
    panels = scratch(-(-width // LANES) * depth * LANES)
    for start in range(0, width, LANES):
        for k in range(depth):
            for lane in range(min(LANES, width - start)):
                panels[np.uint64(start * depth + k * LANES + lane)] = matrix[np.uint64(start + lane), k]
    return panels


@kernel
def multiply(
    left: np.ndarray, panels: np.ndarray, width: int, result: np.ndarray, origin: int, stride: int, spare: np.ndarray
) -> None:
    """Write `left` (M, K) times `width` packed columns to the flat `result`: row m starts at origin + m·stride."""
    rows, depth = left.shape
    for start in range(0, width, SPAN):
        has_second = SPAN > LANES and start + LANES < width
        for m in range(0, rows, TILE):
            # A short last tile repeats its last row, so that it takes the same path.
            end = rows - 1
            tile = m, min(m + 1, end), min(m + 2, end), min(m + 3, end), min(m + 4, end), min(m + 5, end)
            zero = splat(0)
            first = second = zero, zero, zero, zero, zero, zero
            if has_second:
                for k in range(depth):
                    first = _plus(first, left, tile, k, load(panels, start * depth + k * LANES))
                    second = _plus(second, left, tile, k, load(panels, (start + LANES) * depth + k * LANES))
            else:
                for k in range(depth):
                    first = _plus(first, left, tile, k, load(panels, start * depth + k * LANES))
            for row in range(min(TILE, rows - m)):
                position = origin + (m + row) * stride + start
                store_part(result, position, width - start, first[row], spare)
                if has_second:
                    store_part(result, position + LANES, width - start - LANES, second[row], spare)


@inline
def _plus(sums: tuple[Lanes, ...], left: np.ndarray, rows: tuple[int, ...], k: int, column: Lanes) -> tuple[Lanes, ...]:
    """Written out, so that the six sums stay in registers."""
    depth = left.shape[1]
    return (
        sums[0] + load_one(left, rows[0] * depth + k) * column,
        sums[1] + load_one(left, rows[1] * depth + k) * column,
        sums[2] + load_one(left, rows[2] * depth + k) * column,
        sums[3] + load_one(left, rows[3] * depth + k) * column,
        sums[4] + load_one(left, rows[4] * depth + k) * column,
        sums[5] + load_one(left, rows[5] * depth + k) * column,
    )


@kernel
def _multiply_rows(first: int, last: int, left: np.ndarray, panels: np.ndarray, result: np.ndarray) -> None:
    width, spare, flat = result.shape[1], scratch(LANES), result.reshape(-1)
    for start in range(first, last, 8 * TILE):
        multiply(left[start : min(start + 8 * TILE, last)], panels, width, flat, start * width, width, spare)
