"""The closed form of the cosine units, as ONNX nodes. Quadrature nodes and reference rows stay loops in the graph."""

import math
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from viashap.kernels.cosine_units import Units
from viashap.kernels.quadrature import quadrature
from viashap.terms.grid import Cells

if TYPE_CHECKING:
    from viashap.nodes import Nodes


def write_row_values(node: "Nodes", units: Units, cells: Cells, rows: Cells, values: str) -> str:
    """Add the values (P, B, O) against the reference `rows`."""
    tables, rectangles = node.named(units.tables), _rectangles(units)
    angles = [node.look_up(tables, units.wire_start[wires], cells, units.wire_column[wires]) for _, wires in rectangles]

    def against(node: "Nodes", row: str) -> str:
        reference = Cells(None, node.cast(node("Gather", row, 0), np.int64), node("Gather", row, 1))
        total = node("ConstantOfShape", node("Shape", values))
        for (blocks, wires), angle in zip(rectangles, angles, strict=True):
            start = node.look_up(tables, units.wire_start[wires], reference, units.wire_column[wires])
            half = node("Mul", node("Sub", angle, start), np.float32(0.5))  # (blocks, factors, B, 16)
            middle = node("Add", node("ReduceSum", node("Add", start, half), [1]), units.phase[blocks, None, None])
            integrand = partial(_integrand, sine=node("Sin", half), cosine=node("Cos", half), count=wires.shape[1])
            own = node("Mul", node.sum(_rule(wires.shape[1]), node("Shape", half), integrand), node("Sin", middle))
            total = _read_out(node, total, own, units, blocks, wires, -2 / rows.row.shape[1])
        return total

    each_row = np.stack([rows.row.T, rows.fraction.T], 1, dtype=np.float32)[..., None]
    return node("Add", values, node.sum(each_row, node("Shape", values), against))


def write_mean_values(node: "Nodes", units: Units, cells: Cells, means: np.ndarray, values: str) -> str:
    """Add the values (P, B, O) against independent columns, in which each wire's exp(𝐢ψ) has one of the `means`."""
    tables = node.named(units.tables)
    for blocks, wires in _rectangles(units):
        angle = node.look_up(tables, units.wire_start[wires], cells, units.wire_column[wires])
        mean = [part[wires, None].astype(np.float32) for part in (means.real, means.imag)]
        change = [node("Sub", node(function, angle), part) for function, part in zip(("Cos", "Sin"), mean, strict=True)]
        phase = [function(units.phase[blocks, None, None]) for function in (np.cos, np.sin)]
        rule = _rule(wires.shape[1])
        rule = (np.concatenate([rule, rule * [-1, 1]]) + np.array([1, 0])).astype(np.float32) / 2  # on [0, 1]
        integrand = partial(_mean_integrand, mean=mean, change=change, phase=phase, count=wires.shape[1])
        values = _read_out(node, values, node.sum(rule, node("Shape", angle), integrand), units, blocks, wires, 1)
    return values


def _mean_integrand(node: "Nodes", point: str, mean: Any, change: Any, phase: Any, count: int) -> str:
    """At one weighted quadrature point: the real part of each factor's change times the other factors."""
    real, imaginary = (
        node("Add", m, node("Mul", d, node("Gather", point, 0))) for m, d in zip(mean, change, strict=True)
    )
    whole = _times(node, *_times(node, *_product(node, real, imaginary, count), *phase), *change)
    quotient = node("Add", node("Mul", whole[0], real), node("Mul", whole[1], imaginary))
    modulus = node("Add", node("Mul", real, real), node("Mul", imaginary, imaginary))
    return node("Mul", node("Div", quotient, node("Max", modulus, np.float32(1e-30))), node("Gather", point, 1))


def _times(node: "Nodes", a: Any, b: Any, c: Any, d: Any) -> tuple[str, str]:
    return node("Sub", node("Mul", a, c), node("Mul", b, d)), node("Add", node("Mul", a, d), node("Mul", b, c))


def _rectangles(units: Units) -> list[tuple[np.ndarray, np.ndarray]]:
    """The blocks of each width, and their wires (blocks, width)."""
    widths = np.diff(units.block_start)
    groups = [np.flatnonzero(widths == width) for width in np.unique(widths)]
    return [(blocks, units.block_start[blocks, None] + np.arange(widths[blocks[0]])) for blocks in groups]


def _rule(factors: int) -> np.ndarray:
    return quadrature(factors)[math.ceil(factors / 4)].astype(np.float32)


def _read_out(
    node: "Nodes", values: str, own: str, units: Units, blocks: np.ndarray, wires: np.ndarray, scale: float
) -> str:
    weighted = node("MatMul", own, np.float32(scale) * units.readout[blocks, None].swapaxes(2, 3))
    return node.add_at(
        values, units.wire_column[wires].ravel(), node("Reshape", weighted, [wires.size, -1, units.readout.shape[1]])
    )


def _integrand(node: "Nodes", point: str, sine: str, cosine: str, count: int) -> str:
    """At one weighted quadrature point: each factor's sine, times the real part of the other factors' product."""
    imaginary = node("Mul", sine, node("Gather", point, 0))
    weight = node("Gather", point, 1)
    whole_real, whole_imaginary = (node("Mul", part, weight) for part in _product(node, cosine, imaginary, count))
    quotient = node("Add", node("Mul", whole_real, cosine), node("Mul", whole_imaginary, imaginary))
    modulus = node("Add", node("Mul", cosine, cosine), node("Mul", imaginary, imaginary))
    return node("Mul", quotient, node("Div", sine, modulus))


def _product(node: "Nodes", real: str, imaginary: str, count: int) -> tuple[str, str]:
    """A complex product along axis 1, by halves."""
    while count > 1:
        half, given = count // 2, (real, imaginary)
        a, b = (node("Slice", part, [0], [half], [1]) for part in given)
        c, d = (node("Slice", part, [half], [2 * half], [1]) for part in given)
        real, imaginary = _times(node, a, b, c, d)
        if count % 2:
            odd_real, odd_imaginary = (node("Slice", part, [count - 1], [count], [1]) for part in given)
            real, imaginary = node("Concat", real, odd_real, axis=1), node("Concat", imaginary, odd_imaginary, axis=1)
        count -= half
    return real, imaginary
