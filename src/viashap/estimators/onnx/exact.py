"""The exact backbone's closed form, as ONNX nodes. It follows `kernels.cosine_twin`.

Tracing that twin would unroll its loops over quadrature nodes and reference rows, and take minutes on a wide table.
Here they stay loops.
"""

import math
from functools import partial

import numpy as np

from viashap.estimators.onnx.nodes import Nodes
from viashap.kernels.cosine_twin import ranks
from viashap.kernels.quadrature import quadrature
from viashap.kernels.runtime import array
from viashap.networks.exact import ExactNetwork
from viashap.networks.grid import Grid

_ZERO, _HALF, _ONE = np.array([0, 0.5, 1], np.float32)


def exact_values(node: Nodes, x: str, network: ExactNetwork, references: np.ndarray) -> str:
    """From encoded rows (B, P) to values (B, P, O): the mean over the encoded `references` (N, P)."""
    shape = node("Concat", [len(network.grid.sizes)], node("Shape", x, end=1), [len(network.bias)], axis=0)
    total = node.sum(references[:, None], shape, partial(_against, x=x, network=network))
    return node("Div", node("Transpose", total, perm=[1, 0, 2]), np.float32(len(references)))


def _against(node: Nodes, reference: str, x: str, network: ExactNetwork) -> str:
    """(P, B, O). Along the axis of rows, the reference goes first."""
    row, share = _locate(node, node("Transpose", node("Concat", reference, x, axis=0)), network.grid)
    additive = node.constant(array(network.additive))
    _, values = _from_reference(node, _interpolate(node, additive, array(network.grid.first[:-1]), row, share), 1)
    tables = node.constant(array(network.tables))
    for blocks, slots in ranks(network.block_start):
        columns, (count, seats) = array(network.slot_column[slots]), slots.shape
        cells = node("Gather", row, columns), node("Gather", share, columns)
        start, change = _from_reference(node, _interpolate(node, tables, array(network.slot_start[slots]), *cells), 2)
        half = node("Mul", change, _HALF)  # (blocks, seats, B, 16)
        middle = node("Add", node("ReduceSum", node("Add", start, half), [1]), array(network.phase[blocks, None, None]))
        points = math.ceil(seats / 4)
        rule = quadrature(4 * points)[points][:points].astype(np.float32)
        integrand = partial(_integrand, sine=node("Sin", half), cosine=node("Cos", half), seats=seats)
        units = node("Mul", node.sum(rule, node("Shape", half), integrand), node("Sin", middle))
        own = node("MatMul", units, array(-2 * network.readout[blocks, None].mT))
        own = node("Reshape", own, [count * seats, -1, len(network.bias)])
        # ScatterND would be simpler, but its threads in onnxruntime may race when an index is repeated.
        owners = node("Expand", columns.reshape(-1, 1, 1), node("Shape", own))
        values = node("ScatterElements", values, owners, own, reduction="add")
    return values


def _locate(node: Nodes, x: str, grid: Grid) -> tuple[str, str]:
    """`kernels.knots.locate`, of (P, B)."""
    knots, first = node.constant(array(grid.knots)), array(grid.first)[:, None]
    below = node("Expand", first[:-1] + 1, node("Shape", x))
    for power in reversed(range(max(grid.sizes).bit_length())):
        candidate = node("Min", node("Add", below, 2**power), first[1:] - 2)
        below = node("Where", node("LessOrEqual", node("Gather", knots, candidate), x), candidate, below)
    low, high = node("Gather", knots, below), node("Gather", knots, node("Add", below, 1))
    share = node("Clip", node("Div", node("Sub", x, low), node("Sub", high, low)), _ZERO, _ONE)
    missing = node("IsNaN", x)
    return node("Where", missing, 0, node("Sub", below, first[:-1])), node("Where", missing, _ZERO, share)


def _interpolate(node: Nodes, table: str, starts: np.ndarray, row: str, share: str) -> str:
    low, high = (node("Gather", table, node("Add", row, starts[..., None] + step)) for step in (0, 1))
    share = node("Unsqueeze", share, [-1])
    return node("Add", node("Mul", low, node("Sub", _ONE, share)), node("Mul", high, share))


def _from_reference(node: Nodes, rows: str, axis: int) -> tuple[str, str]:
    """The first row, and the others' differences from it."""
    start = node("Slice", rows, [0], [1], [axis])
    return start, node("Sub", node("Slice", rows, [1], [2**62], [axis]), start)


def _integrand(node: Nodes, point: str, sine: str, cosine: str, seats: int) -> str:
    """At one weighted quadrature point: each seat's sine, times the real part of the other seats' product."""
    imaginary = node("Mul", sine, node("Gather", point, 0))
    weight = node("Gather", point, 1)
    whole_real, whole_imaginary = (node("Mul", part, weight) for part in _product(node, cosine, imaginary, seats))
    quotient = node("Add", node("Mul", whole_real, cosine), node("Mul", whole_imaginary, imaginary))
    modulus = node("Add", node("Mul", cosine, cosine), node("Mul", imaginary, imaginary))
    return node("Mul", quotient, node("Div", sine, modulus))


def _product(node: Nodes, real: str, imaginary: str, count: int) -> tuple[str, str]:
    """A complex product along axis 1, by halves."""
    while count > 1:
        half, given = count // 2, (real, imaginary)
        a, b = (node("Slice", part, [0], [half], [1]) for part in given)
        c, d = (node("Slice", part, [half], [2 * half], [1]) for part in given)
        real = node("Sub", node("Mul", a, c), node("Mul", b, d))
        imaginary = node("Add", node("Mul", a, d), node("Mul", b, c))
        if count % 2:
            odd_real, odd_imaginary = (node("Slice", part, [count - 1], [count], [1]) for part in given)
            real, imaginary = node("Concat", real, odd_real, axis=1), node("Concat", imaginary, odd_imaginary, axis=1)
        count -= half
    return real, imaginary
