"""Learn each column from its training cells: its kind, whether it may be learned from, and its statistics."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from viashap.notices import ColumnWarning, InputError, warn_user
from viashap.tables import people
from viashap.tables.cells import FLAGS, as_level, holds_durations
from viashap.tables.columns import Category, CellError, Column, LeftOut, Quantity, Text
from viashap.tables.dates import latest_year_around
from viashap.tables.kinds import infer_kind, quantity_reader, refuse_lost_quantities
from viashap.tables.levels import KEEP_AS_LEVELS, Levels
from viashap.tables.people import Repeats, TrainingRows
from viashap.tables.table import Cells, Table
from viashap.tables.zones import zone_of

_OUTLIER_REACH = 30  # times the spread of the usual cells. A cell further out does not count in the mean
_PLACEHOLDER_RATIO = 1e6  # times that spread. A cell further out, such as 1e30, was not measured
_SAMPLED_TIMES = 200  # are enough to show both offsets of a zone


@dataclass(frozen=True)
class Choice:
    """What the user said of a column. A "quantity" is learned from even if it looks like a row number."""

    kind: Literal["category", "text", "quantity", None] = None
    special_codes: tuple[Any, ...] = ()


def learn_columns(
    table: Table, weights: np.ndarray, choices: list[Choice], training: TrainingRows, may_expand: bool
) -> tuple[Column, ...]:
    """Only a model that `may_expand` takes free text and very many levels.

    The columns that name people are found first, since they tell how many people share a level of another column.
    """
    assert table.names is not None
    found = [
        _learn_column(name, cells, weights, choice, training, may_expand)
        for name, cells, choice in zip(table.names, table.columns, choices, strict=True)
    ]
    subjects = None
    if training.groups is None and any(isinstance(each, Levels) for each in found):
        subjects = _subjects(found, training.table)
    return tuple(
        each.counted_by(subjects).kept(choice.kind == "category", may_expand) if isinstance(each, Levels) else each
        for each, choice in zip(found, choices, strict=True)
    )


def _learn_column(
    name: str, cells: Cells, weights: np.ndarray, choice: Choice, training: TrainingRows, may_expand: bool
) -> Column | Levels:
    """For a category, all its levels, of which some are yet to be chosen."""
    if cells.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: column {name!r}. Pass its real and imaginary parts.")
    is_chosen = choice.kind in ("category", "text")
    kind = "category" if is_chosen else infer_kind(cells)
    weighted = cells if weights.all() else cells[weights > 0]
    if kind != "category":
        return _learn_quantity(quantity_reader(name, kind, cells), cells, weights, choice, training)
    if choice.special_codes:
        message = f"special_codes names {name!r}, which is read as levels. Each level has an effect of its own already."
        raise InputError(message, column=name, parameter="special_codes")

    levels = Levels.of(name, weighted, training.groups)
    is_typed = isinstance(cells.dtype, pd.CategoricalDtype)
    if not is_chosen and people.levels_name_people(name, levels.levels, levels.repeats):
        return levels.left_out("person")
    if not is_chosen and not is_typed:
        refuse_lost_quantities(name, cells)
    if choice.kind == "text" or (may_expand and not is_chosen and not is_typed and levels.are_phrases):
        return Text(name, (), levels.has_missing and bool(levels.levels), is_pooled=True)
    if is_chosen or levels.are_phrases or people.levels_are_ids(name, levels.repeats):
        return levels
    if people.levels_are_subjects(name, levels.repeats, training):
        return levels.left_out("person")
    if not is_typed:
        levels.warn_of_respellings()
    return levels


def _subjects(found: list[Column | Levels], table: Table) -> np.ndarray | None:
    """Each row's person, by the column that tells the most of them apart. A missing cell is a person of its own."""
    candidates = [
        Levels.of(column.name, cells, None).repeats
        for column, cells in zip(found, table.columns, strict=True)
        if not isinstance(column, Levels) and column.left_out == "person"
    ]
    repeating = [each for each in candidates if each.have_few_rows and each.rows.max() > 1]
    if not repeating:
        return None
    codes = max(repeating, key=lambda each: len(each.rows)).codes
    return np.where(codes < 0, -1 - np.arange(len(codes)), codes)


def at_median(column: Column, cells: Cells, weights: np.ndarray) -> Column:
    if isinstance(column, Category) or column.was_empty:
        return column
    numbers = column.read(cells)
    present = ~np.isnan(numbers) & ~column.is_special(numbers)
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


def _learn_quantity(
    column: Quantity, cells: Cells, weights: np.ndarray, choice: Choice, training: TrainingRows
) -> Quantity:
    if column.kind == "time":
        column = _with_zone(column, cells)
    if choice.special_codes:
        column = replace(column, special_codes=_read_codes(column, choice.special_codes))
    numbers = column.read(cells)[weights > 0]
    weights = weights[weights > 0]
    if column.kind == "number" and not (choice.kind or choice.special_codes or column.unit):
        reason = _reason_to_leave_out(column.name, numbers, training)
        if reason and not holds_durations(cells):
            _warn_of_numeric_id(column.name, reason)
            return Quantity(column.name, "number", was_empty=True, left_out=reason)

    column = replace(column, unseen_codes=tuple(code for code in column.special_codes if code not in numbers))
    is_measured = ~np.isnan(numbers) & ~column.is_special(numbers)
    if not is_measured.any():
        return replace(column, was_empty=True)
    measured = numbers[is_measured]
    centre, scale, low, high = centre_and_scale(measured, weights[is_measured])
    column = replace(
        column,
        scale=scale,
        low=low,
        high=high,
        has_missing=bool(np.isnan(numbers).any()),
        ends=(float(measured.min()), float(measured.max())),
        is_duration=holds_durations(cells),
    )
    if column.kind == "time":
        column = replace(column, latest_year=latest_year_around(low, high))
    return column.centred_on(centre)


def _with_zone(column: Quantity, cells: Cells) -> Quantity:
    """The zone is sought in a sample that spans the cells' whole period, whatever the order of the rows."""
    seconds = column.read(cells)
    rows = np.argsort(seconds, kind="stable")[: np.count_nonzero(~np.isnan(seconds))]
    sample = [column.as_timestamp(cells[row]) for row in rows[:: 1 + len(rows) // _SAMPLED_TIMES]]
    zone = zone_of([time for time in sample if time is not None])
    return replace(column, zone=zone, reads_local_times=zone is not None)


def _read_codes(column: Quantity, codes: tuple[Any, ...]) -> tuple[float, ...]:
    what = "date" if column.kind == "time" else "finite number"
    message = f"special_codes gives {list(codes)!r} for {column.name!r}, and each must be a {what}."
    try:
        numbers = column.read(np.fromiter(codes, dtype=object))
    except CellError:
        raise InputError(message, column=column.name, parameter="special_codes") from None
    if np.isnan(numbers).any():
        advice = "A missing cell has an effect of its own already."
        raise InputError(message, advice, column.name, parameter="special_codes")
    return tuple(np.unique(numbers).tolist())


def _reason_to_leave_out(name: str, numbers: np.ndarray, training: TrainingRows) -> LeftOut | None:
    is_present = ~np.isnan(numbers)
    if (numbers[is_present] % 1).any():
        return None
    codes, different = pd.factorize(numbers, sort=True)
    if len(different) <= people.MANY_LEVELS:
        return None
    repeats = Repeats.of(codes, training.groups)
    if people.numbers_name_people(name, different, repeats, training):
        return "person"
    # A table's only column is there to be learned from.
    is_alone = len(training.table.columns) == 1
    return "id" if not is_alone and people.numbers_are_ids(name, different, repeats) else None


def _warn_of_numeric_id(name: str, reason: LeftOut) -> None:
    if reason == "person":
        finding = "names people, so it is left out, and none of its cells is stored."
        advice = KEEP_AS_LEVELS
    else:
        finding = "has whole numbers that only tell its rows apart, like an id, so it is left out."
        advice = "If it counts time, name it in {time}."
    warn_user(ColumnWarning(f"Column {name!r} {finding}", advice, name))
