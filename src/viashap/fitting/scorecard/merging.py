"""From fitted tables to few bins.

1. In each pair's table, merge the rows and the columns that all but agree. What either column does alone then moves to
   its own table, which leaves the pair with a mean of 0 along either side.
2. In each column's table, flatten the zigzags that the rows do not insist on, and merge the bins that all but agree.
3. Move each table's mean into the constant.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from viashap.fitting.scorecard.choices import Choices
from viashap.fitting.scorecard.columns import BinnedColumn
from viashap.fitting.scorecard.designs import Side
from viashap.fitting.scorecard.grouping import BinSums, Limits, averaged, groups_without_zigzags, ward_groups
from viashap.fitting.scorecard.rows import BinnedRows
from viashap.fitting.scorecard.solver import Solver
from viashap.review.card_parts import SPECIAL_CODES

# What one merge may cost, as a χ² of heights that are already shrunk: the larger of a constant, and so much a row.
_LEAST_TOLERANCE = 0.1
_TOLERANCE_A_ROW = 5e-6
_PAIR_TOLERANCE = 2  # times that, since a pair's bin takes a whole line of print
_ZIGZAG_TOLERANCE = 3.0  # what flattening one rise or fall may cost
_EVEN_CURVATURE = 0.25  # of a row of two even classes. A rare outcome's rows say less each.
_EMPTY_CELL_CERTAINTY = 0.05  # of its share were the columns independent, so that it keeps its points for later rows
_NEGLIGIBLE = 1e-9


class PairHeights(NamedTuple):
    table: np.ndarray  # (1 + members, groups, groups, O), with a mean of 0 along either side
    groups: tuple[np.ndarray, np.ndarray]  # of each column's fine bins


@dataclass
class Heights:
    """By inner column. The first axis of a table holds the model, and then each member."""

    constant: np.ndarray  # (1 + members, O)
    columns: dict[int, np.ndarray] = field(default_factory=dict)  # (1 + members, fine bins, O), with a mean of 0
    groups: dict[int, np.ndarray] = field(default_factory=dict)  # the merged bin of each of a column's fine bins
    pairs: dict[tuple[int, int], PairHeights] = field(default_factory=dict)


class Merger:
    def __init__(
        self, solver: Solver, columns: list[BinnedColumn], rows: BinnedRows, choices: Choices, fewest_rows: int
    ) -> None:
        self._solver = solver
        self._columns = columns
        self._rows = rows
        self._choices = choices
        self._curvature = solver.derivatives()[1] / solver.noise
        count = float(solver.count)
        if solver.loss.has_classes:
            count = min(count, float(solver.ranks.add_up(self._curvature.sum(0)).sum()) / _EVEN_CURVATURE)
        self._limits = Limits(
            tolerance=max(_LEAST_TOLERANCE, _TOLERANCE_A_ROW * count),
            least_mass=choices.settings.min_bin_share * rows.masses[0].sum(),
            fewest_rows=fewest_rows,
            most_groups=choices.settings.bins,
        )

    def merged(self, heights: list[np.ndarray]) -> Heights:
        """`heights` (1 + members, bins, O) are those of the solver's tables."""
        result = Heights(heights[0][:, 0])
        certainties = {}
        pairs = []
        for table, own in zip(self._solver.tables[1:], heights[1:], strict=True):
            certainty = self._solver.sums(table, self._curvature) / self._solver.design_effect(table)
            if len(table.design.sides) == 2:
                pairs.append((table.design.sides, own, certainty))
            else:
                (column,) = table.design.columns
                result.columns[column] = own
                certainties[column] = certainty
        for sides, own, certainty in pairs:
            self._add_pair(result, sides, self._merged_pair(sides, own, certainty))
        for column, certainty in certainties.items():
            self._merge_column(result, column, certainty)
        return result

    def _merged_pair(self, sides: tuple[Side, ...], heights: np.ndarray, certainty: np.ndarray) -> PairHeights:
        first, second = sides
        heights = heights.reshape(len(heights), len(first), len(second), -1)
        certainty = certainty.reshape(heights.shape[1:])
        shares = np.outer(self._shares(first.column, first.group), self._shares(second.column, second.group))
        certainty = certainty + _EMPTY_CELL_CERTAINTY * shares[..., None] * certainty.sum((0, 1))

        is_named = (first.column, second.column) in self._choices.pairs
        limits = self._limits._replace(tolerance=_PAIR_TOLERANCE * self._limits.tolerance, fewest_groups=1 + is_named)
        groups = []
        for side in sides:
            mass = np.bincount(side.group, self._rows.masses[side.column])
            rows = np.bincount(side.group, self._rows.counts[side.column])
            sums = BinSums(heights[0], certainty, mass, rows)
            group = ward_groups(sums, side.unordered, np.zeros(len(side), int), limits._replace(most_groups=len(side)))
            groups.append(group[side.group])
            # The other side's turn comes next, and a second swap restores the order.
            heights, certainty = averaged(heights, certainty, group)
            heights = heights.swapaxes(1, 2)
            certainty = certainty.swapaxes(0, 1)
        return PairHeights(heights, (groups[0], groups[1]))

    def _add_pair(self, result: Heights, sides: tuple[Side, ...], pair: PairHeights) -> None:
        first, second = (side.column for side in sides)
        down = self._shares(first, pair.groups[0])
        across = self._shares(second, pair.groups[1])
        first_alone = np.einsum("mabo,b->mao", pair.table, across)
        table = pair.table - first_alone[:, :, None]
        second_alone = np.einsum("mabo,a->mbo", table, down)
        table -= second_alone[:, None]
        result.columns[first] = result.columns[first] + first_alone[:, pair.groups[0]]
        result.columns[second] = result.columns[second] + second_alone[:, pair.groups[1]]
        # A cell unlike any in training, such as a new level, gets the mean of the others.
        table[:, down == 0] = 0
        table[:, :, across == 0] = 0
        if np.abs(table[0]).max() > _NEGLIGIBLE:
            result.pairs[first, second] = pair._replace(table=table)

    def _merge_column(self, result: Heights, position: int, certainty: np.ndarray) -> None:
        column = self._columns[position]
        mass = self._rows.masses[position]
        heights = result.columns[position]
        ordered = slice(column.bins.unordered, None)
        if column.is_plain:
            heights[:, ordered] = heights[:, ordered][:, _nearest_with_rows(mass[ordered])]
        if column.direction:  # the solver keeps the order only to within rounding
            heights[:, ordered] = column.direction * np.maximum.accumulate(column.direction * heights[:, ordered], 1)

        group = np.arange(len(mass))
        if not column.is_plain and column.part.role != SPECIAL_CODES:
            heights = self._without_zigzags(heights, certainty, column.bins.unordered)
            sums = BinSums(heights[0], certainty, mass, self._rows.counts[position])
            limits = self._limits if column.bins.unordered == 1 else self._limits._replace(most_groups=len(mass))
            group = ward_groups(sums, column.bins.unordered, _sections(result, position, len(mass)), limits)
            heights = averaged(heights, certainty, group)[0][:, group]
            # Merging can leave a zigzag of its own, or one too slight to keep.
            heights = self._without_zigzags(heights, certainty, column.bins.unordered)

        mean = np.einsum("mbo,b->mo", heights, mass / mass.sum())
        heights = heights - mean[:, None]
        if np.abs(heights[0, mass > 0]).max() < _NEGLIGIBLE:
            heights[:] = 0
        heights[:, np.flatnonzero(mass[: column.bins.unordered] == 0)] = 0  # as in a pair
        result.constant = result.constant + mean
        result.columns[position] = heights
        result.groups[position] = group

    def _without_zigzags(self, heights: np.ndarray, certainty: np.ndarray, unordered: int) -> np.ndarray:
        """Three or more classes have no one direction, and so keep theirs."""
        if self._solver.loss.is_centred or len(certainty) - unordered < 3:
            return heights
        heights = heights.copy()
        for output in range(heights.shape[-1]):
            own = heights[:, unordered:, output : output + 1]
            own_certainty = certainty[unordered:, output : output + 1]
            group = groups_without_zigzags(own[0, :, 0], own_certainty[:, 0], _ZIGZAG_TOLERANCE)
            own[:] = averaged(own, own_certainty, group)[0][:, group]
        return heights

    def _shares(self, column: int, group: np.ndarray) -> np.ndarray:
        mass = self._rows.masses[column]
        return np.bincount(group, mass) / mass.sum()


def _sections(result: Heights, column: int, bins: int) -> np.ndarray:
    """Fine bins have one number if none of the column's pairs tells them apart. Its own table keeps those edges."""
    groups = [pair.groups[columns.index(column)] for columns, pair in result.pairs.items() if column in columns]
    return np.unique([np.zeros(bins), *groups], axis=1, return_inverse=True)[1].ravel()


def _nearest_with_rows(mass: np.ndarray) -> np.ndarray:
    """For each ordered bin, itself if it has any rows, and else the nearest that has."""
    filled = np.flatnonzero(mass)
    if not len(filled):
        return np.arange(len(mass))
    return filled[np.abs(np.arange(len(mass))[:, None] - filled).argmin(1)]
