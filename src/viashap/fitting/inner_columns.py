"""The columns that an exact model's terms see: the table's own, and then the parts of their expansions."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from viashap.fitting.knots import choose_knots, sampled, uncrowded
from viashap.fitting.problem import Problem
from viashap.limits import MAX_COMMON_LEVELS
from viashap.tables.columns import Category, Column, Quantity
from viashap.tables.encoder import Encoder
from viashap.tables.expansions.calendar import Calendar
from viashap.tables.inference import centre_and_scale
from viashap.terms.grid import Grid

_FEWEST_BINS, _BINS_A_ROOT_ROW = 16, 0.7
_WEEKDAY = Category("weekday", tuple("1234567"))
_DAYS = {"day": 31, "season": 366}  # each has a knot, since a holiday or a pay day is one day


@dataclass(frozen=True)
class InnerColumns:
    encoder: Encoder  # the model's
    described: Encoder  # with a column for each inner one, for its statistics alone
    grid: Grid
    directions: np.ndarray

    @classmethod
    def fit(cls, problem: Problem, target: np.ndarray | None) -> Self:
        """Of the table's columns and its calendars. With a `target`, knots go where it changes."""
        encoder, sample = problem.encoder, problem.sample
        calendars = (
            Calendar.fit(position, column, column.read(sample.table.columns[position])[sample.source])
            for position, column in enumerate(encoder.columns)
            if isinstance(column, Quantity) and column.kind == "time" and not problem.directions[position]
        )
        nothing = cls(encoder, Encoder((), False), Grid(np.zeros(0), np.zeros(1, np.int64)), problem.directions)
        return nothing.extended(replace(encoder, expansions=tuple(filter(None, calendars))), problem, target)

    def extended(self, encoder: Encoder, problem: Problem, target: np.ndarray | None) -> Self:
        """For an encoder with more expansions. The columns so far keep their knots."""
        sample, bins, first = problem.sample, problem.backbone.bins, len(self.described.columns)
        # Each knot costs every step of training, and a few rows or many columns leave fine ones nothing to learn from.
        affordable = min(round(_BINS_A_ROOT_ROW * len(sample) ** 0.5), bins * 64 // len(encoder.columns))
        rows, bins = sampled(len(sample)), min(bins, max(_FEWEST_BINS, affordable))
        read = encoder.read(sample.table.take(sample.source[rows]))
        numbers = encoder.expand(read)
        names = [name for each in encoder.expansions for name in getattr(each, "names", [""] * each.count)]
        parts = map(_describe, names, numbers.T[len(encoder.columns) :])
        new = Encoder((*encoder.columns, *parts)[first:], False)
        ends = np.transpose([(isinstance(each, Quantity) and each.ends) or (0.0, 0.0) for each in new.columns])
        numbers = numbers[:, first:]
        knots = choose_knots(numbers, ends, new.level_counts, bins, None if target is None else target[rows])
        for position, column in enumerate(new.columns):
            if first + position >= len(encoder.columns) and column.name in _DAYS:
                knots[position] = np.arange(_DAYS[column.name] + 1.0)
            elif isinstance(column, Quantity):
                knots[position] = uncrowded(knots[position], numbers[:, position])
        described = Encoder(self.described.columns + new.columns, False)
        grid = Grid.of([*self.grid.columns()[:first], *knots])
        return type(self)(
            encoder, described, grid, np.pad(problem.directions, (0, len(grid.sizes) - len(problem.directions)))
        )

    def place(self, numbers: np.ndarray) -> np.ndarray:
        return self.grid.places(self.encoder.expand(numbers))

    @property
    def is_category(self) -> np.ndarray:
        return np.array(self.described.level_counts) > 0

    @property
    def is_wide(self) -> np.ndarray:
        """Whether each has too many levels for a row of weights each."""
        return np.array(self.described.level_counts) > MAX_COMMON_LEVELS + 1

    def without(self, is_hidden: np.ndarray) -> Self:
        """With constants in place of some columns."""
        columns, knots = list(self.described.columns), self.grid.columns()
        for position in np.flatnonzero(is_hidden):
            columns[position], knots[position] = Quantity("", "number"), np.array([0.0, 0.0, 1.0])
        return replace(self, described=Encoder(tuple(columns), False), grid=Grid.of(knots))

    def pose(self, problem: Problem) -> Problem:
        """The problem, as if the table had these columns."""
        return replace(problem, encoder=self.described, directions=self.directions)


def _describe(name: str, numbers: np.ndarray) -> Column:
    present = numbers[~np.isnan(numbers)]
    has_missing = len(present) < len(numbers)
    if name == _WEEKDAY.name:
        return replace(_WEEKDAY, has_missing=has_missing)
    if not len(present):
        return Quantity(name, "number")
    ends = float(present.min()), float(present.max())
    return Quantity(name, "number", *centre_and_scale(present, np.ones(len(present))), has_missing, ends=ends)
