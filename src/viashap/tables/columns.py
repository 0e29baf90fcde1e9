"""The kinds of column. Each reads cells as float64, NaN for missing, and knows which number means absent."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from viashap.notices import InputError
from viashap.tables.cells import BOOLEAN_TWINS, as_level, as_number, as_time, convert, holds_durations
from viashap.tables.table import Cells
from viashap.tables.zones import Zone, as_tzinfo

ABSENT_LEVEL = "<absent>"


class CellError(InputError):
    """A cell that its column cannot hold. `row` is its position among the rows given."""

    column: str
    row: int

    def __init__(self, column: str, row: int, cell: Any, problem: str, advice: str = "") -> None:
        self.cell, self.problem = cell.item() if isinstance(cell, np.number) else cell, problem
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

    def read(self, cells: Cells) -> np.ndarray:
        numbers = self._read_times(cells) if self.kind == "time" else self._read_numbers(cells)
        if np.count_nonzero(np.isinf(numbers)):
            row = int(np.isinf(numbers).argmax())
            raise CellError(self.name, row, cells[row], "is infinite. Replace it with a finite number, or with NaN.")
        return numbers

    def write(self, numbers: np.ndarray) -> Cells:
        if self.kind == "time":
            times = np.round(numbers * 1e6).astype("datetime64[us]")
            return (
                times if self.zone is None else pd.DatetimeIndex(times, tz="UTC").tz_convert(as_tzinfo(self.zone)).array
            )
        return np.round(numbers * 1e6).astype("timedelta64[us]") if self.is_duration else numbers

    def centred_on(self, cell: float) -> "Quantity":
        """A time or a duration is rounded, so that the baseline reads back exactly from how it is written."""
        cell = round(cell) if self.kind == "time" else round(cell, 6) if self.is_duration else cell
        return replace(self, centre=float(np.clip(cell, self.low, self.high)))

    @property
    def plausible(self) -> tuple[float, float]:
        """A cell past these is far outside the training range: by more than its length, or below 0 where none was."""
        if self.ends is None or self.ends[0] == self.ends[1]:
            return -math.inf, math.inf
        (least, most), length = self.ends, self.ends[1] - self.ends[0]
        return max(least - length, -length / 50) if least >= 0 else least - length, most + length

    def _read_numbers(self, cells: Cells) -> np.ndarray:
        if self.is_duration is not None and holds_durations(cells) != self.is_duration:
            for row in np.flatnonzero(np.isfinite(convert(cells, as_number)[0]))[:1]:
                given, held = ("a plain number", "durations") if self.is_duration else ("a duration", "plain numbers")
                raise CellError(
                    self.name, int(row), cells[row], f"is {given}, and this column holds {held}. Convert it."
                )
        if cells.dtype.kind in "fiub":
            return cells.astype(float) if isinstance(cells, np.ndarray) else cells.to_numpy(float, na_value=math.nan)
        numbers, unread = convert(cells, as_number)
        if len(unread) and not self.was_empty:
            raise CellError(
                self.name,
                int(unread[0]),
                cells[unread[0]],
                "is not a number, and this column holds numbers.",
                "Correct it, or fit with the column in {categorical}.",
            )
        return numbers

    def _read_times(self, cells: Cells) -> np.ndarray:
        if cells.dtype.kind == "M":
            times = pd.to_datetime(pd.Series(cells), utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
            return np.where(np.isnat(times), math.nan, times.astype(np.int64) / 1e6)
        numbers, unread = convert(cells, as_time)
        if len(unread) and not self.was_empty:
            raise CellError(
                self.name,
                int(unread[0]),
                cells[unread[0]],
                "is not a date, and this column holds dates.",
                "Write it as 2024-12-31, or fit with the column in {categorical}.",
            )
        return numbers


@dataclass(frozen=True)
class Category:
    """Levels, numbered from 1. Code 0 is absent; levels too rare to keep share it."""

    name: str
    levels: tuple[str, ...]
    has_missing: bool = False
    is_pooled: bool = False
    kind: Literal["category"] = "category"

    UNSEEN = -1.0
    centre = 0.0
    scale = 1.0
    low = 0.0
    plausible = -math.inf, math.inf

    @property
    def high(self) -> float:
        # One level and nothing else is a constant: clipping makes it absent.
        return float(len(self.levels)) if len(self.levels) + self.has_missing + self.is_pooled > 1 else 0.0

    def read(self, cells: Cells) -> np.ndarray:
        return convert(cells, self._code)[0]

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
        return {None: math.nan, ABSENT_LEVEL: 0.0} | twins | codes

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
    column: Column
    if fields["kind"] in ("category", "text"):
        column = replace((Text if fields["kind"] == "text" else Category)(**fields), levels=tuple(fields["levels"]))
        is_sound = all(isinstance(level, str) for level in column.levels) and isinstance(column.is_pooled, bool)
    else:
        column = Quantity(**fields)
        is_sound = column.kind in ("number", "time") and 0 < column.scale < math.inf
        is_sound = is_sound and -math.inf < column.low <= column.centre <= column.high < math.inf
        least, most = (column.low, column.high) if column.ends is None else map(float, column.ends)
        is_sound = is_sound and -math.inf < least <= column.low <= column.high <= most < math.inf
        is_sound = is_sound and isinstance(column.was_empty, bool) and isinstance(column.is_duration, bool | None)
        is_sound = is_sound and (column.zone is None or bool(as_tzinfo(column.zone)))
    if not (is_sound and isinstance(column.name, str) and isinstance(column.has_missing, bool)):
        raise ValueError(f"the column {column.name!r} has an impossible description")
    return column
