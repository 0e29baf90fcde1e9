"""The content of an older model file, brought up to the present format with the same scores and values."""

from dataclasses import replace
from typing import Any

import numpy as np

from viashap.model.base import Arrays
from viashap.model.exact import named_arrays
from viashap.model.exact_file import TERMS, part_of
from viashap.settings.backbones import Exact
from viashap.tables.encoder import Encoder
from viashap.terms.additive import Additive
from viashap.terms.base import Term
from viashap.terms.cosine_units import CosineUnits
from viashap.terms.frozen import require, starts
from viashap.terms.grid import Grid


def upgrade(version: int, state: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    if version == 1:
        state, arrays = _from_format_1(state, arrays)
    # Format 2 has this field too, since a model of format 1 could be opened and saved again.
    if state.get("has_scaled_knots"):
        arrays = _with_knots_in_own_units(state, arrays)
    return state, arrays


def _from_format_1(state: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """Format 1 did not name the loss, and held an exact model as one network."""
    state = state | {"loss": "log_loss" if "classes" in state["target"] else "squared_error"}
    if not isinstance(state["backbone"], Exact):
        return state, arrays
    grid = Grid(arrays["network.grid.knots"].astype(float), starts(state["grid_sizes"]))
    grid.check(len(state["encoder"]["columns"]))
    additive = arrays["network.additive"]
    require(len(additive) == len(grid.knots), "additive table")
    weights = (arrays[f"network.{name}"] for name in ("tables", "phase", "readout"))
    terms: list[Term] = [CosineUnits.of(state["block_columns"], grid, *weights)]
    if additive.any():
        terms.append(Additive.of(additive, grid))
    state |= {"terms": [term.kind for term in terms], "has_scaled_knots": True}
    return state, arrays | named_arrays(terms, grid=grid) | {"bias": arrays["network.bias"]}


def _with_knots_in_own_units(state: dict[str, Any], arrays: Arrays) -> Arrays:
    """Format 1 placed a cell among knots of z-scores, after clipping it to its column's range.

    The knots span that range, so the clipping changed nothing, except in a constant column. All of its cells took the
    first knot, so its tables are made flat.
    """
    columns = Encoder.from_dict(state["encoder"]).columns
    scaled = Grid(**part_of(arrays, "grid"))
    scaled.check(len(columns))
    constant = [position for position, column in enumerate(columns) if column.low == column.high]
    knots = []
    for position, (column, rows) in enumerate(zip(columns, scaled.columns(), strict=True)):
        knots.append(rows if position in constant else np.append(0, rows[1:] * column.scale + column.centre))

    terms = []
    for number, kind in enumerate(state["terms"]):
        term = TERMS[kind](**part_of(arrays, f"terms.{number}"))
        term.check(scaled, len(arrays["bias"]))
        if isinstance(term, CosineUnits):
            term = replace(term, tables=_flat(term.tables, term.wire_start, term.wire_column, constant, scaled))
        elif isinstance(term, Additive):
            term = replace(term, table=_flat(term.table, term.start, term.columns, constant, scaled))
        terms.append(term)
    return arrays | named_arrays(terms, grid=Grid.of(knots))


def _flat(table: np.ndarray, start: np.ndarray, columns: np.ndarray, constant: list[int], grid: Grid) -> np.ndarray:
    """The table, in which every knot of a constant column has the row of its first knot."""
    table = table.copy()
    for first, column in zip(start, columns, strict=False):
        if column in constant:
            table[first + 2 : first + grid.sizes[column]] = table[first + 1]
    return table
