"""The features of the ridge: levels, bends of numbers, and pairs of levels."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np
from scipy.sparse import block_diag, csr_array, hstack

from viashap.fitting.ranks import Ranks
from viashap.terms.frozen import runs, starts
from viashap.terms.grid import ABSENT, Grid
from viashap.terms.pair_tables import PairTables, pair_keys

_BENDS = 8
_PAIRED_COLUMNS = 8
_COMMONNESS_SCALE = 0.3


@dataclass(frozen=True, eq=False)
class SparseBlock:
    matrix: csr_array

    @property
    def size(self) -> int:
        return self.matrix.shape[1]

    def times(self, weights: np.ndarray) -> np.ndarray:
        return self.matrix @ weights

    def transposed_times(self, by_row: np.ndarray) -> np.ndarray:
        return self._transposed @ by_row

    def squares_times(self, by_row: np.ndarray) -> np.ndarray:
        return self._transposed.power(2) @ by_row

    @cached_property
    def _transposed(self) -> csr_array:
        return self.matrix.T


@dataclass(frozen=True, eq=False)
class ColumnsBlock(SparseBlock):
    """A feature for each level of a category, and for each of a few bends of a number."""

    rows: np.ndarray  # of the grid, that its columns own
    basis: csr_array  # (rows, size): each feature's height there
    feature_columns: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, columns: np.ndarray, grid: Grid, is_category: np.ndarray) -> Self:
        bases = [_basis(grid.sizes[column], is_category[column]) for column in columns]
        parts = [_blend(x[:, column], grid.sizes[column]) @ basis for column, basis in zip(columns, bases, strict=True)]
        return cls._joined(parts, bases, columns, grid)

    @classmethod
    def of_levels(cls, x: np.ndarray, columns: np.ndarray, grid: Grid, ranks: Ranks) -> Self:
        """With features for how common a level is, too."""
        parts, bases = [], []
        for column in columns:
            levels, size = x[:, column].astype(np.int64), grid.sizes[column]
            counts = _count_levels(levels, size, ranks)
            own, mean = _centred(_commonness(counts[levels] - 1), counts[levels] > 1, ranks)
            parts.append(hstack([_blend(x[:, column], size), csr_array(own)]))
            bases.append(hstack([_basis(size, True), csr_array((_commonness(counts) - mean) * (counts > 0)[:, None])]))
        return cls._joined(parts, bases, columns, grid)

    @classmethod
    def _joined(cls, parts: list[csr_array], bases: list[csr_array], columns: np.ndarray, grid: Grid) -> Self:
        owners = columns.repeat([basis.shape[1] for basis in bases])
        return cls(hstack(parts, "csr", np.float32), runs(grid.start, columns), block_diag(bases, "csr"), owners)


@dataclass(frozen=True, eq=False)
class PairsBlock(SparseBlock):
    """A feature for each pair of levels that some row has, and then those for how common each row's pairs are."""

    columns: np.ndarray
    keys: np.ndarray  # as `PairTables` numbers them
    counts: np.ndarray  # of the rows, for each key
    means: np.ndarray  # (pairs, 2), of the commonness

    @staticmethod
    def first_pairs(columns: np.ndarray, interaction_sets: list[np.ndarray]) -> np.ndarray:
        """(pairs, 2): those of the first few `columns` that may interact, the pairs of the earliest first."""
        ranks = sorted(combinations(range(min(len(columns), _PAIRED_COLUMNS)), 2), key=sum)
        pairs = columns[np.array(ranks, np.int64).reshape(-1, 2)]
        return pairs[np.any([each[pairs].all(1) for each in interaction_sets], axis=0)]

    @classmethod
    def of(cls, x: np.ndarray, column_pairs: np.ndarray, grid: Grid, ranks: Ranks) -> Self:
        columns, pairs = np.unique(column_pairs, return_inverse=True)
        pairs = pairs.reshape(column_pairs.shape)
        sizes, levels = grid.sizes[columns], x[:, columns].astype(np.int64)
        is_known = np.stack([_count_levels(*each, ranks)[each[0]] > 1 for each in zip(levels.T, sizes, strict=True)], 1)
        cells = pair_keys(sizes[pairs], *levels.T[pairs.T]).T
        keys = np.unique(np.concatenate(ranks.gather(np.union1d(cells, pair_keys(sizes[pairs], ABSENT, ABSENT)))))
        entries, has_levels = keys.searchsorted(cells), (levels != ABSENT)[:, pairs].all(2)
        counts = ranks.add_up(np.bincount(entries[has_levels], minlength=len(keys)))
        own, means = _centred(
            _commonness(counts[entries] - 1), is_known[:, pairs[:, 0]] & is_known[:, pairs[:, 1]], ranks
        )
        ends = np.arange(len(x) + 1) * len(pairs)
        flags = csr_array((np.ones(cells.size, np.float32), entries.ravel(), ends), (len(x), len(keys)))
        matrix = hstack([flags, csr_array(own.reshape(len(x), -1))], "csr", np.float32)
        return cls(matrix, columns[pairs], keys, counts, means)

    def tables(self, weights: np.ndarray, grid: Grid) -> tuple[PairTables, np.ndarray]:
        """From `weights` (size, O): the pairs, and an additive table over the grid that goes with them.

        A new pair of known levels has the lowest commonness, and no entry. So that level is added to every row, and
        taken off again where either column is absent.
        """
        sizes, slopes = grid.sizes[self.columns], weights[len(self.keys) :].reshape(len(self.columns), 2, -1)
        pair = starts(sizes.prod(1)).searchsorted(self.keys, "right") - 1
        table = weights[: len(self.keys)] + np.einsum("kf,kfo->ko", _commonness(self.counts), slopes[pair])
        lowest, additive = -np.einsum("pf,pfo->po", self.means, slopes), np.zeros((len(grid.knots), weights.shape[1]))
        table[self.keys.searchsorted(pair_keys(sizes, ABSENT, ABSENT)[:, 0])] += lowest
        np.add.at(additive, grid.start[self.columns] + ABSENT, -lowest[:, None])
        additive[grid.row_columns == self.columns[0, 0]] += lowest.sum(0)
        return PairTables.of(self.columns, grid, self.keys, table), additive


def _count_levels(levels: np.ndarray, size: int, ranks: Ranks) -> np.ndarray:
    return ranks.add_up(np.bincount(levels[levels != ABSENT], minlength=size))


def _commonness(counts: np.ndarray) -> np.ndarray:
    """Two features of a count of other rows. A training row is not counted for itself, as a new one would not be."""
    return np.stack([counts > 0, np.log1p(counts.clip(min=0))], -1, dtype=np.float32) * _COMMONNESS_SCALE


def _centred(features: np.ndarray, is_known: np.ndarray, ranks: Ranks) -> tuple[np.ndarray, np.ndarray]:
    """And their mean. They are 0 where no other row has the level: a new level is neutral, like an absent one."""
    known = is_known[..., None]
    mean = ranks.add_up((features * known).sum(0, dtype=float)) / ranks.add_up(known.sum(0)).clip(min=1)
    return (features - mean.astype(np.float32)) * known, mean


def _basis(size: int, is_category: bool) -> csr_array:
    places = np.arange(size, dtype=float)
    step = 1 if is_category else -(-(size - 2) // _BENDS)
    coarse = np.where(places > 0, 1 + (places - 1) / step, 0)
    return _blend(coarse, int(np.ceil(coarse[-1])) + 1)


def _blend(places: np.ndarray, size: int) -> csr_array:
    """(places, size): the share of the row below each place, and of the one above."""
    row = np.minimum(places.astype(np.int32), size - 2, dtype=np.int32)
    shares = np.stack([row + 1 - places, places - row], 1, dtype=np.float32)
    ends = np.arange(len(places) + 1, dtype=np.int32) * 2
    matrix = csr_array(
        (shares.ravel(), (row[:, None] + np.arange(2, dtype=np.int32)).ravel(), ends), (len(places), size)
    )
    matrix.eliminate_zeros()
    return matrix
