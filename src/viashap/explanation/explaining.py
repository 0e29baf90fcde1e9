"""From a model's arrays to a named explanation."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from viashap.explanation.cells import ShownCells, joined_by_group
from viashap.model.base import BASELINE, POPULATION, Model
from viashap.notices import InputError
from viashap.settings.value_functions import Baseline
from viashap.tables.columns import Quantity
from viashap.tables.encoder import Encoder
from viashap.tables.selection import select_columns
from viashap.tables.table import Table


def explanation_fields(
    model: Model, table: Table, reference: Any = None, groups: Any = None, pairwise: bool = False, spread: bool = False
) -> dict[str, Any]:
    """The fields of an `Explanation`, or with `pairwise` of `Interactions`, for an aligned table."""
    encoder = model.encoder
    players, names = (None, list(encoder.names)) if groups is None else _players(groups, encoder.names)
    if reference is None:
        reference_cells = model.reference_cells
    else:
        model, reference_cells = with_reference(model, reference)

    steps = {"values": model.value_step(players, pairwise)}
    if spread:
        steps["spread"] = model.spread_step(players)
    player_axes = [len(names)] * (2 if pairwise else 1)
    arrays, numbers = model.explained(table, steps, player_axes)
    base = model.base
    if model.loss.outputs == 1:
        arrays = {name: array[..., 0] for name, array in arrays.items()}
        base = base[0]

    data: Any = ShownCells.of(encoder, table, numbers)
    kinds: list[str] = [column.kind for column in encoder.columns]
    if players is not None:
        data = joined_by_group(data(), players)
        if reference_cells is not None:
            reference_cells = joined_by_group(reference_cells[None], players)[0]
        members = [np.flatnonzero(players == player) for player in range(len(names))]
        kinds = [kinds[columns[0]] if len(columns) == 1 else "group" for columns in members]

    # The lists and arrays are copies, so that editing an explanation cannot reach the model.
    return {
        **{name: copy.copy(field) for name, field in model.loss.description.items()},
        **arrays,
        "base_values": np.full((table.n_rows, *np.shape(base)), base),
        "data": data,
        "feature_names": names,
        "feature_kinds": kinds,
        "index": table.row_labels,
        "base_name": model.base_name,
        "fidelity": model.fidelity,
        "bounds": copy.copy(model.loss.bounds),
        "reference_data": copy.copy(reference_cells),
        "typed_columns": _typed_columns(encoder),
    }


def with_reference(model: Model, reference: Any) -> tuple[Model, np.ndarray | None]:
    """The model as measured from a user's `reference`, and that reference's cells if it is one row."""
    if isinstance(reference, str):
        model = _with_named_reference(model, reference)
        return model, model.reference_cells
    table = model.encoder.align(reference)
    numbers = np.concatenate([part for _, part in model.encoder.chunks(table)])
    cells = as_shown(model.encoder, table, numbers)[0] if len(numbers) == 1 else None
    return model.measured_from(numbers), cells


def _with_named_reference(model: Model, name: str) -> Model:
    if name == POPULATION:
        return model.measured_from(POPULATION)
    if name != BASELINE:
        raise InputError(
            f"reference must be {POPULATION!r}, {BASELINE!r}, a table of rows or None, not {name!r}.",
            parameter="reference",
        )
    if not isinstance(model.value_function, Baseline):
        raise InputError(
            f"A model with value_function={model.value_function.name!r} has no baseline row.",
            "Leave the reference out, to measure from what it was fitted with.",
            parameter="reference",
        )
    return model.measured_from(None)


def _typed_columns(encoder: Encoder) -> dict[str, Quantity]:
    quantities = (column for column in encoder.columns if isinstance(column, Quantity))
    return {column.name: column for column in quantities if column.unit or column.left_out}


def _players(groups: Any, columns: list[str]) -> tuple[np.ndarray, list[str]]:
    """Each column's player number, and the players' names. A group stands where its first column does."""
    if not isinstance(groups, Mapping):
        raise TypeError(
            f"groups must map a name to its columns, such as {{'income': ['salary', 'bonus']}}, not {groups!r}."
        )
    groups = {str(name): select_columns(chosen, columns, f"The group {name!r}") for name, chosen in groups.items()}
    names = list(columns)
    grouped: set[int] = set()
    for name, chosen in groups.items():
        if not chosen:
            raise ValueError(f"The group {name!r} has no columns.")
        for column in chosen:
            if column in grouped:
                raise ValueError(f"Column {columns[column]!r} is listed twice in groups.")
            grouped.add(column)
            names[column] = name
    for column, name in enumerate(names):
        if column not in grouped and name in groups:
            raise ValueError(f"The group {name!r} has the name of a column outside it. Rename the group.")
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
    return np.array([numbers[name] for name in names]), list(numbers)


def as_shown(encoder: Encoder, table: Table, numbers: np.ndarray) -> np.ndarray:
    """Numbers and times as the model read them, and levels as the user gave them."""
    return ShownCells.of(encoder, table, numbers)()
