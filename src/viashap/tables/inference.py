"""Decide what kind of column some training cells are, and learn its statistics."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from viashap.limits import MAX_COMMON_LEVELS, MAX_LEVELS
from viashap.notices import ColumnWarning, InputError, warn_user
from viashap.tables.cells import BOOLEAN_TWINS, FLAGS, as_level, as_number, as_time, distinct, holds_durations
from viashap.tables.columns import ABSENT_LEVEL, Category, Column, Quantity, Text
from viashap.tables.table import Cells
from viashap.tables.words import is_free_text
from viashap.tables.zones import zone_of

MOSTLY = 0.9  # with this share of numbers or dates, the other cells are mistakes rather than levels
_LEADING_ZERO = re.compile(r"\s*0\d+\s*")
_WRITTEN_QUANTITY = re.compile(r"\W*\d[\d\W]*+[^\W\d]{0,3}\s*")  # 1,250.00  $12  45%  31/12/2024  12 kg
_OUTLIER_REACH = 30
_PLACEHOLDER_RATIO = 1e6
_ID_LEVELS = 50  # more levels than this, and a new one in this share of the rows, is an id
_ID_SHARE, _ID_SHARE_OF_MANY_LEVELS = 0.5, 0.9
_ID_NAME = re.compile(r"(^|[\W_])(id|Id|ID)$|[a-z](Id|ID)$")
_POOLED_BELOW = 5
_DROP_ID = "{drop} if it only names the row."


def learn_column(
    name: str, cells: Cells, weights: np.ndarray, chosen: Literal["category", "text", None], may_expand: bool
) -> Column:
    """`chosen` is the kind that the user named. Only a model that `may_expand` takes free text and very many levels."""
    if cells.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: column {name!r}. Pass its real and imaginary parts.")
    kind = "category" if chosen else infer_kind(cells)
    if kind == "category":
        return _learn_category(name, cells if weights.all() else cells[weights > 0], chosen, may_expand)
    return _learn_quantity(Quantity(name, kind), cells, weights)


def at_median(column: Column, cells: Cells, weights: np.ndarray) -> Column:
    if isinstance(column, Category) or column.was_empty:
        return column
    numbers = column.read(cells)
    present = ~np.isnan(numbers)
    median = np.quantile(numbers[present], 0.5, method="inverted_cdf", weights=weights[present])
    return column.centred_on(float(median))


def in_order(column: Column, cells: Cells) -> Column:
    """A flag's "no" comes before its "yes", and an ordered category keeps its order."""
    if not isinstance(column, Category):
        return column
    is_text = isinstance(column, Text)
    if not is_text and isinstance(cells.dtype, pd.CategoricalDtype) and cells.dtype.ordered:
        positions = {as_level(level): position for position, level in enumerate(cells.dtype.categories)}
        return replace(column, levels=tuple(sorted(column.levels, key=lambda level: positions.get(level, -1))))
    if is_text or not any({level.lower() for level in column.levels} <= set(flag) for flag in FLAGS):
        advice = "Pass it as numbers or as an ordered category, or leave it out of {monotone}."
        raise InputError(
            f"Column {column.name!r} cannot be monotone: its levels have no order.",
            advice,
            column.name,
            parameter="monotonic_cst",
        )
    return replace(column, levels=tuple(sorted(column.levels, key=str.lower)))


def infer_kind(cells: Cells) -> Literal["number", "time", "category"]:
    if isinstance(cells.dtype, pd.CategoricalDtype) or cells.dtype.kind == "b":
        return "category"
    if cells.dtype.kind in "fium":
        return "number"
    if cells.dtype.kind == "M":
        return "time"
    positions, different = distinct(cells)
    if any(_is_code(cell) or isinstance(cell, list | dict | set | np.ndarray) for cell in different):
        return "category"
    counts = np.bincount(positions, minlength=len(different))
    if _is_mostly([as_number(cell) for cell in different], counts):
        return "number"
    return "time" if _is_mostly([as_time(cell) for cell in different], counts) else "category"


def centre_and_scale(values: np.ndarray, weights: np.ndarray) -> tuple[float, float, float, float]:
    """The mean and deviation of finite `values` without their wild outliers, and the range to clip them to."""
    different, positions = np.unique(values, return_inverse=True)
    if len(different) == 1:
        return float(different[0]), 1.0, float(different[0]), float(different[0])
    mass = np.bincount(positions, weights)
    middle = different[(len(different) - 1) // 2]
    with np.errstate(over="ignore"):
        distance = np.minimum(np.abs(different - middle), np.finfo(float).max)
        reach = np.quantile(distance[distance > 0], 0.98, method="lower")
        # Among few different values, two placeholders such as ±1e30 are already more than 2%. The rows know better.
        by_rows = np.quantile(distance[distance > 0], 0.98, method="inverted_cdf", weights=mass[distance > 0])
        reach = by_rows if reach / _PLACEHOLDER_RATIO > by_rows else reach
        usual = distance / reach <= _OUTLIER_REACH
        # A placeholder need only stay apart from the measured values; a long tail keeps more of its length.
        measured = different[distance / reach <= _PLACEHOLDER_RATIO]
        low = max(different[0], measured[0] - reach, middle - _OUTLIER_REACH * reach)
        high = min(different[-1], measured[-1] + reach, middle + _OUTLIER_REACH * reach)
    offsets = different[usual] / reach - middle / reach  # in units of `reach`, so that no square overflows
    mean = np.average(offsets, weights=mass[usual])
    deviation = np.sqrt(np.average((offsets - mean) ** 2, weights=mass[usual]))
    centre = np.clip(middle + mean * reach, low, high)
    return float(centre), float(max(deviation, 1e-6) * reach) or float(reach), float(low), float(high)


def _is_code(cell: Any) -> bool:
    return isinstance(cell, bool | np.bool_) or (isinstance(cell, str) and bool(_LEADING_ZERO.fullmatch(cell)))


def _is_mostly(readings: list[float | None], counts: np.ndarray) -> bool:
    unread = counts[[reading is None for reading in readings]].sum()
    read = counts[~np.isnan(np.array(readings, dtype=float))].sum()
    # Cells that all read as missing but are text, such as "NA" and "None", are levels.
    return bool(read > 0 and read >= MOSTLY * (read + unread))


def _learn_quantity(column: Quantity, cells: Cells, weights: np.ndarray) -> Quantity:
    numbers = column.read(cells)
    present = ~np.isnan(numbers) & (weights > 0)
    if not present.any():
        return replace(column, was_empty=True)
    if column.kind == "number" and _numbers_the_rows(column.name, numbers[present]):
        _warn(column.name, "has a different whole number in every row, like an id. It is read as a quantity.", _DROP_ID)
    centre, scale, low, high = centre_and_scale(numbers[present], weights[present])
    has_missing = bool(np.isnan(numbers[weights > 0]).any())
    ends, is_duration = (float(numbers[present].min()), float(numbers[present].max())), holds_durations(cells)
    column = replace(
        column, scale=scale, low=low, high=high, has_missing=has_missing, ends=ends, is_duration=is_duration
    )
    return replace(column.centred_on(centre), zone=zone_of(cells, numbers) if column.kind == "time" else None)


def _numbers_the_rows(name: str, numbers: np.ndarray) -> bool:
    """Amounts can all differ too, so it also takes a name like an id's, or numbers with few gaps between them."""
    if len(numbers) <= _ID_LEVELS or (numbers[:_ID_LEVELS] % 1).any():
        return False
    has_few_gaps = numbers.max() / 2 - numbers.min() / 2 < len(numbers)
    return bool((has_few_gaps or _ID_NAME.search(name)) and not (numbers % 1).any() and pd.Index(numbers).is_unique)


def _learn_category(name: str, cells: Cells, chosen: str | None, may_expand: bool) -> Category:
    Category(name, ()).read(cells)  # refuses cells that cannot be levels
    positions, different = distinct(cells)
    counts: Counter[Any] = Counter()
    for cell, count in zip(different, np.bincount(positions, minlength=len(different)), strict=True):
        counts[as_level(cell)] += int(count)
    has_missing = counts.pop(None, 0) > 0
    has_absent = counts.pop(ABSENT_LEVEL, 0) > 0
    for flag in ("True", "False"):
        if counts[flag]:
            counts[flag] += counts.pop(BOOLEAN_TWINS[flag], 0)
    counts = +counts
    is_id = len(counts) > max(_ID_LEVELS, counts.total() * (_ID_SHARE_OF_MANY_LEVELS if may_expand else _ID_SHARE))
    is_typed = bool(chosen) or isinstance(cells.dtype, pd.CategoricalDtype)
    if chosen == "text" or (may_expand and not is_typed and is_free_text(counts)):
        return Text(name, (), has_missing and bool(counts), is_pooled=True)
    if not is_typed and len(counts) > _ID_LEVELS:
        _warn_of_written_quantities(name, counts)
    if not is_typed and not is_id and (pair := respelling(counts)):
        advice = "Spell them one way if they are the same, or name the column in {categorical}."
        _warn(
            name, f"has levels that look alike, such as {pair[0]!r} and {pair[1]!r}, and they are kept apart.", advice
        )
    most = MAX_LEVELS if may_expand else MAX_COMMON_LEVELS
    if not is_id and len(counts) <= most:
        return Category(name, tuple(sorted(counts)), has_missing and (bool(counts) or has_absent), has_absent)
    fewest = 1 if may_expand and not is_id else _POOLED_BELOW
    commonest = sorted(counts, key=lambda level: (-counts[level], level))[:most]
    levels = tuple(sorted(level for level in commonest if counts[level] >= fewest))
    likeness = "" if not is_id else ", like an id" if may_expand else ", like an id or free text"
    finding = f"has {len(counts):,} different values in {counts.total():,} rows{likeness}."
    _warn(name, f"{finding} The {len(levels):,} commonest are kept, and the rest are pooled as absent.", _DROP_ID)
    return Category(name, levels, has_missing, is_pooled=True)


def respelling(levels: Iterable[str]) -> tuple[str, str] | None:
    """Two levels that look alike. They stay apart, since codes such as "a" and "A" can differ on purpose."""
    first_spelling: dict[str, str] = {}
    for level in sorted(levels):
        other = first_spelling.setdefault(unicodedata.normalize("NFKC", level).casefold().strip().rstrip("."), level)
        if other != level:
            return other, level
    return None


def _warn_of_written_quantities(name: str, counts: Counter[str]) -> None:
    """Read as levels, amounts and dates lose their order, and the model is only quietly worse."""
    if any(map(_is_code, counts)):
        return
    written = [level for level in counts if _WRITTEN_QUANTITY.fullmatch(level)]
    if len(written) > len(counts) * MOSTLY:
        example = next((level for level in counts if as_number(level) is None and as_time(level) is None), written[0])
        _warn(
            name,
            f"looks like numbers or dates, but is read as {len(counts):,} unordered levels because of text such as "
            f"{example!r}.",
            "{convert}, or name it in {categorical}.",
        )


def _warn(name: str, finding: str, advice: str) -> None:
    warn_user(ColumnWarning(f"Column {name!r} {finding}", advice, name))
