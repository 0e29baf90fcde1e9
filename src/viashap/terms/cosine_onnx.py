"""The closed form of the cosine units, as ONNX nodes. Quadrature nodes and reference rows stay loops in the graph."""

import math
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from viashap.kernels.cosine_units import Factors, Units
from viashap.kernels.lanes import LANES
from viashap.kernels.quadrature import quadrature
from viashap.terms.frozen import runs
from viashap.terms.grid import Cells

if TYPE_CHECKING:
    from viashap.nodes import Nodes


class _Rectangle(NamedTuple):
    """The blocks that have one number of factors."""

    blocks: np.ndarray
    own: np.ndarray  # their factors: (blocks, width)
    units: Units
    factors: Factors

    @property
    def width(self) -> int:
        return self.own.shape[1]

    def angles(self, node: "Nodes", tables: str, cells: Cells) -> str:
        """Each factor's sum over its wires: (blocks, width, B, 16)."""
        own = self.own.ravel()
        start = self.factors.wire_start
        wires = self.factors.wires[runs(start, own)]
        angles = node.look_up(tables, self.units.wire_start[wires], cells, self.units.wire_column[wires])
        if len(wires) > len(own):
            zeros = node("ConstantOfShape", node("Concat", [len(own)], node("Shape", angles, start=1), axis=0))
            angles = node.add_at(zeros, np.arange(len(own)).repeat(np.diff(start)[own]), angles)
        return node("Reshape", angles, [*self.own.shape, -1, LANES])

    def read_out(self, node: "Nodes", values: str, parts: str, scale: float) -> str:
        readout = self.units.readout[self.blocks, None].swapaxes(2, 3)
        weighted = node(
            "Reshape", node("MatMul", parts, np.float32(scale) * readout), [self.own.size, -1, readout.shape[3]]
        )
        return node.add_at(values, self.factors.player[self.own.ravel()], weighted)


def write_row_values(node: "Nodes", units: Units, factors: Factors, cells: Cells, rows: Cells, values: str) -> str:
    """Add the values (P, B, O) against the reference `rows`."""
    tables = node.named(units.tables)
    rectangles = _rectangles(units, factors)
    angles = [each.angles(node, tables, cells) for each in rectangles]

    def against(node: "Nodes", row: str) -> str:
        reference = Cells(None, node.cast(node("Gather", row, 0), np.int64), node("Gather", row, 1), None)
        total = node("ConstantOfShape", node("Shape", values))
        for each, angle in zip(rectangles, angles, strict=True):
            start = each.angles(node, tables, reference)
            half = node("Mul", node("Sub", angle, start), np.float32(0.5))
            middle = node("Add", node("ReduceSum", node("Add", start, half), [1]), units.phase[each.blocks, None, None])
            integrand = partial(_integrand, sine=node("Sin", half), cosine=node("Cos", half), count=each.width)
            own = node("Mul", node.sum(_rule(each.width), node("Shape", half), integrand), node("Sin", middle))
            total = each.read_out(node, total, own, -2 / rows.row.shape[1])
        return total

    each_row = np.stack([rows.row.T, rows.fraction.T], 1, dtype=np.float32)[..., None]
    return node("Add", values, node.sum(each_row, node("Shape", values), against))


def write_mean_values(
    node: "Nodes", units: Units, factors: Factors, cells: Cells, means: np.ndarray, values: str
) -> str:
    """Add the values (P, B, O) against independent columns, in which each factor has one of the `means`."""
    tables = node.named(units.tables)
    for each in _rectangles(units, factors):
        angle = each.angles(node, tables, cells)
        mean = [part[each.own, None].astype(np.float32) for part in (means.real, means.imag)]
        change = [node("Sub", node(function, angle), part) for function, part in zip(("Cos", "Sin"), mean, strict=True)]
        phase = [function(units.phase[each.blocks, None, None]) for function in (np.cos, np.sin)]
        nodes, weights = np.polynomial.legendre.leggauss(2 * math.ceil(each.width / 4))
        rule = np.stack([(nodes + 1) / 2, weights / 2], 1, dtype=np.float32)  # on [0, 1]
        integrand = partial(_mean_integrand, mean=mean, change=change, phase=phase, count=each.width)
        values = each.read_out(node, values, node.sum(rule, node("Shape", angle), integrand), 1)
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


def _rectangles(units: Units, factors: Factors) -> list[_Rectangle]:
    widths = np.diff(factors.block_start)
    groups = [np.flatnonzero(widths == width) for width in np.unique(widths)]
    return [
        _Rectangle(each, factors.block_start[each, None] + np.arange(widths[each[0]]), units, factors)
        for each in groups
    ]


def _rule(factors: int) -> np.ndarray:
    return quadrature(factors)[math.ceil(factors / 4)].astype(np.float32)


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
        half = count // 2
        given = (real, imaginary)
        a, b = (node("Slice", part, [0], [half], [1]) for part in given)
        c, d = (node("Slice", part, [half], [2 * half], [1]) for part in given)
        real, imaginary = _times(node, a, b, c, d)
        if count % 2:
            odd_real, odd_imaginary = (node("Slice", part, [count - 1], [count], [1]) for part in given)
            real = node("Concat", real, odd_real, axis=1)
            imaginary = node("Concat", imaginary, odd_imaginary, axis=1)
        count -= half
    return real, imaginary
