"""One column of cells in a form that can be drawn and counted."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from viashap.explanation.attributions import Attributions
from viashap.explanation.wording import MISSING, cell_text
from viashap.notices import InputError
from viashap.settings import check_option
from viashap.tables.cells import FLAGS, as_level, as_number, as_time, convert, distinct
from viashap.tables.expansions.calendar import PARTS

LEFT_OUT = "(left out)"

_WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]


@dataclass(frozen=True)
class ShownColumn:
    name: str
    kind: str  # "number", "time" or "category"
    numbers: np.ndarray  # NaN for missing; a time is its seconds, and a level its place in `levels`
    levels: list[str]  # the most common first, unless they have an order
    is_ordered: bool = False

    @classmethod
    def of(cls, name: str, cells: Any, kind: str) -> "ShownColumn":
        if kind == "number":
            return cls(name, kind, cells if cells.dtype == float else convert(cells, as_number)[0], [])
        if kind == "time":
            return cls(name, kind, convert(cells, as_time)[0], [])
        positions, different = distinct(cells)
        texts = np.array([as_level(cell) for cell in different], dtype=object)[positions]
        levels = pd.Series(texts, dtype=object).value_counts().index
        codes = levels.get_indexer(texts)
        return cls(name, "category", np.where(codes < 0, np.nan, codes), levels.tolist())

    @property
    def is_missing(self) -> np.ndarray:
        return np.isnan(self.numbers)

    def level_order(self) -> np.ndarray | None:
        """A number for each level, if their words give them an order."""
        return natural_order(self.levels)

    def texts(self) -> np.ndarray:
        """Each row's level."""
        return np.array([*self.levels, MISSING], dtype=object)[np.nan_to_num(self.numbers, nan=-1).astype(int)]

    def text(self, number: float) -> str:
        """A number or time of this column, as it would be written."""
        return cell_text(np.datetime64(math.floor(number), "s") if self.kind == "time" else number)


def natural_order(levels: list[str]) -> np.ndarray | None:
    """A number for each level, if they are all numbers, or the two sides of a flag such as no and yes."""
    lowered = [level.lower() for level in levels]
    for flag in FLAGS:
        if set(lowered) <= set(flag):
            return np.array([flag.index(level) for level in lowered], float)
    numbers = np.array([as_number(level) for level in lowered], float)
    return None if np.isnan(numbers).any() else numbers


def feature_cell_text(attributions: Attributions, feature: str, cell: Any) -> str:
    """A feature's cell as short text, with the unit that its training cells were typed with."""
    column = attributions.typed_columns.get(feature)
    if column is not None and column.left_out:
        return LEFT_OUT  # it was not read, and so is not missing either
    typed = column.typed(cell) if column is not None and isinstance(cell, float) else None
    return typed or cell_text(cell)


def read_column(attributions: Attributions, position: int) -> ShownColumn:
    batch = attributions.with_row_axis()
    default = "category" if batch.data.dtype == object else "number"
    kind = batch.feature_kinds[position] if batch.feature_kinds else default
    return ShownColumn.of(batch.feature_names[position], batch.data[:, position], kind)


def date_part(column: ShownColumn, cells: np.ndarray, part: str) -> ShownColumn:
    """One part of a column of times, on the clock of the cells' own zone."""
    check_option(part, PARTS, "part")
    if column.kind != "time":
        raise InputError(f"Column {column.name!r} holds no dates, so it has no {part}.", "", column.name, None, "part")
    times = pd.DatetimeIndex(cells)
    name = column.name
    if part in ("hour", "day"):
        return ShownColumn(
            name, "number", np.asarray(times.day if part == "day" else times.hour + times.minute / 60, float), []
        )
    numbers, names = (times.day_of_week, _WEEKDAYS) if part == "weekday" else (times.month - 1, _MONTHS)
    codes, seen = pd.factorize(numbers, sort=True)
    return ShownColumn(name, "category", np.where(codes < 0, np.nan, codes), [names[int(each)] for each in seen], True)
