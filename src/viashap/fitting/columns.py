"""The columns that an exact model's terms see: the table's own, and then the parts of their expansions."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from viashap.fitting.knots import choose_knots, sampled, uncrowded
from viashap.fitting.population import between_rare_cells
from viashap.fitting.problem import Problem
from viashap.limits import MAX_COMMON_LEVELS
from viashap.tables.columns import Category, Column, Quantity
from viashap.tables.encoder import Encoder, z_scores
from viashap.tables.expansions.base import Expansion
from viashap.tables.expansions.calendar import Calendar
from viashap.tables.expansions.special_codes import SpecialCodes
from viashap.tables.inference import centre_and_scale
from viashap.terms.grid import Grid

CELL = "cell"  # the role of a column of the table itself

# Each knot costs every step of training, and a few rows or many columns leave fine ones nothing to learn from.
_FEWEST_BINS = 16
_BINS_A_ROOT_ROW = 0.7
_COLUMNS_WITH_ALL_BINS = 64
_WEEKDAY = Category("weekday", tuple("1234567"))
_DAYS = {"day": 31, "season": 366}  # each has a knot, since a holiday or a pay day is one day


@dataclass(frozen=True)
class Columns:
    """Each array has an entry for each *inner* column."""

    encoder: Encoder  # the model's
    described: tuple[Column, ...]  # what each inner column holds
    roles: tuple[str, ...]  # `CELL`, a part of the calendar such as "weekday", or the kind of another expansion
    grid: Grid
    directions: np.ndarray  # 1 or −1 for a monotone column, else 0
    is_usable: np.ndarray  # whether learners may see it
    interaction_sets: list[np.ndarray]  # masks of the columns that may interact; at least one
    time: int | None

    @classmethod
    def of(cls, problem: Problem, bins: int, target: np.ndarray | None) -> Self:
        """The columns of the problem's encoder. With a `target`, half of the knots go where it changes."""
        return cls._with_knots(problem, problem.encoder, [], bins, target)

    @classmethod
    def on_grid(cls, problem: Problem, grid: Grid) -> Self:
        """The columns of the problem's encoder, with the knots that a model has already."""
        return cls._with_knots(problem, problem.encoder, grid.columns(), _FEWEST_BINS, None)

    def extended(self, problem: Problem, more: list[Expansion], bins: int, target: np.ndarray | None) -> Self:
        """With the parts of more expansions. The columns so far keep their knots."""
        encoder = replace(self.encoder, expansions=(*self.encoder.expansions, *more))
        return self._with_knots(problem, encoder, self.grid.columns(), bins, target)

    def place(self, numbers: np.ndarray) -> np.ndarray:
        return self.grid.places(self.encoder.expand(numbers))

    def open_place(self, numbers: np.ndarray) -> np.ndarray:
        """As `place`, with open places for the table's own numbers."""
        return self.grid.open_places(
            self.encoder.expand(numbers), np.flatnonzero(self.has_role(CELL) & ~self.is_category)
        )

    @property
    def level_counts(self) -> np.ndarray:
        """0 for a number, else the count of codes, the absent one included."""
        return np.array([len(each.levels) + 1 if isinstance(each, Category) else 0 for each in self.described])

    @property
    def is_category(self) -> np.ndarray:
        return self.level_counts > 0

    @property
    def is_wide(self) -> np.ndarray:
        """Whether each has too many levels for a row of weights each."""
        return self.level_counts > MAX_COMMON_LEVELS + 1

    def has_role(self, *roles: str) -> np.ndarray:
        return np.isin(self.roles, roles)

    def z_scores(self) -> np.ndarray:
        """The z-score of the knot at each row of the grid. Wild values are clipped."""
        statistics = np.array([(each.centre, each.scale, *_sane_range(each)) for each in self.described])
        return z_scores(self.grid.knots, *statistics[self.grid.row_columns].T)

    @classmethod
    def _with_knots(
        cls, problem: Problem, encoder: Encoder, knots: list[np.ndarray], bins: int, target: np.ndarray | None
    ) -> Self:
        """The first inner columns have their `knots` already."""
        rows = sampled(len(problem.sample))
        numbers = encoder.expand(problem.sample.numbers(encoder, rows))
        roles, described = _described(encoder, numbers)
        new = slice(len(knots), None)
        bins = _affordable_bins(bins, len(problem.sample), len(encoder.columns))
        knots = knots + _knots(
            described[new], roles[new], numbers[:, new], bins, target if target is None else target[rows]
        )

        is_usable = np.array([each.low < each.high or each.has_missing for each in described])
        if problem.offset is not None:
            is_usable[problem.offset] = False
        sets = problem.interaction_sets or [np.ones(len(encoder.columns), dtype=bool)]
        return cls(
            encoder=encoder,
            described=described,
            roles=roles,
            grid=Grid.of(knots),
            directions=np.pad(problem.directions, (0, len(roles) - len(encoder.columns))),
            is_usable=is_usable,
            interaction_sets=[each[encoder.owners] for each in sets],
            time=problem.time,
        )


def with_expansions(problem: Problem) -> Problem:
    """The problem with the expansions that need no target: special codes, and the calendar of each date."""
    encoder = problem.encoder
    expansions: list[Expansion] = list(SpecialCodes.of(encoder.columns))
    for position, column in enumerate(encoder.columns):
        # A calendar would undo the order of a monotone date.
        if isinstance(column, Quantity) and column.kind == "time" and not problem.directions[position]:
            calendar = Calendar.fit(position, column, problem.sample.column(position))
            if calendar is not None:
                expansions.append(calendar)
    return replace(problem, encoder=replace(encoder, expansions=tuple(expansions)))


def _sane_range(column: Column) -> tuple[float, float]:
    """An end that no wild cell lay beyond is left open, since the last knot may stand a little past the last cell."""
    if not isinstance(column, Quantity) or column.ends is None or column.low == column.high:
        return column.low, column.high
    least, most = column.ends
    return (-np.inf if column.low == least else column.low), (np.inf if column.high == most else column.high)


def _affordable_bins(asked: int, rows: int, columns: int) -> int:
    by_rows = round(_BINS_A_ROOT_ROW * rows**0.5)
    by_columns = asked * _COLUMNS_WITH_ALL_BINS // columns
    return min(asked, max(_FEWEST_BINS, min(by_rows, by_columns)))


def _described(encoder: Encoder, numbers: np.ndarray) -> tuple[tuple[str, ...], tuple[Column, ...]]:
    """The role and the description of each inner column, from a sample of their `numbers`."""
    roles = [CELL] * len(encoder.columns)
    described = list(encoder.columns)
    for expansion in encoder.expansions:
        for role in expansion.names if isinstance(expansion, Calendar) else [expansion.kind] * expansion.count:
            cells = numbers[:, len(roles)]
            described.append(expansion.described if isinstance(expansion, SpecialCodes) else _part(role, cells))
            roles.append(role)
    return tuple(roles), tuple(described)


def _part(role: str, cells: np.ndarray) -> Column:
    present = cells[~np.isnan(cells)]
    has_missing = len(present) < len(cells)
    if role == _WEEKDAY.name:
        return replace(_WEEKDAY, has_missing=has_missing)
    if not len(present):
        return Quantity(role, "number")
    centre, scale, low, high = centre_and_scale(present, np.ones(len(present)))
    ends = (float(present.min()), float(present.max()))
    return Quantity(role, "number", centre, scale, low, high, has_missing, ends=ends)


def _knots(
    described: tuple[Column, ...], roles: tuple[str, ...], numbers: np.ndarray, bins: int, target: np.ndarray | None
) -> list[np.ndarray]:
    """Each column's rows of the grid."""
    if not described:
        return []
    ends = np.transpose([(isinstance(each, Quantity) and each.ends) or (0.0, 0.0) for each in described])
    level_counts = [len(each.levels) + 1 if isinstance(each, Category) else 0 for each in described]
    knots = choose_knots(numbers, ends, level_counts, bins, target)
    for position, (column, role) in enumerate(zip(described, roles, strict=True)):
        if role in _DAYS:
            knots[position] = np.arange(_DAYS[role] + 1.0)
        elif isinstance(column, Quantity):
            rows = uncrowded(knots[position], numbers[:, position])
            knots[position] = np.append(0, between_rare_cells(rows[1:], numbers[:, position]))
    return knots
