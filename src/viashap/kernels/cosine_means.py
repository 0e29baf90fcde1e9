"""Shapley values of cosine units against a distribution, from the means of their factors u = exp(𝐢 Σ ψ).

A complex number is two sets of lanes side by side. A block of up to four factors takes, for each set of absent factors,
the mean of their product: that serves any number of rows at one cost. A wider block takes each factor's own mean m,
which serves independent columns:

    φ_i = Re[w exp(𝐢 b) (u_i − m_i) ∫₀¹ Π_{j≠i} (m_j + t (u_j − m_j)) dt]
"""

import math

import numpy as np

from viashap.kernels.cosine_units import Cells, Factors, Units, empty_into, factor_angles, psi, read_out
from viashap.kernels.lane_math import TURNS, Lanes, half_cos, half_sin, wrap
from viashap.kernels.lanes import LANES, largest, load, load_one, magnitude, splat, store
from viashap.kernels.quadrature import ALPHA, nodes_for
from viashap.kernels.runtime import inline, kernel_in_place

NARROW = 4  # factors
COMPLEX = 2 * LANES

Complex = tuple[Lanes, Lanes]

_REACH = math.hypot(ALPHA, 1)  # of the ellipse in `kernels.quadrature`, along the real axis
# What `_wide` keeps for each pair of factors, by its offset in a record.
_CONSTANT, _LINEAR, _SQUARE, _FIRST, _AT_NODE, _BEFORE, _OTHERS, _MOMENT, _RECORD = range(0, 9 * COMPLEX, COMPLEX)


@inline
def _get(source: np.ndarray, at: int) -> Complex:
    return load(source, at), load(source, at + LANES)


@inline
def _put(target: np.ndarray, at: int, z: Complex) -> None:
    store(target, at, z[0])
    store(target, at + LANES, z[1])


@inline
def _times(a: Complex, b: Complex) -> Complex:
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


@inline
def _real(a: Complex, b: Complex) -> Lanes:
    return a[0] * b[0] - a[1] * b[1]


@inline
def _plus(a: Complex, b: Complex, scale: Lanes) -> Complex:
    return a[0] + b[0] * scale, a[1] + b[1] * scale


@inline
def _turn(angle: Lanes) -> Complex:
    wrapped = wrap(angle * TURNS)
    twice = half_sin(wrapped) * 2.0
    return 1.0 - twice * half_sin(wrapped), twice * half_cos(wrapped)


@kernel_in_place
def average_turns(units: Units, cells: Cells, chance: np.ndarray, means: np.ndarray) -> None:
    """Fill `means` (wires, 2, 16) with the mean of exp(𝐢ψ) over each wire's column."""
    for wire in range(len(means)):
        total, column = (splat(0.0), splat(0.0)), units.wire_column[wire]
        for entry in range(chance.shape[1]):
            if chance[column, entry] > 0:
                total = _plus(total, _turn(psi(units, wire, cells, entry)), splat(chance[column, entry]))
        _put(means, wire * COMPLEX, total)


@inline
def _narrow(own: np.ndarray, into: int, turns: np.ndarray, at: int, moments: np.ndarray, first: int) -> None:
    """The worth of the coalition with the bits S is Re[Π_{j∈S} u_j · moments[S]]."""
    u0, u1 = _get(turns, at), _get(turns, at + COMPLEX)
    u2, u3 = _get(turns, at + 2 * COMPLEX), _get(turns, at + 3 * COMPLEX)
    low, high = _times(u0, u1), _times(u2, u3)
    v0, v1, v2, v3 = _quarter(u0, u1, low, (splat(1.0), splat(0.0)), moments, first)
    v4, v5, v6, v7 = _quarter(u0, u1, low, u2, moments, first + 4 * COMPLEX)
    v8, v9, v10, v11 = _quarter(u0, u1, low, u3, moments, first + 8 * COMPLEX)
    v12, v13, v14, v15 = _quarter(u0, u1, low, high, moments, first + 12 * COMPLEX)
    # A coalition counts for its members as its complement counts against them.
    whole, one, two, four, eight = v15 - v0, v1 - v14, v2 - v13, v4 - v11, v8 - v7
    three, five, nine = v3 - v12, v5 - v10, v9 - v6
    common = whole * 0.25 - (one + two + four + eight) * (1 / 12)
    store(own, into, common + one * (1 / 3) + (three + five + nine) * (1 / 12))
    store(own, into + LANES, common + two * (1 / 3) + (three - five - nine) * (1 / 12))
    store(own, into + 2 * LANES, common + four * (1 / 3) + (five - three - nine) * (1 / 12))
    store(own, into + 3 * LANES, common + eight * (1 / 3) + (nine - three - five) * (1 / 12))


@inline
def _quarter(
    u0: Complex, u1: Complex, both: Complex, others: Complex, moments: np.ndarray, at: int
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    return (
        _real(others, _get(moments, at)),
        _real(_times(others, u0), _get(moments, at + COMPLEX)),
        _real(_times(others, u1), _get(moments, at + 2 * COMPLEX)),
        _real(_times(others, both), _get(moments, at + 3 * COMPLEX)),
    )


@inline
def _wide(
    own: np.ndarray,
    into: int,
    turns: np.ndarray,
    at: int,
    means: np.ndarray,
    first: int,
    count: int,
    rules: np.ndarray,
    pairs: np.ndarray,
) -> None:
    """For an even `count`. `means` holds exp(𝐢 b), then each m/2. A factor is c + s·d, for s from −1 to 1."""
    zero, half, end = (splat(0.0), splat(0.0)), splat(0.5), count // 2 * _RECORD
    growth, drift = splat(0.0), zero
    for pair in range(count // 2):
        record, u, m = pair * _RECORD, at + 2 * pair * COMPLEX, first + (1 + 2 * pair) * COMPLEX
        c0 = _plus(_get(means, m), _get(turns, u), half)
        c1 = _plus(_get(means, m + COMPLEX), _get(turns, u + COMPLEX), half)
        d0, d1 = _plus(c0, _get(means, m), splat(-2.0)), _plus(c1, _get(means, m + COMPLEX), splat(-2.0))
        constant, square, left = _times(c0, c1), _times(d0, d1), _times(d0, c1)
        _put(pairs, record + _CONSTANT, constant)
        _put(pairs, record + _LINEAR, _plus(left, _times(d1, c0), splat(1.0)))
        _put(pairs, record + _SQUARE, square)
        _put(pairs, record + _FIRST, left)
        _put(pairs, record + _OTHERS, zero)
        _put(pairs, record + _MOMENT, zero)
        # Twice log |c + s·d| is at most |c + s·d|² − 1, and |c + d| is 1.
        growth += d0[0] * d0[0] + d0[1] * d0[1] + d1[0] * d1[0] + d1[1] * d1[1]
        drift = _plus(
            _plus(drift, _times(d0, (c0[0], 0.0 - c0[1])), splat(1.0)), _times(d1, (c1[0], 0.0 - c1[1])), splat(1.0)
        )
    bound = growth * (ALPHA**2 / 2) + magnitude(drift[0]) * (_REACH - 1) + magnitude(drift[1]) * ALPHA
    nodes = min((count + 3) // 4, nodes_for(largest(bound)))
    for node in range(2 * nodes):
        rule = 2 * (nodes * rules.shape[1] + node // 2)
        s = load_one(rules, rule) * (1.0 - 2.0 * (node % 2))
        product = _plus(zero, _get(means, first), load_one(rules, rule + 1))
        for record in range(0, end, _RECORD):
            linear = _plus(_get(pairs, record + _LINEAR), _get(pairs, record + _SQUARE), s)
            factor = _plus(_get(pairs, record + _CONSTANT), linear, s)
            _put(pairs, record + _AT_NODE, factor)
            _put(pairs, record + _BEFORE, product)
            product = _times(product, factor)
        product = splat(1.0), splat(0.0)
        for record in range(end - _RECORD, -1, -_RECORD):
            others = _times(_get(pairs, record + _BEFORE), product)
            _put(pairs, record + _OTHERS, _plus(_get(pairs, record + _OTHERS), others, splat(1.0)))
            _put(pairs, record + _MOMENT, _plus(_get(pairs, record + _MOMENT), others, s))
            product = _times(product, _get(pairs, record + _AT_NODE))
    for pair in range(count // 2):
        record = pair * _RECORD
        others = _get(pairs, record + _OTHERS)
        both = _real(_get(pairs, record + _SQUARE), _get(pairs, record + _MOMENT))
        left = _real(_get(pairs, record + _FIRST), others)
        store(own, into + 2 * pair * LANES, both + left)
        store(own, into + (2 * pair + 1) * LANES, both + _real(_get(pairs, record + _LINEAR), others) - left)


@kernel_in_place
def add_mean_values(
    units: Units,
    factors: Factors,
    blocks: np.ndarray,
    rules: np.ndarray,
    cells: Cells,
    means: np.ndarray,
    mean_start: np.ndarray,
    sums: np.ndarray,
    work: np.ndarray,
    values: np.ndarray,
) -> None:
    """Add to `values` (B, players, O) those of the `blocks`, each of whose `means` begin at its `mean_start`."""
    angles, turns, own, pairs = work[0], work[1], work[2], work[3]
    for start in range(0, len(values), len(sums)):
        rows = min(len(sums), len(values) - start)
        for number, block in enumerate(blocks):
            origin, first_mean = factors.block_start[block], mean_start[number] * COMPLEX
            count = factors.block_start[block + 1] - origin
            padded = max(NARROW, count + count % 2)
            group = min(rows, max(1, len(turns) // (2 * padded * COMPLEX)))
            for b in range(group):
                for factor in range(count, padded):
                    _put(turns, (b * padded + factor) * COMPLEX, (splat(1.0), splat(0.0)))
            for first in range(0, rows, group):
                size = min(group, rows - first)
                for factor in range(count):
                    factor_angles(angles, units, factors, origin + factor, cells, start + first, size)
                    for b in range(size):
                        _put(turns, (b * padded + factor) * COMPLEX, _turn(load(angles, b * LANES)))
                for b in range(size):
                    if padded == NARROW:
                        _narrow(own, b * padded * LANES, turns, b * padded * COMPLEX, means, first_mean)
                    else:
                        _wide(
                            own,
                            b * padded * LANES,
                            turns,
                            b * padded * COMPLEX,
                            means,
                            first_mean,
                            padded,
                            rules,
                            pairs,
                        )
                read_out(sums, own, units, factors, block, first, size, padded)
        empty_into(values, sums, start, rows, 1.0)
