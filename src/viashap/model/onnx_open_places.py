"""Open places, which tell how far a cell lies past its column's knots, as ONNX nodes."""

from typing import TYPE_CHECKING

import numpy as np

from viashap.terms.grid import FARTHEST, Grid

if TYPE_CHECKING:
    from viashap.nodes import Nodes


def write_open_places(node: "Nodes", x: str, places: str, grid: Grid, columns: np.ndarray) -> str:
    """`Grid.open_places`, from the inner columns `x` and their `places`."""
    every_column = np.arange(len(grid.sizes))
    first, last = grid.half_ends(every_column)
    is_open = node("And", node("Not", node("IsNaN", x)), np.isin(every_column, columns))
    halves = node("Where", is_open, node("Div", x, 2.0), first)
    below = node("Clip", node("Div", node("Sub", first, halves), last - first), 0.0, FARTHEST)
    above = node("Clip", node("Div", node("Sub", halves, last), last - first), 0.0, FARTHEST)
    raised = node("Add", node.cast(places, np.float64), above)
    opened = node("Where", node("Greater", below, 0.0), node("Sub", -1.0, below), raised)
    return node.cast(opened, np.float32)


def write_closed_places(node: "Nodes", places: str, grid: Grid) -> tuple[str, str]:
    """The places (B, P) within the knots, and the field `beyond` (P, B) of `Grid.cells`."""
    zero = np.float32(0)
    one = np.float32(1)
    last = (grid.sizes - 1).astype(np.float32)
    is_below = node("Less", places, zero)
    beyond = node("Where", is_below, node("Add", places, one), node("Max", node("Sub", places, last), zero))
    closed = node("Where", is_below, one, node("Min", places, last))
    return closed, node("Transpose", beyond)
