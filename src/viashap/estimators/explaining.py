"""From a scorer's arrays to a named explanation."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch

from viashap.estimators.scorer import Scorer
from viashap.estimators.targets import Target
from viashap.games.value_functions import ConditionalValue
from viashap.tables.cells import is_missing
from viashap.tables.columns import Category
from viashap.tables.encoder import Encoder
from viashap.tables.selection import select_columns
from viashap.tables.table import Table


def explanation_fields(
    scorer: Scorer,
    target: Target,
    table: Table,
    reference: Table | None,
    groups: Any,
    pairwise: bool,
    device: torch.device,
) -> dict[str, Any]:
    """The fields of an `Explanation`, or with `pairwise` of `Interactions`."""
    encoder = scorer.encoder
    players, names = (None, list(encoder.names)) if groups is None else scorer.players(_group_columns(groups, encoder))
    population = None if reference is None else np.concatenate([numbers for _, numbers in encoder.chunks(reference)])
    values, base, numbers = scorer.values(table, population, players, pairwise, device)
    if not target.has_output_axis:
        values, base = values[..., 0], base[0]

    data, kinds = as_shown(encoder, table, numbers), [column.kind for column in encoder.columns]
    base_name, reference_data = _describe_base(scorer, reference, population)
    if players is not None:
        members = [np.flatnonzero(players == player) for player in range(len(names))]
        data = _join_groups(data, members)
        reference_data = None if reference_data is None else _join_groups(reference_data, members)
        kinds = [kinds[columns[0]] if len(columns) == 1 else "group" for columns in members]  # type: ignore[misc]
    # The lists are copies, so that editing an explanation cannot reach the model.
    return {name: copy.copy(field) for name, field in target.description.items()} | {
        "values": values,
        "base_values": np.broadcast_to(base, (table.n_rows, *np.shape(base))).copy(),
        "data": data,
        "feature_names": names,
        "feature_kinds": kinds,
        "index": pd.RangeIndex(table.n_rows) if table.index is None else table.index,
        "base_name": base_name,
        "reference_data": None if reference_data is None else reference_data[0],
    }


def _group_columns(groups: Any, encoder: Encoder) -> dict[str, list[int]]:
    if not isinstance(groups, Mapping):
        raise TypeError(
            f"groups must map a name to its columns, such as {{'income': ['salary', 'bonus']}}, not {groups!r}."
        )
    return {
        str(name): select_columns(columns, encoder.names, f"The group {name!r}") for name, columns in groups.items()
    }


def _describe_base(
    scorer: Scorer, reference: Table | None, population: np.ndarray | None
) -> tuple[str, np.ndarray | None]:
    if reference is not None and population is not None:
        if len(population) == 1:
            return "the reference row", as_shown(scorer.encoder, reference, population)
        return f"the mean of {len(population):,} reference rows", None
    if scorer.background is not None:
        return f"the mean of {len(scorer.background):,} background rows", None
    if isinstance(scorer.value_function, ConditionalValue):
        return "the mean of the training rows", None
    return "the baseline row", scorer.encoder.baseline_cells.copy()


def as_shown(encoder: Encoder, table: Table, numbers: np.ndarray) -> np.ndarray:
    """Numbers and times as the model read them, levels as the user gave them."""
    if all(column.kind == "number" for column in encoder.columns):
        return numbers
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
