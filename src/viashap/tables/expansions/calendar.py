"""The hour, weekday, day of the month and season of a time, on the clock of its column's zone."""

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Self

import numpy as np

from viashap.tables.columns import Column, Quantity
from viashap.tables.expansions.base import Expansion
from viashap.tables.zones import clock_changes

if TYPE_CHECKING:
    from viashap.nodes import Nodes

PARTS = ("hour", "weekday", "day", "season")
MONTH_STARTS = np.cumsum([1, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30])  # of the season, which has a leap year's days

_DAY = 86_400.0
_CYCLE = 146_097  # days in 400 years, after which dates and weekdays repeat
_FARTHEST = 1e13  # seconds from 1970. A wilder time is clipped, so that its day fits a whole number
# For each part, the fewest days that the cells must span, and the most between the two closest.
_NEEDS = {"hour": (2, np.inf), "weekday": (14, 6), "day": (90, 27), "season": (540, 360)}


@dataclass(frozen=True, eq=False)
class Calendar(Expansion):
    """The zone's rules are kept, so that a later time zone database cannot change a score."""

    names: tuple[str, ...]
    changes: np.ndarray  # as `clock_changes` gives them
    offsets: np.ndarray

    kind = "calendar"

    @classmethod
    def fit(cls, position: int, column: Quantity, seconds: np.ndarray) -> Self | None:
        """With the parts that the span and the resolution of the training cells support, if any."""
        whole = cls(position, PARTS, *clock_changes(column.zone))
        seconds = np.unique(seconds[(seconds >= column.low) & (seconds <= column.high)])
        days, hours = whole.days_and_hours(seconds)
        days = np.unique(days)
        if len(days) < 2:
            return None
        span = np.ptp(days)
        gap = np.diff(days).min()
        names = [name for name, (least, most) in _NEEDS.items() if span >= least and gap <= most]
        # Midnight in UTC, seen from another zone, moves by an hour with the season and is no time of day.
        names = [name for name in names if name != "hour" or (np.ptp(hours) and np.ptp(seconds % _DAY))]
        return cls(position, tuple(names), whole.changes, whole.offsets) if names else None

    @property
    def count(self) -> int:
        return len(self.names)

    def check(self, column: Column) -> bool:
        is_finite = all(each.dtype == float and np.isfinite(each).all() for each in (self.changes, self.offsets))
        is_in_order = self.changes.ndim == 1 and (np.diff(self.changes) > 0).all()
        has_parts = 0 < self.count == len(set(self.names) & set(PARTS))
        fits = self.offsets.shape == (len(self.changes) + 1,) and (np.abs(self.offsets) < _DAY).all()
        return bool(column.kind == "time" and is_finite and is_in_order and has_parts and fits)

    def days_and_hours(self, seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        local = seconds.clip(-_FARTHEST, _FARTHEST) + self.offsets[self.changes.searchsorted(seconds, "right")]
        days = np.floor(local / _DAY)
        return days.astype(np.int64), (local - days * _DAY) / 3600

    def parts(self, cells: np.ndarray) -> np.ndarray:
        days, hours = self.days_and_hours(np.nan_to_num(cells))
        parts = [hours if name == "hour" else _cycle()[name][days % _CYCLE] for name in self.names]
        return np.where(np.isnan(cells), np.nan, parts).T

    def write_parts(self, node: "Nodes", cells: str) -> str:
        is_missing = node("IsNaN", cells)
        seconds = node("Clip", node("Where", is_missing, 0.0, cells), -_FARTHEST, _FARTHEST)
        is_past = node("GreaterOrEqual", node("Unsqueeze", seconds, [1]), np.append(-np.inf, self.changes))
        steps = node("Mul", node.cast(is_past, np.float64), np.diff(self.offsets, prepend=0))
        local = node("Add", seconds, node("ReduceSum", steps, [1], keepdims=0))
        days = node("Floor", node("Div", local, _DAY))
        hours = node("Div", node("Sub", local, node("Mul", days, _DAY)), 3600.0)
        day = node.cast(days, np.int64)
        parts = [
            hours if name == "hour" else node.cast(node("Gather", _cycle()[name], node("Mod", day, _CYCLE)), np.float64)
            for name in self.names
        ]
        columns = (node("Unsqueeze", node("Where", is_missing, np.nan, part), [1]) for part in parts)
        return node("Concat", *columns, axis=1)


@cache
def _cycle() -> dict[str, np.ndarray]:
    """The parts of each day from 1 January 1970, a Thursday. Each counts from 1."""
    days = np.arange(_CYCLE)
    months = days.astype("datetime64[D]").astype("datetime64[M]")
    of_month = days - months.astype("datetime64[D]").astype(int)
    parts = {
        "weekday": (days + 3) % 7 + 1,
        "day": of_month + 1,
        "season": MONTH_STARTS[months.astype(int) % 12] + of_month,
    }
    return {name: part.astype(np.int16) for name, part in parts.items()}
