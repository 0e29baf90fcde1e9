"""The column to predict: the task that it suggests, and its cells as numbers or labels."""

import numpy as np
import pandas as pd

from viashap.io.table_file import TableFile
from viashap.losses.follow_up import read_follow_up
from viashap.notices import InputError
from viashap.tables.amounts import Amount, read_amounts
from viashap.tables.cells import as_level, as_number, holds_durations, is_missing
from viashap.tables.kinds import MOSTLY, infer_kind, quantity_reader
from viashap.tables.table import as_table

_MOST_NUMBERED_CLASSES = 20
_FEW_PADDED = 0.05  # of the rows. Where more have a zero in front, the cells are codes


def target_kind(file: TableFile, typed: pd.Series, task: str | None) -> str | None:
    """How to read the cells. None leaves that to them, as for any other column."""
    text = typed.astype("string").fillna("")
    _refuse_missing(file, typed, text.to_numpy() == "")
    if task is not None:
        return "category" if task == "classification" else "number"
    # One 05 would make any other column text. Here it would make a class of every different number.
    has_few_padded = 0 < text.str.fullmatch(r"0\d+").sum() <= max(1, _FEW_PADDED * len(text))
    is_numeric = has_few_padded and text.str.fullmatch(r"[+-]?[\d.,]+").mean() >= MOSTLY
    return "number" if is_numeric and text.nunique() > _most_classes(len(text)) else None


def infer_task(y: pd.Series) -> str:
    cells = as_table(y.to_frame()).columns[0]
    kind = infer_kind(cells)
    if kind == "time":
        raise InputError(f"The target {y.name!r} holds dates. Predict a number of days, or pass --task classification.")
    if kind == "category":
        return "classification"
    if _unit(y):
        return "regression"
    numbers = pd.Series(read_amounts(cells)[0]).dropna()
    is_few = numbers.nunique() <= _most_classes(len(numbers))
    return "classification" if is_few and (numbers % 1 == 0).all() else "regression"


def task_reason(y: pd.Series, task: str) -> str:
    """Why the task was chosen, and how to choose the other."""
    if task == "regression":
        held = "fractions" if (y % 1).any() else f"{y.nunique():,} different whole numbers"
        if not (y % 1).any() and y.nunique() <= _most_classes(len(y)):
            held = "amounts with a unit"
        return f"That is because it holds {held}. If they name classes, pass --task classification."
    if y.dtype.kind == "b" or any(as_number(label) is None for label in y.unique()):
        return "That is because it holds text."
    held = "whole numbers" if y.dtype.kind == "i" else "codes"
    return (
        f"That is because it holds {y.nunique():,} different {held}. For a count or an amount, pass --task regression."
    )


def read_target(file: TableFile, typed: pd.Series, read: pd.Series, task: str) -> pd.Series:
    """Labels for a classification, or else numbers. `read` is what the file made of the `typed` cells."""
    if task == "survival" and holds_durations(typed.array):  # As seconds, they would lose their unit.
        durations = pd.to_timedelta(typed.mask(typed.map(is_missing).astype(bool)))
        _refuse_missing(file, typed, durations.isna().to_numpy())
        return durations
    if read.dtype.kind == "f" or task != "classification":
        numbers = pd.Series(read_numbers(file, read), read.index, name=read.name)
        _refuse_missing(file, read, numbers.isna().to_numpy())
        if task != "classification":
            return numbers
        if not _spells_a_level_twice(typed):
            return read_labels(file, numbers)
    return read_labels(file, typed)


def read_known_target(file: TableFile, typed: pd.Series, task: str) -> pd.Series:
    """The target of rows that a model is judged on. Labels stay as typed, for the model to match with its classes."""
    if task != "classification":
        return read_target(file, typed, typed, task)
    read_labels(file, typed)  # refuses missing ones
    return typed.astype(object)


def with_events(file: TableFile, time: pd.Series, typed: pd.Series) -> pd.DataFrame:
    """The target of a survival model, from its times and its `typed` events."""
    y = pd.concat([time, typed], axis=1)
    with file.locating(y):
        rows = read_follow_up(y, len(y), "y", [str(name) for name in y.columns])
    return y.assign(**{rows.names[1]: rows.event.astype(int)})


def read_labels(file: TableFile, y: pd.Series) -> pd.Series:
    """Whole numbers become integers, unless that would merge labels such as 250 and 250.0."""
    positions, different = pd.factorize(y, use_na_sentinel=False)
    levels = [as_level(label) for label in different]
    _refuse_missing(file, y, np.array([level is None for level in levels])[positions])
    if y.dtype.kind == "b":
        return y.astype(bool)
    if all(map(_is_integer, levels)) and not _spells_a_level_twice(y):
        return pd.Series(np.array(levels, dtype=np.int64)[positions], y.index, name=y.name)
    pairs = zip(different, levels, strict=True)
    labels = [cell if isinstance(cell, str) and _is_integer(level) else level for cell, level in pairs]
    return pd.Series(np.array(labels, dtype=object)[positions], y.index, object, y.name)


def read_numbers(file: TableFile, column: pd.Series) -> np.ndarray:
    """Money and percentages are the numbers that are written. A missing cell is NaN."""
    name = str(column.name)
    frame = column.to_frame(name)
    is_read = column.dtype.kind == "f" or _has_amounts(column)
    cells = as_table(frame if is_read else file.interpret(frame, {name: "number"})).columns[0]
    with file.locating(column):
        return quantity_reader(name, "number", cells).read(cells)


def _has_amounts(column: pd.Series) -> bool:
    """Whether the file's reader has already turned its text into numbers with a unit."""
    return column.dtype == object and any(isinstance(cell, Amount) for cell in column)


def _unit(y: pd.Series) -> str:
    return quantity_reader(str(y.name), "number", as_table(y.to_frame()).columns[0]).unit


def _most_classes(rows: int) -> int:
    return min(max(rows // 2, 2), _MOST_NUMBERED_CLASSES)


def _is_integer(level: str | None) -> bool:
    return bool(level and len(level) < 19 and level.removeprefix("-").isdecimal() and level == str(int(level)))


def _spells_a_level_twice(y: pd.Series) -> bool:
    texts = [cell for cell in y.unique() if isinstance(cell, str)]
    return len(set(map(as_level, texts))) < len(texts)


def _refuse_missing(file: TableFile, y: pd.Series, is_blank: np.ndarray) -> None:
    if is_blank.any():
        others = f", nor have {is_blank.sum() - 1:,} later rows" if is_blank.sum() > 1 else ""
        raise InputError(
            f"{file.place(y.index[is_blank.argmax()])}: this row has no {y.name!r}{others}. Remove rows of totals "
            "or notes, and those whose outcome is unknown."
        )
