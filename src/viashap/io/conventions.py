"""From typed cells to numbers and dates. A file has one decimal mark and one order of day and month."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from viashap.io.options import FileOptions
from viashap.io.spellings import DATE_ORDERS, any_holds, any_match, as_iso, is_blank, read_numbers, read_times
from viashap.notices import ColumnWarning, warn_user
from viashap.tables.columns import CellError, Quantity
from viashap.tables.inference import MOSTLY

_WITH_UNIT = r"^[+-]?([$€£¥₹]?) ?[+-]?\d[\d.,' ]*?\s?([^\d\s.,][^\d]{0,9})?$"
_SHORT_YEAR = r"^\w{1,2}[-/. ]+\w+[-/., ]+\d\d?($|[, T])|^[A-Za-z]+[-/. ]+\d+[-/., ]+\d\d($|[, T])"
_WITH_OFFSET = r":\d\d.*(Z|UTC|GMT|[+-]\d)"
_FEW_LEVELS = 20  # "36 months" and "60 months" make good levels; hundreds of prices do not
_PROOF = 50  # cells that show a decimal mark beyond any doubt


class Conventions:
    """Reads the batches of one file in turn, and keeps what the earlier ones showed."""

    def __init__(self, options: FileOptions, has_semicolons: bool) -> None:
        # Those still possible, with the one in use first.
        self._marks = [options.decimal] if options.decimal else ["point", "comma"]
        self._orders = [options.date_order] if options.date_order else list(DATE_ORDERS)
        self._has_semicolons = has_semicolons
        self._witnesses: Counter[str | None] = Counter()  # cells that one mark alone reads; None speak for all
        self._with_short_years: set[str] = set()

    def read(self, frame: pd.DataFrame, kinds: Mapping[str, str | None]) -> pd.DataFrame:
        """`kinds` gives each column's kind, or None to go by its cells. Only a "number" or a "time" is changed."""
        columns: dict[str, Any] = {name: cells for name, cells in frame.items() if name in kinds}
        found = {name: kind or self._infer_kind(name, columns[name]) for name, kind in kinds.items()}
        for kind, what, read in ("number", "number", self._read_numbers), ("time", "date", self._read_times):
            chosen = {name: columns[name] for name in found if found[name] == kind}
            for (name, cells), values in zip(chosen.items(), read(chosen) if chosen else [], strict=True):
                _refuse_unread(name, cells, np.flatnonzero(np.isnan(values)), what, kinds[name] is None)
                columns[name] = values if kind == "number" else self._as_times(name, cells, values)
        return pd.DataFrame({name: columns[name] for name in kinds}, frame.index, copy=False)

    def _infer_kind(self, name: str, cells: pd.Series) -> str:
        filled = cells[~is_blank(cells)]
        marks = [] if any_match(filled, r"^0\d+$") else self._marks  # a code such as 007 is no number
        for kind, read, ways in ("number", read_numbers, marks), ("time", read_times, self._orders):
            unread = filled
            for way in ways if len(filled) else []:
                unread = unread[np.isnan(read(unread, way))]
                if len(filled) - len(unread) >= MOSTLY * len(filled):
                    return kind
        _refuse_units(name, cells)
        return "category"

    def _read_numbers(self, columns: dict[str, pd.Series]) -> np.ndarray:
        """The mark is the one that reads most cells. To settle 1,234 it needs more witnesses than typos would give."""
        cells, is_open = _joined(columns), len(self._marks) == 2 and not self._witnesses.total()
        if is_open:  # a sample mostly proves the mark, and saves reading all cells twice
            point, comma = (np.isnan(read_numbers(cells[:: 1 + len(cells) // 5000], m)).sum() for m in self._marks)
            if comma - point >= _PROOF or (point - comma >= _PROOF and self._has_semicolons):
                self._marks = ["point" if comma > point else "comma"]
            elif not self._has_semicolons and not any_holds(cells, ","):  # there 1.234 is taken at its word
                self._marks = ["point"] if any_holds(cells, ".") else self._marks
                return read_numbers(cells, "point").reshape(len(columns), -1)
        readings = {mark: read_numbers(cells, mark).reshape(len(columns), -1) for mark in self._marks}
        if len(self._marks) == 2:
            self._marks.sort(key=lambda mark: is_open * np.isnan(readings[mark]).sum())
            # Only among semicolons is 1,2 plainly a number. Elsewhere a few such cells may be lists of choices.
            is_odd = self._marks[0] == "comma" and not self._has_semicolons
            rivals = list(zip(columns, *(readings[mark] for mark in self._marks), strict=True))
            for name, own, rival in rivals:
                shown = own[np.isnan(rival) & ~np.isnan(own)]
                self._witnesses[name if is_odd and len(set(shown)) <= _FEW_LEVELS else None] += len(shown)
            for name, own, rival in rivals:
                doubtful = np.flatnonzero((own < rival) | (own > rival))
                needed = min(max(len(doubtful) / 20, min(len(doubtful), 3), 1 + is_odd), _PROOF)
                if self._witnesses[name] + self._witnesses[None] < needed:
                    _refuse_doubt(name, columns[name], doubtful, "--decimal", ["point", "comma"])
            self._marks = self._marks[:1] if self._witnesses[None] >= _PROOF else self._marks
        return readings[self._marks[0]]

    def _read_times(self, columns: dict[str, pd.Series]) -> np.ndarray:
        cells = _joined(columns)
        if not any_match(cells, r"^\w{1,2}[-/. ]"):  # every order reads these alike
            return read_times(cells, self._orders[0]).reshape(len(columns), -1)
        readings = {order: read_times(cells, order).reshape(len(columns), -1) for order in self._orders}
        fewest = min(np.isnan(each).sum() for each in readings.values())
        self._orders = [order for order, each in readings.items() if np.isnan(each).sum() == fewest]
        tied = np.nan_to_num([readings[order] for order in self._orders], nan=np.inf)
        for (name, typed), differs in zip(columns.items(), (tied != tied[0]).any(0), strict=True):
            _refuse_doubt(name, typed, np.flatnonzero(differs), "--date-order", self._orders)
        return readings[self._orders[0]]

    def _as_times(self, name: str, cells: pd.Series, seconds: np.ndarray) -> Any:
        if name not in self._with_short_years and any_match(cells, _SHORT_YEAR):
            self._with_short_years.add(name)
            warn_user(
                f"Column {name!r} has years of two digits: 00 to 68 are read as 2000 to 2068, and 69 to 99 as 1969 "
                "to 1999. Write four digits where that is wrong."
            )
        if any_match(cells, _WITH_OFFSET):  # each cell has its own, which a column of timestamps could not hold
            return cells.map(lambda cell: as_iso(cell, self._orders[0])).mask(np.isnan(seconds))
        return Quantity(name, "time").write(seconds)


def _joined(columns: dict[str, pd.Series]) -> pd.Series:
    """One column under another. They are read as one, since each call to Arrow has a price."""
    arrays = [cells.array for cells in columns.values()]
    return pd.Series(arrays[0]._concat_same_type(arrays), dtype=arrays[0].dtype, copy=False)


def _refuse_doubt(name: str, cells: pd.Series, rows: np.ndarray, flag: str, ways: list[str]) -> None:
    for row in rows[:1]:
        problem = f"can be read in more than one way, and the first {cells.index[-1]:,} lines do not settle which."
        raise CellError(name, int(row), cells.iloc[row], f"{problem} Pass {flag} {f' or {flag} '.join(ways)}.")


def _refuse_unread(name: str, cells: pd.Series, rows: np.ndarray, what: str, is_guessed: bool) -> None:
    for row in rows[~is_blank(cells.take(rows))][:1] if len(rows) else []:
        problem = f"is not a {what} as this file writes them, and the column holds {what}s."
        remedy = "Correct it, or leave it empty" + (f"; or pass --categorical {name!r}." if is_guessed else ".")
        raise CellError(name, int(row), cells.iloc[row], f"{problem} {remedy}")


def _refuse_units(name: str, cells: pd.Series) -> None:
    """Amounts such as "$1,200" or "12 kg" would become levels, and lose their order."""
    text = cells.reset_index(drop=True)[~is_blank(cells)].astype("string")
    parts = text.iloc[:: max(1, len(text) // 1000)].str[:100].str.extract(_WITH_UNIT).fillna("")
    units = parts[0] + parts[1]
    for unit in units.value_counts(normalize=True).drop("", errors="ignore").loc[lambda share: share >= MOSTLY].index:
        problem = f"is a number with the unit {unit!r}. Remove the unit, or pass --categorical {name!r}."
        if text.nunique() > _FEW_LEVELS:
            raise CellError(name, int(row := (units == unit).idxmax()), cells.iloc[row], problem)
        warn_user(ColumnWarning(f"Column {name!r} is read as levels, though each {problem}", column=name))
