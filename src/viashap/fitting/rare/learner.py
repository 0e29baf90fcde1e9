"""What trees and units cannot weigh one by one: words, rare levels and pairs of levels. One ridge learns them all.

It is fitted before the other learners, since it also gives them a few scores for each such column. A training row's
scores come from a fit that did not see its fold, so they know nothing of its label.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression
from scipy.sparse import csr_array

from viashap.fitting.columns import Columns
from viashap.fitting.learner import Candidate, Task
from viashap.fitting.problem import Problem
from viashap.fitting.rare.blocks import ColumnsBlock, PairsBlock, SparseBlock
from viashap.fitting.rare.ridge import FOLDS, Ridge
from viashap.fitting.shared_rows import SharedRows
from viashap.fitting.splits.split import Split
from viashap.fitting.text_features import Pieces, TextBlock
from viashap.limits import MAX_TAUGHT_WORDS
from viashap.tables.columns import Text
from viashap.tables.expansions.base import Expansion
from viashap.tables.expansions.level_scores import LevelScores
from viashap.tables.expansions.lexicon import Lexicon
from viashap.terms.additive import Additive
from viashap.terms.base import Term
from viashap.terms.grid import Grid
from viashap.terms.pair_tables import PairTables

TITLE = "words, rare levels and their pairs"

_MANY_LEVELS = 32  # trees tell fewer apart by flags
_COLUMN_PENALTY = 4.0  # of the plain columns, which are there so that words and levels get no credit for them
_BIAS_PENALTY = 1e-2  # next to none

# These bound the time and the memory.
_MOST_WEIGHTS = 2**24
_MOST_CHANNELS = 16
_COLUMN_ENTRIES = 8_000_000
_FEWEST_COLUMNS = 4
_PAIR_ENTRIES = 3_000_000
_MIXING_ROWS = 5000


@dataclass(frozen=True)
class RidgeLearner:
    """A ridge that has been fitted. Its `expansions` come last among those of the task's columns."""

    expansions: list[Expansion]
    # Of the rank's first rows, which the ridge learned from: the expansions' parts, and what it adds to the start.
    out_of_fold_parts: np.ndarray
    out_of_fold_scores: np.ndarray
    table: np.ndarray  # additive, over the grid without those parts
    mixing: np.ndarray
    pairs: PairTables | None
    bias: np.ndarray
    split: Split

    name = "ridge"
    title = TITLE

    def fit(self, task: Task) -> Candidate:
        terms = self._terms(task.columns.grid)
        scores = task.scores_of(terms, self.bias, task.held_out.x)
        if self.split.by != "given":
            positions = self.split.held_out.x
            was_learned = positions < len(self.out_of_fold_scores)
            scores[was_learned] = self.out_of_fold_scores[positions[was_learned]]
        return Candidate(terms, self.bias.astype(float), scores)

    def hide_own_labels(self, x: np.ndarray, grid: Grid) -> None:
        """Give this rank's rows `x` the scores that know nothing of their labels."""
        rows, count = self.out_of_fold_parts.shape
        if count:
            x[:rows, -count:] = Grid.of(grid.columns()[-count:]).places(self.out_of_fold_parts)

    def _terms(self, grid: Grid) -> tuple[Term, ...]:
        """A text's scores enter as they are."""
        table = np.pad(self.table, [(0, len(grid.knots) - len(self.table)), (0, 0)])
        first = len(grid.sizes) - self.out_of_fold_parts.shape[1]
        for each in self.expansions:
            if isinstance(each, Lexicon):
                for channel in range(each.count):
                    rows = grid.row_columns == first + channel
                    table[rows] = grid.knots[rows, None] * self.mixing[channel]
            first += each.count
        additive = Additive.of(table, grid)
        return (additive,) if self.pairs is None else (additive, self.pairs)


def has_rare_features(columns: Columns) -> bool:
    has_text = any(isinstance(column, Text) for column in columns.encoder.columns)
    return bool(has_text or columns.is_wide.any() or np.count_nonzero(_has_many_levels(columns)) > 1)


def fit_ridge(
    problem: Problem, split: Split, columns: Columns, x: np.ndarray, shared: SharedRows, with_level_scores: bool
) -> RidgeLearner | None:
    """From the places `x` of this rank's rows. None if no word, level or pair lowers the held-out loss."""
    ranks = problem.run.ranks
    grid = columns.grid
    all_rows = ranks.total(len(x))
    texts = _text_blocks(problem)
    x = x[: min([len(x), *(len(block.lengths) for block in texts)])]
    texts = [block.centred(len(x), ranks) for block in texts]
    controls, levels, pairs = _column_blocks(problem, columns, x, shared)

    size = sum(block.size for block in (controls, levels, pairs, *texts) if block)
    ridge = _ridge(problem, split, len(x), size)
    constant = SparseBlock(csr_array(np.ones((len(x), 1), np.float32)))
    ridge.add(constant, _BIAS_PENALTY)
    if controls:
        ridge.add(controls, _COLUMN_PENALTY)
    # Each of the other blocks stays only if it pays.
    texts = [block for block in texts if ridge.add(block)]
    if levels and not ridge.add(levels):
        levels = None
    if pairs and not ridge.add(pairs):
        pairs = None
    if levels and pairs:
        ridge.shift_penalty(levels, pairs)
    if not (texts or levels or pairs):
        return None

    table = np.zeros((len(grid.knots), len(ridge.mixing)), np.float32)
    for block in filter(None, [controls, levels]):
        table[block.rows] = block.basis @ ridge.mean_weights(block)
    expansions: list[Expansion] = [block.lexicon(ridge.mean_weights(block), all_rows, ranks) for block in texts]
    parts = [ridge.out_of_fold(block) for block in texts]
    if levels and with_level_scores:
        for column in np.flatnonzero(columns.is_wide & _has_many_levels(columns)).tolist():
            expansions.append(LevelScores(column, table[grid.row_columns == column]))
            parts.append(ridge.out_of_fold(levels, levels.feature_columns == column))

    mixing = ridge.mixing
    if problem.loss.is_centred:
        mixing = mixing - mixing.mean(1, keepdims=True)
    additive = table @ mixing
    pair_tables = None
    if pairs:
        pair_tables, of_pairs = pairs.tables(ridge.mean_weights(pairs) @ mixing, grid)
        additive = additive + of_pairs
    return RidgeLearner(
        expansions=expansions,
        out_of_fold_parts=np.hstack([np.zeros((len(x), 0)), *parts]),
        out_of_fold_scores=ridge.out_of_fold() @ mixing,
        table=_in_order(additive, columns),
        mixing=mixing,
        pairs=pair_tables,
        bias=ridge.mean_weights(constant)[0] @ mixing,
        split=split,
    )


def _has_many_levels(columns: Columns) -> np.ndarray:
    return (columns.level_counts > _MANY_LEVELS) & (columns.directions == 0)


def _text_blocks(problem: Problem) -> list[TextBlock]:
    found = {}
    for position, column in enumerate(problem.encoder.columns):
        if isinstance(column, Text):
            pieces = Pieces.of(problem.sample, position)
            if pieces.numbers:
                found[position] = pieces
    rows = problem.local_rows
    return [TextBlock.of(rows, column, pieces, MAX_TAUGHT_WORDS // len(found)) for column, pieces in found.items()]


def _column_blocks(
    problem: Problem, columns: Columns, x: np.ndarray, shared: SharedRows
) -> tuple[ColumnsBlock | None, ColumnsBlock | None, PairsBlock | None]:
    """The plain columns, those of many levels, and the pairs of these. The most useful come first."""
    ranks = problem.run.ranks
    rows = ranks.total(len(x))
    useful = np.argsort(-shared.column_odds, kind="stable")
    useful = useful[columns.is_usable[useful]]
    has_many = _has_many_levels(columns)[useful]
    plain = useful[~has_many][: max(_FEWEST_COLUMNS, _COLUMN_ENTRIES // (2 * rows))]
    many = useful[has_many]

    controls = ColumnsBlock.of(x, plain, columns.grid, columns.is_category) if len(plain) else None
    levels = ColumnsBlock.of_levels(x, many, columns.grid, ranks) if len(many) else None
    most_pairs = _PAIR_ENTRIES // (rows * problem.loss.outputs)
    chosen = PairsBlock.first_pairs(many, columns.interaction_sets)[:most_pairs]
    pairs = PairsBlock.of(x, chosen, columns.grid, ranks) if len(chosen) else None
    return controls, levels, pairs


def _ridge(problem: Problem, split: Split, rows: int, features: int) -> Ridge:
    """Of this rank's first `rows`."""
    loss = problem.loss
    own = problem.local_rows.take(slice(rows))
    weight = own.weight / loss.curvature_unit
    if problem.oversample:
        weight = weight * problem.class_repeats[own.y]
    unit = split.unit[:rows]
    # A few periods take the folds in turn, since a hash could leave a fold empty.
    fold = (unit if split.has_periods else pd.util.hash_array(unit + np.uint64(problem.run.seed))) % FOLDS

    mixing = np.eye(loss.outputs)
    channels = int(np.clip(_MOST_WEIGHTS // (FOLDS * max(features, 1)), 1, _MOST_CHANNELS))
    if channels < loss.outputs:  # the directions in which the rows' scores most need to move
        some = problem.sample.take(slice(_MIXING_ROWS))
        gradient = loss.derivatives(np.array(problem.start_of(some)), some.y)[0]
        mixing = np.linalg.eigh(gradient.T @ gradient)[1].T[-channels:]
    start = problem.start_of(own)
    return Ridge(loss, start, own.y, weight, fold.astype(np.int64), mixing.astype(np.float32), problem.run.ranks)


def _in_order(table: np.ndarray, columns: Columns) -> np.ndarray:
    """With the nearest heights that keep each monotone column's order."""
    start = columns.grid.start
    for column in np.flatnonzero(columns.directions):
        for heights in table[start[column] + 1 : start[column + 1]].T:
            heights[:] = isotonic_regression(heights, increasing=bool(columns.directions[column] > 0)).x
    return table
