"""How a model encodes cells, as ONNX nodes."""

from typing import TYPE_CHECKING

import numpy as np

from viashap.tables.encoder import Encoder
from viashap.terms.grid import Cells, Grid

if TYPE_CHECKING:
    from viashap.nodes import Nodes


def write_fill(node: "Nodes", numbers: str, encoder: Encoder) -> str:
    """`Encoder.fill`."""
    centre, *_, has_missing = encoder.statistics
    return node("Where", node("IsNaN", numbers), np.where(has_missing > 0, np.nan, centre), numbers)


def write_scale(node: "Nodes", numbers: str, encoder: Encoder) -> str:
    """`Encoder.scale`."""
    centre, scale, low, high, has_missing = encoder.statistics
    clipped = node("Min", node("Max", numbers, low), high)
    scaled = node("Div", node("Sub", node("Div", clipped, 2.0), centre / 2), scale / 2)
    return node.cast(node("Where", node("IsNaN", numbers), np.where(has_missing > 0, np.nan, 0), scaled), np.float32)


def write_places(node: "Nodes", x: str, grid: Grid) -> str:
    """`Grid.places`."""
    knots, first = node.named(grid.knots), grid.start[:-1]
    below = node("Expand", first + 1, node("Shape", x))
    for power in reversed(range(int(grid.sizes.max()).bit_length())):  # ONNX has no search of its own
        candidate = node("Min", node("Add", below, 2**power), grid.start[1:] - 2)
        below = node("Where", node("LessOrEqual", node("Gather", knots, candidate), x), candidate, below)
    cell, low, high = (
        node("Div", each, 2.0)
        for each in (x, node("Gather", knots, below), node("Gather", knots, node("Add", below, 1)))
    )
    fraction = node.cast(
        node("Clip", node("Div", node("Sub", cell, low), node("Sub", high, low)), 0.0, 1.0), np.float32
    )
    return node(
        "Where",
        node("IsNaN", x),
        np.float32(0),
        node("Add", node.cast(node("Sub", below, first), np.float32), fraction),
    )


def write_cells(node: "Nodes", places: str, grid: Grid) -> Cells:
    """`Grid.cells`."""
    place = node("Transpose", places)
    row = node("Min", node.cast(place, np.int64), grid.sizes[:, None] - 2)
    return Cells(place, row, node("Sub", place, node.cast(row, np.float32)))
