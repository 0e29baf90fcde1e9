"""What each inner column of a scorecard holds: a column's own cell, its special codes, or a part of its calendar."""

from typing import NamedTuple

from viashap.model.base import Model
from viashap.tables.columns import Category, Column, Quantity
from viashap.tables.encoder import Encoder
from viashap.tables.expansions.calendar import Calendar
from viashap.tables.expansions.special_codes import SpecialCodes

CELL = "cell"
SPECIAL_CODES = SpecialCodes.kind

_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_RANGES = {"hour": (0.0, 24.0), "day": (1.0, 31.0), "season": (1.0, 366.0)}
_TITLES = {"hour": "hour", "weekday": "weekday", "day": "day of the month", "season": "time of year"}


class Part(NamedTuple):
    owner: int  # the position of the column that it comes from
    role: str  # `CELL`, `SPECIAL_CODES`, or a part of the calendar such as "weekday"
    column: Column  # describes its cells, under the name that a card prints


def part_of(model: Model, inner: int) -> Part:
    columns = model.encoder.columns
    return Part(inner, CELL, columns[inner]) if inner < len(columns) else parts_of(model.encoder)[inner]


def parts_of(encoder: Encoder) -> list[Part]:
    parts = [Part(position, CELL, column) for position, column in enumerate(encoder.columns)]
    for expansion in encoder.expansions:
        owner = encoder.columns[expansion.column]
        if isinstance(expansion, Calendar):
            parts += [Part(expansion.column, role, _calendar_part(owner, role)) for role in expansion.names]
        elif isinstance(expansion, SpecialCodes):
            parts.append(Part(expansion.column, SPECIAL_CODES, expansion.described))
        else:
            parts += [Part(expansion.column, expansion.kind, Quantity(owner.name, "number"))] * expansion.count
    return parts


def _calendar_part(owner: Column, role: str) -> Column:
    name = f"{owner.name} ({_TITLES[role]})"
    if role == "weekday":
        return Category(name, _WEEKDAYS, owner.has_missing)
    low, high = _RANGES[role]
    return Quantity(name, "number", (low + high) / 2, (high - low) / 2, low, high, owner.has_missing, ends=(low, high))
