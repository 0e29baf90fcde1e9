"""From a model's arrays to a named explanation."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from viashap.model.base import BASELINE, POPULATION, Model
from viashap.notices import InputError
from viashap.settings.value_functions import Baseline
from viashap.tables.cells import is_missing
from viashap.tables.columns import Category
from viashap.tables.encoder import Encoder
from viashap.tables.selection import select_columns
from viashap.tables.table import Table


def explanation_fields(
    model: Model, table: Table, reference: Any = None, groups: Any = None, pairwise: bool = False, spread: bool = False
) -> dict[str, Any]:
    """The fields of an `Explanation`, or with `pairwise` of `Interactions`, for an aligned table."""
    encoder = model.encoder
    players, names = (None, list(encoder.names)) if groups is None else _players(groups, encoder.names)
    model, reference_cells = (model, model.reference_cells) if reference is None else with_reference(model, reference)
    steps = {"values": model.value_step(players, pairwise)} | ({"spread": model.spread_step(players)} if spread else {})
    (arrays, numbers), base = model.explained(table, steps, [len(names)] * (1 + pairwise)), model.base
    if model.loss.outputs == 1:
        arrays, base = {name: array[..., 0] for name, array in arrays.items()}, base[0]

    data, kinds = as_shown(encoder, table, numbers), [column.kind for column in encoder.columns]
    if players is not None:
        members = [np.flatnonzero(players == player) for player in range(len(names))]
        data = _join_groups(data, members)
        reference_cells = None if reference_cells is None else _join_groups(reference_cells[None], members)[0]
        kinds = [kinds[columns[0]] if len(columns) == 1 else "group" for columns in members]  # type: ignore[misc]
    # The lists are copies, so that editing an explanation cannot reach the model.
    return {name: copy.copy(field) for name, field in model.loss.description.items()} | {
        **arrays,
        "base_values": np.full((table.n_rows, *np.shape(base)), base),
        "data": data,
        "feature_names": names,
        "feature_kinds": kinds,
        "index": table.row_labels,
        "base_name": model.base_name,
        "bounds": copy.copy(model.loss.bounds),
        "reference_data": copy.copy(reference_cells),
    }


def with_reference(model: Model, reference: Any) -> tuple[Model, np.ndarray | None]:
    """The model as measured from a user's `reference`, and that reference's cells if it is one row."""
    if isinstance(reference, str):
        model = _with_named_reference(model, reference)
        return model, model.reference_cells
    table = model.encoder.align(reference)
    numbers = np.concatenate([part for _, part in model.encoder.chunks(table)])
    return model.measured_from(numbers), as_shown(model.encoder, table, numbers)[0] if len(numbers) == 1 else None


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
    """Numbers and times as the model read them, levels as the user gave them."""
    if all(column.kind == "number" for column in encoder.columns):
        return numbers
    numbers = numbers[:, : len(encoder.columns)]
    data = numbers.astype(object)
    for position, (column, cells) in enumerate(zip(encoder.columns, table.columns, strict=True)):
        if isinstance(column, Category):
            data[:, position] = cells if cells.dtype == object else pd.Series(cells).astype(object).to_numpy()
        elif column.kind == "time":
            data[:, position] = pd.Series(column.write(numbers[:, position])).astype(object).to_numpy()
    data[np.isnan(numbers)] = None
    return data


def _join_groups(data: np.ndarray, members: list[np.ndarray]) -> np.ndarray:
    joined = np.empty((len(data), len(members)), dtype=object)
    for player, columns in enumerate(members):
        if len(columns) == 1:
            joined[:, player] = data[:, columns[0]]
        else:
            joined[:, player] = [", ".join(map(_short, cells)) for cells in data[:, columns].tolist()]
    return joined


def _short(cell: Any) -> str:
    return "missing" if is_missing(cell) else f"{cell:.6g}" if isinstance(cell, float) else str(cell)
