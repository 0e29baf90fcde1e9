"""From typed cells to numbers and dates. A file has one decimal mark and one order of day and month."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from viashap.notices import ColumnWarning, warn_user
from viashap.tables.cells import as_number
from viashap.tables.columns import CellError, Quantity
from viashap.tables.files import spellings
from viashap.tables.files.options import FileOptions
from viashap.tables.files.spellings import date_readings, is_blank, number_readings, typed_text
from viashap.tables.inference import MOSTLY

_WITH_UNIT = r"^[+-]?([$€£¥₹]?) ?[+-]?\d[\d.,' ]*?\s?([^\d\s.,][^\d]{0,9})?$"
_FEW_LEVELS = 20  # "36 months" and "60 months" make good levels; hundreds of prices do not
_PROOF = 50  # cells that show a decimal mark beyond any doubt

Readings = dict[str, dict[str, np.ndarray]]  # by column, then by convention


class Conventions:
    """Reads the batches of one file in turn, and keeps what the earlier ones showed."""

    def __init__(self, options: FileOptions, has_semicolons: bool) -> None:
        self._marks = [options.decimal] if options.decimal else list(spellings.DECIMAL_MARKS)
        self._orders = [options.date_order] if options.date_order else list(spellings.DATE_ORDERS)
        self._has_semicolons = has_semicolons
        self._mark: str | None = options.decimal
        self._witnesses: Counter[str | None] = Counter()  # cells that one mark alone reads; None speak for all
        self._with_short_years: set[str] = set()

    def read(self, frame: pd.DataFrame, kinds: Mapping[str, str | None]) -> pd.DataFrame:
        """`kinds` gives "number", "time" or "category" for each column, or None to go by its cells."""
        columns = dict(frame.items())
        tried = [
            name for name, kind in kinds.items() if kind == "number" or (not kind and not _has_codes(columns[name]))
        ]
        numbers = (
            self._read_numbers({name: columns[name] for name in tried}, all(map(kinds.get, tried))) if tried else {}
        )
        numbers = {name: each for name, each in numbers.items() if kinds[name] or _is_mostly_read(each, columns[name])}
        times: Readings = {}
        for name in [name for name, kind in kinds.items() if kind in ("time", None) and name not in numbers]:
            readings = date_readings(columns[name], self._orders)
            if kinds[name] or _is_mostly_read(readings, columns[name]):
                times[name] = readings
            else:
                _refuse_units(name, columns[name])

        read = self._settle_mark(numbers, columns) | self._settle_order(times, columns)
        for name, values in read.items():
            _refuse_unread(name, columns[name], values, "number" if name in numbers else "date", kinds[name] is None)
        read |= {name: Quantity(name, "time").write(read[name]) for name in times}
        return pd.DataFrame({name: read.get(name, columns[name]) for name in kinds}, frame.index, copy=False)

    def _read_numbers(self, columns: dict[str, pd.Series], are_known: bool) -> Readings:
        text = spellings.joined_text(list(columns.values()))
        if are_known and self._mark is None:  # a sample mostly proves the point, and saves reading all cells twice
            point, comma = map(np.isnan, number_readings(text[:: 1 + len(text) // 5000], self._marks).values())
            if np.sum(comma & ~point) >= _PROOF + np.sum(point & ~comma):
                self._mark, self._marks = "point", ["point"]
        block = {mark: each.reshape(len(columns), -1) for mark, each in number_readings(text, self._marks).items()}
        if text.null_count:
            stored = [
                [None if isinstance(c, str | bool) else as_number(c) for c in cells] for cells in columns.values()
            ]
            block = {mark: np.fmax(each, np.array(stored, dtype=float)) for mark, each in block.items()}
        return {name: {mark: block[mark][i] for mark in block} for i, name in enumerate(columns)}

    def _settle_mark(self, numbers: Readings, columns: Mapping[str, pd.Series]) -> dict[str, np.ndarray]:
        """The mark is the one that reads most cells. To settle 1,234 it needs more witnesses than typos would give."""
        self._mark = self._mark or (best[0] if len(best := _reading_most(numbers, self._marks)) == 1 else None)
        mark, other = ("comma", "point") if self._mark == "comma" else ("point", "comma")
        if len(self._marks) == 2:
            # Only among semicolons is 1,2 plainly a number. Elsewhere a few such cells may be lists of choices.
            is_odd = mark == "comma" and not self._has_semicolons
            for name, each in numbers.items():
                shown = each[mark][np.isnan(each[other]) & ~np.isnan(each[mark])]
                self._witnesses[name if is_odd and len(set(shown)) <= _FEW_LEVELS else None] += len(shown)
            for name, each in numbers.items():
                doubtful = np.flatnonzero((each[mark] < each[other]) | (each[mark] > each[other]))
                needed = min(max(len(doubtful) / 20, min(len(doubtful), 3), 1 + is_odd), _PROOF)
                if len(doubtful) and self._witnesses[name] + self._witnesses[None] < needed:
                    if mark == "point" and not self._has_semicolons:  # there 1.234 is taken at its word
                        doubtful = doubtful[columns[name].iloc[doubtful].str.contains(",").to_numpy(bool)]
                        self._mark = mark
                    for row in doubtful[:1]:
                        raise _doubt(name, columns[name], row, "--decimal", self._marks)
            self._marks = [mark] if self._witnesses[None] >= _PROOF else self._marks
        return {name: each[mark] for name, each in numbers.items()}

    def _settle_order(self, times: Readings, columns: Mapping[str, pd.Series]) -> dict[str, np.ndarray]:
        first, *others = self._orders = _reading_most(times, self._orders)
        for name, each in times.items():
            for order in others:
                for row in np.flatnonzero((each[first] != each[order]) & ~np.isnan(np.fmax(each[first], each[order]))):
                    raise _doubt(name, columns[name], row, "--date-order", self._orders)
        for name in [name for name in times if name not in self._with_short_years]:
            if pc.any(pc.match_substring_regex(typed_text(columns[name]), spellings.SHORT_YEAR)).as_py():
                self._with_short_years.add(name)
                warn_user(
                    f"Column {name!r} has years of two digits: 00 to 68 are read as 2000 to 2068, and 69 to 99 as 1969 "
                    "to 1999. Write four digits where that is wrong."
                )
        return {name: each[first] for name, each in times.items()}


def _reading_most(readings: Readings, ways: list[str]) -> list[str]:
    counts = [sum(np.count_nonzero(~np.isnan(each[way])) for each in readings.values()) for way in ways]
    return [way for way, count in zip(ways, counts, strict=True) if count == max(counts)]


def _doubt(name: str, cells: pd.Series, row: np.intp, flag: str, ways: list[str]) -> CellError:
    problem = f"can be read in more than one way, and the first {cells.index[-1]:,} lines do not settle which."
    return CellError(name, int(row), cells.iloc[row], f"{problem} Pass {' or '.join(f'{flag} {way}' for way in ways)}.")


def _has_codes(cells: pd.Series) -> bool:
    return bool(pc.any(pc.match_substring_regex(typed_text(cells), r"^0\d+$")).as_py())


def _is_mostly_read(readings: dict[str, np.ndarray], cells: pd.Series) -> bool:
    read = np.count_nonzero(~np.isnan(np.fmax.reduce(list(readings.values()))))
    return bool(read == len(cells) or (read > 0 and read >= MOSTLY * np.count_nonzero(~is_blank(typed_text(cells)))))


def _refuse_unread(name: str, cells: pd.Series, values: np.ndarray, what: str, is_guessed: bool) -> None:
    unread = np.flatnonzero(np.isnan(values))
    for row in unread[~is_blank(typed_text(cells).take(unread))][:1] if len(unread) else []:
        problem = (
            f"is not a {what} as this file writes them, and the column holds {what}s. Correct it, or leave it empty"
            + (f"; or pass --categorical {name!r}." if is_guessed else ".")
        )
        raise CellError(name, int(row), cells.iloc[row], problem)


def _refuse_units(name: str, cells: pd.Series) -> None:
    """Amounts such as "$1,200" or "12 kg" would become levels, and lose their order."""
    text = cells.reset_index(drop=True)[~is_blank(typed_text(cells))].astype("string")
    sample = text.iloc[:: max(1, len(text) // 1000)].str[:100]
    parts = sample.str.extract(_WITH_UNIT).fillna("")
    units = (parts[0] + parts[1]).loc[lambda unit: unit != ""]
    counts = units.value_counts()
    if counts.empty or counts.iloc[0] < MOSTLY * len(sample):
        return
    problem = f"is a number with the unit {counts.index[0]!r}. Remove the unit, or pass --categorical {name!r}."
    if text.nunique() > _FEW_LEVELS:
        row = units.index[units == counts.index[0]][0]
        raise CellError(name, int(row), cells.iloc[row], problem)
    warn_user(ColumnWarning(f"Column {name!r} is read as levels, though each {problem}", column=name))
