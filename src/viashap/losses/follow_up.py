"""The target of a survival model, in any container: how long each row was followed, and how that ended."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from viashap.losses.target_cells import TargetError, as_columns, as_numbers
from viashap.notices import InputError
from viashap.tables.cells import as_number, holds_durations

_NAMES = ("time", "event")
_FORM = "Pass a table with the columns 'time' and 'event', or scikit-survival's structured array."
_EVENT_ADVICE = "Write 1 where the event happened, and 0 where follow-up ended without it."
_TRUTHS = {"true": 1, "false": 0, "yes": 1, "no": 0}

# In a column with one of these words in its name, 1 is likely to mean that the event did not happen.
_NO_EVENT_WORDS = {"censored", "censoring", "alive", "living", "survived", "survivor", "active", "retained", "ongoing"}
# These go either way. scikit-survival's own tables use them for the event, and its arrays say which field that is.
_UNCLEAR_WORDS = {"censor", "cens", "cnsr"}
_NEGATIONS = {"not", "non", "no", "un"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


class FollowUp(NamedTuple):
    time: np.ndarray  # Durations are in seconds.
    event: np.ndarray  # True where that time ended in the event
    names: list[str]  # of the two columns
    has_durations: bool


def read_follow_up(y: Any, n_rows: int, argument: str, known: Sequence[str] = _NAMES) -> FollowUp:
    """`known` are the names to look for first: those that the columns had in a fit."""
    is_structured = isinstance(y, np.ndarray) and bool(y.dtype.names)
    if is_structured or isinstance(y, Mapping):
        y = pd.DataFrame(y)
    if isinstance(y, pd.DataFrame):  # NumPy would make one type of the two.
        y = y.astype(object)
    cells, names = as_columns(y, n_rows, argument)
    if cells.ndim == 1:
        raise InputError(
            f"{argument} has one column, and survival needs a time and an event.", _FORM, parameter=argument
        )
    positions = _positions(cells, names, known, argument)
    time_name, event_name = [names[position] for position in positions] if names else _NAMES
    time_cells, event_cells = cells[:, positions].T
    if event_name not in known:
        _check_event_name(event_name, is_structured, argument)

    time = as_numbers(time_cells)
    is_time = np.isfinite(time) & (time >= 0)
    if not is_time.all():
        row = int(is_time.argmin())
        advice = "Give the time from the start of follow-up to its end, or leave the row out."
        raise TargetError(argument, row, time_cells[row], "is no time of 0 or more.", advice, time_name)
    event = _flags(event_cells)
    is_flag = np.isin(event, (0, 1))
    if not is_flag.all():
        row = int(is_flag.argmin())
        problem = "is neither 0 nor 1, as an event is."
        raise TargetError(argument, row, event_cells[row], problem, _EVENT_ADVICE, event_name)
    return FollowUp(time, event > 0, [time_name, event_name], holds_durations(time_cells))


def read_times(times: Any, argument: str, has_durations: bool | None) -> np.ndarray:
    """Times that a model is asked about, in the unit of its fit. `has_durations` is None if that is not known."""
    if np.ndim(times) == 2 and np.shape(times)[1] == 1:
        times = np.asarray(times)[:, 0]
    cells = np.atleast_1d(times)
    example = "such as ['365 days', '730 days']" if has_durations else "such as [365, 730]"
    wrong_form = f"{argument} must list times of 0 or more, {example}"
    if cells.ndim != 1 or not len(cells):
        raise InputError(f"{wrong_form}, not an array of shape {cells.shape}.", parameter=argument)
    if cells.dtype.kind in "OU":
        cells = np.fromiter(map(_with_text_as_duration, cells), dtype=object)

    numbers = as_numbers(cells)
    is_time = np.isfinite(numbers) & (numbers >= 0)
    if not is_time.all():
        raise InputError(f"{wrong_form}, and holds {cells[is_time.argmin()]}.", parameter=argument)
    # 0 is the same in every unit.
    nonzero = cells[numbers > 0]
    if has_durations is None or not len(nonzero):
        return numbers
    kinds = nonzero[:1] if nonzero.dtype != object else nonzero
    if all(holds_durations(kinds[i : i + 1]) == has_durations for i in range(len(kinds))):
        return numbers
    if has_durations:
        message = f"The model was fitted on durations, so a plain number has no unit. Give {argument} as durations"
    else:
        message = f"The model was fitted on plain numbers, whose unit it does not know. Give {argument} in that unit"
    raise InputError(f"{message}, {example}.", parameter=argument)


def no_events(name: str) -> InputError:
    message = f"No row has an event: {name!r} is 0 in all that have a weight."
    return InputError(message, _EVENT_ADVICE, column=name, parameter="y")


def _with_text_as_duration(cell: Any) -> Any:
    if not isinstance(cell, str) or as_number(cell) is not None:
        return cell
    try:
        return pd.Timedelta(str(cell))
    except ValueError:
        return cell


def _check_event_name(name: str, is_structured: bool, argument: str) -> None:
    """Read the wrong way round, such a column would turn every effect upside down."""
    words = {word.lower() for word in _WORD.findall(name)}
    doubtful = _NO_EVENT_WORDS if is_structured else _NO_EVENT_WORDS | _UNCLEAR_WORDS
    if words & doubtful and not words & _NEGATIONS:
        raise InputError(
            f"{argument} would have {name!r} as its event, but by that name a 1 may mean that there was no event.",
            "Give a column named 'event', with 1 where the event happened, and 0 where the row is censored.",
            column=name,
            parameter=argument,
        )


def _positions(cells: np.ndarray, names: list[str] | None, known: Sequence[str], argument: str) -> list[int]:
    """Of the time and the event: by their names, or else by which of two columns looks more like an event."""
    folded = [name.strip().casefold() for name in names or ()]
    for wanted in ([name.strip().casefold() for name in known], _NAMES):
        if len(set(wanted)) == 2 and all(folded.count(name) == 1 for name in wanted):
            return [folded.index(name) for name in wanted]
    if cells.shape[1] == 2:
        first, second = map(_likeness_to_event, cells.T, folded or ("", ""))
        if first != second:
            return [0, 1] if first < second else [1, 0]
    raise InputError(
        f"{argument} does not show which column is the time and which the event.", _FORM, parameter=argument
    )


def _likeness_to_event(cells: np.ndarray, name: str) -> tuple[int, int, float]:
    """The name decides. Failing that, fewer different cells do, and then more cells that are 0 or 1."""
    by_name = {"event": 1, "time": -1}.get(name, 0)
    return by_name, -len(pd.unique(cells)), np.isin(_flags(cells), (0, 1)).mean()


def _flags(cells: np.ndarray) -> np.ndarray:
    numbers = as_numbers(cells)
    for row in np.flatnonzero(np.isnan(numbers)):
        numbers[row] = _TRUTHS.get(str(cells[row]).strip().lower(), np.nan)
    return numbers
