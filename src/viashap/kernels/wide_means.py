"""Shapley values of wide blocks of cosine units, against independent columns.

A unit is Re[w exp(𝐢b) Π u_j], with the phasor u_j = exp(𝐢 Σψ) of each player. Where a player is absent, the mean m_j of
its phasor takes its place. Owen's integral then gives

    φ_i = Re[w exp(𝐢b) (u_i − m_i) ∫₀¹ Π_{j≠i} (m_j + t (u_j − m_j)) dt]

1. Write m = ρ exp(𝐢μ) and u = exp(𝐢(μ + a)), and let s = 2t − 1. A factor is then exp(𝐢(μ + a/2)) (c + s·d), with
   c = p cos(a/2) + 𝐢 q sin(a/2), d = q cos(a/2) + 𝐢 p sin(a/2), p = (1 + ρ)/2 and q = (1 − ρ)/2.
2. Multiply the factors out in pairs, as polynomials in s, which halves the work at each node.
3. Choose as few Gauss–Legendre nodes as keep this row's error within the tolerance.
4. At each node, a pass forward and a pass back give each pair the product of all the others.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from viashap.kernels.complex_lanes import (
    COMPLEX,
    Complex,
    get,
    phasor,
    plus,
    plus_product,
    plus_scaled,
    put,
    real_of_product,
    times,
)
from viashap.kernels.cosine_units import Cells, empty_into
from viashap.kernels.lane_math import TURNS, Lanes, add_to, half_cos, half_sin, wrap
from viashap.kernels.lanes import LANES, largest, load, load_one, magnitude, splat, store
from viashap.kernels.quadrature import ALPHA, ELLIPSE, LOG_ERROR_FACTOR
from viashap.kernels.runtime import inline, kernel_in_place


class WideBlocks(NamedTuple):
    """Each block has an even number of factors. One that fills up the last pair has no wires, and so is 1."""

    factor_start: np.ndarray  # a block's first factor
    player: np.ndarray  # of each factor
    wire_start: np.ndarray  # a factor's first wire
    wire_column: np.ndarray
    wire_row: np.ndarray  # a wire's first row of `tables`
    tables: np.ndarray  # ψ: (rows, 16)
    means: np.ndarray  # (factors, 2, 16): μ in turns, and ρ/2
    constants: np.ndarray  # (blocks, 2, 16): b + Σμ in turns, and the part of the bound that no row changes
    readout: np.ndarray  # (blocks, O, 16)
    rules: np.ndarray  # as `gauss_rules` gives them


# Of an integral of at most 1, by a bound that holds for any angles. On fitted models the error is about a thousandth of
# that bound, and so below the rounding of float32.
_TOLERANCE = 1e-4
_NODES_PER_LOG = 1 / (2 * math.log(ELLIPSE))
_LOG_MARGIN = LOG_ERROR_FACTOR - math.log(_TOLERANCE)
_REACH = math.hypot(ALPHA, 1)  # of the ellipse, along the real axis

# What is kept for each pair of factors, by its offset in a record. Their product is constant + s·linear + s²·square.
_CONSTANT = 0
_LINEAR = COMPLEX
_SQUARE = 2 * COMPLEX
_FIRST = 3 * COMPLEX  # d of the first factor times c of the second
_AT_NODE = 4 * COMPLEX  # the product at the present node
_BEFORE = 5 * COMPLEX  # that of all earlier pairs there, with the node's weight
_OTHERS = 6 * COMPLEX  # the integral of the product of all other pairs
_MOMENT = 7 * COMPLEX  # and of s times that
RECORD = 8 * COMPLEX


@cache
def gauss_rules(most: int) -> np.ndarray:
    """`[n, :n]` holds the nodes of the rule of n points on [−1, 1], with their weights. It is exact for 2n factors."""
    rules = np.zeros((most + 1, most, 2), np.float32)
    for count in range(1, most + 1):
        rules[count, :count] = np.transpose(np.polynomial.legendre.leggauss(count))
    return rules


def fixed_log_bound(moduli: np.ndarray) -> np.ndarray:
    """What each factor adds to the log of the integrand's bound on the ellipse, whatever the row.

    Since |c + d| = 1, log |c + s·d| ≤ α²|d|²/2 + (reach − 1) |Re d·c̄| + α |Im d·c̄| there. With S and C for the sine and
    the cosine of a/2, |d|² = q² + ρS² and d·c̄ = pq + 𝐢ρSC. These are the parts without S.
    """
    p = (1 + moduli) / 2
    q = (1 - moduli) / 2
    return ALPHA**2 / 2 * q**2 + (_REACH - 1) * p * q


@inline
def _find_angles(angles: np.ndarray, blocks: WideBlocks, first: int, count: int, cells: Cells, b: int) -> None:
    """Each factor's a, in turns and wrapped, which changes no phasor."""
    for factor in range(count):
        own = np.uint64(first + factor)  # unsigned, to skip the check for wrap-around
        angle = splat(0.0)
        for wire in range(np.uint64(blocks.wire_start[own]), np.uint64(blocks.wire_start[own + np.uint64(1)])):
            cell = np.uint64(blocks.wire_column[wire]), np.uint64(b)
            at = (blocks.wire_row[wire] + cells.row[cell]) * LANES
            low = load(blocks.tables, at)
            angle += low + (load(blocks.tables, at + LANES) - low) * cells.fraction[cell]
        store(angles, factor * LANES, wrap(angle * TURNS - load(blocks.means, (first + factor) * COMPLEX)))


@inline
def _find_halves(
    halves: np.ndarray, angles: np.ndarray, blocks: WideBlocks, first: int, count: int
) -> tuple[Lanes, Lanes]:
    """Each factor's cosine and sine of a/2. Gives the sum of the angles, and what they add to the log of the bound."""
    total = splat(0.0)
    growth = splat(0.0)
    drift = splat(0.0)
    for factor in range(count):
        angle = load(angles, factor * LANES)
        cosine = half_cos(angle)
        sine = half_sin(angle)
        put(halves, factor * COMPLEX, (cosine, sine))
        damped = sine * load(blocks.means, (first + factor) * COMPLEX + LANES)
        total += angle
        growth += damped * sine
        drift += damped * cosine
    return total, growth * ALPHA**2 + magnitude(drift) * (2 * ALPHA)


@inline
def _line(halves: np.ndarray, blocks: WideBlocks, first: int, factor: int) -> tuple[Complex, Complex]:
    """A factor's c and d."""
    cosine, sine = get(halves, factor * COMPLEX)
    half_modulus = load(blocks.means, (first + factor) * COMPLEX + LANES)
    p = 0.5 + half_modulus
    q = 0.5 - half_modulus
    return (p * cosine, q * sine), (q * cosine, p * sine)


@inline
def _multiply_pairs(pairs: np.ndarray, halves: np.ndarray, blocks: WideBlocks, first: int, count: int) -> None:
    zero = splat(0.0), splat(0.0)
    for pair in range(count // 2):
        record = pair * RECORD
        c0, d0 = _line(halves, blocks, first, 2 * pair)
        c1, d1 = _line(halves, blocks, first, 2 * pair + 1)
        left = times(d0, c1)
        put(pairs, record + _FIRST, left)
        put(pairs, record + _LINEAR, plus_product(left, d1, c0))
        put(pairs, record + _CONSTANT, times(c0, c1))
        put(pairs, record + _SQUARE, times(d0, d1))
        put(pairs, record + _OTHERS, zero)
        put(pairs, record + _MOMENT, zero)


@inline
def _add_node(pairs: np.ndarray, end: int, s: Lanes, start: Complex) -> None:
    product = start
    for record in range(0, end, RECORD):
        slope = plus_scaled(get(pairs, record + _LINEAR), get(pairs, record + _SQUARE), s)
        factor = plus_scaled(get(pairs, record + _CONSTANT), slope, s)
        put(pairs, record + _AT_NODE, factor)
        put(pairs, record + _BEFORE, product)
        product = times(product, factor)
    product = splat(1.0), splat(0.0)
    for record in range(end - RECORD, -1, -RECORD):
        others = times(get(pairs, record + _BEFORE), product)
        product = times(product, get(pairs, record + _AT_NODE))
        put(pairs, record + _OTHERS, plus(get(pairs, record + _OTHERS), others))
        put(pairs, record + _MOMENT, plus_scaled(get(pairs, record + _MOMENT), others, s))


@inline
def _read_out(
    sums: np.ndarray, at: int, pairs: np.ndarray, blocks: WideBlocks, block: int, first: int, count: int
) -> None:
    outputs = sums.shape[2]
    for pair in range(count // 2):
        record = pair * RECORD
        others = get(pairs, record + _OTHERS)
        shared = real_of_product(get(pairs, record + _SQUARE), get(pairs, record + _MOMENT))
        left = real_of_product(get(pairs, record + _FIRST), others)
        right = real_of_product(get(pairs, record + _LINEAR), others) - left
        left_at = at + blocks.player[np.uint64(first + 2 * pair)] * outputs
        right_at = at + blocks.player[np.uint64(first + 2 * pair + 1)] * outputs
        for output in range(outputs):
            readout = load(blocks.readout, (block * outputs + output) * LANES)
            add_to(sums, (left_at + output) * LANES, (shared + left) * readout)
            add_to(sums, (right_at + output) * LANES, (shared + right) * readout)


@kernel_in_place
def add_wide_values(blocks: WideBlocks, cells: Cells, sums: np.ndarray, work: np.ndarray, values: np.ndarray) -> None:
    """Add to `values` (B, players, O). `sums` is (tile, players, O, 16) zeros, and `work` has room for the records."""
    _, players, outputs = values.shape
    angles = work[0]
    halves = work[1]
    pairs = work[2]
    for start in range(0, len(values), len(sums)):
        rows = min(len(sums), len(values) - start)
        for block in range(len(blocks.readout)):
            first = blocks.factor_start[block]
            count = blocks.factor_start[block + 1] - first
            phase, fixed_bound = get(blocks.constants, block * COMPLEX)
            for b in range(rows):
                _find_angles(angles, blocks, first, count, cells, start + b)
                angle, bound = _find_halves(halves, angles, blocks, first, count)
                rotation = phasor(phase + angle * 0.5)
                needed = int((largest(bound + fixed_bound) + _LOG_MARGIN) * _NODES_PER_LOG) + 1
                nodes = max(1, min(needed, count // 2))
                _multiply_pairs(pairs, halves, blocks, first, count)
                for node in range(nodes):
                    rule = 2 * (nodes * blocks.rules.shape[1] + node)
                    weight = load_one(blocks.rules, rule + 1)
                    weighted = rotation[0] * weight, rotation[1] * weight
                    _add_node(pairs, count // 2 * RECORD, load_one(blocks.rules, rule), weighted)
                _read_out(sums, b * players * outputs, pairs, blocks, block, first, count)
        empty_into(values, sums, start, rows, 1.0)
