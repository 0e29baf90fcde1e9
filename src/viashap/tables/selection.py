"""Arguments that point at columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from viashap.tables.columns import Category, Column


def select_columns(selection: Any, names: Sequence[str], argument: str) -> list[int]:
    """Positions of the columns chosen by name, by position or by a boolean mask."""
    if selection is None or (isinstance(selection, str) and selection == "from_dtype"):
        return []
    items = [selection] if isinstance(selection, str | int) else list(selection)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != len(names):
            raise ValueError(f"{argument} is a mask of {len(items)} entries, but X has {len(names)} columns.")
        return np.flatnonzero(items).tolist()
    positions = {name: position for position, name in enumerate(names)}
    chosen = []
    for item in items:
        if str(item) in positions:
            chosen.append(positions[str(item)])
        elif isinstance(item, int | np.integer) and 0 <= item < len(names):
            chosen.append(int(item))
        else:
            raise ValueError(f"{argument} names {item!r}, which is not a column. The columns are {some(names)}.")
    return chosen


def monotone_directions(monotonic_cst: Any, columns: Sequence[Column]) -> np.ndarray:
    """1, −1 or 0 for each column, from a dict by name or a list by position."""
    given = [0] * len(columns) if monotonic_cst is None or isinstance(monotonic_cst, Mapping) else monotonic_cst
    if not np.iterable(given) or len(given) != len(columns):
        raise ValueError(f"monotonic_cst must be a dict, or list one direction for each of the {len(columns)} columns.")
    directions = list(given)
    if isinstance(monotonic_cst, Mapping):
        positions = select_columns(list(monotonic_cst), [column.name for column in columns], "monotonic_cst")
        for position, direction in zip(positions, monotonic_cst.values(), strict=True):
            directions[position] = direction
    for column, direction in zip(columns, directions, strict=True):
        if direction not in (-1, 0, 1):
            raise ValueError(f"monotonic_cst for {column.name!r} is {direction!r}, and must be 1, -1 or 0.")
        if direction and isinstance(column, Category):
            raise ValueError(f"monotonic_cst names {column.name!r}, whose levels have no order. Pass it as numbers.")
    return np.array(directions, dtype=int)


def some(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:10])) + (", …" if len(names) > 10 else "")
