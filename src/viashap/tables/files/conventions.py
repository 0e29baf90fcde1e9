"""From typed cells to numbers and dates. A file has one decimal mark and one order of day and month."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from viashap.tables.cells import MISSING_MARKS
from viashap.tables.columns import CellError, Quantity
from viashap.tables.files.options import FileOptions
from viashap.tables.files.spellings import DATE_ORDERS, DECIMAL_MARKS, date_readings, number_readings, typed_text
from viashap.tables.inference import MOSTLY

_SPREADSHEET_ERRORS = {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
_WITH_UNIT = r"^[+-]?([$€£¥₹]?) ?[+-]?\d[\d.,' ]*?\s?([^\d\s.,][^\d]{0,9})?$"
_FEW_LEVELS = 20  # "36 months" and "60 months" make good levels; hundreds of prices do not

Readings = dict[str, dict[str, np.ndarray]]  # by column, then by convention


@dataclass
class _Choice:
    """The conventions that the rows so far leave open."""

    left: list[str]
    flag: str

    def settle(self, readings: Readings, frame: pd.DataFrame) -> dict[str, np.ndarray]:
        counts = {way: sum(np.count_nonzero(~np.isnan(each[way])) for each in readings.values()) for way in self.left}
        self.left = [way for way in self.left if counts[way] == max(counts.values())]
        for name, each in readings.items():
            for way in self.left[1:]:
                ours, theirs = each[self.left[0]], each[way]
                for row in np.flatnonzero((ours != theirs) & ~np.isnan(np.fmax(ours, theirs)))[:1]:
                    flags = " or ".join(f"{self.flag} {way}" for way in self.left)
                    problem = f"can be read in more than one way, and no other cell says which. Pass {flags}."
                    raise CellError(name, int(row), frame[name].iloc[row], problem)
        return {name: each[self.left[0]] for name, each in readings.items()}


class Conventions:
    """Reads the batches of one file in turn, and keeps what the earlier ones showed."""

    def __init__(self, options: FileOptions) -> None:
        self._marks = _Choice([options.decimal] if options.decimal else list(DECIMAL_MARKS), "--decimal")
        self._orders = _Choice([options.date_order] if options.date_order else list(DATE_ORDERS), "--date-order")

    def read(self, frame: pd.DataFrame, kinds: Mapping[str, str | None], doubts_points: bool) -> pd.DataFrame:
        """`kinds` gives "number", "time" or "category" for each column, or None to go by its cells.

        Where no cell shows the decimal mark, 1.234 is taken at its word, unless the caller `doubts_points`.
        """
        numbers: Readings = {}
        times: Readings = {}
        for name, kind in kinds.items():
            cells = frame[name]
            if kind == "number" or (kind is None and not typed_text(cells).str.fullmatch(r"0\d+").any()):
                readings = number_readings(cells, self._marks.left if kind else DECIMAL_MARKS)
                if kind or _is_mostly_read(readings, cells):
                    numbers[name] = readings
                    continue
            if kind in ("time", None):
                readings = date_readings(cells, self._orders.left if kind else DATE_ORDERS)
                if kind or _is_mostly_read(readings, cells):
                    times[name] = readings
                else:
                    _refuse_units(name, cells)

        try:
            read = self._marks.settle(numbers, frame)
        except CellError as doubt:
            if "," in doubt.cell or doubts_points:
                raise
            self._marks.left = ["point"]
            read = self._marks.settle(numbers, frame)
        read |= self._orders.settle(times, frame)
        for name, values in read.items():
            _refuse_unread(name, frame[name], values, "number" if name in numbers else "date", kinds[name] is None)
        written = {name: Quantity(name, "time" if name in times else "number").write(read[name]) for name in read}
        return pd.DataFrame({name: written.get(name, frame[name]) for name in kinds}, frame.index)


def is_blank(cells: pd.Series) -> np.ndarray:
    """Where a column of numbers or dates has none."""
    blank = typed_text(cells).str.lower().isin(MISSING_MARKS | _SPREADSHEET_ERRORS).to_numpy(bool)
    return blank & np.array([isinstance(cell, str) for cell in cells], bool) if cells.dtype == object else blank


def _is_mostly_read(readings: dict[str, np.ndarray], cells: pd.Series) -> bool:
    read = np.count_nonzero(~np.isnan(np.fmax.reduce(list(readings.values()))))
    return bool(read > 0 and read >= MOSTLY * np.count_nonzero(~is_blank(cells)))


def _refuse_unread(name: str, cells: pd.Series, values: np.ndarray, what: str, is_guessed: bool) -> None:
    unread = np.flatnonzero(np.isnan(values))
    for row in unread[~is_blank(cells.iloc[unread])][:1]:
        problem = (
            f"is not a {what} as this file writes them, and the column holds {what}s. Correct it, or leave it empty"
            + (f"; or pass --categorical {name!r}." if is_guessed else ".")
        )
        raise CellError(name, int(row), cells.iloc[row], problem)


def _refuse_units(name: str, cells: pd.Series) -> None:
    """Amounts such as "$1,200" or "12 kg" would become levels, and lose their order."""
    text = typed_text(cells)[~is_blank(cells)]
    sample = text.iloc[:: max(1, len(text) // 1000)]
    units = sample.str.extract(_WITH_UNIT).dropna(how="all").fillna("")
    counts = (units[0] + units[1]).value_counts().drop("", errors="ignore")
    if counts.empty or counts.iloc[0] < MOSTLY * len(sample):
        return
    problem = f"is a number with the unit {counts.index[0]!r}. Remove the unit, or pass --categorical {name!r}."
    if text.nunique() > _FEW_LEVELS:
        row = units.index[(units[0] + units[1]) == counts.index[0]][0]
        raise CellError(name, int(np.flatnonzero(cells.index == row)[0]), cells[row], problem)
    warnings.warn(f"Column {name!r} is read as levels, though each {problem}", stacklevel=2)
