"""Each inner column as a scorecard's fit sees it: its fine bins, and how freely its points are fitted."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from viashap.fitting.knots import sampled
from viashap.fitting.problem import Problem
from viashap.fitting.scorecard.bins import Bins, LevelBins, NumberBins, number_bins
from viashap.fitting.scorecard.choices import Choices
from viashap.fitting.splits.by_cell import holds_classes_apart, is_small_cross_table
from viashap.review.card_parts import CELL, SPECIAL_CODES, Part, parts_of
from viashap.tables.cells import as_level
from viashap.tables.columns import Category, Quantity

_MOST_WEIGHTS = 2400  # of all single columns. A step takes time in proportion to its cube, for each output.
_WEIGHTS_A_BIN = 2.2  # of the budget: a bin's own, and room for the pairs
_FEWEST_BINS = 6
_MOST_BINS = 64
# The best number of bins for a smooth curve grows about as the cube root of the rows.
_BINS_FACTOR = 2.0
_BINS_POWER = 0.35
_FEW_LEVELS = 32  # are never pooled
_COMMON_SHARE = 0.02  # nor is a level with this share of the rows
_ROWS_FOR_A_PLAIN_LEVEL = 50  # with fewer, a level's points need shrinking even in a tariff that is given whole
_BINS_OF_A_PLAIN_NUMBER = 12  # a cross-table's column with more values is fitted as a curve
_CELLS_A_ROW_OF_COUNTS = 0.75  # at most: in a table of counts, most cells have a row for each class


@dataclass(frozen=True)
class BinnedColumn:
    part: Part
    bins: Bins
    direction: int = 0  # 1 or −1 if it is monotone
    is_plain: bool = False  # it keeps every bin, and their points are those of a GLM with no penalty


def budget(outputs: int) -> int:
    """The most weights that the tables of single columns may have."""
    return round(_MOST_WEIGHTS / outputs ** (1 / 3))


def weights_are_counts(problem: Problem) -> bool:
    """Whether a row stands for as many cases as its weight says. Otherwise a weight only says how much it matters."""
    if is_small_cross_table(problem):
        return True
    if problem.mean_weight <= 1 or not holds_classes_apart(problem):
        return False
    return len(np.unique(problem.sample.cells_key)) <= _CELLS_A_ROW_OF_COUNTS * len(problem.sample)


def binned_columns(problem: Problem, choices: Choices, fewest_rows: int) -> list[BinnedColumn]:
    """From the sample that all ranks share. No bin of numbers that is found has under `fewest_rows` rows."""
    parts = parts_of(problem.encoder)
    rows = sampled(len(problem.sample))
    numbers = problem.encoder.expand(problem.sample.numbers(problem.encoder, rows))
    target = problem.numeric_target(rows)
    count = _bins_a_number(problem, len(parts))
    level_rows = {
        position: _rows_by_level(part.column, numbers[:, position])
        for position, part in enumerate(parts)
        if isinstance(part.column, Category)
    }
    fewest_for_a_level = _fewest_for_a_level(problem, list(level_rows.values()), count, len(parts), len(numbers))
    is_cross_table = is_small_cross_table(problem)
    is_given_whole = _is_given_whole(problem, choices)

    columns = []
    for position, part in enumerate(parts):
        direction = int(problem.directions[position]) if part.role == CELL else 0
        is_plain = part.owner in choices.cut_columns and part.role in (CELL, SPECIAL_CODES)
        bins: Bins
        if position == problem.offset:
            bins = NumberBins(np.zeros(0))
        elif position in choices.edges:
            bins = NumberBins(_within_range(choices.edges[position], part.column))
        elif position in choices.level_groups:
            bins = LevelBins.of_groups(choices.level_groups[position], is_ordered=bool(direction))
        elif isinstance(part.column, Quantity):
            bins = number_bins(part.column, numbers[:, position], target, count, fewest_rows)
            is_plain = is_cross_table and len(bins.edges) < _BINS_OF_A_PLAIN_NUMBER
        else:
            bins = _level_bins(problem, part, level_rows[position], fewest_for_a_level)
            rarest = level_rows[position].min(initial=len(numbers)) * len(problem.sample) / len(numbers)
            is_plain = is_plain or is_cross_table or (is_given_whole and rarest >= _ROWS_FOR_A_PLAIN_LEVEL)
        columns.append(BinnedColumn(part, bins, direction, is_plain))
    return columns


def _bins_a_number(problem: Problem, columns: int) -> int:
    by_rows = _BINS_FACTOR * problem.run.ranks.total(len(problem.local_rows)) ** _BINS_POWER
    by_budget = budget(problem.loss.outputs) / (_WEIGHTS_A_BIN * columns)
    return int(np.clip(min(by_rows, by_budget), _FEWEST_BINS, _MOST_BINS))


def _rows_by_level(column: Category, codes: np.ndarray) -> np.ndarray:
    return np.bincount(codes[codes > 0].astype(int) - 1, minlength=len(column.levels))


def _fewest_for_a_level(problem: Problem, level_rows: list[np.ndarray], count: int, columns: int, rows: int) -> int:
    """Where the levels are too many for the budget, those with fewer rows than this are pooled."""
    most = budget(problem.loss.outputs)
    of_numbers = round(_WEIGHTS_A_BIN * count) * (columns - len(level_rows))
    room = max(most // 4, most - of_numbers - _FEWEST_BINS * len(level_rows))
    sizes = np.sort(np.concatenate([np.zeros(most), *level_rows]))
    return int(np.clip(sizes[-room] + 1, 1, _COMMON_SHARE * rows + 1))


def _is_given_whole(problem: Problem, choices: Choices) -> bool:
    """Whether the owner has cut every column of numbers and leaves no choice to the fit, and so asks for a GLM."""
    settings = choices.settings
    if not settings.cuts or choices.most_found_pairs or settings.columns is not None or settings.min_bin_share:
        return False
    for position, column in enumerate(problem.encoder.columns):
        has_range = isinstance(column, Quantity) and column.low < column.high
        if has_range and position != problem.offset and position not in choices.edges:
            return False
    return True


def _within_range(edges: np.ndarray, column: Quantity | Category) -> np.ndarray:
    """A bin past the training cells has no rows to give it points, so it joins its neighbour."""
    assert isinstance(column, Quantity)
    least, greatest = column.ends or (0.0, 0.0)
    return edges[(edges > least) & (edges <= greatest)]


def _level_bins(problem: Problem, part: Part, rows: np.ndarray, fewest: int) -> LevelBins:
    ranks = _level_ranks(problem, part)
    if ranks is not None:
        return LevelBins.of_groups(ranks, is_ordered=True)
    is_rare = (rows < fewest) & (len(rows) > _FEW_LEVELS)
    return LevelBins.of_groups(np.where(is_rare, -1, np.arange(len(rows))), is_ordered=False)


def _level_ranks(problem: Problem, part: Part) -> np.ndarray | None:
    """Each level's place in the order of an ordered category."""
    assert isinstance(part.column, Category)
    if part.role != CELL:
        return None
    if problem.directions[part.owner]:  # the encoder has put these levels in order
        return np.arange(len(part.column.levels))
    dtype = problem.sample.table.columns[part.owner].dtype
    if not isinstance(dtype, pd.CategoricalDtype) or not dtype.ordered:
        return None
    places = {as_level(level): place for place, level in enumerate(dtype.categories)}
    return np.array([places.get(level, -1) for level in part.column.levels], dtype=int)
