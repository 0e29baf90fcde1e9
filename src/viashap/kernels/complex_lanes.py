"""Complex numbers, 16 at a time: the lanes of the real parts, and beside them those of the imaginary parts."""

import numpy as np

from viashap.kernels.lane_math import Lanes, half_cos, half_sin, wrap
from viashap.kernels.lanes import LANES, load, store
from viashap.kernels.runtime import inline

COMPLEX = 2 * LANES  # floats

Complex = tuple[Lanes, Lanes]


@inline
def get(source: np.ndarray, at: int) -> Complex:
    return load(source, at), load(source, at + LANES)


@inline
def put(target: np.ndarray, at: int, z: Complex) -> None:
    store(target, at, z[0])
    store(target, at + LANES, z[1])


@inline
def times(a: Complex, b: Complex) -> Complex:
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


@inline
def real_of_product(a: Complex, b: Complex) -> Lanes:
    return a[0] * b[0] - a[1] * b[1]


@inline
def plus(a: Complex, b: Complex) -> Complex:
    return a[0] + b[0], a[1] + b[1]


@inline
def plus_scaled(a: Complex, b: Complex, scale: Lanes) -> Complex:
    return a[0] + b[0] * scale, a[1] + b[1] * scale


@inline
def plus_product(a: Complex, b: Complex, c: Complex) -> Complex:
    return a[0] + b[0] * c[0] - b[1] * c[1], a[1] + b[0] * c[1] + b[1] * c[0]


@inline
def phasor(turns: Lanes) -> Complex:
    """exp(𝐢 × an angle), which is given in turns."""
    wrapped = wrap(turns)
    twice_sine = half_sin(wrapped) * 2.0
    return 1.0 - twice_sine * half_sin(wrapped), twice_sine * half_cos(wrapped)
