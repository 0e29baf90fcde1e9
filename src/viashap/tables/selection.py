"""Arguments that point at columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from viashap.notices import InputError
from viashap.tables.columns import Column


def select_columns(selection: Any, names: Sequence[str], argument: str) -> list[int]:
    """Positions of the columns chosen by name, by position or by a boolean mask."""
    if selection is None or (isinstance(selection, str) and selection == "from_dtype"):
        return []
    if _is_labelled(selection) and selection.dtype.kind == "b":
        selection = [str(name) for name in selection.index[selection]]
    items = list(selection) if pd.api.types.is_list_like(selection) else [selection]
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != len(names):
            raise ValueError(f"{argument} is a mask of {len(items)} entries, but X has {len(names)} columns.")
        return np.flatnonzero(items).tolist()
    positions = {name: position for position, name in enumerate(names)}
    chosen = []
    for item in items:
        is_position = isinstance(item, int | np.integer) and 0 <= item < len(names)
        if is_position and positions.get(str(item), item) != item:
            raise ValueError(
                f"{argument} holds {item}, which is the name of one column and the position of another. "
                f"Write names as text: '{item}' or {names[item]!r}."
            )
        if str(item) in positions or is_position:
            chosen.append(positions[str(item)] if str(item) in positions else int(item))
        else:
            message = f"{argument} names {item!r}, which is not a column. The columns are {some(names)}."
            raise InputError(message, column=str(item), parameter=argument)
    return chosen


def monotone_directions(monotonic_cst: Any, columns: Sequence[Column]) -> np.ndarray:
    """1, −1 or 0 for each column, from a dict by name or a list by position."""
    return _directions(monotonic_cst, [column.name for column in columns])


def monotone_positions(monotonic_cst: Any, names: Sequence[str]) -> list[int]:
    return np.flatnonzero(_directions(monotonic_cst, names)).tolist()


def _directions(monotonic_cst: Any, names: Sequence[str]) -> np.ndarray:
    if _is_labelled(monotonic_cst):
        monotonic_cst = monotonic_cst.to_dict()
    directions: list[Any] = [0] * len(names)
    if isinstance(monotonic_cst, Mapping):
        positions = _select_keys(monotonic_cst, names, "monotonic_cst")
        for position, direction in zip(positions, monotonic_cst.values(), strict=True):
            directions[position] = direction
    elif monotonic_cst is not None:
        directions = list(monotonic_cst) if np.iterable(monotonic_cst) else []
    if len(directions) != len(names):
        raise ValueError(f"monotonic_cst must be a dict, or list one direction for each of the {len(names)} columns.")
    for name, direction in zip(names, directions, strict=True):
        if direction not in (-1, 0, 1):
            raise ValueError(f"monotonic_cst for {name!r} is {direction!r}, and must be 1, -1 or 0.")
    return np.array(directions, dtype=int)


def codes_by_position(special_codes: Any, names: Sequence[str]) -> dict[int, tuple[Any, ...]]:
    """From a dict that gives one code, or a list of them, for each of some columns."""
    if special_codes is None:
        return {}
    if not isinstance(special_codes, Mapping):
        message = f"special_codes must be a dict such as {{'months': [-9, 999]}}, not {special_codes!r}."
        raise InputError(message, parameter="special_codes")
    positions = _select_keys(special_codes, names, "special_codes")
    lists = [tuple(codes) if pd.api.types.is_list_like(codes) else (codes,) for codes in special_codes.values()]
    return dict(zip(positions, lists, strict=True))


def _select_keys(by_column: Mapping[Any, Any], names: Sequence[str], argument: str) -> list[int]:
    """A dict's key is first of all a name, and only then a position."""
    return select_columns([str(key) if str(key) in names else key for key in by_column], names, argument)


def _is_labelled(argument: Any) -> bool:
    """A Series whose index names columns, in an order that need not be the table's."""
    return isinstance(argument, pd.Series) and not isinstance(argument.index, pd.RangeIndex)


def some(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:10])) + (", …" if len(names) > 10 else "")
