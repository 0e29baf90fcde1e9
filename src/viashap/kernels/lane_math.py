"""Functions of 16 floats at a time. The library's own `sin` and `exp` would stay scalar calls."""

import math
from typing import Any

import numpy as np

from viashap.kernels.lanes import LANES, load, maximum, minimum, nearest, power_of_two, store
from viashap.kernels.runtime import inline, kernel

Lanes = Any

_PI_HIGH = 3.140625  # few enough bits that its whole multiples are exact
_PI_LOW = math.pi - _PI_HIGH


@kernel
def scratch(size: int) -> np.ndarray:
    """Zeros that start on a cache line, so that no load of lanes straddles two."""
    padded = np.zeros(size + LANES, np.float32)
    start = (LANES - np.int64(padded.ctypes.data) // 4 % LANES) % LANES
    return padded[start : start + size]


@inline
def add_to(target: np.ndarray, position: int, value: Lanes) -> None:
    store(target, position, load(target, position) + value)


@inline
def wrap(x: Lanes) -> Lanes:
    """x less the nearest multiple of π."""
    turns = nearest(x * (1 / math.pi))
    return x - turns * _PI_HIGH - turns * _PI_LOW


@inline
def wrapped_sin(x: Lanes) -> Lanes:
    """Within 2e-7 on [−π/2, π/2]."""
    s = x * x
    return x + x * s * (-1 / 6 + s * (1 / 120 + s * (-1 / 5040 + s * (1 / 362880 - s * (1 / 39916800)))))


@inline
def wrapped_cos(x: Lanes) -> Lanes:
    s = x * x
    return 1 + s * (-1 / 2 + s * (1 / 24 + s * (-1 / 720 + s * (1 / 40320 + s * (-1 / 3628800 + s * (1 / 479001600))))))


@inline
def sin(x: Lanes) -> Lanes:
    half = wrap(x * 0.5)
    return 2 * wrapped_sin(half) * wrapped_cos(half)


@inline
def cos(x: Lanes) -> Lanes:
    half = wrapped_sin(wrap(x * 0.5))
    return 1 - 2 * half * half


@inline
def sigmoid(x: Lanes) -> Lanes:
    exponent = minimum(maximum(x * (-1 / math.log(2)), -60), 60)
    whole = nearest(exponent)
    r = (exponent - whole) * math.log(2)
    rest = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return 1 / (1 + rest * power_of_two(whole))
