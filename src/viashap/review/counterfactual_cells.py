"""The cells that a counterfactual may give each column, and what each change costs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from viashap.model.exact import ExactModel
from viashap.notices import InputError
from viashap.review.card_tables import is_edge, is_scorecard, knots_of, row_weights
from viashap.tables.columns import Category, CellError, Column, Quantity, Text
from viashap.tables.selection import select_columns, some

COLUMN_COST = 1.0  # of any change, besides the share of the training rows that it passes
_UNORDERED = 0.5  # the share that counts for a new level, or for filling in a missing cell
_QUANTILES, _MOST_LEVELS, _DAY = 50, 100, 86_400
_DIRECTIONS = {"increase": 1, "decrease": -1}

_known: WeakKeyDictionary[ExactModel, list["Choices"]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Choices:
    """One column's cells to try, as numbers."""

    cells: np.ndarray
    shares: tuple[np.ndarray, np.ndarray] | None = None  # training cells, and the share of the rows below each
    unit: float = 0.0  # of which all training cells seem to be whole multiples
    direction: int = 0

    def from_cell(self, cell: float) -> tuple[np.ndarray, np.ndarray]:
        """The other cells that are allowed, and the cost of moving to each."""
        cells = self.cells[self.direction * (self.cells - cell) > 0 if self.direction else self.cells != cell]
        if self.shares is None or math.isnan(cell):
            return cells, np.full(len(cells), COLUMN_COST + _UNORDERED)
        return cells, COLUMN_COST + np.abs(np.interp(cells, *self.shares) - np.interp(cell, *self.shares))


def choices(model: ExactModel, fixed: Any, allowed: Any) -> list[Choices]:
    if model not in _known:
        _known[model] = [_of_column(model, position) for position in range(len(model.encoder.columns))]
    each, names = list(_known[model]), model.encoder.names
    if not isinstance(allowed, Mapping | None):
        raise InputError(
            f"allowed must be a dict, such as {{'income': 'increase'}}, not {allowed!r}.", parameter="allowed"
        )
    for name, rule in (allowed or {}).items():
        (position,) = select_columns([name], names, "allowed")
        each[position] = _limited(each[position], model.encoder.columns[position], rule)
    for position in select_columns(fixed, names, "fixed"):
        each[position] = Choices(np.zeros(0))
    return each


def _of_column(model: ExactModel, position: int) -> Choices:
    column, knots = model.encoder.columns[position], knots_of(model, position)[1:]
    if isinstance(column, Category):
        counts = row_weights(model, position)[2 : len(column.levels) + 2]
        return Choices(np.argsort(-counts, kind="stable")[: 0 if isinstance(column, Text) else _MOST_LEVELS] + 1.0)
    assert model.population is not None
    places, weights = model.population.column(position)
    if column.ends is None or not (places > 0).any():
        return Choices(np.zeros(0))
    (least, most), edges = column.ends, knots[is_edge(knots)]
    real = np.append(knots[~np.roll(is_edge(knots), -1)], column.ends) if least < most else np.array([least])
    units = (_DAY, 1) if column.kind == "time" or column.is_duration else (1,)
    unit = next((unit for unit in units if not (real % unit).any()), len(units) - 1)  # a time is at least in seconds
    seen, weights = model.grid.numbers(places[places > 0], position), weights[places > 0]
    below = (weights.cumsum() - weights / 2) / weights.sum()
    # A tenth of the cost goes by the distance itself, or the far end of a long tail would be as cheap as its start.
    seen, below = np.r_[least, seen.clip(least, most), most], np.r_[below[0], below, below[-1]]
    shares = seen, 0.9 * below + 0.1 * (seen / 2 - least / 2) / (most / 2 - least / 2 or 1)
    if is_scorecard(model):  # the score only changes at an edge, so the nearest cells on both sides will do
        steps = unit or _last_digits(np.minimum(np.abs(edges) + (edges == 0), np.diff(edges, prepend=least)), 1)
        cells = np.concatenate(
            [edges, _tidy(edges - steps, 14), [] if len(edges) and not column.has_missing else [column.centre]]
        )
    else:
        cells = np.concatenate([knots, np.interp(np.linspace(0, 1, _QUANTILES + 1), below, seen)])
        steps = _last_digits(np.minimum(np.abs(cells), column.scale), 2)
        cells = cells if unit else _tidy(np.round(cells / steps) * steps, 14)
    cells = np.round(cells / unit) * unit if unit else cells
    return Choices(np.unique(cells.clip(least, most)) + 0.0, shares, unit)


def _last_digits(sizes: np.ndarray, more: int) -> np.ndarray:
    """The power of ten that lies `more` digits below the first of each size."""
    return 10.0 ** (np.floor(np.log10(sizes.clip(1e-290, 1e300))) - more)


def _tidy(cells: np.ndarray, digits: int) -> np.ndarray:
    return np.array([float(f"{cell:.{digits}g}") for cell in cells])


def _limited(own: Choices, column: Column, rule: Any) -> Choices:
    is_list = pd.api.types.is_list_like(rule) and not isinstance(rule, Mapping)
    if isinstance(column, Quantity) and isinstance(rule, str) and rule in _DIRECTIONS:
        return replace(own, direction=_DIRECTIONS[rule])
    try:
        cells = column.read(np.fromiter(rule, dtype=object)) if is_list else np.zeros(0)
    except CellError:
        cells = np.array([_as_bound(column, cell) for cell in rule])
    if isinstance(column, Category):
        if is_list and not isinstance(column, Text) and (cells > 0).all():
            return replace(own, cells=np.unique(cells))
        wanted = (
            "left out, since free text stays fixed"
            if isinstance(column, Text)
            else f"a list of its levels, which are {some(column.levels)}"
        )
    else:
        if len(cells) == 2 and not isinstance(rule, set) and not cells[0] > cells[1]:
            least, most = column.ends or (math.inf, -math.inf)
            low, high = np.fmax(cells[0], least), np.fmin(cells[1], most)
            if own.unit:
                low, high = np.ceil(low / own.unit) * own.unit, np.floor(high / own.unit) * own.unit
            return replace(own, cells=np.unique(own.cells.clip(low, high)) if low <= high else np.zeros(0))
        wanted = "'increase', 'decrease' or a range such as (0, 100), with None for no bound"
    raise InputError(
        f"allowed gives {rule!r} for {column.name!r}, which must be {wanted}.", column=column.name, parameter="allowed"
    )


def _as_bound(column: Column, cell: Any) -> float:
    """An infinite bound is no bound, though an infinite cell is refused."""
    if isinstance(cell, float) and math.isinf(cell):
        return cell
    try:
        return column.read(np.array([cell], dtype=object))[0]
    except CellError as error:
        raise InputError(
            f"allowed for {column.name!r}: {cell!r} {error.problem}", column=column.name, parameter="allowed"
        ) from None
