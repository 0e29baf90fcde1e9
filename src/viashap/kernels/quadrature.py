"""The Shapley values of 16 product games at once, by Gauss–Legendre quadrature."""

import math
from functools import cache

import numpy as np

from viashap.kernels.lane_math import Lanes
from viashap.kernels.lanes import LANES, largest, load, load_one, magnitude, splat, store
from viashap.kernels.runtime import inline

# Gauss–Legendre with q positive nodes errs by at most (32/15) M ρ^(2 − 4q) / (ρ² − 1) on [0, 1], where M bounds the
# integrand on the Bernstein ellipse ρ (Trefethen, Approximation Theory and Approximation Practice, theorem 19.3).
# On the ellipse whose minor half-axis is α, log M ≤ α² Σ sin² / 2 + α (|Σ sin·cos| + 1/2).
ALPHA = 3.0
ELLIPSE = ALPHA + math.hypot(ALPHA, 1)  # its ρ
# The log of the bound's constant, with what leaving one factor out of the product can add to log M.
LOG_ERROR_FACTOR = ALPHA / 2 + math.log(32 / 15 * ELLIPSE**2 / (ELLIPSE**2 - 1))
_TOLERANCE = 1e-6  # on an integral of at most 1
_NODES_PER_LOG = 1 / (4 * math.log(ELLIPSE))
_LOG_MARGIN = LOG_ERROR_FACTOR - math.log(_TOLERANCE)


@cache
def quadrature(most_factors: int) -> np.ndarray:
    """`[q, :q]` holds the q positive nodes of the 2q-point rule with their weights. It is exact up to 4q factors."""
    most = max(1, math.ceil(most_factors / 4))
    rules = np.zeros((most + 1, most, 2))
    for count in range(1, most + 1):
        rules[count, :count] = np.transpose(np.polynomial.legendre.leggauss(2 * count))[count:]
    return rules


@inline
def nodes_for(log_bound: float) -> int:
    """The positive nodes that keep the error within the tolerance."""
    return int((log_bound + _LOG_MARGIN) * _NODES_PER_LOG) + 1


@inline
def _node_count(sines: np.ndarray, cosines: np.ndarray, origin: int, count: int) -> int:
    exact = (count + 3) // 4
    if exact <= 3:
        return exact
    squares = splat(0)
    products = splat(0)
    for at in range(origin, origin + count * LANES, LANES):
        squares += load(sines, at) * load(sines, at)
        products += load(sines, at) * load(cosines, at)
    log_bound = largest(squares * (ALPHA**2 / 2) + magnitude(products) * ALPHA)
    return min(exact, nodes_for(log_bound))


@inline
def four_factors(values: np.ndarray, sines: np.ndarray, cosines: np.ndarray, at: int, scale: Lanes) -> None:
    """`many_factors` written out for one node, s² = 1/3. Most blocks are this small."""
    s0 = load(sines, at)
    s1 = load(sines, at + LANES)
    s2 = load(sines, at + 2 * LANES)
    s3 = load(sines, at + 3 * LANES)
    c0 = load(cosines, at)
    c1 = load(cosines, at + LANES)
    c2 = load(cosines, at + 2 * LANES)
    c3 = load(cosines, at + 3 * LANES)
    third = scale * (1 / 3)
    real = c2 * c3 * scale - s2 * s3 * third
    imaginary = (s2 * c3 + c2 * s3) * third
    store(values, at, s0 * (c1 * real - s1 * imaginary))
    store(values, at + LANES, s1 * (c0 * real - s0 * imaginary))
    real = c0 * c1 * scale - s0 * s1 * third
    imaginary = (s0 * c1 + c0 * s1) * third
    store(values, at + 2 * LANES, s2 * (c3 * real - s3 * imaginary))
    store(values, at + 3 * LANES, s3 * (c2 * real - s2 * imaginary))


# What `many_factors` keeps for each pair of factors, by its offset in a record.
_COS_COS = 0
_SIN_SIN = LANES
_CROSS = 2 * LANES
_BEFORE = 3 * LANES
_OTHERS = 5 * LANES
_RECORD = 7 * LANES


@inline
def many_factors(
    values: np.ndarray,
    sines: np.ndarray,
    cosines: np.ndarray,
    origin: int,
    count: int,
    scale: Lanes,
    rules: np.ndarray,
    pairs: np.ndarray,
) -> None:
    """Write scale · sin_i · ∫ Re Π_{j≠i} (cos_j + 𝐢·s·sin_j) ds for an even number of factors.

    Factors are multiplied out in pairs once, which halves the prefix and suffix products of each node. A complex
    number is held as (x, y) for x + 𝐢·s·y.
    """
    end = count // 2 * _RECORD
    for pair in range(count // 2):
        at = origin + 2 * pair * LANES
        record = pair * _RECORD
        s0 = load(sines, at)
        s1 = load(sines, at + LANES)
        c0 = load(cosines, at)
        c1 = load(cosines, at + LANES)
        store(pairs, record + _COS_COS, c0 * c1)
        store(pairs, record + _SIN_SIN, s0 * s1)
        store(pairs, record + _CROSS, s0 * c1 + c0 * s1)
        store(pairs, record + _OTHERS, splat(0))
        store(pairs, record + _OTHERS + LANES, splat(0))
    nodes = _node_count(sines, cosines, origin, count)
    for node in range(nodes * rules.shape[1], nodes * rules.shape[1] + nodes):
        squared = load_one(rules, 2 * node) * load_one(rules, 2 * node)
        # This y is s² times the usual one.
        x = scale * load_one(rules, 2 * node + 1)
        y = splat(0)
        for record in range(0, end, _RECORD):
            store(pairs, record + _BEFORE, x)
            store(pairs, record + _BEFORE + LANES, y)
            real = load(pairs, record + _COS_COS) - squared * load(pairs, record + _SIN_SIN)
            cross = load(pairs, record + _CROSS)
            next_x = x * real - y * cross
            y = y * real + x * (cross * squared)
            x = next_x
        x = splat(1)
        y = splat(0)
        for record in range(end - _RECORD, -1, -_RECORD):
            before_x = load(pairs, record + _BEFORE)
            before_y = load(pairs, record + _BEFORE + LANES)
            scaled = y * squared
            store(pairs, record + _OTHERS, load(pairs, record + _OTHERS) + before_x * x - before_y * y)
            store(
                pairs,
                record + _OTHERS + LANES,
                load(pairs, record + _OTHERS + LANES) + before_x * scaled + before_y * x,
            )
            real = load(pairs, record + _COS_COS) - squared * load(pairs, record + _SIN_SIN)
            cross = load(pairs, record + _CROSS)
            y = y * real + x * cross
            x = x * real - scaled * cross
    for pair in range(count // 2):
        at = origin + 2 * pair * LANES
        x = load(pairs, pair * _RECORD + _OTHERS)
        y = load(pairs, pair * _RECORD + _OTHERS + LANES)
        both = load(pairs, pair * _RECORD + _SIN_SIN) * y
        store(values, at, load(sines, at) * load(cosines, at + LANES) * x - both)
        store(values, at + LANES, load(sines, at + LANES) * load(cosines, at) * x - both)
