"""What trees and units cannot weigh one by one: words, rare levels and pairs of levels. One ridge learns them all.

It is a kind in the stack, and it gives the other kinds a few scores for each such column. A training row's scores come
from a fit that did not see its fold, so they know nothing of its label.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression
from scipy.sparse import csr_array

from viashap.fitting.inner_columns import InnerColumns
from viashap.fitting.problem import Problem
from viashap.fitting.ridge import FOLDS, Ridge
from viashap.fitting.ridge_blocks import ColumnsBlock, PairsBlock, SparseBlock
from viashap.fitting.text_features import Pieces, TextBlock
from viashap.limits import MAX_TAUGHT_WORDS
from viashap.tables.columns import Text
from viashap.tables.expansions.base import Expansion
from viashap.tables.expansions.level_scores import LevelScores
from viashap.tables.expansions.lexicon import Lexicon
from viashap.terms.additive import Additive
from viashap.terms.pair_tables import PairTables
from viashap.terms.tabled import TabledTerm

_MANY_LEVELS = 32
_MOST_WEIGHTS, _MOST_CHANNELS = 2**24, 16
_COLUMN_ENTRIES, _PAIR_ENTRIES = 8_000_000, 3_000_000
_COLUMN_PENALTY, _BIAS_PENALTY = 4.0, 1e-2


@dataclass(frozen=True)
class RareFeatures:
    expansions: list[Expansion]
    # Of the rank's first rows, which the ridge learned from: the expansions' parts, and what it adds to the start.
    out_of_fold_parts: np.ndarray
    out_of_fold_scores: np.ndarray
    table: np.ndarray  # additive, over the grid without those parts
    mixing: np.ndarray
    pairs: PairTables | None
    bias: np.ndarray

    def terms(self, inner: InnerColumns) -> list[TabledTerm]:
        """For the inner columns with the parts. A text's scores enter as they are."""
        grid, first = inner.grid, len(inner.grid.sizes) - self.out_of_fold_parts.shape[1]
        table = np.pad(self.table, [(0, len(grid.knots) - len(self.table)), (0, 0)])
        for each in self.expansions:
            for channel in range(each.count if isinstance(each, Lexicon) else 0):
                rows = grid.row_columns == first + channel
                table[rows] = grid.knots[rows, None] * self.mixing[channel]
            first += each.count
        return [Additive.of(table, grid), *filter(None, [self.pairs])]


def has_rare_features(inner: InnerColumns) -> bool:
    has_text = any(isinstance(column, Text) for column in inner.encoder.columns)
    return bool(has_text or inner.is_wide.any() or np.count_nonzero(_has_many_levels(inner)) > 1)


def fit_rare_features(
    problem: Problem, inner: InnerColumns, x: np.ndarray, odds: np.ndarray, with_level_scores: bool
) -> RareFeatures | None:
    """From the places of this rank's rows, and how useful each column seems. None if no such feature pays."""
    ranks, grid, is_many = problem.run.ranks, inner.grid, _has_many_levels(inner)
    all_rows, texts = ranks.total(len(x)), _text_blocks(problem)
    x = x[: min([len(x), *(len(block.lengths) for block in texts)])]
    texts = [block.centred(len(x), ranks) for block in texts]
    rows = ranks.total(len(x))
    useful = np.argsort(-odds, kind="stable")
    useful = useful[inner.described.varies[useful]]
    plain, many = useful[~is_many[useful]][: max(4, _COLUMN_ENTRIES // (2 * rows))], useful[is_many[useful]]
    controls = ColumnsBlock.of(x, plain, grid, inner.is_category) if len(plain) else None
    levels = ColumnsBlock.of_levels(x, many, grid, ranks) if len(many) else None
    most_pairs = _PAIR_ENTRIES // (rows * problem.loss.outputs)
    pairs = PairsBlock.of(x, many, grid, most_pairs, ranks) if len(many) > 1 and most_pairs else None

    ridge = _ridge(problem, len(x), sum(block.size for block in (controls, levels, pairs, *texts) if block))
    ridge.add(bias := SparseBlock(csr_array(np.ones((len(x), 1), np.float32))), _BIAS_PENALTY)
    if controls:
        ridge.add(controls, _COLUMN_PENALTY)
    texts = [block for block in texts if ridge.add(block)]
    levels = levels if levels and ridge.add(levels) else None
    pairs = pairs if pairs and ridge.add(pairs) else None
    if levels and pairs:
        ridge.trade(levels, pairs)
    if not (texts or levels or pairs):
        return None
    # Where a shift of all of a row's scores changes nothing, they are kept at a mean of 0.
    mixing = ridge.mixing - ridge.mixing.mean(1, keepdims=True) * problem.loss.is_centred

    table = np.zeros((len(grid.knots), len(ridge.mixing)), np.float32)
    for block in filter(None, [controls, levels]):
        table[block.rows] = block.basis @ ridge.mean_weights(block)
    expansions: list[Expansion] = [block.lexicon(ridge.mean_weights(block), all_rows, ranks) for block in texts]
    parts = [ridge.out_of_fold(block) for block in texts]
    for column in np.flatnonzero(inner.is_wide & is_many).tolist() if levels and with_level_scores else []:
        assert levels is not None
        expansions.append(LevelScores(column, table[grid.row_columns == column]))
        parts.append(ridge.out_of_fold(levels, levels.feature_columns == column))
    pair_tables, of_pairs = pairs.tables(ridge.mean_weights(pairs) @ mixing, grid) if pairs else (None, 0)
    return RareFeatures(
        expansions,
        np.hstack([np.zeros((len(x), 0)), *parts]),
        ridge.out_of_fold() @ mixing,
        _in_order(table @ mixing + of_pairs, inner),
        mixing,
        pair_tables,
        ridge.mean_weights(bias)[0] @ mixing,
    )


def _has_many_levels(inner: InnerColumns) -> np.ndarray:
    return (np.array(inner.described.level_counts) > _MANY_LEVELS) & (inner.directions == 0)


def _text_blocks(problem: Problem) -> list[TextBlock]:
    columns = [position for position, column in enumerate(problem.encoder.columns) if isinstance(column, Text)]
    found = {column: pieces for column in columns if (pieces := Pieces.of(problem.sample, column)).numbers}
    own = problem.local_rows
    return [TextBlock.of(own, column, pieces, MAX_TAUGHT_WORDS // len(found)) for column, pieces in found.items()]


def _ridge(problem: Problem, rows: int, features: int) -> Ridge:
    own, loss, start = problem.local_rows, problem.loss, problem.start()
    y, weight = own.y[:rows], own.weight[:rows] / loss.curvature_unit
    if problem.oversample:
        weight = weight * problem.class_repeats[y]
    # A row's copies have its key, so they share its fold.
    fold = (
        pd.util.hash_array((own.key if own.group is None else own.group)[:rows] + np.uint64(problem.run.seed)) % FOLDS
    )
    mixing = np.eye(loss.outputs)
    channels = int(np.clip(_MOST_WEIGHTS // (FOLDS * max(features, 1)), 1, _MOST_CHANNELS))
    if channels < loss.outputs:  # the directions in which the rows' scores most need to move
        some = problem.sample.y[:5000]
        gradient = loss.derivatives(np.tile(start, (len(some), 1)), some)[0]
        mixing = np.linalg.eigh(gradient.T @ gradient)[1].T[-channels:]
    return Ridge(loss, start, y, weight, fold.astype(np.int64), mixing.astype(np.float32), problem.run.ranks)


def _in_order(table: np.ndarray, inner: InnerColumns) -> np.ndarray:
    for column in np.flatnonzero(inner.directions):
        for heights in table[inner.grid.start[column] + 1 : inner.grid.start[column + 1]].T:
            heights[:] = isotonic_regression(heights, increasing=bool(inner.directions[column] > 0)).x
    return table
