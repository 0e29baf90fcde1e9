"""The migration of a model file's content from format 1 to format 2."""

from typing import Any

import numpy as np

from viashap.model.base import Arrays
from viashap.model.exact import named_arrays
from viashap.settings.backbones import Exact
from viashap.terms.additive import Additive
from viashap.terms.cosine_units import CosineUnits
from viashap.terms.frozen import require, starts
from viashap.terms.grid import Grid


def upgrade(state: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """Format 1 did not name the loss, and held an exact model as one network."""
    state = state | {"loss": "log_loss" if "classes" in state["target"] else "squared_error"}
    if not isinstance(state["backbone"], Exact):
        return state, arrays
    grid = Grid(arrays["network.grid.knots"].astype(float), starts(state["grid_sizes"]))
    grid.check(len(state["encoder"]["columns"]))
    require(len(arrays["network.additive"]) == len(grid.knots), "additive table")
    weights = (arrays[f"network.{name}"] for name in ("tables", "phase", "readout"))
    terms = [CosineUnits.of(state["block_columns"], grid, *weights), Additive.of(arrays["network.additive"], grid)]
    terms = terms if np.any(arrays["network.additive"]) else terms[:1]
    state |= {"terms": [term.kind for term in terms], "has_scaled_knots": True}
    return state, arrays | named_arrays(grid, terms) | {"bias": arrays["network.bias"]}
