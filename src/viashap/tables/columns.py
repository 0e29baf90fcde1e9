"""The kinds of column. Each reads cells as float64, NaN for missing, and knows which number means absent."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal, NoReturn

import numpy as np
import pandas as pd

from viashap.notices import InputError
from viashap.tables import headers
from viashap.tables.amounts import CLOCK, DECIMAL_MARKS, PERCENT, DecimalMark, as_amount, typed_amount, unit_of
from viashap.tables.cells import BOOLEAN_TWINS, as_level, as_number, as_time, as_timestamp, convert, holds_durations
from viashap.tables.dates import DATE_ORDERS, POSIX_LATEST_YEAR, as_iso
from viashap.tables.table import Cells
from viashap.tables.zones import Zone, as_tzinfo, from_local_clock

ABSENT_LEVEL = "<absent>"

LeftOut = Literal["person", "id"]  # why a column is not learned from: its cells name people, or only name rows
_REASONS_TO_LEAVE_OUT = (None, "person", "id")
_LETTERS_OF_A_WORD = 3  # shorter levels may be codes, whose case counts
_MOST_RESPELLED_LEVELS = 100  # each spelling lengthens a query, and longer lists are seldom typed by hand
_SECONDS_A_DAY = 86_400
_MANY_FRACTIONS = 20  # this many different percentages, all below 1, are no chance in a column whose mean is far above


class CellError(InputError):
    """A cell that its column cannot hold. `row` is its position among the rows given."""

    column: str
    row: int

    def __init__(self, column: str, row: int, cell: Any, problem: str, advice: str = "") -> None:
        self.cell = cell.item() if isinstance(cell, np.number) else cell
        self.problem = problem
        super().__init__(f"Column {column!r}, row {row}: {self.cell!r} {problem}", advice, column, row)
        self.args = column, row, self.cell, problem, advice  # from which a pickle builds it again


@dataclass(frozen=True)
class Quantity:
    """Numbers, or times as seconds. An absent cell is `centre`. Networks clip to [low, high], and divide by `scale`."""

    name: str
    kind: Literal["number", "time"]
    centre: float = 0.0
    scale: float = 1.0
    low: float = 0.0
    high: float = 0.0
    has_missing: bool = False
    was_empty: bool = False  # in training, which leaves its kind a guess: any later cell is accepted
    # Format 1 did not keep these.
    ends: tuple[float, float] | None = None  # the least and the greatest training cell
    is_duration: bool | None = None
    zone: Zone | None = None  # of times; their numbers are in UTC all the same
    # Format 2 did not keep these.
    reads_local_times: bool = False  # a time that names no zone is on the clock of `zone`, and not in UTC
    date_order: str | None = None  # of text such as 01/02/2024
    latest_year: int | None = POSIX_LATEST_YEAR  # that a year of two digits can mean. None refuses such years
    unit: str = ""  # that the training cells were typed with, as `Amount` has it
    decimal_mark: DecimalMark = "point"
    special_codes: tuple[float, ...] = ()  # cells that stand outside the order, and outside the statistics above
    unseen_codes: tuple[float, ...] = ()  # those of them that no training row had
    is_time_column: bool = False  # its trend goes on, so later cells are expected
    left_out: LeftOut | None = None

    def read(self, cells: Cells) -> np.ndarray:
        if self.left_out:
            return np.full(len(cells), math.nan)
        numbers = self._read_times(cells) if self.kind == "time" else self._read_numbers(cells)
        if np.count_nonzero(np.isinf(numbers)):
            self._refuse(
                cells, np.isinf(numbers).argmax(), "is infinite. Replace it with a finite number, or with NaN."
            )
        return numbers

    @property
    def varies(self) -> bool:
        """Whether it told any two training rows apart."""
        return self.low < self.high or self.has_missing or len(self.unseen_codes) < len(self.special_codes)

    def is_special(self, numbers: np.ndarray) -> np.ndarray:
        """Where what `read` gave is a special code."""
        return np.isin(numbers, self.special_codes)

    def typed(self, number: float) -> str | None:
        """As the training cells were typed, such as "$37,053" or "09:30". None if they had no unit."""
        if not self.unit or not math.isfinite(number) or number in self.special_codes:
            return None
        return typed_amount(number, self.unit)

    def write(self, numbers: np.ndarray) -> Cells:
        if self.kind == "time":
            times = np.round(numbers * 1e6).astype("datetime64[us]")
            if self.zone is None:
                return times
            return pd.DatetimeIndex(times, tz="UTC").tz_convert(as_tzinfo(self.zone)).array
        return np.round(numbers * 1e6).astype("timedelta64[us]") if self.is_duration else numbers

    def centred_on(self, cell: float) -> "Quantity":
        """A time or a duration is rounded, so that the baseline reads back exactly from how it is written."""
        if self.kind == "time":
            cell = round(cell)
        elif self.is_duration:
            cell = round(cell, 6)
        return replace(self, centre=float(np.clip(cell, self.low, self.high)))

    def with_round_ends(self) -> "Quantity":
        """The least and the greatest cell are each one row's, so they are rounded outward before they are stored."""
        if self.ends is None or self.ends[0] == self.ends[1]:
            return self
        unit = _SECONDS_A_DAY if self.kind == "time" else 1
        # A tenth of the deviation or less, so that ages, years and flags keep their ends.
        step = unit * Decimal(10) ** math.floor(math.log10(self.scale) - math.log10(10 * unit))
        return replace(
            self,
            low=_rounded(self.low, step, math.floor),
            high=_rounded(self.high, step, math.ceil),
            ends=(_rounded(self.ends[0], step, math.floor), _rounded(self.ends[1], step, math.ceil)),
        )

    @property
    def plausible(self) -> tuple[float, float]:
        """A cell past these is outside the training range by more than its length, or is negative where none was.

        In a column such as a year, whose trend the model does not follow, any later cell is past them.
        """
        if self.ends is None or self.ends[0] == self.ends[1]:
            return -math.inf, math.inf
        least, most = self.ends
        length = most - least
        lowest = max(least - length, 0) if least >= 0 and self.kind == "number" else least - length
        if self.is_time_column:
            return lowest, math.inf
        counts_time = self.kind == "number" and least % 1 == most % 1 == 0 and headers.holds_times(self.name)
        return lowest, most if counts_time else most + length

    def is_sound(self) -> bool:
        """Whether the fields fit together: a file can hold anything."""
        least, most = (self.low, self.high) if self.ends is None else map(float, self.ends)
        flags = (self.was_empty, self.reads_local_times, self.is_time_column)
        checks = [
            self.kind in ("number", "time"),
            0 < self.scale < math.inf,
            -math.inf < least <= self.low <= self.centre <= self.high <= most < math.inf,
            all(isinstance(flag, bool) for flag in flags) and isinstance(self.is_duration, bool | None),
            not self.reads_local_times if self.zone is None else bool(as_tzinfo(self.zone)),
            self.date_order in (None, *DATE_ORDERS) and isinstance(self.latest_year, int | None),
            isinstance(self.unit, str) and self.decimal_mark in DECIMAL_MARKS,
            all(isinstance(code, float) and math.isfinite(code) for code in self.special_codes),
            len(set(self.special_codes)) == len(self.special_codes),
            set(self.unseen_codes) <= set(self.special_codes),
        ]
        return all(checks)

    def _read_numbers(self, cells: Cells) -> np.ndarray:
        if self.is_duration is not None and holds_durations(cells) != self.is_duration:
            filled = np.flatnonzero(np.isfinite(convert(cells, as_number)[0]))
            if len(filled) and self.is_duration:
                self._refuse(cells, filled[0], "is a plain number, and this column holds durations. Convert it.")
            if len(filled):
                self._refuse(cells, filled[0], "is a duration, and this column holds plain numbers. Convert it.")
        if cells.dtype.kind in "fiub":
            numbers = cells.astype(float) if isinstance(cells, np.ndarray) else cells.to_numpy(float, na_value=math.nan)
            if self.special_codes and cells.dtype.kind == "f" and cells.dtype.itemsize == 4:
                for code in self.special_codes:  # float32 rounds a code such as 999.9
                    numbers = np.where(numbers == float(np.float32(code)), code, numbers)
        else:
            numbers, unread = convert(cells, self._as_number)
            if len(unread) and not self.was_empty:
                self._refuse_number(cells, unread[0])
        if self.unit == PERCENT:
            self._refuse_fractions(cells, numbers)
        return numbers

    def _as_number(self, cell: Any) -> float | None:
        amount = as_amount(cell, self.decimal_mark)
        if amount is None:  # a program writes 1.5, whatever the mark of the training cells
            return as_number(cell)
        return amount if self._takes_unit(unit_of(amount)) else None

    def _takes_unit(self, unit: str) -> bool:
        if self.unit:
            return unit in ("", self.unit)
        if not unit or self.ends is None:
            return True
        # Plain numbers this small may have been fractions, for which 5% is 0.05.
        return unit != CLOCK and (unit != PERCENT or abs(self.centre) + self.scale > 1)

    def _refuse_number(self, cells: Cells, row: int) -> NoReturn:
        unit = unit_of(as_amount(cells[row], self.decimal_mark))
        if unit and self.unit:
            self._refuse(cells, row, f"has the unit {unit!r}, and this column has {self.unit!r}. Convert it.")
        if unit:
            self._refuse(cells, row, f"has the unit {unit!r}, and training had plain numbers. Write it as they were.")
        advice = "Correct it, or fit with the column in {categorical}."
        self._refuse(cells, row, "is not a number, and this column holds numbers.", advice)

    def _refuse_fractions(self, cells: Cells, numbers: np.ndarray) -> None:
        """A workbook shows 14.9% and holds 0.149, which this column would take for 0.149%."""
        small = np.flatnonzero((numbers != 0) & (np.abs(numbers) < 1))
        if self.ends is None or not len(small) or (np.abs(numbers) > 1).any():
            return
        is_below_all = self.ends[0] >= 1 and not self.is_special(numbers[small]).all()
        are_many = self.centre > 5 and len(np.unique(numbers[small])) >= _MANY_FRACTIONS
        if (is_below_all or are_many) and not unit_of(as_amount(cells[small[0]], self.decimal_mark)):
            problem = "looks like a fraction, and this column holds percentages. Write 0.149 as 14.9 or as '14.9%'."
            self._refuse(cells, small[0], problem)

    def _read_times(self, cells: Cells) -> np.ndarray:
        if cells.dtype.kind == "M":
            series = pd.Series(cells)
            times = pd.to_datetime(series, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
            seconds = np.where(np.isnat(times), math.nan, times.astype(np.int64) / 1e6)
            if self.reads_local_times and self.zone is not None and _names_no_zone(series.dtype):
                return from_local_clock(seconds, self.zone)
            return seconds
        seconds, unread = convert(cells, self._as_seconds)
        if len(unread) and not self.was_empty:
            advice = "Write it as 2024-12-31, or fit with the column in {categorical}."
            self._refuse(cells, unread[0], "is not a date, and this column holds dates.", advice)
        return seconds

    def _as_seconds(self, cell: Any) -> float | None:
        time = self.as_timestamp(cell)
        if time is None:
            return as_time(cell)  # which tells a missing cell from one that is no date
        if time.tz is None and self.reads_local_times and self.zone is not None:
            return float(from_local_clock(np.array(time.timestamp()), self.zone))
        return time.timestamp()

    def as_timestamp(self, cell: Any) -> pd.Timestamp | None:
        """One cell of a column of times, with the zone that it names itself."""
        return as_timestamp(cell) or as_timestamp(as_iso(cell, self.date_order, self.latest_year))

    def _refuse(self, cells: Cells, row: Any, problem: str, advice: str = "") -> NoReturn:
        raise CellError(self.name, int(row), cells[row], problem, advice)


def _rounded(number: float, step: Decimal, to_whole: Callable[[Decimal], int]) -> float:
    """In decimals, where 0.3 is a multiple of 0.1."""
    rounded = float(to_whole(Decimal(repr(number)) / step) * step)
    return rounded if math.isfinite(rounded) else number


def _names_no_zone(dtype: Any) -> bool:
    return getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None) is None


@dataclass(frozen=True)
class Category:
    """Levels, numbered from 1. Code 0 is absent; levels too rare to keep share it."""

    name: str
    levels: tuple[str, ...]
    has_missing: bool = False
    is_pooled: bool = False
    kind: Literal["category"] = "category"
    left_out: LeftOut | None = None  # it then has no levels, and only tells missing from present
    takes_respellings: bool = False  # such as "RENT" for "rent". Formats 1 and 2 did not

    UNSEEN = -1.0
    centre = 0.0
    scale = 1.0
    low = 0.0
    plausible = -math.inf, math.inf

    @property
    def high(self) -> float:
        # One level and nothing else is a constant: clipping makes it absent.
        return float(len(self.levels)) if len(self.levels) + self.has_missing + self.is_pooled > 1 else 0.0

    @property
    def varies(self) -> bool:
        return self.low < self.high or self.has_missing

    def read(self, cells: Cells) -> np.ndarray:
        # Such cells are numbered already, with −1 for missing. Every category is read, so they must be few.
        if isinstance(cells, pd.Categorical) and len(cells.categories) <= len(cells):
            return np.array([*map(self._code, cells.categories), math.nan])[cells.codes]
        return convert(cells, self._code)[0]

    def is_sound(self) -> bool:
        """As `Quantity.is_sound`."""
        are_levels = all(isinstance(level, str) for level in self.levels)
        are_flags = isinstance(self.is_pooled, bool) and isinstance(self.takes_respellings, bool)
        return are_levels and are_flags and not (self.left_out and self.levels)

    def write(self, codes: np.ndarray) -> Cells:
        return self._labels[np.nan_to_num(np.maximum(codes, 0), nan=-1).astype(int)]

    @cached_property
    def _labels(self) -> np.ndarray:
        return np.array([ABSENT_LEVEL, *self.levels, None], dtype=object)

    @cached_property
    def codes(self) -> dict[str | None, float]:
        """Of each spelling that `as_level` can give."""
        codes: dict[Any, float] = {level: i + 1.0 for i, level in enumerate(self.levels)}
        twins = {twin: codes[level] for level, twin in BOOLEAN_TWINS.items() if level in codes}
        return {None: math.nan, ABSENT_LEVEL: 0.0} | self._respellings() | twins | codes

    def _respellings(self) -> dict[str, float]:
        """Each level in another case, or with a stray space. They are listed, so that ONNX and SQL know them too."""
        if not self.takes_respellings or len(self.levels) > _MOST_RESPELLED_LEVELS:
            return {}
        lookalikes = Counter(level.strip().lower() for level in self.levels)
        respellings: dict[str, float] = {}
        for code, level in enumerate(self.levels, 1):
            word = level.strip()
            # Codes such as "a" and "A" can differ on purpose.
            if lookalikes[word.lower()] == 1 and sum(map(str.isalpha, word)) >= _LETTERS_OF_A_WORD:
                spellings = [word, word.lower(), word.upper(), word.title(), word.capitalize(), f" {word}", f"{word} "]
                respellings |= {text: float(code) for text in spellings if as_level(text) == text}
        return respellings

    def _code(self, cell: Any) -> float:
        if type(cell) is str and cell in self.codes:
            return self.codes[cell]
        try:
            return self.codes.get(as_level(cell), self.UNSEEN)
        except (TypeError, ValueError) as error:
            raise type(error)(f"Column {self.name!r}: {error}") from None


@dataclass(frozen=True)
class Text(Category):
    """Free text, whose words a `Lexicon` scores. It has no levels: its own number only tells missing from present."""

    kind: Literal["text"] = "text"  # type: ignore[assignment]

    UNSEEN = 0.0  # new text is what such a column is for


Column = Quantity | Category


def column_from_dict(fields: dict[str, Any]) -> Column:
    lists: dict[str, Any] = {
        name: tuple(fields[name]) for name in ("levels", "special_codes", "unseen_codes") if name in fields
    }
    kinds: dict[str, type[Column]] = {"category": Category, "text": Text}
    column = kinds.get(fields["kind"], Quantity)(**fields | lists)
    has_basics = isinstance(column.name, str) and isinstance(column.has_missing, bool)
    if not (has_basics and column.left_out in _REASONS_TO_LEAVE_OUT and column.is_sound()):
        raise ValueError(f"the column {column.name!r} has an impossible description")
    return column
