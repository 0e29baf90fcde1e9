"""From the typed cells of one file to numbers and dates."""

import datetime as dt
from collections.abc import Mapping
from typing import Any

import pandas as pd

from viashap.io.date_columns import DateColumns
from viashap.io.number_columns import NumberColumns
from viashap.io.options import FileOptions
from viashap.io.spellings import is_blank
from viashap.tables.kinds import FEW_LEVELS, refuse_lost_quantities


class Conventions:
    """Reads the batches of one file in turn, and keeps what the earlier ones showed."""

    def __init__(self, options: FileOptions, has_semicolons: bool, day_zero: dt.datetime | None) -> None:
        self._numbers = NumberColumns(options.decimal, has_semicolons)
        self._dates = DateColumns(options, day_zero)

    def read(
        self, frame: pd.DataFrame, kinds: Mapping[str, str | None], latest_years: Mapping[str, int | None]
    ) -> pd.DataFrame:
        """`kinds` gives each column's kind, or None to go by its cells. Only a "number" or a "time" is changed."""
        columns: dict[str, Any] = {name: cells for name, cells in frame.items() if name in kinds}
        found = {name: kind or self._infer_kind(name, columns[name]) for name, kind in kinds.items()}
        guessed = {name for name, kind in kinds.items() if kind is None}
        numbers = {name: columns[name] for name, kind in found.items() if kind == "number"}
        dates = {name: columns[name] for name, kind in found.items() if kind == "time"}
        if numbers:
            columns |= self._numbers.read(numbers, guessed)
        if dates:
            columns |= self._dates.read(dates, guessed, latest_years)
        return pd.DataFrame({name: columns[name] for name in kinds}, frame.index, copy=False)

    def _infer_kind(self, name: str, cells: pd.Series) -> str:
        filled = cells[~is_blank(cells)]
        if not len(filled):
            return "category"
        if self._dates.are_serials(name, filled):
            return "time"
        if self._numbers.are_numbers(filled):
            return "number"
        if self._dates.are_dates(filled):
            return "time"
        refuse_lost_quantities(name, cells.array, FEW_LEVELS)
        return "category"
