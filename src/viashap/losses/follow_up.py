"""The target of a survival model, in any container: how long each row was followed, and how that ended."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from viashap.losses.target_cells import TargetError, as_columns, as_numbers
from viashap.notices import InputError

_NAMES = ("time", "event")
_FORM = "Pass a table with the columns 'time' and 'event', or scikit-survival's structured array."
_TRUTHS = {"true": 1, "false": 0, "yes": 1, "no": 0}


def read_follow_up(
    y: Any, n_rows: int, argument: str, known: Sequence[str] = _NAMES
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The times, whether each ended in the event, and the names of those two columns. `known` are names to look for."""
    if isinstance(y, Mapping) or (isinstance(y, np.ndarray) and y.dtype.names):
        y = pd.DataFrame(y)
    if isinstance(y, pd.DataFrame):  # NumPy would make one type of the two
        y = y.astype(object)
    cells, names = as_columns(y, n_rows, argument)
    if cells.ndim == 1:
        raise InputError(
            f"{argument} has one column, and survival needs a time and an event.", _FORM, parameter=argument
        )
    columns = _positions(cells, names, known, argument)
    names = [names[column] for column in columns] if names else list(_NAMES)
    time, event = as_numbers(cells[:, columns[0]]), _flags(cells[:, columns[1]])
    for row in np.flatnonzero(~(np.isfinite(time) & (time >= 0)))[:1]:
        advice = "Give the time from the start of follow-up to its end, or leave the row out."
        raise TargetError(argument, row, cells[row, columns[0]], "is no time of 0 or more.", advice, names[0])
    for row in np.flatnonzero(~np.isin(event, (0, 1)))[:1]:
        advice = "Write 1 where the event happened, and 0 where follow-up ended without it."
        raise TargetError(
            argument, row, cells[row, columns[1]], "is neither 0 nor 1, as an event is.", advice, names[1]
        )
    return time, event > 0, names


def _positions(cells: np.ndarray, names: list[str] | None, known: Sequence[str], argument: str) -> list[int]:
    """Of the time and the event: by their names, or else the event is the one of two columns that has fewer values."""
    folded = [name.strip().casefold() for name in names or ()]
    for wanted in ([name.strip().casefold() for name in known], _NAMES):
        if len(set(wanted)) == 2 and all(folded.count(name) == 1 for name in wanted):
            return [folded.index(name) for name in wanted]
    if cells.shape[1] == 2:
        flags = [np.isin(_flags(column), (0, 1)).mean() for column in cells.T]
        sameness = [-len(pd.unique(column)) for column in cells.T]
        signs = [(name == "event") - (name == "time") for name in folded or ("", "")]
        first, second = zip(signs, sameness, flags, strict=True)
        if first != second:
            return [0, 1] if first < second else [1, 0]
    raise InputError(
        f"{argument} does not show which column is the time and which the event.", _FORM, parameter=argument
    )


def _flags(cells: np.ndarray) -> np.ndarray:
    numbers = as_numbers(cells)
    for row in np.flatnonzero(np.isnan(numbers)):
        numbers[row] = _TRUTHS.get(str(cells[row]).strip().lower(), np.nan)
    return numbers
