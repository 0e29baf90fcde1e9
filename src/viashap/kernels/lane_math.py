"""Functions of 16 floats at a time. The library's own `sin` and `exp` would stay scalar calls."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import register_jitable
from numpy.polynomial import Chebyshev, Polynomial

from viashap.kernels.lanes import LANES, load, maximum, minimum, nearest, power_of_two, store
from viashap.kernels.runtime import inline

Lanes = Any

TURNS = 1 / (2 * math.pi)  # in a radian


def _polynomial(function: Callable[[np.ndarray], np.ndarray], degree: int) -> tuple[float, ...]:
    """Coefficients in r² of a near-minimax fit to an even function of r on [−1/2, 1/2]."""
    fit = Chebyshev.interpolate(lambda squared: function(np.sqrt(squared)), degree, [0, 0.25])
    return tuple(map(float, fit.convert(kind=Polynomial).coef))


_S0, _S1, _S2, _S3, _S4 = _polynomial(lambda r: np.sin(np.pi * r) / r, 4)
_C1, _C2, _C3, _C4 = _polynomial(lambda r: (np.cos(np.pi * r) - 1) / r**2, 3)


@register_jitable
def scratch(size: int) -> np.ndarray:
    """Zeros that start on a cache line, so that no load of lanes straddles two."""
    padded = np.zeros(size + LANES, np.float32)
    start = (LANES - np.int64(padded.ctypes.data) // 4 % LANES) % LANES
    return padded[start : start + size]


@inline
def add_to(target: np.ndarray, position: int, value: Lanes) -> None:
    store(target, position, load(target, position) + value)


@inline
def wrap(turns: Lanes) -> Lanes:
    """The same angle in [−1/2, 1/2] turns."""
    return turns - nearest(turns)


@inline
def half_sin(wrapped: Lanes) -> Lanes:
    """The sine of half a wrapped angle, within 2e-7."""
    s = wrapped * wrapped
    return wrapped * (_S0 + s * (_S1 + s * (_S2 + s * (_S3 + s * _S4))))


@inline
def half_cos(wrapped: Lanes) -> Lanes:
    s = wrapped * wrapped
    return 1 + s * (_C1 + s * (_C2 + s * (_C3 + s * _C4)))


@inline
def sin(x: Lanes) -> Lanes:
    wrapped = wrap(x * TURNS)
    return 2 * half_sin(wrapped) * half_cos(wrapped)


@inline
def cos(x: Lanes) -> Lanes:
    half = half_sin(wrap(x * TURNS))
    return 1 - 2 * half * half


@inline
def exp_of_minus(x: Lanes) -> Lanes:
    """Held between 2⁻⁶⁰ and 2⁶⁰: denormal numbers would slow a CPU a hundredfold."""
    exponent = minimum(maximum(x * (-1 / math.log(2)), -60), 60)
    whole = nearest(exponent)
    r = (exponent - whole) * math.log(2)
    rest = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return rest * power_of_two(whole)


@inline
def sigmoid(x: Lanes) -> Lanes:
    return 1 / (1 + exp_of_minus(x))
