"""SQL that reads a cell of the user's table as the encoder does, whatever type the table gives it."""

import math
import re
from collections import defaultdict
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np
from sqlglot import exp

from viashap.export.sql_select import Select, case, number, ratio
from viashap.notices import InputError
from viashap.tables.amounts import CLOCK
from viashap.tables.cells import MISSING_MARKS, as_level, as_number
from viashap.tables.columns import Category, Column, Quantity
from viashap.tables.zones import clock_changes

# A number with a zero in front, such as 007, is a code. No column of numbers can hold it.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_HOUR = 3600


def read_cell(select: Select, column: Column, name: str) -> Any:
    """A number, a time's seconds or a level's text, and NULL for a missing cell. Its steps are named after `name`."""
    cell = select.source(column.name)
    if isinstance(column, Category):
        return select.step(name, _level(select, column, cell))
    if column.kind == "time" or column.is_duration:
        return _time(select, column, cell, name)
    if column.unit == CLOCK:
        return select.step(name, _hours(select, cell))
    return select.step(name, _amount(select, column, cell))


def read_exposure(select: Select, column: str) -> Any:
    """Python refuses an exposure that is missing or not above 0. A query cannot, so it gives that row NULL."""
    exposure = select.step("exposure", _number(select, select.source(column)))
    return case([(exposure > number(0), exposure)])


@lru_cache(maxsize=2)  # A pair asks for them again in each row of its table.
def spellings(column: Category) -> dict[str, list[str]]:
    """The texts that stand for each level. A whole number may have a point, and a flag may be held as a number."""
    known = [*column.levels, *(text for text in column.codes if text is not None)]
    variants = (each for text in known for each in (text, text.lower(), text.upper(), f"{text}.0", f"{text}.00"))
    texts = list(dict.fromkeys(variants))
    found: dict[str, list[str]] = {level: [] for level in column.levels}
    for text, code in zip(texts, column.read(np.array(texts, dtype=object)), strict=True):
        if code > 0:
            found[column.levels[int(code) - 1]].append(text)
    for level, own in found.items():
        if _DATE.fullmatch(level) and f"{level} 00:00:00" not in found:
            own.append(f"{level} 00:00:00")
    return found


def _number(select: Select, cell: Any) -> Any:
    return _unless_marked_missing(cell, select.dialect.filled(select.dialect.number, cell))


def _amount(select: Select, column: Quantity, cell: Any) -> Any:
    """Text such as $1,234 or (5.6%) first loses its unit and its thousands marks."""
    if not column.unit and column.decimal_mark == "point":
        return _number(select, cell)
    text = exp.cast(cell, "text")
    thousands, point = (",", ".") if column.decimal_mark == "point" else (".", ",")
    signs = [column.unit, ","] if column.unit else [","]
    is_typed = _replaced(select, text, dict.fromkeys(signs, "")).neq(text)
    plain = {thousands: "", point: ".", " ": "", "\xa0": "", "(": "-", ")": ""}
    digits = _replaced(select, text, {column.unit: ""} | plain)
    return case([(is_typed, select.dialect.filled(select.dialect.number, digits))], _number(select, cell))


def _replaced(select: Select, text: Any, replacements: dict[str, str]) -> Any:
    for old, new in replacements.items():
        if old not in ("", new):
            text = exp.Replace(this=text.copy(), expression=select.text(old), replacement=select.text(new))
    return text


def _hours(select: Select, cell: Any) -> Any:
    """Since midnight, from a TIME, from text such as 09:30, or from a number of them."""
    text = exp.cast(cell, "text")
    seconds = select.dialect.filled(select.dialect.clock_seconds, text)
    return case([(text.like("%:%"), ratio(seconds, number(_HOUR)))], _number(select, text))


def _time(select: Select, column: Quantity, cell: Any, name: str) -> Any:
    """Seconds since 1970, or those of a duration."""
    dialect = select.dialect
    if column.is_duration and not dialect.has_intervals:
        message = f"Column {column.name!r} holds durations, which {dialect.name} has no one type for."
        raise InputError(message, "Fit on a number of days.", column=column.name)
    template = dialect.seconds if column.zone is not None else dialect.bare_seconds or dialect.seconds
    seconds = _unless_marked_missing(cell, dialect.filled(template, cell))
    if column.zone is None or not column.reads_local_times:
        return select.step(name, seconds)
    # The zone's rules are written out, since SQLite has none, and another engine's may differ from Python's.
    changes, offsets = clock_changes(column.zone)
    on_clock = select.step(f"{name}_as_given", seconds)
    has_zone = select.step(f"{name}_has_zone", dialect.filled(dialect.has_zone, cell))
    offset = stepwise(on_clock, changes + np.maximum(offsets[:-1], offsets[1:]), offsets)
    return select.step(name, case([(has_zone, on_clock)], on_clock - offset))


def stepwise(value: Any, edges: Any, heights: np.ndarray) -> Any:
    """The height of the interval that holds the value. There is one more height than there are edges."""
    branches = [(value < number(edge), number(height)) for edge, height in zip(edges, heights, strict=False)]
    return case(branches, number(heights[-1]))


def _unless_marked_missing(cell: Any, value: Any) -> Any:
    """Blank text and marks such as NA would be an error in a cast."""
    text = exp.Lower(this=exp.Trim(this=exp.cast(cell, "text")))
    return case([(exp.not_(text.isin(*sorted(MISSING_MARKS))), value)])


def _level(select: Select, column: Category, cell: Any) -> Any:
    """Text stays as it is. Numbers and padded text are first turned into the level that they stand for."""
    dialect = select.dialect
    text = exp.cast(cell, "text")
    # Among levels that are all numbers, NaN is a missing number and not a word.
    are_numbers = np.isfinite(np.array([as_number(level) for level in column.levels], float)).all()
    blanks = ["", "nan", "NaN", "-nan"] if are_numbers else [""]
    branches = [(exp.Trim(this=text.copy()).isin(*blanks), exp.Null())]

    # An engine writes 2.5 as 2.500 or 10010001 as 1.0010001E7, by the type of its column.
    if numbered := _levels_by_number(column):
        # The text keeps a float32's own digits, and unlike a date or a flag it can be cast in every engine.
        value = exp.cast(cell if dialect.rounds_text else text, "double")
        levels = [(number(own), select.text(level)) for own, level in numbered.items()]
        branches.append((dialect.filled(dialect.is_number, cell), case(levels, text, of=value)))

    padded = [level for level in column.levels if level.endswith(" ")]
    if dialect.is_padded is not None and padded:
        levels = [(select.text(level.rstrip(" ")), select.text(level)) for level in padded]
        branches.append((dialect.filled(dialect.is_padded, cell), case(levels, text, of=text)))
    if dialect.may_pad:
        if padded:
            branches.append((text.isin(*map(select.text, padded)), text))
        return case(branches, exp.Trim(this=text, position="TRAILING"))
    return case(branches, text)


def _levels_by_number(column: Category) -> dict[float, str]:
    """The level that each number stands for. Long codes that a double cannot tell apart are left to their text."""
    candidates: dict[float, list[str]] = defaultdict(list)
    for level in column.codes:
        if level is not None and _PLAIN_NUMBER.fullmatch(level) and math.isfinite(float(level)):
            candidates[float(level)].append(level)
    return {
        value: next((level for level in levels if level == as_level(value)), levels[0])
        for value, levels in candidates.items()
        if len(set(map(Decimal, levels))) == 1
    }
