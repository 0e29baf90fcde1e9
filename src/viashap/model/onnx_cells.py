"""How a model encodes cells, as ONNX nodes."""

from typing import TYPE_CHECKING

import numpy as np

from viashap.tables.cells import as_level
from viashap.tables.columns import Category, Column
from viashap.tables.encoder import Encoder
from viashap.terms.grid import Cells, Grid

if TYPE_CHECKING:
    from viashap.nodes import Nodes

_BLANK = r"[\s\x0b\x1c-\x1f\x85\p{Z}]*"  # what Python's `strip` leaves nothing of
# onnxruntime pads all the texts that it splits to the longest, so one long note must have few neighbours.
_TEXTS_AT_ONCE = 8


def write_numbers(node: "Nodes", inputs: list[str], encoder: Encoder) -> str:
    """`Encoder.read`, of the graph's inputs."""
    cells = [_read(node, name, column) for name, column in zip(inputs, encoder.columns, strict=True)]
    scores = [
        node.texts_in_chunks(inputs[each.column], _TEXTS_AT_ONCE, each.count, each.write_parts)
        for each in encoder.lexicons
    ]
    return node("Concat", *(node("Unsqueeze", each, [1]) for each in cells), *scores, axis=1)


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
    return Cells(place, row, node("Sub", place, node.cast(row, np.float32)), beyond=None)


def _read(node: "Nodes", name: str, column: Column) -> str:
    """`Column.read`: float64, with levels as their codes."""
    if not isinstance(column, Category):
        return name
    # The graph only looks text up, so it lists the other spellings that Python takes for a level.
    known = [level for level in column.codes if level is not None]
    others = [text for level in known for text in (f"{level}.0", f"{level}.00", level.lower(), level.upper())]
    keys = list(dict.fromkeys([*known, *(text for text in others if as_level(text) in column.codes)]))
    codes = column.read(np.array(keys, dtype=object)).tolist()
    code = node.cast(node.translate(name, keys, codes, column.UNSEEN), np.float64)
    return node("Where", node("RegexFullMatch", name, pattern=_BLANK), np.nan, code)
