"""The cells that a counterfactual may give each column, under the user's rules, and what each change costs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from viashap.model.exact import ExactModel
from viashap.notices import InputError
from viashap.review.card_tables import row_weights
from viashap.review.counterfactual_numbers import SeenNumbers, numbers_to_try
from viashap.tables.columns import Category, CellError, Column, Quantity, Text
from viashap.tables.selection import select_columns, some

COLUMN_COST = 1.0  # of any change, so that one large change is cheaper than two small ones
UNORDERED_COST = COLUMN_COST + 0.5  # another level, or a cell in place of a missing one, is as far as half the rows
_MOST_LEVELS = 100  # the commonest; the time of the search grows with their number
_DIRECTIONS = {"increase": 1, "decrease": -1}

# Finding the cells takes longer than the search for one row, and a model never changes.
_known: WeakKeyDictionary[ExactModel, list["Choices"]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Choices:
    """One column's cells to try, as numbers."""

    cells: np.ndarray
    seen: SeenNumbers | None = None  # of a column of numbers or times
    direction: int = 0
    codes: tuple[float, ...] = ()  # such as −9 for "no record", which nobody can take on or shed at will

    def from_cell(self, cell: float) -> tuple[np.ndarray, np.ndarray]:
        """The other cells that are allowed, and the cost of moving to each."""
        is_allowed = self.direction * (self.cells - cell) > 0 if self.direction else self.cells != cell
        if self.codes:
            is_allowed &= ~np.isin(self.cells, self.codes) & (cell not in self.codes)
        cells = self.cells[is_allowed]
        if self.seen is None or math.isnan(cell):
            return cells, np.full(len(cells), UNORDERED_COST)
        return cells, COLUMN_COST + self.seen.distances(cell, cells)


_FIXED = Choices(np.zeros(0))


def choices(model: ExactModel, fixed: Any, allowed: Any) -> list[Choices]:
    if not isinstance(allowed, Mapping | None):
        raise InputError(
            f"allowed must be a dict, such as {{'income': 'increase'}}, not {allowed!r}.", parameter="allowed"
        )
    encoder = model.encoder
    if model not in _known:
        _known[model] = [_of_column(model, position) for position in range(len(encoder.columns))]
    each = list(_known[model])
    if model.record is not None:
        # Nobody can change when they apply, or the part of the score that another model gave them.
        for name in {model.record.time_column, model.record.offset_column} & set(encoder.names):
            each[encoder.names.index(str(name))] = _FIXED
    for name, rule in (allowed or {}).items():
        (position,) = select_columns([name], encoder.names, "allowed")
        column = encoder.columns[position]
        if isinstance(column, Category):
            each[position] = _with_levels(column, rule)
        else:
            each[position] = _with_limits(_known[model][position], column, rule)
    for position in select_columns(fixed, encoder.names, "fixed"):
        each[position] = _FIXED
    return each


def _of_column(model: ExactModel, position: int) -> Choices:
    column = model.encoder.columns[position]
    if isinstance(column, Text):
        return _FIXED
    if isinstance(column, Category):
        # The rows for the missing cell and for the absent level come first.
        counts = row_weights(model, position)[2 : len(column.levels) + 2]
        return Choices(np.argsort(-counts, kind="stable")[:_MOST_LEVELS] + 1.0)
    seen = SeenNumbers.of(model, position, column)
    if seen is None:
        return _FIXED
    return Choices(numbers_to_try(model, position, column, seen), seen, codes=column.special_codes)


def _with_levels(column: Category, rule: Any) -> Choices:
    if isinstance(column, Text):
        raise _bad_rule(column, rule, "left out, since free text stays fixed")
    if _is_list(rule):
        codes = column.read(np.fromiter(rule, dtype=object))
        if (codes > 0).all():
            return Choices(np.unique(codes))
    raise _bad_rule(column, rule, f"a list of its levels, which are {some(column.levels)}")


def _with_limits(own: Choices, column: Quantity, rule: Any) -> Choices:
    if isinstance(rule, str) and rule in _DIRECTIONS:
        return replace(own, direction=_DIRECTIONS[rule])
    bounds = [_as_bound(column, cell) for cell in rule] if _is_list(rule) and not isinstance(rule, set) else []
    if len(bounds) != 2 or bounds[0] > bounds[1]:
        raise _bad_rule(column, rule, "'increase', 'decrease' or a range such as (0, 100), with None for no bound")
    if own.seen is None:
        return own
    low = np.fmax(bounds[0], own.seen.cells[0])
    high = np.fmin(bounds[1], own.seen.cells[-1])
    if unit := own.seen.unit:
        low = np.ceil(low / unit) * unit
        high = np.floor(high / unit) * unit
    cells = own.seen.possible(own.cells.clip(low, high))
    return replace(own, cells=cells[(cells >= low) & (cells <= high)])


def _is_list(rule: Any) -> bool:
    return pd.api.types.is_list_like(rule) and not isinstance(rule, Mapping)


def _as_bound(column: Column, cell: Any) -> float:
    """NaN if there is none. An infinite bound is no bound, though an infinite cell is refused."""
    if isinstance(cell, float) and math.isinf(cell):
        return cell
    try:
        return column.read(np.array([cell], dtype=object))[0]
    except CellError as error:
        raise InputError(
            f"allowed for {column.name!r}: {cell!r} {error.problem}", column=column.name, parameter="allowed"
        ) from None


def _bad_rule(column: Column, rule: Any, wanted: str) -> InputError:
    message = f"allowed gives {rule!r} for {column.name!r}, which must be {wanted}."
    return InputError(message, column=column.name, parameter="allowed")
