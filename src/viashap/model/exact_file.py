"""An exact model from the content of its file. A checksum vouches for no author, so everything is checked."""

from typing import Any

import numpy as np

from viashap.losses.base import Loss
from viashap.model.base import POPULATION, Arrays, Model
from viashap.model.blend import Blend
from viashap.model.edit import Edit
from viashap.model.exact import ExactModel, ScorecardModel
from viashap.model.scorecard import BinCounts, Scaling
from viashap.settings.backbones import Scorecard
from viashap.settings.value_functions import Conditional
from viashap.tables.columns import Category
from viashap.tables.encoder import Encoder
from viashap.terms.additive import Additive
from viashap.terms.base import Term
from viashap.terms.cosine_units import CosineUnits
from viashap.terms.frozen import require
from viashap.terms.grid import ABSENT, Grid
from viashap.terms.line import LineEnds
from viashap.terms.pair_tables import PairTables
from viashap.terms.reference import Population
from viashap.terms.trees import Trees

TERMS: dict[str, type[Term]] = {term.kind: term for term in (Additive, CosineUnits, LineEnds, PairTables, Trees)}

_MOST_MEMBERS = 10_000  # each becomes a model when a spread is asked for
# A knot lies within its column's range, but for a cut or a code that the user gave. None is this many times as large.
_FARTHEST_KNOT = 1e9
_LATEST_TIME = 9.2e12  # seconds; a later time, or a longer duration, cannot be written in microseconds


def open_exact_model(state: dict[str, Any], arrays: Arrays) -> ExactModel:
    """The reverse of `ExactModel.to_file`."""
    common = Model.common_fields(state, arrays)
    encoder = common["encoder"]
    outputs = common["loss"].outputs
    require(not isinstance(state["value_function"], Conditional), "value function")

    bias = arrays["bias"].astype(float)
    require(bias.shape == (outputs,) and np.isfinite(bias).all(), "bias")
    grid = Grid(**part_of(arrays, "grid"))
    _check_grid(grid, encoder)
    terms = tuple(TERMS[kind](**part_of(arrays, f"terms.{number}")) for number, kind in enumerate(state["terms"]))
    for term in terms:
        term.check(grid, outputs)
    member_count = state.get("member_count", 1)
    require(type(member_count) is int and 0 < member_count <= _MOST_MEMBERS, "number of members")

    population = None
    if "population.start" in arrays:
        population = Population(**part_of(arrays, "population"))
        population.check(grid, encoder.owners)
        require(common["importances"] is not None, "list of importances")
    defaults_to_population = bool(state.get("defaults_to_population", False))
    require(population is not None or not defaults_to_population, "population")

    kind = ExactModel
    if isinstance(state["backbone"], Scorecard):
        kind = ScorecardModel
        common |= _scorecard_fields(state, arrays, grid, common["loss"])
    return kind(
        **common,
        grid=grid,
        terms=terms,
        bias=bias,
        blend=_open_blend(arrays, grid, encoder, population),
        population=population,
        reference=_open_reference(state, arrays, encoder, population),
        defaults_to_population=defaults_to_population,
        member_count=member_count,
        edits=tuple(Edit.from_dict(edit, encoder.names, len(terms), outputs) for edit in state.get("edits", ())),
    )


def part_of(arrays: Arrays, owner: str) -> Arrays:
    """The arrays of one part of a model, such as `"grid"`, by the names of its fields."""
    prefix = f"{owner}."
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def _scorecard_fields(state: dict[str, Any], arrays: Arrays, grid: Grid, loss: Loss) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if "counts.rows" in arrays:
        fields["counts"] = BinCounts(**part_of(arrays, "counts"))
        fields["counts"].check(grid)
        outcomes = loss.outputs if loss.classes is None else len(loss.classes)
        require(len(fields["counts"].totals) == outcomes, "count of the outcomes in a bin")
    if state.get("scaling") is not None:
        require(loss.classes is not None and len(loss.classes) == 2, "scale of points")
        fields["scaling"] = Scaling.from_dict(state["scaling"])
    return fields


def _check_grid(grid: Grid, encoder: Encoder) -> None:
    grid.check(len(encoder.owners))
    for column, levels, rows in zip(encoder.columns, encoder.level_counts, grid.columns(), strict=False):
        knots = rows[1:]
        if isinstance(column, Category):
            require(len(knots) == max(levels, 2), "list of levels")
            is_sound = (knots == np.arange(len(knots))).all()
        elif column.kind == "time" or column.is_duration:
            is_sound = np.abs(knots).max() < _LATEST_TIME
        else:
            size = max(1.0, *map(abs, column.ends or (column.low, column.high)))
            is_sound = np.abs(knots).max() / _FARTHEST_KNOT <= size
        require(is_sound, f"list of knots for {column.name!r}")


def _open_blend(arrays: Arrays, grid: Grid, encoder: Encoder, population: Population | None) -> Blend:
    if "blend.columns" not in arrays:
        return Blend.of_nothing()
    blend = Blend(**part_of(arrays, "blend"))
    blend.check(grid, encoder.owners)
    for position in blend.columns:
        require(population is not None and (population.column(position)[0] != ABSENT).any(), "blend of levels")
    return blend


def _open_reference(
    state: dict[str, Any], arrays: Arrays, encoder: Encoder, population: Population | None
) -> np.ndarray | str | None:
    if "reference" in arrays:
        rows = arrays["reference"].astype(float)
        require(encoder.could_read(rows), "reference")
        return rows
    name = state.get("reference")
    require(name is None or (name == POPULATION and population is not None), "reference")
    return name
