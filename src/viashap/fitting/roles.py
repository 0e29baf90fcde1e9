"""The columns that the user gave a role: the time, the offset, and the sets that may interact."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from viashap.fitting.sampling import Sample
from viashap.losses.base import Loss
from viashap.notices import InputError
from viashap.tables.columns import Quantity
from viashap.tables.encoder import Encoder
from viashap.tables.selection import select_columns

AUTO = "auto"


def named_position(choice: Any, names: list[str], parameter: str) -> int | None:
    """The position of the one column that a setting names, if it names one."""
    if choice is None or (parameter == "time_column" and isinstance(choice, str) and choice == AUTO):
        return None
    if isinstance(choice, bool) or not isinstance(choice, str | int | np.integer):
        raise InputError(f"{parameter} must be one column's name or position, not {choice!r}.", parameter=parameter)
    return select_columns([choice], names, parameter)[0]


def time_position(choice: Any, encoder: Encoder) -> int | None:
    """`"auto"` takes the column of dates that ends last, if there is one."""
    position = named_position(choice, encoder.names, "time_column")
    if position is not None:
        _check_quantity(encoder, position, "time_column", "dates, or numbers such as years")
        return position
    last_dates = {
        position: column.high
        for position, column in enumerate(encoder.columns)
        if isinstance(column, Quantity) and column.kind == "time" and column.low < column.high
    }
    if choice is None or not last_dates:
        return None
    return max(last_dates, key=lambda position: last_dates[position])


def offset_position(choice: Any, encoder: Encoder, loss: Loss, samples: list[Sample]) -> int | None:
    position = named_position(choice, encoder.names, "offset_column")
    if position is None:
        return None
    _check_quantity(encoder, position, "offset_column", "numbers")
    name = encoder.names[position]
    if encoder.columns[position].kind == "time":
        raise InputError(
            f"offset_column {name!r} holds dates. It needs numbers.", column=name, parameter="offset_column"
        )
    if loss.outputs > 1:
        message = f"offset_column is added to one raw score, and this target has {loss.outputs} of them."
        raise InputError(message, column=name, parameter="offset_column")
    for sample in samples:
        missing = sample.source[np.isnan(sample.column(position))]
        if len(missing):
            message = f"offset_column {name!r} is missing in row {missing.min()}. Give every row its offset."
            raise InputError(message, column=name, row=int(missing.min()), parameter="offset_column")
    return position


def interaction_sets(choice: Any, names: list[str]) -> list[np.ndarray]:
    """A mask for each set. As in scikit-learn, the columns that no set names make one more."""
    if choice is None:
        return []
    if isinstance(choice, str) and choice == "no_interactions":
        return list(np.eye(len(names), dtype=bool))
    is_nested = _is_list(choice) and all(map(_is_list, choice))
    if not is_nested:
        raise InputError(
            "interaction_cst must be 'no_interactions', or a list of lists of the columns that may interact, such as "
            f"[['age', 'power'], ['region']], not {choice!r}.",
            parameter="interaction_cst",
        )
    positions = np.arange(len(names))
    sets = [np.isin(positions, select_columns(list(each), names, "interaction_cst")) for each in choice]
    unnamed = ~np.any([np.zeros(len(names), dtype=bool), *sets], axis=0)
    return [each for each in (*sets, unnamed) if each.any()]


def _is_list(choice: Any) -> bool:
    return isinstance(choice, Iterable) and not isinstance(choice, str | Mapping)


def _check_quantity(encoder: Encoder, position: int, parameter: str, wanted: str) -> None:
    if not isinstance(encoder.columns[position], Quantity):
        name = encoder.names[position]
        message = f"{parameter} {name!r} was read as levels or text, and it needs {wanted}."
        raise InputError(message, "{convert}.", column=name, parameter=parameter)
